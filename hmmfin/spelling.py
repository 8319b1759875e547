"""How dates, losses and settings are written, in messages and on pages."""

from collections.abc import Hashable
from typing import TypeVar

import numpy as np
import pandas as pd

Loss = TypeVar("Loss", float, np.ndarray)
_DAYS_IN = {"week": (7, 7), "month": (28, 31), "quarter": (89, 92), "year": (364, 366)}
_SECONDS_IN = {"hour": 3600, "minute": 60}


def usual_step(dates: pd.DatetimeIndex) -> pd.Timedelta:
    """The median time between ascending dates, or a day if there is only one.

    For intraday bars it is the lower tercile, since with two bars a session every other step is a night.
    """
    if len(dates) < 2:
        return pd.Timedelta(days=1)
    # pandas' own median swaps the warning filters, which threads then leave behind.
    steps = np.diff(dates.asi8)
    tercile = pd.Timedelta(np.partition(steps, len(steps) // 3)[len(steps) // 3], dates.unit)
    return tercile if tercile < pd.Timedelta(hours=18) else pd.Timedelta(np.median(steps), dates.unit)


def bar_name(dates: pd.DatetimeIndex) -> str:
    """What one row of a history is called.

    Parameters
    ----------
    dates : DatetimeIndex

    Returns
    -------
    str
        "trading day", "hour" or "5-minute bar", say.

    Examples
    --------
    >>> bar_name(pd.bdate_range("2024", periods=9)), bar_name(pd.date_range("2024", periods=9, freq="5min"))
    ('trading day', '5-minute bar')
    """
    count, unit = _in_units(usual_step(dates))
    if (count, unit) == (1, "day"):
        return "day" if {5, 6} <= set(dates.day_of_week) else "trading day"
    return unit if count == 1 else f"{count:g}-{unit} bar"


def spell_length(step: pd.Timedelta) -> str:
    """A length of time, such as "1 month" or "5 minutes"."""
    count, unit = _in_units(step)
    return f"{count:g} {unit}{'' if count == 1 else 's'}"


def _in_units(step: pd.Timedelta) -> tuple[float, str]:
    seconds, days = step.total_seconds(), step / pd.Timedelta(days=1)
    for unit, (fewest, most) in _DAYS_IN.items():
        if fewest <= round(days) <= most:
            return 1, unit
    if days > 45:
        return round(days / 30.44), "month"
    if days > 0.9:
        return round(days), "day"
    for unit, size in _SECONDS_IN.items():
        if seconds % size == 0:
            return seconds / size, unit
    return seconds, "second"


def spell_date(label: Hashable) -> str:
    """A date on its own clock, with its time of day only if it has one. Any other label is a row's.

    Parameters
    ----------
    label : Timestamp, or any label of a row

    Returns
    -------
    str

    Examples
    --------
    >>> [spell_date(label) for label in (pd.Timestamp("2024-01-02"), pd.Timestamp("2024-01-02 09:30"), 7)]
    ['2024-01-02', '2024-01-02 09:30', 'row 7']
    """
    if not isinstance(label, pd.Timestamp):
        return f"row {label}"
    return str(label.tz_localize(None)).removesuffix(":00").removesuffix(" 00:00")


def iso_date(date: pd.Timestamp, dates: pd.DatetimeIndex) -> str:
    """One of a history's dates, for JSON: with its time and offset if any of them has a time of day."""
    return date.date().isoformat() if dates.is_normalized else date.isoformat()


def simple_loss(log_loss: Loss) -> Loss:
    """The share of wealth that a log loss takes. Only this may be shown with a % sign, or in money.

    Parameters
    ----------
    log_loss : float, array or pandas object
        Positive for a loss, as value at risk and expected shortfall are.

    Returns
    -------
    The same kind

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
    if isinstance(setting, np.generic):
        return setting.item()
    if isinstance(setting, list):
        return ", ".join(str(spell_setting(item)) for item in setting)
    if setting is None or isinstance(setting, str | int | float):
        return setting
    return getattr(setting, "__name__", None) or " ".join(repr(setting).split())
