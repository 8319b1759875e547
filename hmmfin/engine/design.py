"""Rows as features, and the two products with them that every family and the driven transitions share.

A Gaussian's log density is linear in the products of a row's values, a Poisson's in its counts, a transition's logit
in its inputs. `project` therefore gives densities, and `accumulate` the statistics of the M-step. Coefficients may
differ by the row's pattern: which of its columns are missing, or which symbol it holds.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from hmmfin.engine.blocks import Workspace
from hmmfin.engine.compiling import Kernel, kernel
from hmmfin.engine.lanes import MANY, exp, log, maximum, scratch, splat, view

TILE = 8  # rows handled together; features and buffers have this many spare rows at the end


@dataclass(frozen=True)
class Design:
    """Encoded rows."""

    features: np.ndarray  # (features, rows + TILE); the first is 1, and all are 0 for a missing row
    runs: np.ndarray  # (runs, 3): first row, stop row and pattern of each stretch of one pattern
    n_patterns: int = 1
    observed: np.ndarray | None = None  # (patterns, columns), where some rows are partly missing

    @classmethod
    def of(cls, features: np.ndarray, pattern: np.ndarray | None = None, n_patterns: int = 1, **more: Any) -> Self:
        """From padded features and each row's pattern."""
        rows = features.shape[1] - TILE
        if pattern is None:
            return cls(features, np.array([[0, rows, 0]]))
        first = np.flatnonzero(np.diff(pattern, prepend=-1))
        return cls(features, np.column_stack([first, np.append(first[1:], rows), pattern[first]]), n_patterns, **more)

    @cached_property
    def n_rows(self) -> int:
        return self.features.shape[1] - TILE

    @cached_property
    def missing_rows(self) -> np.ndarray:
        return np.flatnonzero(self.features[0, :-TILE] == 0)

    @property
    def pattern(self) -> np.ndarray:
        return np.repeat(self.runs[:, 2], self.runs[:, 1] - self.runs[:, 0])

    def by_sequence(self, bounds: np.ndarray) -> Self:
        """The same rows with patterns counted apart for each sequence."""
        sequence = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
        apart = self.of(self.features, sequence * self.n_patterns + self.pattern)
        return replace(self, runs=apart.runs, n_patterns=self.n_patterns * (len(bounds) - 1))

    def project(self, coefficients: np.ndarray, work: Workspace, name: str) -> np.ndarray:
        """(rows, outputs, lanes), in the buffer `name`, from coefficients (patterns, outputs, features, lanes)."""
        _, outputs, size, width = coefficients.shape
        result = work.buffer(name, self.n_rows + TILE, outputs, width)
        if self._suits_blas(width):
            np.matmul(self.features.T, coefficients[0, ..., 0].T, out=result[..., 0])
        else:
            _project(_compiled_size(size, width), width)(self.features, self.runs, coefficients, result)
        return result

    def accumulate(self, weights: np.ndarray, work: Workspace, name: str = "sums") -> np.ndarray:
        """(patterns, outputs, features, lanes): the features summed under weights (rows, outputs, lanes)."""
        _, outputs, width = weights.shape
        sums = work.buffer(name, self.n_patterns, outputs, len(self.features), width)
        if self._suits_blas(width):
            np.matmul(weights[:-TILE, :, 0].T, self.features[:, :-TILE].T, out=sums[0, ..., 0])
        else:
            _accumulate(_compiled_size(len(self.features), width), width)(self.features, self.runs, weights, sums)
        return sums

    def sum_by_label(self, labels: np.ndarray, outputs: int) -> np.ndarray:
        """(models, patterns, outputs, features): the features summed under hard labels (models, rows)."""
        sums = np.zeros((len(labels), self.n_patterns, outputs, len(self.features)))
        _sum_by_label()(self.features, self.runs, labels, sums)
        return sums

    def _suits_blas(self, width: int) -> bool:
        return width == self.n_patterns == 1 and len(self.features) > 20


def blank_features(size: int, rows: int) -> np.ndarray:
    """Room for the features of a design."""
    features = np.empty((size, rows + TILE))
    features[:, rows:] = 0.0
    return features


def pair_products(columns: Iterable[np.ndarray], pairs: np.ndarray) -> np.ndarray:
    """Features that are the products of the given pairs (2, features) among 1 and the columns."""
    factors: list[Any] = [1.0, *columns]
    features = blank_features(pairs.shape[1], len(factors[1]))
    for number, (left, right) in enumerate(pairs.T.tolist()):
        if left == 0:
            features[number, :-TILE] = factors[right]
        else:
            np.multiply(factors[left], factors[right], out=features[number, :-TILE])
    return features


def _compiled_size(size: int, width: int) -> int:
    return size if size <= 10 and width > 1 else 0


