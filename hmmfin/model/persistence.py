"""How far a level's forecast stays with its last value.

Without lags, a model expects each row at its regime's mean, but a slow level such as an interest rate stays near where
it was. So the next value is forecast as `weight * last + (1 - weight) * mean`, with less spread than its regime has.
"""

from typing import NamedTuple, Self

import numpy as np

from hmmfin.engine import Population, Problem

_SIGNIFICANT = 3.0  # standard errors, which is about where a test rejects a unit root


class Persistence(NamedTuple):
    weight: np.ndarray  # by column: the last value's; 0 for returns, and for a level that has no memory of its own
    spread: np.ndarray  # (states, columns): the next value's deviation, as a share of its regime's

    @classmethod
    def learn(cls, problem: Problem, model: Population, transitions: np.ndarray, levels: np.ndarray) -> Self | None:
        """By least squares on the one-step forecasts of the training rows. None if no column has any."""
        means, covariances = problem.family.moments(model)
        filtered, values, copies = problem.filtered(model), problem.data.values, problem.row_copies(model)
        weight, spread = np.zeros(len(levels)), np.ones(means.shape)
        for column in levels.nonzero()[0]:
            known, mean = ~np.isnan(values[:, column]), means[:, column]
            rows = np.flatnonzero(known & np.roll(known, 1) & (problem.data.positions > 0))
            now, last = values[rows, column], values[rows - 1, column]
            expected = filtered[rows - 1] @ (transitions @ mean)
            weight[column] = kept = _weight_of(now - expected, last - expected, copies[rows, 0])
            if kept:
                squares = ((now - kept * last)[:, None] - (1 - kept) * mean) ** 2
                shares = filtered[rows] * copies[rows]
                totals = (shares * squares).sum(0)
                # One average row is added to each state, for those that hold almost none.
                variances = (totals + totals.sum() / shares.sum()) / (shares.sum(0) + 1)
                spread[:, column] = np.sqrt(variances / covariances[:, column, column]).clip(1e-9)
        return cls(weight, spread) if weight.any() else None

    def as_lag(self, model: Population, means: np.ndarray) -> Population:
        """The model whose states have these `means`, as an autoregression on one lag."""
        means, spread = means[:, None, None], self.spread[:, None, None]
        intercepts = (1 - self.weight) * means + spread * (model.mean[0] - means)
        slopes = np.tile(np.diag(self.weight), (*intercepts.shape[:2], 1, 1))
        terms, cov = np.concatenate([intercepts, slopes], axis=2), model.cov * spread * spread.swapaxes(2, 3)
        return Population.of(**model.parts() | {"mean": terms[None], "cov": cov})


def last_values(rows: np.ndarray) -> np.ndarray:
    """(1, columns): each column's latest value that is not missing."""
    latest_first = rows[::-1]
    return np.take_along_axis(latest_first, np.isnan(latest_first).argmin(0)[None], 0)


def _weight_of(surprises: np.ndarray, gaps: np.ndarray, copies: np.ndarray) -> float:
    """The slope through the origin, from 0 to 1. The nearer end stands unless the rows clearly reject it."""
    if not (squares := copies @ gaps**2):
        return 0.0
    slope = float(np.clip(copies @ (surprises * gaps) / squares, 0, 1))
    scores = gaps * (surprises - slope * gaps)
    error = np.sqrt(copies @ scores**2) / squares  # White's, since a level's steps vary in size
    return slope if abs(slope - round(slope)) > _SIGNIFICANT * error else float(round(slope))
