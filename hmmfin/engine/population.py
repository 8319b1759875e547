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
_ANYTHING = np.ones(1)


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

    def parts(self) -> dict[str, np.ndarray]:
        return {name: getattr(self, name) for name in self.layout}

    def replace(self, **parts: np.ndarray) -> Self:
        return self.of(**(self.parts() | parts))

    def successors(self, parts: dict[str, np.ndarray]) -> Self:
        """New values for every part, in the same shapes."""
        count = len(self.values)
        return type(self)(np.concatenate([parts[name].reshape(count, -1) for name in self.layout], 1), self.layout)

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


def normalised(weights: np.ndarray, allowed: np.ndarray = _ANYTHING) -> np.ndarray:
    """Probabilities along the last axis: zero where `allowed` is, never quite zero elsewhere.

    `allowed` is repeated along the first axes, if it has fewer cells.
    """
    result = np.array(weights, dtype=float, order="C")
    _normalise()(result.reshape(-1, result.shape[-1]), np.array(allowed, dtype=float, order="C").reshape(-1))
    return result


@kernel
def _normalise() -> Kernel:
    def run(weights: Any, allowed: Any) -> None:
        size = weights.shape[1]
        for row in range(len(weights)):
            total = 0.0
            for k in range(size):
                is_allowed = allowed[(row * size + k) % len(allowed)] > 0
                weights[row, k] = (1e-200 if weights[row, k] < 1e-200 else weights[row, k]) if is_allowed else 0.0
                total += weights[row, k]
            for k in range(size):
                share, least = weights[row, k] / total, SMALLEST_PROBABILITY * (weights[row, k] > 0)
                weights[row, k] = least if share < least else share

    return run


def logarithm(probabilities: np.ndarray) -> np.ndarray:
    """Their logarithms, with a huge negative number for zero."""
    if np.count_nonzero(probabilities) == probabilities.size:
        return np.log(probabilities)
    return np.log(probabilities, where=probabilities > 0, out=np.full(probabilities.shape, LOG_ZERO))
