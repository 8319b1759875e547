"""What inference, EM and the search ask of an emission family."""

from abc import ABC, abstractmethod

import numpy as np

from hmmfin.engine.blocks import Arrays, Workspace
from hmmfin.engine.design import Design
from hmmfin.engine.population import Population
from hmmfin.engine.sequences import Sequences

Draws = tuple[np.ndarray, np.ndarray]


class Family(ABC):
    """A family whose log density is linear in the features of a row needs only the abstract methods.

    Its parameters have the model as first axis and the state as second, unless all states share them.
    """

    @abstractmethod
    def encode(self, data: Sequences) -> Design:
        """The rows' features."""

    @abstractmethod
    def blank(self, count: int, n_states: int, n_components: int) -> Arrays:
        """Valid parameters that have seen no data."""

    @abstractmethod
    def tables(self, models: Population, design: Design) -> Arrays:
        """What `log_density` needs: at least `coefficients` (models, patterns, outputs, features)."""

    def log_density(self, block: Arrays, design: Design, work: Workspace) -> np.ndarray:
        """(rows, states, lanes) for one block of tables; 0 for a missing row."""
        return design.project(block["coefficients"], work, "density")

    def statistics(self, posterior: np.ndarray, design: Design, work: Workspace) -> Arrays:
        """For the block last given to `log_density`: at least `sums` (patterns, outputs, features, lanes)."""
        return {"sums": design.accumulate(posterior, work)}

    @abstractmethod
    def estimate(self, models: Population, sums: np.ndarray, design: Design) -> Arrays:
        """The parameters that best fit weighted sums of the features."""

    def maximise(self, models: Population, stats: Arrays, design: Design) -> Arrays:
        """The M-step."""
        return self.estimate(models, stats["sums"], design)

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
    def n_parameters(self, models: Population) -> int:
        """Free parameters of one model's emissions."""

    @abstractmethod
    def moments(self, model: Population) -> tuple[np.ndarray, np.ndarray]:
        """One model's means (states, columns) and covariances (states, columns, columns), at regressors of zero."""

    @abstractmethod
    def sample(self, model: Population, states: np.ndarray, rng: np.random.Generator) -> Draws:
        """Observations (rows, columns) from `states` at regressors of zero, and the components they came from."""


def draw(probabilities: np.ndarray, states: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each of `states`, an outcome from its row of probabilities."""
    outcomes = np.empty(len(states), dtype=int)
    for state, row in enumerate(probabilities):
        outcomes[states == state] = rng.choice(len(row), np.count_nonzero(states == state), p=row / row.sum())
    return outcomes
