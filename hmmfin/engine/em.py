"""Baum-Welch on a population, accelerated by squared extrapolation (Varadhan and Roland's SQUAREM)."""

from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

from hmmfin.engine.population import Population, normalised
from hmmfin.engine.problem import Problem

_PATIENCE = 10  # cycles in which a model must be able to reach its rival at its present pace

Step = tuple[np.ndarray, Population, np.ndarray]


@dataclass
class EMResult:
    """Where EM left each model."""

    models: Population
    objective: np.ndarray
    occupancy: np.ndarray  # (models, states): the rows that each state holds
    converged: np.ndarray
    passes: int  # over the data, summed over the models


def baum_welch(
    problem: Problem, models: Population, max_passes: int, tolerance: float = 1e-3, rival: float = -np.inf
) -> EMResult:
    """Improve every model until a cycle gains under `tolerance`, or for `max_passes` (at least one).

    A cycle is an EM step, a leap along the last two steps, and a step that settles the leap. A model only ever moves
    to a point with a higher objective. One that climbs too slowly to reach a `rival` objective is given up early.
    """
    ascent = Ascent(problem, models, max_passes, tolerance, rival)
    while ascent.points is not None:
        ascent.advance(*problem.step(ascent.points))
    return ascent.result


class Ascent:
    """The course of `baum_welch`, apart from what takes its EM steps: it names `points`, and is told their steps."""

    def __init__(self, problem, models, max_passes, tolerance, rival=-np.inf):  # type: ignore
        self._course = _course(problem, models, max_passes, tolerance, rival)
        self.points: Population | None = next(self._course)

    def advance(self, objective: np.ndarray, successors: Population, occupancy: np.ndarray) -> None:
        try:
            self.points = self._course.send((objective, successors, occupancy))
        except StopIteration as end:
            self.points, self.result = None, end.value


def _course(
    problem: Problem, models: Population, max_passes: int, tolerance: float, rival: float
) -> Generator[Population, Step, EMResult]:
    objective, following, occupancy = yield models
    here, ahead = models.values.copy(), following.values
    reach, converged = np.full(len(models), 4.0), np.zeros(len(models), dtype=bool)
    stopped = converged.copy()
    spent, passes = 1, len(models)

    def visit(active: np.ndarray, points: Population) -> Generator[Population, Step, tuple[np.ndarray, Population]]:
        """Evaluate a point for each active model, and move there if it is no worse."""
        nonlocal spent, passes
        value, successors, held = yield points
        spent, passes = spent + 1, passes + len(active)
        better = value >= objective[active]
        moved = active[better]
        here[moved], ahead[moved] = points.values[better], successors.values[better]
        objective[moved], occupancy[moved] = value[better], held[better]
        return better, successors

    while spent < max_passes and not stopped.all():
        active = np.flatnonzero(~stopped)
        origin, before, first = here[active], objective[active], ahead[active]
        rose, second = yield from visit(active, Population(first, models.layout))
        # Newton steps (degrees of freedom, driven transitions) can overshoot; those are halved and tried again.
        ahead[active[~rose]] = (origin[~rose] + first[~rose]) / 2
        leapt = rose
        if spent + 2 <= max_passes:
            leap, length = _extrapolate(problem, origin, first, second, np.where(rose, reach[active], 1.0))
            _, landed = yield from visit(active, leap)
            leapt, _ = yield from visit(active, landed)
            reach[active] = np.where(leapt, np.maximum(reach[active], 3 * length), np.maximum(length / 3, 1.5))
        # A small gain after a failed leap or step means little, unless even short ones fail.
        telling = rose & (leapt | (reach[active] < 2)) | (np.abs(first - origin).max(1) < 1e-7)
        gain = objective[active] - before
        converged[active] = telling & (gain < tolerance)
        stopped[active] = converged[active] | telling & (objective[active] + _PATIENCE * gain < rival)
    return EMResult(Population(here, models.layout), objective, occupancy, converged, passes)


def _extrapolate(
    problem: Problem, origin: np.ndarray, first: np.ndarray, second: Population, reach: np.ndarray
) -> tuple[Population, np.ndarray]:
    step = first - origin
    bend = second.values - first - step
    length = np.sqrt(np.einsum("ij,ij->i", step, step) / (np.einsum("ij,ij->i", bend, bend) + 1e-300))
    length = np.minimum(np.maximum(length, 1.0), reach)
    leap = Population(origin + length[:, None] * (2 * step + length[:, None] * bend), second.layout)
    for name in ("start", "trans", *problem.family.positive):  # EM is slow to revive what a leap has set to nothing
        np.maximum(getattr(leap, name), getattr(second, name) / 10, out=getattr(leap, name))
    leap.start[...] = normalised(leap.start, second.start)
    leap.trans[...] = normalised(leap.trans, second.trans)
    problem.family.repair(leap)
    return leap, length
