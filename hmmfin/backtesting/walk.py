"""Out-of-sample forecasts, date by date."""

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pandas as pd

from hmmfin.engine.script import Arrays
from hmmfin.forecasting import Forecaster, RegimeForecaster, ScaledPool
from hmmfin.model import RegimeHMM
from hmmfin.predictive import RISK_LEVELS, check_horizon, check_levels, risk_columns
from hmmfin.predictive.frozen import as_distribution
from hmmfin.prices import Basket, Prices, Weights
from hmmfin.refits import BarCount, Portfolio, Refits, Schedule

_SIMULATED_TOGETHER = 256  # dates times assets; their paths take about 40 MB


class OwnForecaster(Protocol):
    """What a forecaster of the user's needs."""

    def fit(self, prices: pd.DataFrame, /) -> object:
        """Learn from a training window."""

    def forecast(self, prices: pd.DataFrame, horizon: int, /) -> object:
        """A `Forecast`, or a frozen `scipy.stats` distribution, of the log return after the last of the prices."""


def walk_forward(
    prices: Prices | Basket,
    forecaster: OwnForecaster | RegimeHMM | None = None,
    *,
    horizon: int = 1,
    weights: Weights | None = None,
    levels: Sequence[float] = RISK_LEVELS,
    min_train: BarCount = "auto",
    window: BarCount | None = "auto",
    refit_every: BarCount = "auto",
) -> pd.DataFrame:
    """Forecast every log return after the first `min_train`, each from earlier bars alone.

    Parameters
    ----------
    prices : DataFrame, Series or dict
        One history, or a basket.
    forecaster : optional
        `ScaledPool()` by default. Any forecaster of `hmmfin.forecasting`, any `RegimeHMM`, or your own object with
        `fit(prices)` and `forecast(prices, horizon)`, which returns a `Forecast` or a frozen `scipy.stats`
        distribution of the log return. A copy is fitted, so yours is left as it was; if it has a
        `warm_start` attribute, the copy's is turned on.
    horizon : int
        The number of bars over which the return is summed, up to 1,000.
    weights : dict or Series, optional
        A basket's shares of wealth; equal by default.
    levels : sequence of float
        The confidences of value at risk and expected shortfall.
    min_train, window, refit_every : int or "auto"
        The returns in the first fit, the most in any fit (None for all), and the bars between fits. On daily bars
        "auto" is 756, 2,520 and 63; it follows the bars' length.

    Returns
    -------
    DataFrame
        Indexed by the last date of the return: `observed`; the forecast's `mean` and `volatility` (not annualised);
        `log_score` and `pit`, its log density and distribution function at the observed return; and the positive
        log losses `var_99`, `es_99` and so on. For a basket these are the portfolio's, and one bar ahead
        `joint_log_score` is the log density of all the assets' log returns. `score_forecasts` sums it up.

    Examples
    --------
    >>> import hmmfin as hf
    >>> forecasts = hf.walk_forward(hf.sample_prices("sp500")[-1001:])
    >>> forecasts.shape
    (244, 11)
    """
    check_horizon(horizon)
    check_levels(levels)
    Schedule.check(min_train, window, refit_every)
    forecaster, portfolio = as_forecaster(forecaster), Portfolio.of(prices, weights)
    schedule = Schedule.of(portfolio.dates, min_train, window, refit_every)
    return Walk(Refits(forecaster, portfolio, schedule), horizon, levels).forecasts


def as_forecaster(forecaster: Any) -> Any:
    """What the user named, as an object with `fit(prices)` and `forecast(prices, horizon)`."""
    if forecaster is None:
        return ScaledPool()
    if isinstance(forecaster, RegimeHMM):
        return RegimeForecaster(forecaster)
    if isinstance(forecaster, type) or not (hasattr(forecaster, "fit") and hasattr(forecaster, "forecast")):
        raise TypeError(
            "A forecaster is an object with fit(prices) and forecast(prices, horizon), such as ScaledPool(); "
            f"got {forecaster!r}."
        )
    if hasattr(forecaster, "warm_start") and not isinstance(forecaster, Forecaster):
        forecaster = copy.deepcopy(forecaster)
        forecaster.warm_start = True
    return forecaster


