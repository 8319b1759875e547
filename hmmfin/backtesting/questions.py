"""The two questions: where do we stand, and would acting on it have helped?"""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any, Unpack, cast

from hmmfin.backtesting.result import BacktestResult
from hmmfin.backtesting.rules import Strategy
from hmmfin.backtesting.run import Run
from hmmfin.backtesting.terms import Model, Settings, Terms
from hmmfin.backtesting.today import Status
from hmmfin.backtesting.trading import Cash, CashUnit
from hmmfin.backtesting.walk import OwnForecaster
from hmmfin.forecasting.one_model import Features
from hmmfin.model import RegimeHMM
from hmmfin.predictive import RISK_LEVELS
from hmmfin.prices import Basket, Prices, Weights
from hmmfin.refits import BarCount


def backtest(
    prices: Prices | Basket,
    *,
    model: Model | None = None,
    forecaster: OwnForecaster | RegimeHMM | None = None,
    strategy: Strategy | Mapping[str, Any] | str | None = None,
    weights: Weights | None = None,
    cost_bps: float = 5,
    delay: int = 1,
    cash: Cash = None,
    cash_unit: CashUnit = None,
    min_train: BarCount = "auto",
    window: BarCount | None = "auto",
    refit_every: BarCount = "auto",
    features: Features | None = None,
    drivers: Features | None = None,
    regimes_from: Prices | None = None,
    levels: Sequence[float] = RISK_LEVELS,
    bars_per_year: float | None = None,
) -> BacktestResult:
    """Find regimes, forecast risk and trade, at each date from what was known by then.

    Parameters
    ----------
    prices : DataFrame, Series or dict
        One history, or a basket. `Adj Close` is used if there is one, so dividends count.
    model : MarketRegimes, RegimeHMM or JumpModel, optional
        `MarketRegimes()` by default, or `RegimeHMM(2)` if there are `features` or `drivers`. Copies are fitted. A
        `RegimeHMM`'s `"auto"` count is fixed on the first window.
    forecaster : optional
        As in `walk_forward`.
    strategy : str, dict or callable, optional
        By default `"regime_exposure"`: all in when calm, half when unsettled, and out when turbulent. Else another
        name in `STRATEGIES`, one of their classes with settings, a dict of exposures or of weights by regime, or a
        function from the frame of regime probabilities to a position for each row. A function is also given any of
        `labels`, `prices`, `closes`, `weights`, `volatility` and `covariance` that it has a parameter for.
    weights : dict or Series, optional
        A basket's shares of wealth; equal by default.
    cost_bps : float
        The cost of a trade, in basis points of its value.
    delay : int
        With 1, a signal at one close is traded at the next; with 0, at the same close.
    cash : float or Series, optional
        The annual rate that cash earns and borrowing costs. None earns nothing.
    cash_unit : {"decimal", "percent"}, optional
        By default decimals, unless they are implausible as such; then it must be stated.
    min_train, window, refit_every : int or "auto"
        As in `walk_forward`.
    features, drivers : str, Series, DataFrame or a list of them, optional
        What the model observes and what drives its transitions, as in `RegimeForecaster`. Dated outside series are
        cut at each date, like the prices.
    regimes_from : DataFrame or Series, optional
        Other prices, whose real-time regimes are traded on in the place of these prices' own.
    levels : sequence of float
        The confidences of value at risk and expected shortfall.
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
    given = {name: value for name, value in locals().items() if name != "prices"}
    return BacktestResult(Run.of(prices, Terms.of(cast(Settings, given))))


def status(prices: Prices | Basket, **settings: Unpack[Settings]) -> Status:
    """The regime, the risk ahead and the position at the last close: the last row of `backtest`, without the rest.

    Parameters
    ----------
    prices : DataFrame, Series or dict
        One history, or a basket. It may be too short to backtest; one model is then fitted to all of it.
    **settings
        Those of `backtest`. A `model` or `forecaster` that is already fitted, or loaded, answers as it is.

    Returns
    -------
    Status

    Examples
    --------
    >>> import hmmfin as hf
    >>> today = hf.status(hf.sample_prices("sp500"))
    >>> today.regime, today.position
    ('turbulent', 0.0)
    """
    today = lazy_status(prices, settings)
    _ = today.position, today.var_99  # Whatever is wrong is raised here, and not when the answer is first read.
    return today


def lazy_status(prices: Prices | Basket, settings: Mapping[str, Any]) -> Status:
    """`status`, fitting the regime model and the forecaster only once an answer needs them."""
    return Status(Run.of(prices, terms_of(settings), as_fitted=True))


def terms_of(settings: Mapping[str, Any]) -> Terms:
    """Check some of `backtest`'s settings, and fill in the rest."""
    bound = inspect.signature(backtest).bind_partial(**settings)
    bound.apply_defaults()
    return Terms.of(cast(Settings, bound.arguments))
