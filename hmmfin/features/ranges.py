"""Features of the whole bar: open, high, low and volume."""

import numpy as np
import pandas as pd

from hmmfin.errors import DataError
from hmmfin.features.closes import returns_of, root_mean
from hmmfin.features.feature import feature
from hmmfin.prices import informative_opens, sound_bars


@feature
def parkinson_variance(prices: pd.DataFrame) -> pd.Series:
    """Each bar's variance from its high and low (Parkinson, 1980); NaN where they are absent or unsound.

    Examples
    --------
    >>> from hmmfin import sample_prices
    >>> print(parkinson_variance(sample_prices()).idxmax().date())
    2008-11-13
    """
    return _parkinson(prices).rename("parkinson_variance")


@feature
def garman_klass_variance(prices: pd.DataFrame) -> pd.Series:
    """Each bar's variance from open to close (Garman and Klass, 1980); NaN where the bar is incomplete or unsound.

    It leaves out the move since the last close, which is `overnight_gap`.

    Examples
    --------
    >>> from hmmfin import sample_prices
    >>> print(garman_klass_variance(sample_prices()).idxmax().date())
    2008-10-10
    """
    return _garman_klass(prices).rename("garman_klass_variance")


@feature
def parkinson_volatility(prices: pd.DataFrame, window: int = 21) -> pd.Series:
    """The root mean `parkinson_variance` of `window` bars; an unsound bar gives its squared return.

    Examples
    --------
    >>> from hmmfin import sample_prices
    >>> print(parkinson_volatility(sample_prices()).idxmax().year)
    2008
    """
    return root_mean(_parkinson(prices).fillna(returns_of(prices) ** 2), window).rename("parkinson_volatility")


@feature
def garman_klass_volatility(prices: pd.DataFrame, window: int = 21) -> pd.Series:
    """The root mean `garman_klass_variance` of `window` bars; an unsound bar gives its squared return.

    Examples
    --------
    >>> from hmmfin import sample_prices
    >>> print(garman_klass_volatility(sample_prices()).idxmax().year)
    2008
    """
    return root_mean(_garman_klass(prices).fillna(returns_of(prices) ** 2), window).rename("garman_klass_volatility")


@feature
def log_range(prices: pd.DataFrame) -> pd.Series:
    """The log of `log(High / Low)`: a nearly Gaussian measure of one bar's volatility.

    An unsound bar gets the range that a random walk would have at the volatility of the last few closes.

    Examples
    --------
    >>> from hmmfin import sample_prices
    >>> print(log_range(sample_prices()).mean().round(1))
    -4.5
    """
    from_closes = np.sqrt(8 / np.pi * (returns_of(prices) ** 2).ewm(span=3).mean())
    # While prices stand still, that volatility decays without end and its log would run away.
    spans = _span(prices).fillna(from_closes.where(returns_of(prices) != 0))
    return np.log(spans).rename("log_range")


@feature
def overnight_gap(prices: pd.DataFrame) -> pd.Series:
    """The log of the open over the last close; NaN where opens are absent or only repeat a close.

    Examples
    --------
    >>> from hmmfin import sample_prices
    >>> print(overnight_gap(sample_prices("ibm")).idxmin().date())
    2000-10-18
    """
    opens = _field(prices, "Open").where(informative_opens(prices))
    return np.log(opens / prices["Close"].shift()).iloc[1:].rename("overnight_gap")


@feature
def fractional_ohlc(prices: pd.DataFrame) -> pd.DataFrame:
    """Hassan's triple: close less open, high less open, and open less low, each as a fraction of the open.

    An unsound bar is taken to run straight from the last close to its own.

    Examples
    --------
    >>> from hmmfin import sample_prices
    >>> fractional_ohlc(sample_prices("ibm")).iloc[0].round(3).to_dict()
    {'fractional_change': 0.026, 'fractional_high': 0.049, 'fractional_low': 0.01}
    """
    close, whole = prices["Close"], sound_bars(prices) & _field(prices, "Open").notna()
    open_ = _field(prices, "Open").where(whole, close.shift())
    high = _field(prices, "High").where(whole, np.maximum(open_, close))
    low = _field(prices, "Low").where(whole, np.minimum(open_, close))
    moves = {"fractional_change": close - open_, "fractional_high": high - open_, "fractional_low": open_ - low}
    return pd.DataFrame(moves).div(open_, axis=0).iloc[1:]


@feature
def volume_change(prices: pd.DataFrame) -> pd.Series:
    """The log of volume over the bar before; NaN where either had none.

    Examples
    --------
    >>> from hmmfin import sample_prices
    >>> print(volume_change(sample_prices()).iloc[0].round(3))
    -0.124
    """
    if "Volume" not in prices:
        raise DataError("The feature volume_change needs a Volume column, and these prices have none.")
    return np.log(prices["Volume"].where(prices["Volume"] > 0)).diff().iloc[1:].rename("volume_change")


def _field(prices: pd.DataFrame, name: str) -> pd.Series:
    return prices.reindex(columns=[name])[name]


def _span(prices: pd.DataFrame) -> pd.Series:
    return np.log((_field(prices, "High") / _field(prices, "Low")).where(sound_bars(prices))).iloc[1:]


def _parkinson(prices: pd.DataFrame) -> pd.Series:
    return _span(prices) ** 2 / (4 * np.log(2))


def _garman_klass(prices: pd.DataFrame) -> pd.Series:
    body = np.log((prices["Close"] / _field(prices, "Open")).where(sound_bars(prices))).iloc[1:]
    return (_span(prices) ** 2 / 2 - (2 * np.log(2) - 1) * body**2).where(lambda variance: variance > 0)
