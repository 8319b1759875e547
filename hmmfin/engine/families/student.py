"""Student-t emissions: the Gaussian's parameters, with `cov` as the scale matrix, and one `dof` for all states.

Were each state given its own degrees of freedom, the calm one would get the fattest tails and claim every crash.
"""

import math
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from hmmfin.engine.compiling import Kernel, kernel, subroutine
from hmmfin.engine.design import Design
from hmmfin.engine.families.base import Draws, Quantity
from hmmfin.engine.families.gaussian import Components, Gaussian
from hmmfin.engine.lanes import MANY, lane_sum, log, splat, store, view, windows, within
from hmmfin.engine.population import Population
from hmmfin.engine.quadratic import quadratic_forms
from hmmfin.engine.script import Arrays, Script

DOF_RANGE = 2.1, 500.0  # above 2, so that every state has a variance
_LARGEST_STEP = 0.03  # in 1 / dof


@kernel
def _tables() -> Kernel:
    """Turn a Gaussian's `forms` and `peaks` into a Student-t's, which give distance / dof; and fill `powers`."""

    def run(values: Any, column: int, dimensions: Any, forms: Any, peaks: Any, powers: Any) -> None:
        for model in range(len(values)):
            half = values[model, column] / 2
            for pattern in range(len(dimensions)):
                power = powers[model, pattern] = half + dimensions[pattern] / 2
                level = math.lgamma(power) - math.lgamma(half) - (power - half) * math.log(half)
                for state in range(forms.shape[2]):
                    forms[model, pattern, state, 0] -= peaks[model, pattern, state]
                    peaks[model, pattern, state] += level
                    for feature in range(forms.shape[3]):
                        forms[model, pattern, state, feature] /= -half

    return run


@kernel
def _log_densities() -> Kernel:
    """From `distances` (squared Mahalanobis / dof), keeping each log(1 + distance) in `logs`."""

    def run(features: Any, runs: Any, levels: Any, powers: Any, distances: Any, logs: Any, density: Any) -> None:
        (count, n, stride), present = density.shape, windows(features, MANY)
        for model in range(count):
            for j in range(n):
                line = (model * n + j) * stride
                for stretch in range(len(runs)):
                    # The last rows may run past their stretch: the next stretch overwrites those.
                    pattern = model * powers.shape[1] + runs[stretch, 2]
                    level, power = view(levels, 1)[pattern * n + j], view(powers, 1)[pattern]
                    for t in range(runs[stretch, 0], runs[stretch, 1], MANY):
                        windows(logs, MANY)[line + t] = logged = log(1.0 + windows(distances, MANY)[line + t])
                        windows(density, MANY)[line + t] = (level - power * logged) * present[t]

    return run


@kernel
def _discount() -> Kernel:
    """Turn the `posterior` into itself / (1 + distance), and fill `tails` with what the degrees of freedom need."""

    def run(features: Any, runs: Any, posterior: Any, distances: Any, logs: Any, tails: Any) -> None:
        (count, n, stride), present, out = posterior.shape, windows(features, MANY), view(tails, 1)
        for cell in range(tails.size):
            out[cell] = 0.0
        for model in range(count):
            for j in range(n):
                line = (model * n + j) * stride
                for stretch in range(len(runs)):
                    rows = logged = squares = splat(0.0, MANY)
                    for t in range(runs[stretch, 0], runs[stretch, 1], MANY):
                        left = runs[stretch, 1] - t
                        mass = within(0, left, windows(posterior, MANY)[line + t] * present[t], 0.0)
                        inverse = within(0, left, 1.0 / (1.0 + windows(distances, MANY)[line + t]), 0.0)
                        store(posterior, line + t, 0, left, mass * inverse)
                        rows += mass
                        logged += mass * within(0, left, windows(logs, MANY)[line + t], 0.0)
                        squares += mass * inverse * inverse
                    first = (model * tails.shape[1] + runs[stretch, 2]) * (n + 2)
                    out[first + j] += lane_sum(rows)
                    out[first + n] += lane_sum(logged)
                    out[first + n + 1] += lane_sum(squares)

    return run


@subroutine
def _polygammas(x: float) -> tuple[float, float]:
    """The digamma and trigamma functions, which SciPy cannot give to a kernel, by recurrence and Stirling's series."""
    digamma = trigamma = 0.0
    while x < 16:
        digamma, trigamma, x = digamma - 1 / x, trigamma + 1 / (x * x), x + 1
    s = 1 / (x * x)
    digamma += math.log(x) - 0.5 / x - s * (1 / 12 - s * (1 / 120 - s * (1 / 252 - s / 240)))
    trigamma += s / 2 + (1 + s * (1 / 6 - s * (1 / 30 - s * (1 / 42 - s / 30)))) / x
    return digamma, trigamma


