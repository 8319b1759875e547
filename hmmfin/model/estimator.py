"""`RegimeHMM`: its settings and its fit."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning

from hmmfin.engine import Population, Problem
from hmmfin.errors import warn
from hmmfin.model.analysis import Analysis
from hmmfin.model.fitted import Fitted
from hmmfin.model.inference import generator
from hmmfin.model.inputs import settings, training
from hmmfin.model.inputs.encoding import Encoding
from hmmfin.model.inputs.rows import Rows
from hmmfin.model.inputs.weighting import effective_count, weighted
from hmmfin.model.plots import Plots
from hmmfin.search import GeneticSearch
from hmmfin.search.base import Search
from hmmfin.search.pipeline import MOST_COMPONENTS, Pipeline, Result
from hmmfin.search.space import Space


class RegimeHMM(Analysis, Plots, BaseEstimator):
    """A hidden Markov model of market regimes.

    `fit` evolves varied starting models with DEAP, refines the winner with hmmlearn's Baum-Welch, and chooses the
    number of states on held-out rows. States are ordered from calm to turbulent by the first column's variance.

    Parameters
    ----------
    n_states : int or "auto"
    max_states : int
        The largest count that "auto" tries.
    emission : {"student", "gaussian", "mixture", "categorical", "poisson"}
    covariance : {"full", "diag", "tied", "spherical"}
    topology : "ergodic", "left-right" or array of bool (states, states)
        The allowed moves. A left-right model starts in state 0 and advances by at most two states.
    criterion : {"oehs", "oehs-plain", "bic", "icl", "aic"}
        "oehs" is odd-even half-sampling, held to BIC's count or fewer and to regimes that last.
    search : GeneticSearch or Restarts, optional
    random_state : int, generator or None
    n_components : int or "auto"
        Gaussians in each state of a mixture; "auto" takes KGO's cluster count, from 2 to 4.
    n_symbols : int, optional
        The size of a categorical alphabet, if training may not show all of it.
    ar_order : int
        Lags of `X` in each state's mean.
    point_mass : bool or "auto"
        Whether exact zeros (unchanged prices) are a point mass that all states share. "auto" does so in a column
        with 1% of them, or five in a row.
    max_iter, tol
        The most passes for the winner's refinement, and the gain in log-likelihood at which it has converged.
    warm_start : bool
        Whether a refit continues from the last fit's survivors, keeping their number of states.

    Attributes
    ----------
    n_states_, startprob_, transmat_, means_, covars_, regime_names_
        In the data's units.
    converged_ : bool
    selection_ : DataFrame
        Every criterion by state count; smaller is better.
    history_ : DataFrame
        The search's best and median fitness by state count and generation.
    n_passes_ : int
        Forward-backward passes spent, counted per model.
    kgo_clusters_ : int or None
        KGO's cluster count.
    sequence_weights_, effective_sequences_
        Each sequence's share of the fit, and how many equal sequences those are worth.

    Examples
    --------
    >>> import hmmfin as hf
    >>> model = hf.RegimeHMM(2).fit(hf.log_returns(hf.sample_prices("sp500")))
    >>> model.regime_names_, (model.covars_.ravel() ** 0.5).round(3)
    (['calm', 'turbulent'], array([0.007, 0.016]))
    """

    def __init__(
        self,
        n_states: int | str = "auto",
        *,
        max_states: int = 5,
        emission: str = "student",
        covariance: str = "full",
        topology: Any = "ergodic",
        criterion: str = "oehs",
        search: Search | None = None,
        random_state: Any = 0,
        n_components: int | str = "auto",
        n_symbols: int | None = None,
        ar_order: int = 0,
        point_mass: bool | str = "auto",
        max_iter: int = 500,
        tol: float = 1e-3,
        warm_start: bool = False,
    ) -> None:
        self.n_states = n_states
        self.max_states = max_states
        self.emission = emission
        self.covariance = covariance
        self.topology = topology
        self.criterion = criterion
        self.search = search
        self.random_state = random_state
        self.n_components = n_components
        self.n_symbols = n_symbols
        self.ar_order = ar_order
        self.point_mass = point_mass
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        exog: Any = None,
        transition_exog: Any = None,
        weighting: Any = "independent",
        groups: Any = None,
    ) -> Self:
        """Find the best model of `X`.

        Parameters
        ----------
        X : Series, DataFrame or array, or a list or dict of them
            Rows in time order; NaN is a missing observation.
        y : ignored
        exog : optional
            Regressors of each state's mean, with a row for each row of `X`.
        transition_exog : optional
            Inputs whose row t drives the move into t. Lag whatever is not known by then: `vix.shift(1)`.
        weighting : {"independent", "correlation", "uniform", "grouped"} or a weight for each sequence
            "correlation" counts near-duplicates about once. "uniform" and "grouped" are the dependent-sequence
            rules of Li, Parizeau and Plamondon, over all sequences or within `groups`.
        groups : a label for each sequence, optional
        """
        settings.check_settings(self, exog)
        topology = settings.read_topology(self.topology, self.n_states)
        rows = Rows.read(X, symbols=self.emission == "categorical")
        names = "emission", "covariance", "ar_order", "n_symbols", "point_mass"
        encoding = training.learn_encoding(rows, exog, transition_exog, **{name: getattr(self, name) for name in names})
        resume = self._resumable(encoding)
        if resume:  # the survivors are in the last fit's units
            encoding = replace(self.fitted_.encoding, zero_share=encoding.zero_share)
        counts = self._counts(resume)
        components = None if self.n_components == "auto" else int(self.n_components)
        outputs = counts[-1] * ((components or MOST_COMPONENTS) if self.emission == "mixture" else 1)
        settings.refuse_oversize(len(rows.values), outputs, len(rows.names), encoding.n_regressors, self.covariance)

        data = weighted(encoding.encode(rows, exog, transition_exog), rows, weighting, groups)
        floors = training.variance_floors(data, encoding) if self.emission in training.CONTINUOUS else (None, None)
        family, spikes = (training.make_family(self.emission, self.covariance, encoding, floor) for floor in floors)
        problem, search = Problem(family, data), self.search or GeneticSearch()
        settings.refuse_ragged(problem.design)
        counts = settings.supported(counts, components or 2, topology, family, data)
        space = Space(problem, topology, generator(self.random_state), spikes)
        result = Pipeline(space, search, counts, components, self.criterion, self.max_iter, self.tol).run(resume)

        self.fitted_ = Fitted.from_fit(encoding, problem, result.best.model, topology.ergodic)
        self._record(result, rows, problem)
        return self

    def _shape(self, encoding: Encoding) -> str:
        """What a warm start cannot change."""
        inputs = [scaling and scaling.names for scaling in (encoding.exog, encoding.transition_exog)]
        options = self.n_states, self.max_states, self.emission, self.covariance, self.topology, self.n_components
        return repr([options, inputs, encoding.values.names, encoding.alphabet, encoding.ar_order])

    def _resumable(self, encoding: Encoding) -> list[Population] | None:
        shape, survivors = getattr(self, "_survivors", (None, None))
        return survivors if self.warm_start and shape == self._shape(encoding) else None

    def _counts(self, resume: list[Population] | None) -> range:
        if resume:
            count = resume[0].n_states
        elif not isinstance(self.topology, str):
            count = len(self.topology)
        elif self.n_states == "auto":
            return range(1, self.max_states + 1)
        else:
            count = int(self.n_states)
        return range(count, count + 1)

    def _record(self, result: Result, rows: Rows, problem: Problem) -> None:
        """The search's outcome, with likelihoods in the data's units, and warnings where it fell short."""
        encoding, data = self.fitted_.encoding, problem.data
        loglik = (
            problem.log_likelihood(result.best.model).T if data.groups is not None else np.zeros((len(rows.sources), 1))
        )
        weights = data.weigh(loglik)[1][:, 0]
        offset = float(weights @ encoding.log_offsets(rows, data))
        signs = {"log_likelihood": 1, "oehs": -1, "bic": -2, "icl": -2, "aic": -2, "best": 1, "median": 1}

        def table(records: list[dict[str, Any]], **extra: Any) -> pd.DataFrame:
            columns = {name: np.array([record[name] for record in records]) for name in records[0]}
            return pd.DataFrame({k: v + signs[k] * offset if k in signs else v for k, v in columns.items()}, **extra)

        for n, scores in result.table.items():
            scores["chosen"] = n == self.n_states_
        self.selection_ = table(list(result.table.values()), index=pd.Index(list(result.table), name="n_states"))
        self.history_ = table(result.history)
        self.converged_, self.n_passes_, self.kgo_clusters_ = result.best.converged, result.passes, result.kgo_clusters
        self.sequence_weights_ = pd.Series(weights / weights.sum(), rows.keys, name="weight")
        self.effective_sequences_ = effective_count(weights)
        self._survivors = self._shape(encoding), result.survivors
        self._training = data  # for the standard errors, which are worked out when first asked for
        self._dates = getattr(rows.sources[0], "index", None)
        self.__dict__.pop("feature_names_in_", None)
        if rows.columns and all(isinstance(column, str) for column in rows.columns):
            self.feature_names_in_ = np.array(rows.columns, dtype=object)

        if not self.converged_:
            advice = "Raise the search's budget or max_iter, or fit fewer states."
            warn(f"Baum-Welch had not converged after {self.n_passes_} passes. {advice}", ConvergenceWarning)
        if not result.best.sound and self.n_states_ > 1:
            problem_found = "a state or component that holds almost no rows or has almost no variance"
            warn(f"Every fit of {self.n_states_} states had {problem_found}. Fit fewer.")
        if data.weighted and data.n_sequences > 1 and self.effective_sequences_ < min(2, 0.75 * data.n_sequences):
            worth = f"they are worth {self.effective_sequences_:.2f} of {data.n_sequences} sequences"
            warn(f"The weights have collapsed: {worth}. Try weighting='correlation'.")
