"""What a hidden chain implies for the bars after each of many dates."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from numbers import Integral
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd
from scipy import special

from hmmfin.engine.compiling import Kernel, kernel
from hmmfin.engine.student_t import unit_variance
from hmmfin.predictive.mixture import Mixture, PathMixture

MAX_HORIZON = 1000
PATHS_A_DATE = 1024  # when many dates are simulated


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


class Simulator(Protocol):
    """What a `Forecast` reads: an `Outlook`, or a portfolio's view of a joint one."""

    def regime_probabilities(self, horizon: int) -> pd.DataFrame: ...

    def distribution(self, horizon: int = 1, n_paths: int = PATHS_A_DATE, seed: int = 0) -> Mixture: ...

    def simulate(self, horizon: int, n_paths: int, seed: int = 0) -> Iterator[tuple[Mixture, np.ndarray]]: ...


class Draw(NamedTuple):
    """One bar of every date's every path: its state, that state's location and scale, and a standard variate."""

    states: np.ndarray
    locations: np.ndarray
    scales: np.ndarray
    noise: np.ndarray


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
        The first two may also be of shape (dates, states).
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
    def pool(cls, members: list["Outlook"]) -> "Outlook":
        """The equal mixture of chains with fixed transitions: one chain that never leaves the member it starts in."""
        ends = np.cumsum([len(member.df) for member in members])
        transitions = np.zeros((1, 1, ends[-1], ends[-1]))
        for member, end in zip(members, ends):
            own = slice(end - len(member.df), end)
            transitions[..., own, own] = member.transitions
        return cls(
            np.hstack([member.probabilities for member in members]) / len(members),
            transitions,
            np.concatenate([member.locations for member in members]),
            np.concatenate([member.scales for member in members]),
            np.concatenate([member.df for member in members]),
            None,
            tuple(f"model {i}: {name}" for i, member in enumerate(members, 1) for name in member.regimes),
        )

    def regime_probabilities(self, horizon: int) -> pd.DataFrame:
        """From the last date, the exact probability of each regime (columns) on each bar ahead (rows)."""
        steps = [self.probabilities[-1]]
        for step in range(1, horizon):
            steps.append(steps[-1] @ self._move_into(step)[-1])
        by_state = pd.DataFrame(np.transpose(steps), list(self.regimes), steps_ahead(horizon))
        return by_state.groupby(level=0, sort=False).sum().T

    def distribution(self, horizon: int = 1, n_paths: int = PATHS_A_DATE, seed: int = 0) -> Mixture:
        """The distribution of the sum of the next `horizon` returns."""
        if horizon > 1:
            return self._cumulative(*deque(self._walk(horizon, n_paths, seed), maxlen=1)[0])
        locations, scales = self.locations, self.scales
        if self.feedback:
            states = np.arange(len(self.df))[None]
            locations, scales = self.feedback.adjust(states, np.atleast_2d(locations), np.atleast_2d(scales))
        return Mixture(self.probabilities, locations, scales, self.df)

    def simulate(self, horizon: int, n_paths: int, seed: int = 0) -> Iterator[tuple[Mixture, np.ndarray]]:
        """Yield, bar by bar, the distribution of the cumulative return and its draws (dates, paths).

        The newest bar is not drawn but kept as a density on each path, so the distribution is smooth and has tails.
        """
        for step, (bar, totals) in enumerate(self._walk(horizon, n_paths, seed)):
            yield (self._cumulative(bar, totals) if step else self.distribution()), totals.copy()

    def draws(self, horizon: int, n_paths: int, seed: int) -> Iterator[Draw]:
        """The chain's own part of each bar, before any feedback. `n_paths` is a power of two.

        All dates share the same quasi-random numbers, so no date's answer depends on another's. Each bar overwrites
        the last, since fresh memory would cost as much as the arithmetic.
        """
        ranks = _ranks(horizon, n_paths, seed)
        noise = np.array([_stratified_noise(float(df), n_paths) for df in self.df])
        densities = [np.broadcast_to(part, self.probabilities.shape).copy() for part in (self.locations, self.scales)]
        shape = len(self.probabilities), n_paths
        bar, table = Draw(np.zeros(shape, np.uint16), *np.empty((3, *shape))), np.zeros(noise.shape, np.uint16)
        for step, (noise_ranks, state_ranks) in enumerate(ranks):
            chances = np.array(self._move_into(step) if step else self.probabilities[:, None], order="C")
            _draw()(chances, state_ranks, table, *densities, noise.take(noise_ranks, axis=1), *bar)
            yield bar

    def _walk(self, horizon: int, n_paths: int, seed: int) -> Iterator[tuple[Draw, np.ndarray]]:
        """Each bar after the feedback, and the sum of the returns up to it. The next bar overwrites both."""
        totals, feedback = np.zeros((len(self.probabilities), n_paths)), self.feedback
        for step, bar in enumerate(self.draws(horizon, n_paths, seed), 1):
            if feedback:
                bar.locations[:], bar.scales[:] = feedback.adjust(bar.states, bar.locations, bar.scales)
            returns = bar.scales * bar.noise
            returns += bar.locations
            totals += returns
            yield bar, totals
            if feedback and step < horizon:
                feedback = feedback.after(bar.states, returns)

    def _cumulative(self, bar: Draw, totals: np.ndarray) -> Mixture:
        return PathMixture(totals - bar.scales * bar.noise, bar.scales.copy(), bar.states.copy(), self.df)

    def _move_into(self, step: int) -> np.ndarray:
        return self.transitions[:, min(step, self.transitions.shape[1]) - 1]


