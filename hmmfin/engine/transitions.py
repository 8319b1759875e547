"""The Markov chain: fixed transitions, or ones driven by inputs. `Chain` is all that the rest asks of either.

A zero in `trans` forbids a move, so a masked chain is a fixed one. Driven, the move from i to j at row t has
probability proportional to `trans[i, j] * exp(slope[i, j] @ inputs[t])`: a multinomial logit whose intercepts are
`log(trans)`, with the slopes of staying held at zero.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from hmmfin.engine.compiling import Kernel, kernel
from hmmfin.engine.design import Design, pair_products
from hmmfin.engine.lanes import MANY, splat, windows
from hmmfin.engine.logits import softmax
from hmmfin.engine.population import SMALLEST_PROBABILITY, Population, logarithm, normalised
from hmmfin.engine.recursions import SAFE
from hmmfin.engine.script import Arrays, Script

SLOPE_PRECISION = 0.01  # of a normal prior on slopes of standardised inputs; keeps them finite when a move is rare
_LARGEST_STEP = 2.0  # in a logit, at inputs two deviations out


class Chain:
    """Fixed transitions."""

    plain = True  # whether it is a textbook chain, such as hmmlearn runs
    n_inputs = 0  # with any, the transitions differ from row to row
    memory = 0  # earlier regimes that a hidden state records

    def blank(self, count: int, n_states: int) -> Arrays:
        """Parameters that have seen no data, before they are normalised."""
        return {"start": np.ones((count, n_states)), "trans": np.ones((count, n_states, n_states))}

    def repair(self, models: Population) -> None:
        """Make whatever it has beside `start` and `trans` valid, in place."""

    def unfold(self, models: Population) -> Population:
        """The same models with a state for each hidden state, which is what the recursions run on."""
        return models

    def fold(self, weights: np.ndarray) -> np.ndarray:
        """Sums by regime of weights whose last axis is the hidden states."""
        return weights

    def regimes(self, n_states: int) -> np.ndarray:
        """The regime of each hidden state."""
        return np.arange(n_states)

    def table(self, hidden: Population, script: Script) -> np.ndarray:
        """What `moves` needs, with the model as first axis."""
        return hidden.trans

    def moves(self, table: np.ndarray, n_states: int, script: Script) -> np.ndarray:
        """The transition probabilities of one block of models, as the recursions take them."""
        return table

    def statistics(
        self, flows: np.ndarray, moves: np.ndarray, bounds: np.ndarray, apart: bool, script: Script
    ) -> Arrays:
        """From what the backward pass found of the `moves`, with the sequences `apart` or not. It overwrites both."""
        return {"flows": flows}

    def maximise(self, models: Population, stats: Arrays, into: Population) -> None:
        """The M-step."""
        into.start[...] = stats["first"]
        into.normalise("start", models)
        np.multiply(stats["flows"], models.trans, into.trans)
        into.normalise("trans", models)

    def gradient(self, models: Population, stats: Arrays) -> Arrays:
        """The log-likelihood's derivative by each parameter, with every entry taken as free."""
        return {"start": stats["first"] / np.maximum(models.start, 1e-300), "trans": stats["flows"]}

    def log_prior(self, models: Population) -> np.ndarray | float:
        """What the M-step maximises beside the log-likelihood."""
        return 0.0

    def add_prior(self, gradient: Population, models: Population) -> None:
        """Add the derivative of `log_prior`, in place."""

    def matrices(self, model: Population) -> np.ndarray:
        """One model's transition matrices (rows or 1, states, states); row t's is the move into t."""
        return model.trans

    def average(self, model: Population, posterior: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        """One model's transition matrix, averaged over the rows that each state holds."""
        return model.trans[0]

    def durations(self, model: Population, path: np.ndarray) -> np.ndarray:
        """How many rows one model's states last, given their likeliest path."""
        with np.errstate(divide="ignore"):
            return 1 / (1 - model.trans[0].diagonal())

    def held(self, model: Population, rare: np.ndarray) -> np.ndarray:
        """The moves that are on the boundary, given those that are too `rare` to estimate."""
        return rare

    def directions(self, model: Population, held: np.ndarray) -> Iterator[np.ndarray]:
        """A basis of the changes to the moves that are not `held`."""
        return model.along_simplex("trans", held)


class Driven(Chain):
    """Transitions driven by `inputs` (rows, inputs), which are encoded for the logits and for their Newton step."""

    plain = False

    def __init__(self, inputs: np.ndarray) -> None:
        self.n_inputs = inputs.shape[1]
        self.pairs = np.array(np.triu_indices(1 + self.n_inputs))
        self.quadratic = Design.of(pair_products(inputs.T, self.pairs), len(inputs))
        self.linear = Design.of(self.quadratic.features[: 1 + self.n_inputs], len(inputs))

    def blank(self, count: int, n_states: int) -> Arrays:
        return super().blank(count, n_states) | {"slope": np.zeros((count, n_states, n_states, self.n_inputs))}

    def repair(self, models: Population) -> None:
        models.slope[...] -= np.einsum("piik->pik", models.slope)[:, :, None].copy()

    def table(self, hidden: Population, script: Script) -> np.ndarray:
        logits = script.keep(np.concatenate, [script.keep(logarithm, hidden.trans)[..., None], hidden.slope], -1)
        return logits.reshape(len(hidden), 1, hidden.n_states**2, -1)

    def moves(self, table: np.ndarray, n_states: int, script: Script) -> np.ndarray:
        moves = self.linear.project(table, script, "moves")
        totals = script.buffer("totals", (len(moves), n_states, moves.shape[2]))
        script.do(softmax(), moves.reshape(-1, *totals.shape[1:]), self.linear.n_rows, SAFE, totals)
        script.do(moves[..., self.linear.n_rows :].fill, 0.0)
        return moves

    def statistics(
        self, flows: np.ndarray, moves: np.ndarray, bounds: np.ndarray, apart: bool, script: Script
    ) -> Arrays:
        script.do(flows.__setitem__, (..., bounds[:-1]), 0.0)  # no move leads into a first row
        script.do(_by_logits(), flows, moves, math.isqrt(moves.shape[1]), self.linear.n_rows)
        linear, quadratic = (d.by_sequence(bounds) if apart else d for d in (self.linear, self.quadratic))
        return {"logits": linear.accumulate(flows, script), "curvature": quadratic.accumulate(moves, script)}

    def maximise(self, models: Population, stats: Arrays, into: Population) -> None:
        """One Newton step on each move's logit. Twice these blocks bound the whole Hessian, so they ascend together."""
        size, shape = 1 + self.n_inputs, models.trans.shape
        free = (models.trans > 0) & ~np.eye(models.n_states, dtype=bool)
        gradient = stats["logits"].reshape(*shape, size).copy()
        gradient[..., 1:] -= SLOPE_PRECISION * models.slope
        curvature = np.empty((*shape, size, size))
        curvature[..., *self.pairs] = curvature[..., *self.pairs[::-1]] = stats["curvature"].reshape(*shape, -1)
        curvature += np.diag([1e-9] + [SLOPE_PRECISION] * self.n_inputs)
        step = np.linalg.solve(curvature, gradient[..., None])[..., 0] * free[..., None]
        reach = np.abs(step[..., :1]) + 2 * np.linalg.norm(step[..., 1:], axis=-1, keepdims=True)
        step /= np.maximum(reach / _LARGEST_STEP, 1.0)
        into.slope[...] = models.slope + step[..., 1:]
        super().maximise(models, stats | {"flows": np.exp(step[..., 0])}, into)

    def gradient(self, models: Population, stats: Arrays) -> Arrays:
        logits = stats["logits"].reshape(-1, *models.trans.shape[1:], 1 + self.n_inputs) * (models.trans > 0)[..., None]
        flows = logits[..., 0] / np.maximum(models.trans, 1e-300)
        return super().gradient(models, stats | {"flows": flows}) | {"slope": logits[..., 1:]}

    def log_prior(self, models: Population) -> np.ndarray:
        return -SLOPE_PRECISION / 2 * (models.slope**2).sum((1, 2, 3))

    def add_prior(self, gradient: Population, models: Population) -> None:
        gradient.slope[...] -= SLOPE_PRECISION * models.slope

    def matrices(self, model: Population) -> np.ndarray:
        n, script = model.n_states, Script()
        moves = self.moves(self.table(model, script), n, script)
        return moves[0, :, : self.linear.n_rows].T.reshape(-1, n, n) * (model.trans[0] > 0)

    def average(self, model: Population, posterior: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        visits = posterior[:-1] + 1e-12
        visits[bounds[1:-1] - 1] = 1e-12  # no move leads out of a last row
        moves = np.einsum("ti,tij->ij", visits, self.matrices(model)[1:])
        return moves / moves.sum(1, keepdims=True)  # so that a certain move is 1, and no hair more

    def durations(self, model: Population, path: np.ndarray) -> np.ndarray:
        rows, stays = np.bincount(path), np.bincount(path, np.diff(path, prepend=-1) != 0)
        return rows[rows > 0] / stays[rows > 0]

    def held(self, model: Population, rare: np.ndarray) -> np.ndarray:
        # A move that happens only at extreme inputs has its intercept on the engine's floor.
        return rare | (model.trans[0] < 10 * SMALLEST_PROBABILITY)

    def directions(self, model: Population, held: np.ndarray) -> Iterator[np.ndarray]:
        yield from super().directions(model, held)
        for origin, target in np.argwhere(~held & ~np.eye(model.n_states, dtype=bool)):
            yield from (model.along("slope", (origin, target, k), 1.0) for k in range(self.n_inputs))


@kernel
def _by_logits() -> Kernel:
    """Turn how often each move was `taken` into the derivative by its logit, and `moves` into that one's curvature."""

    def run(taken: Any, moves: Any, n: int, rows: int) -> None:
        (count, _, stride), flow, chance = moves.shape, windows(taken, MANY), windows(moves, MANY)
        for origin in range(count * n):
            for t in range(0, rows, MANY):
                first, held = origin * n * stride + t, splat(0.0, MANY)
                for j in range(n):
                    held += flow[first + j * stride]
                for j in range(n):
                    cell = first + j * stride
                    expected = held * chance[cell]
                    flow[cell], chance[cell] = flow[cell] - expected, expected * (1.0 - chance[cell])

    return run


def is_irreducible(trans: np.ndarray) -> bool:
    """Whether every state leads to every other, by moves that are not lost in rounding."""
    possible = trans >= SAFE
    return bool(possible.all() or np.linalg.matrix_power(possible + np.eye(len(trans)), len(trans)).all())


def stationary(trans: np.ndarray) -> np.ndarray:
    """The long-run distribution of an irreducible chain (or of each of several)."""
    n = trans.shape[-1]
    return normalised(np.linalg.solve((np.eye(n) - trans + 1).mT, np.ones(n))) if n > 1 else trans[..., 0]


def through_start(trans: np.ndarray, by_start: np.ndarray) -> np.ndarray:
    """The derivative by `trans` of whatever has the derivative `by_start` by the long-run distribution."""
    through = np.linalg.solve(np.eye(trans.shape[-1]) - trans + 1, by_start[..., None])
    return stationary(trans)[..., None] * through.mT
