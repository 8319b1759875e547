"""Naming a strategy, and running it without letting it look ahead."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from hmmfin.backtesting.allocation import InverseVolatility, MinimumVariance, RiskParity
from hmmfin.backtesting.strategies import Hysteresis, ProbabilityWeighted, RegimeExposure, VolatilityTarget
from hmmfin.errors import DataError
from hmmfin.prices.outside import on_one_clock
from hmmfin.spelling import spell_date

Strategy = Callable[..., Any]

STRATEGIES: dict[str, Callable[[], Strategy]] = {
    "regime_exposure": RegimeExposure,
    "probability_weighted": ProbabilityWeighted,
    "hysteresis": Hysteresis,
    "volatility_target": VolatilityTarget,
    "inverse_volatility": InverseVolatility,
    "risk_parity": RiskParity,
    "minimum_variance": MinimumVariance,
}


def as_strategy(strategy: Strategy | Mapping[str, Any] | str | None) -> Strategy:
    """The rule that a user named."""
    if strategy is None or isinstance(strategy, Mapping):
        return RegimeExposure(strategy)
    if isinstance(strategy, str) and (name := strategy.replace("-", "_")) in STRATEGIES:
        return STRATEGIES[name]()
    if isinstance(strategy, type) or not callable(strategy):
        raise ValueError(
            f"strategy is one of {', '.join(STRATEGIES)}, a rule such as Hysteresis(), a dict by regime, or a function "
            f"of the regime probabilities; got {strategy!r}."
        )
    return strategy


def is_built_in(strategy: Strategy) -> bool:
    """A user's subclass is not, since it may do anything."""
    return type(strategy) in STRATEGIES.values()


def inputs_of(strategy: Strategy) -> list[str]:
    """What the rule asks for beside the regimes' probabilities."""
    return list(inspect.signature(strategy).parameters)[1:]


def targets(strategy: Strategy, regimes: pd.DataFrame, inputs: Mapping[str, Any], weights: pd.Series) -> pd.DataFrame:
    """Each asset's share of wealth, as wanted at each close. A rule that gives one number scales the `weights`.

    A user's rule is run again on histories cut short, above all where it trades, and refused if its past changes.
    """

    def up_to(row: int) -> np.ndarray:
        known = regimes.iloc[: row + 1].copy()
        cut = {name: one if name == "weights" else one.loc[: known.index[-1]] for name, one in inputs.items()}
        wanted = strategy(known, **{name: one.copy() for name, one in cut.items()})
        return _as_positions(wanted, known.index, weights)

    wanted = up_to(len(regimes) - 1)
    if not is_built_in(strategy) and len(wanted) > 1:
        trades = np.flatnonzero(np.diff(wanted, axis=0).any(1))
        cuts = {*np.linspace(0, len(wanted) - 2, 6, dtype=int), *trades[:: len(trades) // 8 + 1]}
        for row in sorted(cuts | {row + 1 for row in cuts}):
            try:
                changed = np.flatnonzero(~np.isclose(up_to(row), wanted[: row + 1], rtol=1e-7, atol=1e-9).all(1))
            except (LookupError, ValueError):
                continue  # A sound rule may need more rows than this.
            if len(changed):
                raise DataError(
                    f"The strategy looks ahead, or is random: its position on {spell_date(regimes.index[changed[0]])} "
                    f"changes when the rows after {spell_date(regimes.index[row])} are removed. Use only earlier rows, "
                    "as rolling() does."
                )
    return pd.DataFrame(wanted, regimes.index, weights.index)


def _as_positions(wanted: Any, dates: pd.DatetimeIndex, weights: pd.Series) -> np.ndarray:
    """(dates, assets). A missing position, as while a window fills, is no position."""
    if isinstance(wanted, pd.Series | pd.DataFrame) and isinstance(wanted.index, pd.DatetimeIndex):
        own, asked = wanted.index, dates
        if not (own.tz and dates.tz and dates.isin(own).all()):  # The same instants need no matching by date.
            own, asked = on_one_clock(own, dates, "the strategy's positions")
        if not own.isin(asked).any():
            raise DataError("The strategy's positions have none of the dates of the regimes that it was given.")
        wanted = wanted.set_axis(own).reindex(asked)
    elif isinstance(wanted, Mapping) or (isinstance(wanted, pd.Series) and wanted.index.isin(weights.index).all()):
        wanted = pd.DataFrame(dict(wanted), dates)
    if isinstance(wanted, pd.DataFrame) and len(weights) > 1:
        if unknown := [name for name in wanted if name not in weights.index]:
            raise DataError(f"The strategy holds {unknown}, but the assets are {list(weights.index)}.")
        wanted = wanted.reindex(columns=weights.index)
    values, shape = np.asarray(wanted, dtype=float), (len(dates), len(weights))
    if wanted is None or values.shape not in ((), shape[:1], shape) or np.isinf(values).any():
        raise DataError(f"A strategy must return one finite position for each of the {len(dates)} rows it is given.")
    if values.shape != shape:
        values = np.broadcast_to(values, len(dates))[:, None] * weights.to_numpy()
    return np.nan_to_num(values)
