"""`RegimeHMM`. Each method checks and labels; the work is done on the values that a fit leaves."""

from collections.abc import Callable, Hashable
from dataclasses import fields, replace
from html import escape
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from hmmfin import calls
from hmmfin.model import fitting, forecasts, sampling
from hmmfin.model.explain import plots, summary
from hmmfin.model.explain.diagnostics import Diagnostics
from hmmfin.model.explain.episodes import episodes
from hmmfin.model.explain.uncertainty import Evidence, Training
from hmmfin.model.fitted import Fitted
from hmmfin.model.forecasts import Target
from hmmfin.model.inputs.encoding import Encoding
from hmmfin.model.inputs.rows import Data, Rows, refuse_lengths
from hmmfin.model.inputs.settings import Seed, Settings, check_settings, family_of, generator
from hmmfin.model.inputs.training import encoding_for
from hmmfin.model.inputs.weighting import PerSequence, weighted
from hmmfin.model.live import Live
from hmmfin.model.record import SearchRecord
from hmmfin.model.saving import exchange
from hmmfin.model.saving.files import SavedModel
from hmmfin.prices import Prices
from hmmfin.search.warm import WarmStart
from hmmfin.storage import Saveable

if TYPE_CHECKING:
    from hmmlearn.base import BaseHMM
    from plotly.graph_objects import Figure

Method = TypeVar("Method", bound=Callable[..., object])
InFormOfX = Any  # pandas for pandas and an array otherwise, in a list or dict if X is one


def _takes_rows(method: Method) -> Method:
    """Describe the parameters that most methods share, where the docstring says `{rows}`."""
    text = """X : Series, DataFrame or array, or a list or dict of them
            Rows in time order; NaN is a missing observation. A list or dict holds several sequences.
        exog : like X, optional
            Regressors of each state's mean, with a row for each row of `X`. pandas objects are matched by date.
        transition_exog : like X, optional
            Inputs whose row t drives the move into t. Lag whatever is not known by then: `vix.shift(1)`."""
    lines = (method.__doc__ or "").splitlines()
    indent = next((line.removesuffix("{rows}") for line in lines if line.endswith("{rows}")), "")
    method.__doc__ = "\n".join(lines).replace("{rows}", text.replace("\n        ", "\n" + indent))
    return method


