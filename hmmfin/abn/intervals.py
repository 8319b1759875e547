"""Probabilities known within limits, and the checks on a discrete HMM's input. A known value has equal limits."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hmmfin.errors import DataError

SLACK = 1e-8  # how far rounding may take a total from 1


class Interval(NamedTuple):
    """Lower and upper limits: two numbers, or two arrays or frames of one shape.

    Examples
    --------
    >>> Interval.around([0.95, 0.05], 0.1)
    Interval(lower=array([0.85, 0.  ]), upper=array([1.  , 0.15]))
    """

    lower: Any
    upper: Any

    @classmethod
    def around(cls, probabilities: ArrayLike, radius: ArrayLike) -> "Interval":
        """The probabilities plus or minus `radius`, kept within 0 and 1.

        Parameters
        ----------
        probabilities : array
            The centres.
        radius : float or array
            How far each may be out.

        Returns
        -------
        Interval
        """
        centre, radius = _numbers(probabilities, "probabilities"), _numbers(radius, "radius")
        if not ((centre >= 0) & (centre <= 1)).all() or not (radius >= 0).all():
            raise DataError("An interval needs probabilities from 0 to 1, and a radius that is not negative.")
        return cls(np.maximum(centre - radius, 0), np.minimum(centre + radius, 1))


Probabilities = ArrayLike | Interval


def distributions(given: Probabilities, name: str, *shapes: tuple[int | None, ...]) -> Interval:
    """Check limits on distributions along the last axis, and narrow them to what a total of 1 lets each entry reach."""
    lower, upper = (_numbers(limit, name) for limit in (given if isinstance(given, Interval) else (given, given)))
    if lower.shape != upper.shape:
        raise DataError(f"The limits of {name} differ in shape: {lower.shape} and {upper.shape}.")
    if not any(_fits(lower.shape, shape) for shape in shapes):
        raise DataError(f"{name} must have the shape {str(shapes[0]).replace('None', 'any')}, not {lower.shape}.")
    if not ((lower >= 0) & (lower <= 1) & (upper >= 0) & (upper <= 1)).all():
        raise DataError(f"{name} must hold probabilities, from 0 to 1.")
    if (lower > upper).any():
        raise DataError(f"A lower limit exceeds its upper limit in {name}{np.argwhere(lower > upper)[0].tolist()}.")
    least, most = lower.sum(axis=-1, keepdims=True), upper.sum(axis=-1, keepdims=True)
    if (wrong := (least > 1 + SLACK) | (most < 1 - SLACK)).any():
        low, high, row = least[wrong][0], most[wrong][0], np.argwhere(wrong)[0, :-1]
        total = f"{low:.10g}" if low == high else f"between {low:.10g} and {high:.10g}"
        place = f"Row {', '.join(map(str, row))} of {name}" if len(row) else name
        raise DataError(f"{place} is inconsistent: it must sum to 1, but sums to {total}.")
    return Interval(np.clip(upper - (most - 1), lower, upper), np.clip(lower + (1 - least), lower, upper))


def log_emissions(emissionprob: np.ndarray, observations: ArrayLike) -> np.ndarray:
    """The log probability (T, N) of each observed symbol in each state; 0 where the symbol is missing."""
    symbols, n_symbols = _numbers(observations, "observations"), emissionprob.shape[1]
    if symbols.ndim == 2 and symbols.shape[1] == 1:
        symbols = symbols[:, 0]
    if symbols.ndim != 1 or not len(symbols):
        raise DataError(f"observations must be one sequence of at least one symbol; its shape is {symbols.shape}.")
    missing = np.isnan(symbols)
    unknown = ~missing & ((symbols < 0) | (symbols >= n_symbols) | (symbols != symbols.round()))
    if unknown.any():
        at = unknown.argmax()
        raise DataError(
            f"Impossible symbol {symbols[at]:g} at position {at}: symbols are whole numbers from 0 to {n_symbols - 1}."
        )
    table = np.vstack([log(emissionprob.T), np.zeros(len(emissionprob))])
    return table.take(np.where(missing, n_symbols, symbols).astype(np.intp), axis=0)


def log(probabilities: np.ndarray) -> np.ndarray:
    """The logarithm, with -inf for an impossible event and no warning."""
    with np.errstate(divide="ignore"):
        return np.log(probabilities)


def _fits(actual: tuple[int, ...], shape: tuple[int | None, ...]) -> bool:
    return len(actual) == len(shape) and all(want in (None, size) for want, size in zip(shape, actual))


def _numbers(values: ArrayLike, name: str) -> np.ndarray:
    try:
        if isinstance(values, pd.Series | pd.DataFrame):
            values = values.astype(float)
        return np.asarray(values, dtype=float, order="C")
    except (TypeError, ValueError) as error:
        raise DataError(f"{name} must be an array of numbers: {error}") from error
