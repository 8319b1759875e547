"""The DEAP loop: select, breed, evaluate a generation in one engine call, keep the fittest."""

import random
import threading
from types import SimpleNamespace
from typing import Any

import numpy as np
from deap import base, tools

from hmmfin.engine import Population
from hmmfin.search import operators
from hmmfin.search.base import Brief, Outcome, record
from hmmfin.search.space import Individual

_SAME = 0.1  # nats between two fits of what is taken for one optimum
_global_random = threading.Lock()


def _roulette(population: list[Individual], k: int) -> list[Individual]:
    """DEAP's wheel needs positive fitness, so it turns on the distance above the worst."""
    values = np.array([one.fitness.values[1] if one.sound else np.nan for one in population])
    spread = 0.0 if np.isnan(values).all() else np.nanmax(values) - np.nanmin(values)
    chances = np.nan_to_num(values - np.nanmin(values) + 0.01 * spread) if spread > 0 else np.ones(len(values))
    slots = [SimpleNamespace(fitness=_Chance((chance,)), one=one) for chance, one in zip(chances, population)]
    return [slot.one for slot in tools.selRoulette(slots, k)]


class _Chance(base.Fitness):
    weights = (1.0,)


class Evolution:
    """One run of a `GeneticSearch`, whose settings are `options`."""

    def __init__(self, options: Any, brief: Brief) -> None:
        self.options, self.brief, self.space = options, brief, brief.starts.space
        self.rng, self.began = self.space.rng, self.space.passes
        self.complexity = brief.states[-1] + 2 * (brief.components[-1] - 1)
        # Several columns make many optima; with one, EM is slow but the surface is smooth.
        rugged = self.complexity > (8 if self.space.problem.data.values.shape[1] == 1 else 5)
        self.size = options.population_size or (16 if rugged else 8 if self.complexity > 3 else 4)
        self.steps = options.baum_welch_steps or min(6 * self.complexity, 27)
        self.toolbox = base.Toolbox()
        if options.selection == "roulette":
            self.toolbox.register("select", _roulette)
        else:
            self.toolbox.register("select", tools.selTournament, tournsize=2)
        self.toolbox.register("mate", operators.exchange_states, rng=self.rng)
        self.toolbox.register("mutate", operators.multiply_genes, variance=options.mutation_variance, rng=self.rng)
        self.toolbox.register("evaluate", self._evaluate)

    @property
    def spent(self) -> int:
        return self.space.passes - self.began

    def run(self) -> Outcome:
        hall, logbook = tools.HallOfFame(1), tools.Logbook()
        population = self._survivors(self.toolbox.evaluate(self._founders(), 0))
        stalled, mark = 0, None
        while True:
            hall.update(population)
            record(logbook, self.spent, hall[0], population)
            # The leader is not always the hall's: one that looked sound may have collapsed as it settled.
            flaws, value = population[0].fitness.values
            if mark is None or flaws != mark[0] or abs(value - mark[1]) > _SAME * self.space.unit:
                stalled, mark = 0, (flaws, value)
            if self.spent + self.size > self.brief.budget or stalled >= self._patience(population[0]):
                return Outcome(population, logbook)
            stalled += 1
            population = self._survivors(self._next(population, len(logbook)))

    def _patience(self, best: Individual) -> float:
        if self.options.patience != "auto":
            return self.options.patience or np.inf
        if best.sound and (self.brief.resumed or self.complexity == 1):
            return 0
        # In a large model, progress comes after long lulls.
        patience = 4 * self.complexity if self.complexity > 8 else min(max(1, self.complexity - 2), 3)
        patience += 2 * (not best.sound)
        return patience * (self.options.baum_welch_every or 10) * (3 if len(self.brief.states) > 1 else 1)

    def _founders(self) -> list[Population]:
        brief, size = self.brief, min(self.size if self.complexity > 1 else 1, max(1, self.brief.budget // 4))
        if brief.resumed:
            # Survivors of the last search, and one fresh start in case the new rows have changed the landscape.
            seeds = brief.seeds[: max(1, min(size, 4) - 1)]
            return seeds + [brief.starts.draw(1, *seeds[0].shape)] * (size > 1)
        seeds, shapes = brief.seeds[: size // 4], [(n, m) for n in brief.states for m in brief.components]
        each = max(1, (size - len(seeds)) // len(shapes))
        return seeds + [brief.starts.draw(each if n * m > 1 else 1, n, m) for n, m in shapes]

    def _learns(self, generation: int) -> bool:
        return self.options.baum_welch_every is not None and generation % self.options.baum_welch_every == 0

    def _evaluate(self, models: list[Population], generation: int, rival: float = -np.inf) -> list[Individual]:
        affordable = (self.brief.budget - self.spent) // sum(map(len, models))
        passes = min(1 + self.steps, affordable) if self._learns(generation) else 1
        return self.space.evaluate(models, passes, rival=rival)

    def _next(self, population: list[Individual], generation: int) -> list[Individual]:
        """Parents and children. When Baum-Welch runs, it also takes further the parents that have not settled."""
        learning = [one for one in population if not one.converged] if self._learns(generation) else []
        if self.options.baum_welch_every == 1:
            learning = learning[: self.size // 4]
        learning = learning[: self.brief.budget - self.spent - self.size]
        count = self.size - len(learning) if self.options.baum_welch_every == 1 else self.size
        parents = self._select(population, 2 * count)
        children = [self._child(first, second) for first, second in zip(parents[::2], parents[1::2])]
        kept = [one for one in population if one not in learning]
        comparable = population[0].sound and len(self.brief.states) == len(self.brief.components) == 1
        rival = population[0].objective if comparable else -np.inf
        grown = self.toolbox.evaluate(children + [one.model for one in learning], generation, rival)
        return kept + grown

    def _select(self, population: list[Individual], k: int) -> list[Individual]:
        # DEAP draws from the global generator, which belongs to the user.
        with _global_random:
            state = random.getstate()
            random.seed(int(self.rng.integers(2**63)))
            try:
                return self.toolbox.select(population, k)
            finally:
                random.setstate(state)

    def _child(self, parent: Individual, partner: Individual) -> Population:
        options, space, (n_states, n_components) = self.options, self.space, parent.shape
        if change := self._resize(n_states, self.brief.states, options.state_count_rate):
            child = (operators.split_state if change > 0 else operators.drop_state)(space, parent)
        elif change := self._resize(n_components, self.brief.components, options.component_count_rate):
            child = (operators.split_component if change > 0 else operators.drop_component)(space, parent.model)
        elif self.rng.random() >= options.structural_rate or n_states == n_components == 1:
            child = parent.model[0]
        elif self.rng.random() * (n_states + n_components - 2) < n_states - 1:
            child = operators.relocate_state(space, parent)
        else:
            child = operators.relocate_component(space, parent.model)
        if self.rng.random() < options.crossover_rate:
            child = self.toolbox.mate(child, partner.model)
        if rate := self._mutation_rate():
            child = self.toolbox.mutate(child, rate)
        return space.repaired(child)

    def _resize(self, count: int, allowed: range, rate: float) -> int:
        changes = [change for change in (-1, 1) if count + change in allowed]
        return int(self.rng.choice(changes)) if changes and self.rng.random() < rate else 0

    def _mutation_rate(self) -> float:
        if not isinstance(self.options.mutation_rate, tuple):
            return self.options.mutation_rate
        (first, last), share = self.options.mutation_rate, self.spent / self.brief.budget
        return first ** (1 - share) * last**share

    def _survivors(self, candidates: list[Individual]) -> list[Individual]:
        """The fittest, with one copy of each optimum and always the best of each shape."""
        elites: dict[tuple[int, int], Individual] = {}
        others: list[Individual] = []
        last: dict[tuple[int, int], float] = {}
        near = _SAME * self.space.unit if self.options.baum_welch_every == 1 else 1e-9
        for one in tools.selBest(candidates, len(candidates)):
            if elites.setdefault(one.shape, one) is not one:
                if abs(last[one.shape] - one.objective) < near:
                    continue
                others.append(one)
            last[one.shape] = one.objective
        kept = [*elites.values(), *others[: max(0, self.size - len(elites))]]
        return tools.selBest(kept, len(kept))
