"""Dated series from outside a price history, on its dates."""

from typing import TypeVar

import numpy as np
import pandas as pd

from hmmfin.errors import DataError
from hmmfin.prices.bars import DAY, LONGEST_HOLIDAY
from hmmfin.prices.calendars import spell_clock, trading_days
from hmmfin.spelling import bar_name, spell_date, usual_step

Dated = TypeVar("Dated", pd.Series, pd.DataFrame)
_CARRIED_STEPS = 4
_MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}


def on_one_clock(
    index: pd.DatetimeIndex, dates: pd.DatetimeIndex, name: str
) -> tuple[pd.DatetimeIndex, pd.DatetimeIndex]:
    """Restamp an input's dates and the data's, so that those which mean the same bar are equal.

    Parameters
    ----------
    index, dates : DatetimeIndex
        The dates of the input, and of the data that it goes with.
    name : str
        What an error calls the input.

    Returns
    -------
    index, dates : DatetimeIndex
        Row for row. Daily data become plain dates, whatever their times and zones. Intraday data are matched by the
        instant, so a `DataError` names the clocks unless both have a time zone or neither.

    Examples
    --------
    >>> days = pd.date_range("2024-01-02", periods=3)
    >>> mine, theirs = on_one_clock(days.tz_localize("UTC") + pd.Timedelta(hours=21), days[1:], "positions")
    >>> mine.get_indexer(theirs).tolist()
    [1, 2]
    """
    own_days, days = _days_of(index, dates), _days_of(dates, index)
    if own_days is not None and days is not None:
        return own_days, days
    if (index.tz is None) != (dates.tz is None):
        raise DataError(
            f"The clocks differ: {name} has {spell_clock(index)}, and the data have {spell_clock(dates)}. "
            "Give both a time zone, with tz_localize."
        )
    return index if index.tz is None else index.tz_convert(dates.tz), dates


def _days_of(index: pd.DatetimeIndex, other: pd.DatetimeIndex) -> pd.DatetimeIndex | None:
    """A lone stamp shows no spacing, so it is a day if the others are: the same day as theirs at that instant."""
    if len(index) == 1 and (days := trading_days(other)) is not None:
        same = other.isin(index)
        return days[same][:1] if same.any() else index.tz_localize(None).normalize()
    return trading_days(index)


def known_at(values: Dated, dates: pd.DatetimeIndex, name: str, *, in_advance: bool = False) -> Dated:
    """The latest of an input's values that was known at each date.

    Parameters
    ----------
    values : Series or DataFrame
        Indexed by date. Beside shorter bars, a day's value is known once that day is over, and so is that of a week,
        month, quarter or year that is dated by its start.
    dates : DatetimeIndex
        Ascending.
    name : str
        What an error calls the input.
    in_advance : bool
        Whether a week's or longer period's value holds from its date, as an interest rate does.

    Returns
    -------
    Series or DataFrame
        On `dates`, NaN before the first value. An input that stops more than a few of its own steps before the last
        date is a `DataError`, and so are clocks that `on_one_clock` cannot match.
    """
    if not isinstance(values.index, pd.DatetimeIndex) or values.index.has_duplicates or values.index.hasnans:
        raise DataError(f"{name} must be indexed by date, with each date once.")
    values = values.sort_index()
    known, asked = _when_known(values.index, dates, name, in_advance)
    for column, filled in pd.DataFrame(values).notna().items():
        rows = filled.to_numpy()
        if rows.any() and len(asked) and asked[-1] - known[rows][-1] > _longest_carry(known[rows]):
            which = f"{name} ({column})" if values.ndim == 2 and values.shape[1] > 1 else name
            raise DataError(
                f"The last value of {which} is for {spell_date(values.index[rows][-1])}, but the prices run to "
                f"{spell_date(dates[-1])}. Extend it, or end the prices there."
            )
    latest = values.ffill().set_axis(known)[~known.duplicated(keep="last")]
    return latest.reindex(asked, method="ffill").set_axis(dates)


def _when_known(
    index: pd.DatetimeIndex, dates: pd.DatetimeIndex, name: str, in_advance: bool
) -> tuple[pd.DatetimeIndex, pd.DatetimeIndex]:
    """When each of an input's values became known, and the prices' dates on the same clock."""
    days, wait = trading_days(index), pd.Timedelta(0)
    if days is None:
        return on_one_clock(index, dates, name)
    if not in_advance and usual_step(days) > 1.5 * usual_step(dates):
        wait = _last_days(days) - days
    intraday = len(dates) > 1 and trading_days(dates) is None
    # In another zone, midnight looks like any hour, so only a time without a zone can be taken for that of a close.
    if intraday and index.tz and dates.tz:
        return index.tz_convert(dates.tz) + wait + DAY, dates
    if intraday and (index.tz_localize(None) == days).all():
        return days + wait + DAY, dates.tz_localize(None)
    known, asked = on_one_clock(index, dates, name)
    return known + wait, asked


def _last_days(days: pd.DatetimeIndex) -> pd.DatetimeIndex:
    """Where weeks, months, quarters or years are dated by their first working day, their last days."""
    bar = bar_name(days) if len(days) > 1 else None
    if bar == "week" and np.median(days.day_of_week) == 0:
        return days.to_period("W").end_time.normalize()
    if bar in _MONTHS_IN and np.median(days.day) <= 4:
        return (days.to_period("M") + _MONTHS_IN[bar] - 1).end_time.normalize()
    return days


def _longest_carry(known: pd.DatetimeIndex) -> pd.Timedelta:
    step = usual_step(known)
    closure = LONGEST_HOLIDAY if step >= 0.75 * DAY else 4 * DAY
    return max(_CARRIED_STEPS * step, closure)
