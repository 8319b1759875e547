"""`RegimeHMM`, the face of the engine and the search: it checks input once, scales it, and labels the output."""

from hmmfin.model.estimator import RegimeHMM

__all__ = ["RegimeHMM"]
