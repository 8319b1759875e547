"""Standard errors from the observed information.

The model is nudged once along each direction in which it is free to move. The engine's gradients at the nudged models
give the information, and the reported quantities at the same models give the delta method its derivatives.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from hmmfin.engine import Population, Problem, Sequences
from hmmfin.engine.families.base import FEWEST_EVENTS
from hmmfin.engine.script import Arrays, Script
from hmmfin.engine.transitions import is_irreducible, stationary, through_start
from hmmfin.errors import DataError
from hmmfin.model.fitted import Fitted
from hmmfin.prices import bars_per_year

MAX_PARAMETERS = 1000
_MAX_WORK = 3e10  # multiplications: a few seconds
_STEP = 1e-6  # of each direction's natural size
_FLAT = 1e-5  # an eigenvalue of the information, scaled to a unit diagonal, that differencing cannot tell from zero
_BATCH = 64


class TrainingRows(NamedTuple):
    """The rows of a fit, kept until its `TrainingFacts` are first asked for."""

    data: Sequences
    dates: object  # the first sequence's index, if it had one


@dataclass(frozen=True)
class TrainingFacts:
    """What the summary needs of the training data. A model file holds this in place of the data."""

    n_rows: int
    bars_per_year: float | None  # if the first column holds dated returns
    errors: Arrays | None  # of `quantities`: 0 on a boundary, NaN where undetermined; None if the model is too large

    @classmethod
    def gather(cls, fitted: Fitted, training: TrainingRows) -> Self:
        yearly = None
        if isinstance(training.dates, pd.DatetimeIndex) and fitted.encoding.of_returns[0]:
            with suppress(DataError):  # too few dates to tell
                yearly = bars_per_year(training.dates)
        return cls(len(training.data.values), yearly, standard_errors(fitted, training.data))


def quantities(fitted: Fitted) -> Arrays:
    """Every parameter, and what follows from them, in the data's units. NaN fills the cells that are no parameter."""
    encoding, start, trans = fitted.encoding, fitted.model.start[0], fitted.model.trans[0]
    found = fitted.family.quantities(fitted.in_units())
    if fitted.family.support == "real":
        mean, cov = fitted.moments()
        found |= {"mean": mean, "average": fitted.averages()} | fitted.continuous.spread(cov)
    if encoding.n_regressors:
        found["coefficient"] = fitted.coefficients()
        if fitted.family.memory:  # its intercepts are its means
            found["coefficient"][:, 0] = np.nan
    if encoding.zero_share.any():
        found["zero_share"] = np.where(encoding.zero_share > 0, encoding.zero_share, np.nan)
    allowed, moves = trans > 0, ~np.eye(len(trans), dtype=bool)
    with np.errstate(divide="ignore", over="ignore"):
        found["duration"] = 1 / (fitted.transitions * moves).sum(1)
    found["transition"] = np.where(allowed, fitted.transitions, np.nan)
    if encoding.transition_exog:
        found["logit"] = np.where((allowed & moves)[..., None], fitted.logits(), np.nan)
    return found | {"start": np.where(start > 0, start, np.nan)}


def standard_errors(fitted: Fitted, data: Sequences) -> Arrays | None:
    """Of every one of the `quantities`, with the parameters on a boundary held where they are."""
    problem, model = Problem(fitted.family, data), fitted.model
    if _too_large(problem, model):
        return None
    held = on_boundary(fitted, problem)
    directions = np.array([np.zeros(model.values.size), *free_directions(model, problem, held)])
    nudged = Population(model.values + _STEP * directions, model.layout)
    has_start = "start" in held
    long_run_start = not has_start and not problem.chain.n_inputs and is_irreducible(fitted.transitions)
    if long_run_start:
        nudged.start[...] = stationary(nudged.trans)

    slopes = _gradients(problem, nudged, long_run_start) @ directions[1:].T
    information = (slopes[0] - slopes[1:]) / _STEP
    information -= np.diag(slopes[0] * fitted.family.bend(model, Population(directions[1:], model.layout)))

    posterior, copies = problem.smoothed(model), problem.row_copies(model)
    at = [quantities(one) for one in _refitted(fitted, problem, nudged, posterior * copies)]
    with np.errstate(invalid="ignore"):
        changes = {name: np.array([one[name] - at[0][name] for one in at])[1:] / _STEP for name in at[0]}
    errors = _delta_method((information + information.T) / 2, changes)
    for name in held.keys() & errors.keys():
        errors[name][held[name]] = 0.0
    if not has_start and problem.chain.n_inputs:
        errors["start"][...] = np.nan
    if "zero_share" in errors:
        errors["zero_share"] = np.sqrt(at[0]["zero_share"] * (1 - at[0]["zero_share"]) / len(data.values))
    if "average" in errors:
        # A mean of rows is no surer than the model's own, nor than it would be if the regimes were known.
        of_rows = np.maximum(errors["mean"], _errors_of_means(data, posterior, copies) * fitted.encoding.values.scale)
        errors["average"] = np.where(at[0]["average"] == at[0]["mean"], errors["mean"], of_rows)
    return errors


