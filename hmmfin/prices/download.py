"""Prices from Yahoo, through a cache on disk."""

import json
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import pandas as pd
from platformdirs import user_cache_path

from hmmfin.atomic import write_atomically
from hmmfin.errors import DataError
from hmmfin.prices.bars import DAY, FIELDS
from hmmfin.prices.boundary import adjust
from hmmfin.prices.calendars import Moment, as_moment
from hmmfin.prices.checks import Finding, Screened, warn_of
from hmmfin.prices.yahoo import BAR_LENGTHS, fetch, is_intraday
from hmmfin.spelling import spell_date

_FRESH_FOR = pd.Timedelta(hours=1)
_PERIODS = {"1wk": "W", "1mo": "M", "3mo": "Q"}
_INTERVALS = (*BAR_LENGTHS, *_PERIODS)
_JOINS = {"Open": "first", "High": "max", "Low": "min", "Close": "last", "Adj Close": "last", "Volume": "sum"}


class _Reply(NamedTuple):
    bars: pd.DataFrame
    fetched: pd.Timestamp
    notes: tuple[str, ...] = ()


def download_prices(
    ticker: str,
    start: Moment | None = None,
    end: Moment | None = None,
    *,
    interval: str = "1d",
    refresh: bool = False,
    offline: bool = False,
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
        Weeks, months and quarters are made from the daily bars, dated by their first day, and whole before `end`.
    refresh : bool
        Ask Yahoo whatever the cache holds.
    offline : bool
        Never ask Yahoo, and use the cache however old it is.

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
    if interval not in _INTERVALS:
        raise DataError(f"There is no interval {interval!r}. Choose from {', '.join(_INTERVALS)}.")
    ticker = ticker.strip().upper()
    first, stop = (None if date is None else as_moment(date, name) for date, name in ((start, "start"), (end, "end")))
    if first and stop and first.date() > stop.date():
        raise DataError(f"start ({spell_date(first)}) is after end ({spell_date(stop)}).")
    try:
        reply = _cached_or_fetched(ticker, "1d" if interval in _PERIODS else interval, first, stop, refresh, offline)
    except DataError as error:
        raise DataError(f"Cannot download {ticker}: {error}") from error.__cause__
    bars, last_times = _longer_bars(reply, interval) if interval in _PERIODS else (reply.bars, reply.bars.index)
    times = bars.index
    begun = times >= _in_zone(first, times, times.min())
    prices = bars[begun & (last_times < _in_zone(stop, times, last_times.max() + DAY))]
    if prices.empty:
        span = f"; its history runs from {spell_date(times[0])} to {spell_date(times[-1])}" if len(times) else ""
        raise DataError(" ".join([f"{ticker} has no finished bar in the dates asked for{span}.", *reply.notes]))
    prices = (prices if is_intraday(interval) else prices.tz_localize(None)).rename_axis("Date")
    warn_of([*(Finding("cache", note) for note in reply.notes), *Screened(adjust(prices)).findings()])
    return prices


def _longer_bars(reply: _Reply, interval: str) -> tuple[pd.DataFrame, pd.DatetimeIndex]:
    """The periods that were over when Yahoo answered, and the last trading day of each."""
    days = reply.bars.index
    periods = days.tz_localize(None).to_period(_PERIODS[interval])
    bars = reply.bars.assign(last_day=days).groupby(periods).agg({**_JOINS, "last_day": "last"})
    bars = bars[bars.index.end_time < reply.fetched.tz_convert(days.tz).tz_localize(None)]
    first_days = bars.index.start_time.as_unit("us").tz_localize(days.tz, ambiguous=True, nonexistent="shift_forward")
    last_days = pd.DatetimeIndex(bars.pop("last_day"))
    return bars.set_axis(first_days), last_days


def _now() -> pd.Timestamp:
    return pd.Timestamp.now("UTC")


def _in_zone(moment: pd.Timestamp | None, times: pd.DatetimeIndex, default: pd.Timestamp) -> pd.Timestamp:
    if moment is None:
        return default
    return moment if moment.tz else moment.tz_localize(times.tz, ambiguous=True, nonexistent="shift_forward")


def _cached_or_fetched(
    ticker: str, interval: str, start: pd.Timestamp | None, end: pd.Timestamp | None, refresh: bool, offline: bool
) -> _Reply:
    """Each file holds one whole download, so rows adjusted on different days never meet."""
    # Daily bars come as the full history, whatever the dates. Intraday, Yahoo limits each request.
    dates: dict[str, Any] = {"period": "max"}
    name = f"{interval} {ticker}"  # To Windows, a name that starts with CON.DE is a device.
    if is_intraday(interval) and start:
        dates, name = {"start": start, "end": end}, f"{name} {start} {end}"
    path = user_cache_path("hmmfin") / "yahoo" / f"{quote(name, safe='')}.json"
    now = _now()
    cached = None if refresh else _load(path)
    if cached is not None:
        recent = cached.fetched <= now < cached.fetched + min(_FRESH_FOR, BAR_LENGTHS[interval])
        if recent or (end and _in_zone(end, cached.bars.index, end) <= cached.bars.index.max()):
            return cached
    try:
        if offline:
            raise DataError("Yahoo was not asked." if cached else "Yahoo was not asked, and the cache has no copy.")
        bars = fetch(ticker, interval, dates, now, retry=cached is None)
    except DataError as error:
        if cached is None:
            raise
        made = spell_date(cached.fetched.floor("min"))
        return cached._replace(notes=(f"{error} Using a stale copy of {ticker} from the cache, made on {made} UTC.",))
    try:
        _save(path, bars, now)
    except OSError as error:
        return _Reply(bars, now, (f"The download could not be cached in {path.parent}: {error.strerror}.",))
    return _Reply(bars, now)


def _save(path: Path, bars: pd.DataFrame, now: pd.Timestamp) -> None:
    record = {
        "fetched": now.isoformat(),
        "zone": str(bars.index.tz),
        "times": bars.index.as_unit("s").asi8.tolist(),
        "bars": bars.to_numpy().tolist(),
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, json.dumps(record))


def _load(path: Path) -> _Reply | None:
    try:
        record = json.loads(path.read_bytes())
        times = pd.to_datetime(record["times"], unit="s", utc=True).tz_convert(record["zone"]).as_unit("us")
        return _Reply(pd.DataFrame(record["bars"], times, list(FIELDS), dtype=float), pd.Timestamp(record["fetched"]))
    except (OSError, ValueError, KeyError, TypeError):
        return None  # A missing or damaged copy is downloaded again.
