"""Data and an emission family, ready for inference on any population of models."""

from functools import lru_cache, partial
from typing import Any

import numpy as np

from hmmfin.engine import recursions
from hmmfin.engine.blocks import Arrays, Workspace, over_blocks
from hmmfin.engine.families import Family
from hmmfin.engine.lanes import LOG_ZERO
from hmmfin.engine.population import Population, logarithm, normalised
from hmmfin.engine.sequences import Sequences
from hmmfin.engine.transitions import SLOPE_PRECISION, Drivers

_BY_SEQUENCE = {"first", "flows"}  # the other statistics come by pattern
_ones = lru_cache(maxsize=2)(np.ones)


class Problem:
    """Likelihoods, statistics and EM steps for a population; state probabilities and paths for one model.

    The keys of `memo` are models that never change. Their tables are kept there, from one problem to the next.
    """

    def __init__(self, family: Family, data: Sequences, memo: dict[Population, Any] | None = None) -> None:
        self.family, self.data, self.memo = family, data, memo or {}
        self.design = family.encode(data)
        self.drivers = None if data.inputs is None else Drivers(data.inputs)
        self.work = Workspace()

    def log_likelihood(self, models: Population) -> np.ndarray:
        """(models, sequences), from the forward pass alone."""
        return _finite_or_impossible(self._run(models, "loglik")["loglik"])

    def objective(self, models: Population) -> np.ndarray:
        """What EM maximises: the weighted log-likelihood and the priors."""
        return self.data.weigh(self.log_likelihood(models).T)[0] + self.log_prior(models)

    def log_prior(self, models: Population) -> np.ndarray | float:
        prior = self.family.log_prior(models)
        return prior - SLOPE_PRECISION / 2 * (models.slope**2).sum((1, 2, 3)) if models.driven else prior

    def filtered(self, model: Population) -> np.ndarray:
        """(rows, states): each row's state probabilities given the rows up to it."""
        weights = self._run(model, "filtered")["alpha"][0]
        if needs_logs(model):
            weights = np.exp(weights - weights.max(1, keepdims=True))
        total = weights[:, 0].copy()
        for column in weights.T[1:]:  # many times faster than a sum along a short axis
            total += column
        return weights / total[:, None]

    def smoothed(self, model: Population) -> np.ndarray:
        """(rows, states): each row's state probabilities given its whole sequence."""
        return np.minimum(self._run(model, "smoothed")["alpha"][0], 1.0)

    def log_densities(self, model: Population) -> np.ndarray:
        """(rows, states): each row's log density under each state; 0 for a missing row."""
        return self._run(model, "density")["density"][0].copy()

    def viterbi(self, model: Population) -> tuple[np.ndarray, np.ndarray]:
        """The likeliest path of states, and each sequence's log-probability jointly with it."""
        found, n, rows = self._run(model, "density"), model.n_states, len(self.data.values)
        log_moves = logarithm(found["moves"].reshape(-1, n, n) * (model.trans > 0)).ravel()
        origin, path, joint = np.empty((rows, n), np.uint8), np.empty(rows, np.int64), np.empty(self.data.n_sequences)
        run = recursions.viterbi(_compiled_states(n, 1), model.driven)
        run(logarithm(model.start[0]), log_moves, self.data.bounds, found["density"].ravel(), origin, path, joint)
        return path, _finite_or_impossible(joint)

    def statistics(self, models: Population, by_sequence: bool = False) -> Arrays:
        """The E-step, with the model as first axis; `by_sequence`, with the sequences of one model there instead.

        Beside the family's statistics: `objective` (without priors), `first` (the posterior of the first rows), and
        `flows` (the derivative by `trans`) or, if driven, `logits` and `curvature`.
        """
        if not by_sequence:
            stats = self._run(models, "statistics")
            stats["objective"] = self.data.weigh(stats.pop("loglik").T)[0]
            return stats | {name: stats[name].sum(1) for name in _BY_SEQUENCE & stats.keys()}
        stats, count = self._run(models, "by sequence"), self.data.n_sequences
        stats["objective"] = stats.pop("loglik")[0]
        by_pattern = stats.keys() - _BY_SEQUENCE - {"objective"}
        return (
            stats
            | {name: stats[name][0] for name in _BY_SEQUENCE & stats.keys()}
            | {name: stats[name].reshape(count, -1, *stats[name].shape[2:]) for name in by_pattern}
        )

    def gradient(self, models: Population, by_sequence: bool = False) -> Arrays:
        """The log-likelihood's derivative by every parameter, each entry taken as free; 0 for what is forbidden."""
        stats = self.statistics(models, by_sequence)
        found = self.family.gradient(models, stats, self.design)
        found["start"] = stats["first"] / np.maximum(models.start, 1e-300)
        if not models.driven:
            return found | {"trans": stats["flows"]}
        logits = stats["logits"].reshape(-1, *models.trans.shape[1:], 1 + models.slope.shape[-1])
        logits = logits * (models.trans > 0)[..., None]
        return found | {"trans": logits[..., 0] / np.maximum(models.trans, 1e-300), "slope": logits[..., 1:]}

    def step(self, models: Population) -> tuple[np.ndarray, Population, np.ndarray]:
        """One EM iteration: the models' objectives, their successors, and the rows that each of their states holds."""
        stats = self.statistics(models)
        parts = self.family.maximise(models, stats, self.design)
        parts["start"] = normalised(stats["first"], models.start)
        if self.drivers is None:
            parts["trans"] = normalised(stats["flows"] * models.trans, models.trans)
        else:
            parts |= self.drivers.maximise(models, stats)
        occupancy = stats["sums"][..., 0].reshape(len(models), self.design.n_patterns, models.n_states, -1).sum((1, 3))
        return stats["objective"] + self.log_prior(models), models.successors(parts), occupancy

    def _run(self, models: Population, wanted: str) -> Arrays:
        if models in self.memo and self.design.observed is None:
            tables, *structure = self.memo[models] = self.memo[models] or self._prepared(models)
        else:
            tables, *structure = self._prepared(models)
        return over_blocks(partial(self._block, wanted, *structure), tables, self.design.n_rows, models.n_states)

    def _prepared(self, models: Population) -> tuple[Arrays, np.ndarray, bool]:
        tables = self.family.tables(models, self.design)
        tables["log_start"] = logarithm(models.start)
        tables["moves"] = Drivers.coefficients(models) if models.driven else models.trans
        return tables, models.trans.max(0) > 0, needs_logs(models)

    def _block(self, wanted: str, allowed: np.ndarray, in_logs: bool, block: Arrays) -> Arrays:
        """One block of lanes, taken as far as is wanted."""
        (n, width), rows, bounds, work = block["log_start"].shape, self.design.n_rows, self.data.bounds, self.work
        density = self.family.log_density(block, self.design, work)
        moves = block["moves"] if self.drivers is None else self.drivers.moves(block["moves"], n, work)
        if wanted == "density":
            return {"density": density[:rows], "moves": moves if self.drivers is None else moves[:rows]}

        variant = _compiled_states(n, width), width, in_logs, self.drivers is not None
        forward_only = wanted in ("loglik", "filtered")
        alpha, loglik = (
            density if forward_only else work.buffer("alpha", *density.shape),
            np.empty((len(bounds) - 1, width)),
        )
        recursions.forward(*variant)(block["log_start"], moves, allowed, bounds, density, alpha, loglik)
        if forward_only:
            return {"loglik": loglik} if wanted == "loglik" else {"alpha": alpha[:rows]}

        weights = self.data.weigh(loglik)[1] if wanted == "statistics" and self.data.weighted else _ones(loglik.shape)
        flows = work.buffer("flows", *(moves.shape if self.drivers else (len(loglik), n * n, width)))
        first = np.empty((len(loglik), n, width))
        recursions.backward(*variant)(weights, moves, allowed, bounds, density, alpha, first, flows)
        if wanted == "smoothed":
            return {"alpha": alpha[:rows]}

        apart = bounds if wanted == "by sequence" else None
        stats = self.family.statistics(alpha, self.design if apart is None else self.design.by_sequence(apart), work)
        stats["loglik"], stats["first"] = loglik, first
        return stats | (
            self.drivers.statistics(work, apart) if self.drivers else {"flows": flows.reshape(-1, n, n, width)}
        )


def _compiled_states(n_states: int, width: int) -> int:
    """The state count if it earns kernels of its own, which are up to twice as fast but take seconds to compile."""
    return n_states if 2 <= n_states <= (3 if width == 1 else 16) else 0


def needs_logs(models: Population) -> bool:
    """Whether rescaled probabilities could lose a path that matters."""
    return bool(models.trans.min() < recursions.SAFE)


def _finite_or_impossible(loglik: np.ndarray) -> np.ndarray:
    return np.where(loglik < LOG_ZERO / 2, -np.inf, loglik)
