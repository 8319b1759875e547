"""Sequences as vectors: the derivatives of their log-likelihood by a model's parameters."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted

from hmmfin.classify.class_models import (
    by_key,
    fit_class_models,
    in_order,
    problems_and_offsets,
    read_labels,
    read_sequences,
    takes_sequences,
)
from hmmfin.engine.script import Arrays
from hmmfin.model import RegimeHMM
from hmmfin.model.inputs.rows import Rows

GROUPS = ("start", "transitions", "means", "lags", "scales", "correlations", "weights", "dof", "skew", "symbols")


class FisherScores(TransformerMixin, BaseEstimator):
    """Turn each sequence into the gradient of its log-likelihood, for any scikit-learn classifier.

    `fit(X, y)` fits a copy of `model` to each class, and `transform` joins the gradients under all of them, from one
    forward-backward pass each. Without `y` there is one model of all the sequences. `X` is as for
    `LikelihoodClassifier`.

    Parameters
    ----------
    model : RegimeHMM
        To use a fitted one as it is, wrap it in `sklearn.frozen.FrozenEstimator`.
    parameters : str or list of str
        "all", or any of "start", "transitions", "means", "lags", "scales", "correlations", "weights", "dof",
        "skew" and "symbols" that the model has. Each entry is taken as free, in the data's units; forbidden moves are
        left out.
    normalise : bool
        Whether to divide by each sequence's observed rows, and then standardise each column on the training set.
        False gives the plain derivatives.

    Attributes
    ----------
    models_ : list of RegimeHMM
    classes_ : ndarray or None

    Examples
    --------
    >>> import hmmfin as hf
    >>> windows = hf.classify.labelled_windows(hf.sample_prices(), step=21)
    >>> scores = hf.FisherScores(hf.RegimeHMM(2), parameters="scales").fit(windows.sequences, windows.labels)
    >>> scores.get_feature_names_out().tolist()
    ['calm: scales[0,0]', 'calm: scales[1,0]', 'turbulent: scales[0,0]', 'turbulent: scales[1,0]']
    >>> scores.transform(windows.sequences[:3]).shape
    (3, 4)
    """

    def __init__(
        self, model: RegimeHMM | FrozenEstimator, *, parameters: str | Sequence[str] = "all", normalise: bool = True
    ) -> None:
        self.model = model
        self.parameters = parameters
        self.normalise = normalise

    @takes_sequences
    def fit(self, X: Collection, y: Collection | None = None) -> Self:
        """Fit the models, and learn each column's mean and spread.

        Returns
        -------
        self
        """
        self.fit_transform(X, y)
        return self

    @takes_sequences
    def fit_transform(self, X: Collection, y: Collection | None = None) -> np.ndarray | pd.DataFrame:
        """`fit`, returning the scores of the training sequences.

        Returns
        -------
        ndarray of shape (sequences, derivatives), or a DataFrame for a dict
        """
        wanted = [self.parameters] if isinstance(self.parameters, str) else list(self.parameters)
        if not wanted or not {"all", *GROUPS}.issuperset(wanted):
            raise ValueError(f"parameters must be 'all' or some of {', '.join(GROUPS)}, not {self.parameters!r}.")
        frozen = isinstance(self.model, FrozenEstimator)
        model = self.model.estimator if frozen else self.model
        rows = read_sequences(X, model)
        if frozen or y is None:
            classes, models = None, [model if frozen else clone(model).fit(rows.sources)]
            check_is_fitted(models[0])
        else:
            classes, codes = read_labels(in_order(y, X), rows)
            models = fit_class_models(model, rows, classes, codes)

        scores, names = self._scores(models, rows, wanted)
        prefixes = [""] if classes is None else [f"{name}: " for name in classes]
        self._names = np.array([prefix + name for prefix, some in zip(prefixes, names) for name in some], dtype=object)
        self._wanted, self._scaler = wanted, StandardScaler(with_mean=self.normalise, with_std=self.normalise)
        self.classes_, self.models_ = classes, models
        return by_key(rows, self._scaler.fit_transform(scores), self._names)

    @takes_sequences
    def transform(self, X: Collection) -> np.ndarray | pd.DataFrame:
        """Each sequence's scores.

        Returns
        -------
        ndarray of shape (sequences, derivatives), or a DataFrame for a dict
        """
        check_is_fitted(self)
        rows = read_sequences(X, self.models_[0])
        return by_key(rows, self._scaler.transform(self._scores(self.models_, rows, self._wanted)[0]), self._names)

    def get_feature_names_out(self, input_features: None = None) -> np.ndarray:
        """The columns, as "class: group[indices]". The indices run over state, mixture component, then column.

        Parameters
        ----------
        input_features : ignored

        Returns
        -------
        ndarray of str
        """
        check_is_fitted(self)
        return self._names.copy()

    def _scores(self, models: list[RegimeHMM], rows: Rows, wanted: list[str]) -> tuple[np.ndarray, list[list[str]]]:
        blocks, names = [], list[list[str]]()
        for model, (problem, _) in zip(models, problems_and_offsets(models, rows)):
            gradient = problem.gradient(model.fitted_.model, by_sequence=True)
            groups = {group: rest for group, *rest in _derivatives(model, gradient)}
            if absent := set(wanted) - {"all", *groups}:
                raise ValueError(f"This model has no {', '.join(sorted(absent))}; it has {', '.join(groups)}.")
            observed = np.add.reduceat(~np.isnan(problem.data.values).all(axis=1), rows.bounds[:-1], dtype=float)
            divisor = np.maximum(observed, 1)[:, None] if self.normalise else 1
            names.append([])
            for group in groups if "all" in wanted else wanted:
                values, kept = groups[group]
                kept = np.broadcast_to(kept, values.shape[1:])
                blocks.append(values[:, kept] / divisor)
                names[-1] += [f"{group}[{','.join(map(str, at))}]" for at in np.argwhere(kept)]
        return np.hstack(blocks), names


def _derivatives(model: RegimeHMM, gradient: Arrays) -> Iterator[tuple[str, Any, Any]]:
    """Each group's derivatives (sequences, ...) in the data's units, and which of its entries are parameters."""
    parts, scale = model.fitted_.model, model.fitted_.encoding.values.scale
    yield "start", gradient["start"], parts.start[0] > 0
    yield "transitions", gradient["trans"], parts.trans[0] > 0
    if "rate" in gradient:
        yield "means", gradient["rate"], True
    if "mean" in gradient:
        component = slice(None) if "weight" in gradient else 0
        by_mean, by_cov = gradient["mean"][:, :, component] / scale, gradient["cov"][:, :, component]
        cov = parts.cov[0, :, component]
        deviations = np.sqrt(cov.diagonal(0, -2, -1))
        yield "means", by_mean[..., 0, :], True
        if model.ar_order:
            yield "lags", by_mean[..., 1:, :] * np.tile(scale, model.ar_order)[:, None], True
        # A covariance is a correlation times two scales, and it stands in the matrix twice.
        yield "scales", 2 * (by_cov * cov).sum(axis=-1) / (deviations * scale), True
        if len(scale) > 1 and model.covariance in ("full", "tied"):
            by_correlation = 2 * by_cov * deviations[..., None] * deviations[..., None, :]
            yield "correlations", by_correlation, np.tri(len(scale), k=-1, dtype=bool)
    for name in parts.layout:  # the rest have no units
        if name not in ("start", "trans", "rate", "mean", "cov"):
            values = gradient[name]
            yield "weights" if name == "weight" else name, values[:, None] if values.ndim == 1 else values, True
