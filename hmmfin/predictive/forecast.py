"""The forecast from one date, as an analyst reads it."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from html import escape
from numbers import Integral
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hmmfin.predictive.mixture import Mixture
from hmmfin.predictive.outlook import Simulator, check_horizon, steps_ahead
from hmmfin.predictive.risk import RISK_LEVELS, check_levels, level_name, risk_columns
from hmmfin.spelling import simple_loss, spell_date

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

Numbers: TypeAlias = np.ndarray | np.float64

_FAN = (0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99)
_MOST_SERIES, _MOST_VALUES = 2**21, 10**8  # paths times assets, and that times the bars


def count_paths(horizon: int, n: int = 1, n_assets: int = 1) -> int:
    """How many paths to simulate so as to have `n`: a power of two, and enough for a forecast's own figures."""
    most = min(_MOST_SERIES, _MOST_VALUES // horizon) // n_assets
    if not isinstance(n, Integral) or not 1 <= n <= most:
        raise ValueError(
            f"n must be a whole number from 1 to {most:,} for this forecast; got {n!r}. "
            "For more paths, call again with another random_state."
        )
    return max(16384 if horizon <= 25 else 4096, 1 << int(n - 1).bit_length())


def title_of(origin: Hashable) -> str:
    """The heading of a forecast."""
    return f"Forecast from {spell_date(origin) if isinstance(origin, pd.Timestamp) else origin}"


def percent_format(volatilities: pd.Series) -> Callable[[float], str]:
    """With enough digits for returns of this size."""
    return ("{:z.2%}" if volatilities.min() > 0.001 else "{:z.3%}").format


def _each(function: Callable[[float], np.ndarray], values: ArrayLike) -> Numbers:
    return np.vectorize(lambda value: function(value)[0], otypes=[float])(values)[()]


class Forecast:
    """The distribution of the log return summed over the next `horizon` bars.

    One bar ahead it is exact. Further ahead it comes from seeded paths (16,384, or 4,096 beyond 25 bars);
    `regimes` stays exact. Forecasters make these: see `RegimeHMM.forecast` and `ScaledPool.forecast`.

    Attributes
    ----------
    horizon : int
        The number of bars.
    origin : Timestamp or str
        The label of the last bar that the forecast knows.
    closes : Series or None
        The closes up to `origin`, if the forecaster was given prices.

    Examples
    --------
    >>> import hmmfin as hf
    >>> returns = hf.log_returns(hf.sample_prices("sp500"))[-750:]
    >>> forecast = hf.RegimeHMM(2).fit(returns).forecast(returns, horizon=10)
    >>> forecast.expected_shortfall(0.99) > forecast.value_at_risk(0.99) > forecast.volatility
    True
    >>> list(forecast.to_frame())
    ['mean', 'volatility', 'var_99', 'var_95', 'es_99', 'es_95', 'var_975', 'es_975']
    """

    def __init__(self, outlook: Simulator, horizon: int, origin: Hashable, closes: pd.Series | None = None) -> None:
        check_horizon(horizon)
        self._outlook = outlook
        self._n_paths = count_paths(horizon)
        self.horizon = horizon
        self.origin = origin
        self.closes = closes

    @property
    def regimes(self) -> pd.DataFrame:
        """The probability of each regime (columns) on each bar ahead (rows)."""
        return self._outlook.regime_probabilities(self.horizon)

    @cached_property
    def distribution(self) -> Mixture:
        """The whole horizon's distribution, as a batch of one."""
        return self._outlook.distribution(self.horizon, self._n_paths)

    @property
    def mean(self) -> float:
        """The expected return."""
        return float(self.distribution.mean()[0])

    @property
    def volatility(self) -> float:
        """The return's standard deviation, not annualised."""
        return float(self.distribution.std()[0])

    def pdf(self, x: ArrayLike) -> Numbers:
        """The probability density.

        Parameters
        ----------
        x : float or array_like
            Log returns over the horizon.

        Returns
        -------
        float or ndarray
            The density at each.
        """
        return np.exp(self.logpdf(x))

    def logpdf(self, x: ArrayLike) -> Numbers:
        """The natural log of `pdf`, which stays finite far into the tails.

        Parameters
        ----------
        x : float or array_like
            Log returns over the horizon.

        Returns
        -------
        float or ndarray
            The log density at each.
        """
        return _each(self.distribution.logpdf, x)

    def cdf(self, x: ArrayLike) -> Numbers:
        """The distribution function.

        Parameters
        ----------
        x : float or array_like
            Log returns over the horizon.

        Returns
        -------
        float or ndarray
            The probability of each return or less.
        """
        return _each(self.distribution.cdf, x)

    def quantile(self, probability: ArrayLike) -> Numbers:
        """The inverse of `cdf`.

        Parameters
        ----------
        probability : float or array_like
            Strictly between 0 and 1.

        Returns
        -------
        float or ndarray
            The log return at each.
        """
        return _each(self.distribution.quantile, probability)

    def value_at_risk(self, level: float = 0.99) -> float:
        """The loss that is exceeded with probability 1 - `level`.

        Parameters
        ----------
        level : float
            The confidence, from 0.5 up to 1.

        Returns
        -------
        float
            A positive log loss. The share of wealth lost is `1 - exp(-loss)`.
        """
        return float(self.distribution.tail_risk(level)[0][0])

    def expected_shortfall(self, level: float = 0.99) -> float:
        """The mean loss when `value_at_risk` is exceeded.

        Parameters
        ----------
        level : float
            The confidence, from 0.5 up to 1.

        Returns
        -------
        float
            A positive log loss.
        """
        return float(self.distribution.tail_risk(level)[1][0])

    def paths(self, n: int = 1000, random_state: int = 0) -> pd.DataFrame:
        """Simulate the cumulative log return.

        Parameters
        ----------
        n : int
            The number of paths: up to about two million, and 100 million values in all.
        random_state : int
            The seed.

        Returns
        -------
        DataFrame
            A row for each bar ahead and a column for each path.
        """
        steps = self._outlook.simulate(self.horizon, count_paths(self.horizon, n), random_state)
        return pd.DataFrame(np.array([totals[0, :n] for _, totals in steps]), steps_ahead(self.horizon))

    def quantiles(self, probabilities: Sequence[float] = _FAN) -> pd.DataFrame:
        """Quantiles of the cumulative log return.

        Parameters
        ----------
        probabilities : sequence of float
            Strictly between 0 and 1; by default those of the fan chart.

        Returns
        -------
        DataFrame
            A row for each bar ahead and a column for each probability.
        """
        rows = [{p: step.quantile(p)[0] for p in probabilities} for step in self._steps]
        return pd.DataFrame(rows, steps_ahead(self.horizon))

    def to_frame(self, levels: float | Iterable[float] = RISK_LEVELS) -> pd.DataFrame:
        """The figures of the cumulative log return up to each bar ahead.

        Parameters
        ----------
        levels : float or sequence of float
            The confidences of the VaR and the expected shortfall.

        Returns
        -------
        DataFrame
            A row for each bar ahead: `mean`, `volatility`, and positive log losses named like `var_99` and `es_975`.
        """
        levels = check_levels(levels)
        rows = [{"mean": step.mean(), "volatility": step.std(), **risk_columns(step, levels)} for step in self._steps]
        columns = {name: np.concatenate([row[name] for row in rows]) for name in rows[0]}
        return pd.DataFrame(columns, steps_ahead(self.horizon))

    def plot(self) -> "Figure":
        """Draw the fan chart.

        Returns
        -------
        plotly.graph_objects.Figure
            Of the price after its recent history, or of the simple return if no prices were given.
        """
        from hmmfin.figures.fan import fan_chart

        return fan_chart(self.quantiles(), self.closes, self._title)

    @cached_property
    def _steps(self) -> list[Mixture]:
        return [step for step, _ in self._outlook.simulate(self.horizon, self._n_paths)]

    @property
    def _title(self) -> str:
        return title_of(self.origin)

    def __repr__(self) -> str:
        table = self.to_frame().to_string(float_format="{:.4g}".format, max_rows=12)
        return f"{self._title}: cumulative log return; VaR and shortfall are losses\n{table}"

    def _repr_html_(self) -> str:
        logs = self.to_frame()
        risks = [f"{name}_{level_name(level)}" for level in sorted(RISK_LEVELS) for name in ("var", "es")]
        simple = pd.concat([np.expm1(logs["mean"]), logs["volatility"], simple_loss(logs[risks])], axis=1)
        table = simple.reset_index().to_html(float_format=percent_format(logs["volatility"]), max_rows=12, index=False)
        legend = "cumulative return; VaR and shortfall are shares of wealth lost"
        return f"<p><b>{escape(self._title)}</b>: {legend}</p>{table}"


@dataclass(frozen=True)
class DiscreteForecast:
    """The forecast of a model of symbols or counts, for each bar ahead (rows).

    Attributes
    ----------
    regimes, probabilities : DataFrame
        The probability of each regime, and of each symbol or count.

    Examples
    --------
    >>> import hmmfin as hf
    >>> symbols = np.tile([0, 0, 0, 1], 50)
    >>> hf.RegimeHMM(1, emission="categorical").fit(symbols).forecast(symbols).probabilities.round(2).values
    array([[0.75, 0.25]])
    """

    regimes: pd.DataFrame
    probabilities: pd.DataFrame

    def to_frame(self) -> pd.DataFrame:
        """Both tables, side by side."""
        return pd.concat({"regime": self.regimes, "value": self.probabilities}, axis=1)

    def __repr__(self) -> str:
        return repr(self.to_frame())

    def _repr_html_(self) -> str:
        return self.to_frame().to_html(max_rows=12, max_cols=20)
