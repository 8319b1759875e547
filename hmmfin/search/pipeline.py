"""A whole fit: starts, the search, the choice of a count, and hmmlearn's Baum-Welch on the chosen model."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hmmfin.engine import Population, Problem, Rival, Sequences, baum_welch
from hmmfin.engine.refinement import hmmlearn_can_refine, refine
from hmmfin.progress import progress
from hmmfin.search.base import Search, SearchTask
from hmmfin.search.criteria import BY_OEHS, BY_PATH, BY_PRICE, Criteria, Scores, choose
from hmmfin.search.genetic import GeneticSearch
from hmmfin.search.restarts import FromClusters
from hmmfin.search.space import Individual, Space
from hmmfin.search.starts import Starts

MOST_COMPONENTS = 4  # that KGO may choose, unless it is the criterion
_SEARCH_ROWS, _PIECE = 30_000, 1000
_OEHS_PASSES = 120
_CYCLES_TO_BE_CHOSEN = 200  # a count that could not be chosen after so many more cycles needs no more digits

_refitting = ContextVar("refitting", default=False)


@contextmanager
def refitting() -> Iterator[None]:
    """Inside the block, this thread's fits converge on the engine, without hmmlearn.

    It is for the many small fits of a walk-forward or a classifier, where hmmlearn's passes would be most of the work.
    """
    token = _refitting.set(True)
    try:
        yield
    finally:
        _refitting.reset(token)


@dataclass
class FitResult:
    best: Individual
    survivors: list[Population]  # of the chosen shape, to resume from
    table: dict[int, Scores]
    history: list[dict[str, Any]]
    passes: int
    kgo_clusters: int | None
    gains: dict[str, float]  # nats that "evolution", the "engine" and "hmmlearn" each added to the best start


@dataclass
class _Candidate:
    """What the search found for one state count."""

    best: Individual  # at the search's tolerance, on all the rows
    others: list[Population]
    gains: dict[str, float]
    passes_left: int  # for its convergence, should it be chosen


@dataclass
class Pipeline:
    """`states` are the candidate counts; `components` is a mixture's count, or None to let KGO choose."""

    space: Space
    search: Search | None
    states: range
    components: int | None
    criterion: str
    max_passes: int
    tolerance: float

    def __post_init__(self) -> None:
        self._search = self.search or (FromClusters() if self.criterion == "kgo" else GeneticSearch())
        self.space.tolerance = max(self.space.tolerance, self.tolerance)
        # KGO gives every state every cluster, so most states end with components that they do not use.
        self.space.thin_states_only = self.criterion == "kgo"
        explored = replace(self.space, problem=_thinned(self.space), penalised=self._search.penalises)
        self._starts = Starts(explored, as_published=self.criterion == "kgo")
        self._criteria = Criteria(self.space, decoding=not self.space.coarse or self._chooses_by(BY_PATH))
        self._candidates: dict[int, _Candidate] = {}
        self._table: dict[int, Scores] = {}
        self._history: list[dict[str, Any]] = []

    def run(self, resume: list[Population] | None = None) -> FitResult:
        """`resume` holds the survivors of an earlier fit, to continue from."""
        components = range(resume[0].n_components, resume[0].n_components + 1) if resume else self._components()
        runs = [self.states] if self._search.varies_states else [range(n, n + 1) for n in self.states]
        if self.space.coarse and self._chooses_by(BY_PRICE):
            runs.reverse()  # The largest counts' scores can spare a quick fit the search of the smallest.
        for counts in progress(runs, "Fitting regimes"):
            threshold = self._threshold(counts[0], components)
            if self._ceiling(counts[0]) >= threshold.objective:
                self._explore(counts, components, resume, threshold)

        count = choose(self._table, self.criterion)
        chosen = self._candidates[count]
        best, finisher = self._converge(chosen)
        chosen.gains[finisher] += _gain(chosen.best, best)
        if best is not chosen.best:
            self._table[count] = self._criteria.scores(best) | {"oehs": self._table[count]["oehs"]}
        clustered = "kgo" in vars(self._starts) or (len(self.states) > 1 and not self.space.coarse)
        clusters = self._starts.kgo.n_clusters if clustered else None
        passes, table = self.space.passes + self._starts.space.passes, dict(sorted(self._table.items()))
        return FitResult(best, [best.model, *chosen.others], table, self._history, passes, clusters, chosen.gains)

    def _chooses_by(self, criteria: tuple[str, ...]) -> bool:
        """A coarse fit is a quick one, so it spends nothing on a score that it does not use."""
        return len(self.states) > 1 and self.criterion in criteria

    def _components(self) -> range:
        if not self.space.problem.family.has_components:
            return range(1, 2)
        if self.components is not None:
            count = self.components
        elif self._search.varies_components:
            return range(1, MOST_COMPONENTS + 1)
        elif self.criterion == "kgo":
            count = self._starts.kgo.n_clusters
        else:
            count = min(max(self._starts.kgo.n_clusters, 2), MOST_COMPONENTS)
        return range(count, count + 1)

    def _explore(self, counts: range, components: range, resume: list[Population] | None, threshold: Rival) -> None:
        """One run of the search, which leaves a candidate and its scores for each of the `counts`."""
        explored = self._starts.space
        held_out = self._chooses_by(BY_OEHS) if self.space.coarse else len(self.states) > 1
        budgets = {n: self._search.budget_for(n, components[-1]) for n in counts}
        for_oehs = {n: min(_OEHS_PASSES, budget // 8) * held_out for n, budget in budgets.items()}
        for_finishing = {n: min(self.max_passes, -(-budget // 4)) for n, budget in budgets.items()}
        budget = sum(budgets[n] - for_oehs[n] - for_finishing[n] for n in counts)
        task = SearchTask(self._starts, counts, components, budget, threshold=threshold)
        if resume:
            task.resumed = [explored.reopened(model[0]) for model in resume]
        elif smaller := self._candidates.get(counts[0] - 1):
            task.smaller = smaller.best

        began = explored.passes
        outcome = self._search.run(task)
        unspent = (budget - (explored.passes - began)) // len(counts)
        self._history += outcome.logbook
        evolved = outcome.logbook[-1]["best"] - outcome.logbook[0]["best"]
        for n in counts:
            survivors = [one for one in outcome.survivors if one.model.n_states == n]
            allowed, began = min(self.max_passes, for_finishing[n] + unspent), self.space.passes
            best = self._settle(survivors, allowed * 3 // 4, threshold)
            others = [one.model for one in survivors[1:] if one.shape == best.shape]
            settled = _gain(survivors[0], best) if explored.problem is self.space.problem else 0.0
            gains = {"evolution": evolved if math.isfinite(evolved) else 0.0, "engine": settled, "hmmlearn": 0.0}
            self._candidates[n] = _Candidate(best, others, gains, allowed - (self.space.passes - began))
            self._table[n] = self._criteria.scores(best)
            if held_out:
                ruled_out = best.objective < threshold.objective
                self._table[n]["oehs"] = self._criteria.oehs(best.model, for_oehs[n], roughly=ruled_out)

    def _threshold(self, n_states: int, components: range) -> Rival:
        """The objective that a count needs, if it is to be chosen before those fitted so far."""
        if not self._table or len(components) > 1 or self._starts.space.problem is not self.space.problem:
            return Rival()
        size = self.space.n_parameters(n_states, components[0])
        # Criteria are of the likelihood alone, and the objective also has a prior for each state.
        latest = self._candidates[next(reversed(self._candidates))].best.model
        prior = np.sum(self.space.problem.log_prior(latest)) / latest.n_states
        needed = self._criteria.needed(self._table, size, self.criterion)
        return Rival(needed + n_states * prior, _CYCLES_TO_BE_CHOSEN)

    def _ceiling(self, n_states: int) -> float:
        """The objective that a count cannot pass, since more states have not."""
        larger = [one.best for n, one in self._candidates.items() if n > n_states]
        return min((one.objective for one in larger if math.isfinite(one.objective)), default=np.inf)

    def _settle(self, survivors: list[Individual], passes: int, threshold: Rival) -> Individual:
        """The best survivor at the search's tolerance on all the rows. One that collapses yields to the next."""
        space, stop, settled = self.space, self.space.passes + passes, list[Individual]()
        on_all_rows = self._starts.space.problem is space.problem
        for survivor in survivors:
            if settled and (settled[-1].sound or not survivor.sound):
                break
            if survivor.converged and on_all_rows:
                settled.append(survivor)
            elif space.passes < stop or not (settled or on_all_rows):
                settled += space.evaluate([survivor.model], max(1, stop - space.passes), threshold)
        return max(settled, key=lambda one: (one.sound, one.objective), default=survivors[0])

    def _converge(self, chosen: _Candidate) -> tuple[Individual, str]:
        """The chosen model at the fit's own tolerance, and what took it there."""
        space, best = self.space, chosen.best
        by_hmmlearn = not _refitting.get() and hmmlearn_can_refine(space.problem)
        if not by_hmmlearn and best.converged and self.tolerance >= space.tolerance:
            return best, "engine"
        if chosen.passes_left < 1:
            return replace(best, converged=False), "engine"
        method = refine if by_hmmlearn else baum_welch
        (refined,) = space.individuals(
            method(space.problem, best.model, chosen.passes_left, self.tolerance * space.unit)
        )
        # A state that collapses only in the last hundredths of a nat is better left where the search had it.
        return refined if refined.sound or not best.sound else best, "hmmlearn" if by_hmmlearn else "engine"


def _gain(before: Individual, after: Individual) -> float:
    return after.objective - before.objective if math.isfinite(before.objective) else 0.0


def _thinned(space: Space) -> Problem:
    """Pieces of a very long history: enough to find the right optimum, which all rows then refine.

    They range evenly from the quietest to the liveliest, so that a rare regime is among them.
    """
    data = space.problem.data
    if len(data.values) <= 1.5 * _SEARCH_ROWS or data.groups is not None:
        return space.problem
    heads = np.flatnonzero(data.positions % _PIECE == 0) if not space.topology.ordered else data.bounds[:-1]
    lengths = np.diff(heads, append=len(data.values))
    weights = None if data.weights is None else data.weights[data.bounds.searchsorted(heads, "right") - 1]
    ranked = (np.add.reduceat(np.nansum(data.values**2, axis=1), heads) / lengths).argsort(kind="stable")
    if weights is not None:
        ranked = ranked[weights[ranked] > 0]
    n_kept = -(-len(ranked) * _SEARCH_ROWS // lengths[ranked].sum())
    kept = np.unique(ranked[np.linspace(0, len(ranked) - 1, n_kept).astype(int)])
    rows = np.concatenate([head + np.arange(length) for head, length in zip(heads[kept], lengths[kept])])
    regressors, inputs = (None if part is None else part[rows] for part in (data.regressors, data.inputs))
    weights = None if weights is None else weights[kept]
    thinned = Sequences(data.values[rows], np.append(0, lengths[kept].cumsum()), regressors, inputs, weights)
    return Problem(space.problem.family, thinned)
