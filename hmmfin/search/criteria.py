"""Choosing the number of states: OEHS, BIC, ICL and AIC. Smaller is better for each."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from hmmfin.engine import Population, Problem, baum_welch
from hmmfin.engine.transitions import stationary
from hmmfin.search.space import Individual, Space

CRITERIA = ("oehs", "oehs-plain", "bic", "icl", "aic", "kgo")
SHORTEST_REGIME = 5.0  # rows that a state must last on average, unless the rows leave no doubt of it

Scores = dict[str, float]


class Criteria:
    """Scores the best model of each state count."""

    def __init__(self, space: Space) -> None:
        self.space, self.problem = space, space.problem

    def scores(self, best: Individual) -> Scores:
        """What needs no further fitting."""
        model, data = best.model, self.problem.data
        loglik = best.objective - float(np.sum(self.problem.log_prior(model)))
        path, joint = self.problem.viterbi(model)
        size = self.space.n_parameters(model)
        price = size * np.log(max(data.n_observed, 1))
        return {
            "log_likelihood": loglik,
            "n_parameters": size,
            "oehs": np.nan,
            "bic": price - 2 * loglik,
            "icl": price - 2 * float(data.weigh(joint[:, None])[0][0]),
            "aic": 2 * size - 2 * loglik,
            "shortest_duration": float(self.problem.chain.durations(model, path).min()),
            "degenerate": not best.sound,
        }

    @cached_property
    def _halves(self) -> list[Problem]:
        # Hiding the other half, unlike dropping it, leaves masks, regressors and driven transitions their meaning.
        data = self.problem.data
        return [Problem(self.problem.family, data.hiding(data.positions % 2 == half)) for half in (0, 1)]

    def oehs(self, model: Population, max_passes: int) -> float:
        """Minus the log-likelihood of the even rows under a fit to the odd ones, and the reverse."""
        total = 0.0
        for seen, unseen in (self._halves, self._halves[::-1]):
            fitted = self.space.reopened(model[0])
            if max_passes > 1:
                result = baum_welch(seen, fitted, max_passes // 2, 2 * self.space.tolerance * self.space.unit)
                fitted = result.models
                self.space.passes += result.passes
            if self.space.topology.ergodic:
                fitted.start[...] = stationary(fitted.trans)
            total -= seen.data.weigh(unseen.log_likelihood(fitted).T)[0][0]
        return float(total)


def choose(table: Mapping[int, Scores], criterion: str) -> int:
    """The count that the criterion prefers among sound models; the smaller on a tie.

    Held-out scores err upwards, so "oehs" may not exceed BIC's count, nor take one with fleeting states unless these
    are so distinct that ICL prefers it to every smaller count. "oehs-plain" and "kgo" take the lowest OEHS, as
    published.
    """
    counts = [n for n in sorted(table) if not table[n]["degenerate"]] or [min(table)]

    def lowest(name: str, among: list[int]) -> int:
        return min(among, key=lambda n: table[n][name])

    if criterion == "oehs":
        lasting = [n for n in counts if table[n]["shortest_duration"] >= SHORTEST_REGIME]
        counts = [n for k, n in enumerate(counts) if n in lasting or n == lowest("icl", counts[: k + 1])]
        counts = [n for n in counts if n <= lowest("bic", counts)]
    return lowest("oehs" if criterion in ("oehs-plain", "kgo") else criterion, counts)
