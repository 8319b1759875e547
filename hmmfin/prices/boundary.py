"""The one way in for prices, whatever shape they come in."""

from typing import Any

import pandas as pd

from hmmfin.errors import DataError
from hmmfin.prices.checks import Finding, find_faults, label, listing, warn

FIELDS = ["Open", "High", "Low", "Close", "Adj Close", "Volume"]


def tidy(prices: Any) -> pd.DataFrame:
    if isinstance(prices, pd.Series):
        prices = prices.to_frame("Close")
    if not isinstance(prices, pd.DataFrame) or not isinstance(prices.index, pd.DatetimeIndex):
        raise DataError("Prices must be a DataFrame or Series indexed by date.")
    frame = prices.set_axis([str(name).title() for name in prices.columns.get_level_values(0)], axis=1)
    if frame.shape[1] == 1:
        frame.columns = ["Close"]
    if frame.columns.has_duplicates or not {"Close", "Adj Close"} & set(frame):
        raise DataError("Prices need one Close column.")
    frame = frame[[name for name in FIELDS if name in frame]].astype(float).dropna(how="all").sort_index()
    if frame.index.has_duplicates:
        raise DataError(f"Two closes on {label(frame.index[frame.index.duplicated()][0])}.")
    return frame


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
    adjusted = adjust(tidy(prices))
    close = adjusted["Close"]
    if (close <= 0).any():
        raise DataError(
            f"The close is zero or negative on {listing(close.index[close <= 0])}, so it has no log return. "
            "Correct or remove those rows. Returns and interest rates go to RegimeHMM.fit as they are."
        )
    if check:
        warn(find_faults(adjusted))
    return adjusted[close.notna()]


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
    findings = sorted(find_faults(adjust(tidy(prices))), key=lambda finding: finding.first)
    return pd.DataFrame(findings, columns=Finding._fields)
