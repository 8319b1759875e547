"""The volatility scale of the default forecaster.

Its log is linear in slow and fast averages of the bars' sizes, and in recent trends, with one slope for a rise and
another for a fall. The averages' spans are fixed, so the fit is a small convex regression.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from hmmfin.forecasting import averages as moving
from hmmfin.forecasting.averages import N_FEATURES, N_SIZES, N_TRENDS
from hmmfin.forecasting.breaks import guard
from hmmfin.forecasting.seasons import Seasons
from hmmfin.forecasting.sizes import FEWEST_MOVES, Bars, quantile, size_of_move
from hmmfin.storage import numbers

_DF = 6.0  # of the quasi-likelihood, so that a crash does not steer the fit
_LIFT_KEPT = 0.85  # by a simulated bar, since the averages catch up with the guard

# A normal prior: the level is nine tenths persistent, and a fall raises it. Order as in `weigh_features`.
_COUNTS = [1, N_SIZES, N_TRENDS, N_TRENDS]
_PRIOR_MEAN = np.repeat([0.0, 0.9 / N_SIZES, -0.03, 0.0], _COUNTS)
_PRIOR_PRECISION = np.repeat([0.0, 25.0, 700.0, 700.0], _COUNTS)
_OF_SIZES = np.repeat([0.0, 1.0, 0.0, 0.0], _COUNTS)
# A window of constant volatility would teach the scale to ignore the sizes, so their coefficients sum to this or more.
_LEAST_PERSISTENCE = 0.9
# If the last range alone seems to tell the next move, the closes were taken before the ranges ended, as some vendors
# do for currencies. Nothing says that they will go on so. Sound markets give this coefficient under 0.2.
_MOST_OF_LAST_RANGE = 0.5


@dataclass(frozen=True)
class Scale:
    """A fitted scale. Sizes and trends are counted in `typical` sizes, with the seasons taken out.

    Ranges say much more of the last few bars than returns do, so there are two regressions. The `plain_` one serves
    while most recent bars lack a credible range, and always unless the scale `reads_ranges`.
    """

    typical: float
    seasons: Seasons
    coefficients: np.ndarray
    plain_coefficients: np.ndarray
    size_response: np.ndarray  # a simulated bar's size, as multiples of its scale and of its absolute return
    high_level: float  # passed on one training bar in a hundred
    reads_ranges: bool
    shift: float = 0.0  # added to every scaled return

    @classmethod
    def fit(cls, bars: Bars) -> "Scale":
        typical, seasons = float(bars.sizes[bars.active].mean()), Seasons.fit(bars)

        def regression(source: Bars, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            """The coefficients, the size response, and the levels that they give on these rows."""
            _, sizes, returns, averages = _read(source, typical, seasons)
            design = moving.weigh_features(np.eye(N_FEATURES), averages.take(rows, axis=1))
            coefficients = _regress(design, returns[rows])
            levels = np.exp(coefficients @ design)
            causes = np.array([np.ones(len(rows)), np.minimum(np.abs(returns[rows]) / levels, 10)])
            response = np.linalg.lstsq(causes @ causes.T, causes @ np.minimum(sizes[rows] / levels, 12.5))[0]
            return coefficients, np.maximum(response, 0.01), levels

        moved = np.flatnonzero(bars.returns)
        plain, response, levels = regression(bars.without_ranges(), moved)
        scale = cls(typical, seasons, plain, plain, response, quantile(levels, 0.99), reads_ranges=False)
        if len(ranged := moved[bars.ranged[moved]]) < FEWEST_MOVES:
            return scale
        coefficients, response, _ = regression(bars, ranged)
        if coefficients[1] > _MOST_OF_LAST_RANGE:
            return scale
        return replace(scale, coefficients=coefficients, size_response=response, reads_ranges=True)

    def to_dict(self) -> dict[str, Any]:
        own = {name: np.asarray(value).tolist() for name, value in vars(self).items() if name != "seasons"}
        return own | self.seasons.to_dict()

    @classmethod
    def from_dict(cls, entry: dict[str, Any]) -> "Scale":
        plain = entry.get("plain_coefficients", entry["coefficients"])
        return cls(
            float(numbers(entry["typical"], "typical", (), 1e-30, 1e3)),
            Seasons.from_dict(entry),
            numbers(entry["coefficients"], "coefficients", (N_FEATURES,), -100, 100),
            numbers(plain, "plain_coefficients", (N_FEATURES,), -100, 100),
            numbers(entry["size_response"], "size_response", (2,), 0, 100),
            float(numbers(entry["high_level"], "high_level", (), 1e-30, 1e30)),
            entry.get("reads_ranges", True) is True,
            float(numbers(entry["shift"], "shift", (), -1e6, 1e6)),
        )

    def states(self, bars: Bars) -> "ScaleState":
        """What is known at every close."""
        bars = bars if self.reads_ranges else bars.without_ranges()
        unit, sizes, returns, averages = _read(bars, self.typical, self.seasons)
        fitted = self.log_fitted(averages, bars.ranged)
        lift = guard(np.exp(fitted), sizes, returns, self.typical)
        return ScaleState(self, bars, unit, np.exp(fitted + lift), averages, lift)

    def ceiling(self, level: np.ndarray) -> np.ndarray:
        """On simulated paths the scale feeds on itself, so it is kept near the levels that have been seen."""
        return np.maximum(self.high_level, 2 * level)

    def log_fitted(self, averages: np.ndarray, ranged: np.ndarray) -> np.ndarray:
        """The log of the level that the regressions give, before any guard."""
        return np.where(
            ranged, *moving.weigh_features(np.array([self.coefficients, self.plain_coefficients]), averages)
        )


@dataclass(frozen=True)
class ScaleState:
    """A scale at every close of some bars. The next bar's `volatility` is its season's `unit` times the `level`."""

    scale: Scale
    bars: Bars
    unit: np.ndarray
    level: np.ndarray
    averages: np.ndarray
    lift: np.ndarray  # the guard's part of the level's log

    @cached_property
    def volatility(self) -> np.ndarray:
        return self.unit * self.level

    def ahead(self, n_dates: int, horizon: int) -> "ScalePaths":
        """The start of a simulation from each of the last closes."""
        rows, last = np.arange(len(self.level) - n_dates, len(self.level)), np.s_[..., -n_dates:, None]
        units = self.scale.typical * self.scale.seasons.ahead(self.bars, rows, horizon)[0][..., None]
        level, averages, ranged = self.level[last], self.averages[last], self.bars.ranged[last]
        return ScalePaths(self.scale, units, level, averages, ranged, self.lift[last], self.scale.ceiling(level))

    def typical_of(self, rows: np.ndarray) -> tuple[float, np.ndarray]:
        """The geometric mean level at these closes, and averages like theirs that give about that level."""
        log_level, averages = np.log(self.level[rows]).mean(), self.averages[:, rows].mean(axis=1)
        averages[:N_SIZES] = np.exp(np.log(self.averages[:N_SIZES, rows]).mean(axis=1))
        fitted = self.scale.log_fitted(averages[:, None], self.bars.ranged[rows].mean() > 0.5)
        return float(np.exp(log_level)), averages * np.exp(log_level - fitted)


@dataclass(frozen=True)
class ScalePaths:
    """A scale as an `Outlook`'s feedback. The last two axes of its arrays are dates, and paths or one."""

    scale: Scale
    units: np.ndarray  # of each bar still ahead
    level: np.ndarray
    averages: np.ndarray
    ranged: np.ndarray
    lift: np.ndarray
    ceiling: np.ndarray

    def restarted(self, level: float, averages: np.ndarray) -> "ScalePaths":
        """From one date's calendar, but from this level and these averages."""
        start, zero = np.full((1, 1), level), np.zeros((1, 1))
        return replace(
            self, level=start, averages=averages[:, None, None], lift=zero, ceiling=self.scale.ceiling(start)
        )

    def adjust(self, states: np.ndarray, locations: np.ndarray, scales: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        volatility = self.units[0] * self.level
        return (locations + self.scale.shift) * volatility, scales * volatility

    def after(self, states: np.ndarray, returns: np.ndarray) -> "ScalePaths":
        averages, level, lift = self.averages, self.level, _LIFT_KEPT * self.lift
        if level.shape != returns.shape:  # The paths get arrays of their own, which later steps overwrite.
            own = np.vstack([averages, level[None]]).repeat(returns.shape[1], axis=-1)
            averages, level = own[:-1], own[-1]
        by_date = np.hstack([self.units[0], lift, self.ceiling])
        weights = np.where(self.ranged, self.scale.coefficients, self.scale.plain_coefficients)
        response = np.where(self.ranged, self.scale.size_response, size_of_move(np.array([0.0, 1.0])))
        moving.advance_paths(averages, level, np.ascontiguousarray(returns), weights, response, by_date)
        return replace(self, units=self.units[1:], level=level, averages=averages, lift=lift)


def _read(bars: Bars, typical: float, seasons: Seasons) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The unit after each close, the bars' sizes and returns in their units, and the averages at each close."""
    (factors,), (reopens,) = seasons.ahead(bars, np.arange(len(bars.minutes)), 1)
    unit = typical * factors
    # After a closure the gap is most of the move, and a range says little of it.
    sizes = np.where(reopens[:-1], size_of_move(bars.returns), bars.sizes) / unit[:-1]
    returns = bars.returns / unit[:-1]
    return unit, sizes, returns, moving.through_history(sizes, returns, bars.active)


def _regress(design: np.ndarray, returns: np.ndarray) -> np.ndarray:
    """The posterior mode of the coefficients of the log scale of Student-t returns, by Fisher scoring."""
    squares = (returns - quantile(returns, 0.5)) ** 2
    coefficients, count = _PRIOR_MEAN.copy(), len(returns)
    coefficients[0] = np.log(np.abs(returns).sum() / count) - (coefficients @ design).sum() / count
    information = design @ design.T * (2 * _DF / (_DF + 3)) + np.diag(_PRIOR_PRECISION)
    inverse = np.linalg.inv(information)
    cheapest_rise = inverse @ _OF_SIZES / (_OF_SIZES @ inverse @ _OF_SIZES)  # of the persistence, by one
    for _ in range(30):
        ratios = squares * np.exp(-2 * coefficients @ design)
        slope = design @ ((_DF + 1) * ratios / (_DF + ratios) - 1) - _PRIOR_PRECISION * (coefficients - _PRIOR_MEAN)
        step = inverse @ slope
        step += cheapest_rise * max(0.0, _LEAST_PERSISTENCE - _OF_SIZES @ (coefficients + step))
        # Far from the mode a full step can overshoot, so none changes the log scale by more than one on average.
        coefficients += step / max(1.0, np.abs(step @ design).sum() / count)
        if step @ slope < 1e-4:
            break
    return coefficients
