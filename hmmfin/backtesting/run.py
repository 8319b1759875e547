"""The backtest: regimes found in real time, traded, and set beside the simple alternatives."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from hmmfin import prices as price_data
from hmmfin.backtesting.refits import Fold, Schedule, check_count, refit
from hmmfin.backtesting.result import BacktestResult
from hmmfin.backtesting.strategies import Strategy, as_strategy
from hmmfin.backtesting.trading import Market
from hmmfin.backtesting.walk import as_forecaster
from hmmfin.calls import by_turbulence, turbulence_order
from hmmfin.features.closes import returns_of
from hmmfin.forecasting import RegimeForecaster
from hmmfin.model import RegimeHMM


def backtest(
    prices: Any,
    *,
    model: RegimeHMM | None = None,
    forecaster: Any = None,
    strategy: Strategy | str | None = None,
    cost_bps: float = 5,
    delay: int = 1,
    cash: float | pd.Series | None = None,
    min_train: int = 756,
    window: int | None = 2520,
    refit_every: int = 63,
    features: str | Sequence[str] | None = None,
    drivers: Any = None,
    bars_per_year: float | None = None,
) -> BacktestResult:
    """Find regimes, forecast risk and trade, at each date from what was known by then.

    Parameters
    ----------
    prices : DataFrame or Series
        `Adj Close` is used if there is one, so dividends count.
    model : RegimeHMM, optional
        Two states by default. An `"auto"` count is fixed on the first window.
    forecaster : optional
        As in `walk_forward`.
    strategy : str or callable, optional
        `"hysteresis"` (the default), `"probability_weighted"`, `"regime_exposure"`, `"volatility_target"`, one of their
        classes with settings, or a function from the frame of regime probabilities to a position for each row.
        If it has parameters named `prices` or `volatility` (the next bar's forecast, annualised), it gets those too.
    cost_bps : float
        The cost of a trade, in basis points of its value.
    delay : int
        With 1, a signal at one close is traded at the next; with 0, at the same close.
    cash : float or Series, optional
        The annual rate, as a decimal, that cash earns and borrowing costs. None earns nothing.
    min_train, window, refit_every : int
        As in `walk_forward`.
    features, drivers : optional
        What the model observes and what drives its transitions, as in `RegimeForecaster`.
    bars_per_year : float, optional
        Counted from the dates by default: from the first training window's wherever it drives a position.

    Returns
    -------
    BacktestResult

    Examples
    --------
    >>> import hmmfin as hf
    >>> result = hf.backtest(hf.sample_prices("sp500")[-1250:])
    >>> list(result.returns)
    ['strategy', 'buy_and_hold', 'moving_average']
    """
    schedule = Schedule(min_train, window, refit_every)
    check_count("delay", delay, 0)
    if not 0 <= cost_bps < 10_000:
        raise ValueError(f"cost_bps must be from 0 up to 10,000 basis points; got {cost_bps}.")
    if bars_per_year is not None and not 0 < bars_per_year < np.inf:
        raise ValueError(f"bars_per_year must be positive; got {bars_per_year}.")
    if not isinstance(model, RegimeHMM | None):
        raise TypeError(f"model must be a RegimeHMM, such as RegimeHMM(3); got {model!r}.")
    rule, forecaster = as_strategy(strategy), clone(as_forecaster(forecaster), safe=False)
    prices = price_data.as_prices(prices)
    schedule.require(len(prices), delay + 3)
    market, returns = Market.of(prices["Close"].iloc[min_train + 1 :], cash, cost_bps, delay), returns_of(prices)

    def filtered(fitted: RegimeForecaster, fold: Fold) -> pd.DataFrame:
        regimes = fitted.regimes(prices.iloc[fold.first : fold.last + 1])
        order = turbulence_order(fitted.model_, regimes, returns.iloc[fold.first : fold.split])
        return by_turbulence(regimes.iloc[fold.split - fold.last :], order)

    finder = RegimeForecaster(RegimeHMM(2) if model is None else model, features, drivers)
    folds, finder = refit(finder, prices, schedule, filtered)
    regimes = pd.DataFrame(np.vstack(folds), prices.index[min_train + 1 :], folds[0].columns)
    return BacktestResult(prices, regimes, finder, forecaster, rule, market, schedule, cash, bars_per_year)
