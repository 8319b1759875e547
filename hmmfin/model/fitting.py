"""From checked rows to a fitted model: the search, then the states' order and names."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from hmmfin import calls
from hmmfin.engine import Population, Problem, Sequences, baum_welch
from hmmfin.engine.transitions import is_irreducible, stationary
from hmmfin.errors import warn
from hmmfin.model.fitted import Fitted
from hmmfin.model.inputs.encoding import Encoding
from hmmfin.model.inputs.rows import Rows
from hmmfin.model.inputs.settings import (
    ModelSettings,
    family_of,
    generator,
    make_family,
    read_topology,
    refuse_oversize,
    state_counts,
    supported,
)
from hmmfin.model.inputs.training import memory_of, variance_floors
from hmmfin.model.persistence import Persistence
from hmmfin.model.record import SearchRecord
from hmmfin.search.pipeline import MOST_COMPONENTS, FitResult, Pipeline
from hmmfin.search.space import Space
from hmmfin.storage import SeriesMemory

_RIDGE = 1e-4  # of `tol`, for Hamilton's model: its means trade off against its lags at almost no cost in likelihood
_ONE_CYCLE = 4  # passes
_DISTINCT_LEVELS = 0.5  # of the regimes' average deviation: how far apart their means must be to name them
LEVEL_ADVICE = (
    "Regimes of a level's mean can be too faint to pay for their parameters. To look for them, try RegimeHMM(2, "
    "emission='gaussian', covariance='tied'); adding ar_order=4, ar_form='mean-adjusted' gives Hamilton's model."
)


class Survivors(NamedTuple):
    """What a warm start continues from: models, and the encoding whose units they are in."""

    encoding: Encoding
    models: list[Population]


def candidate_counts(settings: ModelSettings, encoding: Encoding, n_rows: int, resume: Survivors | None) -> range:
    """The state counts to try, once it is clear that the largest fits in memory."""
    counts = state_counts(settings)
    if resume:
        counts = range(resume.models[0].n_states, resume.models[0].n_states + 1)
    refuse_oversize(settings, encoding, n_rows, counts[-1], _components(settings) or MOST_COMPONENTS)
    return counts


def search(
    settings: ModelSettings, encoding: Encoding, rows: Rows, data: Sequences, counts: range, resume: Survivors | None
) -> tuple[Fitted, SearchRecord, Survivors]:
    """The best model of the rows, with warnings where the search fell short."""
    floor = spike = np.empty(0)
    if family_of(settings).support == "real":
        floor, spike = variance_floors(data, encoding)
    problem = Problem(make_family(settings, encoding, floor), data)
    spikes = None if floor is spike else make_family(settings, encoding, spike)
    topology, components = read_topology(settings.topology, settings.n_states), _components(settings)
    counts = supported(counts, components or 2, topology, problem)

    space = Space(problem, topology, generator(settings.random_state), spikes)
    tolerance = settings.tol * (_RIDGE if problem.family.memory else 1)
    pipeline = Pipeline(space, settings.search, counts, components, settings.criterion, settings.max_iter, tolerance)
    result = pipeline.run(resume.models if resume else None)
    if tolerance < settings.tol and not result.best.converged:  # it is still `tol` that says whether it has converged
        converged = bool(baum_welch(problem, result.best.model, _ONE_CYCLE, settings.tol).converged[0])
        result = replace(result, best=replace(result.best, converged=converged))

    fitted = _described(encoding, rows, problem, result.best.model)
    if topology.ergodic:
        fitted = _in_order(fitted, settings)
    if settings.names is not None:
        fitted = replace(fitted, names=tuple(settings.names))
    if "levels" in encoding.holds and not encoding.n_regressors:
        persistence = Persistence.learn(problem, fitted.model, fitted.transitions, ~encoding.of_returns)
        fitted = replace(fitted, persistence=persistence)
    record = _record(result, encoding, rows, problem)
    _warn_of_search(result, record, data)
    if len(counts) > 1:
        _warn_of_count(fitted, data, counts[-1])
    return fitted, record, Survivors(encoding, result.survivors)


def _components(settings: ModelSettings) -> int | None:
    """Of each state; None if KGO is to choose."""
    if family_of(settings).has_components:
        return None if settings.n_components == "auto" else int(settings.n_components)
    return 1


def _described(encoding: Encoding, rows: Rows, problem: Problem, model: Population) -> Fitted:
    """With what the training rows show of each state, and the start of a lone sequence replaced by the long-run one."""
    posterior = problem.smoothed(model)
    if problem.data.weighted:
        posterior = posterior * problem.row_copies(model)
    transitions = problem.chain.average(model, posterior, problem.data.bounds)
    if problem.data.n_sequences == 1 and is_irreducible(transitions):
        model = model.copy()
        model.start[0] = stationary(transitions)
    row_means, series = None, SeriesMemory.of(rows.index, encoding.identifying_column(rows))
    if problem.family.support == "real":
        seen = ~np.isnan(rows.values)
        row_means = posterior.T @ np.where(seen, rows.values, 0.0) / (posterior.T @ seen.astype(float) + 1e-300)
    share = posterior.sum(0) / posterior.sum()
    names = tuple(f"state {k}" for k in range(model.n_states))
    return Fitted(encoding, problem.family, model, names, share, transitions, row_means, series)


def _in_order(fitted: Fitted, settings: ModelSettings) -> Fitted:
    """With the states in rising order of the first column's volatility or mean, and named for it."""
    encoding, count = fitted.encoding, fitted.model.n_states
    if count == 1:
        return replace(fitted, names=calls.names(1))
    deviations = np.sqrt(fitted.family.moments(fitted.model)[1][:, 0, 0]) * encoding.values.scale[0]
    by = "mean" if min(deviations) >= (1 - 1e-9) * max(deviations) else settings.order_by
    if by is None:
        # A regression's regimes are of its slopes, and those of a level may turn out to be of its volatility.
        of_level = encoding.holds[0] == "levels" and not encoding.exog
        if of_level and settings.values != "levels":
            of_level = np.ptp(fitted.averages()[:, 0]) > _DISTINCT_LEVELS * deviations.mean()
        by = "mean" if of_level or len(encoding.alphabet or ()) == 2 else "volatility"
    order = (fitted.averages()[:, 0] if by == "mean" else deviations).argsort(kind="stable")
    if order.tolist() == list(range(count)):
        return replace(fitted, names=calls.names(count, by))
    return replace(
        fitted,
        model=fitted.model.take_states(order),
        names=calls.names(count, by),
        share=fitted.share[order],
        transitions=fitted.transitions[order][:, order],
        row_means=None if fitted.row_means is None else fitted.row_means[order],
    )


