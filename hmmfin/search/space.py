"""What a search explores: valid models of one problem, their fitness, and the passes that it may still spend."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from deap import base

from hmmfin.engine import EMResult, Population, Problem, Rival, baum_welch
from hmmfin.engine.em import NO_RIVAL
from hmmfin.engine.families import Family
from hmmfin.search.topology import Topology

SAME_OPTIMUM = 0.1  # nats between two fits of what is taken for one optimum
_FEWEST_ROWS = 12.0  # that a state must hold, in a history long enough to ask it


class Fitness(base.Fitness):
    """Fewer degenerate states first, then the objective: a collapsed state has the best likelihood of all."""

    weights = (-1.0, 1.0)


@dataclass(frozen=True, eq=False)
class Individual:
    """One evaluated model."""

    model: Population
    objective: float
    occupancy: np.ndarray
    degenerate: np.ndarray  # by state
    converged: bool
    fitness: Fitness

    def __deepcopy__(self, memo: object) -> "Individual":
        return self  # DEAP copies whoever enters its hall of fame, but an individual never changes

    @property
    def shape(self) -> tuple[int, int]:
        return self.model.shape

    @cached_property
    def sound(self) -> bool:
        return not self.fitness.values[0]


@dataclass
class Space:
    problem: Problem
    topology: Topology
    rng: np.random.Generator
    spikes: Family | None = None  # judges collapse, if a state may rest on the problem's own floor
    thin_states_only: bool = False  # whether nothing else makes a model degenerate
    penalised: bool = False  # fitness then pays BIC's price for each parameter, so that shapes can be compared
    tolerance: float = 0.01  # nats: close enough to an optimum to tell it from the others
    passes: int = 0

    @cached_property
    def unit(self) -> float:
        """The scale of tolerances, which are stated for some twenty years of days."""
        return max(1.0, self.problem.data.n_observed / 5000)

    @property
    def coarse(self) -> bool:
        """Whether the tolerance asks for no more than an optimum's neighbourhood."""
        return self.tolerance >= SAME_OPTIMUM

    def repaired(self, models: Population) -> Population:
        """Valid models within the topology, changed in place."""
        allowed = None
        if not self.topology.ergodic:
            allowed = models[0]
            allowed.start[0], allowed.trans[0] = (
                self.topology.starts(models.n_states),
                self.topology.moves(models.n_states),
            )
        models.normalise("start", allowed)
        models.normalise("trans", allowed)
        self.problem.chain.repair(models)
        self.problem.family.repair(models)
        return models

    def reopened(self, models: Population) -> Population:
        """Repaired, with room for EM to choose another first state and to revive unused moves."""
        models.start[...] += 1.0
        models.trans[...] += 1e-3 / models.n_states
        return self.repaired(models)

    def n_parameters(self, n_states: int, n_components: int) -> int:
        chain = self.topology.n_parameters(n_states, self.problem.chain.n_inputs)
        return chain + self.problem.family.n_parameters(n_states, n_components)

    def evaluate(self, models: Iterable[Population], max_passes: int = 1, rival: Rival = NO_RIVAL) -> list[Individual]:
        """Every model after Baum-Welch for at most `max_passes`, of which the first only scores it.

        Models of one shape go through the engine together.
        """
        shapes: dict[tuple[int, int], list[Population]] = {}
        for group in models:
            shapes.setdefault(group.shape, []).append(group)
        limits = max_passes, self.tolerance * self.unit, rival
        results = (baum_welch(self.problem, Population.join(same), *limits) for same in shapes.values())
        return [one for result in results for one in self.individuals(result)]

    def individuals(self, result: EMResult) -> list[Individual]:
        """The models that EM left, with their fitness. Its passes are counted here."""
        models, rows = result.models, self.problem.data.n_observed
        self.passes += result.passes
        objective = np.where(np.isfinite(result.objective), result.objective, -np.inf)
        family = self.spikes or self.problem.family
        thin = result.occupancy < min(_FEWEST_ROWS, rows / (8 * models.n_states))
        degenerate = thin | np.isinf(objective)[:, None]
        if not self.thin_states_only:
            degenerate |= family.collapsed(models, result.occupancy)
        price = self.n_parameters(*models.shape) * np.log(max(rows, 1)) / 2 if self.penalised else 0.0
        facts = zip(objective.tolist(), result.occupancy, degenerate, result.converged.tolist())
        return [
            Individual(models[k], value, held, flaws, done, Fitness((np.count_nonzero(flaws), value - price)))
            for k, (value, held, flaws, done) in enumerate(facts)
        ]
