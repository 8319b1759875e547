"""Azzalini's skewed Student-t, for one column: the Student's parameters, and each state's `skew`.

A value is `location + sqrt(cov) * (skew * |u| + e) / sqrt(w)`, where u and e are standard normal and w is chi-squared
over its degrees of freedom. Given the lean `|u| / sqrt(w)` it is a Student-t, so EM is a regression on the lean, and
a forecast is a mixture of Student-t densities. With a negative skew, falls are larger than rises.
"""

from collections.abc import Iterator
from typing import Self

import numpy as np
from scipy import special

from hmmfin.engine.design import Design
from hmmfin.engine.families.base import Draws, Quantity, Specification
from hmmfin.engine.families.gaussian import Components
from hmmfin.engine.families.student import Student, step_dof
from hmmfin.engine.population import Population
from hmmfin.engine.script import Arrays, Script
from hmmfin.engine.student_t import student_logpdf, student_pdf_and_cdf

LARGEST_SKEW = 8.0  # past it the density hardly changes, and the likelihood can rise for ever
_DOF_CURVATURE = 2.5  # a row's information on 1 / dof, which runs from 1 to 3.5 over the whole range
_DOF_STEP = 1e-6  # relative, for the one derivative that has no closed form
_NEGLECTED_LEAN = 1e-8  # the probability past a forecast's last component


class SkewedStudent(Student):
    title = "skewed Student-t"
    ranges = Student.ranges | {"skew": (-LARGEST_SKEW, LARGEST_SKEW)}
    reported = Student.reported | {"skew": Quantity("skew", "any")}

    @classmethod
    def build(cls, wanted: Specification) -> Self:
        if wanted.n_columns > 1:
            raise ValueError(f"emission='skew-t' takes one column, not {wanted.n_columns}. Use 'student' or 'mixture'.")
        if wanted.restrictions and wanted.restrictions.memory:
            raise ValueError("ar_form='mean-adjusted' needs emission='gaussian' or 'student', not 'skew-t'.")
        return super().build(wanted)

    def blank(self, count: int, n_states: int, n_components: int) -> Arrays:
        return super().blank(count, n_states, n_components) | {"skew": np.zeros((count, n_states))}

    def tables(self, models: Population, design: Design, script: Script) -> Arrays:
        shape = script.keep(_shape, models)
        return {"coefficients": script.keep(self._standardising, models, shape[0]), "shape": shape.swapaxes(0, 1)}

    def _standardising(self, models: Population, scale: np.ndarray) -> np.ndarray:
        coefficients = np.zeros((*models.skew.shape, self.n_features))  # the first features are 1, regressors and value
        coefficients[..., : 1 + self.n_regressors] = -models.mean[:, :, 0, :, 0]
        coefficients[..., 1 + self.n_regressors] = 1.0
        return (coefficients / scale)[:, None]

    def log_density(self, block: Arrays, design: Design, script: Script) -> np.ndarray:
        standard, shape = design.project(block["coefficients"], script, "standard"), block["shape"].swapaxes(0, 1)
        script.do(np.copyto, script.buffer("shape", shape.shape), shape)
        z, density = standard[..., : design.n_rows], script.buffer("density", standard.shape)
        script.do(_log_density, z, shape, script.buffer("tilt", z.shape), density[..., : design.n_rows])
        script.do(design.blank_missing, density)
        return density

    def statistics(self, posterior: np.ndarray, design: Design, script: Script) -> Arrays:
        """Sums under the expected w and w x lean, and `totals` of the rows, of w x lean² and of the score by dof."""
        rows, expected = np.s_[..., : design.n_rows], script.buffer("expected", (4, *posterior.shape))
        script.do(_expect, script["standard"][rows], script["shape"], script["tilt"], posterior[rows], expected[rows])
        sums, leans, *totals = (
            design.accumulate(weights, script) for weights in (*expected[:2], posterior, *expected[2:])
        )
        return {"sums": sums, "leans": leans, "totals": script.keep(np.stack, [one[..., 0] for one in totals], 2)}

    def rows(self, stats: Arrays) -> np.ndarray:
        return stats["totals"][:, :, 0]

    def maximise(self, models: Population, stats: Arrays, design: Design, into: Population) -> None:
        rows, squares, by_dof = np.moveaxis(stats["totals"][:, 0], 1, 0)
        squares, mass = squares + 1e-100, rows[..., None] + 1e-100
        leans = stats["leans"][:, 0, :, self._feature_of[0]].transpose(1, 2, 0)
        # With the lean's part taken out of the cross products, the rest is the usual regression.
        explained = leans[..., None] * leans[..., None, :] / squares[..., None, None]
        products = np.ascontiguousarray(self._products(models, stats["sums"], design, None) - explained[:, :, None])
        weight = self._regress(models, products, into)
        into.cov[..., 0, 0] *= weight / mass
        self._constrain(into.cov, mass)
        slope = (leans[..., -1] - (leans[..., :-1] * into.mean[:, :, 0, :, 0]).sum(-1)) / squares
        into.skew[...] = np.clip(slope / np.sqrt(into.cov[:, :, 0, 0, 0]), -LARGEST_SKEW, LARGEST_SKEW)
        step_dof(models, by_dof.sum(1), _DOF_CURVATURE * rows.sum(1), into)

    def gradient(self, models: Population, stats: Arrays, design: Design) -> Arrays:
        rows, squares, by_dof = np.moveaxis(stats["totals"][:, 0], 1, 0)
        leans = stats["leans"][:, 0, :, self._feature_of[0]].transpose(1, 2, 0)
        found = self._regression_gradient(models, stats["sums"], design, rows[:, None, :, None])
        root = np.sqrt(models.cov[:, :, 0, 0, 0])
        with_residual = (leans[..., -1] - (leans[..., :-1] * models.mean[:, :, 0, :, 0]).sum(-1)) / root
        found["mean"][:, :, 0, :, 0] -= (models.skew / root)[..., None] * leans[..., :-1]
        found["cov"][:, :, 0, 0, 0] -= models.skew * with_residual / (2 * root**2)
        return found | {"skew": with_residual - models.skew * squares, "dof": by_dof.sum(1)}

    def repair(self, models: Population) -> None:
        super().repair(models)
        np.clip(models.skew, -LARGEST_SKEW, LARGEST_SKEW, out=models.skew)

    def nudge(self, model: Population, state: int, noise: np.ndarray) -> None:
        super().nudge(model, state, noise)
        model.skew[0, state] += 0.5 * noise[-2]

    def n_parameters(self, n_states: int, n_components: int) -> int:
        return super().n_parameters(n_states, n_components) + n_states

    def moments(self, model: Population) -> tuple[np.ndarray, np.ndarray]:
        (location, cov), dof, skew = super().moments(model), model.dof[0], model.skew[0, :, None]
        mean_lean = np.sqrt(dof) * special.beta((dof - 1) / 2, 0.5) / np.pi
        shift = skew * np.sqrt(model.cov[0, :, 0, 0]) * mean_lean
        return location + shift, cov * (1 + skew[..., None] ** 2) - shift[..., None] ** 2

    def sample(self, model: Population, states: np.ndarray, rng: np.random.Generator) -> Draws:
        noise = model.skew[0, states] * np.abs(rng.standard_normal(len(states))) + rng.standard_normal(len(states))
        variance = model.cov[0, states, 0, 0, 0] * model.dof[0] / rng.chisquare(model.dof[0], len(states))
        return model.mean[0, states, 0, 0] + (noise * np.sqrt(variance))[:, None], np.zeros_like(states)

    def components(self, model: Population) -> Components:
        """A Student-t at each node of a quadrature over the lean. More skew makes them narrower, so it takes more."""
        dof, skew, cov = float(model.dof[0]), model.skew[0], model.cov[0]
        nodes, weights = special.roots_legendre(int((1 + 2 / dof) * (12 + 5 * np.abs(skew).max())))
        lean = np.sinh((nodes + 1) / 2 * np.arcsinh(-special.stdtrit(dof, _NEGLECTED_LEAN)))
        weights = weights * np.exp(student_logpdf(lean**2, dof)) * np.sqrt(1 + lean**2)
        weights /= weights.sum()
        # The last node carries the variance of the tail beyond it.
        lean[-1] = np.sqrt(max(lean[-1] ** 2 + (dof / (dof - 2) - weights @ lean**2) / weights[-1], lean[-2] ** 2))
        mean = model.mean[0].repeat(len(lean), axis=1)
        mean[:, :, 0, 0] += np.outer(skew * np.sqrt(cov[:, 0, 0, 0]), lean)
        scale = cov * ((dof + lean**2) / (dof + 1))[:, None, None]
        return Components(np.tile(weights, (len(skew), 1)), mean, scale, dof + 1)

    def held(self, model: Population, rows: np.ndarray) -> Arrays:
        return super().held(model, rows) | {"skew": np.abs(model.skew[0]) > 0.999 * LARGEST_SKEW}

    def directions(self, model: Population, held: Arrays) -> Iterator[np.ndarray]:
        yield from super().directions(model, held)
        yield from (model.along("skew", state, 1.0) for state in np.flatnonzero(~held["skew"]))