class Walk:
    """One forecaster's way through a history."""

    def __init__(self, refits: Refits, horizon: int = 1, levels: Sequence[float] = RISK_LEVELS) -> None:
        self.refits, self.portfolio, self.horizon = refits, refits.portfolio, horizon
        # As the columns' names spell them, since the tests of the forecasts read their levels from there.
        self.levels = check_levels([round(level, 12) for level in check_levels(levels)])

    @cached_property
    def forecasts(self) -> pd.DataFrame:
        """What `walk_forward` returns."""
        columns = {name: values for name, values in self._judged.items() if name != "covariance"}
        frame = pd.DataFrame(columns, self.portfolio.dates[self.refits.schedule.min_train + self.horizon :])
        frame.attrs["horizon"] = self.horizon
        return frame

    def known(self, name: str, n_closes: int) -> np.ndarray:
        """The next bar's "volatility" or "covariance", as forecast at each of the last closes."""
        latest = self._latest[name]
        return latest if n_closes == 1 else np.concatenate([self._judged[name], latest])[-n_closes:]

    @cached_property
    def _judged(self) -> Arrays:
        self.refits.schedule.require(len(self.portfolio), self.horizon)
        # No forecast starts from the last bars, whose outcome is not yet known.
        most = None if self.horizon == 1 else max(1, _SIMULATED_TOGETHER // len(self.portfolio.assets))
        return _joined(list(self.refits.answers(self._judge, len(self.portfolio) - self.horizon, most)))

    @cached_property
    def _latest(self) -> Arrays:
        last = range(len(self.portfolio) - 1, len(self.portfolio))
        return _joined(self.refits.ask(len(self.refits.folds) - 1, self._judge, last))

    @cached_property
    def _outcomes(self) -> np.ndarray:
        """From each close, the log return of the portfolio and then of each asset; 0 where it is yet to come."""
        histories = self.portfolio.prices, *self.portfolio.assets.values()
        closes = np.column_stack([prices["Close"] for prices in histories])
        returns = np.log(closes[self.horizon :] / closes[: -self.horizon])
        return np.pad(returns, ((0, self.horizon), (0, 0)))

    def _judge(self, fitted: Any, known: Portfolio, rows: range) -> Arrays:
        observed = self._outcomes[rows.start : rows.stop]
        if not isinstance(fitted, Forecaster):
            # Shown one date's past at a time, a user's forecaster cannot look ahead even by mistake.
            pasts = (known.prices.iloc[: len(known) - later] for later in reversed(range(len(rows))))
            forecasts = (as_distribution(fitted.forecast(past, self.horizon)) for past in pasts)
            return _joined([self._columns(one, outcome[:1]) for one, outcome in zip(forecasts, observed)])
        outlook: Any = fitted.outlook(known.shown_to(fitted), len(rows), self.horizon)
        joint = {}
        if known.is_joint_for(fitted):
            if self.horizon == 1:
                joint = {"joint_log_score": outlook.logpdf(observed[:, 1:]), "covariance": outlook.covariance()}
            outlook = outlook.portfolio(known.weights.to_numpy())
        # With a seed for each fold, the simulation's errors cancel in the scores.
        seed = (rows.start - self.refits.folds[0].split) // self.refits.schedule.refit_every
        return self._columns(outlook.distribution(self.horizon, seed=seed), observed[:, 0]) | joint

    def _columns(self, distribution: Any, observed: np.ndarray) -> Arrays:
        columns = {
            "observed": observed,
            "mean": distribution.mean(),
            "volatility": distribution.std(),
            "log_score": distribution.logpdf(observed),
            "pit": distribution.cdf(observed),
            **risk_columns(distribution, self.levels),
        }
        return {name: np.atleast_1d(values) for name, values in columns.items()}


def _joined(batches: list[Arrays]) -> Arrays:
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
