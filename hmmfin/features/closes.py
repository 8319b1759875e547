"""Features that need only closes."""

from numbers import Integral

import numpy as np
import pandas as pd

from hmmfin.errors import DataError
from hmmfin.features.feature import feature
from hmmfin.prices import Basket, Prices, as_basket, as_prices, is_basket


def log_returns(prices: Prices | Basket) -> pd.Series | pd.DataFrame:
    """Log returns of the (adjusted) close, as decimals, without the first row.

    Doubtful prices raise a `DataWarning`, and a price that is not positive a `DataError`.

    Parameters
    ----------
    prices : DataFrame, Series or dict
        One history, as for `hmmfin.prices.as_prices`, or a basket, as for `hmmfin.prices.as_basket`.

    Returns
    -------
    Series or DataFrame
        For a basket, a column for each asset, on their common dates.

    Examples
    --------
    >>> from hmmfin import sample_prices
    >>> log_returns(sample_prices()).head(2).round(4).tolist()
    [0.0135, 0.0219]
    """
    if is_basket(prices):
        return pd.DataFrame({asset: returns_of(bars) for asset, bars in as_basket(prices).items()})
    return returns_of(as_prices(prices))


@feature
def simple_returns(prices: pd.DataFrame) -> pd.Series:
    """The close over the one before, less 1.

    Examples
    --------
    >>> from hmmfin import sample_prices
    >>> simple_returns(sample_prices()).head(2).round(4).tolist()
    [0.0136, 0.0221]
    """
    return np.expm1(returns_of(prices)).rename("simple_return")


@feature
def realised_volatility(prices: pd.DataFrame, window: int = 21) -> pd.Series:
    """The root mean square of the last `window` log returns.

    Examples
    --------
    >>> from hmmfin import sample_prices
    >>> print(realised_volatility(sample_prices()).idxmax().date())
    2008-10-28
    """
    return root_mean(returns_of(prices) ** 2, window).rename("realised_volatility")


@feature
def ewma_volatility(prices: pd.DataFrame, window: int = 32) -> pd.Series:
    """Volatility from squared log returns whose weights fall by `1 - 2 / (window + 1)` a bar.

    The default is RiskMetrics' daily decay of 0.94.

    Examples
    --------
    >>> from hmmfin import sample_prices
    >>> print(ewma_volatility(sample_prices()).max().round(2))
    0.05
    """
    squares = returns_of(prices) ** 2
    return np.sqrt(squares.ewm(span=counted(window), min_periods=window).mean()).rename("ewma_volatility")


@feature
def downside_deviation(prices: pd.DataFrame, window: int = 21) -> pd.Series:
    """The root mean square of the last `window` log returns, counting gains as zero.

    Examples
    --------
    >>> from hmmfin import sample_prices
    >>> print(downside_deviation(sample_prices()).idxmax().year)
    2008
    """
    return root_mean(returns_of(prices).clip(upper=0) ** 2, window).rename("downside_deviation")


@feature
def momentum(prices: pd.DataFrame, window: int = 63) -> pd.Series:
    """The log return over the last `window` bars.

    Examples
    --------
    >>> from hmmfin import sample_prices
    >>> print(momentum(sample_prices(), 252).idxmin().date())
    2009-03-05
    """
    return np.log(prices["Close"]).diff(counted(window)).iloc[1:].rename("momentum")


@feature
def drawdown(prices: pd.DataFrame) -> pd.Series:
    """The fall from the highest close so far: 0 at a peak, -0.5 at half of it.

    Examples
    --------
    >>> from hmmfin import sample_prices
    >>> print(drawdown(sample_prices()).min().round(3))
    -0.568
    """
    close = prices["Close"]
    return (close / close.cummax() - 1).iloc[1:].rename("drawdown")


@feature
def direction(prices: pd.DataFrame) -> pd.Series:
    """The symbol 1 where the close rose and 0 where it did not, for a categorical model.

    Examples
    --------
    >>> from hmmfin import sample_prices
    >>> direction(sample_prices()).head(4).tolist()
    [1, 1, 0, 1]
    """
    return (returns_of(prices) > 0).astype(int).rename("direction")


@feature
def quantile_symbols(prices: pd.DataFrame, n_symbols: int = 5) -> pd.Series:
    """Each return's quantile among the returns so far, as a symbol from 0 (lowest) to `n_symbols - 1`.

    The first symbol comes once there are four returns for each. To learn the quantiles once, on
    training data, use `PriceFeatures(n_symbols=...)`.

    Examples
    --------
    >>> from hmmfin import sample_prices
    >>> print(quantile_symbols(sample_prices())["2008-10-15"])
    0.0
    """
    so_far = returns_of(prices).expanding(4 * counted(n_symbols))
    return ((so_far.rank(method="min") - 1) * n_symbols // so_far.count()).rename("quantile_symbols")


def returns_of(bars: pd.DataFrame) -> pd.Series:
    """Log returns of prices that have passed the boundary."""
    if len(bars) < 2:
        raise DataError(f"A return takes at least 2 prices, and there is only {len(bars)}.")
    return np.log(bars["Close"]).diff().iloc[1:].rename("log_return")


def root_mean(variances: pd.Series, window: int) -> pd.Series:
    # A running sum can end a hair below zero.
    return np.sqrt(variances.rolling(counted(window)).mean().clip(lower=0))


def counted(number: int) -> int:
    if not isinstance(number, Integral) or number < 1:
        raise ValueError(f"A window or a number of symbols must be a whole number from 1 up, not {number!r}.")
    return number
