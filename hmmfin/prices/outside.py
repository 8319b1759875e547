"""Dated series from outside a price history, on its dates."""

from typing import Any

import pandas as pd

from hmmfin.errors import DataError


def known_at(values: Any, dates: pd.DatetimeIndex, name: str) -> Any:
    """The latest of a Series' or frame's values on or before each date."""
    if not isinstance(values.index, pd.DatetimeIndex) or values.index.has_duplicates:
        raise DataError(f"{name} must be indexed by date, with each date once.")
    if (values.index.tz is None) != (dates.tz is None):  # A time without a zone is read on the other's clock.
        values, dates = values.tz_localize(None), dates.tz_localize(None)
    latest = values.sort_index(kind="stable").ffill()
    return latest.loc[~latest.index.duplicated(keep="last")].reindex(dates, method="ffill")
