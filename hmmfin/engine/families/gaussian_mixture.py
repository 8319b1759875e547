"""Gaussian-mixture emissions: several components in each state, and their `weight` (states, components)."""

from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np

from hmmfin.engine.design import Design
from hmmfin.engine.families.base import FEWEST_EVENTS, Draws, Quantity, Specification, draw
from hmmfin.engine.families.gaussian import Components, Gaussian
from hmmfin.engine.logits import softmax
from hmmfin.engine.population import Population, logarithm
from hmmfin.engine.script import Arrays, Script

_FEWEST_ROWS = 4.0  # that a component must hold


class GaussianMixture(Gaussian):
    title = "Gaussian-mixture"
    ranges = Gaussian.ranges | {"weight": (0, 1)}
    reported: ClassVar[dict[str, Quantity]] = {
        "weight": Quantity("component {component}: weight", "probability"),
        "component_coefficient": Quantity("component {component}: {term} for {column}", "any"),
        "component_volatility": Quantity("component {component}: volatility of {column}", "positive"),
        "component_correlation": Quantity("component {component}: correlation of {column} and {other}", "correlation"),
    }
    positive = ("weight",)
    has_components = True
    hmmlearn_class = "GMMHMM"
    _tied_axis = 2  # as in hmmlearn, a state's components share a covariance

    @classmethod
    def build(cls, wanted: Specification) -> Self:
        if wanted.restrictions and wanted.restrictions.memory:
            raise ValueError("ar_form='mean-adjusted' needs emission='gaussian' or 'student', not 'mixture'.")
        return super().build(wanted)

    def blank(self, count: int, n_states: int, n_components: int) -> Arrays:
        weight = np.full((count, n_states, n_components), 1 / n_components)
        return super().blank(count, n_states, n_components) | {"weight": weight}

    def tables(self, models: Population, design: Design, script: Script) -> Arrays:
        tables = super().tables(models, design, script)
        constants = tables["coefficients"][..., 0]
        script.do(np.add, constants, script.keep(logarithm, models.weight).reshape(len(models), 1, -1), constants)
        return tables | {"weight": models.weight}

    def log_density(self, block: Arrays, design: Design, script: Script) -> np.ndarray:
        count, n_states, n_components = block["weight"].shape
        shares = design.project(block["coefficients"], script, "shares")
        density = script.buffer("density", (count, n_states, shares.shape[2]))
        script.do(softmax(), shares.reshape(count * n_states, n_components, -1), design.n_rows, 0.0, density)
        if len(design.missing_rows):
            script.do(design.blank_missing, density)
        return density

    def statistics(self, posterior: np.ndarray, design: Design, script: Script) -> Arrays:
        shares, rows = script["shares"], design.n_rows
        by_state = shares.reshape(*posterior.shape[:2], -1, posterior.shape[2])[..., :rows]
        script.do(np.multiply, by_state, posterior[:, :, None, :rows], by_state)
        return {"sums": design.accumulate(shares, script)}

    def estimate(
        self, models: Population, sums: np.ndarray, design: Design, into: Population, mass: np.ndarray | None = None
    ) -> None:
        super().estimate(models, sums, design, into)
        into.weight[...] = np.add.reduce(sums[..., 0], 1).reshape(into.weight.shape)
        into.normalise("weight")

    def gradient(self, models: Population, stats: Arrays, design: Design) -> Arrays:
        rows = stats["sums"][..., 0].sum(1).reshape(-1, *models.weight.shape[1:])
        return super().gradient(models, stats, design) | {"weight": rows / np.maximum(models.weight, 1e-300)}

    def repair(self, models: Population) -> None:
        super().repair(models)
        models.normalise("weight")

    def collapsed(self, models: Population, occupancy: np.ndarray) -> np.ndarray:
        thin = models.weight * occupancy[..., None] < _FEWEST_ROWS
        return super().collapsed(models, occupancy) | thin.any(-1)

    def n_parameters(self, n_states: int, n_components: int) -> int:
        return super().n_parameters(n_states, n_components) + n_states * (n_components - 1)

    def moments(self, model: Population) -> tuple[np.ndarray, np.ndarray]:
        weight, centres = model.weight[0, ..., None], model.mean[0, :, :, 0]
        mean = (weight * centres).sum(1)
        apart = centres - mean[:, None]
        return mean, (weight[..., None] * (model.cov[0] + apart[..., None] * apart[..., None, :])).sum(1)

    def sample(self, model: Population, states: np.ndarray, rng: np.random.Generator) -> Draws:
        components = draw(model.weight[0], states, rng)
        deviations = self._deviations(model.cov, states * model.n_components + components, rng)
        return model.mean[0, states, components, 0] + deviations, components

    def components(self, model: Population) -> Components:
        return super().components(model)._replace(weights=model.weight[0])

    def quantities(self, model: Population) -> Arrays:
        by_component = {"component_coefficient": model.mean[0]} | self.spread(model.cov[0], "component_")
        return super().quantities(model) | by_component

    def held(self, model: Population, rows: np.ndarray) -> Arrays:
        at_floor = super().held(model, rows)
        by_component = {f"component_{name}": marked for name, marked in at_floor.items()}
        return at_floor | by_component | {"weight": model.weight[0] * rows < FEWEST_EVENTS}

    def directions(self, model: Population, held: Arrays) -> Iterator[np.ndarray]:
        yield from model.along_simplex("weight", held["weight"])
        yield from super().directions(model, held)

    def to_hmmlearn(self, model: Population) -> dict[str, Any]:
        return super().to_hmmlearn(model) | {"n_mix": model.n_components, "weights_": model.weight[0]}

    @classmethod
    def from_hmmlearn(cls, other: Any) -> Arrays:
        return super().from_hmmlearn(other) | {"weight": np.array(other.weights_, dtype=float)}
