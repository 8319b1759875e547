"""Observed sequences, end to end, and how much each one counts."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Sequences:
    """Sequence s is rows `bounds[s]` to `bounds[s + 1]`, of which there is at least one.

    The objective is the sum of `weights` times the sequences' log-likelihoods. With `groups`, the sequences of one
    group are uniformly dependent instead: the group adds the logarithm of the sum of their likelihoods.
    """

    values: np.ndarray  # (rows, columns), NaN where missing
    bounds: np.ndarray
    regressors: np.ndarray | None = None  # (rows, regressors); a NaN makes the row missing
    inputs: np.ndarray | None = None  # (rows, inputs); row t drives the move into t
    weights: np.ndarray | None = None
    groups: np.ndarray | None = None  # numbered from 0

    @classmethod
    def single(cls, values: np.ndarray, **more: np.ndarray | None) -> Self:
        return cls(values.reshape(len(values), -1), np.array([0, len(values)]), **more)

    @property
    def n_sequences(self) -> int:
        return len(self.bounds) - 1

    @property
    def weighted(self) -> bool:
        return self.weights is not None or self.groups is not None

    @cached_property
    def complete(self) -> bool:
        """Whether no value or regressor is missing."""
        parts = [self.values] if self.regressors is None else [self.values, self.regressors]
        return not math.isnan(sum(map(sum_of_squares, parts)))

    @cached_property
    def positions(self) -> np.ndarray:
        """Each row's number within its sequence."""
        return np.arange(len(self.values)) - np.repeat(self.bounds[:-1], np.diff(self.bounds))

    @cached_property
    def folded(self) -> np.ndarray:
        """The bounds of the sequences if each ended at its middle row."""
        return np.array([0, *accumulate((stop - first) // 2 + 1 for first, stop in pairwise(self.bounds.tolist()))])

    @cached_property
    def halves(self) -> np.ndarray:
        """(2, rows): 1 for the even rows of each sequence, and for the odd ones.

        Missing rows are not counted, or regular gaps could leave one half empty.
        """
        observed = ~np.isnan(self.values).all(1)
        before = observed.cumsum() - observed
        odd = (before - before[self.bounds[:-1]].repeat(np.diff(self.bounds))) % 2
        return np.array([1 - odd, odd], dtype=float)

    @cached_property
    def n_observed(self) -> float:
        """Rows with an observation, each counted by its sequence's weight; a group counts as one sequence."""
        rows = np.add.reduceat(~np.isnan(self.values).all(1), self.bounds[:-1], dtype=float)
        if self.groups is not None:
            return float(rows @ (1 / np.bincount(self.groups)[self.groups]))
        return float(rows.sum() if self.weights is None else rows @ self.weights)

    def weigh(self, loglik: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From log-likelihoods (sequences, models): each model's objective, and each sequence's weight in it."""
        if self.groups is None:
            weights = np.ones(loglik.shape)
            if self.weights is not None:
                weights *= self.weights[:, None]
            return (weights * loglik).sum(0), weights
        totals = np.full((self.groups.max() + 1, loglik.shape[1]), -np.inf)
        np.logaddexp.at(totals, self.groups, loglik)
        return totals.sum(0), np.exp(loglik - totals[self.groups])


def sum_of_squares(values: np.ndarray) -> float:
    """The quickest look at every value: it bounds their sizes, and is NaN if any is."""
    cells = values.ravel("K")
    return float(np.vdot(cells, cells))
