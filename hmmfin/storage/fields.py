"""Checks on what a file holds, and the spelling of what JSON has no type for."""

import datetime
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from hmmfin.errors import DataError

_UNWRITABLE = {None: math.nan, "inf": math.inf, "-inf": -math.inf}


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


def write_gappy(values: Any) -> Any:
    """For results that may be NaN or infinite, which JSON's numbers cannot be."""
    values = np.asarray(values)
    cells = values.astype(object)
    for spelling, special in _UNWRITABLE.items():
        cells[np.isnan(values) if spelling is None else values == special] = spelling
    return cells.tolist()


def read_gappy(value: Any, name: str, shape: tuple[int | None, ...], *limits: float) -> np.ndarray:
    cells = np.array(value, dtype=object)
    gaps = [(cells == np.array(spelling, dtype=object), special) for spelling, special in _UNWRITABLE.items()]
    values = numbers(np.where(np.any([where for where, _ in gaps], axis=0), 0, cells), name, shape, *limits)
    for where, special in gaps:
        values[where] = special
    return values


def write_label(label: Any) -> Any:
    """A column's name, a symbol, a key or a setting."""
    if isinstance(label, tuple):
        return [write_label(part) for part in label]
    if isinstance(label, pd.Interval):
        return {"interval": [write_label(label.left), write_label(label.right), label.closed]}
    if isinstance(label, datetime.datetime | np.datetime64):
        return {"timestamp": pd.Timestamp(label).isoformat()}
    if isinstance(label, datetime.date):
        return {"date": label.isoformat()}
    if isinstance(label, pd.Period):
        return {"period": [str(label), label.freqstr]}
    label = label.item() if isinstance(label, np.generic) else label
    require(isinstance(label, str | int | float | None), f"A file cannot hold the name {label!r}. Use text for it")
    return {"float": repr(label)} if isinstance(label, float) and not math.isfinite(label) else label


def read_label(entry: Any) -> Any:
    if isinstance(entry, list):
        return tuple(map(read_label, entry))
    if not isinstance(entry, dict):
        return entry
    ((kind, value),) = entry.items()
    if kind == "interval":
        return pd.Interval(*read_label(value))
    if kind == "date":
        return datetime.date.fromisoformat(value)
    if kind == "period":
        return pd.Period(*value)
    require(kind in ("timestamp", "float") and isinstance(value, str), f"{entry} is no name")
    return pd.Timestamp(value) if kind == "timestamp" else float(value)


def read_names(entry: Any, name: str, most: int) -> tuple[Any, ...]:
    require(isinstance(entry, list) and 1 <= len(entry) <= most, f"{name} must be a list of 1 to {most:,} names")
    return read_label(entry)
