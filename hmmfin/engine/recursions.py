"""The forward, backward and Viterbi recursions. They know only start, transitions and a block of log densities.

Arrays have the lanes as their last axis: `density` and `alpha` are (rows, states, lanes), `moves` is
(states, states, lanes), with rows in front if `driven`. Sequence s is rows `bounds[s]` to `bounds[s + 1]`.

While every transition is at least `SAFE`, any state can be reached at any step, so what underflows could never have
mattered, and the recursions multiply rescaled probabilities. Otherwise (`in_logs`) the same source runs on logarithms
and visits only the `allowed` transitions.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from hmmfin.engine.compiling import Kernel, kernel
from hmmfin.engine.lanes import LOG_ZERO, exp, lanewise, log, log_add, maximum, minimum, scratch, splat, view

MAX_STATES = 32
SAFE = 1e-13
_CHUNK = 16  # rows between rescalings; SAFE to this power is still far from underflow
_same = lanewise(lambda emit, x: x)


def _arithmetic(in_logs: bool) -> tuple[Callable[..., Any], ...]:
    """Sum, product and quotient of weights; a weight's logarithm; a weight from a probability and back."""
    if in_logs:
        return log_add, operator.add, operator.sub, _same, log, exp
    return operator.add, operator.mul, operator.truediv, log, _same, _same


@kernel
def forward(states: int, width: int, in_logs: bool, driven: bool) -> Kernel:
    """Fill `alpha` (filtered weights) and `loglik` (sequences, lanes), and rescale `density` for `backward`.

    `density` and `shifts` are as `shift_out` leaves them, and each first row's includes the start. `states` is 0 for
    a kernel that serves any count. If no backward pass follows, `alpha` may be `density` itself.
    """
    plus, times, over, to_log, from_probability, _ = _arithmetic(in_logs)
    room, one, zero = states or MAX_STATES, 0.0 if in_logs else 1.0, LOG_ZERO if in_logs else 0.0
    square = room * room

    def run(shifts: Any, moves: Any, allowed: Any, bounds: Any, density: Any, alpha: Any, loglik: Any) -> None:
        n = states if states > 0 else alpha.shape[1]
        shift, a, b, weight = view(shifts, width), view(moves, width), view(density, width), view(alpha, width)
        move, last, now = scratch(square, width), scratch(room, width), scratch(room, width)
        for cell in range(n * n):
            move[cell] = from_probability(a[cell])
        for s in range(len(bounds) - 1):
            first, total = bounds[s], splat(0.0, width)
            for j in range(n):
                now[j] = one
            for head in range(first, bounds[s + 1], _CHUNK):
                stop = min(head + _CHUNK, bounds[s + 1])
                for t in range(head, stop):
                    row = t * n
                    total += shift[t]
                    if driven:
                        for cell in range(n * n):
                            move[cell] = from_probability(a[row * n + cell])
                    if t > first:
                        for j in range(n):
                            arriving = splat(zero, width)
                            for i in range(n):
                                if not in_logs or allowed[i, j]:
                                    arriving = plus(arriving, times(last[i], move[i * n + j]))
                            now[j] = arriving
                    for j in range(n):
                        weight[row + j] = last[j] = times(b[row + j], now[j])
                mass = last[0]
                for j in range(1, n):
                    mass = plus(mass, last[j])
                total += to_log(mass)
                scale, row = over(one, mass), (stop - 1) * n
                for j in range(n):
                    b[row + j] = times(b[row + j], scale)
                    weight[row + j] = last[j] = times(last[j], scale)
            view(loglik, width)[s] = total

    return run


