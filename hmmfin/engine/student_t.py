"""The standard Student-t distribution, of which the normal is the case of infinite degrees of freedom.

SciPy's distribution function takes each value alone, and would be most of the work of a quantile or a skewed fit.
Here it is the density times a series (near the centre) or a continued fraction (in the tails), in vector lanes.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from hmmfin.engine.compiling import Kernel, kernel
from hmmfin.engine.lanes import MANY, if_positive, maximum, minimum, splat, view

_TERMS = 44  # of either expansion: where they meet, both then have twelve digits
_NORMAL_TAIL = 6.0  # the square from which the normal's fraction is used; fatter tails begin sooner


def unit_variance(df: ArrayLike) -> np.ndarray:
    """The variance at a scale of one."""
    return 1 + 2 / (np.asarray(df) - 2)


def student_logpdf(squares: np.ndarray, df: float | np.ndarray, dimension: int = 1) -> np.ndarray:
    """The log density at these squared distances from the centre."""
    df = np.minimum(df, 1e100)  # which is the normal, to the last digit
    constant = special.gammaln(dimension / 2) - special.betaln(df / 2, dimension / 2)
    return constant - dimension / 2 * np.log(np.pi * df) - (df + dimension) / 2 * np.log1p(squares / df)


def student_pdf_and_cdf(z: np.ndarray, df: float | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The density at each value, and the probability of that value or less."""
    with np.errstate(over="ignore"):
        density = np.exp(student_logpdf(z * z, df))
    lines = np.ones((3, density.size + -density.size % MANY))
    values, inverses, result = lines[:, : density.size].reshape(3, *density.shape)
    values[...], inverses[...], result[...] = z, 1 / df, density
    _integrate()(*lines)
    return density, result


@kernel
def _integrate() -> Kernel:
    """Turn the `densities` at some `values` into the probabilities below them. `inverses` are 1 / df."""

    def run(values: Any, inverses: Any, densities: Any) -> None:
        for k in range(len(values) // MANY):
            z, u, density = view(values, MANY)[k], view(inverses, MANY)[k], view(densities, MANY)[k]
            size = minimum(maximum(z, 0.0 - z), 1e150)
            square = size * size
            share, inverse_square = square / (1.0 + u * square), 1.0 / square
            # Both are hypergeometric functions, summed from the last term. The fraction is `top` over `bottom`.
            series = top = bottom = splat(1.0, MANY)
            for term in range(_TERMS, 0, -1):
                m = float(term)
                series = 1.0 + series * share * (1.0 + (2 * m - 1) * u) * (1 / (2 * m + 1))
                scaled = bottom * (1.0 + (2 * m - 2) * u) * (1.0 + 2 * m * u)
                top, bottom = scaled, scaled + top * (m + m * (m - 1) * u) * inverse_square
            in_tail, near_centre = density * (1.0 / size + u * size) * (top / bottom), 0.5 - density * size * series
            beyond = if_positive(square * (1 / _NORMAL_TAIL + u) - 1.0, in_tail, near_centre)
            view(densities, MANY)[k] = if_positive(z, 1.0 - beyond, beyond)

    return run
