"""Models of one shape, side by side."""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np

from hmmfin.engine.compiling import Kernel, kernel
from hmmfin.engine.lanes import LOG_ZERO

Layout = dict[str, tuple[slice, tuple[int, ...]]]
SMALLEST_PROBABILITY = 1e-12  # of anything that is allowed at all


@functools.cache
def _layout(shapes: tuple[tuple[str, tuple[int, ...]], ...]) -> Layout:
    layout, stop = {}, 0
    for name, shape in shapes:
        start, stop = stop, stop + math.prod(shape)
        layout[name] = slice(start, stop), shape
    return layout


class Population:
    """A row of `values` for each model; attributes are named views of it with the model as first axis.

    Every model has `start` (states) and `trans` (states, states), whose zeros mark what is forbidden. Driven
    transitions add `slope` (states, states, inputs). The emission family names the rest.
    """

    def __init__(self, values: np.ndarray, layout: Layout) -> None:
        self.values, self.layout = values, layout

    @classmethod
    def of(cls, **parts: np.ndarray) -> Self:
        names = sorted(parts)
        values = np.concatenate([parts[name].reshape(len(parts[name]), -1) for name in names], axis=1, dtype=float)
        return cls(values, _layout(tuple((name, parts[name].shape[1:]) for name in names)))

    @classmethod
    def single(cls, **parts: np.ndarray) -> Self:
        """One model, from arrays without the model axis."""
        return cls.of(**{name: np.asarray(part)[None] for name, part in parts.items()})

    @classmethod
    def join(cls, groups: Sequence["Population"]) -> Self:
        return cls(np.concatenate([group.values for group in groups]), groups[0].layout)

    def __getattr__(self, name: str) -> np.ndarray:
        if name not in self.__dict__.get("layout", ()):
            raise AttributeError(name)
        columns, shape = self.layout[name]
        view = self.__dict__[name] = self.values[:, columns].reshape(len(self.values), *shape)
        return view

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.values, self.layout)  # copies of the views would no longer be views

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: Any) -> Self:
        """A copy of the chosen models; an integer gives a population of one."""
        return type(self)(np.array(self.values[index], ndmin=2), self.layout)

    @property
    def n_states(self) -> int:
        return self.layout["start"][1][0]

    @property
    def n_components(self) -> int:
        return self.layout["weight"][1][1] if "weight" in self.layout else 1

    @property
    def shape(self) -> tuple[int, int]:
        """The counts of states and of components."""
        return self.n_states, self.n_components

    @functools.cached_property
    def regressions(self) -> tuple[int, ...]:
        """For a kernel: where `mean` and `cov` begin in `values`, the terms of a regression, and its columns."""
        return self.column("mean"), self.column("cov"), *self.layout["mean"][1][2:]

    def parts(self) -> dict[str, np.ndarray]:
        return {name: getattr(self, name) for name in self.layout}

    def replace(self, **parts: np.ndarray) -> Self:
        return self.of(**(self.parts() | parts))

    def copy(self) -> Self:
        return type(self)(self.values.copy(), self.layout)

    def column(self, name: str) -> int:
        """Where a part begins in `values`, for a kernel."""
        return self.layout[name][0].start

    def normalise(self, name: str, like: "Population | None" = None) -> None:
        """Turn a part into probabilities along its last axis: zero where they are in `like`, never quite elsewhere."""
        columns, shape = self.layout[name]
        allowed = self.values if like is None else like.values
        _normalise()(self.values, columns.start, columns.stop, shape[-1], like is not None, allowed)

    def take_states(self, order: Any) -> Self:
        """These states in this order. After dropping or repeating one, probabilities need normalising."""
        parts = {name: part[:, order] if part.ndim > 1 else part for name, part in self.parts().items()}
        return self.of(**parts | {name: parts[name][:, :, order] for name in ("trans", "slope") if name in parts})

    def along(self, name: str, where: Any, change: Any) -> np.ndarray:
        """A row of `values` that is zero but for this change to one part."""
        direction = type(self)(np.zeros((1, self.values.shape[1])), self.layout)
        getattr(direction, name)[0, ...][where] = change
        return direction.values[0]

    def along_simplex(self, name: str, held: np.ndarray) -> Iterator[np.ndarray]:
        """For each probability of one model that is not `held`, its growth at the cost of the largest in its row."""
        for *row, cell in np.argwhere(~held):
            chances = getattr(self, name)[0, *row]
            if cell != (largest := chances.argmax()):
                yield self.along(name, (*row, [cell, largest]), [chances[cell], -chances[cell]])


def normalised(weights: np.ndarray) -> np.ndarray:
    """Probabilities along the last axis, none of which is quite zero."""
    result = np.array(weights, dtype=float, order="C")
    rows = result.reshape(1, -1)
    _normalise()(rows, 0, result.size, result.shape[-1], False, rows)
    return result


@kernel
def _normalise() -> Kernel:
    def run(values: Any, first: int, stop: int, size: int, masked: bool, allowed: Any) -> None:
        for model in range(len(values)):
            weights = values[model]
            for head in range(first, stop, size):
                total = 0.0
                for k in range(head, head + size):
                    is_allowed = not masked or allowed[model % len(allowed), k] > 0
                    weights[k] = (1e-200 if weights[k] < 1e-200 else weights[k]) if is_allowed else 0.0
                    total += weights[k]
                for k in range(head, head + size):
                    share, least = weights[k] / total, SMALLEST_PROBABILITY * (weights[k] > 0)
                    weights[k] = least if share < least else share

    return run


def logarithm(probabilities: np.ndarray) -> np.ndarray:
    """Their logarithms, with a huge negative number for zero."""
    if np.count_nonzero(probabilities) == probabilities.size:
        return np.log(probabilities)
    return np.log(probabilities, where=probabilities > 0, out=np.full(probabilities.shape, LOG_ZERO))
