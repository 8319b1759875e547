"""Dated series from outside a price history, on its dates."""

from typing import TypeVar

import pandas as pd

from hmmfin.errors import DataError
from hmmfin.prices.bars import DAY, LONGEST_HOLIDAY
from hmmfin.prices.calendars import spell_clock, trading_days, usual_step
from hmmfin.spelling import spell_date

Dated = TypeVar("Dated", pd.Series, pd.DataFrame)
_CARRIED_STEPS = 4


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
    """A lone stamp shows no spacing, so it is a day if the others are."""
    if len(index) == 1 and trading_days(other) is not None:
        return index.tz_localize(None).normalize()
    return trading_days(index)


def known_at(values: Dated, dates: pd.DatetimeIndex, name: str) -> Dated:
    """The latest of an input's values that was known at each date.

    Parameters
    ----------
    values : Series or DataFrame
        Indexed by date. Beside intraday prices, a value with a plain date is known once that day is over.
    dates : DatetimeIndex
        Ascending.
    name : str
        What an error calls the input.

    Returns
    -------
    Series or DataFrame
        On `dates`, NaN before the first value. An input that stops more than a few of its own steps before the last
        date is a `DataError`, and so are clocks that `on_one_clock` cannot match.
    """
    if not isinstance(values.index, pd.DatetimeIndex) or values.index.has_duplicates or values.index.hasnans:
        raise DataError(f"{name} must be indexed by date, with each date once.")
    values = values.sort_index()
    local = values.index.tz_localize(None)
    if len(dates) > 1 and trading_days(dates) is None and (local == local.normalize()).all():
        known, asked = local + DAY, dates.tz_localize(None)
    else:
        known, asked = on_one_clock(values.index, dates, name)
    for column, filled in pd.DataFrame(values).notna().items():
        rows = filled.to_numpy()
        if rows.any() and len(asked) and asked[-1] - known[rows][-1] > _longest_carry(known[rows]):
            which = f"{name} ({column})" if values.ndim == 2 and values.shape[1] > 1 else name
            raise DataError(
                f"The last value of {which} is for {spell_date(values.index[rows][-1])}, but the prices run to "
                f"{spell_date(dates[-1])}. Extend it, or end the prices there."
            )
    return values.ffill().set_axis(known).reindex(asked, method="ffill").set_axis(dates)


def _longest_carry(known: pd.DatetimeIndex) -> pd.Timedelta:
    step = usual_step(known)
    closure = LONGEST_HOLIDAY if step >= 0.75 * DAY else 4 * DAY
    return max(_CARRIED_STEPS * step, closure)
