"""Whether a basket's two sides hedge each other or move together: an HMM of their moving correlation."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import cut_tree, ward

from hmmfin import calls, storage
from hmmfin.errors import DataError
from hmmfin.forecasting.level import in_bars
from hmmfin.forecasting.scale import Scale
from hmmfin.forecasting.sizes import Bars, clock_minutes, decaying_sum
from hmmfin.model import RegimeHMM
from hmmfin.prices.baskets import Assets
from hmmfin.regimes.bands import Bands

_BOUNDARIES = -0.2, 0.25  # of the correlation, between the three names
_SPAN = 40  # days, of the moving correlation
_MOST_STATES = 6
_FARTHEST = 4.0  # scales that a return counts for


@dataclass(frozen=True, eq=False)
class CorrelationRegimes:
    """A fit to one window. The assets are split into the two sides that are least alike, such as stocks and bonds."""

    names: ClassVar[tuple[str, ...]] = ("hedging", "unrelated", "together")
    confirmation: ClassVar[calls.Confirmation] = calls.Confirmation(rising=0.8, easing=0.9)

    scales: dict[str, Scale]
    sides: tuple[list[str], list[str]]
    bands: Bands

    @classmethod
    def fit(cls, assets: Assets, settings: dict[str, Any]) -> Self:
        if not isinstance(assets, Mapping) or len(assets) < 2:
            raise DataError("Correlation regimes need a basket of two assets or more.")
        # By name, so that the order in which the assets were given changes nothing.
        scales = {str(name): Scale.fit(Bars.for_training(assets[name])) for name in sorted(assets, key=str)}
        scaled = _scaled(assets, scales)
        side = cut_tree(ward((scaled / scaled.std()).to_numpy().T), 2)[:, 0]
        sides = list(scaled.columns[side == 0]), list(scaled.columns[side == 1])
        settings = settings | {"max_states": min(settings["max_states"], _MOST_STATES)}
        return cls(scales, sides, Bands.fit(_level(scaled, sides), np.arctanh(_BOUNDARIES), settings))

    @property
    def states(self) -> RegimeHMM:
        return self.bands.states

    @property
    def found(self) -> tuple[str, ...]:
        return self.names

    def probabilities(self, assets: Assets, hindsight: bool = False) -> pd.DataFrame:
        if not isinstance(assets, Mapping) or set(map(str, assets)) != set(self.scales):
            raise DataError(f"These correlation regimes are of the basket {', '.join(self.scales)}. Pass that.")
        scaled = _scaled(assets, self.scales)
        return pd.DataFrame(self.bands.probabilities(_level(scaled, self.sides), hindsight), scaled.index, self.names)

    def to_dict(self) -> dict[str, Any]:
        scales = {name: scale.to_dict() for name, scale in self.scales.items()}
        return {"scales": scales, "sides": list(self.sides), "bands": self.bands.to_dict()}

    @classmethod
    def from_dict(cls, entry: dict[str, Any]) -> Self:
        scales, (one, other) = {name: Scale.from_dict(scale) for name, scale in entry["scales"].items()}, entry["sides"]
        storage.require(one and other and sorted(one + other) == sorted(scales), "The sides must divide the assets")
        return cls(scales, (one, other), Bands.from_dict(entry["bands"], len(cls.names)))


def _scaled(assets: Assets, scales: dict[str, Scale]) -> pd.DataFrame:
    by_name, columns = {str(name): prices for name, prices in assets.items()}, {}
    for name, scale in scales.items():
        bars = Bars.of(by_name[name])
        columns[name] = np.clip(bars.returns / scale.states(bars).volatility[:-1], -_FARTHEST, _FARTHEST)
    return pd.DataFrame(columns, by_name[name].index[1:])


def _level(scaled: pd.DataFrame, sides: tuple[list[str], list[str]]) -> np.ndarray:
    """Fisher's transform of the moving correlation between the two sides' mean scaled returns."""
    one, other = (scaled[side].mean(axis=1).to_numpy() for side in sides)

    span = in_bars(_SPAN, clock_minutes(scaled.index))

    def average(products: np.ndarray, initial: float) -> np.ndarray:
        return decaying_sum(products / span, 1 - 1 / span, initial)[1:]

    correlation = average(one * other, 0.0) / np.sqrt(average(one**2, 1.0) * average(other**2, 1.0))
    return np.arctanh(np.clip(correlation, -0.999, 0.999))
