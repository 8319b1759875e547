"""The one refit loop: whatever answers at a close was fitted on a window that ends by then."""

from hmmfin.refits.loop import Refits
from hmmfin.refits.portfolio import Portfolio
from hmmfin.refits.schedule import BarCount, Fold, Schedule

__all__ = ["BarCount", "Fold", "Portfolio", "Refits", "Schedule"]