@kernel
def backward(states: int, width: int, in_logs: bool, driven: bool) -> Kernel:
    """Turn `alpha` into smoothed probabilities times each sequence's weight; `firsts` gets those of first rows.

    `flows` gets the log-likelihood's derivative by each transition probability: (sequences, states, states, lanes).
    If `driven`, it gets the derivative by each transition's logit at every row, and `moves` that logit's curvature.
    """
    plus, times, _, _, from_probability, to_probability = _arithmetic(in_logs)
    room, one, zero = states or MAX_STATES, 0.0 if in_logs else 1.0, LOG_ZERO if in_logs else 0.0
    square, largest = room * room, 600.0 if in_logs else np.inf

    def run(
        weights: Any, moves: Any, allowed: Any, bounds: Any, density: Any, alpha: Any, firsts: Any, flows: Any
    ) -> None:
        n = states if states > 0 else alpha.shape[1]
        a, b, weight, flow = view(moves, width), view(density, width), view(alpha, width), view(flows, width)
        move, used = scratch(square, width), scratch(square, width)
        beta, ahead = scratch(room, width), scratch(room, width)
        for cell in range(n * n):
            move[cell] = from_probability(a[cell])
        for s in range(len(bounds) - 1):
            first, stop = bounds[s], bounds[s + 1]
            share = view(weights, width)[s]
            for cell in range(n * n):
                used[cell] = zero
            for j in range(n):
                beta[j] = one
                weight[(stop - 1) * n + j] = to_probability(weight[(stop - 1) * n + j]) * share
            for t in range(stop - 1, first, -1):
                row = t * n
                for j in range(n):
                    ahead[j] = times(b[row + j], beta[j])
                if driven:
                    for cell in range(n * n):
                        move[cell] = from_probability(a[row * n + cell])
                for i in range(n):
                    before, leaving = weight[row - n + i], splat(zero, width)
                    for j in range(n):
                        if not in_logs or allowed[i, j]:
                            leaving = plus(leaving, times(move[i * n + j], ahead[j]))
                            if not driven:
                                used[i * n + j] = plus(used[i * n + j], times(before, ahead[j]))
                    beta[i] = leaving
                    weight[row - n + i] = posterior = to_probability(times(before, leaving)) * share
                    if driven:
                        for j in range(n):
                            cell = row * n + i * n + j
                            taken = to_probability(times(before, times(move[i * n + j], ahead[j]))) * share
                            expected = posterior * a[cell]
                            flow[cell], a[cell] = taken - expected, expected * (1.0 - a[cell])
            for j in range(n):
                view(firsts, width)[s * n + j] = weight[first * n + j]
            for cell in range(n * n):
                if driven:
                    flow[first * n * n + cell] = a[first * n * n + cell] = 0.0
                else:
                    flow[s * n * n + cell] = to_probability(minimum(used[cell], largest)) * share

    return run


@kernel
def viterbi(states: int, driven: bool) -> Kernel:
    """Fill `path` with one model's likeliest states and `joint` with each sequence's log P(observations, path).

    `start`, the transitions `a` and the densities `b`, which it overwrites, are flat arrays of logarithms.
    """
    room = states or MAX_STATES

    def run(start: Any, a: Any, bounds: Any, b: Any, path: Any, joint: Any) -> None:
        n, move, score = states if states > 0 else len(start), view(a, 1), view(b, 1)
        last, now = scratch(room, 1), scratch(room, 1)
        for s in range(len(bounds) - 1):
            first, stop = bounds[s], bounds[s + 1]
            for j in range(n):
                score[first * n + j] = last[j] = score[first * n + j] + start[j]
            for t in range(first + 1, stop):
                step = t * n * n if driven else 0
                for j in range(n):
                    best = last[0] + move[step + j]
                    for i in range(1, n):
                        best = maximum(best, last[i] + move[step + i * n + j])
                    now[j] = best
                for j in range(n):
                    score[t * n + j] = last[j] = score[t * n + j] + now[j]

            state = 0
            for j in range(n):
                state = j if b[(stop - 1) * n + j] > b[(stop - 1) * n + state] else state
            joint[s], path[stop - 1] = b[(stop - 1) * n + state], state
            for t in range(stop - 2, first - 1, -1):
                # Finding each step again is quicker than keeping them all, since a path nearly always stays.
                # Unsigned indices skip a check.
                row, into = t * n, ((t + 1) * n * n if driven else 0) + state
                best_total = b[np.uint64(row + state)] + a[np.uint64(into + state * n)]
                for i in range(n):
                    total = b[np.uint64(row + i)] + a[np.uint64(into + i * n)]
                    if total > best_total:
                        state, best_total = i, total
                path[np.uint64(t)] = state

    return run


def compiled_states(n_states: int, width: int, reused: bool) -> int:
    """The state count if it earns kernels of its own, which are up to twice as fast but take time to compile; or 0.

    A lone model earns them only if it is `reused`, as a fitted one is.
    """
    return n_states if 2 <= n_states <= (16 if width > 1 else 3 if reused else 0) else 0


def best_paths(
    log_start: np.ndarray, log_moves: np.ndarray, bounds: np.ndarray, scores: np.ndarray, reused: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """Viterbi's path through `scores` (rows, states), and each sequence's total along it.

    `log_moves` is (states, states), or that for every row. `scores` becomes, in place, the total of the best path
    that ends in each state at each row.
    """
    path, totals = np.empty(len(scores), np.int64), np.empty(len(bounds) - 1)
    run = viterbi(compiled_states(len(log_start), 1, reused), log_moves.size > len(log_start) ** 2)
    run(log_start, log_moves.ravel(), bounds, scores.reshape(-1), path, totals)
    return path, totals
