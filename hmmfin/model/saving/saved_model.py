"""Models as strict JSON, in the format of docs/model-files.md.

The engine's kernels check no bounds, so every shape and value that is read is checked here.
"""

from dataclasses import fields
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from hmmfin.engine import Population
from hmmfin.engine.families.base import HUGE
from hmmfin.engine.problem import chain_for
from hmmfin.engine.recursions import MAX_STATES
from hmmfin.errors import DataError
from hmmfin.model.explain.uncertainty import TrainingFacts, quantities
from hmmfin.model.fitted import Fitted
from hmmfin.model.inputs.encoding import MAX_SYMBOLS, RETURNS, Encoding, Scaling
from hmmfin.model.inputs.rows import LARGEST, MAX_ROWS
from hmmfin.model.inputs.settings import (
    MAX_COMPONENTS,
    ModelSettings,
    check_settings,
    family_of,
    lags_remembered,
    make_family,
    read_topology,
    refuse_oversize,
)
from hmmfin.model.inputs.training import guess_holds
from hmmfin.model.persistence import Persistence
from hmmfin.model.record import SearchRecord
from hmmfin.search import GeneticSearch, Restarts
from hmmfin.storage import SeriesMemory, checking, numbers, require
from hmmfin.storage.fields import read_gappy, read_label, read_names, write_gappy, write_label

_SEARCHES = {"GeneticSearch": GeneticSearch, "Restarts": Restarts}
_SCALINGS = ("values", "exog", "transition_exog")
_PROBABILITIES = (0, 1)


class SavedModel(NamedTuple):
    """All that a file holds of a `RegimeHMM`. A model that was not fitted here has no training facts and no record."""

    settings: ModelSettings
    fitted: Fitted
    facts: TrainingFacts | None = None
    record: SearchRecord | None = None

    def to_dict(self) -> dict[str, Any]:
        same_form = lags_remembered(self.settings) == self.fitted.family.memory
        require(same_form, "The model cannot be saved, since its autoregression's settings changed after the fit")
        fitted, encoding = self.fitted, self.fitted.encoding
        settings = {field.name: getattr(self.settings, field.name) for field in fields(ModelSettings)}
        scalings = {name: getattr(encoding, name) for name in _SCALINGS}
        return {
            "settings": {name: _write_setting(name, value) for name, value in settings.items()},
            "columns": {name: scaling and scaling.to_dict() for name, scaling in scalings.items()},
            "holds": list(encoding.holds),
            "series": fitted.series.to_dict(),
            "zero_share": encoding.zero_share.tolist(),
            "alphabet": write_label(encoding.alphabet),
            "floor": fitted.continuous.floor.tolist() if fitted.family.support == "real" else None,
            "regimes": list(fitted.names),
            "parameters": {name: part[0].tolist() for name, part in fitted.model.parts().items()},
            "average_transitions": fitted.transitions.tolist() if encoding.transition_exog else None,
            "share": write_gappy(fitted.share),
            "row_means": None if fitted.row_means is None else fitted.row_means.tolist(),
            "persistence": fitted.persistence and _write_arrays(fitted.persistence._asdict()),
            "evidence": self.facts and _write_facts(self.facts),
            "outcome": self.record and _write_record(self.record),
        }

    @classmethod
    def from_dict(cls, payload: Any) -> Self:
        """The inverse of `to_dict`, for any version. Whatever is missing or inconsistent raises `DataError`."""
        with checking():
            given = {name: _read_setting(name, value) for name, value in payload["settings"].items()}
            settings = ModelSettings(**given)
            check_settings(settings, payload["columns"]["exog"], payload["columns"]["transition_exog"])
            fitted = _read_fit(payload, settings)
            facts = None if payload["evidence"] is None else _read_facts(payload["evidence"], fitted)
            record = None if payload["outcome"] is None else _read_record(payload["outcome"])
            return cls(settings, fitted, facts, record)


