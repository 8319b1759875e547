"""What a history's bars are like: how frequent, and which of their fields can be trusted."""

import numpy as np
import pandas as pd

from hmmfin.errors import DataError

DAY = pd.Timedelta(days=1)
LONGEST_HOLIDAY = 13 * DAY  # Taiwan's exchange shuts this long for the lunar new year.
ROUNDING = 1e-6  # Vendors pass prices through float32.


def bars_per_year(index: pd.DatetimeIndex) -> float:
    """Count the bars in a year of this index, leaving out gaps longer than a holiday.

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
        yearly = 365.25 / steps[steps < 1.5 * usual].mean()
        return float(round(yearly) if yearly > 0.9 else yearly)
    # Whole weeks hold trading days and weekends in their true proportion.
    weeks = (times[-1] - times[0]) // (7 * DAY)
    if weeks >= 4:
        steps = steps[times[:-1] < times[0] + weeks * 7 * DAY]
        return float(round(365.25 / steps[steps <= LONGEST_HOLIDAY / DAY].mean()))
    fullest_day = times.normalize().value_counts().max()
    return float(fullest_day * (365 if {5, 6} <= set(times.day_of_week) else 252))


def sound_bars(prices: pd.DataFrame) -> pd.Series:
    """Mark the bars whose high and low are usable: apart, and enclosing the open and the close.

    Each row is judged on its own values. `prices` is a frame as `as_prices` returns it.

    Examples
    --------
    >>> sound_bars(pd.DataFrame({"High": [11, 10, 9], "Low": [9, 10, 8], "Close": [10, 10, 10]})).tolist()
    [True, False, False]
    """
    open_, high, low, close = _fields(prices)
    return pd.Series((high > low) & ~_inconsistent(open_, high, low, close), prices.index)


def inconsistent_bars(prices: pd.DataFrame) -> pd.Series:
    """Mark the bars that cannot have traded so."""
    return pd.Series(_inconsistent(*_fields(prices)), prices.index)


def informative_opens(prices: pd.DataFrame) -> pd.Series:
    """Mark the bars whose open is a price of its own.

    Old index data and round-the-clock markets repeat a close as the open. An open counts when at most
    half of the last 20 did so, which takes no later row. `prices` is a frame as `as_prices` returns it.

    Examples
    --------
    >>> from hmmfin import sample_prices
    >>> opens = informative_opens(sample_prices("sp500"))
    >>> bool(opens["2003"].any()), bool(opens["2017"].all())
    (False, True)
    """
    open_, high, low, close = _fields(prices)
    previous = np.append(np.nan, close)[:-1]
    copied = np.fmin(np.abs(open_ - previous), np.abs(open_ - close)) <= ROUNDING * np.abs(close)
    usually_copied = pd.Series(copied, prices.index).rolling(20, min_periods=1).mean() > 0.5
    return ~usually_copied & ~(np.isnan(open_) | _inconsistent(open_, high, low, close))


def _fields(prices: pd.DataFrame) -> list[np.ndarray]:
    absent = np.full(len(prices), np.nan)
    return [prices[name].to_numpy(float) if name in prices else absent for name in ("Open", "High", "Low", "Close")]


def _inconsistent(open_: np.ndarray, high: np.ndarray, low: np.ndarray, close: np.ndarray) -> np.ndarray:
    slack = ROUNDING * np.abs(close)
    outside = (np.fmax(open_, close) > high + slack) | (np.fmin(open_, close) < low - slack)
    return outside | ((np.fmin(open_, low) <= 0) & (close > 0))
