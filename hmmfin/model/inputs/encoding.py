"""From a user's units to the engine's: scaling, lags, symbols, and the point mass at zero."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from hmmfin.engine import Sequences
from hmmfin.errors import DataError, warn
from hmmfin.model.inputs.rows import LARGEST, MAX_COLUMNS, Data, Rows, any_beyond
from hmmfin.storage.fields import numbers, read_names, require, write_label

MAX_SYMBOLS = 1000
RETURNS = {"returns": 1.0, "percent": 100.0}  # the two units of log returns
_ANOTHER_UNIT = 20.0  # deviations above the training mean
_DOUBTFUL_RETURN, _IMPOSSIBLE_RETURN = 0.5, 4.0  # log returns: rises of 65%, and to 55 times the price
_FARTHEST = 1e30  # deviations from the training mean; squares of more could overflow


@dataclass(frozen=True)
class Scaling:
    """The engine sees `(values - centre) / scale`."""

    names: tuple[Hashable, ...]
    named: bool  # whether the names came from a DataFrame, and so must match in later ones
    centre: np.ndarray
    scale: np.ndarray

    @classmethod
    def learn(cls, rows: Rows, values: np.ndarray) -> Self:
        gappy = np.isnan(values).any()
        centre, scale = (np.nanmean(values, 0), np.nanstd(values, 0)) if gappy else (values.mean(0), values.std(0))
        if scale.min() < 1 / LARGEST:
            raise DataError(f"Column {rows.names[scale.argmin()]!r} is too small to compute with. Change its units.")
        return cls(tuple(rows.names), rows.columns is not None, centre, scale)

    @classmethod
    def identity(cls, names: tuple[Hashable, ...], named: bool = False) -> Self:
        return cls(names, named, np.zeros(len(names)), np.ones(len(names)))

    @property
    def squares(self) -> np.ndarray:
        """The scale of a covariance."""
        return self.scale[:, None] * self.scale

    def select(self, rows: Rows, name: str) -> np.ndarray:
        """The rows' values, with the columns in the order of training."""
        if self.named and rows.columns is not None and rows.columns != self.names:
            if set(rows.columns) != set(self.names):
                raise DataError(f"{name} has the columns {rows.names}, but the model was fitted on {list(self.names)}.")
            return rows.values[:, [rows.columns.index(column) for column in self.names]]
        if rows.values.shape[1] != len(self.names):
            counts = f"{rows.values.shape[1]} features, but RegimeHMM is expecting {len(self.names)} features"
            raise DataError(f"{name} has {counts} as input: {list(self.names)}.")
        return rows.values

    def apply(self, values: np.ndarray) -> np.ndarray:
        scaled = values - self.centre
        scaled /= self.scale
        return scaled

    def to_dict(self) -> dict[str, Any]:
        columns = {"names": write_label(self.names), "named": self.named}
        return columns | {"centre": self.centre.tolist(), "scale": self.scale.tolist()}

    @classmethod
    def from_dict(cls, entry: dict[str, Any]) -> Self:
        names = read_names(entry["names"], "names", MAX_COLUMNS)
        require(isinstance(entry["named"], bool), "named must be true or false")
        centre = numbers(entry["centre"], "centre", (len(names),), -LARGEST, LARGEST)
        scale = numbers(entry["scale"], "scale", (len(names),), 1 / LARGEST, LARGEST)
        return cls(names, entry["named"], centre, scale)


