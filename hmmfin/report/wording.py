"""Numbers and names as a page spells them."""

import math

from hmmfin.spelling import simple_loss

NOTHING = "–"
RULES = {
    "strategy": "Strategy",
    "buy_and_hold": "Buy and hold",
    "benchmark": "Fixed weights",
    "moving_average": "200-day average",
    "no_regimes": "Same rule, no regimes",
    "constant_hindsight": "Constant position (hindsight)",
}
FORECASTERS = {
    "forecaster": "This forecast",
    "no_regimes": "Default scale, no regimes",
    "gjr_garch": "GJR-GARCH-t",
    "dcc_garch": "DCC-GARCH-t",
    "har": "HAR",
    "ewma": "EWMA",
    "no_change": "No change",
}
CALLS = {"regimes": "These calls", "banded_ewma": "Banded EWMA", "banded_average": "Banded 200-day average"}


def number(value: float | None, spec: str = "z.2f") -> str:
    """With a true minus sign, and a dash for what is unknown."""
    return format(value, spec).replace("-", "−") if value is not None and math.isfinite(value) else NOTHING


def whole(value: float) -> str:
    return number(value, "z,.0f")


def share(value: float) -> str:
    return number(value, "z,.0%")


def percent(value: float) -> str:
    return number(value, "z,.1%")


def small_percent(value: float) -> str:
    """With three digits, even for the tiny moves of a minute."""
    return number(value, f"z,.{_decimals(100 * value, 3, most=4)}%")


def loss(log_loss: float) -> str:
    """A log loss, as the share of wealth that it takes."""
    return small_percent(simple_loss(log_loss))


def level(confidence: float) -> str:
    return f"{100 * confidence:.12g}%"


def money(amount: float) -> str:
    return number(amount, f"z,.{_decimals(amount, 3, most=2)}f")


def probability(value: float) -> str:
    """Never rounded to certainty."""
    return "over 99%" if value > 0.99 else "under 1%" if value < 0.01 else share(value)


def p_value(value: float) -> str:
    return "< 0.001" if value < 0.001 else number(value, ".3f" if value < 0.1 else ".2f")


def price(value: float) -> str:
    return number(value, f"z,.{2 if abs(value) >= 10 else _decimals(value, 5, most=12)}f")


def figure(value: float) -> str:
    """A number in a unit of the user's, with three digits or more."""
    return number(value, f"z,.{_decimals(value, 3, most=12)}f")


def counted(count: float, noun: str) -> str:
    return f"{whole(count)} {noun}{'' if whole(count) == '1' else 's'}"


def listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def some(names: list[str], most: int = 8) -> str:
    """The first few, and how many more there are."""
    return listed([*names[:most], f"{len(names) - most:,} more"] if len(names) > most + 1 else names)


def _decimals(value: float, digits: int, most: int) -> int:
    """How many decimals show that many digits."""
    size = math.floor(math.log10(abs(value))) if value and math.isfinite(value) else 0
    return min(max(digits - 1 - size, 0), most)