@kernel
def _draw() -> Kernel:
    """Move each path's state on by `chances` (dates or 1, from, to), and look up its density."""

    def run(
        chances: np.ndarray,
        ranks: np.ndarray,
        table: np.ndarray,
        state_locations: np.ndarray,
        state_scales: np.ndarray,
        state_noise: np.ndarray,
        states: np.ndarray,
        locations: np.ndarray,
        scales: np.ndarray,
        noise: np.ndarray,
    ) -> None:
        n_paths = len(ranks)
        for date in range(len(states)):
            # Each next state takes its share of the ranks, so that a draw is one look-up.
            for old in range(chances.shape[1] if date < len(chances) else 0):
                total, first = 0.0, np.uint64(0)
                for new in range(chances.shape[2]):
                    total += chances[date, old, new]
                    last = np.uint64(min(total * n_paths + 0.5, n_paths))
                    for rank in range(first, last):
                        table[old, rank] = new
                    first = last
            for path in range(n_paths):
                state = table[states[date, path], ranks[path]]
                states[date, path], noise[date, path] = state, state_noise[state, path]
                locations[date, path], scales[date, path] = state_locations[date, state], state_scales[date, state]

    return run


def _ranks(horizon: int, n_paths: int, seed: int) -> np.ndarray:
    """Permutations of the paths, (horizon, noise or state, paths), that fill their space evenly."""
    # Flipping the same bits of every rank keeps a Sobol sequence as even as it was.
    flips = np.random.default_rng(seed).integers(n_paths, size=(horizon, 2, 1), dtype=np.uint32)
    return _sobol(horizon, n_paths) ^ flips


@lru_cache(maxsize=2)
def _sobol(horizon: int, n_paths: int) -> np.ndarray:
    from scipy.stats import qmc

    points = qmc.Sobol(2 * horizon, rng=0).random(n_paths)
    # The earliest dimensions are the most even, and the noise matters more than the states.
    return (points.T * n_paths).astype(np.uint32).reshape(2, horizon, n_paths).swapaxes(0, 1).copy()


@lru_cache(maxsize=16)
def _stratified_noise(df: float, n_paths: int) -> np.ndarray:
    """Evenly spaced quantiles, whose two ends carry the variance of the tails beyond them."""
    middles = (np.arange(n_paths // 2) + 0.5) / n_paths
    lower = special.stdtrit(df, middles) if np.isfinite(df) else special.ndtri(middles)
    lower[0] = -np.sqrt(n_paths * unit_variance(df) / 2 - np.sum(lower[1:] ** 2))
    return np.concatenate([lower, -lower[::-1]])
