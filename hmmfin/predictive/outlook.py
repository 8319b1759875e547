"""What a hidden chain implies for the bars after each of many dates."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from numbers import Integral
from typing import Protocol

import numpy as np
import pandas as pd
from scipy import special

from hmmfin.predictive.mixture import Mixture, unit_variance

MAX_HORIZON = 1000


def check_horizon(horizon: int) -> None:
    """Refuse a horizon that is not a whole number of bars within the limit."""
    if not isinstance(horizon, Integral) or not 1 <= horizon <= MAX_HORIZON:
        raise ValueError(f"horizon must be a whole number of bars from 1 to {MAX_HORIZON}; got {horizon!r}.")


def steps_ahead(horizon: int) -> pd.RangeIndex:
    """The index of a forecast's tables. It counts bars, since future holidays are unknown."""
    return pd.RangeIndex(1, horizon + 1, name="horizon")


class Feedback(Protocol):
    """How earlier returns move or stretch the next one. Its arrays broadcast to (dates, paths)."""

    def adjust(self, states: np.ndarray, locations: np.ndarray, scales: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The next return's location and scale, given those of the chain's `states`."""

    def after(self, states: np.ndarray, returns: np.ndarray) -> "Feedback":
        """The feedback one bar later, once `states` have given `returns`."""


@dataclass(frozen=True)
class Outlook:
    """A Markov chain with one normal or Student-t density for each state, as seen from many dates.

    Mixture emissions and pools of models are chains too, with a state for each component.

    Parameters
    ----------
    probabilities : ndarray of shape (dates, states)
        Of the state of the first bar forecast.
    transitions : ndarray of shape (dates or 1, steps, states, states)
        The moves into the second bar and later ones. The last is repeated.
    locations, scales, df : ndarray of shape (states,)
    feedback : Feedback, optional
        A volatility scale or an autoregression.
    regimes : tuple of str, optional
        The name of the regime that each state belongs to.

    Examples
    --------
    >>> outlook = Outlook.independent(1, location=0.0, scale=0.01)
    >>> outlook.distribution(horizon=4).std().round(3)
    array([0.02])
    """

    probabilities: np.ndarray
    transitions: np.ndarray
    locations: np.ndarray
    scales: np.ndarray
    df: np.ndarray
    feedback: Feedback | None = None
    regimes: tuple[str, ...] = ("all",)

    @classmethod
    def independent(
        cls, n_dates: int, location: float, scale: float, df: float = np.inf, feedback: Feedback | None = None
    ) -> "Outlook":
        """A chain of one state."""
        density = np.array([[location], [scale], [df]], dtype=float)
        return cls(np.ones((n_dates, 1)), np.ones((1, 1, 1, 1)), density[0], density[1], density[2], feedback)

    @classmethod
    def pool(cls, members: list["Outlook"], feedback: Feedback | None = None) -> "Outlook":
        """The equal mixture of chains with fixed transitions: one chain that never leaves the member it starts in."""
        from scipy.linalg import block_diag

        return cls(
            np.hstack([member.probabilities for member in members]) / len(members),
            block_diag(*(member.transitions[0, 0] for member in members))[None, None],
            np.concatenate([member.locations for member in members]),
            np.concatenate([member.scales for member in members]),
            np.concatenate([member.df for member in members]),
            feedback,
            tuple(f"model {i}: {name}" for i, member in enumerate(members, 1) for name in member.regimes),
        )

    def regime_probabilities(self, horizon: int) -> pd.DataFrame:
        """From the last date, the exact probability of each regime (columns) on each bar ahead (rows)."""
        steps = [self.probabilities[-1]]
        for step in range(1, horizon):
            steps.append(steps[-1] @ self._move_into(step)[-1])
        by_state = pd.DataFrame(np.transpose(steps), list(self.regimes), steps_ahead(horizon))
        return by_state.groupby(level=0, sort=False).sum().T

    def distribution(self, horizon: int = 1, n_paths: int = 1024, seed: int = 0) -> Mixture:
        """The distribution of the sum of the next `horizon` returns."""
        if horizon > 1:
            return deque(self.simulate(horizon, n_paths, seed), maxlen=1)[0][0]
        states = np.arange(len(self.df))[None]
        return Mixture(self.probabilities, *self._place(self.feedback, states), self.df)

    def simulate(self, horizon: int, n_paths: int, seed: int = 0) -> Iterator[tuple[Mixture, np.ndarray]]:
        """Yield, bar by bar, the distribution of the cumulative return and its draws (dates, paths).

        The newest bar is not drawn but kept as a density on each path, so the distribution is smooth and has
        tails. All dates share the same quasi-random numbers, so no date's answer depends on another's.
        """
        ranks = _ranks(horizon, n_paths, seed)
        noise = np.array([_stratified_noise(float(df), n_paths) for df in self.df])
        totals = np.zeros((len(self.probabilities), n_paths))
        states, feedback = np.zeros(totals.shape, dtype=int), self.feedback
        for step in range(horizon):
            chances = self._move_into(step) if step else self.probabilities[:, None]
            states = _draw_states(chances, states, (ranks[step, 1] + 0.5) / n_paths)
            locations, scales = self._place(feedback, states)
            cumulative = Mixture(1 / n_paths, totals + locations, scales, self.df[states])
            returns = locations + scales * noise[states, ranks[step, 0]]
            totals = totals + returns
            yield (cumulative if step else self.distribution()), totals
            feedback = feedback and feedback.after(states, returns)

    def _move_into(self, step: int) -> np.ndarray:
        return self.transitions[:, min(step, self.transitions.shape[1]) - 1]

    def _place(self, feedback: Feedback | None, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        locations, scales = self.locations[states], self.scales[states]
        return feedback.adjust(states, locations, scales) if feedback else (locations, scales)


def _draw_states(chances: np.ndarray, previous: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
    """The next state of each date and path, from `chances` of shape (dates or 1, previous state, next state)."""
    outcomes = (chances.cumsum(axis=2)[:, :, :-1, None] < uniforms).sum(axis=2)
    return np.take_along_axis(outcomes, previous[:, None], axis=1)[:, 0]


@lru_cache(maxsize=2)
def _ranks(horizon: int, n_paths: int, seed: int) -> np.ndarray:
    """Permutations of the paths, (horizon, noise or state, paths), that fill their space evenly."""
    from scipy.stats import qmc

    points = qmc.Sobol(2 * horizon, rng=seed).random(n_paths)
    # The earliest dimensions are the most even, and the noise matters more than the states.
    return (points.T * n_paths).astype(int).reshape(2, horizon, n_paths).swapaxes(0, 1)


@lru_cache(maxsize=16)
def _stratified_noise(df: float, n_paths: int) -> np.ndarray:
    """Evenly spaced quantiles, whose two ends carry the variance of the tails beyond them."""
    middles = (np.arange(n_paths) + 0.5) / n_paths
    values = special.stdtrit(df, middles) if np.isfinite(df) else special.ndtri(middles)
    end = np.sqrt((n_paths * unit_variance(df) - np.sum(values[1:-1] ** 2)) / 2)
    values[[0, -1]] = -end, end
    return values
