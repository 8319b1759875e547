"""The statistical jump model on arrays: the best states for given centres, and the search for the best centres."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from hmmfin.engine.recursions import best_paths
from hmmfin.search.genetic_loop import Scored, generations, minimising

_MOST_STEPS = 300  # of one descent, which ends by itself since every step lowers the objective
_WINDOWS = (1, 5, 20, 80)  # rows that are averaged to make a starting centre
_PENALTIES = 2.0 ** np.arange(-1, 10)  # that may be chosen, in units of a column's variance
_LOOK_AHEAD, _BLOCKS = 21, 10


@dataclass(frozen=True, eq=False)
class JumpProblem:
    """Minimise half the squared distance from each row to its state's centre, plus `penalty` for each switch."""

    values: np.ndarray  # (rows, columns); a NaN is at no distance from any centre
    bounds: np.ndarray  # of the sequences
    penalty: float
    origin: np.ndarray  # any point near the rows: squares are expanded about it, to keep their digits
    _ends: dict[float, tuple[np.ndarray, float]] = field(default_factory=dict)  # of descents, by the objectives on them

    @cached_property
    def _features(self) -> np.ndarray:
        """(rows, 2 x columns): the values, and whether each is there."""
        seen = ~np.isnan(self.values)
        return np.hstack([np.where(seen, self.values - self.origin, 0.0), seen])

    @cached_property
    def _half_squares(self) -> float:
        return float(np.square(self._features[:, : len(self.origin)]).sum() / 2)

    def _viterbi(self, centres: np.ndarray) -> tuple[np.ndarray, float, np.ndarray]:
        n_states, centres = len(centres), centres - self.origin
        scores = np.hstack([centres, -(centres**2) / 2]) @ self._features.T
        path, totals = best_paths(np.zeros(n_states), self.penalty * (np.eye(n_states) - 1), self.bounds, scores)
        return path, self._half_squares - totals.sum(), scores

    def decode(self, centres: np.ndarray) -> tuple[np.ndarray, float]:
        """The best states in hindsight, and their objective."""
        return self._viterbi(centres)[:2]

    def online(self, centres: np.ndarray) -> np.ndarray:
        """For each row, the last state of the best path through the rows up to it."""
        return self._viterbi(centres)[2].argmax(axis=0)

    def descend(self, centres: np.ndarray) -> tuple[np.ndarray, float]:
        """Find states and centres in turn until neither changes. A state that holds no row keeps its centre."""
        passed = []
        for _ in range(_MOST_STEPS):
            path, objective = self.decode(centres)
            passed.append(objective)
            if objective in self._ends:  # it has joined the way of an earlier descent
                centres, objective = self._ends[objective]
                break
            totals = np.eye(len(centres)).take(path, axis=0).T @ self._features
            sums, counts = totals[:, : len(self.origin)], totals[:, len(self.origin) :]
            means = np.where(counts > 0, self.origin + sums / np.maximum(counts, 1), centres)
            if np.array_equal(means, centres):
                break
            centres = means
        self._ends.update(dict.fromkeys(passed, (centres, objective)))
        return centres, objective

    def random_centre(self, rng: np.random.Generator) -> np.ndarray:
        """The mean of a random stretch of rows."""
        first = rng.integers(len(self.values))
        sums, counts = np.hsplit(self._features[first : first + rng.choice(_WINDOWS)].sum(axis=0), 2)
        return self.origin + sums / np.maximum(counts, 1)


def best_centres(problem: JumpProblem, n_states: int, rng: np.random.Generator) -> np.ndarray:
    """Evolve centres (states, columns). A child has one of them moved to a random stretch of rows, and descends."""

    def evaluate(chromosomes: list[np.ndarray]) -> list[Scored[np.ndarray]]:
        return [Scored(*problem.descend(centres)) for centres in chromosomes]

    def relocate(centres: np.ndarray) -> np.ndarray:
        child = centres.copy()
        child[rng.integers(n_states)] = problem.random_centre(rng)
        return child

    toolbox = minimising(evaluate, 8, rng)
    toolbox.register("mate", lambda first, second: first)
    toolbox.register("mutate", relocate)
    founders = [np.array([problem.random_centre(rng) for _ in range(n_states)]) for _ in range(12)]
    lowest: list[float] = []
    for population in generations(toolbox, founders):
        lowest.append(population[0].loss)
        if len(lowest) >= n_states and lowest[-n_states] <= lowest[-1] * (1 + 1e-9):
            break
    return population[0].genes


def validate_penalties(values: np.ndarray, bounds: np.ndarray, n_states: int, rng: np.random.Generator) -> np.ndarray:
    """(3, candidates): each penalty, its error on held-out rows, and the standard error of its excess over the least.

    Centres are fitted to the first two thirds of the rows. In the last third, the real-time state's centre is taken
    for a forecast of the mean of the next rows, and the error is its squared distance from that mean.
    """
    origin, cut = np.nanmean(values, axis=0), 2 * len(values) // 3
    later = np.where(np.isnan(values), origin, values)[cut + 1 :]
    coming = np.lib.stride_tricks.sliding_window_view(later, min(_LOOK_AHEAD, len(later) // _BLOCKS), axis=0).mean(2)
    penalties, errors = _PENALTIES * np.nanvar(values, axis=0).mean(), []
    for penalty in penalties:
        earlier = JumpProblem(values[:cut], np.append(bounds[bounds < cut], cut), penalty, origin)
        centres = best_centres(earlier, n_states, rng)
        states = JumpProblem(values, bounds, penalty, origin).online(centres)[cut : cut + len(coming)]
        squares = np.square(centres[states] - coming).sum(axis=1)
        errors.append([block.mean() for block in np.array_split(squares, _BLOCKS)])
    means = np.mean(errors, axis=1)
    excess = np.subtract(errors, errors[means.argmin()])
    return np.array([penalties, means, excess.std(axis=1, ddof=1) / np.sqrt(_BLOCKS)])
