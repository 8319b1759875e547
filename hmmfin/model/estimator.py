"""`RegimeHMM`'s methods. Each checks and labels; the work is done on the values that a fit leaves."""

import math
from collections.abc import Hashable
from dataclasses import replace
from html import escape
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from hmmfin import calls
from hmmfin.model import fitting, forecasts, sampling
from hmmfin.model.attributes import FittedAttributes
from hmmfin.model.docstrings import described
from hmmfin.model.explain import plots, summary
from hmmfin.model.explain.diagnostics import Diagnostics
from hmmfin.model.explain.episodes import episodes
from hmmfin.model.explain.uncertainty import TrainingFacts, TrainingRows
from hmmfin.model.forecasts import Target
from hmmfin.model.inputs.habits import refuse_lengths, refusing_hmmlearn_keywords
from hmmfin.model.inputs.rows import Data, Rows
from hmmfin.model.inputs.settings import ModelSettings, Seed, check_components, check_settings, family_of, generator
from hmmfin.model.inputs.training import encoding_for
from hmmfin.model.inputs.weighting import PerSequence, weighted
from hmmfin.model.live import Live
from hmmfin.model.saving import exchange
from hmmfin.model.saving.saved_model import SavedModel
from hmmfin.prices import Prices
from hmmfin.search.warm import WarmStart
from hmmfin.storage import Saveable

if TYPE_CHECKING:
    from hmmlearn.base import BaseHMM
    from plotly.graph_objects import Figure

InFormOfX = Any  # pandas for pandas and an array otherwise, in a list or dict if X is one

_described = described("""
    X : Series, DataFrame or array, or a list or dict of them
        Rows in time order; NaN is a missing observation. A list or dict holds several sequences.
    y : ignored
        For scikit-learn's pipelines.
    exog : like X, optional
        Regressors of each state's mean, with a row for each row of `X`. pandas objects are matched by date.
    transition_exog : like X, optional
        Inputs whose row t drives the move into t. Lag whatever is not known by then: `vix.shift(1)`.
    confirm : float
        A regime's label stands until the other regimes together have this filtered probability.
    level : float
        The intervals' confidence.""")


