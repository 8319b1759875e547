"""Checks on what a file holds."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from hmmfin.errors import DataError


@contextmanager
def checking(context: str = "") -> Iterator[None]:
    """Whatever a wrong structure raises inside becomes a `DataError`."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError) as error:
        cause = f"The entry {error} is missing." if isinstance(error, KeyError) else str(error)
        raise DataError(f"{context} {cause[:300]}".strip()) from None


def numbers(value: Any, name: str, shape: tuple[int | None, ...], low: float = -1e300, high: float = 1e300) -> Any:
    """Nested lists as floats of this shape (None is any length but zero), all from `low` to `high`."""
    cells = np.array(value, dtype=object)
    fits = cells.ndim == len(shape) and all(want in (None, have) and have for want, have in zip(shape, cells.shape))
    require(fits, f"{name} has the shape {cells.shape}, not {shape}")
    sound = all(type(cell) in (int, float) and low <= cell <= high for cell in cells.flat)
    require(sound, f"{name} must hold numbers from {low:g} to {high:g}")
    return cells.astype(float)


def require(holds: Any, fault: str) -> None:
    if not holds:
        raise DataError(f"{fault}.")
