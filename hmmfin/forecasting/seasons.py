"""Volatility that follows the clock: by weekday for daily bars; by time of day and closures for shorter ones."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hmmfin.forecasting.sizes import Bars, decaying_sum, quantile
from hmmfin.storage import numbers

MINUTES_A_DAY = 1440
WEEKDAYS = 7
_CLOSURES = np.array([60, 6 * 60, 30 * 60])  # the shortest break, night and weekend, in minutes without a bar
_MARGIN = 1.6  # over the root of their number: about two standard errors of the size of fat-tailed moves
_WIDEST_MARGIN = 1.35


@dataclass(frozen=True)
class Seasons:
    """The next bar's relative volatility, going by the latest close, so that no future date has to be known.

    Attributes
    ----------
    factors, following : ndarray
        For each slot (a weekday or a minute of the day), the factor, and the slot that usually comes next.
    step : int
        The usual minutes between intraday closes, or 0 if closures are not looked for.
    reopenings : ndarray
        The factors that hold instead after a break, a night and a weekend.
    """

    factors: np.ndarray
    following: np.ndarray
    step: int
    reopenings: np.ndarray

    @classmethod
    def fit(cls, bars: Bars) -> "Seasons":
        step = quantile(np.diff(bars.minutes), 1 / 3)  # With two bars a session, every other step is a night.
        intraday = step < 0.75 * MINUTES_A_DAY
        count, step = (MINUTES_A_DAY, max(1, int(step))) if intraday else (WEEKDAYS, 0)
        slots, closures = _slots(bars.minutes, count), _closures(bars.minutes, step)
        following = np.arange(count)
        pairs, times = np.unique(slots[:-1] * count + slots[1:], return_counts=True)
        for pair in pairs[np.argsort(times, kind="stable")]:
            following[pair // count] = pair % count

        ordinary = bars.active & (closures == 0)
        if not ordinary.any():
            return cls(np.ones(count), following, 0, np.ones(len(_CLOSURES)))
        sizes = bars.sizes[ordinary]
        usual = decaying_sum(sizes / 40, 1 - 1 / 40, sizes.mean())
        factors = _factors(sizes / usual[1:], slots[:-1][ordinary], count)
        moves = np.abs(bars.returns) / usual[np.cumsum(ordinary)]
        return cls(factors, following, step, _reopenings(moves[bars.active], closures[bars.active]))

    def ahead(self, bars: Bars, rows: np.ndarray, horizon: int) -> tuple[np.ndarray, np.ndarray]:
        """For each bar ahead of these closes (horizon, rows): its factor, and whether a closure is due before it."""
        slots = [_slots(bars.minutes[rows], len(self.factors))]
        for _ in range(1, horizon):
            slots.append(self.following[slots[-1]])
        factors = self.factors[np.array(slots)]
        if not self.step:
            return factors, np.zeros(factors.shape, dtype=bool)
        # The timetable repeats what followed the same time last week, so it keeps up with summer time.
        twins = _twins(bars.minutes)[rows]
        replayed = twins + np.arange(horizon)[:, None] % np.maximum(rows - twins, 1)
        closures = np.where(twins < rows, np.append(_closures(bars.minutes, self.step), 0)[replayed], 0)
        return np.where(closures > 0, self.reopenings[closures - 1], factors), closures > 0

    def to_dict(self) -> dict[str, Any]:
        return {name: np.asarray(value).tolist() for name, value in vars(self).items()}

    @classmethod
    def from_dict(cls, entry: dict[str, Any]) -> "Seasons":
        count = WEEKDAYS if len(entry["factors"]) == WEEKDAYS else MINUTES_A_DAY
        return cls(
            numbers(entry["factors"], "factors", (count,), 1e-9, 1e3),
            numbers(entry["following"], "following", (count,), 0, count - 1).astype(int),
            int(numbers(entry.get("step", 0), "step", (), 0, MINUTES_A_DAY)),
            numbers(entry.get("reopenings", [1] * len(_CLOSURES)), "reopenings", _CLOSURES.shape, 1e-9, 1e30),
        )


def _slots(minutes: np.ndarray, count: int) -> np.ndarray:
    return (minutes // MINUTES_A_DAY if count == WEEKDAYS else minutes) % count


def _closures(minutes: np.ndarray, step: int) -> np.ndarray:
    """What came before each bar: 0 for no closure, then 1, 2 and 3 for a break, a night and a weekend."""
    if not step:
        return np.zeros(len(minutes) - 1, dtype=int)
    return np.searchsorted(_CLOSURES, np.diff(minutes) - step, side="right")


def _twins(minutes: np.ndarray) -> np.ndarray:
    """For each close, the latest earlier one at its time of the week, or else of the day, or else itself."""
    twins = np.arange(len(minutes))
    for period in (MINUTES_A_DAY, WEEKDAYS * MINUTES_A_DAY):
        order = np.argsort(minutes % period, kind="stable")
        earlier, later = order[:-1], order[1:]
        repeated = (minutes[later] - minutes[earlier]) % period == 0
        twins[later[repeated]] = earlier[repeated]
    return twins


def _factors(sizes: np.ndarray, slots: np.ndarray, count: int) -> np.ndarray:
    """Each slot's factor, from the sizes that followed it as multiples of the usual size of late."""
    surprise = np.sqrt(sizes)
    surprise = surprise / surprise.mean() - 1
    seen = np.bincount(slots, minlength=count)
    effect = np.bincount(slots, surprise, count) / np.maximum(seen, 1)
    noise = (surprise.var() + 1e-12) / np.maximum(seen, 1)
    # Empirical Bayes: effects shrink to nothing unless they spread more widely than chance would make them.
    spread = max(0.0, (effect**2 - noise) @ seen / len(slots))
    return (1 + effect * spread / (spread + noise)) ** 2


def _reopenings(moves: np.ndarray, closures: np.ndarray) -> np.ndarray:
    """The root mean square move after each kind of closure, over that of other bars.

    Closures may be few, so each kind starts from a little more than the shorter kind, and has a margin for error.
    """

    def squares(kind: int) -> np.ndarray:
        own = moves[(closures == kind) & (moves > 0)]
        return np.minimum(own, 6 * np.median(own)) ** 2 if len(own) else own

    if not closures.any() or not moves[closures == 0].any():
        return np.full(len(_CLOSURES), 2.0)
    ordinary, variances, margins = squares(0), [1.0], []
    for kind in range(1, len(_CLOSURES) + 1):
        own = squares(kind) / ordinary.mean()
        variances.append((own.sum() + 2 * 1.5 * variances[-1]) / max(len(own), 2))
        margins.append(min(1 + _MARGIN / np.sqrt(len(own) or 1), _WIDEST_MARGIN))
    return np.sqrt(variances[1:]) * margins
