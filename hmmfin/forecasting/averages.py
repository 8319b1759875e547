"""The moving averages that a volatility scale reads, compiled for a history and for simulated paths alike.

They are the rows of one array, with a column for each close or path: of the sizes first, then of the returns.
"""

from typing import Any

import numpy as np

from hmmfin.engine.compiling import Kernel, kernel
from hmmfin.engine.lanes import WIDTH, log, maximum, minimum, scratch, view

SIZE_SPANS = (1.0, 3.0, 10.0, 40.0, 160.0)
TREND_SPANS = SIZE_SPANS[1:]
N_SIZES, N_TRENDS = len(SIZE_SPANS), len(TREND_SPANS)
N_AVERAGES = N_SIZES + N_TRENDS
N_FEATURES = 1 + N_SIZES + 2 * N_TRENDS
LARGEST_SIZE = 50.0  # in typical sizes, or in usual ones if those are larger; bounds the harm of a bad tick

_USUAL = 3  # the average that stands for the usual size of late
_RATES = 1 / np.array([*SIZE_SPANS, *TREND_SPANS])
_TO_DEVIATIONS = np.sqrt(2 * np.array(TREND_SPANS) - 1)  # a trend, in standard deviations of a random walk's


def through_history(sizes: np.ndarray, returns: np.ndarray) -> np.ndarray:
    """The averages before the first of these bars and after each. Sizes and returns are in typical sizes."""
    averages = np.zeros((N_AVERAGES, len(sizes) + 1))
    averages[:N_SIZES, 0] = 1.0
    _update(1, 1)(averages, sizes, returns)
    return averages


def advance_paths(averages: np.ndarray, sizes: np.ndarray, returns: np.ndarray) -> None:
    """Move each path's averages on by one bar, in place. The paths fill whole vectors."""
    _update(WIDTH, 0)(averages, sizes.ravel(), returns.ravel())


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


@kernel
def _update(width: int, lag: int) -> Kernel:
    """Column i + `lag` becomes column i after bar i."""

    def run(averages: Any, sizes: Any, returns: Any) -> None:
        cells, stride = view(averages, width), averages.shape[1] // width
        for i in range(len(sizes) // width):
            largest = LARGEST_SIZE * maximum(cells[_USUAL * stride + i], 1.0)
            size = minimum(maximum(view(sizes, width)[i], 1e-3), largest)
            move = minimum(maximum(view(returns, width)[i], 0.0 - largest), largest)
            for row in range(N_AVERAGES):
                last = cells[row * stride + i]
                cells[row * stride + i + lag] = last + _RATES[row] * ((size if row < N_SIZES else move) - last)

    return run


@kernel
def _weigh(width: int) -> Kernel:
    def run(weights: Any, averages: Any, sums: Any) -> None:
        cells, stride = view(averages, width), averages.shape[1] // width
        features = scratch(N_FEATURES, width)
        features[0] = 1.0
        for i in range(stride):
            usual = cells[_USUAL * stride + i]
            for row in range(N_SIZES):
                features[1 + row] = log(cells[row * stride + i] + 0.25 * usual)
            per_usual = 1.0 / usual
            for row in range(N_TRENDS):
                trend = cells[(N_SIZES + row) * stride + i] * _TO_DEVIATIONS[row] * per_usual
                trend = minimum(maximum(trend, -3.5), 3.5)
                features[1 + N_SIZES + row] = trend
                features[1 + N_SIZES + N_TRENDS + row] = maximum(trend, 0.0 - trend)
            for row in range(len(weights)):
                total = weights[row, 0] * features[0]
                for column in range(1, N_FEATURES):
                    total += weights[row, column] * features[column]
                view(sums, width)[row * stride + i] = total

    return run
