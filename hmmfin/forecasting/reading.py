"""A history as the default forecaster reads it: returns divided by their scales, then freed of their correlations."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hmmfin.forecasting.correlations import Correlations
from hmmfin.forecasting.members import Members
from hmmfin.forecasting.scale import ScaleState
from hmmfin.predictive import JointOutlook, Outlook, tails
from hmmfin.predictive.joint_outlook import Roots

# In scales, the most that a return counts for. One bad tick would else set a component's variance, or a correlation.
_FARTHEST, _FARTHEST_PAIR = 20.0, 4.0


def fit_correlations(states: Sequence[ScaleState]) -> Correlations:
    """The recursion for the correlations of these assets' scaled returns."""
    if len(states) == 1:
        return Correlations.alone()
    return Correlations.fit_fast_and_slow(_for_correlations(*_side_by_side(states)))


@dataclass(frozen=True)
class Reading:
    """The assets' scales and the roots of their correlations at every close, and the bars (rows) between the closes."""

    states: Sequence[ScaleState]
    roots: Roots
    returns: np.ndarray
    volatilities: np.ndarray

    @classmethod
    def of(cls, states: Sequence[ScaleState], correlations: Correlations) -> "Reading":
        returns, volatilities = _side_by_side(states)
        roots = correlations.roots(_for_correlations(returns, volatilities), len(returns) + 1, guarded=True)
        return cls(states, roots, returns, volatilities)

    def for_training(self) -> tuple[np.ndarray, np.ndarray]:
        """The scaled returns and the shocks to fit models to, in which unchanged closes make no spike."""
        returns = np.column_stack([state.bars.unrounded(seed) for seed, state in enumerate(self.states)])
        scaled, stale = np.clip(returns / self.volatilities, -_FARTHEST, _FARTHEST), np.isnan(returns)
        # The spread over the tick is added afterwards, since it would pass for a difference between near copies.
        shocks = self._shocks() + (returns - self.returns) / self.volatilities
        shocks = np.clip(shocks, -_FARTHEST, _FARTHEST)
        # Where other assets moved, the row is kept, and a stale asset is lent one of its own shocks from another bar.
        if len(self.states) > 1:
            rng = np.random.default_rng(0)
            for column, missing in zip(shocks.T, stale.T):
                column[missing] = rng.choice(column[~missing], missing.sum())
        shocks[stale.all(axis=1)] = np.nan
        return scaled, shocks

    def chain(self, members: Members, n_dates: int, remember: bool = True) -> Outlook:
        """The members' view from each of the last `n_dates` closes after the first."""
        shocks = np.clip(self._shocks(), -_FARTHEST, _FARTHEST)
        shocks[~self.returns.any(axis=1)] = np.nan  # Unchanged closes may only be stale.
        chain = members.chain(shocks, n_dates)
        if remember:
            return chain
        shares = np.tile(members.shares, (max(n_dates, len(members.shares)), 1))
        return replace(chain, probabilities=shares[:n_dates], transitions=shares[None, None, : len(members.shares)])

    def outlook(self, members: Members, n_dates: int, horizon: int, remember: bool) -> JointOutlook:
        """The view from each of the last `n_dates` closes, with the record of the forecasts before them."""
        n_recorded = min(n_dates + tails.RECORD_BARS, len(self.returns))
        chain = self.chain(members, n_recorded, remember)

        def view(count: int, horizon: int) -> JointOutlook:
            return JointOutlook(
                replace(chain, probabilities=chain.probabilities[-count:]),
                members.locations[None],
                members.scatters,
                self.roots._replace(latest=self.roots.latest[-count:]),
                [state.ahead(count, horizon) for state in self.states],
            )

        outcomes = self.returns[len(self.returns) - n_recorded + 1 :]
        record = tails.Record(view(n_recorded, 1).next_bar, outcomes, members.spread)
        return replace(view(n_dates, horizon), record=record)

    def _shocks(self) -> np.ndarray:
        scaled = self.returns / self.volatilities
        if scaled.shape[1] == 1:
            return scaled
        return np.linalg.solve(self.roots.latest[:-1], scaled[..., None])[..., 0]


def _side_by_side(states: Sequence[ScaleState]) -> tuple[np.ndarray, np.ndarray]:
    returns = np.column_stack([state.bars.returns for state in states])
    return returns, np.column_stack([state.volatility[:-1] for state in states])


def _for_correlations(returns: np.ndarray, volatilities: np.ndarray) -> np.ndarray:
    return (returns / volatilities).clip(-_FARTHEST_PAIR, _FARTHEST_PAIR)
