"""Poisson emissions: columns of counts, independent within a state, with means `rate` (states, columns)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import gammaln

from hmmfin.engine.design import Design, blank_features
from hmmfin.engine.families.base import FEWEST_EVENTS, Discrete, Draws, Quantity, Ranges, Specification
from hmmfin.engine.population import Population
from hmmfin.engine.script import Arrays, Script
from hmmfin.engine.sequences import Sequences

SMALLEST_RATE = 1e-8


@dataclass(frozen=True)
class Poisson(Discrete):
    n_columns: int

    title = "Poisson"
    support = "counts"
    ranges: ClassVar[Ranges] = {"rate": (0, 1e15)}
    reported: ClassVar[dict[str, Quantity]] = {
        "rate": Quantity("rate of {column}", "positive", summary="rate of {column}")
    }
    positive = ("rate",)
    hmmlearn_class = "PoissonHMM"

    @classmethod
    def build(cls, wanted: Specification) -> Self:
        return cls(wanted.n_columns)

    def encode(self, data: Sequences) -> Design:
        present, counts = ~np.isnan(data.values.T), np.nan_to_num(data.values.T)
        rows = len(data.values)
        features = blank_features(2 + 2 * self.n_columns, rows)
        features[:, :rows] = [present.any(0), gammaln(counts + 1).sum(0), *present, *counts]
        return Design.of(features, rows)

    def blank(self, count: int, n_states: int, n_components: int) -> Arrays:
        return {"rate": np.ones((count, n_states, self.n_columns))}

    def tables(self, models: Population, design: Design, script: Script) -> Arrays:
        return {"coefficients": script.keep(_coefficients, models.rate)}

    def estimate(self, models: Population, sums: np.ndarray, design: Design, into: Population) -> None:
        rows, counts = np.split(sums[:, 0, :, 2:], 2, axis=-1)
        into.rate[...] = np.maximum(counts / (rows + 1e-100), SMALLEST_RATE)

    def gradient(self, models: Population, stats: Arrays, design: Design) -> Arrays:
        rows, counts = np.split(stats["sums"][:, 0, :, 2:], 2, axis=-1)
        return {"rate": counts / np.maximum(models.rate, 1e-300) - rows}

    def repair(self, models: Population) -> None:
        models.rate[...] = np.maximum(models.rate, SMALLEST_RATE)

    def nudge(self, model: Population, state: int, noise: np.ndarray) -> None:
        rate = model.rate[0, state]
        rate *= np.exp(0.5 * noise[: self.n_columns] / np.sqrt(1 + rate))

    def n_parameters(self, n_states: int, n_components: int) -> int:
        return n_states * self.n_columns

    def moments(self, model: Population) -> tuple[np.ndarray, np.ndarray]:
        return model.rate[0], model.rate[0, ..., None] * np.eye(self.n_columns)

    def sample(self, model: Population, states: np.ndarray, rng: np.random.Generator) -> Draws:
        return rng.poisson(model.rate[0, states]), np.zeros_like(states)

    def steps(self, model: Population, column: int, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        from scipy.stats import poisson

        counts, rates = values[:, None], model.rate[0, :, column]
        return poisson.cdf(counts - 1, rates), poisson.pmf(counts, rates), poisson.sf(counts, rates)

    def outcomes(self, model: Population, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        from scipy.stats import poisson

        rates = model.rate[0] @ columns
        counts = np.arange(int(poisson.ppf(1e-12, rates.min())), int(poisson.isf(1e-12, rates.max())) + 1)
        return counts, poisson.pmf(counts, rates[:, None])

    def held(self, model: Population, rows: np.ndarray) -> Arrays:
        return {"rate": model.rate[0] * rows < FEWEST_EVENTS}

    def directions(self, model: Population, held: Arrays) -> Iterator[np.ndarray]:
        return (model.along("rate", tuple(at), model.rate[0, *at]) for at in np.argwhere(~held["rate"]))

    def to_hmmlearn(self, model: Population) -> dict[str, Any]:
        return {"lambdas_": model.rate[0], "n_features": self.n_columns}

    @classmethod
    def from_hmmlearn(cls, other: Any) -> Arrays:
        return {"rate": np.array(other.lambdas_, dtype=float)}


def _coefficients(rate: np.ndarray) -> np.ndarray:
    rate = np.maximum(rate, 1e-300)
    constants = np.broadcast_to([0.0, -1.0], (*rate.shape[:2], 2))
    return np.concatenate([constants, -rate, np.log(rate)], axis=-1)[:, None]
