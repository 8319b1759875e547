"""The volatility level, and where on it calm, unsettled and turbulent begin. Regime calls and scenarios share it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hmmfin.forecasting.bars import Bars, decaying_sum
from hmmfin.forecasting.scale import Scale

# A weighted mean of logs: of the forecaster's scale, and of the average size over these spans of bars.
_SCALE_WEIGHT, _SIZE_WEIGHTS = 0.55, {10: 0.35, 160: 0.1}
# A fall over about this many bars lifts the level at once, until it is no more than so many deviations.
_FALL_SPAN, _STEEPEST_FALL = 3, 3.0
_LARGEST_SIZE = 50.0  # in typical sizes

PERCENTILES = 53, 89
_MULTIPLES = (1.2, 1.7), (1.5, 2.6)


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

        def average(values: np.ndarray, span: int, initial: float) -> np.ndarray:
            return decaying_sum(values[bars.active] / span, 1 - 1 / span, initial)[bars.active_before[1:]]

        steady = _SCALE_WEIGHT * np.log(states.level[1:])
        for span, weight in _SIZE_WEIGHTS.items():
            steady += weight * np.log(average(sizes, span, 1.0))
        fall = -average(returns, _FALL_SPAN, 0.0) * np.sqrt(2 * _FALL_SPAN - 1)
        return cls(np.maximum(steady, np.log(np.maximum(fall / _STEEPEST_FALL, 1e-9))), steady, sizes)


def boundaries(levels: np.ndarray) -> np.ndarray:
    """Where unsettled and turbulent begin, given a training window's levels.

    They are percentiles. So that a name means the same in a history that is nearly all quiet, or half wild, each is
    held within set multiples of the lower quartile's volatility.
    """
    quiet, *percentiles = np.percentile(levels, [25, *PERCENTILES])
    lowest, highest = quiet + np.log(_MULTIPLES).T
    return np.sort(np.clip(percentiles, lowest, highest))
