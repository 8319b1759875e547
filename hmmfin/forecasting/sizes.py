"""Prices as the arrays that volatility scales read."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from hmmfin.errors import DataError
from hmmfin.prices.bars import LONGEST_HOLIDAY, are_sound, bar_fields, trailing_sum

FEWEST_MOVES = 35
_NEARBY = 61  # bars over which a tick's share of the price, and a vendor's habits, stay about the same
# A random walk's mean range and mean absolute return, in standard deviations.
_MEAN_RANGE, _MEAN_MOVE = np.sqrt(8 / np.pi), np.sqrt(2 / np.pi)
# Overnight moves are mostly news that is over by the open, so they say less about tomorrow.
_GAP_WEIGHT = 0.3
# A range counts for no more than the larger of these multiples: of recent moves, and of the bar's own.
_TIMES_RECENT, _TIMES_OWN, _RECENT = 1.8, 1.5, 20
# Over `_NEARBY` bars, ranges that traded are 0.6 to 1.3 times as large as the moves imply.
_AGREEMENT = 0.5, 1.5
_LONGEST_BAR = 10  # usual steps, which even thin trading seldom passes
_TICKS_A_MINUTE = {"s": 60, "ms": 60 * 10**3, "us": 60 * 10**6, "ns": 60 * 10**9}


@dataclass(frozen=True)
class Bars:
    """Each bar's log return and size, and the local time, in minutes, of every close including the first.

    The size estimates the bar's standard deviation: from its range and opening gap if the bar is sound and
    most recent ones are, and agree with the closes, otherwise from its return. It is zero only if nothing moved.
    A move across a long gap is shrunk towards one bar's worth.
    """

    returns: np.ndarray
    sizes: np.ndarray
    minutes: np.ndarray
    ranged: np.ndarray  # at every close, whether most recent sizes came from ranges

    @classmethod
    def of_returns(cls, returns: np.ndarray, minutes: np.ndarray) -> "Bars":
        """With no ranges."""
        return cls(returns, size_of_move(returns), minutes, np.zeros(len(minutes), dtype=bool))

    @classmethod
    def of(cls, prices: pd.DataFrame, read_ranges: bool = True) -> "Bars":
        """From a frame as `as_prices` returns it."""
        *_, close = fields = bar_fields(prices)
        returns, minutes = np.log(close[1:] / close[:-1]), clock_minutes(prices.index)
        shrinkage = _shrinkage(returns, minutes)
        plain = cls.of_returns(shrinkage * returns, minutes)
        if not read_ranges or "High" not in prices or "Low" not in prices:
            return plain
        ranges, bodies = _sizes_of_ranges(fields)
        ranges = _credible(shrinkage * ranges, shrinkage * bodies, plain.sizes)
        credible = ~np.isnan(ranges)
        ranged = trailing_sum(np.where(credible, 1, -1 * plain.active), _RECENT) > 0  # A halted bar has no vote.
        return cls(
            plain.returns, np.where(credible & ranged, ranges, plain.sizes), plain.minutes, np.append(False, ranged)
        )

    @classmethod
    def for_training(cls, prices: pd.DataFrame, name: str = "", read_ranges: bool = True) -> "Bars":
        """The same, refusing prices that move too seldom to learn from."""
        bars = cls.of(prices, read_ranges)
        if (moves := np.count_nonzero(bars.returns)) < FEWEST_MOVES:
            advice = "Give it a longer history."
            if name and not moves:
                advice = "If it is cash, leave it out: the wealth that no weight takes is held in cash."
            raise DataError(
                f"A volatility forecast needs at least {FEWEST_MOVES} changes of price; these {len(prices)} rows "
                f"{name and f'of {name} '}have {moves}. {advice}"
            )
        return bars

    def without_ranges(self) -> "Bars":
        return Bars.of_returns(self.returns, self.minutes)

    def unrounded(self, seed: int = 0) -> np.ndarray:
        """The returns to train on: each spread over its tick, or a model would put a spike on zero or on one tick.

        Unchanged closes beyond those that the tick explains are missing.
        """
        from scipy.ndimage import rank_filter, uniform_filter1d

        moved = self.returns != 0
        steps, nearest = np.abs(self.returns[moved]), np.maximum(np.cumsum(moved) - 1, 0)
        # The third smallest, since an adjustment for a dividend can leave a move of less than a tick.
        tick, usual = rank_filter(steps, 2, _NEARBY)[nearest], uniform_filter1d(steps, _NEARBY)[nearest]
        offset, chance = np.random.default_rng(seed).random((2, len(moved)))
        explained = chance * uniform_filter1d(1.0 - moved, _NEARBY) < tick / (2 * usual)
        width = np.where(moved, tick, np.maximum(tick, usual / 2))
        return np.where(moved | explained, self.returns + width * (offset - 0.5), np.nan)

    @cached_property
    def active(self) -> np.ndarray:
        """The bars on which anything traded. A halt is no evidence of calm, so averages skip the rest."""
        return self.sizes > 0

    @cached_property
    def active_before(self) -> np.ndarray:
        """For every close, the number of active bars up to it."""
        return np.concatenate([[0], self.active.cumsum()])


def size_of_move(returns: np.ndarray) -> np.ndarray:
    """The standard deviation that each return implies."""
    return np.abs(returns) / _MEAN_MOVE


def _shrinkage(returns: np.ndarray, minutes: np.ndarray) -> np.ndarray | float:
    """What makes each move one bar's: time beyond the longest holiday, or the longest bar, counts as further bars."""
    steps, holiday = np.diff(minutes), LONGEST_HOLIDAY.total_seconds() / 60
    if steps.max(initial=0) <= holiday:
        return 1.0
    usual = max(np.median(steps[:_NEARBY]), 1)  # of the first bars, so that later ones change nothing
    n_bars = 1 + np.maximum(steps - max(holiday, _LONGEST_BAR * usual), 0) / usual
    return n_bars ** np.where(returns < 0, -0.25, -0.5)  # A fall shrinks less, since it may hide a crash.


