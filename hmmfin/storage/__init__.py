"""Model files."""

from hmmfin.storage.document import load_model, write
from hmmfin.storage.fields import checking, numbers, require

__all__ = ["checking", "load_model", "numbers", "require", "write"]
