"""The one way in for prices, whatever shape they come in."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from hmmfin.errors import DataError
from hmmfin.prices.checks import Finding, find_faults, listing, warn
from hmmfin.prices.reading.columns import FIELDS
from hmmfin.prices.reading.histories import Histories, Options, Splitter, only_history


def _split(prices: Any) -> tuple[Histories, list[Finding]]:
    if isinstance(prices, DataError):
        raise prices
    if isinstance(prices, pd.Series):
        prices = prices.to_frame("Close")
    if not isinstance(prices, pd.DataFrame):
        raise DataError(
            f"Prices must be a DataFrame or a Series with dates, not a {type(prices).__name__}. "
            "read_prices reads a file, and download_prices a ticker."
        )
    if isinstance(prices.index, pd.PeriodIndex):
        prices = prices.to_timestamp()
    if not isinstance(prices.index, pd.DatetimeIndex | pd.RangeIndex):
        prices = prices.reset_index(allow_duplicates=True)
    splitter = Splitter(prices, Options())
    return splitter.histories(), splitter.notes


def tidy(prices: Any) -> tuple[pd.DataFrame, list[Finding]]:
    """One history under the standard column names, not yet adjusted, and a word on each row left out."""
    histories, notes = _split(prices)
    return only_history(histories), notes


def split_tickers(prices: Any) -> dict[Any, Any]:
    """Take many tickers' prices apart, in their order.

    Parameters
    ----------
    prices : dict or DataFrame
        Prices by ticker, a column of closes for each ticker, a long frame with a ticker column, or several
        tickers as `yfinance.download` returns them.

    Returns
    -------
    dict
        Each ticker's prices, for `as_prices`. A ticker that cannot be read has its `DataError` instead, which
        `as_prices` raises, so that one bad ticker does not lose the rest.

    Examples
    --------
    >>> wide = pd.DataFrame({"A": [10, 11], "B": [None, 21]}, pd.date_range("2024-01-02", periods=2))
    >>> {ticker: len(prices) for ticker, prices in split_tickers(wide).items()}
    {'A': 2, 'B': 1}
    """
    if isinstance(prices, Mapping):
        return dict(prices)
    histories, notes = _split(prices)
    warn(notes)
    lone = str(prices.name or "prices") if isinstance(prices, pd.Series) else "prices"
    return {ticker or lone: history for ticker, history in histories.items()}


def adjust(prices: pd.DataFrame) -> pd.DataFrame:
    """Put `Adj Close` in the place of `Close`, and scale the rest of each bar alike."""
    if "Adj Close" not in prices:
        return prices
    factor = prices["Adj Close"] / prices["Close"].where(prices["Close"] > 0) if "Close" in prices else 1.0
    scaled = {name: prices[name] * factor for name in ("Open", "High", "Low") if name in prices}
    adjusted = prices.assign(**scaled, Close=prices["Adj Close"])
    return adjusted[[name for name in FIELDS if name in adjusted and name != "Adj Close"]]


def as_prices(prices: Any, *, check: bool = True) -> pd.DataFrame:
    """Bring prices into the form that the rest of the package computes on.

    Parameters
    ----------
    prices : DataFrame or Series
        Bars, closes alone, or one ticker as `yfinance.download` returns it.
    check : bool
        Whether to raise the findings of `check_prices` as one `DataWarning`.

    Returns
    -------
    DataFrame
        A positive `Close`, and whichever of `Open, High, Low, Volume` exist, as floats on ascending dates.
        Prices are adjusted where the input has an `Adj Close`. Rows without a close are left out.

    Examples
    --------
    >>> from hmmfin import sample_prices
    >>> list(as_prices(sample_prices("ibm")))
    ['Open', 'High', 'Low', 'Close', 'Volume']
    """
    usable, findings = usable_prices(prices, check)
    if check:
        warn(findings)
    return usable


def usable_prices(prices: Any, check: bool = True) -> tuple[pd.DataFrame, list[Finding]]:
    """What `as_prices` returns, and what it would warn of."""
    history, notes = tidy(prices)
    adjusted = adjust(history)
    close = adjusted["Close"]
    if (close <= 0).any():
        raise DataError(
            f"The close is zero or negative on {listing(close.index[close <= 0])}, so it has no log return. "
            "Correct or remove those rows. Returns and interest rates go to RegimeHMM.fit as they are."
        )
    return adjusted[close.notna()], [*notes, *find_faults(adjusted)] if check else []


def check_prices(prices: Any) -> pd.DataFrame:
    """List what looks wrong in a price history. Nothing is repaired.

    Returns
    -------
    DataFrame
        A row for each finding, earliest first: its `kind`, its `first` and `last` date, the number of
        `bars` it concerns and a `message`.

    Examples
    --------
    >>> from hmmfin import sample_prices
    >>> check_prices(sample_prices("aapl"))[["kind", "first"]]
               kind      first
    0  suspect move 2000-09-29
    """
    history, notes = tidy(prices)
    findings = pd.DataFrame([*notes, *find_faults(adjust(history))], columns=Finding._fields)
    return findings[["kind", "first", "last", "bars", "message"]].sort_values("first", kind="stable", ignore_index=True)
