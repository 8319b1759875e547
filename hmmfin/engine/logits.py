"""From lines of logarithms to lines of weights, row by row, without overflow."""

from typing import Any

import numpy as np

from hmmfin.engine.compiling import Kernel, kernel, subroutine
from hmmfin.engine.lanes import MANY, exp, lane_sum, log, maximum, splat, store, view, windows, within


@subroutine
def _largest(lines: Any, first: int, stride: int, count: int) -> Any:
    largest = splat(-np.inf, MANY)
    for j in range(count):
        largest = maximum(largest, lines[first + j * stride])
    return largest


@kernel
def shift_out(in_logs: bool) -> Kernel:
    """Take each row's largest from the log `density` (models, states, padded rows), and sum those in `loglik`.

    Unless `in_logs`, what is left then becomes its exponential. First the start is joined to each sequence's first row,
    so that it cannot leave only unreachable states to shift by.
    """

    def run(log_start: Any, bounds: Any, density: Any, loglik: Any) -> None:
        (count, n, stride), lines, cells = density.shape, windows(density, MANY), view(density, 1)
        for model in range(count):
            for s in range(len(bounds) - 1):
                first, stop = model * n * stride + bounds[s], model * n * stride + bounds[s + 1]
                total = splat(0.0, MANY)
                for j in range(n):
                    cells[first + j * stride] += view(log_start, 1)[model * n + j]
                for t in range(first, stop, MANY):
                    largest = _largest(lines, t, stride, n)
                    total += within(0, stop - t, largest, 0.0)
                    for j in range(n):
                        shifted = lines[t + j * stride] - largest
                        store(density, t + j * stride, 0, stop - t, shifted if in_logs else exp(shifted))
                loglik[model, s] = lane_sum(total)

    return run


@kernel
def softmax() -> Kernel:
    """Turn `logits` (groups, logits, padded rows) into shares of at least `floor`, and fill each group's log total."""

    def run(logits: Any, rows: int, floor: float, log_totals: Any) -> None:
        (groups, size, stride), lines = logits.shape, windows(logits, MANY)
        for group in range(groups):
            for t in range(0, rows, MANY):
                first, total = group * size * stride + t, splat(0.0, MANY)
                largest = _largest(lines, first, stride, size)
                for j in range(size):
                    lines[first + j * stride] = weight = exp(lines[first + j * stride] - largest)
                    total += weight
                scale = 1.0 / total
                for j in range(size):
                    lines[first + j * stride] = maximum(lines[first + j * stride] * scale, floor)
                windows(log_totals, MANY)[group * stride + t] = largest + log(total)

    return run
