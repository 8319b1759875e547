"""Model files."""

from hmmfin.storage.document import Saveable, load_model
from hmmfin.storage.fields import checking, numbers, require
from hmmfin.storage.memory import SeriesMemory

__all__ = ["Saveable", "SeriesMemory", "checking", "load_model", "numbers", "require"]
