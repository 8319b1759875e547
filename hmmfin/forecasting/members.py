"""The hidden Markov models that a `ScaledPool` averages, as one chain."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from hmmfin.engine.families import FAMILIES
from hmmfin.engine.student_t import unit_variance
from hmmfin.model import RegimeHMM
from hmmfin.model.forecasts import outlook
from hmmfin.predictive import Outlook
from hmmfin.search import GeneticSearch

_BARS_A_STATE = 25  # beside one for each asset; a basket's member that would have fewer is left out


def default_members(n_assets: int, n_bars: int, regimes: bool) -> list[RegimeHMM]:
    """For one asset, regimes of size beside a skewed shape. For several, regimes of what the correlations leave.

    Each has one start: scaled returns have faint regimes, so the last nats of likelihood change no forecast.
    """
    member = partial(RegimeHMM, search=GeneticSearch(population_size=1), tol=0.5)
    if n_assets == 1:
        return [member(2 if regimes else 1), member(1, emission="mixture", n_components=3)]
    by_components = [
        (3, member(3)),
        (5, member(5, covariance="diag")),
        (4, member(2, emission="mixture", n_components=2)),
    ]
    return [model for count, model in by_components if count * (_BARS_A_STATE + n_assets) <= n_bars] or [member(1)]


def check_members(models: Sequence[RegimeHMM]) -> list[RegimeHMM]:
    """The models, unless a pool cannot average them."""
    if not isinstance(models, Sequence) or not models or not all(map(_can_join, models)):
        raise ValueError("models must be one or more RegimeHMMs with continuous emissions and no ar_order.")
    return list(models)


def _can_join(model: RegimeHMM) -> bool:
    if not isinstance(model, RegimeHMM) or model.emission not in FAMILIES:
        return False
    return FAMILIES[model.emission].support == "real" and not model.ar_order


@dataclass(frozen=True)
class Members:
    """Fitted models side by side, with a state for each component of each model's each regime."""

    models: Sequence[RegimeHMM]
    shares: np.ndarray  # of the training bars
    locations: np.ndarray
    scatters: np.ndarray
    df: np.ndarray

    @classmethod
    def of(cls, models: Sequence[RegimeHMM]) -> "Members":
        parts = zip(*(_components(model) for model in models))
        shares, locations, scatters, df = (np.concatenate(part) for part in parts)
        return cls(models, shares / len(models), locations, scatters, df)

    @property
    def mean(self) -> np.ndarray:
        return self.shares @ self.locations

    @property
    def spread(self) -> np.ndarray:
        """The usual covariance, but for the part of a very fat tail that says nothing of ordinary losses."""
        return np.tensordot(self.shares * np.minimum(unit_variance(self.df), 2), self.scatters, 1)

    def chain(self, shocks: np.ndarray, n_dates: int) -> Outlook:
        """The view of the chain after each of the last `n_dates` rows of shocks."""
        return Outlook.pool([_chain(model, shocks, n_dates) for model in self.models])


def _chain(model: RegimeHMM, shocks: np.ndarray, n_dates: int) -> Outlook:
    if model.n_states_ > 1:
        return outlook(model.fitted_, shocks, n_dates)
    shares, _, _, df = _components(model)  # One regime has nothing to filter.
    probabilities, moves = np.tile(shares, (n_dates, 1)), np.tile(shares, (1, 1, len(df), 1))
    unused = np.zeros(len(df))
    return Outlook(probabilities, moves, unused, unused, df, None, model.fitted_.names * len(df))


def _components(model: RegimeHMM) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    fitted = model.fitted_
    parts, count = fitted.components, model.n_features_in_
    shares = (fitted.share[:, None] * parts.weights).ravel()
    return shares, parts.mean.reshape(-1, count), parts.scale.reshape(-1, count, count), np.full(len(shares), parts.dof)
