"""Rows as features, and the two products with them that every family and the driven transitions share.

A Gaussian's log density is linear in the products of a row's values, a Poisson's in its counts, a transition's logit
in its inputs. `project` therefore gives densities, and `accumulate` the statistics of the M-step. Coefficients may
differ by the row's pattern: which of its columns are missing, or which symbol it holds.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, Self

import numpy as np

from hmmfin.engine.compiling import Kernel, kernel
from hmmfin.engine.lanes import WIDTH, lane_sum, scratch, view, windows, within
from hmmfin.engine.script import Script, aligned, padded

_OUTPUTS = 4  # that a product works on at once, each with a few sums in registers
_CACHED = 2048  # cells that stay in the first-level cache while a product uses them again


@dataclass(frozen=True)
class Design:
    """Encoded rows, sorted by pattern. What it takes and gives is (models, outputs, padded rows), in its order."""

    features: np.ndarray  # (features, padded rows); the first is 1, and all are 0 for a missing row
    runs: np.ndarray  # (runs, 3): first row, stop row and pattern of each stretch of one pattern
    n_rows: int
    n_patterns: int = 1
    order: np.ndarray | None = None  # with several patterns, each row's number in the data
    observed: np.ndarray | None = None  # (patterns, columns), where some rows are partly missing

    @classmethod
    def of(
        cls, features: np.ndarray, rows: int, pattern: np.ndarray | None = None, n_patterns: int = 1, **more: Any
    ) -> Self:
        """From padded features, which it sorts in place, and each row's pattern."""
        if pattern is None:
            return cls(features, np.array([[0, rows, 0]]), rows)
        order = pattern.astype(np.min_scalar_type(n_patterns)).argsort(kind="stable")  # small numbers sort by counting
        features[:, :rows] = features.take(order, axis=1)
        return cls(features, _runs(pattern[order]), rows, n_patterns, order, **more)

    @cached_property
    def missing_rows(self) -> np.ndarray:
        return np.flatnonzero(self.features[0, : self.n_rows] == 0)

    def blank_missing(self, log_density: np.ndarray) -> None:
        """Make missing rows say nothing."""
        log_density[..., self.missing_rows] = 0.0

    def by_sequence(self, bounds: np.ndarray) -> Self:
        """The same rows with patterns counted apart for each sequence."""
        sequence = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
        sequence = sequence if self.order is None else sequence[self.order]
        pattern = np.repeat(self.runs[:, 2], self.runs[:, 1] - self.runs[:, 0])
        runs = _runs(sequence * self.n_patterns + pattern)
        return replace(self, runs=runs, n_patterns=self.n_patterns * (len(bounds) - 1))

    def by_pattern(self, lines: np.ndarray, script: Script) -> np.ndarray:
        """Lines of the data's rows, put in the design's order."""
        return lines if self.order is None else _reordered(lines, self.order, script, "by pattern")

    def by_time(self, lines: np.ndarray, script: Script) -> np.ndarray:
        """The inverse of `by_pattern`."""
        return lines if self.order is None else _reordered(lines, self._places, script, "by time")

    @cached_property
    def _places(self) -> np.ndarray:
        places = np.empty(self.n_rows, dtype=np.intp)
        places[self.order] = np.arange(self.n_rows)
        return places

    def project(self, coefficients: np.ndarray, script: Script, name: str) -> np.ndarray:
        """Each row's value, in the buffer `name`, from coefficients (models, patterns, outputs, features)."""
        count, n_patterns, outputs, _ = coefficients.shape
        result = script.buffer(name, (count, outputs, self.features.shape[1]))
        if n_patterns > 1:
            coefficients = script.keep(np.swapaxes, coefficients, 0, 1)
        script.do(_project(), self.features, self.runs, coefficients, result)
        return result

    def accumulate(self, weights: np.ndarray, script: Script) -> np.ndarray:
        """(models, patterns, outputs, features): the features summed under each row's weights."""
        sums = np.empty((self.n_patterns, *weights.shape[:2], len(self.features)))
        script.do(_accumulate(_features_at_once(len(self.features))), self.features, self.runs, weights, sums)
        return sums.swapaxes(0, 1)

    def sum_by_label(self, labels: np.ndarray, outputs: int) -> np.ndarray:
        """`accumulate` under hard labels (models, rows), a model at a time so as to need only one's weights."""
        weights, script, sums = np.empty((1, outputs, self.features.shape[1])), Script(), []
        kind = np.min_scalar_type(outputs)  # small numbers are compared many at a time
        for own in labels.astype(kind):
            weights[0, :, : self.n_rows] = own == np.arange(outputs, dtype=kind)[:, None]
            sums.append(self.accumulate(self.by_pattern(weights, script), script))
        return np.concatenate(sums)


