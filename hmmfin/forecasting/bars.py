"""Prices as the arrays that volatility scales read."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from hmmfin.errors import DataError
from hmmfin.prices import sound_bars

FEWEST_MOVES = 35
_NEARBY = 61  # bars over which a tick stays about the same share of the price
# A random walk's mean range and mean absolute return, in standard deviations.
_MEAN_RANGE, _MEAN_MOVE = np.sqrt(8 / np.pi), np.sqrt(2 / np.pi)
# Overnight moves are mostly news that is over by the open, so they say less about tomorrow.
_GAP_WEIGHT = 0.3


@dataclass(frozen=True)
class Bars:
    """Each bar's log return and size, and the local time, in minutes, of every close including the first.

    The size estimates the bar's standard deviation: from its range and opening gap if the bar is sound,
    otherwise from its return. It is zero only if the price did not move at all.
    """

    returns: np.ndarray
    sizes: np.ndarray
    minutes: np.ndarray

    @classmethod
    def of(cls, prices: pd.DataFrame) -> "Bars":
        """From a frame as `as_prices` returns it."""
        close = prices["Close"].to_numpy()
        returns = np.log(close[1:] / close[:-1])
        sizes = np.abs(returns) / _MEAN_MOVE
        if "High" in prices and "Low" in prices:
            sound = np.flatnonzero(sound_bars(prices).to_numpy()[1:]) + 1
            high, low, open_ = (prices.get(name, prices["Close"]).to_numpy()[sound] for name in ("High", "Low", "Open"))
            last = close[sound - 1]
            # Without an open, the gap is as much as the range leaves uncovered.
            open_ = np.where(np.isnan(open_) | ("Open" not in prices), np.clip(last, low, high), open_)
            sizes[sound - 1] = np.hypot(np.log(high / low) / _MEAN_RANGE, np.sqrt(_GAP_WEIGHT) * np.log(open_ / last))
        minutes = prices.index.tz_localize(None).to_numpy().astype("datetime64[m]").astype(np.int64)
        return cls(returns, sizes, minutes)

    @classmethod
    def for_training(cls, prices: pd.DataFrame) -> "Bars":
        """The same, refusing prices that move too seldom to learn from."""
        bars = cls.of(prices)
        if (moves := np.count_nonzero(bars.returns)) < FEWEST_MOVES:
            raise DataError(
                f"A volatility forecast needs at least {FEWEST_MOVES} changes of price; these {len(prices)} rows "
                f"have {moves}. Give it a longer history."
            )
        return bars

    @property
    def moves(self) -> np.ndarray:
        """The returns, with unchanged closes missing, since they may only be stale."""
        return np.where(self.returns != 0, self.returns, np.nan)

    def unrounded(self) -> np.ndarray:
        """The returns to train on: each spread over its tick, or a model would put a spike on zero or on one tick.

        Unchanged closes beyond those that the tick explains are missing.
        """
        from scipy.ndimage import rank_filter, uniform_filter1d

        moved = self.returns != 0
        steps, nearest = np.abs(self.returns[moved]), np.maximum(np.cumsum(moved) - 1, 0)
        # The third smallest, since an adjustment for a dividend can leave a move of less than a tick.
        tick, usual = rank_filter(steps, 2, _NEARBY)[nearest], uniform_filter1d(steps, _NEARBY)[nearest]
        offset, chance = np.random.default_rng(0).random((2, len(moved)))
        explained = chance * uniform_filter1d(1.0 - moved, _NEARBY) < tick / (2 * usual)
        width = np.where(moved, tick, np.maximum(tick, usual / 2))
        return np.where(moved | explained, self.returns + width * (offset - 0.5), np.nan)

    @property
    def active(self) -> np.ndarray:
        """The bars on which anything traded. A halt is no evidence of calm, so averages skip the rest."""
        return self.sizes > 0

    @property
    def active_before(self) -> np.ndarray:
        """For every close, the number of active bars up to it."""
        return np.concatenate([[0], np.cumsum(self.active)])


def decaying_sum(shocks: np.ndarray, decay: float, initial: float) -> np.ndarray:
    """`initial`, then after each shock `decay` times the last value plus that shock."""
    from scipy.signal import lfilter

    return lfilter([1.0], [1.0, -decay], np.concatenate([[initial], shocks]))
