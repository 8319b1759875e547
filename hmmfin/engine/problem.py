"""Data and an emission family, ready for inference on any population of models."""

from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np

from hmmfin.engine import recursions
from hmmfin.engine.blocks import Arrays, Workspace, over_blocks, padded
from hmmfin.engine.design import Design, shift_out
from hmmfin.engine.expansion import Expanded
from hmmfin.engine.families import Family
from hmmfin.engine.folding import Fold, seating
from hmmfin.engine.lanes import LOG_ZERO, WIDTH
from hmmfin.engine.population import Population, logarithm
from hmmfin.engine.sequences import Sequences
from hmmfin.engine.transitions import Chain, Driven

_BY_SEQUENCE = {"first", "flows"}  # the other statistics come by pattern
_STRETCH = 2**15  # rows whose features are still in the cache when they are used
_LANE_CELLS = 2**22  # rows x states x lanes
_BUSY_CELLS = 50_000  # rows x states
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
        self._populated: set[int] = set()  # the state counts that have come several models at a time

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
        weights = self.chain.fold(weights).T.copy()
        weights /= sum(weights)  # in one order, however many rows there are
        return weights.T

    def carried(self, model: Population, log_start: np.ndarray | None = None) -> np.ndarray:
        """The last row's filtered log probabilities by hidden state, from the model's start or from `log_start`.

        A state whose probability has underflowed is still there, and may be the only one to explain a later row.
        """
        found = self._run(model, "filtered", **{} if log_start is None else {"log_start": log_start[None]})
        weights = logarithm(found["alpha"][0, -1]) if "alpha" in found else found["log_alpha"][0, -1]
        return weights - np.logaddexp.reduce(weights)

    def smoothed(self, model: Population) -> np.ndarray:
        """(rows, states): each row's state probabilities given its whole sequence."""
        weights = self.chain.fold(self._run(model, "smoothed")["posterior"][0, :, : len(self.data.values)].T)
        return np.minimum(weights, 1.0)

    def log_densities(self, model: Population) -> np.ndarray:
        """(rows, hidden states): each row's log density under each; 0 for a missing row."""
        return self._run(model, "density")["density"][0, :, : len(self.data.values)].T.copy()

    def viterbi(self, model: Population) -> tuple[np.ndarray, np.ndarray]:
        """The likeliest path of states, and each sequence's log-probability jointly with it."""
        found, hidden = self._run(model, "density"), self.chain.unfold(model)
        logs = logarithm(hidden.start[0]), logarithm(found["moves"])
        path, joint = recursions.best_paths(*logs, self.data.bounds, found["density"][0], bool(self.memo))
        return self.chain.regimes(model.n_states)[path] if self.chain.memory else path, _finite_or_impossible(joint)

    def statistics(self, models: Population, by_sequence: bool = False) -> Arrays:
        """The E-step, with the model as first axis; `by_sequence`, with the sequences of one model there instead.

        Beside the family's statistics: `objective` (without priors), `first` (the posterior of the first rows), and
        `flows` (the derivative by `trans`) or, if driven, `logits` and `curvature`.
        """
        if not by_sequence:
            return self._run(models, "statistics")
        stats, count = self._run(models, "by sequence"), self.data.n_sequences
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
        return over_blocks(task, tables | other_tables, len(models), rows * n_hidden)

    def _stretch(self, head: int) -> "Problem":
        rows, data = slice(head, head + _STRETCH), self.data
        regressors = None if data.regressors is None else data.regressors[rows]
        return Problem(self.family, Sequences.single(data.values[rows], regressors=regressors), self.memo)

    def _long_density(self, model: Population) -> np.ndarray:
        """One model's log densities, found by stretches so that the features of all the rows never exist at once."""
        rows, n_hidden = len(self.data.values), len(self.chain.regimes(model.n_states))
        density = self.work.buffer("long density", (1, n_hidden, padded(rows)))
        for head in range(0, rows, _STRETCH):
            size = min(_STRETCH, rows - head)
            density[..., head : head + size] = self._stretch(head)._run(model, "density")["density"][..., :size]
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
            tables["seen"] = self.data.halves[models.half.astype(int), None]
        if needs_logs(hidden):
            return tables, hidden.trans.max(0) > 0, True
        return tables, _ones(hidden.trans.shape[1:], bool), False

    def _block(
        self, wanted: str, density: np.ndarray | None, allowed: np.ndarray, in_logs: bool, block: Arrays
    ) -> Arrays:
        """One block of models, taken as far as is wanted; from its `density`, if that is known."""
        rows, bounds, work = len(self.data.values), self.data.bounds, self.work
        if density is None:
            density = self.family.log_density(block, self.design, work)
        if "seen" in block:
            density[..., :rows] *= block["seen"]
        moves = self.chain.moves(block["moves"], density.shape[1], work)
        if self.chain.n_inputs and in_logs:
            moves *= allowed.reshape(-1, 1)
        if wanted == "density":
            return {"density": density, "moves": moves}
        found = self._recurse(wanted, block["log_start"], moves, density, allowed, in_logs)
        if wanted in ("loglik", "filtered", "smoothed"):
            return found

        loglik, posterior, flows = found["loglik"], found["posterior"], found["flows"]
        objective, apart = np.add.reduce(loglik, 1), bounds if wanted == "by sequence" else None
        if self.data.weighted and apart is None:
            objective, weights = self.data.weigh(loglik.T)
            by_row = weights.T.repeat(np.diff(bounds), axis=1)[:, None]
            posterior[..., :rows] *= by_row
            if self.chain.n_inputs:
                flows[..., :rows] *= by_row
            else:
                flows *= weights.T[..., None, None]
        stats = self.chain.statistics(flows, moves, bounds, apart is not None)
        stats["first"] = posterior.take(bounds[:-1], 2).mT
        if "seen" in block:
            posterior[..., :rows] *= block["seen"]
        if apart is not None:
            return (
                stats | self.family.statistics(posterior, self.design.by_sequence(bounds), work) | {"objective": loglik}
            )
        for name in _BY_SEQUENCE & stats.keys():
            stats[name] = stats[name][:, 0] if len(bounds) == 2 else stats[name].sum(1)
        return stats | self.family.statistics(posterior, self.design, work) | {"objective": objective}

    def _recurse(
        self, wanted: str, log_start: np.ndarray, moves: np.ndarray, density: np.ndarray, allowed: Any, in_logs: bool
    ) -> Arrays:
        """The forward pass, and the backward one if it is wanted, whose posterior takes the density's place."""
        (count, n, stride), rows, bounds, work = density.shape, len(self.data.values), self.data.bounds, self.work
        driven, folded = self.chain.n_inputs > 0, wanted != "filtered"
        flows = work.buffer("flows", moves.shape) if driven else np.empty((count, len(bounds) - 1, n, n))
        if n == 1 and not driven:
            loglik = np.add.reduceat(density[:, 0, :rows], bounds[:-1], 1)
            density.fill(1.0)
            flows[..., 0, 0] = bounds[1:] - bounds[:-1] - 1
            return {"loglik": loglik, "alpha": density[..., :rows].mT, "posterior": density, "flows": flows}

        # Joined to the first densities, the start cannot leave only unreachable states to shift by.
        density[..., bounds[:-1] if len(bounds) > 2 else slice(1)] += log_start[..., None]
        shifts = work.buffer("shifts", (count, stride))
        shift_out(in_logs)(density, rows, shifts)
        loglik = np.add.reduceat(shifts[:, :rows], bounds[:-1], 1)

        seats, fold = seating(count, n, self._width(count, n)), Fold(bounds, self.data.folded if folded else bounds)
        lanes = fold.deal(density, seats.states, 0, work, "density lanes")
        steps = fold.deal(moves, seats.moves, 1, work, "move lanes") if driven else moves.take(seats.moves)
        variant = 0 if in_logs else self._compiled_states(n, seats.width), seats.width, in_logs, driven
        alpha = lanes if wanted in ("loglik", "filtered") else work.buffer("alpha", lanes.shape)
        either_way = allowed | allowed.T if in_logs else allowed
        recursions.forward(*variant)(steps, either_way, *fold, folded, lanes, alpha, loglik)
        if alpha is lanes:
            return {"loglik": loglik} if folded else {"log_alpha" if in_logs else "alpha": alpha[:, :rows, :, 0]}
        recursions.backward(*variant)(steps, either_way, *fold, lanes, alpha, flows)
        fold.collect(alpha, seats.states, 0, density)
        if driven:
            fold.collect(steps, seats.moves, 1, flows)
        elif in_logs:
            flows *= allowed
        return {"loglik": loglik, "posterior": density, "flows": flows}

    def _compiled_states(self, n_states: int, width: int) -> int:
        """A lone model's few short passes would not repay much compiling."""
        busy = width > 2 or n_states * len(self.data.values) > _BUSY_CELLS
        return recursions.compiled_states(n_states, 16 if busy else 3 if self.memo else 2)

    def _width(self, count: int, n_states: int) -> int:
        """A lone model takes two lanes, unless full vectors are compiled already. On a long history, every one does."""
        if count > 1:
            self._populated.add(n_states)
        roomy = n_states * len(self.data.values) * WIDTH <= _LANE_CELLS
        return WIDTH if roomy and n_states in self._populated else 2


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
