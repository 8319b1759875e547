"""Which regime are we in? The models of prices that say, and their calls in real time."""

from hmmfin.regimes.jump import JumpModel
from hmmfin.regimes.live import LiveRegimes
from hmmfin.regimes.market import MarketRegimes
from hmmfin.regimes.status import Status

__all__ = ["JumpModel", "LiveRegimes", "MarketRegimes", "Status"]
