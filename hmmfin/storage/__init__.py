"""Model files."""

from hmmfin.storage.document import load_model, write
from hmmfin.storage.fields import checking, numbers, require
from hmmfin.storage.memory import SeriesMemory

__all__ = ["SeriesMemory", "checking", "load_model", "numbers", "require", "write"]
