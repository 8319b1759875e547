"""Dates from different sources: which are days, and when two of them mean the same."""

import datetime
import re
from typing import TypeAlias

import numpy as np
import pandas as pd

from hmmfin.errors import DataError
from hmmfin.prices.bars import DAY, are_gaps
from hmmfin.spelling import spell_date, spell_length

Moment: TypeAlias = str | int | datetime.date
_STRETCH, _EVEN_STEPS = 20, 14  # Steps that show a length of bar, and how many must have it: a month of days has 15.
_LAST_STEPS, _PLAIN_TURN = 4, 4  # Steps that are enough at the end, if their length changes by over this factor.


def as_moment(value: Moment, name: str) -> pd.Timestamp:
    """A date that the user wrote, or an error under the argument's name."""
    try:
        moment = pd.Timestamp(str(value))
    except (ValueError, OverflowError):
        moment = pd.NaT
    if moment is pd.NaT:
        raise DataError(f"{name} must be a date such as '2020-01-31', not {value!r}.")
    if re.match(r"\s*\d\d?[./-]\d\d?[./-]\d", str(value)) and moment.day <= 12 and moment.day != moment.month:
        raise DataError(f"{name}, {value!r}, may have its day or its month first. Write it as in '2020-01-31'.")
    return moment


def period_of(value: Moment, name: str) -> pd.Period:
    """All the time that a date names: "2002" is a year, and "2002-06-28" a day."""
    moment = as_moment(value, name).tz_localize(None)
    return pd.Period(str(value)) if isinstance(value, str | int) else pd.Period(spell_date(moment))


def within(dates: pd.DatetimeIndex, start: Moment | None, end: Moment | None) -> np.ndarray:
    """Mark the dates from `start` to the close of `end`, on their own clock. There must be some."""
    local, marks = dates.tz_localize(None), np.ones(len(dates), dtype=bool)
    if start:
        marks &= local >= period_of(start, "start").start_time
    if end:
        marks &= local <= period_of(end, "end").end_time
    if len(dates) and not marks.any():
        span = f"{spell_date(dates.min())} to {spell_date(dates.max())}"
        raise DataError(f"No prices lie within --start and --end: they run from {span}.")
    return marks


def trading_days(index: pd.DatetimeIndex) -> pd.DatetimeIndex | None:
    """The plain date of each daily or longer bar, whatever its time and zone. None for shorter bars."""
    local = index.tz_localize(None)
    times = local.dropna()
    if times.is_normalized:
        return local
    steps = np.diff(np.sort(times.asi8))
    if not steps.any() or pd.Timedelta(steps[steps > 0].min(), times.unit) < 0.75 * DAY:
        return None
    # In UTC the Monday bar of currencies and eastern exchanges starts on Sunday; summer time moves midnight to 23:00.
    evenings = set(times[times.hour >= 12].day_of_week)
    on_sunday = str(index.tz) == "UTC" and 6 in evenings and not evenings & {4, 5}
    days = local.round("D") if on_sunday or set(times.hour) == {23, 0} else local.normalize()
    return days if days.nunique() == times.nunique() else None


def gap_spans(dates: pd.DatetimeIndex) -> np.ndarray:
    """For a bar that follows a gap, the usual steps that it spans. For any other, 1."""
    days = np.diff(dates.tz_localize(None).to_numpy()) / DAY.to_timedelta64()
    if not (gaps := are_gaps(days)).any():
        return np.ones(len(dates))
    return np.append(1, np.where(gaps, days / np.median(days), 1))


def yearly_pace(dates: pd.DatetimeIndex, bars_per_year: float) -> float:
    """`bars_per_year`, less for any gaps among these dates: their returns count, so their time must too."""
    after_gap = gap_spans(dates)[1:] > 1
    missed_years = np.diff(dates.tz_localize(None).to_numpy())[after_gap].sum() / (365.25 * DAY)
    missed_bars = missed_years * bars_per_year - after_gap.sum()  # The bar that ends a gap is there.
    return bars_per_year / (1 + missed_bars / len(dates))


def without_gaps(returns: pd.Series | pd.DataFrame) -> pd.Series | pd.DataFrame:
    """NaN for a return that spans a gap, since no regime is known to have lasted through it."""
    return returns.loc[gap_spans(returns.index) == 1].reindex(returns.index)


def change_of_bars(index: pd.DatetimeIndex) -> tuple[pd.Timestamp, str] | None:
    """Where ascending dates last turn from one length of bar to another, and that in words.

    Only evenly spaced stretches count, so closures and thin trading are no such change.
    """
    steps = np.diff(index.asi8)
    ends, lengths = _even_stretches(steps)
    (others,) = np.nonzero(np.abs(np.log(lengths / lengths[-1:])) > np.log(2.5))
    if not len(others):
        return None
    earlier, later = others[-1], others[-1] + 1
    last_step = np.flatnonzero(_are_near(steps[: ends[later]], lengths[earlier]))[-1]
    old, new = (spell_length(pd.Timedelta(length, index.unit)) for length in lengths[[earlier, later]])
    return index[last_step + 1], f"from {old} to {new}"


def _even_stretches(steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each evenly spaced stretch ends, and its length of bar."""
    ends = np.arange(len(steps), 0, -_STRETCH)[::-1].clip(_STRETCH)  # The first two may overlap.
    ends = ends[ends <= len(steps)]
    lengths, counts = _middle_steps(steps[ends[:, None] + np.arange(-_STRETCH, 0)])
    ends, lengths = ends[counts >= _EVEN_STEPS], lengths[counts >= _EVEN_STEPS]
    if len(ends) and (latest := _latest_length(steps, lengths[-1])):
        return np.append(ends, len(steps)), np.append(lengths, latest)
    return ends, lengths


def _latest_length(steps: np.ndarray, usual: np.ndarray) -> int | None:
    """The length of the last bars, if they turn abruptly from the usual one. Today's answers rest on them."""
    turn = np.flatnonzero(_are_near(steps, usual))[-1] + 1
    before, after = steps[:turn][-_STRETCH:], steps[turn:]
    if len(after) < _LAST_STEPS or _are_near(before, usual).sum() < _EVEN_STEPS:
        return None
    (length,), (count,) = _middle_steps(after[None])
    is_plain = max(length / usual, usual / length) > _PLAIN_TURN  # Holidays and thin trading make smaller turns.
    return length if is_plain and count >= max(_LAST_STEPS, len(after) / 2) else None


def _middle_steps(stretches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's median step, and how many of its steps are near that."""
    lengths = np.sort(stretches)[:, stretches.shape[1] // 2]
    return lengths, _are_near(stretches, lengths[:, None]).sum(axis=1)


def _are_near(steps: np.ndarray, length: np.ndarray) -> np.ndarray:
    return np.abs(steps - length) <= length // 10


def spell_clock(index: pd.DatetimeIndex) -> str:
    """What kind of dates these are, for a message."""
    kind = "intraday times" if trading_days(index) is None else "daily dates"
    return f"{kind} without a time zone" if index.tz is None else f"{kind} in {index.tz}"
