"""Calendar days from text, and the choice between day first, month first and year first."""

import datetime
import re
from collections.abc import Sequence

import numpy as np

from hmmfin.prices.reading.vocabulary import month_of, plain

ORDERS = ("ymd", "dmy", "mdy")
_ISO = re.compile(r"(\d{4})-(\d\d)-(\d\d)")
_WORDS_AND_DIGITS = re.compile(r"[\w\s,./'=\"-]{4,48}")
_FEW_DAYS = 12  # Up to here, days in one month and months in one year look alike.


def latest_year() -> int:
    """The last year that two digits can mean."""
    return datetime.date.today().year + 1


def read_day(text: str, order: str) -> datetime.date | None:
    """The day that `text` names, taking `order` only where the text leaves it open."""
    try:
        year, month, day = iso.groups() if (iso := _ISO.fullmatch(text)) else _fields(text, order)
        if len(year) == 2:
            latest = latest_year()
            year = str(latest - (latest - int(year)) % 100)
        return datetime.date(int(year), int(month), int(day)) if 1700 <= int(year) < 2200 else None
    except (ValueError, OverflowError):
        return None


def _fields(text: str, order: str) -> Sequence[str]:
    """Year, month and day. A month or year alone gives its first day; a ValueError means that this is no date."""
    if not _WORDS_AND_DIGITS.fullmatch(text):
        raise ValueError(text)
    text = plain(text)
    if quarter := re.fullmatch(r"(\d{4})\W?[qt]([1-4])", text):  # T is for trimestre.
        return quarter[1], str(3 * int(quarter[2]) - 2), "1"
    months = [month_of(word) for word in re.findall(r"[^\W\d]+", text)]
    numbers = re.findall(r"\d+", text)
    if None in months:
        raise ValueError(text)
    if named := [str(month) for month in months if month]:
        if len(numbers) == 1:
            return numbers[0], named[-1], "1"
        first, last = numbers
        year_first = len(first) == 4 or (order, len(last)) == ("ymd", 2)
        return (first, named[-1], last) if year_first else (last, named[-1], first)
    if len(numbers) == 1:
        numbers = _cut(numbers[0], order)
    if len(numbers) == 2:
        if re.search(r"(?<![a-z])[stw](?![a-z])", text):  # A semester, a trimestre or a week.
            raise ValueError(text)
        month, year = sorted(numbers, key=len)
        return year if len(year) == 4 else "", month, "1"
    first, middle, last = numbers
    if len(first) == 4 or (order == "ymd" and len(last) <= 2):
        return first, middle, last
    if order == "ymd":
        raise ValueError(text)
    return (last, middle, first) if order == "dmy" else (last, first, middle)


def _cut(digits: str, order: str) -> list[str]:
    """Split digits that have no separators."""
    if len(digits) == 4:
        return [digits, "1"]
    if len(digits) == 6 and order == "ym":
        return [digits[:4], digits[4:]]
    if len(digits) == 8 and (order == "ymd" or digits[4:6] <= "12"):
        return [digits[:4], digits[4:6], digits[6:]]
    return [digits[:2], digits[2:4], digits[4:]] if len(digits) in (6, 8) else []


def readings(texts: Sequence[str], dayfirst: bool | None, intraday: bool) -> list[np.ndarray]:
    """The best ways to read distinct days, in file order. More than one means that they are ambiguous."""
    orders: tuple[str, ...] = ("dmy",) if dayfirst else ("mdy", "ymd") if dayfirst is not None else ORDERS
    if any(len(text) == 6 for text in texts[:3]):
        orders = (*orders, "ym")
    if all(map(_ISO.fullmatch, texts)):
        orders = orders[:1]
    found = [np.array([read_day(text, order) for text in texts], dtype="datetime64[D]") for order in orders]
    fewest_failures = min(np.isnat(days).sum() for days in found)
    found = list({days.tobytes(): days for days in found if np.isnat(days).sum() == fewest_failures}.values())
    if len({np.isnat(days).tobytes() for days in found}) > 1 or len(found) == 1:
        return found[:1]  # Where the readings fail on different rows, no one format fits, and those rows will say so.
    many = intraday or len(texts) > _FEW_DAYS
    oddness = [_oddness(days, intraday) for days in found]
    if min(oddness) < 0.25:
        found = [days for days, odd in zip(found, oddness) if odd < min(oddness) + (0.2 if many else 0.75)]
    found = [days for days in found if many and _in_order(days)] or found
    # By convention, 04-Sep-09 ends with its year.
    return found[-1:] if re.search(r"\d\W?[^\W\d]{3}", texts[len(texts) // 2]) and "ym" not in orders else found


def _oddness(days: np.ndarray, intraday: bool) -> float:
    """The share of the time span that lies in steps unlike the usual one. Long weekends are usual in daily bars."""
    steps = np.diff(np.unique(days[~np.isnat(days)])).astype(float)
    if len(steps) < (1 if intraday else 2):
        return 1.0
    usual = np.median(steps)
    odd = steps > 5 if intraday or usual < 2 else np.abs(steps - usual) > 0.3 * usual
    return float(steps[odd].sum() / steps.sum())


def _in_order(days: np.ndarray) -> bool:
    steps = np.diff(days[~np.isnat(days)]).astype(float)
    return bool((steps >= 0).all() or (steps <= 0).all())
