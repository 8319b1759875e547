"""A column of dates: text with or without a clock and UTC offset, Unix times, or spreadsheet cells."""

import datetime
import re

import numpy as np
import pandas as pd

from hmmfin.errors import DataError
from hmmfin.prices.bars import DAY
from hmmfin.prices.days import ORDERS, read_day, readings

_FORMAT_OPTION = "date_format='%d/%m/%Y' or the like (--date-format)"
_COUNT = re.compile(r"-?\d{5,19}(?:[.,]\d+)?|\d\.\d+[eE]\+?\d\d|0")
_COMPACT = re.compile(r"^((?:19|20)\d\d[01]\d[0-3]\d)[ T]?([0-2]\d)([0-5]\d)([0-5]\d)?(Z?)$")
_DAY_AND_HOUR = re.compile(r"(.*?)[\sT_,]+(\d\d?)")
_AFTER_HOUR = re.compile(
    r"(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))?\s*(?:(?P<half>[ap])\.?m\b\.?)?\s*(?P<utc>z|utc|gmt)?\s*"
    r"(?:(?P<sign>[-+])(?P<hours>[01]?\d):?(?P<minutes>[0-5]\d)?)?\s*(?:[a-z]{1,4}t|uhr|msk|[a-z]+/\w+)?",
    re.IGNORECASE,
)
CLOCK = re.compile(r"\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[A-Za-z]{2,3})?")


def as_text(cell: object) -> str:
    if isinstance(cell, str):
        return cell.strip()
    return "" if pd.isna(cell) else str(cell).removesuffix(".0")


def is_date(text: str) -> bool:
    """Whether a cell could be a date, in some reading."""
    if _COUNT.fullmatch(text):
        return text != "0"
    day, _ = _day_and_hour(_COMPACT.sub(r"\1", text[:80]).partition(":")[0], ":" in text)
    return any(read_day(day, order) for order in ORDERS)


