"""The one check of prices. It describes what looks wrong and changes nothing."""

import warnings
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from hmmfin import errors
from hmmfin.errors import DataWarning
from hmmfin.prices.bars import DAY, LONGEST_HOLIDAY, inconsistent_bars, informative_opens

LEFT_OUT = "rows left out"
_LISTED = 3  # Dates that a message spells out.
_STALE_SHARE, _STALE_RUN = 0.05, 10
_SPLIT_SIZED = np.log(1.45)  # A 3-for-2 split, give or take a day's move.
_told: set[int] = set()


class Finding(NamedTuple):
    kind: str
    message: str
    first: pd.Timestamp = pd.NaT
    last: pd.Timestamp = pd.NaT
    bars: int = 1


def label(date: object) -> str:
    """A date as a message shows it."""
    return str(date.tz_localize(None) if isinstance(date, pd.Timestamp) else date).removesuffix(" 00:00:00")


def listing(dates: pd.Index) -> str:
    """The first few dates, and how many more there are."""
    more = f" and {len(dates) - _LISTED:,} more up to {label(dates[-1])}" if len(dates) > _LISTED else ""
    return ", ".join(map(label, dates[:_LISTED])) + more


def find_faults(prices: pd.DataFrame) -> list[Finding]:
    """Everything doubtful in adjusted, ascending prices."""
    priced = prices.dropna(subset="Close") if prices["Close"].hasnans else prices
    found = [*_bad_closes(prices), *_suspect_moves(priced["Close"]), *_stale_closes(priced["Close"])]
    return [*found, *_gaps(priced.index), *_bad_bars(priced)]


def warn(findings: Iterable[Finding]) -> None:
    """Raise one DataWarning for all findings, at the line of the user's code that led here."""
    by_kind: dict[str, list[str]] = {}
    for finding in findings:
        by_kind.setdefault(finding.kind, []).append(finding.message)
    # Copied opens are usual in index data and leave returns as they are, so they are for the report alone.
    by_kind.pop("copied opens", None)
    lines = []
    for messages in by_kind.values():
        lines += messages[:_LISTED]
        if len(messages) > _LISTED:
            lines.append(f"There are {len(messages) - _LISTED:,} more like these.")
    if lines and not _is_repeat(message := " ".join(lines)):
        errors.warn(message)


def _is_repeat(message: str) -> bool:
    """Whether it has been shown under Python's default filters. Any filter that the user sets for it decides instead.

    Python's own memory of warnings is wiped by every `catch_warnings`, which pandas and scikit-learn enter often.
    """
    for _, text, category, module, _ in warnings.filters:
        if issubclass(DataWarning, category) and not module and (not text or text.match(message)):
            return False
    repeat = hash(message) in _told
    _told.add(hash(message))
    return repeat


def on_dates(kind: str, dates: pd.Index, message: str) -> Iterator[Finding]:
    """A finding about these dates, if there are any. They take the place of {dates} in the message."""
    if len(dates):
        yield Finding(kind, message.replace("{dates}", listing(dates)), dates.min(), dates.max(), len(dates))


def _marked(kind: str, marks: pd.Series, message: str) -> Iterator[Finding]:
    return on_dates(kind, marks.index[marks.to_numpy()], message)


def _bad_closes(prices: pd.DataFrame) -> Iterator[Finding]:
    close = prices["Close"]
    yield from _marked("not positive", close <= 0, "The close is zero or negative on {dates}: it has no log return.")
    yield from _marked(LEFT_OUT, close.isna(), "Rows without the close that the others have were left out: {dates}.")


def _suspect_moves(close: pd.Series) -> Iterator[Finding]:
    close = close if close.min() > 0 else close[close > 0]
    moves = np.diff(np.log(close.to_numpy()))
    large = np.flatnonzero(np.abs(moves) > 0.05)
    if not len(large):
        return
    around = np.pad(np.abs(moves), 30, mode="reflect")[large[:, None] + np.arange(61)]
    usual = np.median(around, axis=1) / 0.6745
    size, following = np.abs(moves[large]), np.append(moves, 0)[large + 1]
    undone = (np.abs(moves[large] + following) < 0.1 * size) & (size > 12 * usual)
    jumped = ((size > _SPLIT_SIZED) & (size > 8 * usual)) | (size > np.log(5))
    suspect = (undone | jumped) & ~np.isin(large - 1, large[undone])
    for row, spike in zip(large[suspect], undone[suspect]):
        date, before, after = close.index[row + 1], close.iloc[row], close.iloc[row + 1]
        cause = "and straight back, like a bad tick" if spike else "like an unapplied split or a change of units"
        message = f"On {label(date)} the close goes from {before:.6g} to {after:.6g} ({after / before - 1:+.0%}), "
        yield Finding("suspect move", f"{message}{cause}. It is kept: correct it unless it is real.", date, date)


def _stale_closes(close: pd.Series) -> Iterator[Finding]:
    unchanged = close.diff() == 0
    count = int(unchanged.sum())
    if count < _STALE_RUN:
        return
    share = count / (len(close) - 1)
    if share < _STALE_SHARE:
        edges = np.flatnonzero(np.diff(unchanged.to_numpy(), prepend=False, append=False)).reshape(-1, 2)
        for start, stop in edges[edges[:, 1] - edges[:, 0] >= _STALE_RUN]:
            first, last = close.index[start], close.index[stop - 1]
            message = f"The close is unchanged for {stop - start} bars, from {label(first)} to {label(last)}."
            yield Finding("stale prices", message, first, last, stop - start)
    else:
        message = f"{share:.0%} of closes are unchanged from the bar before ({{dates}}): stale or coarse prices."
        yield from _marked("stale prices", unchanged, message)


def _gaps(dates: pd.Index) -> Iterator[Finding]:
    if len(dates) < 3:
        return
    steps = dates[1:] - dates[:-1]
    longest = LONGEST_HOLIDAY + DAY / 2
    if steps.max() <= longest:
        return
    for row in np.flatnonzero(steps > max(longest, 2.5 * steps.median())):
        first, last = dates[row], dates[row + 1]
        message = f"There is a gap of {steps[row].days} days from {label(first)} to {label(last)}; one return spans it."
        yield Finding("gap", message, first, last)


def _bad_bars(prices: pd.DataFrame) -> Iterator[Finding]:
    inconsistent = inconsistent_bars(prices)
    message = "Open, high, low and close are inconsistent on {dates}; only the close is used there."
    yield from _marked("inconsistent bars", inconsistent, message)
    if {"High", "Low"} <= set(prices):
        flat = prices["High"] == prices["Low"]
        if flat.sum() >= 5:  # An odd bar with a single trade is no fault.
            yield from _marked("flat bars", flat, "Bars are flat (high equals low) on {dates}; closes are used there.")
    if "Open" in prices:
        copied = ~informative_opens(prices) & prices["Open"].notna() & ~inconsistent
        if copied.sum() >= 20:
            message = "The open mostly repeats a close on {dates}; overnight gaps are unknown there."
            yield from _marked("copied opens", copied, message)
