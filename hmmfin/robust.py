"""Regime calls that survive error in a fitted model's parameters."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp
from sklearn.utils.validation import check_is_fitted

from hmmfin.abn import Interval, IntervalChain, calls
from hmmfin.abn.intervals import distributions, log, log_emissions
from hmmfin.engine import Population, Problem, Sequences
from hmmfin.engine.families import Categorical, Gaussian, Poisson
from hmmfin.model import RegimeHMM
from hmmfin.model.inputs.rows import Data
from hmmfin.spelling import spell_date


@dataclass(frozen=True, eq=False, repr=False)
class RobustRegimes:
    """What `robust_regimes` returns for one sequence. Row t uses the rows of `X` up to t only.

    Attributes
    ----------
    lower, upper : DataFrame
        The least and the greatest filtered probability of each regime.
    calls : Series
        The regime whose lower bound is above the threshold, or "undecided".
    log_likelihood : Interval
        Bounds on `model.score(X)`. They part steadily with the length of `X`, so compare them on short windows.
    """

    lower: pd.DataFrame
    upper: pd.DataFrame
    calls: pd.Series
    log_likelihood: Interval

    def __repr__(self) -> str:
        ranges = [f"{name} {self.lower[name].iloc[-1]:.0%} to {self.upper[name].iloc[-1]:.0%}" for name in self.lower]
        date = spell_date(self.calls.index[-1])
        return f"RobustRegimes({date}: {self.calls.iloc[-1]}; {', '.join(ranges)})"


def robust_regimes(
    model: RegimeHMM,
    X: Data,
    *,
    transitions: float | Interval = 1.0,
    emissions: float = 0.03,
    threshold: float = 0.5,
    last: int | None = None,
    exog: Data | None = None,
    transition_exog: Data | None = None,
) -> RobustRegimes:
    """Bound each day's regime probabilities over all models near a fitted one, and call only the clear days.

    The parameters may wander within their limits from day to day. This is a test of sensitivity, not a confidence
    interval.

    Parameters
    ----------
    model : RegimeHMM
        Fitted. For calls without look-ahead, fit it on earlier data than the days that you judge.
    X : Series, DataFrame or array, or a list or dict of them
        The rows to call, as in `fit`.
    transitions : float or Interval
        Each chance of changing regime may be multiplied or divided by up to `1 + transitions`; the default allows
        half to double. An `hmmfin.abn.Interval` of two matrices gives the limits themselves.
    emissions : float
        Each regime's volatility may be multiplied or divided by up to `1 + emissions`, and its mean may move by
        `emissions` times that regime's scale. In a mixture or a skewed Student-t, each component may do so by
        itself. Symbol probabilities and Poisson rates get the same factor.
    threshold : float
        The least probability, from 0.5, that a regime must exceed under every model to be called.
    last : int, optional
        Work out only this many final rows; with three or more states that saves time.
    exog, transition_exog : optional
        As in `fit`.

    Returns
    -------
    RobustRegimes, or a list or dict of them

    Examples
    --------
    >>> import hmmfin as hf
    >>> returns = hf.log_returns(hf.sample_prices())
    >>> model = hf.RegimeHMM(2).fit(returns[:"2006"])
    >>> result = hf.robust_regimes(model, returns)
    >>> result.calls[["2008-10-15", "2017-06-30"]].tolist()
    ['turbulent', 'calm']
    """
    if not isinstance(model, RegimeHMM):
        raise TypeError(
            f"model must be a fitted RegimeHMM, not {model!r}. RegimeHMM.from_hmmlearn converts hmmlearn's."
        )
    check_is_fitted(model)
    fitted = model.fitted_
    rows, problem = fitted.prepare(X, exog, transition_exog)
    if problem.chain.memory:
        raise ValueError("Robust calls need a model whose rows depend on one regime; refit without ar_form.")
    parts, data, matrices = fitted.model, problem.data, problem.chain.matrices(fitted.model)
    densities = _density_limits(problem, parts, _factor(emissions, "emissions"))
    offsets, results = fitted.encoding.log_offsets(rows, data), []
    for source, first, stop, offset in zip(rows.sources, rows.bounds, rows.bounds[1:], offsets):
        moves = matrices[0] if data.inputs is None else matrices[first:stop]
        limits = (
            transitions
            if isinstance(transitions, Interval)
            else _move_limits(moves, _factor(transitions, "transitions"))
        )
        chain = IntervalChain(parts.start[0], limits, Interval(*(limit[first:stop] for limit in densities)))
        index = source.index if isinstance(source, pd.Series | pd.DataFrame) else pd.RangeIndex(stop - first)
        bounds = Interval(*(pd.DataFrame(limit, index[-len(limit) :], fitted.columns) for limit in chain.filter(last)))
        likelihood = Interval(*(float(limit + offset) for limit in chain.log_likelihood()))
        results.append(RobustRegimes(*bounds, calls(bounds, fitted.names, threshold), likelihood))
    return rows.gather(results)


def _factor(error: Any, name: str) -> float:
    if not isinstance(error, Real) or not 0 <= float(error) < np.inf:
        raise ValueError(f"{name} must be a relative error of 0 or more, such as 0.05, not {error!r}.")
    return 1 + float(error)


def _move_limits(moves: np.ndarray, factor: float) -> Interval:
    """Staying takes up whatever the changes of regime leave."""
    stays = np.eye(moves.shape[-1], dtype=bool)
    return Interval(np.where(stays, 0, moves / factor), np.where(stays, moves > 0, np.minimum(moves * factor, 1)))


def _density_limits(problem: Problem, model: Population, factor: float) -> Interval:
    """The least and greatest log density (rows, states) of each row."""
    if isinstance(problem.family, Gaussian):
        return _continuous_limits(problem.family, problem.data, model, factor, problem.log_densities(model))
    if isinstance(problem.family, Categorical):
        limits = Interval(model.symbols[0] / factor, np.minimum(model.symbols[0] * factor, 1))
        limits = distributions(limits, "emissionprob", (None, None))
        return Interval(*(log_emissions(limit, problem.data.values) for limit in limits))
    if not isinstance(problem.family, Poisson):
        raise ValueError(f"Robust calls have no limits for {problem.family.title} emissions.")
    counts, rates = problem.data.values[:, None], model.rate[0]

    def gain(multiple: Any) -> np.ndarray:
        return counts * np.log(multiple) - rates * (multiple - 1)

    ends = np.minimum(gain(1 / factor), gain(factor)), gain(np.clip(counts / rates, 1 / factor, factor))
    return _ordered(*(problem.log_densities(model) + np.nansum(end, axis=2) for end in ends))


def _continuous_limits(
    family: Gaussian, data: Sequences, model: Population, factor: float, fitted: np.ndarray
) -> Interval:
    """A density depends on a row only through its Mahalanobis radius, so its extremes have a closed form."""
    weights, mean, scale, dof = family.components(model)
    size = weights.size
    apart = {name: part.reshape(size, 1, *part.shape[2:]) for name, part in (("mean", mean), ("cov", scale))}
    components = Population.single(start=np.ones(size), trans=np.ones((size, size)), **apart)
    normal = Problem(Gaussian(family.covariance, family.floor, family.n_regressors), replace(data, inputs=None))
    # The engine deals with missing columns and regressors; its densities at two scales give the radius back.
    narrow, wide = (normal.log_densities(components.replace(cov=components.cov * times)) for times in (1, 2))
    columns = (~np.isnan(data.values)).sum(axis=1, keepdims=True)
    radius = np.sqrt(np.maximum(4 * (wide - narrow) + 2 * np.log(2) * columns, 0))

    def height(radius: np.ndarray, scale: Any) -> np.ndarray:
        squares = (radius / scale) ** 2
        decay = (dof + columns) * np.log1p(squares / dof) if np.isfinite(dof) else squares
        return -columns * np.log(scale) - decay / 2

    near, far = np.maximum(radius - (factor - 1), 0), radius + (factor - 1) * (columns > 0)
    best_scale = np.clip(near / np.sqrt(np.maximum(columns, 1)), 1 / factor, factor)
    ends = np.minimum(height(far, 1 / factor), height(far, factor)), height(near, best_scale)
    log_heights = log(weights.ravel()) + narrow + radius**2 / 2  # at each component's centre, but for a constant

    def mixed(heights: np.ndarray) -> np.ndarray:
        return logsumexp((log_heights + heights).reshape(-1, *weights.shape), axis=2)

    return _ordered(*(fitted + mixed(end) - mixed(height(radius, 1)) for end in ends))


def _ordered(least: np.ndarray, most: np.ndarray) -> Interval:
    return Interval(np.minimum(least, most), most)  # rounding can cross limits that coincide