class RegimeHMM(Settings, WarmStart, Saveable, BaseEstimator):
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

    fitted_: Fitted
    _record: SearchRecord | None = None
    _evidence: Evidence | Training | None = None

    @_takes_rows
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
        {rows}
        y : ignored
            For scikit-learn's pipelines.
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
        fitting.check_components(self)
        rows = Rows.read(X, symbols=family_of(self).support == "symbols")
        refuse_lengths(y, rows)
        encoding = encoding_for(self, rows, exog, transition_exog)
        if resume := self._resumed(_shape(encoding)):  # the survivors are in the last fit's units
            encoding = replace(resume.encoding, zero_share=encoding.zero_share, holds=encoding.holds)
        counts = fitting.candidate_counts(self, encoding, len(rows.values), resume)
        data = weighted(encoding.encode(rows, exog, transition_exog), rows, weighting, groups)
        self.fitted_, self._record, survivors = fitting.search(self, encoding, rows, data, counts, resume)
        self._evidence = Training(data, rows.indices[0])
        self._keep_for_refit(survivors, _shape(encoding))
        return self

    # What the fit found.

    @property
    def n_states_(self) -> int:
        """The number of states."""
        return self._fit.model.n_states

    @property
    def n_features_in_(self) -> int:
        """The number of columns of `X`."""
        return len(self._fit.encoding.values.names)

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The columns' names, if `X` was a DataFrame whose names are all text."""
        columns = self._fit.encoding.values
        _needs(columns.named and all(isinstance(name, str) for name in columns.names), "named columns")
        return np.array(columns.names, dtype=object)

    @property
    def values_(self) -> str:
        """What the first column was taken to hold: "returns", "percent", "levels", "counts" or "symbols"."""
        return self._fit.encoding.holds[0]

    @property
    def regime_names_(self) -> list[str]:
        """The states' names, in order."""
        return list(self._fit.names)

    @property
    def startprob_(self) -> np.ndarray:
        """The distribution of the first row's state: the stationary one, after a fit on one ergodic sequence."""
        return self._fit.model.start[0].copy()

    @property
    def transmat_(self) -> np.ndarray:
        """The transition matrix; for driven transitions, its average over the training rows."""
        return self._fit.transitions.copy()

    @property
    def means_(self) -> np.ndarray:
        """The mean (states, columns) of each state's distribution; in a regression, at the average regressors."""
        return self._fit.moments()[0]

    @property
    def covars_(self) -> np.ndarray:
        """The covariance (states, columns, columns) of each state's whole distribution."""
        return self._fit.moments()[1]

    @property
    def dof_(self) -> float:
        """The degrees of freedom that Student-t states share."""
        return float(self._part("dof", "Student-t emissions"))

    @property
    def weights_(self) -> np.ndarray:
        """A mixture's component weights (states, components)."""
        return self._part("weight", "mixture emissions")

    @property
    def emissionprob_(self) -> np.ndarray:
        """Each symbol's probability (states, symbols)."""
        return self._part("symbols", "categorical emissions")

    @property
    def intercept_(self) -> np.ndarray:
        """Each state's regression intercepts (states, columns); in a mean-adjusted autoregression, its means."""
        _needs(self._fit.family.support == "real", "continuous emissions")
        return self._fit.coefficients()[:, 0]

    @property
    def coef_(self) -> np.ndarray:
        """Each state's regression slopes (states, regressors, columns): the lags in order, then `exog`."""
        _needs(self._fit.family.support == "real", "continuous emissions")
        return self._fit.coefficients()[:, 1:]

    @property
    def transition_coef_(self) -> np.ndarray:
        """Each move's log odds against staying (states, states, 1 + inputs): the intercept, then the slopes."""
        _needs(self._fit.encoding.transition_exog, "transition_exog")
        return self._fit.logits()

    # How the search went.

    @property
    def converged_(self) -> bool:
        """Whether the chosen model's last step gained less than `tol`."""
        return self._search_record.converged

    @property
    def selection_(self) -> pd.DataFrame:
        """Every criterion by state count; smaller is better."""
        return self._search_record.selection

    @property
    def history_(self) -> pd.DataFrame:
        """The search's best and median fitness by state count and generation."""
        return self._search_record.history

    @property
    def gains_(self) -> pd.Series:
        """The log-likelihood that "evolution", the "engine" and "hmmlearn" each added to the best start."""
        return pd.Series(self._search_record.gains, dtype=float, name="gain")

    @property
    def n_passes_(self) -> int:
        """Forward-backward passes spent, counted per model."""
        return self._search_record.n_passes

    @property
    def kgo_clusters_(self) -> int | None:
        """KGO's cluster count, if it was worked out."""
        return self._search_record.kgo_clusters

    @property
    def sequence_weights_(self) -> pd.Series:
        """Each sequence's share of the fit."""
        return pd.Series(self._search_record.sequence_shares, self._search_record.sequence_keys, name="weight")

    @property
    def effective_sequences_(self) -> float:
        """How many equally weighted sequences those shares are worth."""
        return self._search_record.effective_sequences

    # In real time.

    @_takes_rows
    def predict_proba(self, X: Data, *, exog: Data | None = None, transition_exog: Data | None = None) -> InFormOfX:
        """Filtered state probabilities: row t uses the rows up to t only. hmmlearn's method is `smooth` here.

        Parameters
        ----------
        {rows}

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

    @_takes_rows
    def predict(self, X: Data, *, exog: Data | None = None, transition_exog: Data | None = None) -> InFormOfX:
        """Each row's likeliest state given the rows up to it. For steadier calls, see `labels`.

        Parameters
        ----------
        {rows}

        Returns
        -------
        Series or array, for each sequence
            The states' numbers.
        """
        rows, problem = self._fit.prepare(X, exog, transition_exog)
        return rows.wrap(problem.filtered(self._fit.model).argmax(1), name="state")

    @_takes_rows
    def labels(
        self,
        X: Data,
        confirm: float = calls.CONFIRMATION,
        *,
        exog: Data | None = None,
        transition_exog: Data | None = None,
    ) -> InFormOfX:
        """Each row's regime, given the rows up to it.

        Parameters
        ----------
        {rows}
        confirm : float
            A call stands until the other regimes together have this filtered probability.

        Returns
        -------
        Series or array, for each sequence
            The regimes' names.
        """
        rows, problem = self._fit.prepare(X, exog, transition_exog)
        states = [calls.confirmed(part, confirm) for part in rows.split(problem.filtered(self._fit.model))]
        return rows.wrap(np.array(self._fit.names, dtype=object)[np.concatenate(states)], name="regime")

    @_takes_rows
    def episodes(
        self,
        X: Data,
        confirm: float = calls.CONFIRMATION,
        *,
        exog: Data | None = None,
        transition_exog: Data | None = None,
    ) -> InFormOfX:
        """The unbroken runs of `labels`.

        Parameters
        ----------
        {rows}
        confirm : float
            As for `labels`.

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
        rows, labels = self._fit.encoding.read(X), self.labels(X, confirm, exog=exog, transition_exog=transition_exog)
        labels = labels.values() if rows.keys else labels if rows.several else [labels]
        columns = rows.split(self._fit.encoding.values.select(rows, "X")[:, 0])
        return rows.gather([episodes(pd.Series(own), values, self.values_) for own, values in zip(labels, columns)])

    @_takes_rows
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
        {rows}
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

    @_takes_rows
    def live(
        self,
        X: Data,
        confirm: float = calls.CONFIRMATION,
        *,
        exog: Data | None = None,
        transition_exog: Data | None = None,
    ) -> Live:
        """Stand at the end of one sequence, to take one new observation at a time.

        Parameters
        ----------
        {rows}
        confirm : float
            As for `labels`.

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
        settings = Settings(**{field.name: getattr(self, field.name) for field in fields(Settings)})
        return Live.after(settings, self._fit, X, confirm, exog, transition_exog)

    # In hindsight.

    @_takes_rows
    def smooth(self, X: Data, *, exog: Data | None = None, transition_exog: Data | None = None) -> InFormOfX:
        """State probabilities in hindsight: each row's, given its whole sequence. Never trade on these.

        Parameters
        ----------
        {rows}

        Returns
        -------
        DataFrame or array, for each sequence
            A column for each regime.
        """
        rows, problem = self._fit.prepare(X, exog, transition_exog)
        return rows.wrap(problem.smoothed(self._fit.model), self._fit.columns.view())

    @_takes_rows
    def decode(self, X: Data, *, exog: Data | None = None, transition_exog: Data | None = None) -> InFormOfX:
        """The likeliest path of states in hindsight (Viterbi's).

        Parameters
        ----------
        {rows}

        Returns
        -------
        Series or array, for each sequence
            The states' numbers.
        """
        rows, problem = self._fit.prepare(X, exog, transition_exog)
        return rows.wrap(problem.viterbi(self._fit.model)[0], name="state")

    @_takes_rows
    def score(
        self, X: Data, y: object = None, *, exog: Data | None = None, transition_exog: Data | None = None
    ) -> float:
        """How likely the model finds `X`.

        Parameters
        ----------
        {rows}
        y : ignored
            For scikit-learn's pipelines.

        Returns
        -------
        float
            The total log-likelihood, in the data's own units.
        """
        if y is not None:
            refuse_lengths(y, self._fit.encoding.read(X))
        return float(self.score_sequences(X, exog=exog, transition_exog=transition_exog).sum())

    @_takes_rows
    def score_sequences(self, X: Data, *, exog: Data | None = None, transition_exog: Data | None = None) -> np.ndarray:
        """`score`, sequence by sequence.

        Parameters
        ----------
        {rows}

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

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Describe each regime.

        Parameters
        ----------
        level : float
            The intervals' confidence.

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
        return summary.summary(self._fit, self._gathered(), self._record, level)

    def parameters(self, level: float = 0.95) -> pd.DataFrame:
        """List every parameter.

        Parameters
        ----------
        level : float
            The intervals' confidence.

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
        return summary.parameters(self._fit, self._gathered(), level)

    @_takes_rows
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
        {rows}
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

    @_takes_rows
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
        {rows}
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
        return SavedModel(self, self._fit, self._gathered(), self._record).to_checked_dict()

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
        model.fitted_, model._evidence, model._record = saved.fitted, saved.evidence, saved.record
        if saved.record:
            model._keep_for_refit(fitting.Survivors(encoding, [saved.fitted.model]), _shape(encoding))
        return model

    @property
    def _fit(self) -> Fitted:
        if "fitted_" not in vars(self):
            raise NotFittedError("This RegimeHMM is not fitted yet. Call fit first.")
        return self.fitted_

    @property
    def _search_record(self) -> SearchRecord:
        if self._record is None:
            raise NotFittedError("This model is unfitted or came from hmmlearn, so it has no search to show. Fit it.")
        return self._record

    def _part(self, name: str, needed: str) -> np.ndarray:
        _needs(name in self._fit.model.layout, needed)
        return getattr(self._fit.model, name)[0].copy()

    def _gathered(self) -> Evidence | None:
        """The standard errors are worked out on first use after a fit."""
        if isinstance(self._evidence, Training):
            self._evidence = Evidence.gather(self._fit, self._evidence)
        return self._evidence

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


def _needs(present: object, what: str) -> None:
    if not present:
        raise AttributeError(f"Only a model with {what} has this attribute.")


def _shape(encoding: Encoding) -> list[object]:
    """What of the data a warm start cannot change."""
    return [
        encoding.alphabet,
        *(one and one.names for one in (encoding.values, encoding.exog, encoding.transition_exog)),
    ]
