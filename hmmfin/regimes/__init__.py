"""Which regime are we in? The models of prices that say, and their calls in real time."""

from hmmfin.regimes.jump import JumpModel
from hmmfin.regimes.market import MarketRegimes

__all__ = ["JumpModel", "MarketRegimes"]
