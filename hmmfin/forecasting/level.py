"""The volatility level, and where on it calm, unsettled and turbulent begin. Regime calls and scenarios share it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hmmfin.forecasting.scale import Scale
from hmmfin.forecasting.sizes import Bars, decaying_sum

# A weighted mean of logs: of the forecaster's scale, and of the average size over these spans of days.
_SCALE_WEIGHT, _SIZE_WEIGHTS = 0.55, {15: 0.35, 160: 0.1}
# A fall over three bars of so many usual deviations lifts the level at once: by _LIFT, and at least to _LIFTED_TO.
_FALL_BARS, _USUAL_SPAN, _STEEP_FALLS = 3, 160, (3.5, 4.5)
_LIFT, _LIFTED_TO = 0.4, 0.2
_LARGEST_SIZE = 50.0  # in typical sizes

PERCENTILES = 55, 89
_MULTIPLES = (1.2, 1.6), (1.6, 2.3)


@dataclass(frozen=True)
class Level:
    """After each bar, the log of volatility in typical sizes, with the weekday and the time of day taken out."""

    values: np.ndarray
    steady: np.ndarray  # the same, without the lift from a steep fall
    sizes: np.ndarray  # each bar's own, in the same units, but not as a log

    @classmethod
    def of(cls, scale: Scale, bars: Bars) -> Self:
        states = scale.states(bars)
        sizes = np.minimum(bars.sizes / states.unit[:-1], _LARGEST_SIZE)
        returns = np.clip(bars.returns / states.unit[:-1], -_LARGEST_SIZE, _LARGEST_SIZE)

        def average(values: np.ndarray, span: float, initial: float) -> np.ndarray:
            span = in_bars(span, bars.minutes)
            return decaying_sum(values[bars.active] / span, 1 - 1 / span, initial)[bars.active_before[1:]]

        steady = _SCALE_WEIGHT * np.log(states.level[1:])
        for span, weight in _SIZE_WEIGHTS.items():
            steady += weight * np.log(average(sizes, span, 1.0))
        recent = np.convolve(returns, np.ones(_FALL_BARS))[: len(returns)] / np.sqrt(_FALL_BARS)
        fall = -recent / average(sizes, _USUAL_SPAN, 1.0)
        lift = np.interp(fall, _STEEP_FALLS, (0, 1)) * np.maximum(_LIFT, _LIFTED_TO - steady)
        return cls(steady + lift, steady, sizes)


def days_a_bar(minutes: np.ndarray) -> int:
    """From the closes' times, trading days: 5 for a week and 21 for a month. Shorter bars count as one."""
    if len(minutes) < 2:
        return 1
    return max(1, round(np.median(np.diff(minutes[:61])) / 1440 * 252 / 365.25))


def in_bars(days: float, minutes: np.ndarray) -> float:
    """A span of days in longer bars. Each is one noisy observation, so the span is a compromise with their count."""
    return max(days / days_a_bar(minutes) ** 0.5, 2)


def boundaries(levels: np.ndarray) -> np.ndarray:
    """Where unsettled and turbulent begin, given a training window's levels.

    They are percentiles. So that a name means the same in a history that is nearly all quiet, or half wild, each is
    held within set multiples of the lower quartile's volatility. The quieter half is never turbulent.
    """
    quiet, median, *percentiles = np.percentile(levels, [25, 50, *PERCENTILES])
    lowest, highest = quiet + np.log(_MULTIPLES).T
    unsettled, turbulent = np.clip(percentiles, lowest, highest)
    return np.sort([unsettled, max(turbulent, median)])
