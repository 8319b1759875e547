"""Times of day and UTC offsets."""

import datetime
import re

import numpy as np
import pandas as pd

from hmmfin.prices.calendars import trading_days

CLOCK = re.compile(
    r"T?(?P<hour>[01]?\d|2[0-4]):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d{1,9})?))?"
    r"\s?(?:(?P<half>[ap])\.?m\b\.?)?\s?(?P<utc>z|utc|gmt)?"
    r"\s?(?:(?P<sign>[-+])(?P<hours>[01]?\d):?(?P<minutes>[0-5]\d)?)?\s?(?:[a-z]{1,4}t|uhr|msk|[a-z]+/\w+)?",
    re.IGNORECASE,
)


def read_clocks(texts: list[str]) -> np.ndarray:
    """For each text, the seconds since midnight (NaN if it is no time) and the UTC offset in seconds (NaN if none)."""
    # Numbers lose their leading zeros, so 930 is read by the longest of its column: 1030 or 103000.
    width = max((len(text) for text in texts if text.isdecimal()), default=0)
    padded = (text.zfill(width + width % 2 if width < 7 else 9) if text.isdecimal() else text for text in texts)
    return np.array([_read_clock(text) for text in padded])


def _read_clock(text: str) -> tuple[float, float]:
    if digits := re.fullmatch(r"T?(\d\d)(\d\d)?(\d\d)?(\d{3})?(Z?)", text):
        text = "{}:{}:{}.{}{}".format(*digits.groups("00"))
    if not (parts := CLOCK.fullmatch(text)):
        return np.nan if text else 0, np.nan
    hour = int(parts["hour"])
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"].lower() == "p")
    offset = 0 if parts["utc"] else np.nan
    if parts["sign"]:
        offset = int(f"{parts['sign']}1") * (3600 * int(parts["hours"]) + 60 * int(parts["minutes"] or 0))
    return 3600 * hour + 60 * int(parts["minute"]) + float((parts["second"] or "0").replace(",", ".")), offset


def with_offsets(local: pd.DatetimeIndex, offsets: np.ndarray) -> pd.DatetimeIndex:
    """Daily bars get their local day. Shorter ones keep their offset, or become UTC where it changes."""
    distinct = pd.unique(offsets[local.notna()])
    if np.isnan(distinct).all():
        return local
    if (days := trading_days(local if distinct.any() else local.tz_localize("UTC"))) is not None:
        return days
    if len(distinct) == 1:
        return local.tz_localize(datetime.timezone(datetime.timedelta(seconds=distinct[0])))
    return (local - (offsets * 1e6).astype("timedelta64[us]")).tz_localize("UTC")