@dataclass(frozen=True)
class Encoding:
    """All that a fit learns of the data beside the model itself.

    The regressors are the lags of the scaled values (every column at lag 1, then at lag 2, ...), then `exog`.
    """

    values: Scaling
    zero_share: np.ndarray  # by column: the point mass at zero that all states share, or 0
    holds: tuple[str, ...]  # by column: "returns", "percent", "levels", "counts" or "symbols"
    alphabet: tuple[Hashable, ...] | None = None  # of a categorical model
    ar_order: int = 0
    exog: Scaling | None = None
    transition_exog: Scaling | None = None

    @property
    def n_regressors(self) -> int:
        return self.ar_order * len(self.values.names) + (len(self.exog.names) if self.exog else 0)

    @property
    def layout(self) -> list[object]:
        """What of the data a warm start cannot change."""
        return [self.alphabet, *(one and one.names for one in (self.values, self.exog, self.transition_exog))]

    @cached_property
    def of_returns(self) -> np.ndarray:
        """By column: whether it holds returns."""
        return np.array([kind in RETURNS for kind in self.holds])

    @cached_property
    def _has_point_mass(self) -> bool:
        return bool(self.zero_share.any())

    @cached_property
    def _value_offsets(self) -> np.ndarray:
        """By column: what each value that the engine sees adds to `log_offsets`."""
        return np.log1p(-self.zero_share) - np.log(self.values.scale)

    def regressor_units(self) -> tuple[np.ndarray, np.ndarray]:
        """Each regressor's centre and scale."""
        scalings = [self.values] * self.ar_order + ([self.exog] if self.exog else [])
        centres, scales = [one.centre for one in scalings], [one.scale for one in scalings]
        return np.concatenate([[], *centres]), np.concatenate([[], *scales])

    def identifying_column(self, rows: Rows) -> np.ndarray | None:
        """The column by which a series is known again."""
        return None if self.alphabet else self.values.select(rows, "X")[:, 0]

    def read(self, X: Data) -> Rows:
        return Rows.read(X, symbols=self.alphabet is not None)

    def encode(self, rows: Rows, exog: Data | None = None, transition_exog: Data | None = None) -> Sequences:
        """The engine's view of the rows."""
        raw = self.values.select(rows, "X")
        if self.alphabet is not None:
            raw = _codes(rows, raw[:, 0], self.alphabet)[:, None]
        elif self.holds[0] == "counts" and (wrong := ((raw < 0) | (raw % 1 > 0)).any(1)).any():
            raise DataError(f"Counts are whole numbers from 0, but X holds others at {rows.describe(wrong)}.")
        values = self.values.apply(raw)
        if any_beyond(values, _FARTHEST):
            far = np.abs(values) > _FARTHEST
            raise DataError(
                f"X is absurdly far from the training data at {rows.describe(far.any(1))}. Check its units."
            )
        if values[0, 0] > _ANOTHER_UNIT and len(values) >= 20 and values[:, 0].min() > _ANOTHER_UNIT:
            self._doubt_units()
        regressors = [_lagged(values, rows.bounds, lag) for lag in range(1, self.ar_order + 1)]
        if self._has_point_mass:
            values[(raw == 0) & (self.zero_share > 0)] = np.nan
        if (given := self.inputs(rows, exog, "exog")) is not None:
            regressors.append(given)
        stacked = np.hstack(regressors) if regressors else None
        if stacked is not None:
            values[np.isnan(stacked).any(1)] = np.nan
        return Sequences(values, rows.bounds, stacked, self.inputs(rows, transition_exog, "transition_exog"))

    def _doubt_units(self) -> None:
        if self.holds[0] in RETURNS:
            raise DataError(
                "The model is of returns, but every row of X is far above its training data. If these are prices, "
                "pass hmmfin.log_returns(prices)."
            )
        if self.holds[0] == "levels":
            warn("Every row of X is far above the training data. Check its units.")

    def check_returns(self, row: np.ndarray, dated: bool) -> None:
        """Refuse a price where one new return is due. Undated values that look like percent may be anything."""
        for value, kind, centre, scale in zip(row[0], self.holds, self.values.centre, self.values.scale):
            if (kind == "returns" or (kind == "percent" and dated)) and value > centre + _ANOTHER_UNIT * scale:
                advice = "If it is a price, pass its log return, in the units of the fit."
                if value > _IMPOSSIBLE_RETURN * RETURNS[kind]:
                    raise DataError(f"The model is of log returns, and {value:g} cannot be one. {advice}")
                if value > _DOUBTFUL_RETURN * RETURNS[kind]:
                    warn(f"The model is of log returns, and {value:g} is a huge one. {advice}")

    def inputs(self, rows: Rows, given: Data | None, name: str) -> np.ndarray | None:
        """The scaled `exog` or `transition_exog` for the rows."""
        scaling = getattr(self, name)
        if (scaling is None) != (given is None):
            advice = f"with {name}: pass it here too" if given is None else f"without {name}: leave it out"
            raise DataError(f"The model was fitted {advice}.")
        if scaling is None:
            return None
        values = scaling.apply(scaling.select(read_inputs(rows, given, name), name))
        return np.nan_to_num(values) if name == "transition_exog" else values

    def log_offsets(self, rows: Rows, data: Sequences) -> np.ndarray:
        """What turns each sequence's log-likelihood in the engine into that of the user's data."""

        def count(marked: np.ndarray) -> np.ndarray:
            return np.add.reduceat(marked, rows.bounds[:-1], dtype=int)

        seen = (rows.bounds[1:] - rows.bounds[:-1])[:, None] if data.complete else count(~np.isnan(data.values))
        terms = seen * self._value_offsets
        if self._has_point_mass:
            zeros = self.values.select(rows, "X") == 0
            if data.regressors is not None:
                zeros[np.isnan(data.regressors).any(1)] = False  # a row that lacks its lags is not scored
            terms += count(zeros) * np.log(np.where(self.zero_share, self.zero_share, 1))
        return np.add.reduce(terms, 1)


def read_inputs(rows: Rows, given: Data, name: str) -> Rows:
    """Regressors or drivers, aligned with the rows and complete wherever they are used."""
    inputs = rows.companion(given, name)
    lacking = np.isnan(inputs.values)
    if name == "transition_exog":
        lacking[rows.bounds[:-1]] = False  # no move leads into a first row
    else:
        lacking[pd.isna(rows.values).all(1)] = False
    if lacking.any():
        columns = [column for column, bad in zip(inputs.names, lacking.any(0)) if bad]
        where = rows.describe(lacking.any(1))
        raise DataError(f"{name} is missing in columns {columns} at {where}. Fill those rows, or drop them from X.")
    return inputs


def _lagged(values: np.ndarray, bounds: np.ndarray, lag: int) -> np.ndarray:
    earlier = np.roll(values, lag, axis=0)
    earlier[Sequences(values, bounds).positions < lag] = np.nan
    return earlier


def _codes(rows: Rows, symbols: np.ndarray, alphabet: tuple[Hashable, ...]) -> np.ndarray:
    codes, missing = pd.Index(alphabet).get_indexer(symbols), pd.isna(symbols)
    if (unknown := (codes < 0) & ~missing).any():
        raise DataError(
            f"X holds the symbol {symbols[unknown].tolist()[0]!r} at {rows.describe(unknown)}, which is not among the "
            f"model's {len(alphabet)} symbols. Fit with the whole alphabet: n_symbols=, or a pandas Categorical."
        )
    return np.where(missing, np.nan, codes)
