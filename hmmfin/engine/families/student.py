"""Student-t emissions: the Gaussian's parameters, with `cov` as the scale matrix, and one `dof` for all states.

Were each state given its own degrees of freedom, the calm one would get the fattest tails and claim every crash.
"""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from scipy.special import digamma, gammaln, zeta

from hmmfin.engine.blocks import Arrays, Workspace
from hmmfin.engine.compiling import Kernel, kernel
from hmmfin.engine.design import Design
from hmmfin.engine.families.base import Draws, Quantity
from hmmfin.engine.families.gaussian import Components, Gaussian
from hmmfin.engine.lanes import MANY, log, splat, view
from hmmfin.engine.population import Population

DOF_RANGE = 2.1, 500.0  # above 2, so that every state has a variance
_LARGEST_STEP = 0.03  # in 1 / dof


@kernel
def _log_densities(width: int) -> Kernel:
    """From `distances` (squared Mahalanobis / dof), keeping each log(1 + distance) in `logs`."""

    def run(features: Any, runs: Any, levels: Any, powers: Any, distances: Any, logs: Any, density: Any) -> None:
        n, present = density.shape[1], view(features, 1)
        level, kept, out = view(levels, width), view(logs, width), view(density, width)
        # The logarithms go many at a time at any width; buffers have spare room for the last few.
        for cell in range(-(-distances.size // MANY)):
            view(logs, MANY)[cell] = log(1.0 + view(distances, MANY)[cell])
        for stretch in range(len(runs)):
            pattern = runs[stretch, 2]
            power = view(powers, width)[pattern]
            for t in range(runs[stretch, 0], runs[stretch, 1]):
                for j in range(n):
                    out[t * n + j] = (level[pattern * n + j] - power * kept[t * n + j]) * present[t]

    return run


@kernel
def _discount(width: int) -> Kernel:
    """Turn `distances` into posterior / (1 + distance), and sum what the degrees of freedom need."""

    def run(features: Any, runs: Any, posteriors: Any, distances: Any, logs: Any, tails: Any) -> None:
        n, present, out = posteriors.shape[1], view(features, 1), view(tails, width)
        posterior, distance, kept = view(posteriors, width), view(distances, width), view(logs, width)
        for stretch in range(len(runs)):
            for t in range(runs[stretch, 0], runs[stretch, 1]):
                squares = logged = splat(0.0, width)
                first = runs[stretch, 2] * (n + 2)
                for j in range(n):
                    mass, inverse = posterior[t * n + j] * present[t], 1.0 / (1.0 + distance[t * n + j])
                    distance[t * n + j] = mass * inverse
                    out[first + j] += mass
                    logged += mass * kept[t * n + j]
                    squares += mass * inverse * inverse
                out[first + n] += logged
                out[first + n + 1] += squares

    return run


class Student(Gaussian):
    title = "Student-t"
    ranges = Gaussian.ranges | {"dof": (2.000001, 1e6)}
    reported: ClassVar[dict[str, Quantity]] = {"dof": Quantity("degrees of freedom", "dof", shared=True)}
    hmmlearn_class = None

    def blank(self, count: int, n_states: int, n_components: int) -> Arrays:
        return super().blank(count, n_states, n_components) | {"dof": np.full(count, 8.0)}

    def tables(self, models: Population, design: Design) -> Arrays:
        distance, log_det = self._distances(models, design)
        dof, columns = models.dof[:, None, None], self._dimensions(design)[:, 0]
        power = (dof + columns) / 2
        level = gammaln(power) - gammaln(dof / 2) - (columns * np.log(np.pi * dof) + log_det[..., 0]) / 2
        return {"coefficients": distance[:, :, :, 0] / dof[..., None], "levels": level, "powers": power}

    def log_density(self, block: Arrays, design: Design, work: Workspace) -> np.ndarray:
        distances = design.project(block["coefficients"], work, "distances")
        logs, density = work.buffer("logs", *distances.shape), work.buffer("density", *distances.shape)
        run = _log_densities(distances.shape[-1])
        run(design.features, design.runs, block["levels"], block["powers"], distances, logs, density)
        return density

    def statistics(self, posterior: np.ndarray, design: Design, work: Workspace) -> Arrays:
        _, n_states, width = posterior.shape
        tails = work.buffer("tails", design.n_patterns, n_states + 2, width)
        tails.fill(0.0)
        _discount(width)(design.features, design.runs, posterior, work["distances"], work["logs"], tails)
        return {"sums": design.accumulate(work["distances"], work), "tails": tails}

    def _weighted(self, models: Population, stats: Arrays, design: Design) -> tuple[np.ndarray, np.ndarray]:
        """The sums under each row's expected precision, and the plain mass of each state."""
        factor = 1 + self._dimensions(design) / models.dof[:, None, None, None]
        return stats["sums"] * factor, stats["tails"][..., :-2, None]

    def _by_dof(self, models: Population, stats: Arrays, design: Design) -> tuple[np.ndarray, np.ndarray]:
        """The first and second derivatives of the expected log density by the degrees of freedom."""
        dof, columns, tails = models.dof[:, None], self._dimensions(design)[:, 0, 0], stats["tails"]
        rows, logs, squares = tails[..., :-2].sum(-1), tails[..., -2], tails[..., -1]
        inverses, both = stats["sums"][..., 0].sum(-1), dof + columns
        first = rows * (digamma(both / 2) - digamma(dof / 2) + 1) - logs - both / dof * inverses
        second = (
            rows * ((zeta(2, both / 2) - zeta(2, dof / 2)) / 2 + 1 / dof) + (both * squares / dof - 2 * inverses) / dof
        )
        return first.sum(1) / 2, second.sum(1) / 2

    def maximise(self, models: Population, stats: Arrays, design: Design) -> Arrays:
        # Dividing the scatter by the summed precisions (parameter expansion) converges faster than by the mass.
        sums, mass = self._weighted(models, stats, design)
        dof, (first, second) = models.dof, self._by_dof(models, stats, design)
        curvature = np.maximum(-(dof**4) * second - 2 * dof**3 * first, 0.5 * mass.sum((1, 2, 3)))
        return self.estimate(models, sums, design, mass) | {"dof": stepped_dof(dof, first, curvature)}

    def gradient(self, models: Population, stats: Arrays, design: Design) -> Arrays:
        sums, mass = self._weighted(models, stats, design)
        return self._regression_gradient(models, sums, design, mass) | {"dof": self._by_dof(models, stats, design)[0]}

    def repair(self, models: Population) -> None:
        super().repair(models)
        models.dof[...] = np.minimum(np.maximum(models.dof, DOF_RANGE[0]), DOF_RANGE[1])

    def n_parameters(self, models: Population) -> int:
        return super().n_parameters(models) + 1

    def moments(self, model: Population) -> tuple[np.ndarray, np.ndarray]:
        mean, scale = super().moments(model)
        return mean, scale * model.dof[0] / (model.dof[0] - 2)

    def sample(self, model: Population, states: np.ndarray, rng: np.random.Generator) -> Draws:
        spread = np.sqrt(model.dof[0] / rng.chisquare(model.dof[0], (len(states), 1)))
        return model.mean[0, states, 0, 0] + spread * self._deviations(model.cov, states, rng), np.zeros_like(states)

    def components(self, model: Population) -> Components:
        return super().components(model)._replace(dof=float(model.dof[0]))

    def held(self, model: Population, rows: np.ndarray) -> Arrays:
        inside = 1.001 * DOF_RANGE[0] < model.dof[0] < 0.999 * DOF_RANGE[1]
        return super().held(model, rows) | {"dof": np.array(not inside)}

    def directions(self, model: Population, held: Arrays) -> Iterator[np.ndarray]:
        if not held["dof"]:
            yield model.along("dof", (), model.dof[0])
        yield from super().directions(model, held)

    def bend(self, model: Population, directions: Population) -> np.ndarray:
        return 2 * directions.dof / model.dof  # in 1 / dof, the likelihood stays concave as the tails thin


def stepped_dof(dof: np.ndarray, slope: np.ndarray, curvature: np.ndarray) -> np.ndarray:
    """After a Newton step in 1 / dof, where the likelihood is nearly quadratic. `slope` is its derivative by dof."""
    step = np.minimum(np.maximum(-(dof**2) * slope / (curvature + 1e-9), -_LARGEST_STEP), 2 * _LARGEST_STEP)
    return 1 / np.minimum(np.maximum(1 / dof + step, 1 / DOF_RANGE[1]), 1 / DOF_RANGE[0])
