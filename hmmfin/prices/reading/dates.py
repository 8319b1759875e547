"""A column of dates: text with or without a time of day, Unix times, or spreadsheet cells."""

import datetime
import re
from contextlib import suppress

import numpy as np
import pandas as pd

from hmmfin.errors import DataError
from hmmfin.prices.reading.clocks import CLOCK, read_clocks, with_offsets
from hmmfin.prices.reading.days import ORDERS, latest_year, read_day, readings

UNIX_TIME = re.compile(r"-?\d{9,19}")
_COUNT = re.compile(r"-?\d{5,19}(?:[.,]\d+)?|\d\.\d+[eE]\+?\d\d")
_DAY_IN_DIGITS = re.compile(r"(\d{6}|\d{8})(\.0)?")
_STAMP_IN_DIGITS = re.compile(r"(19|20)\d\d[01]\d[0-3]\d[ T]?[0-2]\d[0-5]\d([0-5]\d(\d{3})?)?Z?")
_PLAIN_ISO = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?)?")
_NEARLY_A_CENTURY = pd.Timedelta(days=98 * 365)
_FORMAT_OPTION = "date_format='%d/%m/%Y' or the like (--date-format)"


def as_text(cell: object) -> str:
    if isinstance(cell, str):
        return cell.strip()
    return "" if pd.isna(cell) else str(cell).removesuffix(".0")


def is_date(text: str) -> bool:
    """Whether a cell could be a date, in some reading."""
    if _COUNT.fullmatch(text) or _STAMP_IN_DIGITS.fullmatch(text):
        return True
    day = _day_text(text[: _clock_start(text)])
    return any(read_day(day, order) for order in ORDERS)


