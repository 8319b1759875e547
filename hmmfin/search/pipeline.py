"""A whole fit: starts, the search, Baum-Welch to convergence, hmmlearn's refinement, and the choice of a count."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hmmfin.engine import Population, Problem, Sequences
from hmmfin.engine.families import Mixture
from hmmfin.engine.refinement import refine
from hmmfin.progress import progress
from hmmfin.search import operators
from hmmfin.search.base import Brief, Search
from hmmfin.search.criteria import Judge, Scores, choose
from hmmfin.search.space import Individual, Space
from hmmfin.search.starts import Starts

MOST_COMPONENTS = 4  # that KGO may choose
_SEARCH_ROWS, _PIECE = 30_000, 1000
_HMMLEARN_PASSES, _OEHS_PASSES = 5, 120


@dataclass
class Result:
    best: Individual
    survivors: list[Population]  # of the chosen shape, to resume from
    table: dict[int, Scores]
    history: list[dict[str, Any]]
    passes: int
    kgo_clusters: int | None


@dataclass
class Pipeline:
    """`states` are the candidate counts; `components` is a mixture's count, or None to let KGO choose."""

    space: Space
    search: Search
    states: range
    components: int | None
    criterion: str
    max_passes: int
    tolerance: float

    def run(self, resume: list[Population] | None = None) -> Result:
        space, choosing = self.space, len(self.states) > 1
        scout = replace(space, problem=_thinned(space), penalised=self.search.penalises)
        starts, judge = Starts(scout), Judge(space)
        components = range(resume[0].n_components, resume[0].n_components + 1) if resume else self._components(starts)
        runs = [self.states] if self.search.varies_states else [range(n, n + 1) for n in self.states]
        found: dict[int, list[Individual]] = {}
        table, history = {}, []
        for counts in progress(runs, "Fitting regimes"):
            budgets = {n: self._shares(n, components[-1], choosing) for n in counts}
            brief = Brief(starts, counts, components, sum(shares["search"] for shares in budgets.values()))
            if resume:
                brief.seeds, brief.resumed = [scout.reopened(model[0]) for model in resume], True
            elif counts[0] - 1 in found:
                brief.seeds = [operators.split_state(scout, found[counts[0] - 1][0]) for _ in range(4)]
            began = scout.passes
            outcome = self.search.run(brief)
            spare = (brief.budget - scout.passes + began) // len(counts)
            history += outcome.logbook
            for n in counts:
                survivors = [one for one in outcome.survivors if one.model.n_states == n]
                best = self._finish(survivors, budgets[n]["polish"] + spare, budgets[n]["hmmlearn"])
                found[n] = [best, *(one for one in survivors[1:] if one.shape == best.shape)]
                table[n] = judge.scores(best)
                if choosing:
                    table[n]["oehs"] = judge.oehs(best.model, budgets[n]["oehs"])
        chosen = found[choose(table, self.criterion)]
        clusters = starts.kgo.n_clusters if choosing or "kgo" in vars(starts) else None
        return Result(chosen[0], [one.model for one in chosen], table, history, space.passes + scout.passes, clusters)

    def _components(self, starts: Starts) -> range:
        if not isinstance(self.space.problem.family, Mixture):
            return range(1, 2)
        if self.components is not None:
            return range(self.components, self.components + 1)
        most = min(max(starts.kgo.n_clusters, 2), MOST_COMPONENTS)
        return range(1, MOST_COMPONENTS + 1) if self.search.varies_components else range(most, most + 1)

    def _shares(self, n_states: int, n_components: int, choosing: bool) -> dict[str, int]:
        """One count's budget, divided among the stages. The polish also gets what the search leaves."""
        budget = self.search.budget_for(n_states, n_components)
        hmmlearn = min(_HMMLEARN_PASSES, max(1, budget // 10), self.max_passes)
        polish = min(self.max_passes - hmmlearn, (budget - 1) // 4)
        oehs = min(_OEHS_PASSES, budget // 8) if choosing else 0
        return {"search": budget - hmmlearn - polish - oehs, "polish": polish, "hmmlearn": hmmlearn, "oehs": oehs}

    def _finish(self, survivors: list[Individual], passes: int, hmmlearn_passes: int) -> Individual:
        """The best survivor at convergence on all the rows. One that collapses on the way yields to the next."""
        space, stop, finished = self.space, self.space.passes + passes, list[Individual]()
        for survivor in survivors:
            allowed = min(stop - space.passes, self.max_passes - hmmlearn_passes)
            if allowed < 1 or (finished and (finished[-1].sound or not survivor.sound)):
                break
            finished += space.evaluate([survivor.model], allowed, self.tolerance)
        best = max(finished, key=lambda one: one.fitness, default=replace(survivors[0], converged=False))
        model, spent = refine(space.problem, best.model, hmmlearn_passes, self.tolerance * space.unit)
        space.passes += spent
        return replace(best, model=model, objective=float(space.problem.objective(model)[0]))


def _thinned(space: Space) -> Problem:
    """Evenly spaced pieces of a very long history: enough to find the right optimum, which all rows then refine."""
    data = space.problem.data
    if len(data.values) <= 1.5 * _SEARCH_ROWS or data.groups is not None:
        return space.problem
    heads = np.flatnonzero(data.positions % _PIECE == 0) if not space.topology.ordered else data.bounds[:-1]
    lengths = np.diff(heads, append=len(data.values))
    kept = np.unique(np.linspace(0, len(heads) - 1, -(-len(heads) * _SEARCH_ROWS // len(data.values))).astype(int))
    rows = np.concatenate([head + np.arange(length) for head, length in zip(heads[kept], lengths[kept])])
    regressors, inputs = (None if part is None else part[rows] for part in (data.regressors, data.inputs))
    weights = None if data.weights is None else data.weights[data.bounds.searchsorted(heads[kept], "right") - 1]
    thinned = Sequences(data.values[rows], np.append(0, lengths[kept].cumsum()), regressors, inputs, weights)
    return Problem(space.problem.family, thinned)
