"""How dates are written, in messages and on pages."""

from collections.abc import Hashable

import pandas as pd


def spell_date(label: Hashable) -> str:
    """A date on its own clock, with its time of day only if it has one. Any other label is a row's.

    Examples
    --------
    >>> [spell_date(label) for label in (pd.Timestamp("2024-01-02"), pd.Timestamp("2024-01-02 09:30"), 7)]
    ['2024-01-02', '2024-01-02 09:30', 'row 7']
    """
    if not isinstance(label, pd.Timestamp):
        return f"row {label}"
    return str(label.tz_localize(None)).removesuffix(":00").removesuffix(" 00:00")
