"""Models as strict JSON, in the format of docs/model-files.md.

The engine's kernels check no bounds, so every shape and value that is read is checked here.
"""

import math
from typing import Any

import numpy as np
import pandas as pd

from hmmfin.engine import Population
from hmmfin.engine.families import Gaussian
from hmmfin.engine.recursions import MAX_STATES
from hmmfin.errors import DataError
from hmmfin.model.estimator import RegimeHMM
from hmmfin.model.explain.uncertainty import Evidence, quantities
from hmmfin.model.fitted import Fitted
from hmmfin.model.inputs import settings, training
from hmmfin.model.inputs.encoding import Encoding, Scaling
from hmmfin.model.inputs.rows import MAX_COLUMNS, MAX_ROWS
from hmmfin.search import GeneticSearch, Restarts
from hmmfin.storage import checking, numbers, require

_SEARCHES = {"GeneticSearch": GeneticSearch, "Restarts": Restarts}
_HUGE = 1e30  # in standardised units; products of a few such numbers are still finite
_RANGES = {"dof": (2.000001, 1e6), "rate": (0, 1e15)} | dict.fromkeys(("start", "trans", "weight", "symbols"), (0, 1))
_UNWRITABLE = {None: math.nan, "inf": math.inf, "-inf": -math.inf}


def model_to_dict(model: RegimeHMM, check: bool = True) -> dict[str, Any]:
    """A fitted model as JSON's types, checked to read back."""
    fitted, evidence, encoding = model._fit, model._evidence(), model._fit.encoding
    payload: dict[str, Any] = {
        "settings": {name: _write_setting(name, value) for name, value in model.get_params(deep=False).items()},
        "columns": {name: _write_scaling(getattr(encoding, name)) for name in ("values", "exog", "transition_exog")},
        "zero_share": encoding.zero_share.tolist(),
        "alphabet": _write_label(encoding.alphabet),
        "floor": fitted.family.floor.tolist() if isinstance(fitted.family, Gaussian) else None,
        "regimes": list(fitted.names),
        "parameters": {name: part[0].tolist() for name, part in fitted.model.parts().items()},
        "average_transitions": fitted.transitions.tolist() if fitted.model.driven else None,
        "share": _write_gappy(fitted.share),
        "evidence": evidence and {
            "n_rows": evidence.n_rows,
            "bars_per_year": evidence.bars_per_year,
            "standard_errors": evidence.errors and {name: _write_gappy(one) for name, one in evidence.errors.items()},
        },
        "outcome": _write_outcome(model) if hasattr(model, "selection_") else None,
    }  # fmt: skip
    if check:
        with checking("The model cannot be saved. Were its settings changed after the fit?"):
            model_from_dict(payload)
    return payload


def model_from_dict(payload: Any) -> RegimeHMM:
    """The inverse of `model_to_dict`. Whatever is missing or inconsistent raises `DataError`."""
    with checking():
        model = RegimeHMM(**{name: _read_setting(name, value) for name, value in payload["settings"].items()})
        settings.check_settings(model, payload["columns"]["exog"])
        model.fitted_ = fitted = _read_fit(payload, model)
        if payload["outcome"] is not None:
            _read_outcome(payload["outcome"], model)
            model._survivors = model._shape(fitted.encoding), [fitted.model]
        if fitted.encoding.values.named and all(isinstance(name, str) for name in fitted.encoding.values.names):
            model.feature_names_in_ = np.array(fitted.encoding.values.names, dtype=object)
        model._gathered = None, None if payload["evidence"] is None else _read_evidence(payload["evidence"], fitted)
    return model


