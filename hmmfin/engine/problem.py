"""Data and an emission family, ready for inference on any population of models."""

from collections.abc import Callable
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from hmmfin.engine import recursions
from hmmfin.engine.blocks import over_blocks
from hmmfin.engine.design import Design
from hmmfin.engine.expansion import Expanded
from hmmfin.engine.families import Family
from hmmfin.engine.forward_backward import ForwardBackward, Method
from hmmfin.engine.lanes import LOG_ZERO, WIDTH
from hmmfin.engine.population import Population, logarithm
from hmmfin.engine.script import Arrays, Script, padded
from hmmfin.engine.sequences import Sequences
from hmmfin.engine.transitions import Chain, Driven

_BY_SEQUENCE = {"first", "flows"}  # the other statistics come by pattern
_STRETCH = 2**15  # rows whose features are still in the cache when they are used
_LANE_CELLS = 2**22  # rows x states x lanes; past it, spare lanes would cost much memory
_BUSY_CELLS = 50_000  # rows x states from which a lone model's passes repay kernels for its count
_ones = lru_cache(maxsize=16)(np.ones)


class Tables(NamedTuple):
    """All that a pass needs of some models."""

    arrays: Arrays  # with the model as first axis
    allowed: np.ndarray  # the moves of any of them
    in_logs: bool


