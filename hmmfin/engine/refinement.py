"""hmmlearn's Baum-Welch, on any emission family."""

from typing import Any

import numpy as np
from hmmlearn.base import BaseHMM, ConvergenceMonitor

from hmmfin.engine.em import Ascent, EMResult
from hmmfin.engine.population import Population
from hmmfin.engine.problem import Problem, needs_logs
from hmmfin.engine.script import Script


class _Monitor(ConvergenceMonitor):
    """Stops hmmlearn's loop when the ascent has ended."""

    def __init__(self, ascent: Ascent, n_iter: int, tol: float) -> None:
        super().__init__(tol, n_iter, verbose=False)
        self.ascent = ascent

    def report(self, log_prob: float) -> None:
        """Record without logging a fall: a leap that fails causes one, and is taken back."""
        self.history.append(log_prob)
        self.iter += 1

    @property
    def converged(self) -> bool:
        return self.ascent.points is None


class FamilyHMM(BaseHMM):
    """hmmlearn runs the loop and the forward and backward passes, at the points that an `Ascent` names.

    Its `X` is row numbers, and its emission hooks call the family.
    """

    def __init__(self, problem: Problem, model: Population, n_iter: int, tol: float) -> None:
        implementation = "log" if needs_logs(model) else "scaling"
        super().__init__(model.n_states, n_iter=n_iter, tol=tol, init_params="", implementation=implementation)
        self.problem, self.ascent = problem, Ascent(problem, model, n_iter, tol)
        self.monitor_ = _Monitor(self.ascent, n_iter, tol)
        self._move_to(model)

    def _move_to(self, model: Population) -> None:
        self.model, self.startprob_, self.transmat_ = model, model.start[0], model.trans[0]

    def _init(self, X: np.ndarray, lengths: Any = None) -> None:
        self.n_features = 1

    def _check(self) -> None:
        """The engine's models are always normalised."""

    def _estep_begin(self) -> None:
        self._script = Script()
        self._lattice, self._shift = self.problem.log_densities(self.model, self._script), 0.0
        if self.implementation == "scaling":  # unshifted, an outlier's densities would all underflow
            shift = np.maximum.reduce(list(self._lattice.T))
            self._lattice, self._shift = np.exp(np.maximum(self._lattice - shift[:, None], -300)), shift.sum()
        self._posterior = np.zeros((1, self.n_components, self.problem.design.features.shape[1]))

    def _compute_log_likelihood(self, X: np.ndarray) -> np.ndarray:
        return self._lattice[X[0, 0] : X[-1, 0] + 1]

    _compute_likelihood = _compute_log_likelihood

    def _compute_posteriors_scaling(self, fwdlattice: np.ndarray, bwdlattice: Any) -> np.ndarray:
        # hmmlearn's own sums along the short axis, which is slow, and in a way that NumPy 2.5 deprecates.
        joint = fwdlattice * bwdlattice
        return joint / (joint @ np.ones(self.n_components))[:, None]

    def _compute_posteriors_log(self, fwdlattice: np.ndarray, bwdlattice: np.ndarray) -> np.ndarray:
        # hmmlearn's own goes through SciPy's logsumexp, whose overhead is most of a fit on short sequences.
        joint = fwdlattice + bwdlattice
        return self._compute_posteriors_scaling(np.exp(joint - joint.max(1, keepdims=True)), 1.0)

    def _accumulate_sufficient_statistics(
        self, stats: Any, X: Any, lattice: Any, posteriors: Any, *lattices: Any
    ) -> None:
        super()._accumulate_sufficient_statistics(stats, X, lattice, posteriors, *lattices)
        self._posterior[0, :, X[0, 0] : X[-1, 0] + 1] = posteriors.T

    def _compute_lower_bound(self, curr_logprob: float) -> float:
        self._objective = curr_logprob + self._shift + float(np.sum(self.problem.log_prior(self.model)))
        return self._objective

    def _do_mstep(self, stats: Any) -> None:
        family, design, model = self.problem.family, self.problem.design, self.model
        posterior = design.by_pattern(self._posterior, self._script)
        sums, successor = family.statistics(posterior, design, self._script), model.copy()
        occupancy = self.problem.occupancy(model, sums, self._script)
        family.maximise(model, sums, design, successor)
        self.params = "s"  # its normalising of the transitions is deprecated by NumPy 2.5, and has no floor
        super()._do_mstep(stats)
        self.params = "st"
        for name, counts in (("start", self.startprob_), ("trans", stats["trans"])):
            getattr(successor, name)[0] = counts
            successor.normalise(name, model)
        self.ascent.advance(np.array([self._objective]), successor, occupancy)
        self._move_to(self.ascent.points or self.ascent.result.models)


def hmmlearn_can_refine(problem: Problem) -> bool:
    """It runs textbook chains only, and has no weights for sequences."""
    return problem.chain.plain and not problem.data.weighted


def refine(problem: Problem, model: Population, max_passes: int, tolerance: float) -> EMResult:
    """`baum_welch` for one model, run by hmmlearn."""
    learner = FamilyHMM(problem, model, max_passes, tolerance)
    learner.fit(np.arange(problem.design.n_rows)[:, None], np.diff(problem.data.bounds))
    return learner.ascent.result