def _read_fit(payload: Any, settings: ModelSettings) -> Fitted:
    encoding, names = _read_encoding(payload, settings), read_names(payload["regimes"], "regimes", MAX_STATES)
    require(all(isinstance(name, str) for name in names) and len(set(names)) == len(names), "regimes must be names")
    n, columns, given = len(names), len(encoding.values.names), payload["parameters"]
    require(settings.n_states in ("auto", n), f"n_states is {settings.n_states}, but there are {n} regimes")
    floor = np.empty(0)
    if family_of(settings).support == "real":
        floor = numbers(payload["floor"], "floor", (columns, columns), -HUGE, HUGE)
    family = make_family(settings, encoding, floor)
    components = len(given["mean"][0]) if family.has_components else 1
    require(1 <= components <= MAX_COMPONENTS, f"A mixture cannot have {components} components")
    require(n ** (1 + family.memory) <= MAX_STATES, f"{n} regimes are too many for this ar_order")
    refuse_oversize(settings, encoding, 1, n, components)

    drivers = encoding.transition_exog
    chain = chain_for(family, np.zeros((1, len(drivers.names))) if drivers else None)
    shapes = {name: part.shape[1:] for name, part in (family.blank(0, n, components) | chain.blank(0, n)).items()}
    require(given.keys() == shapes.keys(), f"The parameters are {sorted(given)}, not {sorted(shapes)}")
    ranges = family.ranges | {"start": _PROBABILITIES, "trans": _PROBABILITIES, "slope": (-HUGE, HUGE)}
    model = Population.single(**{name: _read_part(given[name], name, shapes[name], ranges[name]) for name in shapes})
    allowed = read_topology(settings.topology, n).moves(n)
    require(not model.trans[0, ~allowed].any(), "trans has a move that the topology forbids")
    require(not family.memory or model.trans.all(), "A mean-adjusted autoregression allows every move")
    fault = next(family.faults(model), None)
    require(fault is None, str(fault))

    transitions, row_means = model.trans[0], payload.get("row_means")
    if drivers:
        transitions = _read_part(payload["average_transitions"], "average_transitions", (n, n), _PROBABILITIES)
    if row_means is not None:
        row_means = numbers(row_means, "row_means", (n, columns), -LARGEST, LARGEST)
    share = read_gappy(payload["share"], "share", (n,), 0, 1.000001)
    series = SeriesMemory.from_dict(payload.get("series"))
    persistence = _read_persistence(payload.get("persistence"), encoding, n)
    return Fitted(encoding, family, model, names, share, transitions, row_means, series, persistence)


def _read_part(value: Any, name: str, shape: tuple[int, ...], limits: tuple[float, float]) -> np.ndarray:
    part = numbers(value, name, shape, *limits)
    require(limits != _PROBABILITIES or np.allclose(part.sum(-1), 1), f"Each row of {name} must sum to 1")
    return part


def _read_encoding(payload: Any, settings: ModelSettings) -> Encoding:
    entries = [payload["columns"][name] for name in _SCALINGS]
    values, exog, drivers = (None if entry is None else Scaling.from_dict(entry) for entry in entries)
    if values is None:
        raise DataError("The observed columns are missing.")
    zeros, alphabet = numbers(payload["zero_share"], "zero_share", values.scale.shape, 0, 1 - 1e-9), None
    support = family_of(settings).support
    holds = _read_holds(payload, values) if support == "real" else (support,) * len(zeros)
    if support != "real":  # a scaled symbol would index past the kernels' tables
        plain = (values.scale == 1).all() and not values.centre.any() and not zeros.any()
        require(plain, "Symbols and counts must have centre 0, scale 1 and zero_share 0")
    if support == "symbols":
        alphabet = read_names(payload["alphabet"], "alphabet", MAX_SYMBOLS)
        require(len(values.names) == 1, "Categorical emissions have one column")
        symbols = pd.Index(alphabet)
        require(symbols.is_unique and not getattr(symbols, "is_overlapping", False), "The alphabet repeats a symbol")
    return Encoding(values, zeros, holds, alphabet, settings.ar_order, exog, drivers)


def _read_holds(payload: Any, values: Scaling) -> tuple[str, ...]:
    """Version 1 did not say, so there the columns' centres and scales decide."""
    holds = tuple(
        payload["holds"] if "holds" in payload else map(guess_holds, values.names, values.centre, values.scale)
    )
    known = len(holds) == len(values.names) and set(holds) <= {*RETURNS, "levels"}
    require(known, "holds must say of each column whether it is returns, percent or levels")
    return holds


def _write_arrays(arrays: dict[str, Any] | pd.DataFrame) -> dict[str, Any]:
    return {name: write_gappy(values) for name, values in arrays.items()}