def parse_dates(
    column: pd.Series, clock: pd.Series | None = None, dayfirst: bool | None = None, date_format: str | None = None
) -> pd.DatetimeIndex:
    """Read a column in one format. Cells that are no attempt at a date, such as a footer's, give NaT."""
    if column.dtype.kind == "M" and clock is None:
        return pd.DatetimeIndex(column)
    sample = [text for cell in column.iloc[:: len(column) // 200 + 1] if is_date(text := as_text(cell))]
    if date_format:
        dates = _from_format(column, clock, date_format)
    elif sample and all(map(_STAMP_IN_DIGITS.fullmatch, sample)):
        texts = _texts(column)
        dates = _from_text([text[:8] for text in texts], [text[8:] for text in texts], column.name, dayfirst)
    elif sample and all(map(_COUNT.fullmatch, sample)) and not all(map(_DAY_IN_DIGITS.fullmatch, sample)):
        dates = _from_counts(column, clock)
    elif clock is not None:
        dates = _from_text(column.to_numpy(dtype=object), clock.to_numpy(dtype=object), column.name, dayfirst)
    else:
        dates = _from_stamps(column, all(map(_PLAIN_ISO.fullmatch, sample)), dayfirst)
    _refuse_broken(dates, column, clock)
    _refuse_wrong_century(dates, column)
    if pd.api.types.infer_dtype(column) == "mixed":
        _refuse_half_converted(dates, column)
    return dates.as_unit("us").rename("Date")


def _texts(column: pd.Series) -> list[str]:
    cells = column.to_numpy(dtype=object)
    return cells.tolist() if pd.api.types.infer_dtype(cells, skipna=False) == "string" else list(map(as_text, cells))


def _clock_start(text: str) -> int:
    return max(text.find(":") - 2, 0) if ":" in text else len(text)


def _day_text(cell: object) -> str:
    return re.sub(r"(?<=\d)T$| 00:00:00$|(?<=^\d{8})\.0$", "", as_text(cell))


def _from_format(column: pd.Series, clock: pd.Series | None, date_format: str) -> pd.DatetimeIndex:
    texts = pd.Series(_texts(column)).str.strip()
    try:
        dates = pd.DatetimeIndex(pd.to_datetime(texts, format=date_format, errors="coerce", utc="%z" in date_format))
        if date_format.endswith("%z"):
            local = pd.DatetimeIndex(pd.to_datetime(texts, format=date_format[:-2], errors="coerce", exact=False))
            offsets = (local - dates.tz_localize(None)).total_seconds().to_numpy()
            dates = with_offsets(local.where(dates.notna()), offsets)
    except (ValueError, re.error) as error:
        raise DataError(f"date_format (--date-format) cannot be used: {error}") from None
    if "%y" in date_format:  # strptime takes 62 for 2062.
        dates = dates.where(dates.year <= latest_year(), dates - pd.DateOffset(years=100))
    return dates if clock is None else _at_times(dates.tz_localize(None).to_numpy(), clock.to_numpy(dtype=object))


def _from_counts(column: pd.Series, clock: pd.Series | None) -> pd.DatetimeIndex:
    """Unix times, or a spreadsheet's days since 1899."""
    numbers = column if column.dtype.kind in "fiu" else [text.replace(",", ".") for text in _texts(column)]
    counts = np.asarray(pd.to_numeric(numbers, errors="coerce"), dtype=float)
    sizes = np.nan_to_num(np.abs(counts), posinf=0)
    if np.median(sizes) < 1e5:
        serials = np.where((counts > 1e3) & (counts < 1e5), counts, np.nan)
        days = pd.to_datetime(serials, unit="D", origin="1899-12-30").round("s").as_unit("s").to_numpy()
        return pd.DatetimeIndex(days) if clock is None else _at_times(days, clock.to_numpy(dtype=object))
    # A file that runs across a vendor's change of unit has two. Only times near 1970 are too small to tell by.
    near_1970 = (sizes[sizes > 0] < 1e9).any() or (counts < 0).any()
    thousands = np.searchsorted([1e11, 1e14, 1e17], sizes.max() if near_1970 else sizes)
    microseconds = np.round(counts * np.array([1e6, 1e3, 1, 1e-3])[thousands])
    plausible = (np.abs(microseconds) < 5e15) & (sizes.max() > 1e8)
    times = pd.DatetimeIndex(np.where(plausible, microseconds, np.nan).astype("datetime64[us]"))
    return with_offsets(times, np.zeros(len(times)))


def _from_stamps(column: pd.Series, plain_iso: bool, dayfirst: bool | None) -> pd.DatetimeIndex:
    texts = _texts(column)
    if plain_iso and len(texts) > 10_000:
        with suppress(ValueError):  # The general way finds the cell that is not.
            return pd.DatetimeIndex(pd.to_datetime(column, format="ISO8601", cache=False))
    cuts = list(map(_clock_start, texts))
    days, clocks = [text[:cut] for text, cut in zip(texts, cuts)], [text[cut:] for text, cut in zip(texts, cuts)]
    return _from_text(days, clocks, column.name, dayfirst)


def _from_text(
    days: list[str] | np.ndarray, clocks: list[str] | np.ndarray, name: object, dayfirst: bool | None
) -> pd.DatetimeIndex:
    # A million stamps have only thousands of distinct days and times of day, and each of those is read once.
    codes, cells = pd.factorize(np.asarray(days, dtype=object), use_na_sentinel=False)
    texts = [_day_text(cell) for cell in cells]
    if {len(text) for text in texts if text.isdecimal()} in ({5, 6}, {7, 8}):
        texts = [text.zfill(len(text) + len(text) % 2) for text in texts]  # Numbers lose their leading zeros.
    if any(re.fullmatch(r"\d{4}\.0[1-9]", text) for text in texts[:12]):
        texts = [re.sub(r"^\d{4}\.1$", r"\g<0>0", text) for text in texts]  # And their last: 1871.1 follows 1871.09.
    intraday = len(codes) > 3 * len(texts) and len(set(clocks[:: len(codes) // 997 + 1])) > 3
    return _at_times(_one_reading(texts, name, dayfirst, intraday)[codes], clocks)


def _at_times(days: np.ndarray, clocks: list[str] | np.ndarray) -> pd.DatetimeIndex:
    codes, cells = pd.factorize(np.asarray(clocks, dtype=object), use_na_sentinel=False)
    seconds, offsets = read_clocks([as_text(cell) for cell in cells])[codes].T
    return with_offsets(pd.DatetimeIndex(days + np.round(seconds * 1e6).astype("timedelta64[us]")), offsets)


def _one_reading(texts: list[str], name: object, dayfirst: bool | None, intraday: bool) -> np.ndarray:
    days, *others = readings(texts, dayfirst, intraday)
    if others:
        row = np.argmax(days.view(np.int64) != others[0].view(np.int64))
        option = "dayfirst=True or False (--dayfirst, --no-dayfirst)" if dayfirst is None else _FORMAT_OPTION
        raise DataError(
            f"The dates in column {name!r} are ambiguous: {texts[row]!r} may be {days[row]} or {others[0][row]}. "
            f"Settle it with {option}."
        )
    # "Nov 21" is a month in a monthly file, and a day without its year in a daily one.
    short = np.array([bool(re.fullmatch(r"[^\W\d]+\W*\d\d?|\d\d?\W*[^\W\d]+\.?", text)) for text in texts])
    steps = np.abs(np.diff(days[short & ~np.isnat(days)])).astype(float)
    if short[~np.isnat(days)].any() and (not short[~np.isnat(days)].all() or not len(steps) or np.median(steps) > 100):
        raise DataError(f"The dates in column {name!r}, such as {texts[np.argmax(short)]!r}, have no year. Add it.")
    dated = pd.DatetimeIndex(days).dropna()
    if len(dated) > 4 and set(dated.month) == {1, 2, 3, 4} and set(dated.day) == {1}:
        raise DataError(
            f"The dates in column {name!r}, such as {texts[0]!r}, have only the first four months of each year. "
            "If they are quarters, write them as 2024Q1."
        )
    return days


def _refuse_broken(dates: pd.DatetimeIndex, column: pd.Series, clock: pd.Series | None) -> None:
    """Only words above or below the table, blanks and a bare time of day may fail to be dates."""
    dated = np.flatnonzero(dates.notna())
    for row in np.flatnonzero(dates.isna()):
        text = as_text(column.iloc[row])
        if not re.search(r"\d", text) or CLOCK.fullmatch(text):
            continue
        if not len(dated) or dated[0] < row < dated[-1] or is_date(text) or not re.search(r"[^\W\d]", text):
            text += "" if clock is None else f" {as_text(clock.iloc[row])}"
            raise DataError(
                f"Column {column.name!r} has {text[:40]!r} in row {column.index[row]}, which is not a date in the "
                f"column's format. Correct it, or give the format with {_FORMAT_OPTION}."
            )


def _refuse_wrong_century(dates: pd.DatetimeIndex, column: pd.Series) -> None:
    """Two-digit years that start a century ago look like next year's, and then leap back."""
    for row in np.flatnonzero(abs(dates[1:] - dates[:-1]) > _NEARLY_A_CENTURY):
        later = row if dates[row] > dates[row + 1] else row + 1
        text, year = as_text(column.iloc[later]), dates[later].year
        if year == latest_year() and str(year) not in text:
            raise DataError(
                f"Column {column.name!r} has {text[:40]!r} in row {column.index[later]}, which may be in {year} or "
                f"{year - 100}. Write the years with four digits."
            )


def _refuse_half_converted(dates: pd.DatetimeIndex, column: pd.Series) -> None:
    converted = np.array([isinstance(cell, datetime.date) for cell in column])
    early, left_as_text = dates.day <= 12, ~converted & dates.notna()
    if converted.sum() > 1 and left_as_text.any() and early[converted].all() and not early[left_as_text].any():
        raise DataError(
            f"In column {column.name!r} only days up to the 12th are date cells: a spreadsheet has swapped their "
            "day and month. Read the file that it was made from."
        )
