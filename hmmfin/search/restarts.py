"""Searches without evolution: Baum-Welch from many starts, or from KGO's alone."""

from numbers import Integral

from deap import tools
from sklearn.utils import check_scalar

from hmmfin.search.base import Search, SearchOutcome, SearchTask, record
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

    def run(self, task: SearchTask) -> SearchOutcome:
        check_scalar(self.max_passes, "max_passes", Integral, min_val=1)
        space, logbook = task.starts.space, tools.Logbook()
        began, best = space.passes, list[Individual]()
        while (left := task.budget - (space.passes - began)) >= (30 if best else 1):
            count = min(_BATCH, max(1, left // 30))
            models = task.starts.draw(count, task.states[0], task.components[-1], varied=bool(best))
            seeds = [] if best else task.resumed[: count // 2]
            batch = space.evaluate([*seeds, models[: count - len(seeds)]], min(self.max_passes, left // count))
            best = tools.selBest(best + batch, _BATCH)
            record(logbook, space.passes - began, best[0], batch)
        return SearchOutcome(best, logbook)


class FromClusters(Search):
    """The KGO paper's training: Baum-Welch on mixture states that begin as its clusters."""

    budget = None

    def run(self, task: SearchTask) -> SearchOutcome:
        space, logbook, shape = task.starts.space, tools.Logbook(), (task.states[0], task.components[0])
        models = task.resumed or task.starts.from_kgo(*shape) or [task.starts.draw(1, *shape)]
        began = space.passes
        fitted = tools.selBest(space.evaluate(models, task.budget // len(models)), len(models))
        record(logbook, space.passes - began, fitted[0], fitted)
        return SearchOutcome(fitted, logbook)
