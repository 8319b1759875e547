"""The forecast from one date, as an analyst reads it."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hmmfin.predictive.mixture import Mixture, risk_columns
from hmmfin.predictive.outlook import Outlook, check_horizon, steps_ahead

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

_FAN = (0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99)


def _each(function: Any, values: ArrayLike) -> Any:
    return np.vectorize(lambda value: function(value)[0], otypes=[float])(values)[()]


class Forecast:
    """The distribution of the log return summed over the next `horizon` bars.

    One bar ahead it is exact. Further ahead it comes from seeded paths (16,384, or 4,096 beyond 25 bars);
    `regimes` stays exact. Forecasters make these: see `RegimeHMM.forecast` and `ScaledPool.forecast`.

    Attributes
    ----------
    horizon : int
    origin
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
    ['mean', 'volatility', 'var_99', 'var_95', 'es_99', 'es_95']
    """

    def __init__(self, outlook: Outlook, horizon: int, origin: Any, closes: pd.Series | None = None) -> None:
        check_horizon(horizon)
        self._outlook = outlook
        self._n_paths = 16384 if horizon <= 25 else 4096
        self.horizon = horizon
        self.origin = origin
        self.closes = closes

    @cached_property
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

    def pdf(self, x: ArrayLike) -> Any:
        """The density at a return, or at each of several."""
        return np.exp(self.logpdf(x))

    def logpdf(self, x: ArrayLike) -> Any:
        """The natural log of `pdf`."""
        return _each(self.distribution.logpdf, x)

    def cdf(self, x: ArrayLike) -> Any:
        """The probability of a return of `x` or less."""
        return _each(self.distribution.cdf, x)

    def quantile(self, probability: ArrayLike) -> Any:
        """The inverse of `cdf`."""
        return _each(self.distribution.quantile, probability)

    def value_at_risk(self, level: float = 0.99) -> float:
        """The loss, as a positive log return, that is exceeded with probability 1 - `level`."""
        return float(self.distribution.tail_risk(level)[0][0])

    def expected_shortfall(self, level: float = 0.99) -> float:
        """The mean loss when `value_at_risk` is exceeded."""
        return float(self.distribution.tail_risk(level)[1][0])

    def paths(self, n: int = 1000, random_state: int = 0) -> pd.DataFrame:
        """`n` simulated paths (columns) of the cumulative log return, bar by bar (rows)."""
        if n < 1:
            raise ValueError(f"n must be at least 1; got {n}.")
        steps = self._outlook.simulate(self.horizon, max(self._n_paths, 1 << int(n - 1).bit_length()), random_state)
        return pd.DataFrame(np.array([totals[0, :n] for _, totals in steps]), steps_ahead(self.horizon))

    def quantiles(self, probabilities: tuple[float, ...] = _FAN) -> pd.DataFrame:
        """Quantiles (columns) of the cumulative return up to each bar ahead (rows)."""
        rows = [{p: step.quantile(p)[0] for p in probabilities} for step in self._steps]
        return pd.DataFrame(rows, steps_ahead(self.horizon))

    def to_frame(self) -> pd.DataFrame:
        """Mean, volatility, VaR and expected shortfall of the cumulative return up to each bar ahead."""
        rows = [{"mean": step.mean(), "volatility": step.std(), **risk_columns(step)} for step in self._steps]
        return pd.DataFrame(
            [{name: value[0] for name, value in row.items()} for row in rows], steps_ahead(self.horizon)
        )

    def plot(self) -> "Figure":
        """The fan chart: of the price after its recent history, or of the return if no prices were given."""
        from hmmfin.figures.fan import fan_chart

        return fan_chart(self.quantiles(), self.closes, self._title)

    @cached_property
    def _steps(self) -> list[Mixture]:
        return [step for step, _ in self._outlook.simulate(self.horizon, self._n_paths)]

    @property
    def _title(self) -> str:
        return f"Forecast from {str(self.origin).removesuffix(' 00:00:00')}"

    def __repr__(self) -> str:
        table = self.to_frame().to_string(float_format="{:.4g}".format, max_rows=12)
        return f"{self._title}: cumulative log return; VaR and shortfall are losses\n{table}"

    def _repr_html_(self) -> str:
        from html import escape

        frame = self.to_frame()
        spec = "{:z.2%}" if frame["volatility"].iloc[0] > 0.001 else "{:z.3%}"
        table = frame.reset_index().to_html(float_format=spec.format, max_rows=12, index=False)
        return f"<p><b>{escape(self._title)}</b>: cumulative log return; VaR and shortfall are losses</p>{table}"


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