def _record(result: FitResult, encoding: Encoding, rows: Rows, problem: Problem) -> SearchRecord:
    data, best = problem.data, result.best
    weights = problem.copies(best.model)
    return SearchRecord(
        converged=best.converged,
        n_passes=result.passes,
        kgo_clusters=result.kgo_clusters,
        gains=result.gains,
        sequence_keys=rows.keys,
        sequence_shares=weights / weights.sum(),
        selection_rows=[{"n_states": n, **row, "chosen": n == best.model.n_states} for n, row in result.table.items()],
        history_rows=result.history,
        offset=float(weights @ encoding.log_offsets(rows, data)),
    )


def _warn_of_search(result: FitResult, record: SearchRecord, data: Sequences) -> None:
    if not record.converged:
        advice = "Raise the search's budget or max_iter, or fit fewer states."
        warn(f"Baum-Welch had not converged after {record.n_passes} passes. {advice}", ConvergenceWarning)
    if not result.best.sound and (n_states := result.best.model.n_states) > 1:
        flaw = "a state or component that holds almost no rows or has almost no variance"
        warn(f"Every fit of {n_states} states had {flaw}. Fit fewer.")
    if data.weighted and data.n_sequences > 1 and record.effective_sequences < min(2, 0.75 * data.n_sequences):
        worth = f"they are worth {record.effective_sequences:.2f} of {data.n_sequences} sequences"
        warn(f"The weights have collapsed: {worth}. Try weighting='correlation'.")


def _warn_of_count(fitted: Fitted, data: Sequences, largest: int) -> None:
    """A cap below the default is the user's own choice, which only the summary mentions."""
    if len(fitted.names) == largest >= ModelSettings.max_states:
        warn(
            f"The count chosen, {largest}, is the most that was tried, so there may be more regimes. Raise max_states."
        )
    if len(fitted.names) == 1 and fitted.encoding.holds[0] == "levels":
        memory = memory_of(data.values[:, 0])
        if memory > 2.5 / len(data.values) ** 0.5:
            warn(f"No regimes were found, yet the series has memory (autocorrelation {memory:.2f}). {LEVEL_ADVICE}")
