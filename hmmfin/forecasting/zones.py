"""The time zone in which a model learnt the times of day, so that it can read the same instants stamped in another."""

import pandas as pd

from hmmfin.forecasting.base import Checked
from hmmfin.prices.calendars import trading_days
from hmmfin.storage import require


def zone_name(dates: pd.DatetimeIndex) -> str | None:
    """None for plain dates, and for a bare offset, which may hold for one season only."""
    name = getattr(dates.tz, "key", None) or getattr(dates.tz, "zone", None)
    return name or ("UTC" if str(dates.tz) == "UTC" else None)


def zone_to_keep(dates: pd.DatetimeIndex) -> str | None:
    """That of intraday bars. A daily bar goes by its own date, wherever it is stamped."""
    name = zone_name(dates)
    return name if name and trading_days(dates) is None else None


def read_zone(entry: object) -> str | None:
    """A file's entry, if it is a zone's name or null."""
    if entry is None:
        return None
    require(isinstance(entry, str), "zone must be the name of a time zone")
    return zone_name(pd.DatetimeIndex([], tz=entry))


def in_zone(prices: Checked, zone: str | None) -> Checked:
    """The same instants on that clock. Plain dates are taken to be on it already."""
    if zone is None:
        return prices
    if isinstance(prices, dict):
        return {name: in_zone(one, zone) for name, one in prices.items()}
    return prices if prices.index.tz is None else prices.tz_convert(zone)
