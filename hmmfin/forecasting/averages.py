"""The moving averages that a volatility scale reads, compiled for a history and for simulated paths alike.

They are the rows of one array, with a column for each close or path: of the sizes first, then of the returns.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from hmmfin.engine.compiling import Kernel, kernel
from hmmfin.engine.lanes import MANY, WIDTH, exp, log, maximum, minimum, scratch, view

SIZE_SPANS = (1.0, 3.0, 10.0, 40.0, 160.0)
TREND_SPANS = SIZE_SPANS[1:]
N_SIZES, N_TRENDS = len(SIZE_SPANS), len(TREND_SPANS)
N_AVERAGES = N_SIZES + N_TRENDS
N_FEATURES = 1 + N_SIZES + 2 * N_TRENDS
_LARGEST_SIZE = 50.0  # in typical sizes, or in usual ones if those are larger; bounds the harm of a bad tick

_USUAL = 3  # the average that stands for the usual size of late
_RATES = 1 / np.array([*SIZE_SPANS, *TREND_SPANS])
_TO_DEVIATIONS = np.sqrt(2 * np.array(TREND_SPANS) - 1)  # a trend, in standard deviations of a random walk's


def through_history(sizes: np.ndarray, returns: np.ndarray, active: np.ndarray) -> np.ndarray:
    """The averages before the first of these bars and after each, in typical sizes. Only `active` bars move them."""
    averages = np.empty((N_AVERAGES, len(sizes) + 1))
    averages[:N_SIZES, 0], averages[N_SIZES:, 0] = 1.0, 0.0
    _accumulate()(averages, sizes, returns, active)
    return averages


def weigh_features(weights: np.ndarray, averages: np.ndarray) -> np.ndarray:
    """`weights @ features`, with a column for each of `averages`.

    The features are a one, the log of each size, each trend, and each trend's absolute value.
    """
    count = averages.shape[1]
    if spare := -count % WIDTH:
        averages = np.hstack([averages, np.ones((len(averages), spare))])
    sums = np.empty((len(weights), count + spare))
    _weigh(WIDTH)(weights, np.ascontiguousarray(averages), sums)
    return sums[:, :count]


def advance_paths(
    averages: np.ndarray,
    levels: np.ndarray,
    returns: np.ndarray,
    weights: np.ndarray,
    response: np.ndarray,
    by_date: np.ndarray,
) -> None:
    """Move each path's averages and level (last two axes: dates, paths) on by one bar, in place.

    The last three arguments have a row for each date. A bar's size is `response` times its level and its absolute
    return. The columns of `by_date` are the unit of the returns, an addition to the log level, and the level's ceiling.
    """
    _advance(MANY)(averages, levels, returns, weights, response, by_date)


# The kernels share these steps. `cells` holds the averages as vectors, `stride` of them to a row.


@register_jitable(forceinline=True, _nrt=False)
def _update(cells: Any, stride: int, source: int, target: int, size: Any, move: Any) -> None:
    largest = _LARGEST_SIZE * maximum(cells[_USUAL * stride + source], 1.0)
    size = minimum(maximum(size, 1e-3), largest)
    move = minimum(maximum(move, 0.0 - largest), largest)
    for row in range(N_AVERAGES):
        last = cells[row * stride + source]
        cells[row * stride + target] = last + _RATES[row] * ((size if row < N_SIZES else move) - last)


@register_jitable(forceinline=True, _nrt=False)
def _fill(features: Any, cells: Any, stride: int, column: int) -> None:
    usual = cells[_USUAL * stride + column]
    per_usual = 1.0 / usual
    features[0] = 1.0
    for row in range(N_SIZES):
        features[1 + row] = log(cells[row * stride + column] + 0.25 * usual)
    for row in range(N_TRENDS):
        trend = cells[(N_SIZES + row) * stride + column] * _TO_DEVIATIONS[row] * per_usual
        trend = minimum(maximum(trend, -3.5), 3.5)
        features[1 + N_SIZES + row] = trend
        features[1 + N_SIZES + N_TRENDS + row] = maximum(trend, 0.0 - trend)


@register_jitable(forceinline=True, _nrt=False)
def _dot(weights: np.ndarray, features: Any) -> Any:
    total = weights[0] * features[0]
    for column in range(1, N_FEATURES):
        total += weights[column] * features[column]
    return total


@kernel
def _accumulate() -> Kernel:
    def run(averages: np.ndarray, sizes: np.ndarray, returns: np.ndarray, active: np.ndarray) -> None:
        for t in range(len(sizes)):
            if active[t]:
                _update(view(averages, 1), len(sizes) + 1, t, t + 1, view(sizes, 1)[t], view(returns, 1)[t])
            else:
                for row in range(N_AVERAGES):
                    averages[row, t + 1] = averages[row, t]

    return run


@kernel
def _weigh(width: int) -> Kernel:
    def run(weights: np.ndarray, averages: np.ndarray, sums: np.ndarray) -> None:
        features, stride = scratch(N_FEATURES, width), averages.shape[1] // width
        for column in range(stride):
            _fill(features, view(averages, width), stride, column)
            for row in range(len(weights)):
                view(sums, width)[row * stride + column] = _dot(weights[row], features)

    return run


@kernel
def _advance(width: int) -> Kernel:
    def run(
        averages: np.ndarray,
        levels: np.ndarray,
        returns: np.ndarray,
        weights: np.ndarray,
        response: np.ndarray,
        by_date: np.ndarray,
    ) -> None:
        cells, features = view(averages, width), scratch(N_FEATURES, width)
        stride, count = returns.size // width, returns.shape[1] // width
        for date in range(len(returns)):
            per_unit, lift, ceiling = 1 / by_date[date, 0], by_date[date, 1], by_date[date, 2]
            for column in range(date * count, (date + 1) * count):
                move = view(returns, width)[column] * per_unit
                size = response[date, 0] * view(levels, width)[column] + response[date, 1] * maximum(move, 0.0 - move)
                _update(cells, stride, column, column, size, move)
                _fill(features, cells, stride, column)
                view(levels, width)[column] = minimum(exp(lift + _dot(weights[date], features)), ceiling)

    return run