@kernel
def _weigh() -> Kernel:
    """Put `sums` under each row's expected precision, and find the expected log density's derivatives.

    `slopes` gets the first by dof, and `curvatures` minus the second by 1 / dof, kept away from zero.
    """

    def run(values: Any, column: int, dimensions: Any, tails: Any, sums: Any, slopes: Any, curvatures: Any) -> None:
        n = sums.shape[2]
        for model in range(len(sums)):  # or one model's sequences
            dof, first, second, all_rows = values[model % len(values), column], 0.0, 0.0, 0.0
            for pattern in range(len(dimensions)):
                both, rows, inverses = dof + dimensions[pattern], 0.0, 0.0
                for state in range(n):
                    rows += tails[model, pattern, state]
                    inverses += sums[model, pattern, state, 0]
                    for feature in range(sums.shape[3]):
                        sums[model, pattern, state, feature] *= both / dof
                logs, squares = tails[model, pattern, n], tails[model, pattern, n + 1]
                upper, lower = _polygammas(both / 2), _polygammas(dof / 2)
                first += (rows * (upper[0] - lower[0] + 1) - logs - both / dof * inverses) / 2
                second += (
                    rows * ((upper[1] - lower[1]) / 2 + 1 / dof) + (both * squares / dof - 2 * inverses) / dof
                ) / 2
                all_rows += rows
            curvature = -dof * dof * dof * (dof * second + 2 * first)
            slopes[model], curvatures[model] = first, curvature if curvature > all_rows / 2 else all_rows / 2

    return run


class Student(Gaussian):
    title = "Student-t"
    ranges = Gaussian.ranges | {"dof": (2.000001, 1e6)}
    reported: ClassVar[dict[str, Quantity]] = {"dof": Quantity("degrees of freedom", "dof", shared=True)}
    hmmlearn_class = None

    def blank(self, count: int, n_states: int, n_components: int) -> Arrays:
        return super().blank(count, n_states, n_components) | {"dof": np.full(count, 8.0)}

    def tables(self, models: Population, design: Design, script: Script) -> Arrays:
        forms, peaks = quadratic_forms(models, design.observed, self._pairs, script)
        powers = np.empty(peaks.shape[:2])
        script.do(_tables(), models.values, models.column("dof"), self._dimensions(design), forms, peaks, powers)
        return {"coefficients": forms, "levels": peaks, "powers": powers}

    def _dimensions(self, design: Design) -> np.ndarray:
        """The number of columns that each pattern has."""
        return np.array([len(self.floor)]) if design.observed is None else design.observed.sum(1)

    def log_density(self, block: Arrays, design: Design, script: Script) -> np.ndarray:
        distances = design.project(block["coefficients"], script, "distances")
        logs, density = script.buffer("logs", distances.shape), script.buffer("density", distances.shape)
        tables = block["levels"], block["powers"]
        script.do(_log_densities(), design.features, design.runs, *tables, distances, logs, density)
        return density

    def statistics(self, posterior: np.ndarray, design: Design, script: Script) -> Arrays:
        tails = np.empty((len(posterior), design.n_patterns, posterior.shape[1] + 2))
        script.do(_discount(), design.features, design.runs, posterior, script["distances"], script["logs"], tails)
        return {"sums": design.accumulate(posterior, script), "tails": tails}

    def rows(self, stats: Arrays) -> np.ndarray:
        return stats["tails"][..., :-2]

    def _weighted(self, models: Population, stats: Arrays, design: Design) -> tuple[np.ndarray, ...]:
        """What `_weigh` finds, with the plain mass of each state after the sums."""
        sums, tails = np.ascontiguousarray(stats["sums"]), np.ascontiguousarray(stats["tails"])
        slopes, curvatures = np.empty(len(sums)), np.empty(len(sums))
        _weigh()(models.values, models.column("dof"), self._dimensions(design), tails, sums, slopes, curvatures)
        return sums, self.rows(stats)[..., None], slopes, curvatures

    def maximise(self, models: Population, stats: Arrays, design: Design, into: Population) -> None:
        # Dividing the scatter by the summed precisions (parameter expansion) converges faster than by the mass.
        sums, mass, slopes, curvatures = self._weighted(models, stats, design)
        self.estimate(models, sums, design, into, mass)
        step_dof(models, slopes, curvatures, into)

    def gradient(self, models: Population, stats: Arrays, design: Design) -> Arrays:
        sums, mass, slopes, _ = self._weighted(models, stats, design)
        return self._regression_gradient(models, sums, design, mass) | {"dof": slopes}

    def repair(self, models: Population) -> None:
        super().repair(models)
        models.dof[...] = np.minimum(np.maximum(models.dof, DOF_RANGE[0]), DOF_RANGE[1])

    def n_parameters(self, n_states: int, n_components: int) -> int:
        return super().n_parameters(n_states, n_components) + 1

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


def step_dof(models: Population, slope: np.ndarray, curvature: np.ndarray, into: Population) -> None:
    """Take a Newton step in 1 / dof, where the likelihood is nearly quadratic. `slope` is its derivative by dof."""
    _step_dof()(models.values, models.column("dof"), slope, curvature, into.values)


@kernel
def _step_dof() -> Kernel:
    lowest, highest = 1 / DOF_RANGE[1], 1 / DOF_RANGE[0]

    def run(values: Any, column: int, slopes: Any, curvatures: Any, stepped: Any) -> None:
        for model in range(len(values)):
            dof = values[model, column]
            step = -dof * dof * slopes[model] / (curvatures[model] + 1e-9)
            inverse = 1 / dof + min(max(step, -_LARGEST_STEP), 2 * _LARGEST_STEP)
            stepped[model, column] = 1 / min(max(inverse, lowest), highest)

    return run
