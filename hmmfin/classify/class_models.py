"""Reading labelled sequences, and fitting one model to each class so that their likelihoods can be compared."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.multiclass import type_of_target

from hmmfin.engine import Problem
from hmmfin.errors import DataError, held_warnings
from hmmfin.model import RegimeHMM
from hmmfin.model.docstrings import described
from hmmfin.model.inputs import settings
from hmmfin.model.inputs.encoding import Encoding
from hmmfin.model.inputs.rows import Rows, as_array
from hmmfin.model.inputs.training import encoding_for
from hmmfin.progress import progress
from hmmfin.search import GeneticSearch, refitting

takes_sequences = described("""
    X : list or dict of sequences, or an array with a sequence in each row
        They may differ in length.
    y : array, Series or dict
        Each sequence's class.
""")


def read_sequences(X: Any, model: RegimeHMM) -> Rows:
    """Each item of X is one sequence, so here the rows of a 2-D array are sequences too."""
    if not isinstance(model, RegimeHMM):
        raise TypeError(f"model must be a RegimeHMM, not {model!r}.")
    if not isinstance(X, Mapping):
        if isinstance(X, pd.DataFrame) or not hasattr(X, "__len__") or (len(X) and np.ndim(next(iter(X))) == 0):
            raise DataError("X must be a list or dict of sequences. Put a single sequence in a list: [X].")
        X = [as_array(one) if isinstance(one, list | tuple) else one for one in X]
    return Rows.read(X, symbols=model.emission == "categorical")


def in_order(y: Any, X: Any) -> Any:
    """Where both have keys, the classes in the order of the sequences."""
    if not isinstance(X, Mapping) or not isinstance(y, Mapping | pd.Series):
        return y
    if absent := [key for key in X if key not in y]:
        raise DataError(f"y has no class for {absent[:5]}. Give it the keys of X, or pass a list.")
    return [y[key] for key in X]


def read_labels(y: Any, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """The classes in order, and each sequence's number among them."""
    if np.shape(y) != (len(rows.sources),):
        raise DataError(
            f"y must hold one class for each of the {len(rows.sources)} sequences, not shape {np.shape(y)}."
        )
    y = pd.Series(list(y)).to_numpy()
    if (missing := pd.isna(y)).any():
        raise DataError(f"y has no class for sequence {missing.argmax()}. Leave unlabelled sequences out.")
    if type_of_target(y) not in ("binary", "multiclass"):
        raise DataError(f"y must hold classes, but its values are {type_of_target(y)}. Use whole numbers or text.")
    classes, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
    if len(classes) < 2:
        raise DataError(f"y has only one class, {classes.tolist()}; at least two are needed.")
    if counts.min() < 2:
        raise DataError(f"Class {classes.tolist()[counts.argmin()]!r} has only one sequence; each needs at least two.")
    return classes, codes


def fit_class_models(model: RegimeHMM, rows: Rows, classes: np.ndarray, codes: np.ndarray) -> list[RegimeHMM]:
    """A fitted copy of `model` for each class. All share one alphabet, and agree on where zeros are a point mass."""
    settings.check_settings(model, None)
    pooled = encoding_for(model, rows)
    pooled.encode(rows)  # refuses a bad symbol or count while the sequences still have the user's numbers
    template = clone(model).set_params(point_mass=bool(pooled.zero_share.any()))
    if model.search is None and settings.read_topology(model.topology, model.n_states).ordered:
        # A wider search forks the chain, with a branch for each kind of sequence: likelier, but a worse classifier.
        template.set_params(search=GeneticSearch(population_size=1, structural_rate=0, patience=1))
    parts, fitted = rows.split(rows.values), []
    for code, name in enumerate(progress(classes.tolist(), "Fitting classes", len(classes))):
        members = np.flatnonzero(codes == code)
        sequences = [_described(rows, members[0], pooled), *(rows.sources[k] for k in members[1:])]
        try:
            with refitting():
                one = clone(template).fit(sequences)
        except DataError as error:
            raise DataError(f"In class {name!r}: {error}") from error
        if pooled.zero_share.any():
            # Were a zero a mass for one class and a density for another, the data's units would pick the class.
            values = np.concatenate([parts[k] for k in members])
            share = ((values == 0).sum(0) + 0.5) / ((~np.isnan(values)).sum(0) + 1) * (pooled.zero_share > 0)
            one.fitted_ = replace(one.fitted_, encoding=replace(one.fitted_.encoding, zero_share=share))
        fitted.append(one)
    return fitted


def problems_and_offsets(models: list[RegimeHMM], rows: Rows) -> list[tuple[Problem, np.ndarray]]:
    """For each class's model, the engine's problem for the rows and what turns its likelihoods into the data's units.

    Rows far above one class may belong to another, so only the highest class may doubt their units.
    """
    highest, found = max(models, key=lambda model: model.fitted_.encoding.values.centre[0]), []
    for model in models:
        family, encoding = model.fitted_.family, model.fitted_.encoding
        if model is highest or family.support != "real":
            data = encoding.encode(rows)
        else:
            with held_warnings():
                data = replace(encoding, holds=("levels", *encoding.holds[1:])).encode(rows)
        found.append((Problem(family, data), encoding.log_offsets(rows, data)))
    return found


def by_key(rows: Rows, values: np.ndarray, columns: Any = None) -> Any:
    """pandas for a dict of sequences; else the array, which scikit-learn's scorers need."""
    if rows.keys is None:
        return values
    return pd.Series(values, rows.keys, name="class") if values.ndim == 1 else pd.DataFrame(values, rows.keys, columns)


def _described(rows: Rows, number: int, pooled: Encoding) -> Any:
    """One sequence with the pooled alphabet or column order, which a fit reads from its first sequence."""
    source, values = rows.sources[number], rows.values[rows.bounds[number] : rows.bounds[number + 1]]
    index = source.index if isinstance(source, pd.Series | pd.DataFrame) else None
    if pooled.alphabet is not None:
        codes = pd.Index(pooled.alphabet).get_indexer(values[:, 0])
        source = pd.Series(pd.Categorical.from_codes(codes, list(pooled.alphabet)), index)
        return source if rows.columns is None else source.to_frame(rows.columns[0])
    return source if rows.columns is None else pd.DataFrame(values, index, rows.columns)
