"""`RegimeHMM`, the face of the engine and the search: it checks input once, scales it, and labels the output."""

from hmmfin.model.estimator import RegimeHMM
from hmmfin.model.live import Live

__all__ = ["Live", "RegimeHMM"]
