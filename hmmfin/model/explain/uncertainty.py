"""Standard errors from the observed information.

The model is nudged once along each direction in which it is free to move. The engine's gradients at the nudged models
give the information, and the reported quantities at the same models give the delta method its derivatives.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from hmmfin.engine import Population, Problem, Sequences
from hmmfin.engine.blocks import Arrays
from hmmfin.engine.families import Gaussian
from hmmfin.engine.families.student import DOF_RANGE
from hmmfin.engine.population import SMALLEST_PROBABILITY
from hmmfin.engine.transitions import SLOPE_PRECISION, is_irreducible, matrices, stationary
from hmmfin.model.fitted import Fitted

MAX_PARAMETERS = 1000
_MAX_WORK = 3e10  # multiplications: a few seconds
_STEP = 1e-6  # of each direction's natural size
_FEWEST_EVENTS = 0.5  # expected in the training rows; a rarer event's probability is on its way to zero
_FLAT = 1e-5  # an eigenvalue of the information, scaled to a unit diagonal, that differencing cannot tell from zero
_BATCH = 64


@dataclass(frozen=True)
class Evidence:
    """What the summary needs of the training data. A model file holds this in place of the data."""

    n_rows: int
    bars_per_year: float | None  # if the first column looks like dated returns
    errors: Arrays | None  # of `quantities`: 0 on a boundary, NaN where undetermined; None if the model is too large

    @classmethod
    def gather(cls, fitted: Fitted, data: Sequences, dates: Any) -> Self:
        yearly = None
        if isinstance(dates, pd.DatetimeIndex) and dates.nunique() > 1 and _holds_returns(fitted, data):
            from hmmfin.prices.bars import bars_per_year

            yearly = bars_per_year(dates)
        return cls(len(data.values), yearly, standard_errors(fitted, data))


def quantities(fitted: Fitted) -> Arrays:
    """Every parameter, and what follows from them, in the data's units. NaN fills the cells that are no parameter."""
    parts = {name: part[0] for name, part in fitted.model.parts().items()}
    found: Arrays = {name: parts[name] for name in ("rate", "symbols", "weight", "dof") if name in parts}
    if "mean" in parts:
        mean, cov = fitted.moments()
        found |= {"mean": mean} | _spread(fitted, cov, "")
        terms, scale = fitted.regression(), fitted.encoding.values.scale
        if fitted.encoding.n_regressors:
            found["coefficient"] = (parts.get("weight", np.ones((1, 1)))[..., None, None] * terms).sum(1)
        if "weight" in parts:
            found |= {"component_coefficient": terms} | _spread(
                fitted, parts["cov"] * np.outer(scale, scale), "component_"
            )
    if (zeros := fitted.encoding.zero_share).any():
        found["zero_share"] = np.where(zeros > 0, zeros, np.nan)
    allowed, moves = parts["trans"] > 0, ~np.eye(len(fitted.names), dtype=bool)
    with np.errstate(divide="ignore", over="ignore"):
        found["duration"] = 1 / (fitted.transitions * moves).sum(1)
    found["transition"] = np.where(allowed, fitted.transitions, np.nan)
    if fitted.model.driven:
        found["logit"] = np.where((allowed & moves)[..., None], fitted.logits(), np.nan)
    return found | {"start": np.where(parts["start"] > 0, parts["start"], np.nan)}


