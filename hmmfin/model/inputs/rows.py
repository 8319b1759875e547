"""The pandas boundary: whatever holds sequences becomes one array, and results go back into the same shape."""

import datetime
import re
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from hmmfin.engine.sequences import sum_of_squares
from hmmfin.errors import DataError
from hmmfin.prices.checks import listing
from hmmfin.prices.outside import on_one_clock
from hmmfin.spelling import spell_date

OneSeries: TypeAlias = pd.Series | pd.DataFrame | np.ndarray | Sequence[Any]  # rows in time order
Data: TypeAlias = OneSeries | Mapping[Any, OneSeries]  # one, or a list or dict of several
MAX_ROWS, MAX_COLUMNS = 5_000_000, 50
LARGEST = 1e100  # sums of such numbers' squares are still finite
_ISO_DATE = re.compile(r"\d{4}-\d\d(-\d\d|$)")


@dataclass(frozen=True)
class Rows:
    """Sequence s is `values[bounds[s]:bounds[s + 1]]`."""

    values: np.ndarray  # (rows, columns); floats, unless they are symbols
    bounds: np.ndarray
    columns: tuple[Hashable, ...] | None  # of DataFrames
    sources: list[Any]  # the sequences as given
    keys: list[Hashable] | None  # of a dict
    several: bool

    @classmethod
    def read(cls, X: Any, name: str = "X", symbols: bool = False) -> "Rows":
        """From a Series, DataFrame or array, or a list or dict of them."""
        keys = list(X) if isinstance(X, Mapping) and not sparse.issparse(X) else None
        several = keys is not None or _holds_sequences(X)
        sources = list(X.values() if keys is not None else X) if several else [X]
        if not sources:
            raise DataError(f"{name} holds no sequences. Pass at least one.")
        columns = next((tuple(one.columns) for one in sources if isinstance(one, pd.DataFrame)), None)
        arrays: list[np.ndarray] = []
        for number, one in enumerate(sources):
            label = f"{name}[{keys[number] if keys else number!r}]" if several else name
            arrays.append(_array(one if columns is None else _in_order(one, columns, label), label, symbols))
            if arrays[-1].shape[1] != arrays[0].shape[1]:
                counts = f"{arrays[-1].shape[1]} columns, but the first sequence has {arrays[0].shape[1]}"
                raise DataError(f"{label} has {counts}. Give every sequence the same columns.")
        bounds = np.array([0, *accumulate(map(len, arrays))])
        if bounds[-1] > MAX_ROWS or arrays[0].shape[1] > MAX_COLUMNS:
            size = f"{bounds[-1]:,} rows and {arrays[0].shape[1]:,} columns"
            raise DataError(f"{name} has {size}; the limits are {MAX_ROWS:,} and {MAX_COLUMNS}. Pass fewer.")
        rows = cls(np.concatenate(arrays) if several else arrays[0], bounds, columns, sources, keys, several)
        if rows.values.dtype == float and any_beyond(rows.values, LARGEST):
            huge = np.abs(rows.values) > LARGEST
            infinite, where = np.isinf(rows.values[huge]).all(), rows.describe(huge.any(1))
            fault = "infinite" if infinite else f"too large to compute with (over {LARGEST:g})"
            raise DataError(f"{name} is {fault} at {where}. Remove those values or set them to NaN.")
        return rows

    @property
    def names(self) -> list[Hashable]:
        """The columns' names, or their numbers."""
        if isinstance(self.sources[0], pd.Series) and self.sources[0].name is not None:
            return [self.sources[0].name]
        return list(self.columns or range(self.values.shape[1]))

    @cached_property
    def indices(self) -> list[pd.Index | None]:
        """Each sequence's labels; None for an array or a list."""
        return [one.index if isinstance(one, pd.Series | pd.DataFrame) else None for one in self.sources]

    @property
    def index(self) -> pd.Index | None:
        """The labels of a lone pandas sequence."""
        return self.indices[0] if len(self.sources) == 1 else None

    def split(self, values: np.ndarray) -> list[np.ndarray]:
        return [values[first:stop] for first, stop in pairwise(self.bounds.tolist())]

    def wrap(self, values: np.ndarray, columns: Sequence[Hashable] | None = None, name: str | None = None) -> Any:
        """Results for each row, in the form of the input: pandas with its index, or arrays."""
        parts: list[Any] = self.split(values)
        for number, index in enumerate(self.indices):
            if index is not None and values.ndim == 1:
                parts[number] = pd.Series(parts[number], index, name=name, copy=False)
            elif index is not None:
                parts[number] = pd.DataFrame(parts[number], index, columns, copy=False)
        return self.gather(parts)

    def gather(self, parts: list[Any]) -> Any:
        """One result for each sequence, in the input's container."""
        return dict(zip(self.keys, parts)) if self.keys else parts if self.several else parts[0]

    def describe(self, marked: np.ndarray) -> str:
        """The first few marked rows, by date where there is one."""
        places = []
        for row in np.flatnonzero(marked)[:3]:
            number = int(self.bounds.searchsorted(row, "right")) - 1
            index, position = self.indices[number], row - self.bounds[number]
            place = spell_date(position if index is None else index[position])
            key = self.keys[number] if self.keys else number
            places.append(f"{place} of sequence {key!r}" if self.several else place)
        more = np.count_nonzero(marked) - len(places)
        return ", ".join(places) + (f" and {more:,} more" if more else "")

    def paired(self, other: Data | None, name: str) -> list[Any]:
        """An input's table for each sequence: matched by key where both have keys, else by position."""
        if other is None:
            return [None] * len(self.sources)
        given = Rows.read(other, name)
        sources = given.sources
        if self.keys and given.keys:
            if absent := [key for key in self.keys if key not in given.keys]:
                raise DataError(f"{name} has no entry for {absent}. Give it the keys of X.")
            sources = [sources[given.keys.index(key)] for key in self.keys]
        elif not given.several:  # one table, such as the market's returns, may serve every sequence
            sources = sources * len(self.sources)
        if len(sources) != len(self.sources):
            raise DataError(f"{name} has {len(sources)} sequences, but X has {len(self.sources)}.")
        return sources

    def companion(self, other: Data, name: str) -> "Rows":
        """Inputs with a row for each of these: matched by index where both have one, else by position."""
        aligned = []
        for mine, theirs in zip(self.sources, self.paired(other, name)):
            if isinstance(mine, pd.Series | pd.DataFrame) and isinstance(theirs, pd.Series | pd.DataFrame):
                theirs = _on_index(theirs, mine.index, name)
            elif len(theirs) != len(mine):
                raise DataError(f"{name} has {len(theirs):,} rows, but X has {len(mine):,}. Give it one for each.")
            aligned.append(theirs)
        return Rows.read(self.gather(aligned), name)


