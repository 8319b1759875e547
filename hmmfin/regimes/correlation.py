"""Whether a basket's two sides hedge each other or move together: an HMM of their volatility-scaled returns."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import cut_tree, ward

from hmmfin import calls, storage
from hmmfin.errors import DataError
from hmmfin.forecasting.bars import Bars
from hmmfin.forecasting.scale import Scale
from hmmfin.model import RegimeHMM
from hmmfin.search import GeneticSearch

_BOUNDARIES = -0.2, 0.3  # of a state's correlation, between the three names
_MOST_STATES = 3
_FARTHEST = 10.0  # scales that a return counts for

Assets = Mapping[Hashable, pd.DataFrame]


@dataclass(frozen=True, eq=False)
class CorrelationRegimes:
    """A fit to one window. The assets are split into the two sides that are least alike, such as stocks and bonds."""

    names: ClassVar[tuple[str, ...]] = ("hedging", "unrelated", "together")
    confirmation: ClassVar[calls.Confirmation] = calls.Confirmation(rising=0.8, easing=0.9)

    scales: dict[str, Scale]
    sides: tuple[list[str], list[str]]
    states: RegimeHMM

    @classmethod
    def fit(cls, assets: Assets, n_states: int | str, max_states: int, random_state: int) -> Self:
        if not isinstance(assets, Mapping) or len(assets) < 2:
            raise DataError("Correlation regimes need a basket of two assets or more.")
        # By name, so that the order in which the assets were given changes nothing.
        scales = {str(name): Scale.fit(Bars.for_training(assets[name])) for name in sorted(assets, key=str)}
        scaled = _scaled(assets, scales)
        side = cut_tree(ward((scaled / scaled.std()).to_numpy().T), 2)[:, 0]
        sides = list(scaled.columns[side == 0]), list(scaled.columns[side == 1])
        states = RegimeHMM(
            n_states,
            max_states=min(max_states, _MOST_STATES),
            search=GeneticSearch(budget=200),
            random_state=random_state,
            point_mass=False,
            tol=0.1,
        )
        return cls(scales, sides, states.fit(_by_side(scaled, sides)))

    @property
    def n_states(self) -> int:
        return self.states.n_states_

    @property
    def found(self) -> tuple[str, ...]:
        return self.names

    def probabilities(self, assets: Assets, hindsight: bool = False) -> pd.DataFrame:
        if not isinstance(assets, Mapping) or set(map(str, assets)) != set(self.scales):
            raise DataError(f"These correlation regimes are of the basket {', '.join(self.scales)}. Pass that.")
        scaled, covariances = _scaled(assets, self.scales), self.states.covars_
        chances = (self.states.smooth if hindsight else self.states.predict_proba)(_by_side(scaled, self.sides))
        correlations = covariances[:, 0, 1] / np.sqrt(covariances[:, 0, 0] * covariances[:, 1, 1])
        regime = np.searchsorted(_BOUNDARIES, correlations)
        return pd.DataFrame({name: chances[:, regime == k].sum(1) for k, name in enumerate(self.names)}, scaled.index)

    def to_dict(self) -> dict[str, Any]:
        scales = {name: scale.to_dict() for name, scale in self.scales.items()}
        return {"scales": scales, "sides": list(self.sides), "states": self.states.to_dict()}

    @classmethod
    def from_dict(cls, entry: dict[str, Any]) -> Self:
        scales, (one, other) = {name: Scale.from_dict(scale) for name, scale in entry["scales"].items()}, entry["sides"]
        storage.require(one and other and sorted(one + other) == sorted(scales), "The sides must divide the assets")
        return cls(scales, (one, other), RegimeHMM.from_dict(entry["states"]))


def _scaled(assets: Assets, scales: dict[str, Scale]) -> pd.DataFrame:
    by_name, columns = {str(name): prices for name, prices in assets.items()}, {}
    for name, scale in scales.items():
        bars = Bars.of(by_name[name])
        columns[name] = np.clip(bars.returns / scale.states(bars).volatility[:-1], -_FARTHEST, _FARTHEST)
    return pd.DataFrame(columns, by_name[name].index[1:])


def _by_side(scaled: pd.DataFrame, sides: tuple[list[str], list[str]]) -> np.ndarray:
    return np.column_stack([scaled[side].mean(axis=1) for side in sides])
