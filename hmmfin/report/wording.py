"""Numbers, dates and names as a page spells them."""

import math
from typing import Any

import pandas as pd

NOTHING = "–"
RULES = {
    "strategy": "Strategy",
    "buy_and_hold": "Buy and hold",
    "moving_average": "200-day average",
    "constant_hindsight": "Constant position (hindsight)",
    "hindsight_not_tradable": "Hindsight, not tradable",
}
FORECASTERS = {
    "forecaster": "This forecast",
    "no_regimes": "Same scale, no regimes",
    "gjr_garch": "GJR-GARCH-t",
    "har": "HAR",
    "ewma": "EWMA",
    "no_change": "No change",
}
_UNITS = {"month": (11, 13), "week": (48, 54), "trading day": (200, 320), "day": (320, 370)}


def number(value: Any, spec: str = ".2f") -> str:
    """With a true minus sign, and a dash for what is unknown."""
    return format(value, spec).replace("-", "−") if value is not None and math.isfinite(value) else NOTHING


def percent(value: Any) -> str:
    return number(value, "z,.1%")


def small_percent(value: float) -> str:
    """With two digits or more, even for the tiny moves of a minute."""
    return number(value, ".3%" if abs(value) < 0.001 else ".2%" if abs(value) < 0.01 else ".1%")


def probability(value: float) -> str:
    """Never rounded to certainty."""
    return "over 99%" if value > 0.99 else "under 1%" if value < 0.01 else f"{value:.0%}"


def p_value(value: float) -> str:
    return "< 0.001" if value < 0.001 else number(value, ".3f" if value < 0.1 else ".2f")


def price(value: float) -> str:
    return f"{value:,.{max(2, 4 - math.floor(math.log10(value)))}f}" if value > 0 else "0"


def bar_name(bars_per_year: float, short: bool = False) -> str:
    """What one row is called: in a sentence, or where there is little room."""
    name = next((name for name, (low, high) in _UNITS.items() if low <= bars_per_year <= high), "bar")
    return name.split()[-1] if short else name


def bar_length(dates: pd.DatetimeIndex) -> str:
    """The usual step between rows, in its largest whole unit."""
    seconds = (dates[1:] - dates[:-1]).median().total_seconds()
    sizes = {"day": 86400, "hour": 3600, "minute": 60}
    unit, size = next(((unit, size) for unit, size in sizes.items() if seconds % size == 0), ("second", 1))
    return counted(seconds / size, unit)


def counted(count: float, noun: str) -> str:
    return f"{number(count, ',.0f')} {noun}{'' if f'{count:.0f}' == '1' else 's'}"


def listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
