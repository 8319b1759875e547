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
    """Each state counts for the band that its level lies in. One that straddles a boundary is shared."""

    states: RegimeHMM
    shares: np.ndarray  # (states, bands)

    @classmethod
    def fit(cls, level: np.ndarray, boundaries: np.ndarray, settings: dict[str, Any], spanning: bool = False) -> Self:
        """With `spanning`, the lowest and highest states belong wholly to the end bands, so both can be reached."""
        # The likelihood of a smooth level is in the thousands and has few summits, so a small, short search will do.
        search = GeneticSearch(population_size=1, patience=1)
        states = RegimeHMM(**settings, emission="gaussian", covariance="tied", values="levels", order_by="mean")
        states.set_params(search=search, criterion="bic", point_mass=False, tol=0.5)
        with held_warnings():  # That a smooth level takes all the states it may is no news.
            means = states.fit(level).means_[:, 0]
        below = ndtr((boundaries - means[:, None]) / np.sqrt(states.covars_[0, 0, 0]))
        if spanning:
            below[-1], below[0] = 0, 1
        return cls(states, np.diff(below, prepend=0, append=1))

    def probabilities(self, level: np.ndarray, hindsight: bool) -> np.ndarray:
        """(rows, bands)."""
        chances = (self.states.smooth if hindsight else self.states.predict_proba)(level)
        # Summed state by state, since a matrix product rounds a row differently as rows are added after it.
        return np.minimum(sum(column[:, None] * shares for column, shares in zip(chances.T, self.shares)), 1)

    def to_dict(self) -> dict[str, Any]:
        return {"states": self.states.to_dict(), "shares": self.shares.tolist()}

    @classmethod
    def from_dict(cls, entry: dict[str, Any], n_bands: int) -> Self:
        states = RegimeHMM.from_dict(entry["states"])
        shares = storage.numbers(entry["shares"], "shares", (states.n_states_, n_bands), 0, 1)
        storage.require(np.allclose(shares.sum(1), 1), "Each row of shares must sum to 1")
        return cls(states, shares)