def parse_dates(
    column: pd.Series, clock: pd.Series | None = None, dayfirst: bool | None = None, date_format: str | None = None
) -> pd.DatetimeIndex:
    """Read a column in one format. Cells that are no attempt at a date, such as a footer's, give NaT."""
    if column.dtype.kind == "M" and clock is None:
        return pd.DatetimeIndex(column)
    cells = column.to_numpy(dtype=object)
    texts = [cell.strip() if type(cell) is str else as_text(cell) for cell in cells]
    if clock is not None:
        texts = _with_clock(texts, clock)
    sample = [text for text in texts[:: len(texts) // 200 + 1] if is_date(text)]
    if date_format:
        dates = _from_format(texts, date_format)
    elif sample and all(map(_COMPACT.fullmatch, sample)):
        dates = _from_text([_spelt_out(text) for text in texts], column.name, dayfirst)
    elif (
        sample
        and all(map(_COUNT.fullmatch, sample))
        and not all(len(text) in (6, 8) and text.isdigit() for text in sample)
    ):
        dates = _from_counts(texts)
    else:
        dates = _from_text(texts, column.name, dayfirst)
    _refuse_broken(dates, texts, column)
    if column.dtype == object:
        _refuse_half_converted(dates, cells, column.name)
    return dates.as_unit("us").rename("Date")


def _spelt_out(text: str) -> str:
    parts = _COMPACT.fullmatch(text)
    return f"{parts[1]} {parts[2]}:{parts[3]}:{parts[4] or '00'}{parts[5]}" if parts else text


def _with_clock(days: list[str], clock: pd.Series) -> list[str]:
    """Join a column of times of day, which may be written as 93000 or 930, to the days."""
    codes, cells = pd.factorize(clock.to_numpy(dtype=object))
    times = [as_text(cell) for cell in cells]
    width = max((len(time) for time in times if time.isdigit()), default=0)
    for position, time in enumerate(times):
        if time.isdigit():
            digits = time.zfill(width + width % 2 if width < 7 else 9).ljust(6, "0")
            times[position] = f"{digits[:2]}:{digits[2:4]}:{digits[4:6]}.{digits[6:] or 0}"
    endings = np.array([f" {time}".rstrip() for time in (*times, "")], dtype=object)[codes]
    return [day.removesuffix(" 00:00:00") + ending for day, ending in zip(days, endings)]


def _from_format(texts: list[str], date_format: str) -> pd.DatetimeIndex:
    try:
        return pd.to_datetime(texts, format=date_format, errors="coerce", utc="%z" in date_format)
    except (ValueError, re.error) as error:
        raise DataError(f"date_format (--date-format) cannot be used: {error}") from None


def _from_counts(texts: list[str]) -> pd.DatetimeIndex:
    """Unix times, or a spreadsheet's days since 1899."""
    try:
        counts = np.array(texts, dtype=float)
    except ValueError:
        counts = np.array([text.replace(",", ".") if _COUNT.fullmatch(text) else "nan" for text in texts], dtype=float)
    sizes = np.abs(counts)
    if np.nanmedian(sizes) < 1e5:
        seconds = np.where((counts > 1e3) & (counts < 1e5), np.round((counts - 25569) * 86400), np.nan)
        return pd.to_datetime(seconds, unit="s")
    # Files that run across a vendor's change of unit have two; only times near 1970 are too small to tell.
    thousands = np.searchsorted([1e11, 1e14, 1e17], sizes if np.nanmin(counts) > 1e9 else np.nanmax(sizes))
    microseconds = np.round(counts * 1000.0 ** (2 - thousands))
    plausible = (np.abs(microseconds) < 5e15) & (np.nanmax(sizes) > 1e8)
    times = pd.DatetimeIndex(np.where(plausible, microseconds, np.nan).astype("datetime64[us]"))
    return _zoned(times, np.zeros(len(times)))


def _day_and_hour(text: str, timed: bool) -> tuple[str, float]:
    if not timed:
        return text, 0
    parts = _DAY_AND_HOUR.fullmatch(text[:80])
    return (parts[1], int(parts[2])) if parts and int(parts[2]) <= 24 else ("", np.nan)


def _after_hour(text: str) -> tuple[float, float, float]:
    """Seconds past the hour, hours to add on a 12-hour clock (or NaN), and the UTC offset in seconds (or NaN)."""
    if not (parts := _AFTER_HOUR.fullmatch(text[:80])):
        return np.nan if text else 0, np.nan, np.nan
    seconds = 60 * int(parts["minute"]) + float((parts["second"] or "0").replace(",", "."))
    offset = 0 if parts["utc"] else np.nan
    if parts["sign"]:
        offset = int(f"{parts['sign']}1") * (3600 * int(parts["hours"]) + 60 * int(parts["minutes"] or 0))
    return seconds, {"a": 0, "p": 12}.get((parts["half"] or "").lower(), np.nan), offset


def _from_text(texts: list[str], name: object, dayfirst: bool | None) -> pd.DatetimeIndex:
    # Cut at the first colon, a million stamps have only thousands of distinct halves, and each is read once.
    cuts = [text.find(":") + 1 or len(text) for text in texts]
    head_codes, heads = pd.factorize(np.array([text[:cut] for text, cut in zip(texts, cuts)], dtype=object))
    tail_codes, tails = pd.factorize(np.array([text[cut:] for text, cut in zip(texts, cuts)], dtype=object))
    day_texts, head_hours = zip(*(_day_and_hour(head.removesuffix(":"), head.endswith(":")) for head in heads))
    day_codes, distinct_days = pd.factorize(np.array(day_texts, dtype=object))
    days = _one_reading(list(distinct_days), name, dayfirst)[day_codes][head_codes]
    seconds, half, offsets = np.array([_after_hour(tail) for tail in tails])[tail_codes].T
    hours = np.array(head_hours, dtype=float)[head_codes]
    hours = np.where(np.isnan(half), hours, hours % 12 + half)
    local = pd.DatetimeIndex(days + np.round((3600 * hours + seconds) * 1e6).astype("timedelta64[us]"))
    return local if np.isnan(offsets[local.notna()]).all() else _zoned(local, offsets)


def _one_reading(texts: list[str], name: object, dayfirst: bool | None) -> np.ndarray:
    days, *others = readings(texts, dayfirst)
    if others:
        row = np.argmax(days.view(np.int64) != others[0].view(np.int64))
        option = "dayfirst=True or False (--dayfirst, --no-dayfirst)" if dayfirst is None else _FORMAT_OPTION
        raise DataError(
            f"The dates in column {name!r} are ambiguous: {texts[row]!r} may be {days[row]} or {others[0][row]}. "
            f"Settle it with {option}."
        )
    # "Nov 21" is a month in a monthly file, and a day without its year in a daily one.
    short = np.array([bool(re.fullmatch(r"[^\W\d]+\W+\d\d?|\d\d?\W+[^\W\d]+\.?", text)) for text in texts])
    steps = np.abs(np.diff(days[short & ~np.isnat(days)])).astype(float)
    if len(steps) and np.median(steps) > 100:
        raise DataError(f"The dates in column {name!r}, such as {texts[np.argmax(short)]!r}, have no year. Add it.")
    return days


def _zoned(local: pd.DatetimeIndex, offsets: np.ndarray) -> pd.DatetimeIndex:
    """Daily bars get their local day. Shorter ones keep their offset, or become UTC where it changes."""
    distinct = np.unique(offsets[local.notna()])
    times = local.dropna().unique()
    if len(times) > 1 and np.diff(np.sort(times)).min() >= 0.5 * DAY and np.median(np.diff(np.sort(times))) > 0.9 * DAY:
        # In UTC, the Monday bar of currencies and of eastern exchanges starts on Sunday.
        late = set(times[times.hour >= 12].dayofweek)
        days = local.round("D") if 6 in late and not late & {4, 5} and not distinct.any() else local.normalize()
        if days.nunique() == len(times):
            return days
    instants = (local - (offsets * 1e6).astype("timedelta64[us]")).tz_localize("UTC")
    if len(distinct) == 1 and not np.isnan(distinct[0]):
        return instants.tz_convert(datetime.timezone(datetime.timedelta(seconds=distinct[0])))
    return instants


def _refuse_broken(dates: pd.DatetimeIndex, texts: list[str], column: pd.Series) -> None:
    """Only words above or below the table, blanks and a bare time of day may fail to be dates."""
    dated = np.flatnonzero(dates.notna())
    for row in np.flatnonzero(dates.isna()):
        text = texts[row]
        inside = not len(dated) or dated[0] < row < dated[-1]
        if (
            re.search(r"\d", text)
            and not CLOCK.fullmatch(text)
            and (inside or is_date(text) or not re.search(r"[^\W\d]", text))
        ):
            raise DataError(
                f"Column {column.name!r} has {text[:40]!r} in row {column.index[row]}, which is not a date in the "
                f"column's format. Correct it, or give the format with {_FORMAT_OPTION}."
            )


def _refuse_half_converted(dates: pd.DatetimeIndex, cells: np.ndarray, name: object) -> None:
    converted = np.array([isinstance(cell, datetime.date) for cell in cells])
    early, left_as_text = dates.day <= 12, ~converted & dates.notna()
    if converted.sum() > 1 and left_as_text.any() and early[converted].all() and not early[left_as_text].any():
        raise DataError(
            f"In column {name!r} only days up to the 12th are date cells: a spreadsheet has swapped their day and "
            "month. Read the file that it was made from."
        )
