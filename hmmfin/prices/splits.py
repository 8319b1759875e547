"""Splits that the user states. No jump is ever undone without being asked."""

import datetime
from collections.abc import Mapping
from numbers import Real
from typing import TypeAlias

import numpy as np
import pandas as pd

from hmmfin.errors import DataError
from hmmfin.prices.boundary import Prices, tidy
from hmmfin.prices.calendars import Moment, as_moment
from hmmfin.prices.checks import REAL_MOVES, warn_of
from hmmfin.spelling import spell_date

Splits: TypeAlias = Mapping[str, float] | Mapping[datetime.date, float] | pd.Series


def adjust_splits(prices: Prices, splits: Splits) -> pd.DataFrame:
    """Settle jumps that look like splits: take each one out, or vouch for it as a real move.

    Parameters
    ----------
    prices : DataFrame or Series
        One history.
    splits : dict or Series
        By the first date at the new price, the new shares for each old one: 4 for a 4-for-1 split, 0.1 for a 1-for-10.
        A ratio of 1 changes no price, and says that the jump on that date is real.

    Returns
    -------
    DataFrame
        Earlier prices divided by each ratio, and earlier volumes multiplied. Its `attrs` hold the real moves, so
        that no warning or caveat names them again.

    Examples
    --------
    >>> closes = pd.Series([400, 404, 102], pd.date_range("2024-06-05", periods=3))
    >>> adjust_splits(closes, {"2024-06-07": 4})["Close"].tolist()
    [100.0, 101.0, 102.0]
    """
    history, notes = tidy(prices)
    warn_of(notes)
    divisors, real = np.ones(len(history)), list(history.attrs.get(REAL_MOVES, ()))
    for date, ratio in splits.items():
        if not isinstance(ratio, Real) or not 0 < float(ratio) < np.inf:
            raise DataError(f"A split's ratio must be a positive number, such as 4 for 4-for-1, not {ratio!r}.")
        row = _first_row_from(date, history.index)
        divisors[:row] *= float(ratio)
        if ratio == 1:
            real.append(spell_date(history.index[row]))
    powers = np.where(history.columns == "Volume", 1.0, -1.0)
    adjusted = history * divisors[:, None] ** powers
    adjusted.attrs = {**history.attrs, REAL_MOVES: real} if real else history.attrs
    return adjusted


def _first_row_from(date: Moment, dates: pd.DatetimeIndex) -> int:
    moment = as_moment(date, "A split's date").tz_localize(None)
    row = int(np.argmax(dates.tz_localize(None) >= moment))
    if row == 0:
        span = f"{spell_date(dates[0])} to {spell_date(dates[-1])}"
        raise DataError(f"The split on {spell_date(moment)} needs a price on each side, and these run from {span}.")
    return row
