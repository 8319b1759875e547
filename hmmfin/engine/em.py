"""Baum-Welch on a population, accelerated by squared extrapolation (Varadhan and Roland's SQUAREM)."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hmmfin.engine.compiling import Kernel, kernel
from hmmfin.engine.population import Population
from hmmfin.engine.problem import Problem
from hmmfin.engine.script import Script

_START, _STEP, _LEAP, _LANDING = range(4)  # what kind of point a pass has evaluated
_CLIMBING, _GIVEN_UP, _CONVERGED = range(3)
_PROGRESS = np.dtype(
    [
        ("objective", float),  # of the best point so far
        ("before", float),  # the objective when this cycle began
        ("reach", float),  # the longest leap allowed, in EM steps
        ("length", float),  # of this cycle's leap
        ("rose", bool),  # whether this cycle's EM step did
        ("still", bool),  # whether that step hardly moved
        ("status", np.int8),
    ],
    align=True,
)


class Rival(NamedTuple):
    """An objective that a model must be able to reach within so many cycles at its present pace, or be given up."""

    objective: float = -np.inf
    cycles: float = 10.0


NO_RIVAL = Rival()


@dataclass
class EMResult:
    """Where EM left each model."""

    models: Population
    objective: np.ndarray
    occupancy: np.ndarray  # (models, states): the rows that each state holds
    converged: np.ndarray
    passes: int  # over the data, summed over the models


def baum_welch(
    problem: Problem, models: Population, max_passes: int, tolerance: float = 1e-3, rival: Rival = NO_RIVAL
) -> EMResult:
    """Improve every model until a cycle gains under `tolerance`, or for `max_passes` (at least one).

    A cycle is an EM step, a leap along the last two steps, and a step that settles the leap. A model only ever moves
    to a point with a higher objective.
    """
    ascent = Ascent(problem, models, max_passes, tolerance, rival)
    while (points := ascent.points) is not None:
        script = Script()
        step = problem.step(points, script)
        ascent.advance(*step)
        while ascent.points is points:  # until a model drops out, they only move in place
            script.again()
            ascent.advance(*step)
    return ascent.result


class Ascent:
    """The course of `baum_welch`, apart from what takes its EM steps: it names `points`, and is told their steps."""

    def __init__(
        self, problem: Problem, models: Population, max_passes: int, tolerance: float, rival: Rival = NO_RIVAL
    ) -> None:
        self.problem, self._layout, self._limits = problem, models.layout, (float(tolerance), *map(float, rival))
        self.points: Population | None = models.copy()  # of the climbing models
        self._climbing, self._kind = np.arange(len(models)), _START
        self._passes_left, self._passes = max_passes, 0
        # For each model: its best point, that point's EM successor, and where the cycle began.
        self._trail = np.empty((3, *models.values.shape))
        self._occupancy = np.empty((len(models), models.n_states))
        self._progress = np.zeros(len(models), _PROGRESS)
        self._positive = np.zeros(models.values.shape[1], dtype=bool)
        for name in ("start", "trans", *problem.family.positive):
            self._positive[models.layout[name][0]] = True

    def advance(self, objective: np.ndarray, successors: Population, occupancy: np.ndarray) -> None:
        """Take the EM step at each of the `points`, and name the next points, or None at the end."""
        points, kind = self.points, self._kind
        assert points is not None
        self._passes, self._passes_left = self._passes + len(points), self._passes_left - 1
        self._kind = _LANDING if kind == _LEAP else _LEAP if kind == _STEP and self._passes_left >= 2 else _STEP
        step = points.values, objective, successors.values, occupancy
        state = self._trail, self._occupancy, self._progress
        n_climbing = _advance()(kind, self._kind, *self._limits, self._positive, self._climbing, *step, *state)
        if n_climbing == 0 or self._passes_left < 1:
            self.points = None
            return
        if n_climbing < len(points):
            kept = self._progress["status"][self._climbing] == _CLIMBING
            self._climbing, self.points = self._climbing[kept], points[kept]
        if self._kind == _LEAP:
            self._repair(self.points)

    def _repair(self, leaps: Any) -> None:
        leaps.normalise("start", leaps)
        leaps.normalise("trans", leaps)
        self.problem.family.repair(leaps)

    @property
    def result(self) -> EMResult:
        objective, converged = self._progress["objective"], self._progress["status"] == _CONVERGED
        return EMResult(Population(self._trail[0], self._layout), objective, self._occupancy, converged, self._passes)


@kernel
def _advance() -> Kernel:
    """Move each climbing model to its point if that is no worse, and write its next point in the same place.

    `kind` is what the points are, and `following` what the next will be. It returns how many models still climb.
    """

    def run(
        kind: int,
        following: int,
        tolerance: float,
        rival: float,
        cycles: float,
        positive: Any,
        climbing: Any,
        points: Any,
        values: Any,
        successors: Any,
        held: Any,
        trail: Any,
        occupancy: Any,
        progress: Any,
    ) -> int:
        size, n_states, n_climbing = points.shape[1], occupancy.shape[1], 0
        for k in range(len(climbing)):
            model = climbing[k]
            one, point, successor = progress[model], points[k], successors[k]
            best, ahead, origin = trail[0, model], trail[1, model], trail[2, model]

            better = kind == _START or values[k] >= one.objective
            if better:
                one.objective = values[k]
                for cell in range(size):
                    best[cell], ahead[cell] = point[cell], successor[cell]
                for state in range(n_states):
                    occupancy[model, state] = held[k, state]
            gain = one.objective - one.before

            if kind == _START:
                one.reach = 4.0
            elif kind == _STEP:
                steps = bends = 1e-300
                for cell in range(size):
                    step, bend = point[cell] - origin[cell], successor[cell] - 2 * point[cell] + origin[cell]
                    steps, bends = steps + step * step, bends + bend * bend
                    if not better:  # Newton steps (degrees of freedom, driven transitions) can overshoot
                        ahead[cell] = origin[cell] + step / 2
                one.rose, one.still = better, steps < 1e-14
                one.length = min(max((steps / bends) ** 0.5, 1.0), one.reach) if better else 1.0
                # A leap gains at most about twice its length in steps.
                if (better or one.still) and gain * (2 * one.reach + 2) < tolerance:
                    one.status = _CONVERGED
            elif kind == _LANDING:
                one.reach = max(one.reach, 3 * one.length) if better else max(one.length / 3, 1.5)
                # A small gain after a failed leap or step means little, unless even short ones fail.
                if one.still or (one.rose and (better or one.reach < 2)):
                    if gain < tolerance:
                        one.status = _CONVERGED
                    elif one.objective + cycles * gain < rival:
                        one.status = _GIVEN_UP
            n_climbing += one.status == _CLIMBING

            if following == _STEP:
                one.before = one.objective
            for cell in range(size):
                if following == _STEP:
                    origin[cell], point[cell] = best[cell], ahead[cell]
                elif following == _LANDING:
                    point[cell] = successor[cell]
                else:
                    step, bend = point[cell] - origin[cell], successor[cell] - 2 * point[cell] + origin[cell]
                    point[cell] = origin[cell] + one.length * (2 * step + one.length * bend)
                    if positive[cell] and not point[cell] > successor[cell] / 10:
                        point[cell] = successor[cell] / 10  # EM is slow to revive what a leap has set to nothing
        return n_climbing

    return run
