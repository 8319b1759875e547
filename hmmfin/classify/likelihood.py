"""The classifier that asks which class's HMM explains a sequence best."""

from collections.abc import Collection, Mapping
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_scalar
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
from hmmfin.classify.discriminative import minimise_errors
from hmmfin.errors import DataError
from hmmfin.model import RegimeHMM
from hmmfin.model.inputs.rows import Rows
from hmmfin.model.inputs.settings import generator


class LikelihoodClassifier(ClassifierMixin, BaseEstimator):
    """Fit one HMM to each class of sequences, and classify by Bayes' rule.

    `X` is a list of sequences, which may differ in length, or an array with a sequence in each row. A dict of
    sequences gives pandas results on its keys.

    Parameters
    ----------
    model : RegimeHMM
        Copied for each class. Any emission and topology will do. Unless it names a `search`, a left-right model
        is fitted from one start, which cuts every sequence into equal parts.
    priors : "empirical", "uniform", or a weight for each class
        Weights are a dict by class, or a list in the order of `classes_`.
    refine : bool
        Whether a genetic search then adjusts all the class models together, to make fewer training errors.
    generations : int
        Of that search. The model's `random_state` seeds it.

    Attributes
    ----------
    classes_, priors_ : ndarray
    models_ : list of RegimeHMM
        In the order of `classes_`.
    history_ : Series or None
        With `refine`, the training error by generation; generation 0 has the maximum-likelihood models.

    Examples
    --------
    >>> import hmmfin as hf
    >>> windows = hf.classify.labelled_windows(hf.sample_prices()[:"2007"])
    >>> classifier = hf.LikelihoodClassifier(hf.RegimeHMM(2)).fit(windows.sequences, windows.labels)
    >>> returns = hf.log_returns(hf.sample_prices())
    >>> classifier.predict({"crisis": returns["2008-08":"2008-10"], "lull": returns["2017-08":"2017-10"]}).to_dict()
    {'crisis': 'turbulent', 'lull': 'calm'}
    """

    classes_: np.ndarray
    priors_: np.ndarray
    models_: list[RegimeHMM]

    def __init__(
        self, model: RegimeHMM, *, priors: str | Collection = "empirical", refine: bool = False, generations: int = 50
    ) -> None:
        self.model = model
        self.priors = priors
        self.refine = refine
        self.generations = generations

    @takes_sequences
    def fit(self, X: Collection, y: Collection) -> Self:
        """Learn from the sequences `X` and their classes `y`.

        Returns
        -------
        self
        """
        check_scalar(self.generations, "generations", Integral, min_val=1)
        rows = read_sequences(X, self.model)
        classes, codes = read_labels(in_order(y, X), rows)
        priors = self._read_priors(classes, codes)
        models, history = fit_class_models(self.model, rows, classes, codes), None
        if self.refine:
            rng = generator(self.model.random_state)
            errors = minimise_errors(models, rows, codes, np.log(priors), self.generations, rng)
            history = pd.Series(errors, name="training error").rename_axis("generation")
        self.classes_, self.priors_, self.models_, self.history_ = classes, priors, models, history
        return self

    @takes_sequences
    def log_likelihoods(self, X: Collection) -> np.ndarray | pd.DataFrame:
        """Each sequence's log-likelihood under each class's model.

        Returns
        -------
        ndarray of shape (sequences, classes), or a DataFrame for a dict
        """
        rows, scores = self._scores(X)
        return by_key(rows, scores, self.classes_)

    @takes_sequences
    def predict_log_proba(self, X: Collection) -> np.ndarray | pd.DataFrame:
        """The logarithms of `predict_proba`, which still tell sequences apart where those round to 0 or 1.

        Returns
        -------
        ndarray of shape (sequences, classes), or a DataFrame for a dict
        """
        rows, scores = self._scores(X)
        return by_key(rows, log_softmax(scores + np.log(self.priors_), axis=1), self.classes_)

    @takes_sequences
    def predict_proba(self, X: Collection) -> np.ndarray | pd.DataFrame:
        """Each class's probability. It takes the models as true, so it is overconfident.

        Returns
        -------
        ndarray of shape (sequences, classes), or a DataFrame for a dict
        """
        return np.exp(self.predict_log_proba(X))

    @takes_sequences
    def decision_function(self, X: Collection) -> np.ndarray | pd.DataFrame | pd.Series:
        """For two classes, the log odds of the second; for more, `predict_log_proba`.

        Returns
        -------
        ndarray of shape (sequences,) or (sequences, classes), or pandas for a dict
        """
        logs = self.predict_log_proba(X)
        return logs @ np.array([-1.0, 1.0]) if len(self.classes_) == 2 else logs

    @takes_sequences
    def predict(self, X: Collection) -> np.ndarray | pd.Series:
        """Each sequence's most probable class.

        Returns
        -------
        ndarray of shape (sequences,), or a Series for a dict
        """
        rows, scores = self._scores(X)
        return by_key(rows, self.classes_[(scores + np.log(self.priors_)).argmax(axis=1)])

    @takes_sequences
    def score(self, X: Collection, y: Collection, sample_weight: ArrayLike | None = None) -> float:
        """The share of sequences classified correctly.

        Parameters
        ----------
        sample_weight : array, optional
            How much each sequence counts.

        Returns
        -------
        float
        """
        return super().score(X, in_order(y, X), sample_weight)

    def _scores(self, X: Any) -> tuple[Rows, np.ndarray]:
        check_is_fitted(self)
        rows, columns = read_sequences(X, self.models_[0]), []
        for model, (problem, offsets) in zip(self.models_, problems_and_offsets(self.models_, rows)):
            columns.append(problem.log_likelihood(model.fitted_.model)[0] + offsets)
        return rows, np.column_stack(columns)

    def _read_priors(self, classes: np.ndarray, codes: np.ndarray) -> np.ndarray:
        given: Any = self.priors
        if isinstance(given, str):
            if given not in ("empirical", "uniform"):
                raise ValueError(f"priors must be 'empirical', 'uniform' or a weight for each class, not {given!r}.")
            given = np.bincount(codes) if given == "empirical" else np.ones(len(classes))
        elif isinstance(given, Mapping | pd.Series):
            given = [given.get(name, np.nan) for name in classes.tolist()]
        weights = np.asarray(given, dtype=float)
        if weights.shape != classes.shape or not (np.isfinite(weights) & (weights > 0)).all():
            raise DataError(f"priors must hold a positive weight for each of the classes {classes.tolist()}.")
        return weights / weights.sum()
