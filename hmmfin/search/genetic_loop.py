"""The one genetic loop. A DEAP toolbox supplies its five operators.

DEAP's ready-made algorithms and selections draw from the `random` module, whose state belongs to the user and is
shared among threads. The draws here come from a generator of the search's own.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np
from deap import base, tools

Genes = TypeVar("Genes")
Member = TypeVar("Member")


def generations(toolbox: base.Toolbox, founders: Sequence[Any]) -> Iterator[list[Any]]:
    """The founders and then each generation, the fittest first, for as long as the caller asks for more.

    `evaluate` takes a whole generation at once, so that its models can share the engine's lanes.
    """
    population = toolbox.survive(toolbox.evaluate(founders))
    while True:
        yield population
        parents = toolbox.select(population)
        children = [toolbox.mutate(toolbox.mate(*couple)) for couple in zip(parents[::2], parents[1::2])]
        population = toolbox.survive(population + toolbox.evaluate(children))


def tournament(population: list[Member], k: int, rng: np.random.Generator) -> list[Member]:
    """`k` winners of binary tournaments in a population that has the fittest first."""
    return [population[winner] for winner in rng.integers(len(population), size=(k, 2)).min(axis=1)]


class _Losses(base.Fitness):
    weights = (-1.0, -1.0)


@dataclass(frozen=True, eq=False)
class Scored(Generic[Genes]):
    genes: Genes
    loss: float
    tie_break: float = 0.0

    @cached_property
    def fitness(self) -> base.Fitness:
        return _Losses((self.loss, self.tie_break))


def minimising(evaluate: Callable[[list[Any]], list[Any]], size: int, rng: np.random.Generator) -> base.Toolbox:
    """A toolbox that lacks only `mate` and `mutate`: tournaments, and survival of the `size` lowest losses.

    `evaluate` turns a list of chromosomes into one of `Scored`.
    """
    toolbox = base.Toolbox()
    toolbox.register("evaluate", evaluate)
    toolbox.register("select", lambda population: [one.genes for one in tournament(population, 2 * size, rng)])
    toolbox.register("survive", tools.selBest, k=size)
    return toolbox
