"""The volatility scale of the default forecaster.

Its log is linear in slow and fast averages of the bars' sizes, and in recent trends, with one slope for a rise and
another for a fall. The averages' spans are fixed, so the fit is a small convex regression.
"""

import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from hmmfin.forecasting.bars import Bars, decaying_sum
from hmmfin.forecasting.seasons import MINUTES_A_DAY, WEEKDAYS, Seasons
from hmmfin.storage import numbers

SIZE_SPANS = np.array([1.0, 3, 10, 40, 160])
TREND_SPANS = SIZE_SPANS[1:]
_USUAL = 3  # the average that stands for the usual size of late
_LARGEST_SIZE = 50.0  # in typical sizes; bounds the harm of a bad tick, and every simulated path
_DF = 6.0  # of the quasi-likelihood, so that a crash does not steer the fit

# A normal prior: the level is nine tenths persistent, and a fall raises it. Order as in `_features`.
_COUNTS = [1, len(SIZE_SPANS), len(TREND_SPANS), len(TREND_SPANS)]
_PRIOR_MEAN = np.repeat([0.0, 0.9 / len(SIZE_SPANS), -0.03, 0.0], _COUNTS)
_PRIOR_PRECISION = np.repeat([0.0, 25.0, 700.0, 700.0], _COUNTS)
N_COEFFICIENTS = sum(_COUNTS)


@dataclass(frozen=True)
class Scale:
    """A fitted scale. Sizes and trends are counted in `typical` sizes, with the seasons taken out."""

    typical: float
    seasons: Seasons
    coefficients: np.ndarray
    size_response: np.ndarray  # a simulated bar's size, as multiples of its scale and of its absolute return
    high_level: float  # passed on one training bar in a hundred
    shift: float = 0.0  # added to every scaled return

    @classmethod
    def fit(cls, bars: Bars) -> "Scale":
        seasons = Seasons.fit(bars)
        draft = cls(float(bars.sizes[bars.active].mean()), seasons, np.zeros(N_COEFFICIENTS), np.zeros(2), 1.0)
        moved = np.flatnonzero(bars.returns)
        state = draft.states(bars)[moved]
        design = np.array([np.ones(len(moved)), *_features(state.sizes, state.trends)])
        returns, sizes = bars.returns[moved] / state.unit, np.minimum(bars.sizes[moved] / state.unit, _LARGEST_SIZE)
        coefficients = _regress(design, returns)

        levels = np.exp(coefficients @ design)
        causes = np.column_stack([np.ones(len(moved)), np.minimum(np.abs(returns) / levels, 10)])
        response = np.linalg.lstsq(causes, np.minimum(sizes / levels, 12.5))[0]
        return cls(draft.typical, seasons, coefficients, np.maximum(response, 0.01), float(np.quantile(levels, 0.99)))

    def to_dict(self) -> dict[str, Any]:
        arrays = {"coefficients": self.coefficients, "size_response": self.size_response, **asdict(self.seasons)}
        return {"typical": self.typical, "high_level": self.high_level, "shift": self.shift} | {
            name: values.tolist() for name, values in arrays.items()
        }

    @classmethod
    def from_dict(cls, entry: Any) -> "Scale":
        slots = WEEKDAYS if len(entry["factors"]) == WEEKDAYS else MINUTES_A_DAY
        factors = numbers(entry["factors"], "factors", (slots,), 1e-9, 1e3)
        following = numbers(entry["following"], "following", (slots,), 0, slots - 1).astype(int)
        return cls(
            float(numbers(entry["typical"], "typical", (), 1e-30, 1e3)),
            Seasons(factors, following),
            numbers(entry["coefficients"], "coefficients", (N_COEFFICIENTS,), -10, 10),
            numbers(entry["size_response"], "size_response", (2,), 0, 100),
            float(numbers(entry["high_level"], "high_level", (), 1e-30, 1e30)),
            float(numbers(entry["shift"], "shift", (), -1e6, 1e6)),
        )

    def states(self, bars: Bars, since: "ScaleState | None" = None) -> "ScaleState":
        """What is known at every close, going on from the last close of `since` if it is given."""
        slots = self.seasons.slots(bars)
        active, rows = bars.active, bars.active_before
        unit = self.typical * self.seasons.factors[slots[:-1][active]]
        sizes, returns = _bounded(bars.sizes[active] / unit, bars.returns[active] / unit)

        def averages(values: np.ndarray, spans: np.ndarray, initial: Any) -> np.ndarray:
            starts = np.broadcast_to(initial, spans.shape)
            return np.array([decaying_sum(values / n, 1 - 1 / n, start)[rows] for n, start in zip(spans, starts)])

        size, trend = (since.sizes[:, -1], since.trends[:, -1]) if since else (1.0, 0.0)
        return ScaleState(self, averages(sizes, SIZE_SPANS, size), averages(returns, TREND_SPANS, trend), slots)


