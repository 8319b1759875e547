"""One request to Yahoo through yfinance: finished bars, or an error that names the cause."""

import re
import threading
from collections.abc import Mapping
from time import sleep
from typing import Any

import pandas as pd

from hmmfin.errors import DataError
from hmmfin.prices.bars import FIELDS

INTERVALS = {
    **{f"{minutes}m": pd.DateOffset(minutes=minutes) for minutes in (1, 2, 5, 15, 30, 60, 90)},
    "1h": pd.DateOffset(hours=1),
    "1d": pd.DateOffset(days=1),
    "1wk": pd.DateOffset(weeks=1),
    "1mo": pd.DateOffset(months=1),
    "3mo": pd.DateOffset(months=3),
}
_PAUSES = (1, 2)  # Seconds before each retry.
_QUOTE_DELAY = pd.Timedelta(minutes=30)  # Closing auctions, and exchanges that Yahoo shows late.
_settings = threading.Lock()


def is_intraday(interval: str) -> bool:
    return interval[-1] in "mh"


def fetch(ticker: str, interval: str, dates: Mapping[str, Any], now: pd.Timestamp, retry: bool) -> pd.DataFrame:
    """The finished bars of one reply, in the exchange's time zone, with `Adj Close` allowing for dividends."""
    for pause in (*(_PAUSES if retry else ()), None):
        try:
            bars, metadata = _history(ticker, interval, dates)
            break
        except Exception as error:  # A malformed reply raises anything, down to a bare KeyError.
            cause, passing = _cause(error)
            if pause is None or not passing:
                raise DataError(cause) from error
            sleep(pause)
    if bars["Close"].isna().all():
        raise DataError("Yahoo's reply is empty: it has no prices for these dates.")
    bars = _with_dividends(_finished(bars, interval, metadata, now))[list(FIELDS)].astype(float)
    return bars.set_axis(pd.DatetimeIndex(bars.index, freq=None).as_unit("us")).dropna(subset="Close")


def _history(ticker: str, interval: str, dates: Mapping[str, Any]) -> tuple[pd.DataFrame, Mapping[str, Any]]:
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
            return bars, security.get_history_metadata()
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
        return "Yahoo's rate limit was reached (HTTP 429, too many requests). Wait some minutes.", True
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
    finished = bars.index.tz_localize(None) + INTERVALS[interval] <= now.tz_convert(last.tz).tz_localize(None)
    if isinstance(opened, pd.Timestamp) and isinstance(closed, pd.Timestamp):
        if is_intraday(interval) and opened <= last < now < closed:
            finished[-1] = False  # However old it looks, since quotes may be delayed.
        elif last.date() == closed.date() and closed + _QUOTE_DELAY <= now and interval == "1d":
            finished[-1] = True
    return bars[finished]


def _with_dividends(bars: pd.DataFrame) -> pd.DataFrame:
    """Where Yahoo sends no adjusted series, as for intraday bars, yfinance copies the close. Adjust as Yahoo would."""
    if not bars["Adj Close"].equals(bars["Close"]):
        return bars
    paid = bars.reindex(columns=["Dividends", "Capital Gains"]).sum(axis=1)
    kept = (1 - paid.shift(-1, fill_value=0) / bars["Close"].ffill()).fillna(1)
    return bars.assign(**{"Adj Close": bars["Close"] * kept[::-1].cumprod()})
