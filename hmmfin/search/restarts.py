"""Baum-Welch from many starts: the plain alternative to evolution."""

from deap import tools

from hmmfin.search.base import Brief, Outcome, Search, record
from hmmfin.search.space import Individual

_BATCH = 8


class Restarts(Search):
    """Run Baum-Welch from fresh starts until the budget is spent, and keep the best model.

    The starts are those of `GeneticSearch`, so the two differ only in evolution.

    Parameters
    ----------
    budget : int, optional
        Passes over the data for one state count. The default is that of `GeneticSearch`.
    max_passes : int
        The most that one start may spend.

    Examples
    --------
    >>> import hmmfin as hf
    >>> returns = hf.log_returns(hf.sample_prices())
    >>> hf.RegimeHMM(2, search=hf.Restarts(budget=200)).fit(returns).n_passes_ <= 200
    True
    """

    def __init__(self, budget: int | None = None, *, max_passes: int = 150) -> None:
        self.budget = budget
        self.max_passes = max_passes

    def run(self, brief: Brief) -> Outcome:
        space, logbook = brief.starts.space, tools.Logbook()
        began, best = space.passes, list[Individual]()
        while (left := brief.budget - (space.passes - began)) >= (30 if best else 1):
            count = min(_BATCH, max(1, left // 30))
            models = brief.starts.draw(count, brief.states[0], brief.components[-1], varied=bool(best))
            seeds = brief.seeds[: count // 2] if brief.resumed and not best else []
            batch = space.evaluate([*seeds, models[: count - len(seeds)]], min(self.max_passes, left // count))
            best = tools.selBest(best + batch, _BATCH)
            record(logbook, space.passes - began, best[0], batch)
        return Outcome(best, logbook)
