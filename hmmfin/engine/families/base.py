"""What inference, EM, the search, reports and files ask of an emission family."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np

from hmmfin.engine.design import Design
from hmmfin.engine.families.restrictions import Restrictions
from hmmfin.engine.population import Population
from hmmfin.engine.script import Arrays, Script
from hmmfin.engine.sequences import Sequences

Draws = tuple[np.ndarray, np.ndarray]
Ranges = dict[str, tuple[float, float]]
HUGE = 1e30  # in standardised units; products of a few such numbers are still finite
FEWEST_EVENTS = 0.5  # expected in the training rows; a rarer event's probability is on its way to zero


class Specification(NamedTuple):
    """The data's shape and the user's settings, of which each family takes what it needs."""

    n_columns: int
    n_symbols: int
    covariance: str
    floor: np.ndarray
    n_regressors: int
    restrictions: Restrictions | None


class Quantity(NamedTuple):
    """How a reported number is shown."""

    label: str  # its fields name the axes after the regime's
    interval: str  # the range that its interval keeps to
    shared: bool = False  # by all states, so that it has no axis for them
    summary: str | None = None  # its label in the summary, if it is shown there


class Family(ABC):
    """A family whose log density is linear in the features of a row needs only the abstract methods.

    Its parameters have the model as first axis and the state as second, unless all states share them. A method that is
    given a `script` does through it whatever depends on their values.
    """

    title: ClassVar[str]
    support: ClassVar[Literal["real", "counts", "symbols"]]
    ranges: ClassVar[Ranges]  # of every parameter; (0, 1) marks rows of probabilities
    reported: ClassVar[dict[str, Quantity]]  # what `quantities` gives
    positive: ClassVar[tuple[str, ...]] = ()  # parameters that EM cannot revive from zero
    has_components: ClassVar[bool] = False  # whether a state may have several
    hmmlearn_class: ClassVar[str | None] = None  # with one, the family also has the last two methods
    restrictions: Restrictions | None = None

    @classmethod
    @abstractmethod
    def build(cls, wanted: Specification) -> Self:
        """The family for this data, or a `ValueError` for what it cannot do."""

    @property
    def memory(self) -> int:
        """How many earlier regimes a row's density depends on."""
        return self.restrictions.memory if self.restrictions else 0

    @abstractmethod
    def encode(self, data: Sequences) -> Design:
        """The rows' features."""

    @abstractmethod
    def blank(self, count: int, n_states: int, n_components: int) -> Arrays:
        """Valid parameters that have seen no data."""

    @abstractmethod
    def tables(self, models: Population, design: Design, script: Script) -> Arrays:
        """What `log_density` needs: at least `coefficients` (models, patterns, outputs, features)."""

    def log_density(self, block: Arrays, design: Design, script: Script) -> np.ndarray:
        """(models, states, padded rows) for one block of tables; 0 for a missing row."""
        return design.project(block["coefficients"], script, "density")

    def statistics(self, posterior: np.ndarray, design: Design, script: Script) -> Arrays:
        """For the block last given to `log_density`: at least `sums` (models, patterns, outputs, features)."""
        return {"sums": design.accumulate(posterior, script)}

    def rows(self, stats: Arrays) -> np.ndarray:
        """(models, patterns, outputs): how many rows each holds, as a view of the `statistics`."""
        return stats["sums"][..., 0]

    @abstractmethod
    def estimate(self, models: Population, sums: np.ndarray, design: Design, into: Population) -> None:
        """Write `into` a population like the `models` the parameters that best fit weighted sums of the features."""

    def maximise(self, models: Population, stats: Arrays, design: Design, into: Population) -> None:
        """The M-step, which may overwrite `stats`."""
        self.estimate(models, stats["sums"], design, into)

    @abstractmethod
    def gradient(self, models: Population, stats: Arrays, design: Design) -> Arrays:
        """The log-likelihood's derivative by each parameter, with every entry taken as free."""

    @abstractmethod
    def repair(self, models: Population) -> None:
        """Make extrapolated or mutated parameters valid, in place."""

    def log_prior(self, models: Population) -> np.ndarray | float:
        """What the M-step maximises beside the log-likelihood."""
        return 0.0

    def collapsed(self, models: Population, occupancy: np.ndarray) -> np.ndarray:
        """(models, states): whether a state owes its likelihood to a spike, given the rows it holds."""
        return np.zeros(occupancy.shape, dtype=bool)

    @abstractmethod
    def nudge(self, model: Population, state: int, noise: np.ndarray) -> None:
        """Move one state of one model, in place, by standard normal `noise` (at least a model's length of it)."""

    @abstractmethod
    def n_parameters(self, n_states: int, n_components: int) -> int:
        """Free parameters of one model's emissions."""

    @abstractmethod
    def moments(self, model: Population) -> tuple[np.ndarray, np.ndarray]:
        """One model's means (states, columns) and covariances (states, columns, columns), at regressors of zero."""

    @abstractmethod
    def sample(self, model: Population, states: np.ndarray, rng: np.random.Generator) -> Draws:
        """Observations (rows, columns) from `states` at regressors of zero, and the components they came from."""

    def faults(self, model: Population) -> Iterator[str]:
        """What is wrong with parameters from a file, beyond their shapes and `ranges`."""
        return iter(())

    def quantities(self, model: Population) -> Arrays:
        """What is `reported`, of one model in the data's units. NaN fills the cells that are no parameter."""
        return {name: getattr(model, name)[0] for name in self.reported if name in model.layout}

    @abstractmethod
    def held(self, model: Population, rows: np.ndarray) -> Arrays:
        """Masks of the `quantities` that are on a boundary, given the rows that each state holds (states, 1)."""

    @abstractmethod
    def directions(self, model: Population, held: Arrays) -> Iterator[np.ndarray]:
        """A basis of the changes that keep one model valid, each about as large as what it changes."""

    def bend(self, model: Population, directions: Population) -> np.ndarray | float:
        """For each direction, the second derivative of the curve along which its information is best judged."""
        return 0.0

    def to_hmmlearn(self, model: Population) -> dict[str, Any]:
        """The attributes of hmmlearn's class, for one model in the data's units."""
        raise NotImplementedError

    @classmethod
    def from_hmmlearn(cls, other: Any) -> Arrays:
        """The parameters of one of hmmlearn's models, in the data's units and without the model axis."""
        raise NotImplementedError


class Discrete(Family):
    """A family of whole numbers. Those of real numbers descend from `Gaussian`."""

    @abstractmethod
    def steps(self, model: Population, column: int, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """(values, states): the probabilities of less than, exactly and more than each value."""

    @abstractmethod
    def outcomes(self, model: Population, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The values that the sum of the marked columns can take, and their probabilities (states, values)."""


def draw(probabilities: np.ndarray, states: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each of `states`, an outcome from its row of probabilities."""
    outcomes = np.empty(len(states), dtype=int)
    for state, row in enumerate(probabilities):
        outcomes[states == state] = rng.choice(len(row), np.count_nonzero(states == state), p=row / row.sum())
    return outcomes