def standard_errors(fitted: Fitted, data: Sequences) -> Arrays | None:
    """Of every one of the `quantities`, with the parameters on a boundary held where they are."""
    problem, model, n = Problem(fitted.family, data), fitted.model, fitted.model.n_states
    size = fitted.family.n_parameters(model) + (np.count_nonzero(model.trans) - n) * (1 + _n_inputs(model))
    each_row = n * model.n_components * len(problem.design.features) + n * n * (1 + 4 * _n_inputs(model))
    if size > MAX_PARAMETERS or size * len(data.values) * each_row > _MAX_WORK:
        return None
    held = _on_boundary(fitted, data)
    directions = np.array([np.zeros(model.values.size), *_directions(fitted, held)])
    nudged = Population(model.values + _STEP * directions, model.layout)
    long_run_start = data.n_sequences == 1 and is_irreducible(fitted.transitions) and not model.driven
    if long_run_start:
        nudged.start[...] = stationary(nudged.trans)

    slopes = _gradients(problem, nudged, long_run_start) @ directions[1:].T
    information = (slopes[0] - slopes[1:]) / _STEP
    if "dof" in held:  # judged by its inverse, in which the likelihood stays concave as the tails thin
        information -= np.diag(2 * slopes[0] * Population(directions[1:], model.layout).dof / model.dof)

    at = [quantities(one) for one in _refitted(fitted, problem, nudged)]
    with np.errstate(invalid="ignore"):
        changes = {name: np.array([one[name] - at[0][name] for one in at])[1:] / _STEP for name in at[0]}
    errors = _delta_method((information + information.T) / 2, changes)
    for name, marked in held.items():
        if name in errors:
            errors[name][marked] = 0.0
    if data.n_sequences == 1 and model.driven:
        errors["start"][...] = np.nan
    if "zero_share" in errors:
        errors["zero_share"] = np.sqrt(at[0]["zero_share"] * (1 - at[0]["zero_share"]) / len(data.values))
    return errors


def _n_inputs(model: Population) -> int:
    return model.slope.shape[-1] if model.driven else 0


def _spread(fitted: Fitted, cov: np.ndarray, prefix: str) -> Arrays:
    deviation = np.sqrt(cov.diagonal(0, -2, -1))
    if cov.shape[-1] == 1 or getattr(fitted.family, "covariance", "") in ("diag", "spherical"):
        return {f"{prefix}volatility": deviation}
    above = np.where(np.tri(cov.shape[-1], dtype=bool), np.nan, cov / deviation[..., None] / deviation[..., None, :])
    return {f"{prefix}volatility": deviation, f"{prefix}correlation": above}


def _holds_returns(fitted: Fitted, data: Sequences) -> bool:
    """Whether the first column is centred near zero and has little memory, unlike a level or a size."""
    scaling, column = fitted.encoding.values, data.values[:, 0]
    if "mean" not in fitted.model.layout or abs(scaling.centre[0]) > 0.6 * scaling.scale[0]:
        return False
    column = column[~np.isnan(column)]
    return bool(np.diff(column).var() > 1.2 * column.var())


def _on_boundary(fitted: Fitted, data: Sequences) -> Arrays:
    """Masks, named as the quantities are."""
    model, rows = fitted.model, fitted.share[:, None] * data.n_observed
    held = {"transition": fitted.transitions * rows < _FEWEST_EVENTS}
    # A driven move that happens only at extreme inputs has its intercept on the engine's floor.
    held["logit"] = held["transition"] = held["transition"] | (model.trans[0] < 10 * SMALLEST_PROBABILITY)
    held["duration"] = (held["transition"] | np.eye(model.n_states, dtype=bool)).all(1)
    if data.n_sequences > 1:
        held["start"] = model.start[0] * data.n_sequences < _FEWEST_EVENTS
    for name in model.layout.keys() & ("rate", "symbols", "weight"):
        held[name] = getattr(model, name)[0] * rows < _FEWEST_EVENTS
    if "dof" in model.layout:
        held["dof"] = np.array(not 1.001 * DOF_RANGE[0] < model.dof[0] < 0.999 * DOF_RANGE[1])
    if isinstance(fitted.family, Gaussian):
        at_floor = Gaussian.collapsed(fitted.family, model, rows.T)[0]
        held |= dict.fromkeys(("volatility", "correlation", "component_volatility", "component_correlation"), at_floor)
    return held


