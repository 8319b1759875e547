"""hmmlearn's Baum-Welch, on any emission family."""

import warnings
from typing import Any

import numpy as np
from hmmlearn.base import BaseHMM, ConvergenceMonitor

from hmmfin.engine.design import TILE
from hmmfin.engine.population import Population, normalised
from hmmfin.engine.problem import Problem, needs_logs


class _Monitor(ConvergenceMonitor):
    def report(self, log_prob: float) -> None:
        """Record without logging a fall: at the optimum, rounding alone causes one."""
        self.history.append(log_prob)
        self.iter += 1


class FamilyHMM(BaseHMM):
    """hmmlearn runs the chain and the loop; its `X` is row numbers, and its emission hooks call the family."""

    def __init__(self, problem: Problem, model: Population, n_iter: int, tol: float) -> None:
        implementation = "log" if needs_logs(model) else "scaling"
        super().__init__(model.n_states, n_iter=n_iter, tol=tol, init_params="", implementation=implementation)
        self.problem, self.model, self.monitor_ = problem, model, _Monitor(tol, n_iter, False)
        self.startprob_, self.transmat_ = model.start[0].copy(), model.trans[0].copy()

    def _init(self, X: np.ndarray, lengths: Any = None) -> None:
        self.n_features = 1

    def _estep_begin(self) -> None:
        self._lattice, self._shift = self.problem.log_densities(self.model), 0.0
        if self.implementation == "scaling":  # unshifted, an outlier's densities would all underflow
            shift = np.maximum.reduce(list(self._lattice.T))
            self._lattice, self._shift = np.exp(np.maximum(self._lattice - shift[:, None], -300)), shift.sum()
        self._posterior = np.zeros((len(self._lattice) + TILE, self.n_components, 1))

    def _compute_log_likelihood(self, X: np.ndarray) -> np.ndarray:
        return self._lattice[X[0, 0] : X[-1, 0] + 1]

    _compute_likelihood = _compute_log_likelihood

    def _compute_posteriors_log(self, fwdlattice: np.ndarray, bwdlattice: np.ndarray) -> np.ndarray:
        # hmmlearn's own goes through SciPy's logsumexp, whose overhead is most of a fit on short sequences.
        joint = fwdlattice + bwdlattice
        return self._compute_posteriors_scaling(np.exp(joint - joint.max(1, keepdims=True)), 1.0)

    def _accumulate_sufficient_statistics(
        self, stats: Any, X: Any, lattice: Any, posteriors: Any, *lattices: Any
    ) -> None:
        super()._accumulate_sufficient_statistics(stats, X, lattice, posteriors, *lattices)
        self._posterior[X[0, 0] : X[-1, 0] + 1, :, 0] = posteriors

    def _compute_lower_bound(self, curr_logprob: float) -> float:
        return curr_logprob + self._shift + float(np.sum(self.problem.log_prior(self.model)))

    def _do_mstep(self, stats: Any) -> None:
        super()._do_mstep(stats)
        family, design = self.problem.family, self.problem.design
        sums = family.statistics(self._posterior, design, self.problem.work)
        parts = family.maximise(self.model, {name: value[None, ..., 0] for name, value in sums.items()}, design)
        self.startprob_ = normalised(self.startprob_, self.model.start[0] > 0)
        self.transmat_ = normalised(self.transmat_, self.model.trans[0] > 0)
        self.model = Population.of(start=self.startprob_[None], trans=self.transmat_[None], **parts)


def refine(problem: Problem, model: Population, max_passes: int, tolerance: float) -> tuple[Population, int]:
    """The model after hmmlearn's iterations, and how many it ran: none for what hmmlearn cannot express."""
    if model.driven or problem.data.weighted or max_passes < 1:
        return model, 0
    learner = FamilyHMM(problem, model, max_passes, tolerance)
    with warnings.catch_warnings():
        # NumPy 2.5 deprecates how hmmlearn normalises, which is nothing that a user can act on.
        warnings.filterwarnings("ignore", "Setting the shape", DeprecationWarning)
        learner.fit(np.arange(problem.design.n_rows)[:, None], np.diff(problem.data.bounds))
    held = problem.objective(learner.model)[0] >= learner.monitor_.history[0] - tolerance
    return learner.model if held else model, learner.monitor_.iter
