"""Asking Yahoo through yfinance: finished bars, or an error that names the cause."""

import re
import threading
from collections.abc import Mapping
from contextlib import suppress
from time import sleep
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from hmmfin.errors import DataError
from hmmfin.prices.bars import DAY, FIELDS

if TYPE_CHECKING:
    from yfinance import Ticker

# What is asked of Yahoo. Its own weekly and longer bars are not adjusted reliably, so they are made from days.
BAR_LENGTHS = {
    **{f"{minutes}m": pd.Timedelta(minutes=minutes) for minutes in (1, 2, 5, 15, 30, 60, 90)},
    "1h": pd.Timedelta(hours=1),
    "1d": DAY,
}
RATE_LIMIT = "Yahoo's rate limit was reached (HTTP 429, too many requests). Wait some minutes."
_SUBUNITS = {"GBp": "GBP", "GBX": "GBP", "ZAc": "ZAR", "ILA": "ILS"}  # Each is a hundredth.
_PAUSES = (1, 2)  # Seconds before each retry.
_QUOTE_DELAY = pd.Timedelta(minutes=30)  # Closing auctions, and exchanges that Yahoo shows late.
_settings = threading.Lock()


def is_intraday(interval: str) -> bool:
    return interval[-1] in "mh"


def fetch(ticker: str, interval: str, dates: Mapping[str, Any], now: pd.Timestamp, retry: bool) -> pd.DataFrame:
    """The finished bars, in the exchange's time zone, with `Adj Close` allowing for dividends."""
    for pause in (*(_PAUSES if retry else ()), None):
        try:
            bars, metadata = _history(ticker, interval, dates, now)
            break
        except Exception as error:  # A malformed reply raises anything, down to a bare KeyError.
            cause, passing = _cause(error)
            if pause is None or not passing:
                raise DataError(cause) from error
            sleep(pause)
    if bars["Close"].isna().all():
        raise DataError("Yahoo's reply is empty: it has no prices for these dates.")
    bars = _finished(bars, interval, metadata, now)[list(FIELDS)].astype(float)
    return bars.set_axis(pd.DatetimeIndex(bars.index, freq=None).as_unit("us")).dropna(subset="Close")


def _history(
    ticker: str, interval: str, dates: Mapping[str, Any], now: pd.Timestamp
) -> tuple[pd.DataFrame, Mapping[str, Any]]:
    import yfinance

    # By default yfinance turns failures into empty tables. The switch is process-wide, so it is put back.
    with _settings:
        hidden, yfinance.config.debug.hide_exceptions = yfinance.config.debug.hide_exceptions, False
        try:
            security = yfinance.Ticker(ticker)
            try:
                bars = security.history(interval=interval, auto_adjust=False, **dates)
            except yfinance.exceptions.YFTzMissingError:
                security.history(period="1mo")  # This request reports Yahoo's own reason.
                raise
            metadata = security.get_history_metadata()
            # Yahoo refuses over a century in one request, and "max" means 99 years. A few indices are older.
            if len(bars) and bars.index[0].year <= now.year - 98:
                with suppress(yfinance.exceptions.YFPricesMissingError):
                    older = security.history(start="1900-01-01", end=bars.index[0], auto_adjust=False)
                    bars = pd.concat([older[older.index < bars.index[0]], bars])
            return _with_dividends(bars, security, metadata.get("currency")), metadata
        except Exception:
            yfinance.data.YfData().cache_get.cache_clear()  # It remembers error pages too.
            raise
        finally:
            yfinance.config.debug.hide_exceptions = hidden


def _cause(error: Exception) -> tuple[str, bool]:
    """What went wrong, and whether trying again can help."""
    from yfinance import exceptions

    status = getattr(getattr(error, "response", None), "status_code", None)
    reason = str(getattr(error, "yahoo_reason", None) or "")
    if isinstance(error, exceptions.YFRateLimitError) or status == 429:
        return RATE_LIMIT, True
    if isinstance(error, ValueError) and str(error).startswith("Invalid ISIN"):
        return "The ISIN is unknown to Yahoo. Check it, or use Yahoo's ticker, such as SAP.DE.", False
    if isinstance(error, exceptions.YFTzMissingError) or status == 404 or re.search("delisted|not found", reason, re.I):
        return "The ticker is unknown to Yahoo, or delisted. Use Yahoo's spelling, such as ^GSPC or SAP.DE.", False
    if isinstance(error, exceptions.YFPricesMissingError) and not re.search(
        "server|internal|status_code", str(error), re.I
    ):
        return f"Yahoo's reply is empty: {reason.rstrip('.') or 'it has no prices for these dates'}.", False
    if isinstance(error, OSError) and not isinstance(error, ValueError) and not status:
        return f"There is no network connection to Yahoo ({type(error).__name__}).", True
    if getattr(error, "doc", None) == "" or (isinstance(error, KeyError) and error.args == ("timestamp",)):
        return "Yahoo's reply is empty. Try again later.", True
    return "Yahoo answered with a server error or a malformed reply. Try again later.", True


def _finished(bars: pd.DataFrame, interval: str, metadata: Mapping[str, Any], now: pd.Timestamp) -> pd.DataFrame:
    session = (metadata.get("currentTradingPeriod") or {}).get("regular", {})
    opened, closed = session.get("start"), session.get("end")
    last = bars.index[-1]
    finished = bars.index.tz_localize(None) + BAR_LENGTHS[interval] <= now.tz_convert(last.tz).tz_localize(None)
    if isinstance(opened, pd.Timestamp) and isinstance(closed, pd.Timestamp):
        if is_intraday(interval) and opened <= last < now < closed:
            finished[-1] = False  # However old it looks, since quotes may be delayed.
        elif last.date() == closed.date() and closed + _QUOTE_DELAY <= now and interval == "1d":
            finished[-1] = True
    return bars[finished]


def _with_dividends(bars: pd.DataFrame, security: "Ticker", currency: str | None) -> pd.DataFrame:
    """Where Yahoo sends no adjusted series, as for intraday bars, yfinance copies the close. Adjust as Yahoo would."""
    paid = bars.reindex(columns=["Dividends", "Capital Gains"]).sum(axis=1)
    if not paid.any() or not bars["Adj Close"].equals(bars["Close"]):
        return bars
    # The bars lose each dividend's currency, which only the list of dividends has.
    listed = pd.DataFrame(security.get_dividends())
    if "currency" in listed:
        rates = {date.date(): _rate(paid_in, currency) for date, paid_in in listed["currency"].items()}
        paid *= [rates.get(date, 1) for date in bars.index.date]
    close = bars["Close"].ffill()
    share, move = paid / close.shift(), close / close.shift() - 1
    # A dividend that the price did not fall by is in some other unit, whatever its label says.
    credible = (share < 1) & (np.abs(move + share) < np.abs(move) + 0.05)
    kept = 1 - share.where(credible, 0).shift(-1, fill_value=0)
    return bars.assign(**{"Adj Close": bars["Close"] * kept[::-1].cumprod()})


def _rate(paid_in: object, quoted_in: str | None) -> float:
    """What turns a dividend into the price's unit: 0, which leaves it out, if that takes an exchange rate."""
    if not (isinstance(paid_in, str) and paid_in and quoted_in):
        return 1
    if _SUBUNITS.get(paid_in, paid_in) != _SUBUNITS.get(quoted_in, quoted_in):
        return 0
    return 100.0 ** ((quoted_in in _SUBUNITS) - (paid_in in _SUBUNITS))