def _sizes_of_ranges(fields: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What each bar after the first implies, with its high and low and without them; NaN if it is not sound."""
    (open_, high, low, close), last = np.where(are_sound(fields), fields, np.nan)[:, 1:], fields[-1, :-1]
    # Without an open, the gap is as much as the range leaves uncovered.
    open_ = np.where(np.isnan(open_), np.minimum(np.maximum(last, low), high), open_)
    gap = _GAP_WEIGHT * np.log(open_ / last) ** 2
    body = np.sqrt(np.log(close / open_) ** 2 + gap)
    return np.sqrt((np.log(high / low) / _MEAN_RANGE) ** 2 + gap), size_of_move(body)


def _credible(ranges: np.ndarray, bodies: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """The sizes of ranges as far as the closes bear them out, and NaN elsewhere."""
    recent = trailing_sum(moves, _RECENT) / np.minimum(np.arange(1, len(moves) + 1), _RECENT)
    ranges = np.minimum(ranges, np.maximum(_TIMES_RECENT * recent, _TIMES_OWN * np.minimum(moves, bodies)))
    sound = ~np.isnan(ranges)
    # A few bars' worth of agreement is granted, so that the first ones are not judged by luck.
    spanned, moved = (trailing_sum(np.where(sound, sizes, 0), _NEARBY) + 5 * recent for sizes in (ranges, moves))
    agree = (spanned > _AGREEMENT[0] * moved) & (spanned < _AGREEMENT[1] * moved)
    return np.where(agree, ranges, np.nan)


def clock_minutes(dates: pd.DatetimeIndex) -> np.ndarray:
    """Minutes since 1970, on the dates' own clock."""
    local = dates if dates.tz is None else dates.tz_localize(None)
    return local.asi8 // _TICKS_A_MINUTE[local.unit]


def quantile(values: np.ndarray, share: float) -> float:
    """As NumPy's, whose checks take several times as long as this on the rows of one window."""
    return float(np.interp(share * (len(values) - 1), np.arange(len(values)), np.sort(values)))


def decaying_sum(shocks: np.ndarray, decay: float, initial: float | np.ndarray) -> np.ndarray:
    """`initial`, then after each shock (first axis) `decay` times the last value plus that shock."""
    from scipy.signal import lfilter

    return lfilter([1.0], [1.0, -decay], np.concatenate([[initial], shocks]), axis=0)