def any_beyond(values: np.ndarray, limit: float) -> bool:
    """Whether a value's size is over the limit. Their sum of squares nearly always shows at once that none is."""
    return not sum_of_squares(values) < limit**2 and bool((np.abs(values) > limit).any())


def as_array(cells: Any) -> np.ndarray:
    """NumPy would turn a NaN in a list of text into the word "nan"."""
    values = np.asarray(cells)
    if values.dtype.kind != "U":
        return values
    return np.where(pd.isna(np.array(cells, dtype=object)), np.nan, values.astype(object))


def moment(label: Any) -> pd.Timestamp | None:
    """The time that a row's label names, if it is a date of any type, or text that begins as 2024-01-31 does."""
    if isinstance(label, pd.Period):
        return label.start_time
    if isinstance(label, datetime.date | np.datetime64) or (isinstance(label, str) and _ISO_DATE.match(label)):
        with suppress(ValueError):
            return pd.Timestamp(label)
    return None


def _out_of_order(index: pd.Index) -> bool:
    if isinstance(index, pd.DatetimeIndex | pd.PeriodIndex):
        return not index.is_monotonic_increasing
    first, last = (moment(index[0]), moment(index[-1])) if len(index) else (None, None)
    return first is not None and last is not None and first.to_datetime64() > last.to_datetime64()


