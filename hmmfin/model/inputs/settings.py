"""Checking a `RegimeHMM`'s settings, against each other and against the amount of data."""

from numbers import Integral
from typing import Any

import numpy as np

from hmmfin.engine import Population, Sequences
from hmmfin.engine.design import Design
from hmmfin.engine.families import Family, Gaussian, Mixture
from hmmfin.engine.recursions import MAX_STATES
from hmmfin.errors import DataError
from hmmfin.model.inputs.training import CONTINUOUS, COVARIANCES, EMISSIONS, MAX_SYMBOLS
from hmmfin.search.base import Search
from hmmfin.search.criteria import CRITERIA
from hmmfin.search.topology import Topology

MAX_COMPONENTS, MAX_AR_ORDER = 16, 50
MAX_CELLS = 25_000_000  # rows x states x components, and a tenth of rows x products of columns
_MAX_PATTERN_CELLS = 100_000  # patterns of missing columns x products of columns
_VALUES_PER_PARAMETER = 4


def check_settings(model: Any, exog: Any) -> None:
    for name, choices in (("emission", EMISSIONS), ("covariance", COVARIANCES), ("criterion", CRITERIA)):
        if getattr(model, name) not in choices:
            raise ValueError(f"{name} must be one of {', '.join(choices)}, not {getattr(model, name)!r}.")
    for name, low, high, other in (
        ("n_states", 1, MAX_STATES, "auto"),
        ("max_states", 1, MAX_STATES, 1),
        ("n_components", 1, MAX_COMPONENTS, "auto"),
        ("n_symbols", 1, MAX_SYMBOLS, None),
        ("ar_order", 0, MAX_AR_ORDER, 0),
        ("max_iter", 1, 1_000_000, 1),
    ):
        value = getattr(model, name)
        if not (low <= int(value) <= high if isinstance(value, Integral) else value == other and low != other):
            either = "" if other == low else f"{other!r} or "
            raise ValueError(f"{name} must be {either}a whole number from {low} to {high:,}, not {value!r}.")
    if not isinstance(model.tol, int | float) or not model.tol > 0:
        raise ValueError(f"tol must be a positive number, not {model.tol!r}.")
    if model.point_mass not in ("auto", True, False):
        raise ValueError(f"point_mass must be 'auto', True or False, not {model.point_mass!r}.")
    if not isinstance(model.search, Search | None):
        raise ValueError(f"search must be None, a GeneticSearch or a Restarts, not {model.search!r}.")
    if model.emission not in CONTINUOUS and (model.ar_order or exog is not None):
        raise ValueError(f"ar_order and exog need one of the emissions {', '.join(CONTINUOUS)}.")


def read_topology(topology: Any, n_states: int | str) -> Topology:
    if isinstance(topology, str):
        if topology not in ("ergodic", "left-right"):
            raise ValueError(f"topology must be 'ergodic', 'left-right' or a mask of allowed moves, not {topology!r}.")
        return Topology(left_right=topology == "left-right")
    mask = np.asarray(topology, dtype=bool)
    if mask.ndim != 2 or mask.shape[0] != mask.shape[1] or not 0 < len(mask) <= MAX_STATES:
        raise ValueError(f"A topology mask must be square, for up to {MAX_STATES} states, not of shape {mask.shape}.")
    if n_states not in ("auto", len(mask)):
        raise ValueError(f"The topology mask is for {len(mask)} states, but n_states is {n_states}.")
    if not mask.any(1).all():
        raise ValueError(f"The topology mask allows no move from state {mask.any(1).argmin()}, not even staying.")
    return Topology() if mask.all() else Topology(mask=mask)


def refuse_oversize(rows: int, outputs: int, columns: int, regressors: int, covariance: str) -> None:
    """Before any memory is taken for it."""
    products = (1 + regressors + columns) ** 2 / 2 - (columns**2 / 2 if covariance in ("diag", "spherical") else 0)
    if rows * max(outputs, products / 10) > MAX_CELLS:
        most = int(MAX_CELLS / max(outputs, products / 10))
        raise DataError(
            f"X has {rows:,} rows; with these states and columns the limit is {most:,}. Use fewer of either."
        )


def refuse_ragged(design: Design) -> None:
    """Each pattern of missing columns has matrices of its own."""
    most = _MAX_PATTERN_CELLS // len(design.features)
    if design.observed is not None and design.n_patterns > most:
        raise DataError(
            f"X has {design.n_patterns:,} different patterns of missing columns; with this many columns the limit is "
            f"{most:,}. Use fewer columns, or drop the incomplete rows."
        )


def supported(counts: range, components: int, topology: Topology, family: Family, data: Sequences) -> range:
    """The state counts for which there are enough observations."""
    seen = ~np.isnan(data.values)
    rows, columns = int(seen.any(1).sum()), seen.shape[1]

    def needed(n: int) -> int:
        shape = family.blank(1, n, components if isinstance(family, Mixture) else 1)
        emissions = family.n_parameters(Population.of(start=np.ones((1, n)), **shape))
        if n == 1:
            return max(emissions // columns, columns + 2 if isinstance(family, Gaussian) else 1)
        size = emissions + topology.n_parameters(n, 0 if data.inputs is None else data.inputs.shape[1])
        return max(_VALUES_PER_PARAMETER * size // columns, n * (columns + 4))

    enough = [n for n in counts if needed(n) <= rows]
    if not enough:
        wish = f"{counts[0]} states need" if counts[0] > 1 else "even one state needs"
        raise DataError(
            f"X has {rows} usable rows, but {wish} {needed(counts[0])}. Pass more rows or fit a smaller model."
        )
    return range(counts[0], enough[-1] + 1)
