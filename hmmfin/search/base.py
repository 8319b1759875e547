"""What every search is given and gives back."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from numbers import Integral

from deap import tools
from sklearn.base import BaseEstimator
from sklearn.utils import check_scalar

from hmmfin.engine import Population, Rival
from hmmfin.engine.em import NO_RIVAL
from hmmfin.search.space import Individual
from hmmfin.search.starts import Starts


@dataclass
class SearchTask:
    """The shapes of model that one run may try, where it gets them, and the passes that it may spend."""

    starts: Starts
    states: range
    components: range
    budget: int
    resumed: list[Population] = field(default_factory=list)  # the survivors of a search on nearly the same data
    smaller: Individual | None = None  # the best model with one state fewer
    threshold: Rival = NO_RIVAL  # below its objective, the criterion prefers a count that has been fitted already


@dataclass
class SearchOutcome:
    survivors: list[Individual]  # the fittest first
    logbook: tools.Logbook


class Search(BaseEstimator, ABC):
    budget: int | None

    @abstractmethod
    def run(self, task: SearchTask) -> SearchOutcome:
        """Spend at most the task's budget."""

    @property
    def varies_states(self) -> bool:
        """Whether one run covers every state count."""
        return False

    @property
    def varies_components(self) -> bool:
        """Whether one run covers every count of mixture components."""
        return False

    @property
    def penalises(self) -> bool:
        """Whether fitness pays for each parameter."""
        return False

    def budget_for(self, n_states: int, n_components: int) -> int:
        """The passes that one state count may cost in all."""
        if self.budget is None:
            return min(max(100 * n_states**2, 1000) * n_components, 20_000)
        return int(check_scalar(self.budget, "budget", Integral, min_val=2))


def record(logbook: tools.Logbook, passes: int, best: Individual, population: list[Individual]) -> None:
    """Add a generation. A degenerate model's fitness means nothing, so it is left out."""
    sound = sorted(one.fitness.values[1] for one in population if one.sound) or [float("nan")]
    leading = best.fitness.values[1] if best.sound else float("nan")
    median = sound[len(sound) // 2]
    logbook.record(n_states=best.model.n_states, generation=len(logbook), passes=passes, best=leading, median=median)