def _in_order(table: Any, columns: tuple[Hashable, ...], name: str) -> Any:
    """A DataFrame's columns in the expected order; anything else as it is."""
    if not isinstance(table, pd.DataFrame) or tuple(table.columns) == columns:
        return table
    if set(table.columns) != set(columns):
        raise DataError(f"{name} has the columns {list(table.columns)}, but {list(columns)} are expected.")
    return table[list(columns)]


def matched_labels(labels: pd.Index, index: pd.Index, name: str) -> tuple[pd.Index, pd.Index]:
    """An input's labels and those of X, such that labels of the same row are equal. Daily data match by date."""
    if isinstance(labels, pd.DatetimeIndex) and isinstance(index, pd.DatetimeIndex):
        return on_one_clock(labels, index, name)
    return labels, index


def _on_index(table: Any, index: pd.Index, name: str) -> Any:
    if table.index.equals(index):
        return table
    if not table.index.is_unique:
        repeated = table.index[table.index.duplicated()].unique()
        raise DataError(f"{name} has several rows for {listing(repeated)}. Keep one.")
    theirs, mine = matched_labels(table.index, index, name)
    places = theirs.get_indexer(mine)
    if len(absent := index[places < 0]):
        advice = "Align it with X, for example by dropping those rows of X."
        raise DataError(f"{name} has no row for {listing(absent)}. {advice}")
    return table.iloc[places]


def _holds_sequences(X: Any) -> bool:
    """Nested plain lists of one length are a table, as everywhere in scikit-learn."""
    if isinstance(X, np.ndarray):
        return X.ndim == 3 or (X.dtype == object and X.ndim == 1 and len(X) > 0 and np.ndim(X[0]) > 0)
    if not isinstance(X, list | tuple) or not X or np.ndim(X[0]) == 0:
        return isinstance(X, list | tuple) and not X
    return not isinstance(X[0], list | tuple) or np.ndim(X[0]) > 1 or len({len(one) for one in X}) > 1


def _array(one: Any, name: str, symbols: bool) -> np.ndarray:
    if isinstance(one, pd.Series | pd.DataFrame):
        if _out_of_order(one.index):
            raise DataError(f"The dates of {name} are not in ascending order. Sort them with sort_index().")
        values = one.to_numpy()
    elif not isinstance(one, np.ndarray) and sparse.issparse(one):
        raise DataError(f"{name} is sparse, which is not supported. Convert it with toarray().")
    else:
        values = np.ma.filled(one.astype(float), np.nan) if isinstance(one, np.ma.MaskedArray) else as_array(one)
    if values.ndim not in (1, 2):
        raise DataError(f"{name} must be a Series, DataFrame or array of rows, or a list or dict of them.")
    if values.size == 0:
        lacking = "rows" if len(values) == 0 else "columns"
        raise DataError(f"{name} has no {lacking} (shape {values.shape}). Pass at least one.")
    values = values.reshape(len(values), -1)
    if values.dtype.kind in "fiub":
        return values.astype(float, copy=False)
    if symbols:
        return values.astype(object)
    numbers = np.empty(values.shape)
    for k, column in enumerate(values.T):
        try:
            if column.dtype.kind in "cmM":
                raise TypeError(f"Complex data not supported, nor dates; found {column.dtype}")
            numbers[:, k] = np.where(pd.isna(column), np.nan, column.astype(object))
        except (TypeError, ValueError) as error:
            label = one.columns[k] if isinstance(one, pd.DataFrame) else k
            raise DataError(f"Column {label!r} of {name} is not numeric ({error}). Drop or convert it.") from None
    return numbers