def _shape(models: Population) -> np.ndarray:
    """(3, models, states, 1): the scale, the skew and the degrees of freedom."""
    scale = np.sqrt(models.cov[:, :, 0, 0, 0] * (1 + models.skew**2))
    return np.array(np.broadcast_arrays(scale, models.skew, models.dof[:, None]))[..., None]


def _log_density(z: np.ndarray, shape: np.ndarray, tilt: np.ndarray, density: np.ndarray) -> None:
    """Fill `tilt` and `density`, from the standardised rows."""
    scale, skew, dof = shape
    tilt[...] = _log_tilt(z, skew, dof)
    density[...] = np.log(2 / scale) + student_logpdf(z * z, dof) + tilt


def _expect(z: np.ndarray, shape: np.ndarray, tilt: np.ndarray, posterior: np.ndarray, expected: np.ndarray) -> None:
    """Fill `expected` with the posterior times each row's w, w x lean, w x lean² and score by dof."""
    _, skew, dof = shape
    precision = (dof + 1) / (dof + z * z)
    reach = skew * z * np.sqrt(precision)
    hazard = np.exp(student_logpdf(reach * reach, dof + 1) - tilt)
    weight = precision * (1 + reach * hazard / (dof + 1))
    spread = 1 / np.sqrt(1 + skew**2)
    centre = skew * spread * z
    lean = weight * centre + spread * hazard * np.sqrt(precision)

    by_dof = special.digamma((dof + 1) / 2) - special.digamma(dof / 2) + 1 - precision - np.log1p(z * z / dof)
    by_dof = by_dof / 2 + (_log_tilt(z, skew, dof * (1 + _DOF_STEP)) - tilt) / (dof * _DOF_STEP)
    np.multiply([weight, lean, centre * lean + spread**2, by_dof], posterior, out=expected)


def _log_tilt(z: np.ndarray, skew: np.ndarray, dof: np.ndarray) -> np.ndarray:
    """The log of half the factor by which the skew multiplies the Student's density."""
    _, half = student_pdf_and_cdf(skew * z * np.sqrt((dof + 1) / (dof + z * z)), dof + 1)
    return np.log(np.maximum(half, 1e-300))
