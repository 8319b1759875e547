"""Prices from Yahoo, through a cache on disk."""

import json
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd
from platformdirs import user_cache_path

from hmmfin.atomic import write_atomically
from hmmfin.errors import DataError
from hmmfin.prices.bars import DAY, FIELDS
from hmmfin.prices.boundary import adjust
from hmmfin.prices.calendars import as_moment
from hmmfin.prices.checks import Finding, Screened, warn_of
from hmmfin.prices.yahoo import INTERVALS, fetch, is_intraday
from hmmfin.spelling import spell_date

_FRESH_FOR = pd.Timedelta(hours=1)


def download_prices(
    ticker: str, start: Any = None, end: Any = None, *, interval: str = "1d", refresh: bool = False
) -> pd.DataFrame:
    """Download a ticker's finished bars from Yahoo, whose data is for personal use.

    A copy in the user's cache folder answers reruns for an hour. When Yahoo cannot be reached, an older
    copy is used and a `DataWarning` gives its age; with no copy, a `DataError` names the cause.

    Parameters
    ----------
    ticker : str
        As Yahoo spells it: "SPY", "^GSPC", "SAP.DE", "BTC-USD".
    start, end : str or date, optional
        In the exchange's time. As in yfinance, `end` itself is left out. The default is all that Yahoo has.
    interval : {"1d", "1wk", "1mo", "3mo", "1h", "90m", "60m", "30m", "15m", "5m", "2m", "1m"}
    refresh : bool
        Ask Yahoo whatever the cache holds.

    Returns
    -------
    DataFrame
        `Open, High, Low, Close, Adj Close, Volume`, where `Adj Close` allows for dividends. Intraday bars carry
        the exchange's time zone, and longer ones plain dates.

    Examples
    --------
    >>> prices = download_prices("SPY", start="2010-01-01")  # doctest: +SKIP
    """
    if not isinstance(ticker, str) or not 0 < len(ticker.strip()) <= 40 or set(ticker.strip()) & set(" ,/?#"):
        raise DataError(f"download_prices takes one ticker, such as 'SPY', not {ticker!r}.")
    if interval not in INTERVALS:
        raise DataError(f"There is no interval {interval!r}. Choose from {', '.join(INTERVALS)}.")
    ticker, start, end = ticker.strip().upper(), start and as_moment(start, "start"), end and as_moment(end, "end")
    if start and end and start.date() > end.date():
        raise DataError(f"start ({spell_date(start)}) is after end ({spell_date(end)}).")
    try:
        bars, notes = _cached_or_fetched(ticker, interval, start, end, refresh)
    except DataError as error:
        raise DataError(f"Cannot download {ticker}: {error}") from error.__cause__
    times = bars.index
    prices = bars[(times >= _in_zone(start, times, times.min())) & (times < _in_zone(end, times, times.max() + DAY))]
    if prices.empty:
        span = f"; its history runs from {spell_date(times[0])} to {spell_date(times[-1])}" if len(times) else ""
        raise DataError(" ".join([f"{ticker} has no finished bar in the dates asked for{span}.", *notes]))
    prices = (prices if is_intraday(interval) else prices.tz_localize(None)).rename_axis("Date")
    warn_of([*(Finding("cache", note) for note in notes), *Screened(adjust(prices)).findings()])
    return prices


def _now() -> pd.Timestamp:
    return pd.Timestamp.now("UTC")


def _in_zone(moment: pd.Timestamp | None, times: pd.DatetimeIndex, default: pd.Timestamp) -> pd.Timestamp:
    if moment is None:
        return default
    return moment if moment.tz else moment.tz_localize(times.tz, ambiguous=True, nonexistent="shift_forward")


def _cached_or_fetched(
    ticker: str, interval: str, start: pd.Timestamp | None, end: pd.Timestamp | None, refresh: bool
) -> tuple[pd.DataFrame, list[str]]:
    """Each file holds one whole reply, so rows adjusted on different days never meet."""
    # Daily and longer bars come as the full history, whatever the dates. Intraday, Yahoo limits each request.
    dates: dict[str, Any] = {"start": "1900-01-01"}
    name = f"{ticker} {interval}"
    if is_intraday(interval):
        dates = {"start": start, "end": end} if start else {"period": "max"}
        name += f" {start} {end}" if start else ""
    path = user_cache_path("hmmfin") / "yahoo" / f"{quote(name, safe='')}.json"
    now = _now()
    cached, fetched = (None, now) if refresh else _load(path, now)
    if cached is not None:
        recent = fetched <= now < min(fetched + _FRESH_FOR, fetched + INTERVALS[interval])
        if recent or (end and _in_zone(end, cached.index, end) <= cached.index.max()):
            return cached, []
    try:
        bars = fetch(ticker, interval, dates, now, retry=cached is None)
    except DataError as error:
        if cached is None:
            raise
        return cached, [f"{error} Using a stale copy of {ticker} from the cache, made on {fetched:%Y-%m-%d %H:%M} UTC."]
    try:
        _save(path, bars, now)
    except OSError as error:
        return bars, [f"The download could not be cached in {path.parent}: {error.strerror}."]
    return bars, []


def _save(path: Path, bars: pd.DataFrame, now: pd.Timestamp) -> None:
    record = {
        "fetched": now.isoformat(),
        "zone": str(bars.index.tz),
        "times": bars.index.as_unit("s").asi8.tolist(),
        "bars": bars.to_numpy().tolist(),
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, json.dumps(record))


def _load(path: Path, now: pd.Timestamp) -> tuple[pd.DataFrame | None, pd.Timestamp]:
    try:
        record = json.loads(path.read_bytes())
        times = pd.to_datetime(record["times"], unit="s", utc=True).tz_convert(record["zone"]).as_unit("us")
        return pd.DataFrame(record["bars"], times, list(FIELDS), dtype=float), pd.Timestamp(record["fetched"])
    except (OSError, ValueError, KeyError, TypeError):
        return None, now  # A missing or damaged copy is downloaded again.
