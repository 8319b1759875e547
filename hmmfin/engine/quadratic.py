"""The small matrix work of Gaussian families, by the sweep operator.

Sweeping the matrix [[0, B], [B', S]] on the diagonal of S leaves minus [[B P B', -B P], [-P B', P]], where P is the
inverse of S. That is the whole quadratic form of a regression's residual, and the pivots multiply to the determinant
of S. Sweeping a column again takes it out, as if it were missing, and leaves in its row minus its regression on the
rest. That costs one pass over the matrix, where LAPACK would invert anew for every pattern of missing columns.
"""

import math
from typing import Any

import numpy as np
from numba.extending import register_jitable

from hmmfin.engine.compiling import Kernel, kernel

_LOG_TWO_PI = math.log(2 * math.pi)
_COMPLETE = np.ones((1, 1), dtype=bool)  # stands for the one pattern of rows that lack nothing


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


@register_jitable(error_model="numpy", _nrt=False)
def _sweep_all(mean: Any, cov: Any, matrix: Any) -> float:
    """Fill `matrix` with minus one component's quadratic form, and return log det(2 pi cov)."""
    size, columns = mean.shape
    for j in range(size):
        for i in range(size):
            matrix[j, i] = 0.0
        for i in range(columns):
            matrix[size + i, j] = matrix[j, size + i] = mean[j, i]
    for i in range(columns):
        for j in range(columns):
            matrix[size + i, size + j] = cov[i, j]
    log_scale = 0.0
    for i in range(columns):
        log_scale += math.log(_sweep(matrix, size + i, np.int64(0))) + _LOG_TWO_PI
    return log_scale


@register_jitable(error_model="numpy", _nrt=False)
def _leave_out(whole: Any, observed: Any, matrix: Any) -> float:
    """Fill `matrix` with `whole` less the columns that are not observed, and return the change in the log scale."""
    for i in range(len(whole)):
        for j in range(len(whole)):
            matrix[i, j] = whole[i, j]
    change, size = 0.0, len(whole) - len(observed)
    for i in range(len(observed)):
        if not observed[i]:
            change += math.log(-_sweep(matrix, size + i, np.int64(0))) - _LOG_TWO_PI
    return change


@kernel
def _quadratic_forms(complete: bool) -> Kernel:
    def run(mean: Any, cov: Any, observed: Any, pairs: Any, work: Any, forms: Any, log_scales: Any) -> None:
        outputs, whole, matrix = log_scales.shape[2], work[0], work[0 if complete else 1]
        for component in range(len(mean)):
            model, output = component // outputs, component % outputs
            log_scale = _sweep_all(mean[component], cov[component], whole)
            for pattern in range(len(observed)):
                log_scales[model, pattern, output] = log_scale
                if not complete:
                    log_scales[model, pattern, output] += _leave_out(whole, observed[pattern], matrix)
                for feature in range(pairs.shape[1]):
                    i, j = pairs[0, feature], pairs[1, feature]
                    forms[model, pattern, output, feature] = -matrix[i, j] if i == j else -matrix[i, j] - matrix[j, i]

    return run


def quadratic_forms(
    mean: np.ndarray, cov: np.ndarray, observed: np.ndarray | None, pairs: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The squared Mahalanobis distance as coefficients of the `pairs`' products, and log det(2 pi cov).

    They are (models, patterns, outputs, features) and (models, patterns, outputs), where `observed`
    (patterns, columns) marks the columns that each pattern has. The products of any other column must be zero.
    """
    seen = _COMPLETE if observed is None else observed
    log_scales = np.empty((len(mean), len(seen), mean.shape[1] * mean.shape[2]))
    forms = np.empty((*log_scales.shape, pairs.shape[1]))
    mean, cov, work = _by_component(mean, cov)
    _quadratic_forms(observed is None)(mean, cov, seen, pairs, work, forms, log_scales)
    return forms, log_scales


@kernel
def _fill_in() -> Kernel:
    def run(mean: Any, cov: Any, observed: Any, feature_of: Any, sums: Any, mass: Any, work: Any, filled: Any) -> None:
        outputs, size, order = sums.shape[2], mean.shape[1], len(feature_of)
        whole, matrix, products = work[0], work[1], work[2]
        for component in range(len(filled)):
            model, output = component // outputs, component % outputs
            _sweep_all(mean[component % len(mean)], cov[component % len(mean)], whole)
            for pattern in range(len(observed)):
                seen = observed[pattern]
                _leave_out(whole, seen, matrix)
                for i in range(order):
                    for j in range(order):
                        products[i, j] = sums[model, pattern, output, feature_of[i, j]]
                # A missing value becomes its regression on what is there: first in the rows, then in the columns.
                for in_rows in (True, False):
                    for m in range(size, order):
                        for j in range(0 if seen[m - size] else order):
                            total = 0.0
                            for i in range(order):
                                if i < size or seen[i - size]:
                                    total -= matrix[m, i] * (products[i, j] if in_rows else products[j, i])
                            if in_rows:
                                products[m, j] = total
                            else:
                                both_missing = j >= size and not seen[j - size]
                                products[j, m] = total + both_missing * mass[model, pattern, output] * matrix[j, m]
                for i in range(order):
                    for j in range(order):
                        filled[component, i, j] += products[i, j]

    return run


def filled_products(
    mean: np.ndarray, cov: np.ndarray, observed: np.ndarray, feature_of: np.ndarray, sums: np.ndarray, mass: np.ndarray
) -> np.ndarray:
    """Each component's expected cross products over all the patterns, given what each pattern has observed.

    `sums` is (models, patterns, outputs, features), and `mass` the rows behind each, for the conditional variances.
    """
    filled = np.zeros((len(sums) * sums.shape[2], *feature_of.shape))
    mean, cov, work = _by_component(mean, cov)
    _fill_in()(mean, cov, observed, feature_of, np.ascontiguousarray(sums), np.ascontiguousarray(mass), work, filled)
    return filled


def _by_component(mean: np.ndarray, cov: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Both with one axis for models, states and components; and room for three matrices."""
    size, columns = mean.shape[-2:]
    work = np.empty((3, size + columns, size + columns))
    return mean.ravel().reshape(-1, size, columns), cov.ravel().reshape(-1, columns, columns), work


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