class ScaleState:
    """The averages (first axis) at many closes, or on many simulated paths. It is an `Outlook`'s feedback."""

    def __init__(
        self, scale: Scale, sizes: np.ndarray, trends: np.ndarray, slots: np.ndarray, ceiling: Any = None
    ) -> None:
        self.scale, self.sizes, self.trends, self.slots = scale, sizes, trends, slots
        self.unit = scale.typical * scale.seasons.factors[slots]
        # Summed term by term, since a matrix product rounds a row differently as rows are added after it.
        intercept, *weights = scale.coefficients.tolist()
        terms = (weight * feature for weight, feature in zip(weights, _features(sizes, trends)))
        self.level = np.exp(sum(terms, intercept))
        # On simulated paths the scale feeds on itself, so it is kept near the levels that have been seen.
        self.ceiling = np.maximum(scale.high_level, 2 * self.level) if ceiling is None else ceiling
        self.level = np.minimum(self.level, self.ceiling)
        self.volatility = self.unit * self.level

    def __getitem__(self, rows: np.ndarray) -> "ScaleState":
        return ScaleState(self.scale, self.sizes[:, rows], self.trends[:, rows], self.slots[rows])

    def adjust(self, states: np.ndarray, locations: np.ndarray, scales: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return (locations + self.scale.shift) * self.volatility, scales * self.volatility

    def after(self, states: np.ndarray, returns: np.ndarray) -> "ScaleState":
        returns = returns / self.unit
        per_scale, per_move = self.scale.size_response
        sizes, returns = _bounded(per_scale * self.level + per_move * np.abs(returns), returns)
        sizes, trends = _updated(self.sizes, sizes, SIZE_SPANS), _updated(self.trends, returns, TREND_SPANS)
        return ScaleState(self.scale, sizes, trends, self.scale.seasons.following[self.slots], self.ceiling)


def _updated(averages: np.ndarray, values: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """In single precision, which is several times faster and ample for a simulation."""
    averages, values, spans = (array.astype(np.float32, copy=False) for array in (averages, values, spans))
    return averages + (values - averages) / spans[:, None, None]


def _bounded(sizes: np.ndarray, returns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.clip(sizes, 1e-3, _LARGEST_SIZE), np.clip(returns, -_LARGEST_SIZE, _LARGEST_SIZE)


def _features(sizes: np.ndarray, trends: np.ndarray) -> list[np.ndarray]:
    usual = sizes[_USUAL]
    # Each trend as a number of standard deviations of a random walk's.
    drifts = [np.clip(trend * math.sqrt(2 * span - 1) / usual, -3.5, 3.5) for trend, span in zip(trends, TREND_SPANS)]
    return [*np.log(sizes + usual / 4), *drifts, *map(np.abs, drifts)]


def _regress(design: np.ndarray, returns: np.ndarray) -> np.ndarray:
    """The posterior mode of the coefficients of the log scale of Student-t returns, by Fisher scoring."""
    squares = (returns - np.median(returns)) ** 2
    coefficients = _PRIOR_MEAN.copy()
    coefficients[0] = np.log(np.abs(returns).mean()) - (coefficients @ design).mean()
    information = design @ design.T * (2 * _DF / (_DF + 3)) + np.diag(_PRIOR_PRECISION)
    inverse = np.linalg.inv(information)
    for _ in range(30):
        ratios = squares * np.exp(-2 * (coefficients @ design))
        slope = design @ ((_DF + 1) * ratios / (_DF + ratios) - 1) - _PRIOR_PRECISION * (coefficients - _PRIOR_MEAN)
        step = inverse @ slope
        # Far from the mode a full step can overshoot, so none changes the log scale by more than one on average.
        coefficients += step / max(1.0, np.abs(step @ design).mean())
        if step @ slope < 1e-4:
            break
    return coefficients
