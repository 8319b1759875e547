"""The evolution of hidden Markov models: its operators for the genetic loop, and when it stops."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from deap import base, tools

from hmmfin.engine import Population, Rival
from hmmfin.search import operators
from hmmfin.search.base import SearchOutcome, SearchTask, record
from hmmfin.search.genetic_loop import generations, tournament
from hmmfin.search.space import SAME_OPTIMUM, Individual

if TYPE_CHECKING:
    from hmmfin.search.genetic import GeneticSearch


def roulette(population: list[Individual], k: int, rng: np.random.Generator) -> list[Individual]:
    """`k` spins of a wheel. Log-likelihoods may be negative, so a slot is as wide as its lead over the worst."""
    values = np.array([one.fitness.values[1] if one.sound else np.nan for one in population])
    spread = 0.0 if np.isnan(values).all() else np.nanmax(values) - np.nanmin(values)
    chances = np.nan_to_num(values - np.nanmin(values) + 0.01 * spread) if spread > 0 else np.ones(len(values))
    return [population[winner] for winner in rng.choice(len(population), k, p=chances / chances.sum())]


SELECTIONS = {"tournament": tournament, "roulette": roulette}


class Evolution:
    """One run of a `GeneticSearch`, whose settings are `options`."""

    def __init__(self, options: "GeneticSearch", task: SearchTask) -> None:
        self.options, self.task, self.space = options, task, task.starts.space
        self.rng, self.began = self.space.rng, self.space.passes
        self.complexity = task.states[-1] + 2 * (task.components[-1] - 1)
        # Several columns make many optima; with one, EM is slow but the surface is smooth.
        self.rugged = self.complexity > (8 if self.space.problem.data.values.shape[1] == 1 else 5)
        self.size = options.population_size or (16 if self.rugged else 8 if self.complexity > 3 else 4)
        self.steps = options.baum_welch_steps or min(6 * self.complexity, 27)
        self.logbook = tools.Logbook()
        self.rival = task.threshold  # what the next generation must be able to reach
        self.unsettled: list[Individual] = []  # parents that Baum-Welch takes further beside the children

    def _toolbox(self) -> base.Toolbox:
        """Not kept, since it refers back to this run and would hold the data's features until a garbage collection."""
        toolbox = base.Toolbox()
        toolbox.register("select", self._select)
        toolbox.register("mate", self._mate)
        toolbox.register("mutate", self._mutate)
        toolbox.register("evaluate", self._evaluate)
        toolbox.register("survive", self._survive)
        return toolbox

    @property
    def spent(self) -> int:
        return self.space.passes - self.began

    def run(self) -> SearchOutcome:
        hall, stalled, mark = tools.HallOfFame(1), 0, None
        for population in generations(self._toolbox(), self._founders()):
            hall.update(population[:1])
            record(self.logbook, self.spent, hall[0], population)
            # The leader is not always the hall's: one that looked sound may have collapsed as it settled.
            flaws, value = population[0].fitness.values
            notable = max(SAME_OPTIMUM * self.space.unit, (self.task.threshold.objective - value) / 4)
            if mark is None or flaws != mark[0] or abs(value - mark[1]) > notable:
                stalled, mark = 0, (flaws, value)
            if self.spent + self.size > self.task.budget or stalled >= self._patience(population[0]):
                break
            stalled += 1
        return SearchOutcome(population, self.logbook)

    def _patience(self, best: Individual) -> float:
        if self.options.patience is None:
            return np.inf
        ruled_out = best.objective < self.task.threshold.objective
        if ruled_out and self.space.coarse:
            return 0
        if not isinstance(self.options.patience, str):
            return self.options.patience
        close_enough = self.space.coarse and not self.rugged  # a small model has a good optimum among its starts
        if best.sound and (self.task.resumed or self.complexity == 1 or close_enough):
            return 0
        # In a large model, progress comes after long lulls.
        patience = 4 * self.complexity if self.complexity > 8 else min(max(1, self.complexity - 2), 3)
        if ruled_out:
            patience = max(1, patience // 4)
        patience += 2 * (not best.sound)
        return patience * (self.options.baum_welch_every or 10) * (3 if len(self.task.states) > 1 else 1)

    def _founders(self) -> list[Population]:
        task, size = self.task, min(self.size if self.complexity > 1 else 1, max(1, self.task.budget // 4))
        if task.resumed:
            # Survivors of the last search, and one fresh start in case the new rows have changed the landscape.
            seeds = task.resumed[: max(1, min(size, 4) - 1)]
            return seeds + [task.starts.draw(1, *seeds[0].shape)] * (size > 1)
        seeds = [operators.split_state(self.space, task.smaller) for _ in range(size // 4)] if task.smaller else []
        shapes = [(n, m) for n in task.states for m in task.components]
        each = max(1, (size - len(seeds)) // len(shapes))
        return seeds + [task.starts.draw(each if n * m > 1 else 1, n, m) for n, m in shapes]

    @property
    def _learns(self) -> bool:
        """Whether Baum-Welch runs in the generation that is being made."""
        return self.options.baum_welch_every is not None and len(self.logbook) % self.options.baum_welch_every == 0

    def _select(self, population: list[Individual]) -> list[Individual]:
        """Two parents for each child. Where Baum-Welch runs always, unsettled parents take children's places."""
        always, leader = self.options.baum_welch_every == 1, population[0]
        room = min(self.size // 4 if always else self.size, self.task.budget - self.spent - self.size)
        self.unsettled = [one for one in population if not one.converged][:room] if self._learns else []
        one_shape = len(self.task.states) == len(self.task.components) == 1
        to_beat = leader.objective if leader.sound and one_shape else -np.inf
        self.rival = Rival(max(to_beat, self.task.threshold.objective))
        n_children = self.size - len(self.unsettled) if always else self.size
        return SELECTIONS[self.options.selection](population, 2 * n_children, self.rng)

    def _mate(self, parent: Individual, partner: Individual) -> Individual:
        if self.rng.random() >= self.options.crossover_rate:
            return parent
        return replace(parent, model=operators.exchange_states(parent.model, partner.model, self.rng))

    def _mutate(self, parent: Individual) -> Population:
        child = self._restructured(parent)
        if rate := self._gene_rate():
            child = operators.multiply_genes(child, rate, self.options.mutation_variance, self.rng)
        return self.space.repaired(child)

    def _restructured(self, parent: Individual) -> Population:
        """With a state or component more, fewer or moved; or a plain copy."""
        options, space, (n_states, n_components) = self.options, self.space, parent.shape
        if change := self._resize(n_states, self.task.states, options.state_count_rate):
            return (operators.split_state if change > 0 else operators.drop_state)(space, parent)
        if change := self._resize(n_components, self.task.components, options.component_count_rate):
            return (operators.split_component if change > 0 else operators.drop_component)(space, parent.model)
        if self.rng.random() >= options.structural_rate or n_states == n_components == 1:
            return parent.model[0]
        if self.rng.random() * (n_states + n_components - 2) < n_states - 1:
            return operators.relocate_state(space, parent)
        return operators.relocate_component(space, parent.model)

    def _resize(self, count: int, allowed: range, rate: float) -> int:
        changes = [change for change in (-1, 1) if count + change in allowed]
        return int(self.rng.choice(changes)) if changes and self.rng.random() < rate else 0

    def _gene_rate(self) -> float:
        if not isinstance(self.options.mutation_rate, tuple):
            return self.options.mutation_rate
        (first, last), share = self.options.mutation_rate, self.spent / self.task.budget
        return first ** (1 - share) * last**share

    def _evaluate(self, children: list[Population]) -> list[Individual]:
        models = children + [one.model for one in self.unsettled]
        affordable = (self.task.budget - self.spent) // sum(map(len, models))
        return self.space.evaluate(models, min(1 + self.steps, affordable) if self._learns else 1, self.rival)

    def _survive(self, candidates: list[Individual]) -> list[Individual]:
        """The fittest, with one copy of each optimum and always the best of each shape."""
        candidates = [one for one in candidates if one not in self.unsettled]  # their successors stand for them
        elites: dict[tuple[int, int], Individual] = {}
        others: list[Individual] = []
        last: dict[tuple[int, int], float] = {}
        near = SAME_OPTIMUM * self.space.unit if self.options.baum_welch_every == 1 else 1e-9
        for one in tools.selBest(candidates, len(candidates)):
            if elites.setdefault(one.shape, one) is not one:
                if abs(last[one.shape] - one.objective) < near:
                    continue
                others.append(one)
            last[one.shape] = one.objective
        kept = [*elites.values(), *others[: max(0, self.size - len(elites))]]
        return tools.selBest(kept, len(kept))
