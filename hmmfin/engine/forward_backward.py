"""From one block's log densities to its likelihoods and state probabilities."""

from typing import NamedTuple

import numpy as np

from hmmfin.engine import recursions
from hmmfin.engine.folding import Fold, Seating, mirrored, seating
from hmmfin.engine.logits import shift_out
from hmmfin.engine.script import Script
from hmmfin.engine.sequences import Sequences


class Method(NamedTuple):
    """How the recursions run on some models."""

    states: int  # the count that is compiled in, or 0
    width: int
    in_logs: bool
    driven: bool


class _Dealt(NamedTuple):
    """A block in lanes, as the forward pass leaves it."""

    seats: Seating
    fold: Fold
    moves: np.ndarray
    allowed: np.ndarray
    density: np.ndarray
    alpha: np.ndarray


class ForwardBackward:
    """`density` is (models, states, padded rows), and is overwritten. `allowed` marks any model's moves."""

    def __init__(
        self,
        data: Sequences,
        method: Method,
        log_start: np.ndarray,
        moves: np.ndarray,
        allowed: np.ndarray,
        density: np.ndarray,
        script: Script,
    ) -> None:
        self.data, self.method, self.script = data, method, script
        self.moves, self.allowed, self.density = moves, allowed, density
        self.chainless = density.shape[1] == 1 and not method.driven
        self.loglik = np.empty((len(density), data.n_sequences))
        if self.chainless:
            script.do(np.add.reduceat, density[:, 0, : len(data.values)], data.bounds[:-1], 1, None, self.loglik)
        else:
            script.do(shift_out(method.in_logs), log_start, data.bounds, density, self.loglik)

    def filtered(self) -> np.ndarray:
        """(rows, states) for the first model: weights given the rows up to each, or their logarithms if `in_logs`."""
        rows = len(self.data.values)
        return np.ones((rows, 1)) if self.chainless else self._forward(folded=False).alpha[0, :rows, :, 0]

    def log_likelihood(self) -> np.ndarray:
        """(models, sequences)."""
        if not self.chainless:
            self._forward()
        return self.loglik

    def smooth(self, posterior: np.ndarray) -> np.ndarray:
        """Complete `loglik`, fill `posterior` (which may be the density), and return what `backward` finds of moves."""
        script, (count, n_states, _), bounds = self.script, self.density.shape, self.data.bounds
        shape = count, len(bounds) - 1, n_states, n_states
        flows = script.buffer("flows", self.moves.shape) if self.method.driven else np.empty(shape)
        if self.chainless:
            script.do(posterior.fill, 1.0)
            script.do(np.copyto, flows[..., 0, 0], bounds[1:] - bounds[:-1] - 1.0)
            return flows
        seats, fold, moves, allowed, density, alpha = self._forward(backward_follows=True)
        script.do(recursions.backward(*self.method), moves, allowed, *fold, density, alpha, flows)
        fold.collect(alpha, seats.states, 0, posterior, script)
        if self.method.driven:
            fold.collect(moves, seats.moves, 1, flows, script)
        elif self.method.in_logs:
            script.do(np.multiply, flows, self.allowed, flows)
        return flows

    def _forward(self, folded: bool = True, backward_follows: bool = False) -> _Dealt:
        script, method, data = self.script, self.method, self.data
        seats = seating(*self.density.shape[:2], method.width)
        fold = Fold(data.bounds, data.folded if folded else data.bounds)
        density = fold.deal(self.density, seats.states, 0, script, "density lanes")
        if method.driven:
            moves = fold.deal(self.moves, seats.moves, 1, script, "move lanes")
        else:
            moves = np.empty(seats.moves.shape)
            script.do(self.moves.take, seats.moves, None, moves, "clip")
        allowed = np.ascontiguousarray(self.allowed | mirrored(self.allowed)) if method.in_logs else self.allowed
        alpha = script.buffer("alpha", density.shape) if backward_follows else density
        script.do(recursions.forward(*method), moves, allowed, *fold, folded, density, alpha, self.loglik)
        return _Dealt(seats, fold, moves, allowed, density, alpha)
