"""Calm, unsettled and turbulent: an HMM of the volatility level, with its states grouped under three names.

The level is smooth, so the HMM wants many states, and any criterion would find some in noise. Whether there are
regimes at all is therefore decided first, on the bars' own sizes.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from hmmfin import calls, storage
from hmmfin.forecasting.level import Level, boundaries
from hmmfin.forecasting.scale import Scale
from hmmfin.forecasting.sizes import Bars, decaying_sum
from hmmfin.model import RegimeHMM
from hmmfin.regimes.bands import Bands

_CLUSTERING = 2.6  # standard errors; noise passes about once in 400 windows
_DECAYS = 0.7, 0.95  # of the memory that is tested for: a few bars, and a month
# A window without regimes may be followed by a break. For the level, and for sizes that no lone bar can move much,
# these are the multiples of the window's highest over which turbulence goes from impossible to certain.
_BREAK = (1.8, 2.2), (1.2, 1.35)
_SUSTAINED_SPAN, _SUSTAINED_CAP = 15, 4.0


@dataclass(frozen=True, eq=False)
class VolatilityRegimes:
    """A fit to one window. Without regimes there are no `bands`, and only a level far above `highest` is turbulent."""

    names: ClassVar[tuple[str, ...]] = calls.names(3)
    confirmation: ClassVar[calls.Confirmation] = calls.Confirmation(rising=0.8, easing=0.9)

    scale: Scale
    highest: np.ndarray
    bands: Bands | None = None

    @classmethod
    def fit(cls, prices: pd.DataFrame, settings: dict[str, Any]) -> Self:
        bars = Bars.for_training(prices)
        scale = Scale.fit(bars)
        level = Level.of(scale, bars)
        highest = _gauges(level).max(axis=1)
        if settings["n_states"] == "auto" and not _cluster(level.sizes, bars.returns):
            return cls(scale, highest)
        bands = Bands.fit(level.values, boundaries(level.values), settings)
        return cls(scale, highest, bands if bands.states.n_states_ > 1 else None)

    @property
    def states(self) -> RegimeHMM | None:
        return self.bands.states if self.bands else None

    @property
    def found(self) -> tuple[str, ...]:
        return self.names if self.bands else (calls.NO_REGIMES,)

    def probabilities(self, prices: pd.DataFrame, hindsight: bool = False) -> pd.DataFrame:
        level, dates = Level.of(self.scale, Bars.of(prices)), prices.index[1:]
        if self.bands:
            return pd.DataFrame(self.bands.probabilities(level.values, hindsight), dates, self.names)
        excess = _gauges(level) - self.highest[:, None]
        broken = np.max([np.interp(one, np.log(ramp), (0, 1)) for one, ramp in zip(excess, _BREAK)], axis=0)
        turbulent = {self.names[-1]: broken} if broken.any() else {}
        return pd.DataFrame({calls.NO_REGIMES: 1 - broken, **turbulent}, dates)

    def to_dict(self) -> dict[str, Any]:
        bands = self.bands and self.bands.to_dict()
        return {"scale": self.scale.to_dict(), "highest": self.highest.tolist(), "bands": bands}

    @classmethod
    def from_dict(cls, entry: dict[str, Any]) -> Self:
        bands = None if entry["bands"] is None else Bands.from_dict(entry["bands"], len(cls.names))
        return cls(Scale.from_dict(entry["scale"]), storage.numbers(entry["highest"], "highest", (2,)), bands)


def _gauges(level: Level) -> np.ndarray:
    """(2, bars): the logs that `_BREAK` is about."""
    capped = np.minimum(level.sizes, _SUSTAINED_CAP)
    sustained = decaying_sum(capped / _SUSTAINED_SPAN, 1 - 1 / _SUSTAINED_SPAN, 1.0)[1:]
    return np.array([level.steady, np.log(sustained + 1e-300)])


def _cluster(sizes: np.ndarray, returns: np.ndarray) -> bool:
    """Whether large bars follow large bars and falls by more than chance. Ranks make the test hold for any tails."""
    moved = sizes > 0
    # Cubed, since it is the largest bars that cluster most.
    large, falls = _standardised(rankdata(sizes[moved]) ** 3), _standardised(rankdata(-returns[moved]))
    warning = sum(decaying_sum(large + falls / 2, decay, 0.0)[:-1] * np.sqrt(1 - decay**2) for decay in _DECAYS)
    return bool(large @ warning > _CLUSTERING * np.linalg.norm(large * warning))


def _standardised(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / (values.std() or 1.0)
