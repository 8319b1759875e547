"""Categorical emissions: one column of symbols 0, 1, ..., with probabilities `symbols` (states, symbols)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from hmmfin.engine.design import Design, blank_features
from hmmfin.engine.families.base import FEWEST_EVENTS, Discrete, Draws, Quantity, Ranges, Specification, draw
from hmmfin.engine.population import Population, logarithm
from hmmfin.engine.script import Arrays, Script
from hmmfin.engine.sequences import Sequences


@dataclass(frozen=True)
class Categorical(Discrete):
    """`pseudo_count` is added to every symbol's count in every state, so that none is impossible."""

    n_symbols: int
    pseudo_count: float = 0.1

    title = "categorical"
    support = "symbols"
    ranges: ClassVar[Ranges] = {"symbols": (0, 1)}
    reported: ClassVar[dict[str, Quantity]] = {
        "symbols": Quantity("probability of {symbol}", "probability", summary="P({symbol})")
    }
    positive = ("symbols",)
    hmmlearn_class = "CategoricalHMM"

    @classmethod
    def build(cls, wanted: Specification) -> Self:
        return cls(wanted.n_symbols)

    def encode(self, data: Sequences) -> Design:
        symbols = data.values[:, 0]
        features = blank_features(1, len(symbols))
        features[0, : len(symbols)] = ~np.isnan(symbols)
        return Design.of(features, len(symbols), np.nan_to_num(symbols).astype(np.int64), self.n_symbols)

    def blank(self, count: int, n_states: int, n_components: int) -> Arrays:
        return {"symbols": np.full((count, n_states, self.n_symbols), 1 / self.n_symbols)}

    def tables(self, models: Population, design: Design, script: Script) -> Arrays:
        return {"coefficients": script.keep(logarithm, models.symbols.mT[..., None])}

    def estimate(self, models: Population, sums: np.ndarray, design: Design, into: Population) -> None:
        into.symbols[...] = sums[..., 0].mT + self.pseudo_count
        into.normalise("symbols")

    def gradient(self, models: Population, stats: Arrays, design: Design) -> Arrays:
        return {"symbols": stats["sums"][..., 0].mT / np.maximum(models.symbols, 1e-300)}

    def repair(self, models: Population) -> None:
        models.normalise("symbols")

    def log_prior(self, models: Population) -> np.ndarray:
        return self.pseudo_count * logarithm(models.symbols * self.n_symbols).sum((1, 2))

    def nudge(self, model: Population, state: int, noise: np.ndarray) -> None:
        model.symbols[0, state] *= np.exp(0.5 * noise[: self.n_symbols])

    def n_parameters(self, n_states: int, n_components: int) -> int:
        return n_states * (self.n_symbols - 1)

    def moments(self, model: Population) -> tuple[np.ndarray, np.ndarray]:
        codes = np.arange(self.n_symbols)
        mean = model.symbols[0] @ codes
        return mean[:, None], (model.symbols[0] * (codes - mean[:, None]) ** 2).sum(1)[:, None, None]

    def sample(self, model: Population, states: np.ndarray, rng: np.random.Generator) -> Draws:
        return draw(model.symbols[0], states, rng)[:, None], np.zeros_like(states)

    def steps(self, model: Population, column: int, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        chances = model.symbols[0].T
        under, over = chances.cumsum(0) - chances, chances[::-1].cumsum(0)[::-1] - chances
        return under[values], chances[values], over[values]

    def outcomes(self, model: Population, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.arange(self.n_symbols), model.symbols[0]

    def held(self, model: Population, rows: np.ndarray) -> Arrays:
        return {"symbols": model.symbols[0] * rows < FEWEST_EVENTS}

    def directions(self, model: Population, held: Arrays) -> Iterator[np.ndarray]:
        return model.along_simplex("symbols", held["symbols"])

    def to_hmmlearn(self, model: Population) -> dict[str, Any]:
        return {"emissionprob_": model.symbols[0], "n_features": self.n_symbols}

    @classmethod
    def from_hmmlearn(cls, other: Any) -> Arrays:
        return {"symbols": np.array(other.emissionprob_, dtype=float)}
