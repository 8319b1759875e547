"""How much each of several sequences counts in a fit."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from hmmfin.engine import Sequences
from hmmfin.errors import DataError
from hmmfin.model.inputs.rows import Rows, matched_labels

PerSequence: TypeAlias = Sequence[Any] | np.ndarray | Mapping[Any, Any] | pd.Series
WEIGHTINGS = ("independent", "uniform", "grouped", "correlation")


def weighted(data: Sequences, rows: Rows, weighting: str | PerSequence, groups: PerSequence | None) -> Sequences:
    """The sequences under one of `WEIGHTINGS`, or under given weights."""
    name = weighting if isinstance(weighting, str) else None
    if name is not None and name not in WEIGHTINGS:
        raise ValueError(f"weighting must be one of {', '.join(WEIGHTINGS)}, or a weight for each sequence.")
    if (name == "grouped") != (groups is not None):
        raise ValueError("weighting='grouped' and groups= go together: pass both or neither.")
    if name == "independent":
        return data
    if name == "uniform":
        return replace(data, groups=np.zeros(data.n_sequences, dtype=int))
    if name == "grouped":
        return replace(data, groups=pd.factorize(_for_each(rows, groups, "groups"), use_na_sentinel=False)[0])
    if name == "correlation":
        return replace(data, weights=_by_correlation(rows, data))
    weights = pd.to_numeric(_for_each(rows, weighting, "weighting"), errors="coerce").to_numpy(float)
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise DataError(f"Weights must be finite numbers, none negative and not all zero, but are {weights.tolist()}.")
    # The criteria read a weight as a number of copies, so shares are raised until the largest counts once.
    return replace(data, weights=weights / min(weights.max(), 1))


def _for_each(rows: Rows, given: Any, name: str) -> pd.Series:
    if rows.keys and isinstance(given, Mapping | pd.Series):
        if absent := [key for key in rows.keys if key not in given]:
            raise DataError(f"{name} has no entry for {absent}. Give it the keys of X.")
        given = [given[key] for key in rows.keys]
    if np.ndim(given) != 1 or len(given) != len(rows.sources):
        raise DataError(f"{name} must hold one entry for each of the {len(rows.sources)} sequences.")
    return pd.Series(list(given))


def _by_correlation(rows: Rows, data: Sequences) -> np.ndarray:
    """1 / the sum of squared correlations of the first columns, so that near-duplicates count about once."""
    dated = all(index is not None and index.is_unique for index in rows.indices)
    if not dated and np.ptp(np.diff(rows.bounds)):
        raise DataError("Correlations need sequences of one length, or pandas objects with unique dates to match.")
    labels = [matched_labels(index, rows.indices[0], "a sequence")[0] if dated else None for index in rows.indices]
    table = pd.DataFrame(dict(enumerate(map(pd.Series, rows.split(data.values[:, 0]), labels))))
    return 1 / np.maximum(np.nansum(table.corr(min_periods=20).to_numpy() ** 2, axis=1), 1)
