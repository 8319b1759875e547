"""What every search is given and gives back."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from numbers import Integral

from deap import tools
from sklearn.base import BaseEstimator

from hmmfin.engine import Population
from hmmfin.search.space import Individual
from hmmfin.search.starts import Starts


@dataclass
class Brief:
    """One run's job."""

    starts: Starts
    states: range
    components: range
    budget: int
    seeds: list[Population] = field(default_factory=list)  # models to begin with beside fresh ones
    resumed: bool = False  # whether the seeds are the survivors of a search on nearly the same data


@dataclass
class Outcome:
    survivors: list[Individual]  # the fittest first
    logbook: tools.Logbook


class Search(BaseEstimator, ABC):
    budget: int | None

    @abstractmethod
    def run(self, brief: Brief) -> Outcome:
        """Spend at most the brief's budget."""

    @property
    def varies_states(self) -> bool:
        """Whether one run covers every state count."""
        return False

    @property
    def varies_components(self) -> bool:
        return False

    @property
    def penalises(self) -> bool:
        return False

    def budget_for(self, n_states: int, n_components: int) -> int:
        """The passes that one state count may cost in all."""
        if self.budget is None:
            return min(max(100 * n_states**2, 1000) * n_components, 20_000)
        if not isinstance(self.budget, Integral) or self.budget < 2:
            raise ValueError(f"budget must be None or a whole number of at least 2 passes, not {self.budget!r}.")
        return int(self.budget)


def record(logbook: tools.Logbook, passes: int, best: Individual, population: list[Individual]) -> None:
    """Add a generation. A degenerate model's fitness means nothing, so it is left out."""
    sound = sorted(one.fitness.values[1] for one in population if one.sound) or [float("nan")]
    leading = best.fitness.values[1] if best.sound else float("nan")
    median = sound[len(sound) // 2]
    logbook.record(n_states=best.model.n_states, generation=len(logbook), passes=passes, best=leading, median=median)