class Problem:
    """Likelihoods, statistics and EM steps for a population; state probabilities and paths for one model.

    The keys of `memo` are models that never change. Their tables are kept there, from one problem to the next.

    A model with a part `half` sees only the even (0) or the odd (1) rows of each sequence. Hiding the others, unlike
    dropping them, leaves masks, regressors and driven transitions their meaning.
    """

    def __init__(self, family: Family, data: Sequences, memo: dict[Population, Any] | None = None) -> None:
        self.family, self.data, self.memo = family, data, memo or {}
        self.chain = chain_for(family, data.inputs)
        self._populated: set[int] = set()  # the state counts that have come several models at a time

    @cached_property
    def design(self) -> Design:
        return self.family.encode(self.data)

    def log_likelihood(self, models: Population) -> np.ndarray:
        """(models, sequences), from the forward pass alone."""
        if len(models) == 1:
            return _finite_or_impossible(self._alone(models).log_likelihood())
        found = self._over_blocks(lambda recursion, _: {"loglik": recursion.log_likelihood()}, models, Script())
        return _finite_or_impossible(found["loglik"])

    def objective(self, models: Population) -> np.ndarray:
        """What EM maximises: the weighted log-likelihood and the priors."""
        return self.data.weigh(self.log_likelihood(models).T)[0] + self.log_prior(models)

    def copies(self, model: Population) -> np.ndarray:
        """How many times each sequence counts in one model's objective."""
        data = self.data
        loglik = np.zeros((data.n_sequences, 1)) if data.groups is None else self.log_likelihood(model).T
        return data.weigh(loglik)[1][:, 0]

    def row_copies(self, model: Population) -> np.ndarray:
        """(rows, 1): the same for each row."""
        return self.copies(model).repeat(np.diff(self.data.bounds))[:, None]

    def log_prior(self, models: Population) -> np.ndarray | float:
        return self.family.log_prior(models) + self.chain.log_prior(models)

    def filtered(self, model: Population) -> np.ndarray:
        """(rows, states): each row's state probabilities given the rows up to it."""
        recursion = self._alone(model)
        weights = recursion.filtered()
        if recursion.method.in_logs:
            weights = np.exp(weights - weights.max(1, keepdims=True))
        del recursion  # and with it a long history's densities
        by_state = self.chain.fold(weights).T.copy()
        by_state /= sum(by_state)  # in one order, however many rows there are
        return by_state.T

    def carried(self, model: Population, log_start: np.ndarray | None = None) -> np.ndarray:
        """The last row's filtered log probabilities by hidden state, from the model's start or from `log_start`.

        A state whose probability has underflowed is still there, and may be the only one to explain a later row.
        """
        recursion = self._alone(model, log_start)
        last = recursion.filtered()[-1]
        weights = last if recursion.method.in_logs else logarithm(last)
        return weights - np.logaddexp.reduce(weights)

    def smoothed(self, model: Population) -> np.ndarray:
        """(rows, states): each row's state probabilities given its whole sequence."""
        if model.n_states == 1:
            return np.ones((len(self.data.values), 1))
        recursion = self._alone(model)
        posterior = recursion.script.lend(recursion.density)
        recursion.smooth(posterior)
        weights = posterior[0, :, : len(self.data.values)].T
        return np.minimum(self.chain.fold(weights), 1.0) if self.chain.memory else weights

    def log_densities(self, model: Population, script: Script | None = None) -> np.ndarray:
        """(rows, hidden states): each row's log density under each; 0 for a missing row."""
        return self._density(model, script or Script())[1][0, :, : len(self.data.values)].T.copy()

    def viterbi(self, model: Population) -> tuple[np.ndarray, np.ndarray]:
        """The likeliest path of states, and each sequence's log-probability jointly with it."""
        script = Script()
        tables, density = self._density(model, script)
        logs = tables.arrays["log_start"][0], logarithm(self._moves(tables, tables.arrays, script))
        path, joint = recursions.best_paths(*logs, self.data.bounds, density[0], bool(self.memo))
        return self.chain.regimes(model.n_states)[path] if self.chain.memory else path, _finite_or_impossible(joint)

    def statistics(self, models: Population, by_sequence: bool = False, script: Script | None = None) -> Arrays:
        """The E-step, with the model as first axis; `by_sequence`, with the sequences of one model there instead.

        Beside the family's statistics: `objective` (without priors), `first` (the posterior of the first rows), and
        `flows` (the derivative by `trans`) or, if driven, `logits` and `curvature`.
        """
        stats = self._over_blocks(partial(self._expect, by_sequence), models, script or Script())
        if not by_sequence:
            return stats
        count, whole = self.data.n_sequences, _BY_SEQUENCE | {"objective"}
        return {
            name: part[0] if name in whole else part.reshape(count, -1, *part.shape[2:]) for name, part in stats.items()
        }

    def gradient(self, models: Population, by_sequence: bool = False) -> Arrays:
        """The log-likelihood's derivative by every parameter, each entry taken as free; 0 for what is forbidden."""
        stats = self.statistics(models, by_sequence)
        return self.family.gradient(models, stats, self.design) | self.chain.gradient(models, stats)

    def step(self, models: Population, script: Script | None = None) -> tuple[np.ndarray, Population, np.ndarray]:
        """One EM iteration: the models' objectives, their successors, and the rows that each of their states holds.

        Once the models have changed in place, `script.again()` brings all three up to date.
        """
        script, successors = script or Script(), models.copy()
        stats = self.statistics(models, script=script)
        objective, occupancy = stats["objective"], self.occupancy(models, stats, script)
        if isinstance(self.log_prior(models), np.ndarray):
            objective = script.keep(lambda: stats["objective"] + self.log_prior(models))
        script.do(self.family.maximise, models, stats, self.design, successors)
        script.do(self.chain.maximise, models, stats, successors)
        return objective, successors, occupancy

    def occupancy(self, models: Population, stats: Arrays, script: Script) -> np.ndarray:
        """(models, states): the rows that each state holds."""
        held = np.empty((len(models), models.n_states))
        rows = self.family.rows(stats).reshape(len(held), self.design.n_patterns, held.shape[1], -1)
        script.do(np.add.reduce, rows, (1, 3), None, held)
        return held

    def _expect(self, apart: bool, recursion: ForwardBackward, block: Arrays) -> Arrays:
        """One block's statistics, with the sequences `apart` or summed."""
        script, bounds, posterior = recursion.script, self.data.bounds, recursion.density
        flows, loglik, on_rows = recursion.smooth(posterior), recursion.loglik, posterior[..., : bounds[-1]]
        if self.data.weighted and not apart:
            objective = script.keep(self._weigh, loglik, on_rows, flows)
        else:
            objective = loglik if apart else _over_sequences(loglik, script)
        stats = self.chain.statistics(flows, recursion.moves, bounds, apart, script)
        first = np.empty((*posterior.shape[:2], len(bounds) - 1))
        script.do(posterior.take, bounds[:-1], 2, first, "clip")
        stats["first"] = first.mT
        for name in () if apart else _BY_SEQUENCE & stats.keys():
            stats[name] = _over_sequences(stats[name], script)
        if "seen" in block:
            script.do(np.multiply, on_rows, block["seen"], on_rows)
        design = self.design.by_sequence(bounds) if apart else self.design
        stats |= self.family.statistics(design.by_pattern(posterior, script), design, script)
        return stats | {"objective": objective}

    def _weigh(self, loglik: np.ndarray, posterior: np.ndarray, flows: np.ndarray) -> np.ndarray:
        """Multiply what each sequence has given by its weight, in place, and return the objectives."""
        objective, weights = self.data.weigh(loglik.T)
        by_row = weights.T.repeat(np.diff(self.data.bounds), axis=1)[:, None]
        posterior *= by_row
        if self.chain.n_inputs:
            flows[..., : by_row.shape[2]] *= by_row
        else:
            flows *= weights.T[..., None, None]
        return objective

    def _over_blocks(
        self, task: Callable[[ForwardBackward, Arrays], Arrays], models: Population, script: Script
    ) -> Arrays:
        tables = self._tables(models, script)
        count, n_hidden = tables.arrays["log_start"].shape
        method = self._method(count, n_hidden, tables.in_logs)

        def run(block: Arrays, script: Script) -> Arrays:
            density, moves = self._seen_density(block, script), self._moves(tables, block, script)
            recursion = ForwardBackward(self.data, method, block["log_start"], moves, tables.allowed, density, script)
            return task(recursion, block)

        return over_blocks(run, tables.arrays, len(self.data.values) * n_hidden, method.width, script)

    def _alone(self, model: Population, log_start: np.ndarray | None = None) -> ForwardBackward:
        script = Script()
        tables, density = self._density(model, script)
        method, moves = self._method(1, density.shape[1], tables.in_logs), self._moves(tables, tables.arrays, script)
        log_start = tables.arrays["log_start"] if log_start is None else log_start[None].copy()
        return ForwardBackward(self.data, method, log_start, moves, tables.allowed, density, script)

    def _density(self, model: Population, script: Script) -> tuple[Tables, np.ndarray]:
        """One model's tables and log densities. A long history goes by stretches, to keep few features at once."""
        rows, data = len(self.data.values), self.data
        if rows <= 2 * _STRETCH or model not in self.memo or self.chain.n_inputs:
            tables = self._tables(model, script)
            return tables, self._seen_density(tables.arrays, script)
        density = script.buffer("long density", (1, len(self.chain.regimes(model.n_states)), padded(rows)))
        for head in range(0, rows, _STRETCH):
            span = slice(head, min(head + _STRETCH, rows))
            regressors = None if data.regressors is None else data.regressors[span]
            stretch = Problem(self.family, Sequences.single(data.values[span], regressors=regressors), self.memo)
            tables, part = stretch._density(model, Script())
            density[..., span] = part[..., : span.stop - head]
        return tables, density

    def _seen_density(self, block: Arrays, script: Script) -> np.ndarray:
        density = self.design.by_time(self.family.log_density(block, self.design, script), script)
        if "seen" in block:
            on_rows = density[..., : len(self.data.values)]
            script.do(np.multiply, on_rows, block["seen"], on_rows)
        return density

    def _moves(self, tables: Tables, block: Arrays, script: Script) -> np.ndarray:
        moves = self.chain.moves(block["moves"], len(tables.allowed), script)
        if self.chain.n_inputs and tables.in_logs:
            script.do(np.multiply, moves, tables.allowed.reshape(-1, 1), moves)
        return moves

    def _tables(self, models: Population, script: Script) -> Tables:
        if models not in self.memo or self.design.observed is not None:
            return self._prepared(models, script)
        self.memo[models] = self.memo[models] or self._prepared(models, script)
        return self.memo[models]

    def _prepared(self, models: Population, script: Script) -> Tables:
        hidden = self.chain.unfold(models)
        if hidden is not models:
            script.later(lambda: np.copyto(hidden.values, self.chain.unfold(models).values))
        arrays = self.family.tables(hidden, self.design, script)
        arrays["log_start"], arrays["moves"] = script.keep(logarithm, hidden.start), self.chain.table(hidden, script)
        if "half" in models.layout:
            arrays["seen"] = self.data.halves[models.half.astype(int), None]
        # EM keeps every zero, and takes nothing else below `SAFE`, so this holds when the script is repeated.
        if needs_logs(hidden):
            return Tables(arrays, hidden.trans.max(0) > 0, True)
        return Tables(arrays, _ones(hidden.trans.shape[1:], bool), False)

    def _method(self, count: int, n_states: int, in_logs: bool) -> Method:
        """A lone model takes two lanes, unless full vectors are compiled already. On a long history, all do."""
        cells = n_states * len(self.data.values)
        if count > 1:
            self._populated.add(n_states)
        width = WIDTH if n_states in self._populated and cells * WIDTH <= _LANE_CELLS else 2
        if in_logs:  # the logarithms are nearly all of the work
            most = 0
        elif width > 2 or cells > _BUSY_CELLS:
            most = 16
        else:  # only the commonest counts repay their compiling; a fitted model is used again
            most = 3 if self.memo else 2
        return Method(recursions.compiled_states(n_states, most), width, in_logs, self.chain.n_inputs > 0)


def _over_sequences(values: np.ndarray, script: Script) -> np.ndarray:
    return values[:, 0] if values.shape[1] == 1 else script.keep(np.add.reduce, values, 1)


def chain_for(family: Family, inputs: np.ndarray | None) -> Chain:
    """The kind of chain that a family and the inputs of its transitions call for."""
    if family.memory:
        return Expanded(family.memory)
    return Chain() if inputs is None else Driven(inputs)


def needs_logs(models: Population) -> bool:
    """Whether rescaled probabilities could lose a path that matters."""
    moves = models.trans.ravel()
    return bool(moves[moves.argmin()] < recursions.SAFE)


def _finite_or_impossible(loglik: np.ndarray) -> np.ndarray:
    loglik[loglik < LOG_ZERO / 2] = -np.inf
    return loglik
