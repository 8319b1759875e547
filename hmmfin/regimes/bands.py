"""An HMM of a smooth level, whose many states are grouped into a few named bands of that level."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import ndtr

from hmmfin import storage
from hmmfin.errors import held_warnings
from hmmfin.model import RegimeHMM
from hmmfin.search import GeneticSearch


@dataclass(frozen=True, eq=False)
class Bands:
    """Each state counts for the band that its level lies in. One that straddles a boundary is shared.

    The lowest and highest states stand for all that lies beyond them, so they follow the level out there.
    """

    states: RegimeHMM
    boundaries: np.ndarray

    @classmethod
    def fit(cls, level: np.ndarray, boundaries: np.ndarray, settings: dict[str, Any]) -> Self:
        # The likelihood of a smooth level is in the thousands and has few summits, so a small, short search will do.
        search = GeneticSearch(population_size=1, patience=1)
        states = RegimeHMM(**settings, emission="gaussian", covariance="tied", values="levels", order_by="mean")
        states.set_params(search=search, criterion="bic", point_mass=False, tol=0.5)
        with held_warnings():  # That a smooth level takes all the states it may is no news.
            return cls(states.fit(level), boundaries)

    def probabilities(self, level: np.ndarray, hindsight: bool) -> np.ndarray:
        """(rows, bands)."""
        chances = (self.states.smooth if hindsight else self.states.predict_proba)(level)
        places, deviation = list(self.states.means_[:, :1]), np.sqrt(self.states.covars_[0, 0, 0])
        places[0] = np.minimum(places[0], level[:, None])
        places[-1] = np.maximum(places[-1], level[:, None])
        # Summed state by state, since a matrix product rounds a row differently as rows are added after it.
        below = sum(own[:, None] * ndtr((self.boundaries - at) / deviation) for own, at in zip(chances.T, places))
        return np.diff(np.minimum(below, 1), prepend=0, append=1)

    def to_dict(self) -> dict[str, Any]:
        return {"states": self.states.to_dict(), "boundaries": self.boundaries.tolist()}

    @classmethod
    def from_dict(cls, entry: dict[str, Any], n_bands: int) -> Self:
        boundaries = np.sort(storage.numbers(entry["boundaries"], "boundaries", (n_bands - 1,)))
        return cls(RegimeHMM.from_dict(entry["states"]), boundaries)
