"""What a history's bars are like: how frequent, and which of their fields can be trusted."""

import numpy as np
import pandas as pd

from hmmfin.errors import DataError

FIELDS = ("Open", "High", "Low", "Close", "Adj Close", "Volume")
DAY = pd.Timedelta(days=1)
LONGEST_HOLIDAY = 13 * DAY  # Taiwan's exchange shuts this long for the lunar new year.
ROUNDING = 1e-6  # Vendors pass prices through float32.
_RECENT = 20  # Bars that say what a usual range is.
_SMALLEST_WICK = 0.002  # Below this, a few ticks of a quiet market would count as stray.


def bars_per_year(index: pd.DatetimeIndex) -> float:
    """Count the bars in a year of this index, leaving out its gaps.

    Parameters
    ----------
    index : DatetimeIndex
        The dates of a history.

    Returns
    -------
    float
        About 252 for daily stocks, 365 for markets that never close, 52 for weeks and 12 for months.

    Raises
    ------
    DataError
        If the dates are too few to tell: fewer than two, or some hours of one weekday.

    Examples
    --------
    >>> from hmmfin import sample_prices
    >>> bars_per_year(sample_prices().index)
    252.0
    >>> bars_per_year(pd.date_range("2020-01-31", periods=30, freq="ME"))
    12.0
    """
    if not isinstance(index, pd.DatetimeIndex) or index.nunique() < 2:
        raise DataError("Counting the bars in a year takes at least two different dates.")
    times = index.tz_localize(None).dropna().unique().sort_values()
    steps = np.diff(times.to_numpy()) / DAY.to_timedelta64()
    usual = float(np.median(steps))
    if usual >= 5:
        yearly = 365.25 / steps[~are_gaps(steps)].mean()
        return float(round(yearly) if yearly > 0.9 else yearly)
    # Whole weeks hold trading days and weekends in their true proportion.
    weeks = (times[-1] - times[0]) // (7 * DAY)
    if weeks >= 4:
        steps = steps[times[:-1] < times[0] + weeks * 7 * DAY]
        return float(round(365.25 / steps[steps <= LONGEST_HOLIDAY / DAY].mean()))
    weekend = {5, 6} & set(times.day_of_week)
    never_closes = usual < 0.75 and steps.max() < usual + 1.5 / 24
    if not never_closes:
        return float(times.normalize().value_counts().max() * (365 if len(weekend) == 2 else 252))
    if weekend or steps.sum() + usual >= 0.75:
        return float(round(365.25 / steps.mean()))
    raise DataError(
        "Some hours of one weekday do not show how long the market is open in a year. "
        "Give a longer history, or state the number with bars_per_year=."
    )


def are_gaps(days: np.ndarray) -> np.ndarray:
    """Mark the steps between bars, in days, that are longer than any holiday and than 2.5 usual steps."""
    long = days > LONGEST_HOLIDAY / DAY + 0.5
    return long & (days > 2.5 * np.median(days)) if long.any() else long


def sound_bars(prices: pd.DataFrame) -> pd.Series:
    """Mark the bars whose high and low are usable: apart, enclosing the open and the close, and neither of them stray.

    Parameters
    ----------
    prices : DataFrame
        As `as_prices` returns it.

    Returns
    -------
    Series of bool
        Each bar is judged on itself and the 21 before it.

    Examples
    --------
    >>> sound_bars(pd.DataFrame({"High": [11, 10, 9], "Low": [9, 10, 8], "Close": [10, 10, 10]})).tolist()
    [True, False, False]
    """
    return pd.Series(are_sound(bar_fields(prices)), prices.index)


def are_sound(fields: np.ndarray) -> np.ndarray:
    """`sound_bars`, of what `bar_fields` returns."""
    _, high, low, _ = fields
    return (high > low) & ~(inconsistent_bars(fields) | stray_extremes(fields))


def inconsistent_bars(fields: np.ndarray) -> np.ndarray:
    """Mark the bars that cannot have traded so."""
    open_, high, low, close = fields
    slack = ROUNDING * np.abs(close)
    outside = (np.fmax(open_, close) > high + slack) | (np.fmin(open_, close) < low - slack)
    return outside | ((np.fmin(open_, low) <= 0) & (close > 0))


def stray_extremes(fields: np.ndarray) -> np.ndarray:
    """Mark the bars whose high or low lies far from everything else, as after a wrong digit.

    A real panic moves the open or the close too, or follows wide bars. So a wick is stray only if it is over 5 times
    the rest of its bar, counted from the last close, and over 4 times the usual range.
    """
    open_, high, low, close = np.log(np.where(fields > 0, fields, np.nan))
    previous = np.concatenate([[np.nan], close])[:-1]
    top, bottom = np.fmax(np.fmax(open_, close), previous), np.fmin(np.fmin(open_, close), previous)
    above, below, body = np.maximum(high - top, 0), np.maximum(bottom - low, 0), top - bottom
    wick, other_wick = np.maximum(above, below), np.minimum(above, below)
    stray = wick > np.maximum(5 * body, _SMALLEST_WICK)
    (rows,) = stray.nonzero()
    usual = _usual_range(body + np.fmax(above + below, 0), rows)
    stray[rows] = wick[rows] > np.maximum(4 * usual, 5 * (body[rows] + np.minimum(other_wick[rows], usual)))
    return stray


def _usual_range(ranges: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The upper tercile of the ranges before each row. It is near their mean, but a few bad bars do not move it."""
    moved = np.concatenate([[np.nan] * _RECENT, np.where(ranges > 0, ranges, np.nan)])
    recent = np.sort(moved[rows[:, None] + np.arange(_RECENT)], axis=1)
    count = np.isfinite(recent).sum(axis=1)
    # With next to no history, only what would be wild in any market stands out.
    return np.where(count >= 3, recent[np.arange(len(rows)), 2 * count // 3], 0.1)


def informative_opens(prices: pd.DataFrame) -> pd.Series:
    """Mark the bars whose open is a price of its own: old index data and round-the-clock markets repeat a close.

    Parameters
    ----------
    prices : DataFrame
        As `as_prices` returns it.

    Returns
    -------
    Series of bool
        True where at most half of the last 20 opens repeat a close, which takes no later row.

    Examples
    --------
    >>> from hmmfin import sample_prices
    >>> opens = informative_opens(sample_prices("sp500"))
    >>> bool(opens["2003"].any()), bool(opens["2017"].all())
    (False, True)
    """
    open_, _, _, close = fields = bar_fields(prices)
    previous = np.append(np.nan, close)[:-1]
    copied = np.fmin(np.abs(open_ - previous), np.abs(open_ - close)) <= ROUNDING * np.abs(close)
    usually_copied = 2 * trailing_sum(copied, _RECENT) > np.minimum(np.arange(len(close)) + 1, _RECENT)
    return pd.Series(~(usually_copied | np.isnan(open_) | inconsistent_bars(fields)), prices.index)


def bar_fields(prices: pd.DataFrame) -> np.ndarray:
    """Rows of the open, high, low and close, NaN where a column is absent."""
    columns = dict(zip(prices.columns, prices.to_numpy(float).T))  # A Series for each would take longer than its use.
    fields = np.empty((4, len(prices)))
    for row, name in enumerate(FIELDS[:4]):
        fields[row] = columns.get(name, np.nan)
    return fields


def trailing_sum(values: np.ndarray, window: int) -> np.ndarray:
    """The sum of each value and those before it, `window` in all or as many as there are."""
    totals = values.cumsum()
    totals[window:] = totals[window:] - totals[:-window]
    return totals
