"""Bull and bear: a jump model of where the price stands in its range, and of where it has lately been going."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from hmmfin import calls, storage
from hmmfin.errors import held_warnings
from hmmfin.forecasting import level
from hmmfin.forecasting.sizes import Bars
from hmmfin.regimes.jump import JumpModel

# In daily bars. Longer bars get fewer, so that the spans cover the same time.
_RANGE, _HALF_LIFE, _PENALTY = 200, 15, 6.0
_FARTHEST = 1.0  # deviations that a feature counts for: the direction matters, not the size of a crash


@dataclass(frozen=True, eq=False)
class TrendRegimes:
    """A fit to one window. Its probabilities are 0 or 1, since a jump model has no others."""

    names: ClassVar[tuple[str, ...]] = ("bull", "bear")
    confirmation: ClassVar[calls.Confirmation] = calls.Confirmation()

    days_a_bar: float
    centre: np.ndarray
    spread: np.ndarray
    states: JumpModel

    @classmethod
    def fit(cls, prices: pd.DataFrame, settings: dict[str, Any]) -> Self:
        if (n_states := settings["n_states"]) not in ("auto", 2):
            raise ValueError(f"Trend regimes have two states, so n_states must be 'auto' or 2, not {n_states!r}.")
        days_a_bar = level.days_a_bar(Bars.for_training(prices[["Close"]]).minutes)
        features = _features(prices, days_a_bar)
        centre, spread = features.mean(0), features.std(0) + 1e-12
        with held_warnings():  # A window with one direction alone is no fault.
            states = JumpModel(2, _PENALTY / days_a_bar, random_state=settings["random_state"])
            states.fit(np.clip((features - centre) / spread, -_FARTHEST, _FARTHEST))
        return cls(days_a_bar, centre, spread, states)

    def probabilities(self, prices: pd.DataFrame, hindsight: bool = False) -> pd.DataFrame:
        if len(self.found) == 1:
            return pd.DataFrame({calls.NO_REGIMES: 1.0}, prices.index[1:])
        features = np.clip((_features(prices, self.days_a_bar) - self.centre) / self.spread, -_FARTHEST, _FARTHEST)
        rising = (self.states.decode if hindsight else self.states.predict)(features).astype(float)
        return pd.DataFrame(np.column_stack([rising, 1 - rising]), prices.index[1:], self.names)

    @property
    def found(self) -> tuple[str, ...]:
        return (calls.NO_REGIMES,) if len(self.states.centers_) == 1 else self.names

    def to_dict(self) -> dict[str, Any]:
        scaling = {"centre": self.centre.tolist(), "spread": self.spread.tolist()}
        return {"days_a_bar": self.days_a_bar, **scaling, "states": self.states.to_dict()}

    @classmethod
    def from_dict(cls, entry: dict[str, Any]) -> Self:
        return cls(
            float(storage.numbers(entry["days_a_bar"], "days_a_bar", (), 1, 1e6)),
            storage.numbers(entry["centre"], "centre", (2,)),
            storage.numbers(entry["spread"], "spread", (2,), 1e-300),
            JumpModel.from_dict(entry["states"]),
        )


def _features(prices: pd.DataFrame, days_a_bar: float) -> np.ndarray:
    """For each close but the first: its place from the range's low (0) to its high (1), and the mean recent return."""
    logs = np.log(prices["Close"])
    recent = logs.rolling(max(3, round(_RANGE / days_a_bar)), min_periods=1)
    low, high = recent.min(), recent.max()
    place = ((logs - low) / (high - low)).fillna(0.5)
    drift = logs.diff().fillna(0).ewm(halflife=_HALF_LIFE / days_a_bar, adjust=False).mean()
    return np.column_stack([place, drift])[1:]
