"""How dates, losses and settings are written, in messages and on pages."""

from collections.abc import Hashable
from typing import TypeVar

import numpy as np
import pandas as pd

Loss = TypeVar("Loss", float, np.ndarray)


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


def simple_loss(log_loss: Loss) -> Loss:
    """The share of wealth that a log loss takes. Only this may be shown with a % sign, or in money.

    Examples
    --------
    >>> f"{simple_loss(1.5):.0%}"
    '78%'
    """
    return -np.expm1(-log_loss)


def spell_setting(setting: object) -> str | float | None:
    """A setting as a number or one line of text."""
    if isinstance(setting, pd.Series | pd.DataFrame):
        return f"{', '.join(map(str, pd.DataFrame(setting)))} ({len(setting):,} dated values)"
    if isinstance(setting, list):
        return ", ".join(str(spell_setting(item)) for item in setting)
    if setting is None or isinstance(setting, str | int | float):
        return setting
    return getattr(setting, "__name__", None) or " ".join(repr(setting).split())
