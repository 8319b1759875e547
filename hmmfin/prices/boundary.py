"""The one way in for prices, whatever shape they come in."""

from collections.abc import Hashable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from hmmfin.errors import DataError
from hmmfin.prices.bars import FIELDS
from hmmfin.prices.checks import Finding, Screened, listing, mixed_bars, warn_of
from hmmfin.prices.reading.histories import Histories, ReadOptions, TableReader, only_history

Prices: TypeAlias = pd.DataFrame | pd.Series
# Keys are tickers, but a mapping's key type admits no subtypes.
Basket: TypeAlias = Mapping[Any, Prices | DataError] | pd.DataFrame


def histories_of(prices: object) -> tuple[Histories, list[Finding]]:
    """Each ticker's history under the standard column names, not yet adjusted, and a word on each row left out."""
    if isinstance(prices, DataError):
        raise prices
    if isinstance(prices, pd.Series):
        prices = prices.to_frame("Close")
    if not isinstance(prices, pd.DataFrame):
        raise DataError(
            f"Prices must be a DataFrame or a Series with dates, not a {type(prices).__name__}. "
            "read_prices reads a file, and download_prices a ticker."
        )
    if _is_tidy(prices):
        return {"": prices.copy()}, []
    table = prices.to_timestamp() if isinstance(prices.index, pd.PeriodIndex) else prices
    if not isinstance(table.index, pd.DatetimeIndex | pd.RangeIndex):
        table = table.reset_index(allow_duplicates=True)
    reader = TableReader(table, ReadOptions())
    histories = reader.histories()
    for history in histories.values():
        if isinstance(history, pd.DataFrame):
            history.attrs = prices.attrs
    return histories, reader.notes


def _is_tidy(prices: pd.DataFrame) -> bool:
    """Whether the parser would change nothing."""
    names, index = list(prices.columns), prices.index
    if "Close" not in names or names != [name for name in FIELDS if name in names]:
        return False
    if not (isinstance(index, pd.DatetimeIndex) and len(index) and index.is_monotonic_increasing and index.is_unique):
        return False
    return set(prices.dtypes) == {np.dtype(float)} and bool(np.isfinite(prices.to_numpy()).all())


def tidy(prices: object) -> tuple[pd.DataFrame, list[Finding]]:
    """The same for prices that must be one history."""
    histories, notes = histories_of(prices)
    return only_history(histories), notes


def split_tickers(prices: Basket | Prices) -> dict[Hashable, Prices | DataError]:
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
    histories, notes = histories_of(prices)
    warn_of(notes)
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


def as_prices(prices: Prices, *, check: bool = True) -> pd.DataFrame:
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
        Prices are adjusted where the input has an `Adj Close`. Rows without a close, and interpolated ones, are left
        out. A bad tick has the close before it and no range, once the bar that comes back is there to reveal it.

    Examples
    --------
    >>> from hmmfin import sample_prices
    >>> list(as_prices(sample_prices("ibm")))
    ['Open', 'High', 'Low', 'Close', 'Volume']
    """
    usable, findings = usable_prices(prices, check)
    if check:
        warn_of(findings)
    return usable


def usable_prices(prices: object, check: bool = True) -> tuple[pd.DataFrame, list[Finding]]:
    """What `as_prices` returns, and what it would warn of."""
    history, notes = tidy(prices)
    adjusted = adjust(history)
    close = adjusted["Close"].to_numpy()
    if (close <= 0).any():
        raise DataError(
            f"The close is zero or negative on {listing(adjusted.index[close <= 0])}, so it has no log return. "
            "Correct or remove those rows. Returns and interest rates go to RegimeHMM.fit as they are, and to the "
            "commands with --values."
        )
    screened = Screened(adjusted)
    if mixed := mixed_bars(screened.usable.index):
        raise DataError(mixed[0].message)
    return screened.usable, [*notes, *screened.findings()] if check else []


def reported_ticks(prices: Prices) -> pd.DataFrame:
    """The rows that `as_prices` mends as bad ticks, as they were reported.

    Parameters
    ----------
    prices : DataFrame or Series
        The prices as given, since those that `as_prices` returns have no ticks left.

    Returns
    -------
    DataFrame
        Adjusted, with the columns of `as_prices`. A tick is one to three rows, and nobody knew it for one until the
        bar after its last.
    """
    return Screened(adjust(tidy(prices)[0])).ticks


def quoted_closes(prices: Prices) -> pd.Series:
    """The closes as the source quotes them, before `Adj Close` takes their place.

    Parameters
    ----------
    prices : DataFrame or Series
        The prices as given.

    Returns
    -------
    Series
        On ascending dates.
    """
    history = tidy(prices)[0]
    return history["Close" if "Close" in history else "Adj Close"]


def check_prices(prices: Prices) -> pd.DataFrame:
    """List what looks wrong in a price history, and what is done about it.

    Parameters
    ----------
    prices : DataFrame or Series
        As for `as_prices`.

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
    findings = pd.DataFrame([*notes, *Screened(adjust(history)).findings()], columns=Finding._fields)
    return findings[["kind", "first", "last", "bars", "message"]].sort_values("first", kind="stable", ignore_index=True)
