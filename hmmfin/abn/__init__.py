"""An HMM as an algebraic Bayesian network, and the bounds that follow when its parameters are intervals."""

from hmmfin.abn.bounds import IntervalChain, calls, log_likelihood_bounds, state_bounds
from hmmfin.abn.intervals import Interval
from hmmfin.abn.network import Network, Propagation, log_likelihood
from hmmfin.abn.patterns import KnowledgePattern, is_consistent

__all__ = [
    "Interval",
    "IntervalChain",
    "KnowledgePattern",
    "Network",
    "Propagation",
    "calls",
    "is_consistent",
    "log_likelihood",
    "log_likelihood_bounds",
    "state_bounds",
]