def _read_fit(payload: Any, model: RegimeHMM) -> Fitted:
    encoding, names = _read_encoding(payload, model), _read_names(payload["regimes"], "regimes", MAX_STATES)
    require(all(isinstance(name, str) for name in names) and len(set(names)) == len(names), "regimes must be names")
    n, columns, given = len(names), len(encoding.values.names), payload["parameters"]
    require(model.n_states in ("auto", n), f"n_states is {model.n_states}, but there are {n} regimes")
    floor = None
    if model.emission in training.CONTINUOUS:
        floor = _positive_definite(numbers(payload["floor"], "floor", (columns, columns), -_HUGE, _HUGE), "floor")
    family = training.make_family(model.emission, model.covariance, encoding, floor)
    components = len(given["weight"][0]) if model.emission == "mixture" else 1
    require(1 <= components <= settings.MAX_COMPONENTS, f"A mixture cannot have {components} components")

    shapes = {name: part.shape[1:] for name, part in family.blank(0, n, components).items()}
    shapes |= {"start": (n,), "trans": (n, n)}
    if encoding.transition_exog:
        shapes["slope"] = n, n, len(encoding.transition_exog.names)
    require(given.keys() == shapes.keys(), f"The parameters are {sorted(given)}, not {sorted(shapes)}")
    parts = {name: numbers(given[name], name, shapes[name], *_RANGES.get(name, (-_HUGE, _HUGE))) for name in shapes}
    transitions = parts["trans"]
    if encoding.transition_exog:
        transitions = numbers(payload["average_transitions"], "average_transitions", (n, n), 0, 1)
    for name, part in (*parts.items(), ("trans", transitions)):
        require(_RANGES.get(name) != (0, 1) or np.allclose(part.sum(-1), 1), f"Each row of {name} must sum to 1")
    allowed = settings.read_topology(model.topology, n).moves(n)
    require(not parts["trans"][~allowed].any(), "trans has a move that the topology forbids")
    if floor is not None:
        cov = _positive_definite(parts["cov"], "cov")
        diagonal = model.covariance in ("diag", "spherical")
        require(not (diagonal and cov[..., ~np.eye(columns, dtype=bool)].any()), "cov must be diagonal")
    share = _read_gappy(payload["share"], "share", (n,), 0, 1.000001)
    return Fitted(encoding, family, Population.single(**parts), names, share, transitions)


def _positive_definite(matrices: np.ndarray, name: str) -> np.ndarray:
    fault, variances = f"{name} must be symmetric and positive definite", matrices.diagonal(0, -2, -1)
    require(variances.min() > _HUGE**-2, fault)
    scaled = matrices / np.sqrt(variances[..., None] * variances[..., None, :])
    require(np.allclose(scaled, scaled.mT) and np.linalg.eigvalsh(scaled).min() > 1e-15, fault)
    return matrices


def _read_encoding(payload: Any, model: RegimeHMM) -> Encoding:
    values, exog, drivers = (_read_scaling(payload["columns"][name]) for name in ("values", "exog", "transition_exog"))
    if values is None:
        raise DataError("The observed columns are missing.")
    zeros, alphabet = numbers(payload["zero_share"], "zero_share", values.scale.shape, 0, 1 - 1e-9), None
    if model.emission not in training.CONTINUOUS:  # a scaled symbol would index past the kernels' tables
        plain = (values.scale == 1).all() and not values.centre.any() and not zeros.any()
        require(plain, "Symbols and counts must have centre 0, scale 1 and zero_share 0")
    if model.emission == "categorical":
        alphabet = _read_names(payload["alphabet"], "alphabet", training.MAX_SYMBOLS)
        require(len(values.names) == 1, "Categorical emissions have one column")
        symbols = pd.Index(alphabet)
        require(symbols.is_unique and not getattr(symbols, "is_overlapping", False), "The alphabet repeats a symbol")
    return Encoding(values, zeros, alphabet, model.emission == "poisson", model.ar_order, exog, drivers)


def _write_scaling(scaling: Scaling | None) -> dict[str, Any] | None:
    if scaling is None:
        return None
    names = {"names": _write_label(scaling.names), "named": scaling.named}
    return names | {"centre": scaling.centre.tolist(), "scale": scaling.scale.tolist()}


def _read_scaling(entry: Any) -> Scaling | None:
    if entry is None:
        return None
    names = _read_names(entry["names"], "names", MAX_COLUMNS)
    require(isinstance(entry["named"], bool), "named must be true or false")
    centre = numbers(entry["centre"], "centre", (len(names),), -1e100, 1e100)
    return Scaling(names, entry["named"], centre, numbers(entry["scale"], "scale", (len(names),), 1e-100, 1e100))


def _read_evidence(entry: Any, fitted: Fitted) -> Evidence:
    errors, yearly = entry["standard_errors"], entry["bars_per_year"]
    if errors is not None:
        errors = {name: _read_gappy(errors[name], name, one.shape, 0) for name, one in quantities(fitted).items()}
    require(yearly is None or "mean" in fitted.model.layout, "Only returns have bars_per_year")
    yearly = None if yearly is None else float(numbers(yearly, "bars_per_year", (), 1e-9, 1e18))
    return Evidence(int(numbers(entry["n_rows"], "n_rows", (), 1, MAX_ROWS)), yearly, errors)


def _write_outcome(model: RegimeHMM) -> dict[str, Any]:
    tables = {"selection": model.selection_.reset_index(), "history": model.history_}
    keys = model.sequence_weights_.index
    return {
        "converged": bool(model.converged_),
        "n_passes": int(model.n_passes_),
        "kgo_clusters": _write_label(model.kgo_clusters_),
        "sequence_keys": None if isinstance(keys, pd.RangeIndex) else _write_label(tuple(keys)),
        "sequence_weights": model.sequence_weights_.tolist(),
        "effective_sequences": model.effective_sequences_,
    } | {name: {column: _write_gappy(table[column]) for column in table} for name, table in tables.items()}


