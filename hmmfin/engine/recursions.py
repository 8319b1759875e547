"""The forward, backward and Viterbi recursions. They know only transitions and a block of densities.

The first two run in lanes, as `folding` deals them: `density` and `alpha` are (vectors, steps, states, lanes), and
`moves` is (vectors, states x states, lanes), with the steps after the vectors if `driven`.

While every transition is at least `SAFE`, any state can be reached at any step, so what underflows could never have
mattered, and the recursions multiply rescaled probabilities. Otherwise (`in_logs`) the same source runs on logarithms
and visits only the transitions that are `allowed` in either half of the lanes.
"""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hmmfin.engine.compiling import Kernel, kernel
from hmmfin.engine.lanes import (
    LOG_ZERO,
    Emitter,
    add_product,
    exp,
    lanewise,
    log,
    log_add,
    maximum,
    minimum,
    product,
    scratch,
    splat,
    view,
)

MAX_STATES = 32
SAFE = 1e-13
_CHUNK = 8  # steps between rescalings; where two lanes meet, SAFE to twice this power is still far from underflow
_other_half = lanewise(lambda emit, x: emit.shuffle(x, x, np.roll(range(emit.width), emit.width // 2).tolist()))


@lanewise
def _same(emit: Emitter, x: Any) -> Any:
    return x


@lanewise
def _log_or_zero(emit: Emitter, x: Any) -> Any:
    return emit.if_greater(x, 0.0, emit.log(x), LOG_ZERO)


@lanewise
def _log_add_product(emit: Emitter, total: Any, x: Any, y: Any) -> Any:
    return emit.log_add(total, emit("fadd", x, y))


@lanewise
def _add_exp(emit: Emitter, total: Any, x: Any, y: Any) -> Any:
    return emit("fadd", total, emit.exp(emit.minimum(emit("fadd", x, y), 600.0)))


class _Arithmetic(NamedTuple):
    """Of weights, which are probabilities on some scale, or their logarithms."""

    one: float
    plus: Callable[..., Any]
    times: Callable[..., Any]
    over: Callable[..., Any]
    plus_times: Callable[..., Any]
    count_times: Callable[..., Any]  # a plain number, plus the product of two weights as one
    to_log: Callable[..., Any]
    from_probability: Callable[..., Any]
    to_probability: Callable[..., Any]


_PLAIN = _Arithmetic(1.0, operator.add, product, operator.truediv, add_product, add_product, log, _same, _same)
_IN_LOGS = _Arithmetic(0.0, log_add, operator.add, operator.sub, _log_add_product, _add_exp, _same, _log_or_zero, exp)


@kernel
def forward(states: int, width: int, in_logs: bool, driven: bool) -> Kernel:
    """Fill `alpha` (filtered weights), add to `loglik` (models, sequences), and rescale `density` for `backward`.

    The first rows' `density` includes the start. If the sequences are `folded`, the last step is where the two halves
    meet, and leaves that row's smoothed probabilities. If no backward pass follows, `alpha` may be `density` itself.
    `states` is 0 for a kernel that serves any count.
    """
    one, plus, times, over, plus_times, _, to_log, from_probability, _ = _IN_LOGS if in_logs else _PLAIN
    room, pairs = states or MAX_STATES, width // 2
    square = room * room

    def run(
        moves: Any, allowed: Any, bounds: Any, spans: Any, folded: bool, density: Any, alpha: Any, loglik: Any
    ) -> None:
        n = states if states > 0 else alpha.shape[2]
        a, b, weight = view(moves, width), view(density, width), view(alpha, width)
        move, last, now, spare = scratch(square, width), scratch(room, width), scratch(room, width), scratch(1, width)
        for vector in range(len(alpha)):
            for cell in range(0 if driven else n * n):
                move[cell] = from_probability(a[vector * n * n + cell])
            for s in range(len(bounds) - 1):
                first, stop = vector * alpha.shape[1] + spans[s], vector * alpha.shape[1] + spans[s + 1]
                # With an even number of rows, the other half has been through the last step's row.
                own = stop - (folded and (bounds[s + 1] - bounds[s]) % 2 == 0)
                total, due = splat(0.0, width), first + _CHUNK - 1
                for j in range(n):
                    now[j] = one
                for t in range(first, stop):
                    row = t * n
                    if t > first:
                        for cell in range(n * n if driven else 0):
                            move[cell] = from_probability(a[row * n + cell])
                        for j in range(n):
                            arriving = times(last[0], move[j])
                            for i in range(1, n):
                                if not in_logs or allowed[i, j]:
                                    arriving = plus_times(arriving, last[i], move[i * n + j])
                            now[j] = arriving
                    if t == own:
                        break
                    for j in range(n):
                        weight[row + j] = last[j] = times(b[row + j], now[j])
                    if t == due and (t + 1 < own or not folded):  # the halves meet on the scale that they have
                        mass, due = last[0], due + _CHUNK
                        for j in range(1, n):
                            mass = plus(mass, last[j])
                        total, scale = total + to_log(mass), over(one, mass)
                        for j in range(n):
                            b[row + j] = times(b[row + j], scale)
                            weight[row + j] = last[j] = times(last[j], scale)

                if folded:
                    row = (stop - 1) * n
                    mass = times(now[0], _other_half(last[n - 1]))
                    for j in range(1, n):
                        mass = plus_times(mass, now[j], _other_half(last[n - 1 - j]))
                    for j in range(n):
                        b[row + j] = over(_other_half(last[n - 1 - j]), mass)
                        weight[row + j] = times(now[j], b[row + j])
                    spare[0] = total + _other_half(total) + to_log(mass)
                    for k in range(min(pairs, len(loglik) - vector * pairs)):
                        view(loglik, 1)[(vector * pairs + k) * loglik.shape[1] + s] += view(spare, 1)[k]

    return run


@kernel
def backward(states: int, width: int, in_logs: bool, driven: bool) -> Kernel:
    """From the middle outwards, turn `alpha` into smoothed probabilities.

    `flows` (models, sequences, states, states) gets the log-likelihood's derivative by each transition probability.
    If `driven`, `moves` gets instead the probability that each was taken at each step.
    """
    one, _, times, _, plus_times, count_times, _, from_probability, to_probability = _IN_LOGS if in_logs else _PLAIN
    room, pairs = states or MAX_STATES, width // 2
    square = room * room

    def run(moves: Any, allowed: Any, bounds: Any, spans: Any, density: Any, alpha: Any, flows: Any) -> None:
        n = states if states > 0 else alpha.shape[2]
        a, b, weight, flow = view(moves, width), view(density, width), view(alpha, width), view(flows, 1)
        move, used, spare = scratch(square, width), scratch(square, width), scratch(square, width)
        beta, ahead = scratch(room, width), scratch(room, width)
        for vector in range(len(alpha)):
            for cell in range(0 if driven else n * n):
                move[cell] = from_probability(a[vector * n * n + cell])
            for s in range(len(bounds) - 1):
                first, middle = vector * alpha.shape[1] + spans[s], vector * alpha.shape[1] + spans[s + 1] - 1
                # With an even number of rows, both halves count the move in the middle.
                twice = (bounds[s + 1] - bounds[s]) % 2 == 0
                for j in range(n):
                    beta[j] = one
                    weight[middle * n + j] = minimum(to_probability(weight[middle * n + j]), 1.0)
                for cell in range(n * n):
                    used[cell] = 0.0
                    if twice:
                        before, after = weight[(middle - 1) * n + cell // n], b[middle * n + cell % n]
                        used[cell] = product(count_times(0.0, before, after), -0.5)
                for t in range(middle, first, -1):
                    row = t * n
                    for j in range(n):
                        ahead[j] = times(b[row + j], beta[j])
                    for cell in range(n * n if driven else 0):
                        move[cell] = from_probability(a[row * n + cell])
                    for i in range(n):
                        before, leaving = weight[row - n + i], times(move[i * n], ahead[0])
                        for j in range(n):
                            if not in_logs or allowed[i, j]:
                                if j > 0:
                                    leaving = plus_times(leaving, move[i * n + j], ahead[j])
                                if driven:
                                    taken = times(before, times(move[i * n + j], ahead[j]))
                                    a[(row + i) * n + j] = to_probability(taken)
                                else:
                                    used[i * n + j] = count_times(used[i * n + j], before, ahead[j])
                        beta[i] = leaving
                        weight[row - n + i] = minimum(to_probability(times(before, leaving)), 1.0)

                for cell in range(0 if driven else n * n):
                    spare[cell] = used[cell] + _other_half(used[n * n - 1 - cell % n * n - cell // n])
                for k in range(0 if driven else min(pairs, len(flows) - vector * pairs)):
                    own = ((vector * pairs + k) * flows.shape[1] + s) * n * n
                    for cell in range(n * n):
                        flow[own + cell] = view(spare, 1)[cell * width + k]

    return run


@kernel
def viterbi(states: int, driven: bool) -> Kernel:
    """Fill `path` with one model's likeliest states and `joint` with each sequence's log P(observations, path).

    `start`, the transitions `a` and the densities `b`, which it overwrites, are flat arrays of logarithms.
    """
    room = states or MAX_STATES

    def run(start: Any, a: Any, bounds: Any, b: Any, path: Any, joint: Any) -> None:
        n, move, score = states if states > 0 else len(start), view(a, 1), view(b, 1)
        last, now, stride = scratch(room, 1), scratch(room, 1), len(b) // n
        apart = stride if driven else 1  # between two transitions of one row
        for s in range(len(bounds) - 1):
            first, stop = bounds[s], bounds[s + 1]
            for j in range(n):
                score[j * stride + first] = last[j] = score[j * stride + first] + start[j]
            for t in range(first + 1, stop):
                step = t if driven else 0
                for j in range(n):
                    best = last[0] + move[j * apart + step]
                    for i in range(1, n):
                        best = maximum(best, last[i] + move[(i * n + j) * apart + step])
                    now[j] = best
                for j in range(n):
                    score[j * stride + t] = last[j] = score[j * stride + t] + now[j]

            state = 0
            for j in range(n):
                state = j if b[j * stride + stop - 1] > b[state * stride + stop - 1] else state
            joint[s], path[stop - 1] = b[state * stride + stop - 1], state
            # Finding each step again is quicker than keeping them all, since a path nearly always stays.
            # Unsigned indices skip a check.
            for t in range(stop - 2, first - 1, -1):
                into = state * apart + (t + 1 if driven else 0)
                staying = best_total = b[np.uint64(state * stride + t)] + a[np.uint64(into + state * n * apart)]
                for i in range(n):
                    best_total = max(best_total, b[np.uint64(i * stride + t)] + a[np.uint64(into + i * n * apart)])
                if best_total > staying:
                    state = 0
                    while b[np.uint64(state * stride + t)] + a[np.uint64(into + state * n * apart)] < best_total:
                        state += 1
                path[np.uint64(t)] = state

    return run


def compiled_states(n_states: int, most: int) -> int:
    """The state count, up to the `most` that earn kernels of their own, which are faster but slow to compile; or 0."""
    return n_states if 2 <= n_states <= most else 0


def best_paths(
    log_start: np.ndarray, log_moves: np.ndarray, bounds: np.ndarray, scores: np.ndarray, reused: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """Viterbi's path through `scores` (states, rows or more), and each sequence's total along it.

    `log_moves` is (states, states), or has a line like those of `scores` for each. `scores` becomes, in place, the
    total of the best path that ends in each state at each row. A model that is `reused` is worth more compiling.
    """
    path, totals = np.empty(bounds[-1], np.int64), np.empty(len(bounds) - 1)
    run = viterbi(compiled_states(len(log_start), 3 if reused else 0), log_moves.size > len(log_start) ** 2)
    run(log_start, log_moves.ravel(), bounds, scores.reshape(-1), path, totals)
    return path, totals