def _runs(pattern: np.ndarray) -> np.ndarray:
    first = np.flatnonzero(np.diff(pattern, prepend=-1))
    return np.column_stack([first, np.append(first[1:], len(pattern)), pattern[first]])


def _reordered(lines: np.ndarray, order: np.ndarray, script: Script, name: str) -> np.ndarray:
    result = script.buffer(name, lines.shape)
    script.do(_gather(), lines, order, result)
    return result


@kernel
def _gather() -> Kernel:
    def run(lines: Any, order: Any, result: Any) -> None:
        for first in range(0, lines.size, lines.shape[2]):
            for t in range(len(order)):
                view(result, 1)[first + t] = view(lines, 1)[first + order[t]]

    return run


def blank_features(size: int, rows: int) -> np.ndarray:
    """Room for the features of a design."""
    features = aligned((size, padded(rows)))
    features[:, rows:] = 0.0
    return features


def pair_products(columns: Iterable[np.ndarray], pairs: np.ndarray) -> np.ndarray:
    """Features that are the products of the given pairs (2, features) among 1 and the columns."""
    factors: list[Any] = [1.0, *columns]
    rows = len(factors[1])
    features = blank_features(pairs.shape[1], rows)
    for number, (left, right) in enumerate(pairs.T.tolist()):
        if left == 0:
            features[number, :rows] = factors[right]
        else:
            np.multiply(factors[left], factors[right], out=features[number, :rows])
    return features


@kernel
def _project() -> Kernel:
    abreast = 2 * WIDTH

    def run(features: Any, runs: Any, coefficients: Any, result: Any) -> None:
        (size, stride), lines = features.shape, result.shape[0] * result.shape[1]
        x, theta, out = windows(features, abreast), view(coefficients, 1), windows(result, abreast)
        total, chunk = scratch(_OUTPUTS, abreast), max(_CACHED // (size * abreast), 1) * abreast
        for stretch in range(len(runs)):
            # The last rows may run past their stretch: the next stretch overwrites those.
            stop, own = runs[stretch, 1], runs[stretch, 2] * lines
            for head in range(runs[stretch, 0], stop, chunk):
                for line in range(0, lines, _OUTPUTS):
                    for t in range(head, min(head + chunk, stop), abreast):
                        for j in range(_OUTPUTS):
                            total[j] = 0.0
                        for k in range(size):
                            for j in range(_OUTPUTS):
                                total[j] += theta[(own + min(line + j, lines - 1)) * size + k] * x[k * stride + t]
                        for j in range(_OUTPUTS):
                            if line + j < lines:
                                out[(line + j) * stride + t] = total[j]

    return run


@cache
def _features_at_once(size: int) -> int:
    """As many as the registers hold sums for, with the fewest to spare in the last turn."""
    return min((3, 4, 5) if WIDTH > 4 else (3,), key=lambda count: -size % count)


@kernel
def _accumulate(abreast: int) -> Kernel:
    chunk, cells = _CACHED // _OUTPUTS, _OUTPUTS * abreast

    def run(features: Any, runs: Any, weights: Any, sums: Any) -> None:
        (size, stride), lines = features.shape, weights.shape[0] * weights.shape[1]
        x, weight, out = windows(features, WIDTH), windows(weights, WIDTH), view(sums, 1)
        total = scratch(cells, WIDTH)
        for cell in range(sums.size):
            out[cell] = 0.0
        for stretch in range(len(runs)):
            own = runs[stretch, 2] * lines
            for head in range(runs[stretch, 0], runs[stretch, 1], chunk):
                stop = min(head + chunk, runs[stretch, 1])
                for line in range(0, lines, _OUTPUTS):
                    for feature in range(0, size, abreast):
                        for cell in range(cells):
                            total[cell] = 0.0
                        for t in range(head, stop, WIDTH):
                            for j in range(_OUTPUTS):
                                row = within(0, stop - t, weight[min(line + j, lines - 1) * stride + t], 0.0)
                                for k in range(abreast):
                                    total[j * abreast + k] += row * x[min(feature + k, size - 1) * stride + t]
                        for j in range(_OUTPUTS):
                            for k in range(abreast):
                                if line + j < lines and feature + k < size:
                                    out[(own + line + j) * size + feature + k] += lane_sum(total[j * abreast + k])

    return run
