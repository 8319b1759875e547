"""The small matrix work of Gaussian families, by the sweep operator.

Sweeping the matrix [[0, B], [B', S]] on the diagonal of S leaves minus [[B P B', -B P], [-P B', P]], where P is the
inverse of S. That is the whole quadratic form of a regression's residual, and the pivots multiply to the determinant
of S. Sweeping a column again takes it out, as if it were missing, and leaves in its row minus its regression on the
rest. That costs one pass over the matrix, where LAPACK would invert anew for every pattern of missing columns.
"""

import math
from typing import Any

import numpy as np

from hmmfin.engine.compiling import Kernel, kernel, subroutine
from hmmfin.engine.population import Population
from hmmfin.engine.script import Script

NO_MASS = 1e-100
_RIDGE = 1e-12  # of a state's weight, for regressors that are collinear on its rows
_LOG_TWO_PI = math.log(2 * math.pi)
_COMPLETE = np.ones((1, 1), dtype=bool)  # stands for the one pattern of rows that lack nothing


@subroutine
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


@subroutine
def _sweep_all(values: Any, shape: Any, component: int, matrix: Any) -> float:
    """Fill `matrix` with minus the quadratic form of one model's component, and return log det(2 pi cov)."""
    means, covs, size, columns = shape
    for j in range(size):
        for i in range(size):
            matrix[j, i] = 0.0
        for i in range(columns):
            matrix[size + i, j] = matrix[j, size + i] = values[means + (component * size + j) * columns + i]
    for i in range(columns):
        for j in range(columns):
            matrix[size + i, size + j] = values[covs + (component * columns + i) * columns + j]
    log_scale = 0.0
    for i in range(columns):
        log_scale += math.log(_sweep(matrix, size + i, np.int64(0))) + _LOG_TWO_PI
    return log_scale


@subroutine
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
    def run(values: Any, shape: Any, observed: Any, pairs: Any, work: Any, forms: Any, peaks: Any) -> None:
        whole, matrix = work[0], work[0 if complete else 1]
        for model in range(len(values)):
            for output in range(peaks.shape[2]):
                log_scale = _sweep_all(values[model], shape, output, whole)
                for pattern in range(len(observed)):
                    change = 0.0 if complete else _leave_out(whole, observed[pattern], matrix)
                    peak = peaks[model, pattern, output] = -(log_scale + change) / 2
                    for feature in range(pairs.shape[1]):
                        i, j = pairs[0, feature], pairs[1, feature]
                        form = matrix[i, j] if i == j else matrix[i, j] + matrix[j, i]
                        forms[model, pattern, output, feature] = form / 2 + (peak if feature == 0 else 0.0)

    return run


def quadratic_forms(
    models: Population, observed: np.ndarray | None, pairs: np.ndarray, script: Script
) -> tuple[np.ndarray, np.ndarray]:
    """Each normal component's log density as coefficients of the `pairs`' products, and its value at the mean.

    They are (models, patterns, outputs, features) and (models, patterns, outputs), where `observed`
    (patterns, columns) marks the columns that each pattern has. The products of any other column must be zero.
    """
    seen, shape = _COMPLETE if observed is None else observed, models.regressions
    peaks = np.empty((len(models), len(seen), math.prod(models.layout["mean"][1][:2])))
    forms = np.empty((*peaks.shape, pairs.shape[1]))
    script.do(_quadratic_forms(observed is None), models.values, shape, seen, pairs, _room(shape), forms, peaks)
    return forms, peaks


@kernel
def _regress() -> Kernel:
    def run(products: Any, values: Any, shape: Any, weights: Any) -> None:
        means, covs, size, columns = shape
        for number in range(len(products)):
            model, component = divmod(number, len(products) // len(values))
            matrix, weight = products[number], products[number, 0, 0] + NO_MASS
            matrix[0, 0] = weights[number] = weight
            for k in range(1, size):
                matrix[k, k] += _RIDGE * weight
            for k in range(size):
                _sweep(matrix, k, np.int64(0))
            for i in range(columns):
                for k in range(size):
                    values[model, means + (component * size + k) * columns + i] = matrix[k, size + i]
                for j in range(columns):
                    scatter = (matrix[size + i, size + j] + matrix[size + j, size + i]) / 2
                    values[model, covs + (component * columns + i) * columns + j] = scatter / weight

    return run


def regress(products: np.ndarray, into: Population) -> np.ndarray:
    """Set each component's `mean` and `cov` by least squares, and return the weight of its rows.

    `products`, which are overwritten, are the weighted cross products of (1, regressors, values).
    """
    weights = np.empty(products.shape[:-2])
    _regress()(products.reshape(-1, *products.shape[-2:]), into.values, into.regressions, weights.ravel())
    return weights


@kernel
def _fill_in() -> Kernel:
    def run(
        values: Any, shape: Any, observed: Any, feature_of: Any, sums: Any, mass: Any, work: Any, filled: Any
    ) -> None:
        outputs, size, order = sums.shape[2], shape[2], len(feature_of)
        whole, matrix, products = work[0], work[1], work[2]
        for component in range(len(filled)):
            model, output = component // outputs, component % outputs
            _sweep_all(values[model % len(values)], shape, output, whole)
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
    models: Population, observed: np.ndarray, feature_of: np.ndarray, sums: np.ndarray, mass: np.ndarray
) -> np.ndarray:
    """Each component's expected cross products over all the patterns, given what each pattern has observed.

    `sums` is (models, patterns, outputs, features), and `mass` the rows behind each, for the conditional variances.
    """
    filled = np.zeros((len(sums) * sums.shape[2], *feature_of.shape))
    shape, totals = models.regressions, (np.ascontiguousarray(sums), np.ascontiguousarray(mass))
    _fill_in()(models.values, shape, observed, feature_of, *totals, _room(shape), filled)
    return filled


def _room(shape: tuple[int, ...]) -> np.ndarray:
    """For three matrices."""
    order = shape[2] + shape[3]
    return np.empty((3, order, order))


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
