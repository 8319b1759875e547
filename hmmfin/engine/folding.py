"""Moving a block of models between lines of rows and the vector lanes that the recursions run in.

A recursion cannot take several rows at once, but the backward one is the forward one on reversed rows and transposed
moves. So each sequence is folded at its middle row: a model's lane in the lower half of a vector holds the rows from
the first on, and its lane in the upper half those from the last back. Both halves then run at once.

The upper half also numbers the states backwards, so that a left-right model allows the same moves in both.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from hmmfin.engine.compiling import Kernel, kernel
from hmmfin.engine.lanes import WIDTH, reverse, scratch, store, transpose, view, windows
from hmmfin.engine.script import Script


class Seating(NamedTuple):
    """Which line each lane holds, as (vectors, lines of one model, lanes). The last model fills any spare lanes."""

    states: np.ndarray
    moves: np.ndarray


def mirrored(moves: np.ndarray) -> np.ndarray:
    """A matrix of moves as the upper half has it."""
    return moves.T[::-1, ::-1]


@lru_cache(maxsize=256)
def seating(count: int, n_states: int, width: int) -> Seating:
    """For `count` models, of which a vector holds half its `width`."""
    pairs = width // 2
    models = np.arange(count + -count % pairs).clip(max=count - 1).reshape(-1, 1, pairs)
    states, moves = np.arange(n_states)[:, None], np.arange(n_states**2).reshape(n_states, n_states)
    onward, back = (models * moves.size + cells.reshape(-1, 1) for cells in (moves, mirrored(moves)))
    lines = np.concatenate([models * n_states + states, models * n_states + states[::-1]], axis=2)
    return Seating(lines, np.concatenate([onward, back], axis=2))


class Fold(NamedTuple):
    """In the lanes, the sequence that is rows `bounds[s]` to `bounds[s + 1]` is steps `spans[s]` to `spans[s + 1]`.

    A `lag` of 1 is for moves: the one into a row is, going back, the one out of it.
    """

    bounds: np.ndarray
    spans: np.ndarray

    def deal(self, lines: np.ndarray, seats: np.ndarray, lag: int, script: Script, name: str) -> np.ndarray:
        """(vectors, steps and some to spare, lines of one model, lanes), in the buffer `name`."""
        vectors, each, width = seats.shape
        lanes = script.buffer(name, (vectors, self.spans[-1] + WIDTH, each, width))
        script.do(_deal(width), lines, seats, self.bounds, self.spans, lag, lanes)
        return lanes

    def collect(self, lanes: np.ndarray, seats: np.ndarray, lag: int, lines: np.ndarray, script: Script) -> None:
        """The inverse of `deal`, into `lines`."""
        script.do(_collect(seats.shape[2]), lanes, seats, self.bounds, self.spans, lag, lines)


@kernel
def _deal(width: int) -> Kernel:
    pairs = width // 2

    def run(lines: Any, seats: Any, bounds: Any, spans: Any, lag: int, lanes: Any) -> None:
        (vectors, steps, each, _), stride = lanes.shape, lines.shape[2]
        rows, out, tile = windows(lines, WIDTH), view(lanes, width), scratch(width, WIDTH)
        for vector in range(vectors):
            for s in range(len(bounds) - 1):
                # The last steps may run past their sequence: the next one overwrites those.
                for t in range(0, spans[s + 1] - spans[s], WIDTH):
                    head, tail = bounds[s] + t, bounds[s + 1] + lag - t - WIDTH
                    for j in range(each):
                        for k in range(pairs):
                            tile[k] = rows[seats[vector, j, k] * stride + head]
                            tile[pairs + k] = reverse(rows[seats[vector, j, pairs + k] * stride + tail])
                        transpose(tile, width, WIDTH)
                        for r in range(WIDTH):
                            out[(vector * steps + spans[s] + t + r) * each + j] = view(tile, width)[r]

    return run


@kernel
def _collect(width: int) -> Kernel:
    pairs = width // 2

    def run(lanes: Any, seats: Any, bounds: Any, spans: Any, lag: int, lines: Any) -> None:
        (vectors, steps, each, _), (count, _, stride) = lanes.shape, lines.shape
        given, tile = view(lanes, width), scratch(width, WIDTH)
        for vector in range(vectors):
            for s in range(len(bounds) - 1):
                onward = spans[s + 1] - spans[s]
                back = bounds[s + 1] + lag - bounds[s] - onward
                for t in range(0, onward, WIDTH):
                    head, tail = bounds[s] + t, bounds[s + 1] + lag - t - WIDTH
                    for j in range(each):
                        for r in range(WIDTH):
                            view(tile, width)[r] = given[(vector * steps + spans[s] + t + r) * each + j]
                        transpose(tile, WIDTH, width)
                        for k in range(pairs):
                            if vector * pairs + k < count:
                                store(lines, seats[vector, j, k] * stride + head, 0, onward - t, tile[k])
                                cell = seats[vector, j, pairs + k] * stride + tail
                                store(lines, cell, WIDTH - back + t, WIDTH, reverse(tile[pairs + k]))

    return run