class RegimeHMM(ModelSettings, FittedAttributes, WarmStart, Saveable, BaseEstimator):
    """A hidden Markov model of regimes, in returns or in any other series.

    `fit` evolves varied starting models with DEAP, chooses the number of states, and refines the winner with
    hmmlearn's Baum-Welch. Regimes of returns run from calm to turbulent, and those of a level from low to high.

    Parameters
    ----------
    n_states : int or "auto"
        The number of regimes. "auto" lets `criterion` choose it, unless `names` or a mask implies it.
    max_states : int
        The largest count that "auto" tries.
    emission : {"student", "skew-t", "gaussian", "mixture", "categorical", "poisson"}
        Each state's distribution. "skew-t" takes one column.
    covariance : {"full", "diag", "tied", "spherical"}
        The form of the states' covariances. "tied" gives all states the same, also with one column.
    topology : "ergodic", "left-right" or array of bool (states, states)
        The allowed moves. A left-right model starts in state 0 and advances by at most two states.
    criterion : {"oehs", "oehs-plain", "bic", "icl", "aic", "kgo"}
        "oehs" is odd-even half-sampling, held to BIC's count or fewer and to regimes that last. "kgo" is that
        paper's whole method: mixture states started from its clusters, and plain OEHS.
    search : GeneticSearch or Restarts, optional
        How the best model of each count is looked for. By default, evolution.
    random_state : int, generator or None
        The seed of the search and of `sample`.
    values : {"auto", "returns", "percent", "levels"}
        What the columns hold: log returns, as decimals or in percent, or levels such as a rate. It decides what
        summaries, episodes and forecasts show. "auto" takes a column for returns if it is centred near zero and has
        little memory, and for percent if their deviation is over 0.3.
    order_by : {"volatility", "mean"}, optional
        What the states rise in, by the first column. By default volatility; but the mean for a level without `exog`,
        if `values` says that it is one or its regimes' means are well apart.
    names : list of str, optional
        The regimes' names, in that order.
    n_components : int or "auto"
        Gaussians in each state of a mixture; "auto" takes KGO's cluster count, from 2 to 4.
    n_symbols : int, optional
        The size of a categorical alphabet, if training may not show all of it.
    ar_order : int
        Lags of `X` in each state's mean.
    ar_form : {"regression", "mean-adjusted"}
        Whether the lags are of the values or, as Hamilton's are, of their distances from the regimes' means.
    shared : str or list, optional
        Coefficients that are the same in every state: "intercept", "lags" or one such as "lag 1", "exog" or the name
        of one of its columns. By default none, but Hamilton's lags; `shared=[]` lets those switch too.
    point_mass : bool or "auto"
        Whether exact zeros (unchanged prices) are a point mass that all states share. "auto" does so in a column
        with 1% of them, or five in a row.
    max_iter : int
        The most passes for the winner's refinement.
    tol : float
        The gain in log-likelihood at which it has converged. Hamilton's flat likelihood gets a 10,000th of it.
    warm_start : bool
        Whether a refit continues from the last fit's survivors, keeping their number of states.

    Examples
    --------
    >>> import hmmfin as hf
    >>> model = hf.RegimeHMM(2).fit(hf.log_returns(hf.sample_prices("sp500")))
    >>> model.regime_names_, (model.covars_.ravel() ** 0.5).round(3)
    (['calm', 'turbulent'], array([0.007, 0.016]))
    """

    _facts: TrainingFacts | TrainingRows | None = None

    @_described
    @refusing_hmmlearn_keywords
    def fit(
        self,
        X: Data,
        y: object = None,
        *,
        exog: Data | None = None,
        transition_exog: Data | None = None,
        weighting: str | PerSequence = "independent",
        groups: PerSequence | None = None,
    ) -> Self:
        """Find the best model of `X`.

        Parameters
        ----------
        weighting : {"independent", "correlation", "uniform", "grouped"} or a weight for each sequence
            "correlation" counts near-duplicates about once. "uniform" and "grouped" are the dependent-sequence
            rules of Li, Parizeau and Plamondon, over all sequences or within `groups`.
        groups : a label for each sequence, optional
            For `weighting="grouped"`.

        Returns
        -------
        RegimeHMM
            This model, fitted.
        """
        check_settings(self, exog, transition_exog)
        check_components(self)
        rows = Rows.read(X, symbols=family_of(self).support == "symbols")
        refuse_lengths(y, rows)
        encoding = encoding_for(self, rows, exog, transition_exog)
        if resume := self._resumed(encoding.layout):  # the survivors are in the last fit's units
            encoding = replace(resume.encoding, zero_share=encoding.zero_share, holds=encoding.holds)
        counts = fitting.candidate_counts(self, encoding, len(rows.values), resume)
        data = weighted(encoding.encode(rows, exog, transition_exog), rows, weighting, groups)
        self.fitted_, self._record, survivors = fitting.search(self, encoding, rows, data, counts, resume)
        self._facts = TrainingRows(data, rows.indices[0])
        self._keep_for_refit(survivors, encoding.layout)
        return self

    # In real time.

    @_described
    @refusing_hmmlearn_keywords
    def predict_proba(self, X: Data, *, exog: Data | None = None, transition_exog: Data | None = None) -> InFormOfX:
        """Filtered state probabilities: row t uses the rows up to t only. hmmlearn's method is `smooth` here.

        Returns
        -------
        DataFrame or array, for each sequence
            A column for each regime.

        Examples
        --------
        >>> import hmmfin as hf
        >>> returns = hf.log_returns(hf.sample_prices())
        >>> hf.RegimeHMM(2).fit(returns).predict_proba(returns).loc["2008-10-15"].round(2).to_dict()
        {'calm': 0.0, 'turbulent': 1.0}
        """
        rows, problem = self._fit.prepare(X, exog, transition_exog)
        return rows.wrap(problem.filtered(self._fit.model), self._fit.columns.view())

    @_described
    @refusing_hmmlearn_keywords
    def predict(self, X: Data, *, exog: Data | None = None, transition_exog: Data | None = None) -> InFormOfX:
        """Each row's likeliest state given the rows up to it. For steadier calls, see `labels`.

        Returns
        -------
        Series or array, for each sequence
            The states' numbers.
        """
        rows, problem = self._fit.prepare(X, exog, transition_exog)
        return rows.wrap(problem.filtered(self._fit.model).argmax(1), name="state")

    @_described
    def labels(
        self,
        X: Data,
        confirm: float = calls.CONFIRMATION,
        *,
        exog: Data | None = None,
        transition_exog: Data | None = None,
    ) -> InFormOfX:
        """Each row's regime, given the rows up to it.

        Returns
        -------
        Series or array, for each sequence
            The regimes' names.
        """
        rows, problem = self._fit.prepare(X, exog, transition_exog)
        return rows.wrap(self._fit.labels(rows, problem, confirm), name="regime")

    @_described
    def episodes(
        self,
        X: Data,
        confirm: float = calls.CONFIRMATION,
        *,
        exog: Data | None = None,
        transition_exog: Data | None = None,
    ) -> InFormOfX:
        """The unbroken runs of `labels`.

        Returns
        -------
        DataFrame, for each sequence
            `regime`, `start`, `end` and `length`. Returns in the first column add each run's simple `return` and
            `drawdown`, as decimals; levels and counts add its `mean`, `lowest` and `highest`.

        Examples
        --------
        >>> import hmmfin as hf
        >>> returns = hf.log_returns(hf.sample_prices())
        >>> table = hf.RegimeHMM(2).fit(returns).episodes(returns)
        >>> table.loc[table["drawdown"].idxmin(), "regime"]
        'turbulent'
        """
        rows, problem = self._fit.prepare(X, exog, transition_exog)
        labels, values = self._fit.labels(rows, problem, confirm), self._fit.encoding.values.select(rows, "X")[:, 0]
        parts = zip(rows.split(labels), rows.indices, rows.split(values))
        return rows.gather([episodes(pd.Series(names, index), own, self.values_) for names, index, own in parts])

    @_described
    def forecast(
        self,
        X: Data,
        horizon: int = 1,
        *,
        exog: Data | None = None,
        transition_exog: Data | None = None,
        target: Target = None,
        start: str | None = None,
    ) -> InFormOfX:
        """Look ahead from the end of `X`. The inputs need rows for the bars ahead too; a driver's last is held.

        Parameters
        ----------
        horizon : int
            How many bars ahead.
        target : a column's name, or a weight for each, optional
            What to forecast. By default the first column.
        start : str, optional
            A scenario: forecast as if the last row were typical of the regime with this name.

        Returns
        -------
        Forecast, LevelForecast or DiscreteForecast, for each sequence
            Of the sum of the returns, of the level on each bar, or of symbols and counts; with regime probabilities.

        Examples
        --------
        >>> import hmmfin as hf
        >>> returns = hf.log_returns(hf.sample_prices())
        >>> model = hf.RegimeHMM(2).fit(returns)
        >>> [round(model.forecast(returns, 10, start=name).volatility, 2) for name in ("calm", "turbulent")]
        [0.02, 0.05]
        """
        return forecasts.forecast(self._fit, X, horizon, exog, transition_exog, target, start)

    @_described
    def live(
        self,
        X: Data,
        confirm: float = calls.CONFIRMATION,
        *,
        exog: Data | None = None,
        transition_exog: Data | None = None,
    ) -> Live:
        """Stand at the end of one sequence, to take one new observation at a time.

        Returns
        -------
        Live
            A filter with `update`, `forecast` and `save`.

        Examples
        --------
        >>> import hmmfin as hf
        >>> returns = hf.log_returns(hf.sample_prices())[:"2017"]
        >>> live = hf.RegimeHMM(2).fit(returns).live(returns)
        >>> [live.update(value).regime for value in (0.002, -0.04, -0.04)][::2]
        ['calm', 'turbulent']
        """
        settings = ModelSettings(**self.get_params(deep=False))
        return Live.after(settings, self._fit, X, confirm, exog, transition_exog)

    # In hindsight.

    @_described
    def smooth(self, X: Data, *, exog: Data | None = None, transition_exog: Data | None = None) -> InFormOfX:
        """State probabilities in hindsight: each row's, given its whole sequence. Never trade on these.

        Returns
        -------
        DataFrame or array, for each sequence
            A column for each regime.
        """
        rows, problem = self._fit.prepare(X, exog, transition_exog)
        return rows.wrap(problem.smoothed(self._fit.model), self._fit.columns.view())

    @_described
    @refusing_hmmlearn_keywords
    def decode(self, X: Data, *, exog: Data | None = None, transition_exog: Data | None = None) -> InFormOfX:
        """The likeliest path of states in hindsight (Viterbi's).

        Returns
        -------
        Series or array, for each sequence
            The states' numbers.
        """
        rows, problem = self._fit.prepare(X, exog, transition_exog)
        return rows.wrap(problem.viterbi(self._fit.model)[0], name="state")

    @_described
    @refusing_hmmlearn_keywords
    def score(
        self, X: Data, y: object = None, *, exog: Data | None = None, transition_exog: Data | None = None
    ) -> float:
        """How likely the model finds `X`.

        Returns
        -------
        float
            The total log-likelihood, in the data's own units.
        """
        if y is not None:
            refuse_lengths(y, self._fit.encoding.read(X))
        return math.fsum(self.score_sequences(X, exog=exog, transition_exog=transition_exog).tolist())

    @_described
    def score_sequences(self, X: Data, *, exog: Data | None = None, transition_exog: Data | None = None) -> np.ndarray:
        """`score`, sequence by sequence.

        Returns
        -------
        ndarray
            Each sequence's log-likelihood, in order.
        """
        rows, problem = self._fit.prepare(X, exog, transition_exog)
        return problem.log_likelihood(self._fit.model)[0] + self._fit.encoding.log_offsets(rows, problem.data)

    def sample(
        self,
        n: int = 1,
        random_state: Seed = None,
        *,
        exog: Data | None = None,
        transition_exog: Data | None = None,
        start: str | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Simulate a sequence.

        Parameters
        ----------
        n : int
            The number of rows.
        random_state : int or generator, optional
            By default the model's own.
        exog, transition_exog : array, optional
            A row for each, if the model was fitted with them.
        start : str, optional
            The first row's regime. By default it is drawn from `startprob_`.

        Returns
        -------
        values : ndarray of shape (n, columns)
        states : ndarray of shape (n,)
            The states' numbers.

        Examples
        --------
        >>> import hmmfin as hf
        >>> values, states = hf.RegimeHMM(2).fit(hf.log_returns(hf.sample_prices())).sample(250, start="turbulent")
        >>> values.shape, int(states[0])
        ((250, 1), 1)
        """
        rng = generator(self.random_state if random_state is None else random_state)
        return sampling.sample(self._fit, n, rng, exog, transition_exog, start)

    # Tables and figures.

    @_described
    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Describe each regime.

        Returns
        -------
        DataFrame
            A row for each regime: `return` (of a level, `mean`), `volatility`, expected `duration`, `share` of time,
            and any slopes, other columns and correlations. Dated returns add `annual_return`, which is compounded,
            and `annual_volatility`. Beside an estimate stand its standard error (`_se`; 0 on a boundary) and its
            interval (`_low`, `_high`).

        Examples
        --------
        >>> import hmmfin as hf
        >>> table = hf.RegimeHMM(2).fit(hf.log_returns(hf.sample_prices())).summary()
        >>> table[["volatility", "volatility_se"]].round(4)
                   volatility  volatility_se
        regime
        calm           0.0065         0.0002
        turbulent      0.0162         0.0004
        """
        return summary.summary(self._fit, self._training_facts(), self._record, level)

    @_described
    def parameters(self, level: float = 0.95) -> pd.DataFrame:
        """List every parameter.

        Returns
        -------
        DataFrame
            By regime and name: `estimate`, `std_error`, `low`, `high`, and whether it is on a `boundary`.

        Examples
        --------
        >>> import hmmfin as hf
        >>> table = hf.RegimeHMM(2).fit(hf.log_returns(hf.sample_prices())).parameters()
        >>> table.loc[("calm", "move to turbulent"), ["estimate", "std_error"]].astype(float).round(3).tolist()
        [0.011, 0.003]
        """
        return summary.parameters(self._fit, self._training_facts(), level)

    @_described
    def diagnose(
        self,
        X: Data,
        *,
        exog: Data | None = None,
        transition_exog: Data | None = None,
        column: Hashable = None,
        lags: int = 20,
    ) -> Diagnostics:
        """Check the model's forecasts of each row against what came.

        Parameters
        ----------
        column : a column's name, optional
            By default the first.
        lags : int
            The longest lag of the autocorrelations.

        Returns
        -------
        Diagnostics
            With `residuals`, `autocorrelations`, `tests` and `plot()`.

        Examples
        --------
        >>> import hmmfin as hf
        >>> returns = hf.log_returns(hf.sample_prices())
        >>> tests = hf.RegimeHMM(2).fit(returns).diagnose(returns).tests
        >>> bool((tests["statistic"] < tests["naive_statistic"]).all())
        True
        """
        return Diagnostics.of(self._fit, *self._fit.unfolded.prepare(X, exog, transition_exog), column, lags)

    @_described
    def plot(
        self,
        X: Data,
        prices: Prices | None = None,
        *,
        sequence: Hashable = None,
        exog: Data | None = None,
        transition_exog: Data | None = None,
    ) -> "Figure":
        """Draw the first column shaded by `labels`; if it is named `log_return`, as the growth of one unit.

        Parameters
        ----------
        prices : DataFrame or Series, optional
            Prices to draw in its place.
        sequence : key or position, optional
            Which of several sequences to draw. By default the first.

        Returns
        -------
        plotly Figure
            The data, above the filtered probabilities and those of hindsight.

        Examples
        --------
        >>> import hmmfin as hf
        >>> returns = hf.log_returns(hf.sample_prices("sp500")[-750:])
        >>> hf.RegimeHMM(2).fit(returns).plot(returns).layout.yaxis.type
        'log'
        """
        return plots.regimes(self._fit, *self._fit.prepare(X, exog, transition_exog), prices, sequence)

    def plot_selection(self) -> "Figure":
        """Draw `selection_`.

        Returns
        -------
        plotly Figure
            Every criterion by state count, with the count chosen and KGO's cluster count.
        """
        from hmmfin.figures import selection_chart

        return selection_chart(self.selection_, self.kgo_clusters_)

    def plot_history(self, n_states: int | None = None) -> "Figure":
        """Draw `history_`.

        Parameters
        ----------
        n_states : int, optional
            The count whose search to draw. By default the chosen one.

        Returns
        -------
        plotly Figure
            The best and median fitness by generation.
        """
        return plots.fitness(self.history_, n_states, self.n_states_)

    # Files, and hmmlearn's classes.

    def to_dict(self) -> dict[str, Any]:
        return SavedModel(self, self._fit, self._training_facts(), self._record).to_dict()

    @classmethod
    def from_dict(cls, payload: dict[str, Any]) -> Self:
        return cls._restored(SavedModel.from_dict(payload))

    def to_hmmlearn(self) -> "BaseHMM":
        """The same model as one of hmmlearn's, or a `ValueError` that names what hmmlearn lacks.

        Returns
        -------
        GaussianHMM, GMMHMM, CategoricalHMM or PoissonHMM
            With equal scores.
        """
        return exchange.to_hmmlearn(self._fit)

    @classmethod
    def from_hmmlearn(cls, model: "BaseHMM") -> Self:
        """One of hmmlearn's models as a `RegimeHMM`.

        Parameters
        ----------
        model : GaussianHMM, GMMHMM, CategoricalHMM or PoissonHMM
            Fitted, or with its parameters set.

        Returns
        -------
        RegimeHMM
            With exactly the same parameters, order of states and start.

        Examples
        --------
        >>> import hmmfin as hf
        >>> from hmmlearn.hmm import PoissonHMM
        >>> given = PoissonHMM(2)
        >>> given.startprob_, given.transmat_, given.lambdas_ = [1, 0], [[0.9, 0.1], [0.2, 0.8]], [[9], [2]]
        >>> hf.RegimeHMM.from_hmmlearn(given).predict([8, 11, 0, 1])
        array([0, 0, 1, 1])
        """
        return cls._restored(exchange.from_hmmlearn(model))

    @classmethod
    def _restored(cls, saved: SavedModel) -> Self:
        model, encoding = cls(**vars(saved.settings)), saved.fitted.encoding
        model.fitted_, model._facts, model._record = saved.fitted, saved.facts, saved.record
        if saved.record:
            model._keep_for_refit(fitting.Survivors(encoding, [saved.fitted.model]), encoding.layout)
        return model

    def _training_facts(self) -> TrainingFacts | None:
        """The standard errors are worked out on first use after a fit."""
        if isinstance(self._facts, TrainingRows):
            self._facts = TrainingFacts.gather(self._fit, self._facts)
        return self._facts

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _repr_mimebundle_(self, **options: object) -> dict[str, str]:
        """In a notebook a fitted model shows its summary, in place of scikit-learn's diagram."""
        if "fitted_" not in vars(self):
            return super()._repr_mimebundle_(**options)
        table = self.summary()
        html = f"<p><code>{escape(repr(self))}</code></p>{table._repr_html_()}"
        return {"text/plain": f"{self!r}\n\n{table!r}", "text/html": html}
