"""Volatility that follows the clock: by weekday for daily bars, by time of day for shorter ones."""

from dataclasses import dataclass

import numpy as np

from hmmfin.forecasting.bars import Bars, decaying_sum

MINUTES_A_DAY = 1440
WEEKDAYS = 7


@dataclass(frozen=True)
class Seasons:
    """The next bar's relative volatility, and the slot that usually comes next, for each slot of the latest close.

    Going by the latest close means that no future date has to be known.
    """

    factors: np.ndarray
    following: np.ndarray

    @classmethod
    def fit(cls, bars: Bars) -> "Seasons":
        count = MINUTES_A_DAY if np.median(np.diff(bars.minutes)) < 0.75 * MINUTES_A_DAY else WEEKDAYS
        slots = _slots(bars.minutes, count)
        following = np.arange(count)
        pairs, times = np.unique(slots[:-1] * count + slots[1:], return_counts=True)
        for pair in pairs[np.argsort(times, kind="stable")]:
            following[pair // count] = pair % count

        sizes, slots = bars.sizes[bars.active], slots[:-1][bars.active]
        surprise = np.sqrt(sizes / decaying_sum(sizes / 40, 1 - 1 / 40, sizes.mean())[1:])
        surprise = surprise / surprise.mean() - 1
        seen = np.bincount(slots, minlength=count)
        effect = np.bincount(slots, surprise, count) / np.maximum(seen, 1)
        noise = (surprise.var() + 1e-12) / np.maximum(seen, 1)
        # Empirical Bayes: effects shrink to nothing unless they spread more widely than chance would make them.
        spread = max(0.0, np.average(effect**2 - noise, weights=seen))
        return cls((1 + effect * spread / (spread + noise)) ** 2, following)

    def slots(self, bars: Bars) -> np.ndarray:
        """The slot of every close."""
        return _slots(bars.minutes, len(self.factors))


def _slots(minutes: np.ndarray, count: int) -> np.ndarray:
    return (minutes // MINUTES_A_DAY if count == WEEKDAYS else minutes) % count
