"""Calm, unsettled and turbulent: an HMM of the volatility level, with its states grouped under three names.

The level is smooth, so the HMM wants many states, and any criterion would find some in noise. Whether there are
regimes at all is therefore decided first, on the bars' own sizes.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.special import ndtr
from scipy.stats import rankdata

from hmmfin import calls, storage
from hmmfin.forecasting.bars import Bars, decaying_sum
from hmmfin.forecasting.level import Level, boundaries
from hmmfin.forecasting.scale import Scale
from hmmfin.model import RegimeHMM
from hmmfin.search import GeneticSearch

_CLUSTERING = 3.3  # standard errors of a rank correlation; noise passes about once in two thousand windows
_BREAK = 1.5, 2.0  # multiples of the highest level of a window without regimes, over which turbulence becomes certain


@dataclass(frozen=True, eq=False)
class VolatilityRegimes:
    """A fit to one window. Without regimes there are no `states`, and only a level far above `highest` is turbulent."""

    names: ClassVar[tuple[str, ...]] = calls.names(3)
    confirmation: ClassVar[calls.Confirmation] = calls.Confirmation(rising=0.7, easing=0.9)

    scale: Scale
    highest: float
    states: RegimeHMM | None = None
    groups: np.ndarray | None = None  # (states, regimes): the share of each state that counts for each regime

    @classmethod
    def fit(cls, prices: pd.DataFrame, n_states: int | str, max_states: int, random_state: int) -> Self:
        bars = Bars.for_training(prices)
        scale = Scale.fit(bars)
        level = Level.of(scale, bars)
        highest = float(level.steady.max())
        if n_states == "auto" and not _cluster(level.sizes):
            return cls(scale, highest)
        hmm = RegimeHMM(
            n_states,
            max_states=max_states,
            emission="gaussian",
            covariance="tied",
            search=GeneticSearch(budget=80, population_size=4),
            random_state=random_state,
            point_mass=False,
            tol=0.5,
        ).fit(level.values)
        return cls(scale, highest, hmm, _grouped(hmm, level.values)) if hmm.n_states_ > 1 else cls(scale, highest)

    def probabilities(self, prices: pd.DataFrame, hindsight: bool = False) -> pd.DataFrame:
        level, dates = Level.of(self.scale, Bars.of(prices)), prices.index[1:]
        if self.states is not None and self.groups is not None:
            chances = (self.states.smooth if hindsight else self.states.predict_proba)(level.values)
            # Summed state by state, since a matrix product rounds a row differently as rows are added after it.
            regimes = sum(column[:, None] * shares for column, shares in zip(chances.T, self.groups))
            return pd.DataFrame(regimes, dates, self.names)
        broken = np.interp(level.steady - self.highest, np.log(_BREAK), (0, 1))
        turbulent = {self.names[-1]: broken} if broken.any() else {}
        return pd.DataFrame({calls.NO_REGIMES: 1 - broken, **turbulent}, dates)

    @property
    def n_states(self) -> int:
        return 1 if self.states is None else self.states.n_states_

    @property
    def found(self) -> tuple[str, ...]:
        return (calls.NO_REGIMES,) if self.states is None else self.names

    def to_dict(self) -> dict[str, Any]:
        entry = {"scale": self.scale.to_dict(), "highest": self.highest, "states": None, "groups": None}
        if self.states is not None and self.groups is not None:
            entry |= {"states": self.states.to_dict(), "groups": self.groups.tolist()}
        return entry

    @classmethod
    def from_dict(cls, entry: dict[str, Any]) -> Self:
        scale, highest = Scale.from_dict(entry["scale"]), float(storage.numbers(entry["highest"], "highest", ()))
        if entry["states"] is None:
            return cls(scale, highest)
        hmm = RegimeHMM.from_dict(entry["states"])
        groups = storage.numbers(entry["groups"], "groups", (hmm.n_states_, len(cls.names)), 0, 1)
        storage.require(np.allclose(groups.sum(1), 1), "Each row of groups must sum to 1")
        return cls(scale, highest, hmm, groups)


def _cluster(sizes: np.ndarray) -> bool:
    """Whether large bars follow large bars by more than chance. Ranks make the test hold for any tails."""
    ranks = rankdata(sizes[sizes > 0])
    ranks -= ranks.mean()
    recent = decaying_sum(ranks, 0.95, 0.0)[:-1]
    return bool(ranks @ recent > _CLUSTERING * np.linalg.norm(ranks * recent))


def _grouped(hmm: RegimeHMM, level: np.ndarray) -> np.ndarray:
    """Each state counts for the regime that its level lies in. One that straddles a boundary is shared."""
    means, deviation = hmm.means_[:, 0], np.sqrt(hmm.covars_[0, 0, 0])
    below = ndtr((boundaries(level) - means[:, None]) / deviation)
    below[means.argmin()], below[means.argmax()] = 1, 0
    return np.diff(below, prepend=0, append=1)
