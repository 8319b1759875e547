"""Rules that turn what is known at a close into the share of wealth to hold in the asset."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from hmmfin.errors import DataError

Strategy = Callable[..., Any]


@dataclass(frozen=True)
class Hysteresis:
    """Leave the market when the most turbulent regime's probability passes `leave`; return below `enter`.

    Examples
    --------
    >>> turbulent = pd.Series([0.5, 0.96, 0.5, 0.04])
    >>> Hysteresis()(pd.DataFrame({"calm": 1 - turbulent, "turbulent": turbulent})).tolist()
    [1.0, 0.0, 0.0, 1.0]
    """

    leave: float = 0.95
    enter: float = 0.05

    def __post_init__(self) -> None:
        if not 0 <= self.enter <= self.leave <= 1:
            raise ValueError(f"Hysteresis needs 0 <= enter <= leave <= 1; got enter={self.enter}, leave={self.leave}.")

    def __call__(self, regimes: pd.DataFrame) -> pd.Series:
        # A model that found one regime has no turbulent one.
        turbulent = regimes.iloc[:, -1].to_numpy() * (regimes.shape[1] > 1)
        orders = np.select([turbulent > self.leave, turbulent < self.enter], [0.0, 1.0], np.nan)
        return pd.Series(orders, regimes.index).ffill().fillna(1.0)


@dataclass(frozen=True)
class _ByRegime:
    exposures: Sequence[float] | None = None

    def _exposures(self, regimes: pd.DataFrame) -> np.ndarray:
        if self.exposures is None:
            return np.linspace(1, 0, regimes.shape[1])
        by_name = isinstance(self.exposures, Mapping)
        if len(self.exposures) != regimes.shape[1] or (by_name and set(self.exposures) != set(regimes)):
            raise ValueError(f"Give one exposure for each of the regimes {list(regimes)}; got {self.exposures}.")
        return np.array([self.exposures[name] for name in regimes] if by_name else self.exposures, dtype=float)


class ProbabilityWeighted(_ByRegime):
    """Hold the mean of the regimes' `exposures`, weighted by probability. By default they fall evenly from 1 to 0.

    Examples
    --------
    >>> ProbabilityWeighted()(pd.DataFrame({"calm": [0.75], "turbulent": [0.25]})).tolist()
    [0.75]
    """

    def __call__(self, regimes: pd.DataFrame) -> pd.Series:
        return (regimes * self._exposures(regimes)).sum(axis=1)


class RegimeExposure(_ByRegime):
    """Hold the likeliest regime's entry in `exposures`, calm to turbulent. By default they fall evenly from 1 to 0.

    Examples
    --------
    >>> RegimeExposure([1, -0.5])(pd.DataFrame({"calm": [0.6, 0.4], "turbulent": [0.4, 0.6]})).tolist()
    [1.0, -0.5]
    """

    def __call__(self, regimes: pd.DataFrame) -> pd.Series:
        return pd.Series(self._exposures(regimes)[regimes.to_numpy().argmax(axis=1)], regimes.index)


@dataclass(frozen=True)
class VolatilityTarget:
    """Hold as much as brings the forecast annual volatility to `target`, up to `max_leverage`.

    Examples
    --------
    >>> VolatilityTarget(0.10)(None, volatility=pd.Series([0.05, 0.2])).tolist()
    [1.0, 0.5]
    """

    target: float = 0.10
    max_leverage: float = 1.0

    def __post_init__(self) -> None:
        if not (0 < self.target < 5 and self.max_leverage > 0):
            raise ValueError(f"target is a decimal such as 0.10, and max_leverage is positive; got {self}.")

    def __call__(self, regimes: pd.DataFrame, volatility: pd.Series) -> pd.Series:
        return (self.target / volatility).clip(upper=self.max_leverage)


STRATEGIES: dict[str, Callable[[], Strategy]] = {
    "hysteresis": Hysteresis,
    "probability_weighted": ProbabilityWeighted,
    "regime_exposure": RegimeExposure,
    "volatility_target": VolatilityTarget,
}


def as_strategy(strategy: Strategy | str | None) -> Strategy:
    """The rule that a user named."""
    if strategy is None:
        return Hysteresis()
    if isinstance(strategy, str) and (name := strategy.replace("-", "_")) in STRATEGIES:
        return STRATEGIES[name]()
    if isinstance(strategy, type) or not callable(strategy):
        raise ValueError(
            f"strategy is one of {', '.join(STRATEGIES)}, a rule such as Hysteresis(), or a function of the regime "
            f"probabilities; got {strategy!r}."
        )
    return strategy


def targets(strategy: Strategy, regimes: pd.DataFrame, extras: Mapping[str, Callable[[], Any]]) -> pd.Series:
    """The position wanted at each close. The rule also gets those `extras` that it has parameters for.

    A user's rule is run again on histories cut short, above all where it trades, and refused if its past changes.
    """
    named = list(inspect.signature(strategy).parameters)[1:]
    inputs = {name: make() for name, make in extras.items() if name in named}

    def up_to(row: int) -> np.ndarray:
        known = regimes.iloc[: row + 1].copy()
        wanted = strategy(known, **{name: value.loc[: known.index[-1]].copy() for name, value in inputs.items()})
        return _as_positions(wanted, known.index)

    wanted = up_to(len(regimes) - 1)
    if type(strategy) not in STRATEGIES.values():
        trades = np.flatnonzero(np.diff(wanted))
        cuts = {*np.linspace(0, len(wanted) - 2, 6, dtype=int), *trades[:: len(trades) // 8 + 1]}
        for row in sorted(cuts | {row + 1 for row in cuts}):
            try:
                changed = np.flatnonzero(~np.isclose(up_to(row), wanted[: row + 1], rtol=1e-7, atol=1e-9))
            except (LookupError, ValueError):
                continue  # A sound rule may need more rows than this.
            if len(changed):
                raise DataError(
                    f"The strategy looks ahead, or is random: its position on {regimes.index[changed[0]]} changes when "
                    f"the rows after {regimes.index[row]} are removed. Use only earlier rows, as rolling() does."
                )
    return pd.Series(wanted, regimes.index)


def _as_positions(wanted: Any, index: pd.Index) -> np.ndarray:
    """Numbers on `index`; a missing one, as while a window fills, is no position."""
    if isinstance(wanted, pd.Series) and isinstance(wanted.index, pd.DatetimeIndex):
        wanted = wanted.reindex(index)
    values = np.asarray(wanted, dtype=float)
    if wanted is None or values.shape not in ((), (len(index),)) or np.isinf(values).any():
        raise DataError(f"A strategy must return one finite position for each of the {len(index)} rows it is given.")
    return np.nan_to_num(np.broadcast_to(values, len(index)))