def _read_outcome(entry: Any, model: RegimeHMM) -> None:
    def column(cells: Any, name: str) -> np.ndarray:
        whole = {type(cell) for cell in cells} in ({int}, {bool})
        return np.array(cells, dtype=type(cells[0])) if whole else _read_gappy(cells, name, (None,))

    selection, history = (
        pd.DataFrame({name: column(cells, name) for name, cells in entry[table].items()})
        for table in ("selection", "history")
    )
    model.selection_, model.history_ = selection.set_index("n_states"), history
    require(isinstance(entry["converged"], bool), "converged must be true or false")
    model.converged_, model.n_passes_ = entry["converged"], int(numbers(entry["n_passes"], "n_passes", (), 0))
    clusters, keys = entry["kgo_clusters"], entry["sequence_keys"]
    model.kgo_clusters_ = None if clusters is None else int(numbers(clusters, "kgo_clusters", (), 0))
    keys = None if keys is None else list(_read_names(keys, "sequence_keys", MAX_ROWS))
    weights = numbers(entry["sequence_weights"], "sequence_weights", (None,), 0, 1)
    model.sequence_weights_ = pd.Series(weights, keys, name="weight")
    model.effective_sequences_ = float(numbers(entry["effective_sequences"], "effective_sequences", (), 0))


def _write_setting(name: str, value: Any) -> Any:
    if name == "search" and value is not None:
        require(type(value) in _SEARCHES.values(), f"A file holds only the searches {', '.join(_SEARCHES)}")
        return {"kind": type(value).__name__} | {key: _write_label(one) for key, one in value.get_params().items()}
    if name == "topology" and not isinstance(value, str):
        return np.asarray(value, dtype=bool).tolist()
    return None if isinstance(value, np.random.Generator | np.random.RandomState) else _write_label(value)


def _read_setting(name: str, value: Any) -> Any:
    if name == "search" and value is not None:
        require(value["kind"] in _SEARCHES, f"The search must be one of {', '.join(_SEARCHES)}")
        return _SEARCHES[value["kind"]](**{key: _read_label(one) for key, one in value.items() if key != "kind"})
    if name == "random_state":
        require(value is None or (isinstance(value, int) and value >= 0), "random_state must be a seed or null")
    return value if name == "topology" else _read_label(value)


def _write_gappy(values: Any) -> Any:
    """For results that may be NaN or infinite, which JSON's numbers cannot be."""
    values = np.asarray(values)
    cells = values.astype(object)
    for spelling, special in _UNWRITABLE.items():
        cells[np.isnan(values) if spelling is None else values == special] = spelling
    return cells.tolist()


def _read_gappy(value: Any, name: str, shape: tuple[int | None, ...], *limits: float) -> np.ndarray:
    cells = np.array(value, dtype=object)
    gaps = [(cells == np.array(spelling, dtype=object), special) for spelling, special in _UNWRITABLE.items()]
    values = numbers(np.where(np.any([where for where, _ in gaps], axis=0), 0, cells), name, shape, *limits)
    for where, special in gaps:
        values[where] = special
    return values


def _write_label(label: Any) -> Any:
    """A column's name, a symbol, a key or a setting."""
    if isinstance(label, tuple):
        return [_write_label(part) for part in label]
    if isinstance(label, pd.Interval):
        return {"interval": [_write_label(label.left), _write_label(label.right), label.closed]}
    if isinstance(label, pd.Timestamp):
        return {"timestamp": label.isoformat()}
    label = label.item() if isinstance(label, np.generic) else label
    require(isinstance(label, str | int | float | None), f"A file cannot hold the name {label!r}. Use text for it")
    return {"float": repr(label)} if isinstance(label, float) and not math.isfinite(label) else label


def _read_label(entry: Any) -> Any:
    if isinstance(entry, list):
        return tuple(map(_read_label, entry))
    if not isinstance(entry, dict):
        return entry
    ((kind, value),) = entry.items()
    if kind == "interval":
        return pd.Interval(*_read_label(value))
    require(kind in ("timestamp", "float") and isinstance(value, str), f"{entry} is no name")
    return pd.Timestamp(value) if kind == "timestamp" else float(value)


def _read_names(entry: Any, name: str, most: int) -> tuple[Any, ...]:
    require(isinstance(entry, list) and 1 <= len(entry) <= most, f"{name} must be a list of 1 to {most:,} names")
    return _read_label(entry)
