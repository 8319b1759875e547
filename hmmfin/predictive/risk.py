"""The confidence levels at which risk is reported, and the names of their columns."""

from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Protocol

import numpy as np

RISK_LEVELS = (0.99, 0.95, 0.975)
_MOST_LEVELS = 20
_LEADING = (0.99, 0.95)  # their columns come first: both VaRs, then both shortfalls


class HasTails(Protocol):
    def tail_risks(self, levels: Sequence[float]) -> tuple[np.ndarray, np.ndarray]:
        """Value at risk and expected shortfall, each of shape (levels, dates)."""


def check_levels(levels: float | Iterable[float]) -> tuple[float, ...]:
    """The distinct confidence levels, in the order given."""
    given = list(levels) if isinstance(levels, Iterable) else [levels]
    if not 1 <= len(given) <= _MOST_LEVELS:
        raise ValueError(f"Give 1 to {_MOST_LEVELS} levels, such as 0.99; got {len(given)}.")
    for level in given:
        if not isinstance(level, Real) or not 0.5 <= float(level) < 1:
            raise ValueError(f"A level is a confidence from 0.5 up to 1, such as 0.99; got {level!r}.")
    return tuple(dict.fromkeys(map(float, given)))


def check_notional(notional: float) -> None:
    """Refuse an amount on which no loss can be stated."""
    if not 0 < notional < np.inf:
        raise ValueError(f"notional is the amount held, a positive number; got {notional}.")


def level_name(level: float) -> str:
    """How a column's name ends.

    Examples
    --------
    >>> [level_name(level) for level in (0.9, 0.975, 0.999)]
    ['90', '975', '999']
    """
    return f"{100 * level:.12g}".replace(".", "")


def risk_columns(distribution: HasTails, levels: Sequence[float] = RISK_LEVELS) -> dict[str, np.ndarray]:
    """The columns `var_` and `es_` at each level: by default var_99, var_95, es_99, es_95, var_975 and es_975."""
    risks = dict(zip(("var", "es"), distribution.tail_risks(levels)))
    leading = [(name, level) for name in risks for level in _LEADING if level in levels]
    others = [(name, level) for level in levels if level not in _LEADING for name in risks]
    return {f"{name}_{level_name(level)}": risks[name][list(levels).index(level)] for name, level in leading + others}