def on_boundary(fitted: Fitted, problem: Problem) -> Arrays:
    """Masks, named as the quantities are. There is one for the start only where the sequences can estimate it."""
    model, data = fitted.model, problem.data
    rows = fitted.share[:, None] * data.n_observed
    moves = problem.chain.held(model, fitted.transitions * rows < FEWEST_EVENTS)
    held = {"transition": moves, "logit": moves, "duration": (moves | np.eye(model.n_states, dtype=bool)).all(1)}
    if data.n_sequences > 1 and not problem.chain.memory:
        held["start"] = model.start[0] * data.n_sequences < FEWEST_EVENTS
    return held | fitted.family.held(model, rows)


def free_directions(model: Population, problem: Problem, held: Arrays) -> Iterator[np.ndarray]:
    """A basis of the changes that keep the model valid, each about as large as what it changes."""
    if "start" in held:
        yield from model.along_simplex("start", held["start"])
    yield from problem.chain.directions(model, held["transition"])
    yield from problem.family.directions(model, held)


def _too_large(problem: Problem, model: Population) -> bool:
    n, n_inputs = len(problem.chain.regimes(model.n_states)), problem.chain.n_inputs
    free_moves = np.count_nonzero(model.trans) - model.n_states
    size = problem.family.n_parameters(*model.shape) + free_moves * (1 + n_inputs)
    each_row = n * model.n_components * len(problem.design.features) + n * n * (1 + 4 * n_inputs)
    return bool(size > MAX_PARAMETERS or size * problem.design.n_rows * each_row > _MAX_WORK)


def _errors_of_means(data: Sequences, posterior: np.ndarray, copies: np.ndarray) -> np.ndarray:
    """(states, columns): of the rows' means, weighted by their state probabilities."""
    seen, values = ~np.isnan(data.values) * copies, np.nan_to_num(data.values)
    total = posterior.T @ seen + 1e-300
    means = posterior.T @ (values * seen) / total
    squares = [own**2 @ ((values - mean) ** 2 * seen) for own, mean in zip(posterior.T, means)]
    return np.sqrt(squares) / total


def _gradients(problem: Problem, models: Population, long_run_start: bool) -> np.ndarray:
    batches = [problem.gradient(models[first : first + _BATCH]) for first in range(0, len(models), _BATCH)]
    found = Population.join([Population.of(**batch) for batch in batches])
    if long_run_start:
        found.trans[...] += through_start(models.trans, found.start)
    problem.chain.add_prior(found, models)  # which alone keeps the slope of a very rare move finite
    return found.values


def _refitted(fitted: Fitted, problem: Problem, nudged: Population, posterior: np.ndarray) -> Iterator[Fitted]:
    """Each nudged model in the place of the fitted one."""
    tables = problem.chain.table(nudged, Script())
    average = partial(problem.chain.average, posterior=posterior, bounds=problem.data.bounds)
    unchanged = average(nudged[0])
    for number, table in enumerate(tables):
        model, same = nudged[number], np.array_equal(table, tables[0])
        yield replace(fitted, model=model, transitions=unchanged if same else average(model))


def _delta_method(information: np.ndarray, changes: Arrays) -> Arrays:
    """NaN for a quantity that changes along a direction in which the likelihood is flat or curves upward."""
    own = np.abs(information.diagonal())
    sizes = np.sqrt(own + 1e-12 * own.max(initial=0)) + 1e-150  # a flat direction's rounding must not be blown up
    curvatures, axes = np.linalg.eigh(information / np.outer(sizes, sizes))
    curved, errors = curvatures > _FLAT, {}
    for name, change in changes.items():
        squares = np.tensordot(axes.T / sizes, change, 1) ** 2
        variance = np.tensordot(1 / curvatures[curved], squares[curved], 1)
        errors[name] = np.where(squares[~curved].sum(0) > 1e-4 * squares.sum(0), np.nan, np.sqrt(variance))
    return errors