def _read_persistence(entry: Any, encoding: Encoding, n_states: int) -> Persistence | None:
    if entry is None:
        return None
    require("levels" in encoding.holds and not encoding.n_regressors, "Only levels without regressors have persistence")
    weight = numbers(entry["weight"], "weight", (len(encoding.holds),), 0, 1)
    return Persistence(weight, numbers(entry["spread"], "spread", (n_states, len(weight)), 1e-9, HUGE))


def _write_facts(facts: TrainingFacts) -> dict[str, Any]:
    errors = facts.errors and _write_arrays(facts.errors)
    return {"n_rows": facts.n_rows, "bars_per_year": facts.bars_per_year, "standard_errors": errors}


def _read_facts(entry: Any, fitted: Fitted) -> TrainingFacts:
    errors, yearly = entry["standard_errors"], entry["bars_per_year"]
    if errors is not None:
        errors = {"average": errors.get("mean")} | errors  # version 1 showed the model's own means
        errors = {name: read_gappy(errors[name], name, one.shape, 0) for name, one in quantities(fitted).items()}
    require(yearly is None or fitted.family.support == "real", "Only returns have bars_per_year")
    yearly = None if yearly is None else float(numbers(yearly, "bars_per_year", (), 1e-9, 1e18))
    return TrainingFacts(int(numbers(entry["n_rows"], "n_rows", (), 1, MAX_ROWS)), yearly, errors)


def _write_record(record: SearchRecord) -> dict[str, Any]:
    return {
        "converged": bool(record.converged),
        "n_passes": int(record.n_passes),
        "kgo_clusters": write_label(record.kgo_clusters),
        "gains": _write_arrays(record.gains),
        "sequence_keys": record.sequence_keys and write_label(tuple(record.sequence_keys)),
        "sequence_weights": record.sequence_shares.tolist(),
        "selection": _write_arrays(record.selection.reset_index()),
        "history": _write_arrays(record.history),
    }


def _read_record(entry: Any) -> SearchRecord:
    require(isinstance(entry["converged"], bool), "converged must be true or false")
    require("n_states" in entry["selection"], "selection must have n_states")
    clusters, keys = entry["kgo_clusters"], entry["sequence_keys"]
    keys = None if keys is None else list(read_names(keys, "sequence_keys", MAX_ROWS))
    return SearchRecord(
        converged=entry["converged"],
        n_passes=int(numbers(entry["n_passes"], "n_passes", (), 0)),
        kgo_clusters=None if clusters is None else int(numbers(clusters, "kgo_clusters", (), 0)),
        gains={name: float(read_gappy(gain, "gains", ())) for name, gain in entry.get("gains", {}).items()},
        sequence_keys=keys,
        sequence_shares=numbers(entry["sequence_weights"], "sequence_weights", (len(keys) if keys else None,), 0, 1),
        selection_rows=_read_rows(entry["selection"]),
        history_rows=_read_rows(entry["history"]),
    )


def _read_rows(table: Any) -> list[dict[str, Any]]:
    def column(cells: Any, name: str) -> np.ndarray:
        whole = {type(cell) for cell in cells} in ({int}, {bool})
        return np.array(cells, dtype=type(cells[0])) if whole else read_gappy(cells, name, (None,))

    columns = [column(cells, name).tolist() for name, cells in table.items()]
    return [dict(zip(table, row)) for row in zip(*columns, strict=True)]


def _write_setting(name: str, value: Any) -> Any:
    if name == "search" and value is not None:
        require(type(value) in _SEARCHES.values(), f"A file holds only the searches {', '.join(_SEARCHES)}")
        return {"kind": type(value).__name__} | {key: write_label(one) for key, one in value.get_params().items()}
    if name == "topology" and not isinstance(value, str):
        return np.asarray(value, dtype=bool).tolist()
    if name in ("names", "shared") and isinstance(value, list):
        value = tuple(value)
    return None if isinstance(value, np.random.Generator | np.random.RandomState) else write_label(value)


def _read_setting(name: str, value: Any) -> Any:
    if name == "search" and value is not None:
        require(value["kind"] in _SEARCHES, f"The search must be one of {', '.join(_SEARCHES)}")
        return _SEARCHES[value["kind"]](**{key: read_label(one) for key, one in value.items() if key != "kind"})
    if name == "random_state":
        require(value is None or (isinstance(value, int) and value >= 0), "random_state must be a seed or null")
    if name in ("names", "shared") and isinstance(value, list):
        return list(read_label(value))
    return value if name == "topology" else read_label(value)