@kernel
def _project(size: int, width: int) -> Kernel:
    abreast = TILE if width == 1 else 1  # rows in a vector: a lone model leaves the lanes to them
    lanes = abreast * width

    def run(features: Any, runs: Any, coefficients: Any, result: Any) -> None:
        n, outputs = size if size > 0 else features.shape[0], result.shape[1]
        theta, out, total = view(coefficients, width), view(result, width), scratch(TILE, width)
        for stretch in range(len(runs)):
            # A tile may run past its stretch: the next stretch overwrites those rows.
            for t in range(runs[stretch, 0], runs[stretch, 1], TILE):
                for j in range(outputs):
                    cell = (runs[stretch, 2] * outputs + j) * n
                    for r in range(TILE):
                        total[r] = 0.0
                    for k in range(n):
                        x = view(features[k, np.uint64(t) :], abreast)
                        for r in range(TILE // abreast):
                            view(total, lanes)[r] += theta[cell + k] * x[r]
                    for r in range(TILE):
                        out[(t + r) * outputs + j] = total[r]

    return run


@kernel
def _accumulate(size: int, width: int) -> Kernel:
    def run(features: Any, runs: Any, weights: Any, sums: Any) -> None:
        n, outputs, stride = size if size > 0 else features.shape[0], weights.shape[1], features.shape[1]
        x, weight, out, tile = view(features, 1), view(weights, width), view(sums, width), scratch(TILE, width)
        for cell in range(sums.size // width):
            out[cell] = 0.0
        for stretch in range(len(runs)):
            stop, pattern = runs[stretch, 1], runs[stretch, 2]
            for t in range(runs[stretch, 0], stop, TILE):
                for j in range(outputs):
                    cell = (pattern * outputs + j) * n
                    for r in range(TILE):
                        tile[r] = weight[(t + r) * outputs + j] if t + r < stop else splat(0.0, width)
                    for k in range(n):
                        total = out[cell + k]
                        for r in range(TILE):
                            total += tile[r] * x[k * stride + t + r]
                        out[cell + k] = total

    return run


@kernel
def _sum_by_label() -> Kernel:
    def run(features: Any, runs: Any, labels: Any, sums: Any) -> None:
        for model in range(len(labels)):
            for stretch in range(len(runs)):
                totals = sums[model, runs[stretch, 2]]
                for t in range(np.uint64(runs[stretch, 0]), np.uint64(runs[stretch, 1])):  # unsigned skips a check
                    label = np.uint64(labels[model, t])
                    for k in range(len(features)):
                        totals[label, k] += features[k, t]

    return run


@kernel
def shift_out(width: int, in_logs: bool) -> Kernel:
    """Take its largest from each of the first `groups` runs of `size` logits, and put that in `shifts`.

    Unless `in_logs`, they then become their exponentials. `logits` is a workspace's buffer, whose spare room takes the
    overrun of working many at a time, and it has room for `TILE` more runs.
    """

    def run(logits: Any, groups: int, size: int, shifts: Any) -> None:
        value, many, shift = view(logits, width), view(logits, MANY), scratch(TILE, width)
        for head in range(0, groups, MANY):
            stop = min(head + MANY, groups)
            for group in range(head, stop, TILE):
                for k in range(TILE):
                    shift[k] = -np.inf
                for cell in range(group * size, (group + 1) * size):
                    for k in range(TILE):
                        shift[k] = maximum(shift[k], value[cell + k * size])
                for cell in range(group * size, (group + 1) * size):
                    for k in range(TILE):
                        value[cell + k * size] = value[cell + k * size] - shift[k]
                for k in range(TILE):
                    view(shifts, width)[group + k] = shift[k]
            if not in_logs:
                # Exponentials are quickest in a loop of their own, many at a time at any width.
                for cell in range(head // MANY * size * width, (stop * size * width + MANY - 1) // MANY):
                    many[cell] = exp(many[cell])

    return run


def softmax(logits: np.ndarray, groups: int, size: int, floor: float, log_totals: np.ndarray) -> None:
    """Turn the first `groups` runs of `size` logits into shares of at least `floor`, and fill in their log totals.

    Both arrays are a workspace's buffers.
    """
    shift_out(logits.shape[-1], False)(logits, groups, size, log_totals)
    _share(logits.shape[-1])(logits, groups, size, floor, log_totals)


@kernel
def _share(width: int) -> Kernel:
    def run(weights: Any, groups: int, size: int, floor: float, log_totals: Any) -> None:
        value, totals = view(weights, width), scratch(MANY, width)
        for head in range(0, groups, MANY):
            for k in range(MANY):
                totals[k] = 1.0
            for k in range(min(MANY, groups - head)):
                first, total = (head + k) * size, splat(0.0, width)
                for cell in range(first, first + size):
                    total += value[cell]
                totals[k], scale = total, 1.0 / total
                for cell in range(first, first + size):
                    value[cell] = maximum(value[cell] * scale, floor)
            for cell in range(width):
                view(log_totals, MANY)[head // MANY * width + cell] += log(view(totals, MANY)[cell])

    return run
