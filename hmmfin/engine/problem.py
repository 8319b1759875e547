"""Data and an emission family, ready for inference on any population of models."""

from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np

from hmmfin.engine import recursions
from hmmfin.engine.blocks import Arrays, Workspace, over_blocks
from hmmfin.engine.compiling import Kernel, kernel
from hmmfin.engine.design import TILE, Design, shift_out
from hmmfin.engine.expansion import Expanded
from hmmfin.engine.families import Family
from hmmfin.engine.lanes import LOG_ZERO, view
from hmmfin.engine.population import Population, logarithm
from hmmfin.engine.sequences import Sequences
from hmmfin.engine.transitions import Chain, Driven

_BY_SEQUENCE = {"first", "flows"}  # the other statistics come by pattern
_STRETCH = 2**15  # rows whose features are still in the cache when they are used
_ones = lru_cache(maxsize=4)(np.ones)


class Problem:
    """Likelihoods, statistics and EM steps for a population; state probabilities and paths for one model.

    The keys of `memo` are models that never change. Their tables are kept there, from one problem to the next.

    A model with a part `half` sees only the even (0) or the odd (1) rows of each sequence. Hiding the others, unlike
    dropping them, leaves masks, regressors and driven transitions their meaning.
    """

    def __init__(self, family: Family, data: Sequences, memo: dict[Population, Any] | None = None) -> None:
        self.family, self.data, self.memo = family, data, memo or {}
        self.chain = chain_for(family, data.inputs)
        self.work = Workspace()

    @cached_property
    def design(self) -> Design:
        return self.family.encode(self.data)

    def log_likelihood(self, models: Population) -> np.ndarray:
        """(models, sequences), from the forward pass alone."""
        return _finite_or_impossible(self._run(models, "loglik")["loglik"])

    def objective(self, models: Population) -> np.ndarray:
        """What EM maximises: the weighted log-likelihood and the priors."""
        return self.data.weigh(self.log_likelihood(models).T)[0] + self.log_prior(models)

    def log_prior(self, models: Population) -> np.ndarray | float:
        return self.family.log_prior(models) + self.chain.log_prior(models)

    def filtered(self, model: Population) -> np.ndarray:
        """(rows, states): each row's state probabilities given the rows up to it."""
        found = self._run(model, "filtered")
        weights = found["alpha"][0] if "alpha" in found else found["log_alpha"][0]
        if "alpha" not in found:
            weights = np.exp(weights - weights.max(1, keepdims=True))
        weights = self.chain.fold(weights)
        total = weights[:, 0].copy()
        for column in weights.T[1:]:  # many times faster than a sum along a short axis
            total += column
        return weights / total[:, None]

    def carried(self, model: Population, log_start: np.ndarray | None = None) -> np.ndarray:
        """The last row's filtered log probabilities by hidden state, from the model's start or from `log_start`.

        A state whose probability has underflowed is still there, and may be the only one to explain a later row.
        """
        found = self._run(model, "filtered", **{} if log_start is None else {"log_start": log_start[None]})
        weights = logarithm(found["alpha"][0, -1]) if "alpha" in found else found["log_alpha"][0, -1]
        return weights - np.logaddexp.reduce(weights)

    def smoothed(self, model: Population) -> np.ndarray:
        """(rows, states): each row's state probabilities given its whole sequence."""
        weights = self.chain.fold(self._run(model, "smoothed")["alpha"][0])
        return weights.clip(0.0, 1.0, out=weights)

    def log_densities(self, model: Population) -> np.ndarray:
        """(rows, hidden states): each row's log density under each; 0 for a missing row."""
        return self._run(model, "density")["density"][0].copy()

    def viterbi(self, model: Population) -> tuple[np.ndarray, np.ndarray]:
        """The likeliest path of states, and each sequence's log-probability jointly with it."""
        found, hidden = self._run(model, "density"), self.chain.unfold(model)
        log_moves = logarithm(found["moves"].reshape(-1, *hidden.trans.shape[1:]) * (hidden.trans > 0))
        path, joint = recursions.best_paths(
            logarithm(hidden.start[0]), log_moves, self.data.bounds, found["density"][0], bool(self.memo)
        )
        return self.chain.regimes(model.n_states)[path] if self.chain.memory else path, _finite_or_impossible(joint)

    def statistics(self, models: Population, by_sequence: bool = False) -> Arrays:
        """The E-step, with the model as first axis; `by_sequence`, with the sequences of one model there instead.

        Beside the family's statistics: `objective` (without priors), `first` (the posterior of the first rows), and
        `flows` (the derivative by `trans`) or, if driven, `logits` and `curvature`.
        """
        if not by_sequence:
            stats = self._run(models, "statistics")
            return {name: values.copy() for name, values in stats.items()}
        stats = {name: values.copy() for name, values in self._run(models, "by sequence").items()}
        count = self.data.n_sequences
        stats["objective"] = stats["objective"][0]
        by_pattern = stats.keys() - _BY_SEQUENCE - {"objective"}
        return (
            stats
            | {name: stats[name][0] for name in _BY_SEQUENCE & stats.keys()}
            | {name: stats[name].reshape(count, -1, *stats[name].shape[2:]) for name in by_pattern}
        )

    def gradient(self, models: Population, by_sequence: bool = False) -> Arrays:
        """The log-likelihood's derivative by every parameter, each entry taken as free; 0 for what is forbidden."""
        stats = self.statistics(models, by_sequence)
        return self.family.gradient(models, stats, self.design) | self.chain.gradient(models, stats)

    def step(self, models: Population) -> tuple[np.ndarray, Population, np.ndarray]:
        """One EM iteration: the models' objectives, their successors, and the rows that each of their states holds."""
        stats = self._run(models, "statistics")
        parts = self.family.maximise(models, stats, self.design) | self.chain.maximise(models, stats)
        if "half" in models.layout:
            parts["half"] = models.half
        return stats["objective"] + self.log_prior(models), models.successors(parts), self.occupancy(models, stats)

    def occupancy(self, models: Population, stats: Arrays) -> np.ndarray:
        """(models, states): the rows that each state holds."""
        rows = stats["sums"][..., 0].reshape(len(models), self.design.n_patterns, models.n_states, -1)
        return np.add.reduce(rows, (1, 3))

    def _run(self, models: Population, wanted: str, **other_tables: np.ndarray) -> Arrays:
        rows, density = len(self.data.values), None
        needs_features = wanted in ("statistics", "by sequence")
        if rows > 2 * _STRETCH and models in self.memo and not needs_features and not self.chain.n_inputs:
            tables, allowed, in_logs = self._stretch(0)._tables(models)
            density = self._long_density(models)
        else:
            tables, allowed, in_logs = self._tables(models)
        task, n_hidden = partial(self._block, wanted, density, allowed, in_logs), tables["log_start"].shape[1]
        return over_blocks(task, tables | other_tables, rows, n_hidden)

    def _stretch(self, head: int) -> "Problem":
        rows, data = slice(head, head + _STRETCH), self.data
        regressors = None if data.regressors is None else data.regressors[rows]
        return Problem(self.family, Sequences.single(data.values[rows], regressors=regressors), self.memo)

    def _long_density(self, model: Population) -> np.ndarray:
        """One model's log densities, found by stretches so that the features of all the rows never exist at once."""
        rows, n_hidden = len(self.data.values), len(self.chain.regimes(model.n_states))
        density = self.work.buffer("long density", rows + TILE, n_hidden, 1)
        for head in range(0, rows, _STRETCH):
            density[:rows, :, 0][head : head + _STRETCH] = self._stretch(head)._run(model, "density")["density"][0]
        return density

    def _tables(self, models: Population) -> tuple[Arrays, np.ndarray, bool]:
        if models not in self.memo or self.design.observed is not None:
            return self._prepared(models)
        self.memo[models] = self.memo[models] or self._prepared(models)
        return self.memo[models]

    def _prepared(self, models: Population) -> tuple[Arrays, np.ndarray, bool]:
        hidden = self.chain.unfold(models)
        tables = self.family.tables(hidden, self.design)
        tables["log_start"], tables["moves"] = logarithm(hidden.start), self.chain.table(hidden)
        if "half" in models.layout:
            tables["seen"] = np.column_stack([1 - models.half, models.half])
        if needs_logs(hidden):
            return tables, hidden.trans.max(0) > 0, True
        return tables, _ones(hidden.trans.shape[1:], bool), False

    def _block(
        self, wanted: str, density: np.ndarray | None, allowed: np.ndarray, in_logs: bool, block: Arrays
    ) -> Arrays:
        """One block of lanes, taken as far as is wanted; from its `density`, if that is known."""
        (n, width), rows, bounds, work = block["log_start"].shape, len(self.data.values), self.data.bounds, self.work
        if density is None:
            density = self.family.log_density(block, self.design, work)
        if "seen" in block:
            _hide(width)(self.data.positions, block["seen"], density)
        moves, driven = self.chain.moves(block["moves"], n, work), self.chain.n_inputs > 0
        if wanted == "density":
            return {"density": density[:rows], "moves": moves[:rows] if driven else moves}

        variant = recursions.compiled_states(n, width, bool(self.memo)), width, in_logs, driven
        forward_only, chainless = wanted in ("loglik", "filtered"), n == 1 and not driven
        if wanted == "smoothed":
            alpha = np.empty(density.shape)  # the caller keeps it
        else:
            alpha = density if forward_only else work.buffer("alpha", *density.shape)
        loglik = np.empty((len(bounds) - 1, width))
        if chainless:
            np.add.reduceat(density[:rows, 0], bounds[:-1], out=loglik)
            alpha.fill(1.0)
        else:
            # Joined to the first densities, the start cannot leave only unreachable states to shift by.
            density[bounds[:-1] if len(bounds) > 2 else 0] += block["log_start"]
            shifts = work.buffer("shifts", rows, width)
            shift_out(width, in_logs)(density, rows, n, shifts)
            recursions.forward(*variant)(shifts, moves, allowed, bounds, density, alpha, loglik)
        if forward_only:
            return {"loglik": loglik} if wanted == "loglik" else {"log_alpha" if in_logs else "alpha": alpha[:rows]}

        weighted = wanted == "statistics" and self.data.weighted
        weights = self.data.weigh(loglik)[1] if weighted else _ones(loglik.shape)
        flows = work.buffer("flows", *(moves.shape if driven else (len(loglik), n, n, width)))
        first = np.empty((len(loglik), n, width))
        if chainless:
            first[:, 0], flows[:, 0, 0] = weights, weights * (bounds[1:] - bounds[:-1] - 1)[:, None]
            if weighted:
                alpha[:rows, 0] = weights.repeat(np.diff(bounds), axis=0)
        else:
            recursions.backward(*variant)(weights, moves, allowed, bounds, density, alpha, first, flows)
        if wanted == "smoothed":
            return {"alpha": alpha[:rows]}

        if "seen" in block:
            _hide(width)(self.data.positions, block["seen"], alpha)
        if wanted == "by sequence":
            stats = self.family.statistics(alpha, self.design.by_sequence(bounds), work)
            return stats | self.chain.statistics(flows, work, bounds) | {"objective": loglik, "first": first}
        stats = self.family.statistics(alpha, self.design, work) | self.chain.statistics(flows, work, None)
        stats["first"] = first
        for name in _BY_SEQUENCE & stats.keys():
            stats[name] = stats[name][0] if len(loglik) == 1 else stats[name].sum(0)
        stats["objective"] = self.data.weigh(loglik)[0] if self.data.weighted else np.add.reduce(loglik)
        return stats


@kernel
def _hide(width: int) -> Kernel:
    """Multiply the even rows of `values` by `seen[0]`, and the odd ones by `seen[1]`."""

    def run(positions: Any, seen: Any, values: Any) -> None:
        n, value = values.shape[1], view(values, width)
        for t in range(len(positions)):
            kept = view(seen, width)[positions[t] & 1]
            for cell in range(t * n, (t + 1) * n):
                value[cell] = value[cell] * kept

    return run


def chain_for(family: Family, inputs: np.ndarray | None) -> Chain:
    """The kind of chain that a family and the inputs of its transitions call for."""
    if family.memory:
        return Expanded(family.memory)
    return Chain() if inputs is None else Driven(inputs)


def needs_logs(models: Population) -> bool:
    """Whether rescaled probabilities could lose a path that matters."""
    return bool(np.minimum.reduce(models.trans, None) < recursions.SAFE)


def _finite_or_impossible(loglik: np.ndarray) -> np.ndarray:
    return np.where(loglik < LOG_ZERO / 2, -np.inf, loglik)
