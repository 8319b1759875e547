"""Rules that turn what is known at a close into the share of wealth to hold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from hmmfin import calls
from hmmfin.prices import portfolio_weights
from hmmfin.prices.baskets import MAX_LEVERAGE


class Rule:
    """A built-in strategy. Unless it `remembers`, its position at a close depends on that close's inputs alone."""

    remembers: ClassVar[bool] = False

    def explain(self, regimes: Sequence[str]) -> str:
        """What it does with these regimes, in a sentence."""
        raise NotImplementedError


@dataclass(frozen=True)
class Hysteresis(Rule):
    """Leave the market when the most dangerous regime is all but certain, and return once it is all but ruled out.

    Parameters
    ----------
    leave, enter : float
        That regime's probability above which to sell, and below which to buy back.

    Examples
    --------
    >>> turbulent = pd.Series([0.5, 0.96, 0.5, 0.04])
    >>> Hysteresis()(pd.DataFrame({"calm": 1 - turbulent, "turbulent": turbulent})).tolist()
    [1.0, 0.0, 0.0, 1.0]
    """

    remembers: ClassVar[bool] = True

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

    def explain(self, regimes: Sequence[str]) -> str:
        return (
            f"It sells everything once the chance of the {regimes[-1]} regime passes {self.leave:.0%}, and buys back "
            f"once that is under {self.enter:.0%}."
        )


@dataclass(frozen=True)
class _ByRegime(Rule):
    exposures: Sequence[float] | Mapping[str, Any] | None = None

    def _table(self, regimes: Sequence[str], weights: pd.Series | None) -> pd.Series | pd.DataFrame:
        """By regime, the share of the portfolio to hold, or each asset's share of wealth."""
        given, names = self.exposures, list(regimes)
        if given is None:
            return pd.Series(calls.exposures(len(names)), names)
        if isinstance(given, Mapping) and set(given) == {names[0], names[-1]} and all(map(np.isscalar, given.values())):
            given = [given[name] for name in dict.fromkeys((names[0], names[-1]))]
        if not isinstance(given, Mapping) and len(given) == 2:
            given = np.linspace(given[0], given[1], len(names)).tolist()
        if len(given) != len(names) or (isinstance(given, Mapping) and set(given) != set(names)):
            raise ValueError(f"Give one exposure for each of the regimes {names}; got {self.exposures}.")
        entries = [given[name] for name in names] if isinstance(given, Mapping) else list(given)
        shares = np.array([entry for entry in entries if np.isscalar(entry)], dtype=float)
        if (np.abs(shares) > MAX_LEVERAGE).any():
            raise ValueError(f"Exposures are shares of wealth, such as 0.5 for 50%; got {self.exposures}.")
        if all(np.isscalar(entry) for entry in entries):
            return pd.Series(entries, names, dtype=float)
        if weights is None:
            raise ValueError(f"Weights by regime need a basket; for one asset, give a number each. Got {given}.")
        rows = [entry * weights if np.isscalar(entry) else portfolio_weights(entry, weights.index) for entry in entries]
        return pd.DataFrame(rows, names)

    def _holdings(self, regimes: Sequence[str]) -> str:
        by_asset = isinstance(self.exposures, Mapping) and not all(map(np.isscalar, self.exposures.values()))
        table: Any = self.exposures if by_asset else self._table(regimes, None)
        return "; ".join(f"{_spell_holding(table[name])} when {name}" for name in regimes)


def _spell_holding(holding: Any) -> str:
    if isinstance(holding, Mapping | pd.Series):
        return ", ".join(f"{share:.0%} {asset}" for asset, share in holding.items()) or "cash"
    return ", ".join(f"{share:.0%}" for share in np.ravel(holding))


class RegimeExposure(_ByRegime):
    """Hold what goes with the regime that is called. This is the default strategy.

    Parameters
    ----------
    exposures : list or dict, optional
        Shares of wealth from the safest regime to the most dangerous, or by name. By default they fall evenly from
        1 to 0, and two numbers give those ends. For a basket, an entry may be a dict of weights by asset.

    Examples
    --------
    >>> RegimeExposure([1, -0.5])(pd.DataFrame({"calm": [0.6, 0.4], "turbulent": [0.4, 0.6]})).tolist()
    [1.0, -0.5]
    """

    def __call__(
        self, regimes: pd.DataFrame, labels: pd.Series | None = None, weights: pd.Series | None = None
    ) -> pd.Series | pd.DataFrame:
        called = regimes.idxmax(axis=1) if labels is None else labels
        return self._table(regimes.columns, weights).loc[called].set_axis(regimes.index)

    def explain(self, regimes: Sequence[str]) -> str:
        return f"It follows the regime call, and holds {self._holdings(regimes)}. The rest is cash."


class ProbabilityWeighted(_ByRegime):
    """Hold the mean of the regimes' exposures, weighted by probability.

    Parameters
    ----------
    exposures : list or dict, optional
        As in `RegimeExposure`.

    Examples
    --------
    >>> ProbabilityWeighted()(pd.DataFrame({"calm": [0.75], "turbulent": [0.25]})).tolist()
    [0.75]
    """

    def __call__(self, regimes: pd.DataFrame, weights: pd.Series | None = None) -> pd.Series | pd.DataFrame:
        return regimes @ self._table(regimes.columns, weights)

    def explain(self, regimes: Sequence[str]) -> str:
        return f"It blends, by each regime's probability, {self._holdings(regimes)}. The rest is cash."


@dataclass(frozen=True)
class VolatilityTarget(Rule):
    """Hold as much of the asset, or of the portfolio, as keeps the forecast volatility at a target.

    Parameters
    ----------
    target : float
        Annual, as a decimal.
    max_leverage : float
        The largest share of wealth to hold.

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

    def explain(self, regimes: Sequence[str]) -> str:
        return (
            f"It holds as much as brings the forecast volatility to {self.target:.0%} a year, up to "
            f"{self.max_leverage:.0%} of wealth. The rest is cash."
        )
