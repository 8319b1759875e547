"""Categorical emissions: one column of symbols 0, 1, ..., with probabilities `symbols` (states, symbols)."""

from dataclasses import dataclass

import numpy as np

from hmmfin.engine.blocks import Arrays
from hmmfin.engine.design import TILE, Design, blank_features
from hmmfin.engine.families.base import Draws, Family, draw
from hmmfin.engine.population import Population, logarithm, normalised
from hmmfin.engine.sequences import Sequences


@dataclass(frozen=True)
class Categorical(Family):
    """`pseudo_count` is added to every symbol's count in every state, so that none is impossible."""

    n_symbols: int
    pseudo_count: float = 0.1

    def encode(self, data: Sequences) -> Design:
        symbols = data.values[:, 0]
        features = blank_features(1, len(symbols))
        features[0, :-TILE] = ~np.isnan(symbols)
        return Design.of(features, np.nan_to_num(symbols).astype(np.int64), self.n_symbols)

    def blank(self, count: int, n_states: int, n_components: int) -> Arrays:
        return {"symbols": np.full((count, n_states, self.n_symbols), 1 / self.n_symbols)}

    def tables(self, models: Population, design: Design) -> Arrays:
        return {"coefficients": logarithm(models.symbols).mT[..., None]}

    def estimate(self, models: Population, sums: np.ndarray, design: Design) -> Arrays:
        return {"symbols": normalised(sums[..., 0].mT + self.pseudo_count)}

    def gradient(self, models: Population, stats: Arrays, design: Design) -> Arrays:
        return {"symbols": stats["sums"][..., 0].mT / np.maximum(models.symbols, 1e-300)}

    def repair(self, models: Population) -> None:
        models.symbols[...] = normalised(models.symbols)

    def log_prior(self, models: Population) -> np.ndarray:
        return self.pseudo_count * logarithm(models.symbols * self.n_symbols).sum((1, 2))

    def nudge(self, model: Population, state: int, noise: np.ndarray) -> None:
        model.symbols[0, state] *= np.exp(0.5 * noise[: self.n_symbols])

    def n_parameters(self, models: Population) -> int:
        return models.n_states * (self.n_symbols - 1)

    def moments(self, model: Population) -> tuple[np.ndarray, np.ndarray]:
        codes = np.arange(self.n_symbols)
        mean = model.symbols[0] @ codes
        return mean[:, None], (model.symbols[0] * (codes - mean[:, None]) ** 2).sum(1)[:, None, None]

    def sample(self, model: Population, states: np.ndarray, rng: np.random.Generator) -> Draws:
        return draw(model.symbols[0], states, rng)[:, None], np.zeros_like(states)