def _directions(fitted: Fitted, held: Arrays) -> Iterator[np.ndarray]:
    """A basis of the changes that keep the model valid, each about as large as what it changes."""
    model = fitted.model

    def along(name: str, where: Any, change: Any) -> np.ndarray:
        direction = Population(np.zeros_like(model.values), model.layout)
        getattr(direction, name)[0, ...][where] = change
        return direction.values[0]

    for name, mask in (("start", "start"), ("trans", "transition"), ("weight", "weight"), ("symbols", "symbols")):
        for *row, cell in np.argwhere(~held[mask]) if mask in held else ():
            chances = getattr(model, name)[0, *row]
            if cell != (largest := chances.argmax()):
                yield along(name, (*row, [cell, largest]), [chances[cell], -chances[cell]])
    if model.driven:
        for origin, target in np.argwhere(~held["logit"] & ~np.eye(model.n_states, dtype=bool)):
            yield from (along("slope", (origin, target, k), 1.0) for k in range(_n_inputs(model)))
    for name in sorted(held.keys() & ("rate", "dof")):
        yield from (along(name, tuple(at), getattr(model, name)[0, *at]) for at in np.argwhere(~held[name]))
    if isinstance(family := fitted.family, Gaussian):
        roots, identity = np.linalg.cholesky(model.cov[0]), np.eye(len(family.floor))
        for state, component, term, column in np.ndindex(model.mean.shape[1:]):
            yield along("mean", (state, component, term), roots[state, component, :, column])
        patterns = [identity] if family.covariance == "spherical" else list(map(np.diag, identity))
        if family.covariance in ("full", "tied"):
            for left, right in zip(*np.triu_indices_from(identity, 1)):
                patterns.append(np.outer(identity[left], identity[right]) + np.outer(identity[right], identity[left]))
        for state, component in np.argwhere(~held["volatility"][:, None].repeat(model.n_components, 1)):
            sharers: Any = state, component
            if family.covariance == "tied":
                if component or (state and "weight" not in held):
                    continue
                sharers = state if "weight" in held else slice(None)
            root = roots[state, component]
            yield from (along("cov", sharers, root @ pattern @ root.T) for pattern in patterns)


def _gradients(problem: Problem, models: Population, long_run_start: bool) -> np.ndarray:
    batches = [problem.gradient(models[first : first + _BATCH]) for first in range(0, len(models), _BATCH)]
    found = Population.join([Population.of(**batch) for batch in batches])
    if long_run_start:  # the transitions then act through the start as well
        through = np.linalg.solve(np.eye(models.n_states) - models.trans + 1, found.start[..., None])
        found.trans[...] += models.start[..., None] * through.mT
    if models.driven:  # the fit's prior, which alone keeps the slope of a very rare move finite
        found.slope[...] -= SLOPE_PRECISION * models.slope
    return found.values


def _refitted(fitted: Fitted, problem: Problem, nudged: Population) -> Iterator[Fitted]:
    """Each nudged model in the place of the fitted one."""
    inputs, first = problem.data.inputs, nudged[0]
    visits = problem.smoothed(first)[:-1] + 1e-12 if inputs is not None else None

    def moves(model: Population) -> np.ndarray:
        if inputs is None or visits is None:
            return model.trans[0]
        return np.einsum("ti,tij->ij", visits, matrices(model, inputs)[1:]) / visits.sum(0)[:, None]

    unchanged = moves(first)
    for model in (nudged[number] for number in range(len(nudged))):
        same = np.array_equal(model.trans, first.trans) and (inputs is None or np.array_equal(model.slope, first.slope))
        yield replace(fitted, model=model, transitions=unchanged if same else moves(model))


def _delta_method(information: np.ndarray, changes: Arrays) -> Arrays:
    """NaN for a quantity that changes along a direction in which the likelihood is flat or curves upward."""
    sizes = np.sqrt(np.abs(information.diagonal())) + 1e-150
    curvatures, axes = np.linalg.eigh(information / np.outer(sizes, sizes))
    curved, errors = curvatures > _FLAT, {}
    for name, change in changes.items():
        squares = np.tensordot(axes.T / sizes, change, 1) ** 2
        variance = np.tensordot(1 / curvatures[curved], squares[curved], 1)
        errors[name] = np.where(squares[~curved].sum(0) > 1e-4 * squares.sum(0), np.nan, np.sqrt(variance))
    return errors
