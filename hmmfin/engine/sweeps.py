"""The small matrix work of Gaussian families, by the sweep operator.

Sweeping the matrix [[0, B], [B', S]] on the diagonal of S leaves minus [[B P B', -B P], [-P B', P]], where P is the
inverse of S. That is the whole quadratic form of a regression's residual, and the pivots multiply to the determinant
of S. To leave a column out, do not sweep it. LAPACK takes longer to be called than these take to run.
"""

import math
from typing import Any

import numpy as np
from numba.extending import register_jitable

from hmmfin.engine.compiling import Kernel, kernel

_LOG_TWO_PI = math.log(2 * math.pi)


@register_jitable(error_model="numpy", _nrt=False)
def _sweep(matrix: Any, k: int, first: int) -> float:
    """Sweep a symmetric matrix on cell (k, k), in place, and return that pivot.

    Rows and columns before `first` are left as they are.
    """
    # Unsigned indices skip a check, which lets the loops be vectorised.
    pivot, column, head, stop = matrix[k, k], np.uint64(k), np.uint64(first), np.uint64(len(matrix))
    for j in range(head, stop):
        matrix[column, j] /= pivot
    for i in range(head, stop):
        factor = matrix[i, column]
        if i != column and factor != 0:
            for j in range(head, stop):
                matrix[i, j] -= factor * matrix[column, j]
            matrix[i, column] = factor / pivot
    matrix[k, k] = -1 / pivot
    return pivot


@kernel
def _quadratic_forms() -> Kernel:
    def run(mean: Any, cov: Any, observed: Any, pairs: Any, matrix: Any, forms: Any, log_scales: Any) -> None:
        count, n_patterns, outputs = log_scales.shape
        size, columns = mean.shape[1:]
        for component in range(count * outputs):
            model, output = component // outputs, component % outputs
            for pattern in range(n_patterns):
                for i in range(size):
                    for j in range(size):
                        matrix[i, j] = 0.0
                for i in range(columns):
                    for j in range(size):
                        matrix[size + i, j] = matrix[j, size + i] = mean[component, j, i] * observed[pattern, i]
                    for j in range(columns):
                        matrix[size + i, size + j] = cov[component, i, j] * observed[pattern, i] * observed[pattern, j]
                log_scale = 0.0
                for i in range(columns):
                    if observed[pattern, i] > 0:
                        log_scale += math.log(_sweep(matrix, size + i, np.int64(0))) + _LOG_TWO_PI
                log_scales[model, pattern, output] = log_scale
                for feature in range(pairs.shape[1]):
                    i, j = pairs[0, feature], pairs[1, feature]
                    forms[model, pattern, output, feature] = -matrix[i, j] if i == j else -matrix[i, j] - matrix[j, i]

    return run


def quadratic_forms(
    mean: np.ndarray, cov: np.ndarray, observed: np.ndarray, pairs: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The squared Mahalanobis distance as coefficients of the `pairs`' products, and log det(2 pi cov).

    They are (models, patterns, outputs, features) and (models, patterns, outputs). `observed` (patterns, columns) is
    1.0 for each column that a pattern has.
    """
    count, n_states, n_components, size, columns = mean.shape
    log_scales = np.empty((count, len(observed), n_states * n_components))
    forms, matrix = np.empty((*log_scales.shape, pairs.shape[1])), np.empty((size + columns, size + columns))
    mean, cov = mean.ravel().reshape(-1, size, columns), cov.ravel().reshape(-1, columns, columns)
    _quadratic_forms()(mean, cov, observed, pairs, matrix, forms, log_scales)
    return forms, log_scales


@kernel
def _have_positive_pivots() -> Kernel:
    def run(matrices: Any, positive: Any) -> None:
        for number in range(len(matrices)):
            for k in range(matrices.shape[1]):
                positive[number] = positive[number] and _sweep(matrices[number], k, k) > 0

    return run


def exceeds(cov: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """Whether each of some symmetric matrices is above `floor` in every direction."""
    positive = np.ones(cov.shape[:-2], dtype=bool)
    _have_positive_pivots()((cov - floor).ravel().reshape(-1, *floor.shape), positive.reshape(-1))
    return positive
