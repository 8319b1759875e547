"""What a fit learns from the data before any model: the encoding, the floor of its variances, and faults."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from hmmfin.engine import Sequences
from hmmfin.errors import DataError, is_repeat, warn
from hmmfin.model.inputs.encoding import MAX_SYMBOLS, Encoding, Scaling, read_inputs
from hmmfin.model.inputs.rows import Data, Rows
from hmmfin.model.inputs.settings import ModelSettings, family_of

_FLOOR = 0.05  # of a column's typical deviation
_STALE_FLOOR = 0.16  # of the standard deviation of a column with a point mass
_EXCESS_ZEROS, _STALE_RUN = 0.01, 5  # a share of exact zeros, or a run of them, that no density explains
_NOTABLE_ZEROS = 0.03
_RETURNS_DRIFT, _RETURNS_MEMORY = 0.4, 0.6  # the most that returns have: in deviations, and as an autocorrelation
_DECIMAL_DEVIATION = 0.3  # returns that vary more are in percent


def encoding_for(
    settings: ModelSettings, rows: Rows, exog: Data | None = None, transition_exog: Data | None = None
) -> Encoding:
    """How the engine is to see these training rows, and later ones."""
    empty = [name for name, lacking in zip(rows.names, pd.isna(rows.values).all(0)) if lacking]
    if empty:
        raise DataError(f"X has no values in columns {empty}: all are NaN.")
    support, columns = family_of(settings).support, rows.values.shape[1]
    if support == "real":
        encoding = _continuous(rows, settings)
    else:
        scaling = Scaling.identity(tuple(rows.names), rows.columns is not None)
        alphabet = _alphabet(rows, settings.n_symbols) if support == "symbols" else None
        encoding = Encoding(scaling, np.zeros(columns), (support,) * columns, alphabet)
    scalings: dict[str, Any] = {}
    for name, given in (("exog", exog), ("transition_exog", transition_exog)):
        if given is not None:
            inputs = read_inputs(rows, given, name)
            _refuse_redundant(inputs.values, inputs.names, name)
            scalings[name] = Scaling.learn(inputs, inputs.values)
    return replace(encoding, ar_order=settings.ar_order, **scalings)


def guess_holds(name: Hashable, mean: float, deviation: float, memory: float = 0.0, n_rows: float = np.inf) -> str:
    """What a column holds. Returns are centred near zero and have little memory, unlike a level or a size."""
    luck = 2 / n_rows**0.5
    if name != "log_return" and (abs(mean) > (_RETURNS_DRIFT + luck) * deviation or memory > _RETURNS_MEMORY):
        return "levels"
    return "percent" if deviation > _DECIMAL_DEVIATION else "returns"


def memory_of(column: np.ndarray) -> float:
    """The autocorrelation of the observed values."""
    centred = column[~np.isnan(column)]
    centred -= centred.sum() / len(centred)
    return float(centred[1:] @ centred[:-1] / (centred @ centred + 1e-300))


def variance_floors(data: Sequences, encoding: Encoding) -> tuple[np.ndarray, np.ndarray]:
    """The least covariance of any state, and the covariance at which a state is a spike.

    They come from the smaller changes between rows which, unlike the data's variance, are swollen neither by a crash
    nor by the distance between regimes' means. Where prices are often unchanged the first is higher, since a tick or
    two around zero would otherwise make a regime.
    """
    values, names = data.values, list(encoding.values.names)
    if data.regressors is not None:
        lags = [f"lag {lag + 1} of {name}" for lag in range(encoding.ar_order) for name in names]
        extra = list(encoding.exog.names) if encoding.exog else []
        _refuse_redundant(np.hstack([values, data.regressors]), [*names, *lags, *extra], "X and its regressors")
        known = np.column_stack([np.ones(len(values)), np.nan_to_num(data.regressors)])
        complete = ~np.isnan(values).any(1)
        values = values - known @ np.linalg.lstsq(known[complete], values[complete])[0]
    spreads = np.array([_typical_deviation(column[~np.isnan(column)]) for column in values.T])
    sizes = _FLOOR * np.maximum(spreads, 1e-4)
    spike = sizes[:, None] * sizes
    if len(spreads) > 1:
        changes = np.nan_to_num(np.diff(values, axis=0)) / spreads
        changes /= np.maximum(np.linalg.norm(changes, axis=1, keepdims=True), 3 * len(spreads) ** 0.5)
        products = changes.T @ changes
        products += np.diag(1e-9 * products.diagonal() + 1e-300)
        roots = np.sqrt(products.diagonal())
        spike *= products / roots[:, None] / roots
    if not encoding.zero_share.any():
        return spike, spike
    stale = _STALE_FLOOR**2 * np.nanvar(values, axis=0) * (encoding.zero_share > 0)
    return spike + np.diag(np.maximum(stale - spike.diagonal(), 0)), spike


def _typical_deviation(column: np.ndarray) -> float:
    steps = np.abs(column[1:] - column[:-1])
    steps = steps[steps > 0]
    if not len(steps):
        return 1.0
    # A quarter of the differences between normal draws are under 0.4506 deviations.
    return min(column.std(), np.partition(steps, len(steps) // 4)[len(steps) // 4] / 0.4506)


def _continuous(rows: Rows, settings: ModelSettings) -> Encoding:
    values, stated = rows.values, settings.values
    if len(values) < values.shape[1] + 2:
        raise DataError(f"X has {len(values)} sample(s), and even one state needs {values.shape[1] + 2} rows.")
    if stated != "levels" and _looks_like_prices(values[: rows.bounds[1], 0]):
        warn(
            f"Column {rows.names[0]!r} of X looks like prices, whose regimes would only be price ranges. Fit on "
            "hmmfin.log_returns(prices), or pass values='levels' if you do mean levels, such as interest rates."
        )
    _refuse_redundant(values, rows.names, "X")
    share = _zero_share(rows, settings.point_mass)
    if share.any():
        values = np.where((values == 0) & (share > 0), np.nan, values)
        _refuse_redundant(values, rows.names, "X, apart from its zeros,")
    scaling, holds = Scaling.learn(rows, values), (stated,) * values.shape[1]
    if stated == "auto":
        columns = zip(scaling.names, scaling.centre, scaling.scale, map(memory_of, values.T))
        holds = tuple(guess_holds(*column, len(values)) for column in columns)
    if settings.covariance == "spherical":
        scaling = replace(scaling, scale=np.full_like(scaling.scale, np.sqrt(np.mean(scaling.scale**2))))
    return Encoding(scaling, share, holds)


def _zero_share(rows: Rows, point_mass: bool | str) -> np.ndarray:
    """By column: the point mass at zero, or 0 where there is to be none."""
    zeros = rows.values == 0
    if not point_mass or not np.count_nonzero(zeros):
        return np.zeros(zeros.shape[1])
    share = zeros.sum(0) / (~np.isnan(rows.values)).sum(0)
    if point_mass != "auto":
        return share
    stale = np.array([_has_run(column) for column in zeros.T])
    share *= stale | (share >= _EXCESS_ZEROS) & (zeros.sum(0) >= _STALE_RUN)
    if share.max() >= _NOTABLE_ZEROS or stale.any():
        finding = (
            f"{share.max():.1%} of column {rows.names[share.argmax()]!r} is exactly zero: unchanged or stale prices. "
            "Those rows are taken to say nothing of the regime; point_mass=True accepts that without this warning."
        )
        if not is_repeat(finding):
            warn(finding)
    return share


def _has_run(zeros: np.ndarray) -> bool:
    at = np.flatnonzero(zeros)
    return bool((at[_STALE_RUN - 1 :] - at[: 1 - _STALE_RUN] == _STALE_RUN - 1).any())


def _looks_like_prices(column: np.ndarray) -> bool:
    """Positive, and wandering much farther than it steps."""
    column = column[~np.isnan(column)]
    if len(column) < 20 or column.min() <= 0:
        return False
    steps = np.diff(column)
    return bool(steps.var() < (0.4 if np.median(np.abs(steps) / column[1:]) < 0.03 else 0.05) * column.var())


def _refuse_redundant(values: np.ndarray, names: list[Hashable], what: str) -> None:
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    varies = high - low > 1e-13 * np.maximum(-low, high)
    if constant := [name for name, ok in zip(names, varies) if not ok]:
        raise DataError(f"{what} is constant in columns {constant}, which can show no regime. Drop them.")
    if values.shape[1] == 1:
        return
    complete = values[~np.isnan(values).any(1)]
    if len(complete) <= values.shape[1] + 1 or not np.ptp(complete, axis=0).all():
        return
    sizes, directions = np.linalg.eigh(np.corrcoef(complete.T))
    if sizes[0] < 1e-11:
        involved = [name for name, weight in zip(names, np.abs(directions[:, 0])) if weight > 1e-4]
        raise DataError(f"Columns {involved} of {what} are collinear: one follows from the rest. Drop one of them.")


def _alphabet(rows: Rows, n_symbols: int | None) -> tuple[Hashable, ...]:
    if rows.values.shape[1] > 1:
        raise DataError(f"Categorical emissions take one column of symbols, but X has {rows.names}.")
    source, symbols = rows.sources[0], pd.Series(rows.values[:, 0]).dropna().infer_objects()
    kind = source.dtypes.iloc[0] if isinstance(source, pd.DataFrame) else getattr(source, "dtype", None)
    alphabet: Any
    if isinstance(kind, pd.CategoricalDtype):
        alphabet = kind.categories.tolist()
    elif not pd.api.types.is_numeric_dtype(symbols):
        alphabet = sorted(symbols.unique().tolist(), key=str)
    elif len(wrong := symbols[(symbols < 0) | (symbols % 1 > 0)]):
        raise DataError(f"Symbols are whole numbers from 0, or text, but X holds {wrong.iloc[0]:g}. Recode it.")
    else:
        alphabet = range(n_symbols or int(symbols.max()) + 1)
    if len(alphabet) > MAX_SYMBOLS:
        raise DataError(f"X has an alphabet of {len(alphabet):,} symbols; the limit is {MAX_SYMBOLS:,}. Merge some.")
    return tuple(alphabet)
