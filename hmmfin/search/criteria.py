"""Choosing the number of states: OEHS, BIC, ICL and AIC. Smaller is better for each."""

from collections.abc import Mapping

import numpy as np

from hmmfin.engine import Population, baum_welch
from hmmfin.engine.transitions import stationary
from hmmfin.search.space import Individual, Space

CRITERIA = ("oehs", "oehs-plain", "bic", "icl", "aic", "kgo")
BY_PRICE = ("bic", "icl", "aic")  # which judge a count without regard to the others
BY_PATH = ("oehs", "icl")
BY_OEHS = ("oehs", "oehs-plain", "kgo")
SHORTEST_REGIME = 5.0  # rows that a state must last on average, unless the rows leave no doubt of it
_ROUGH = 0.3  # nats: the tolerance of a score whose count has been ruled out

Scores = dict[str, float]


class Criteria:
    """Scores the best model of each state count."""

    def __init__(self, space: Space, decoding: bool) -> None:
        """Without `decoding`, the scores that need the likeliest path are left empty."""
        self.space, self.problem, self.decoding = space, space.problem, decoding
        self._bic_price = np.log(max(self.problem.data.n_observed, 1))  # of a parameter

    def scores(self, best: Individual) -> Scores:
        """What needs no further fitting."""
        model, data = best.model, self.problem.data
        loglik = best.objective - float(np.sum(self.problem.log_prior(model)))
        along_path = shortest = np.nan
        if self.decoding:
            path, joint = self.problem.viterbi(model)
            along_path = float(data.weigh(joint[:, None])[0][0])
            shortest = float(self.problem.chain.durations(model, path).min())
        size = self.space.n_parameters(*model.shape)
        price = size * self._bic_price
        return {
            "log_likelihood": loglik,
            "n_parameters": size,
            "oehs": np.nan,
            "bic": price - 2 * loglik,
            "icl": price - 2 * along_path,
            "aic": 2 * size - 2 * loglik,
            "shortest_duration": shortest,
            "degenerate": not best.sound,
        }

    def needed(self, table: Mapping[int, Scores], n_parameters: int, criterion: str) -> float:
        """The log-likelihood below which a model of this size has a worse penalised score than one in the table."""
        name = "bic" if criterion == "oehs" else criterion
        if name not in BY_PRICE:
            return -np.inf
        lowest = min((table[n][name] for n in eligible(table, criterion)), default=np.inf)
        return (n_parameters * (2 if name == "aic" else self._bic_price) - lowest) / 2

    def oehs(self, model: Population, max_passes: int, roughly: bool = False) -> float:
        """Minus the log-likelihood of the even rows under a fit to the odd ones, and the reverse."""
        space, data = self.space, self.problem.data
        fitted = space.reopened(model[[0, 0]]).replace(half=np.array([0.0, 1.0]))
        if max_passes > 1:
            tolerance = max(2 * space.tolerance, _ROUGH * roughly) * space.unit
            result = baum_welch(self.problem, fitted, max_passes // 2, tolerance)
            fitted = result.models
            space.passes += result.passes
        if space.topology.ergodic:
            # One sequence cannot estimate a start, but many short ones may be far from the long-run distribution.
            count = data.n_sequences
            fitted.start[...] = (stationary(fitted.trans) + (count - 1) * fitted.start) / count
        fitted.half[...] = 1 - fitted.half
        return -float(data.weigh(self.problem.log_likelihood(fitted).T)[0].sum())


def eligible(table: Mapping[int, Scores], criterion: str) -> list[int]:
    """The sound counts. "oehs" also skips one with fleeting states, unless ICL prefers it to every smaller count."""
    counts = [n for n in sorted(table) if not table[n]["degenerate"]]
    if criterion != "oehs":
        return counts
    distinct = {_lowest(table, "icl", counts[: k + 1]) for k in range(len(counts))}
    return [n for n in counts if n in distinct or table[n]["shortest_duration"] >= SHORTEST_REGIME]


def choose(table: Mapping[int, Scores], criterion: str) -> int:
    """The count that the criterion prefers among the eligible; the smaller on a tie.

    Held-out scores err upwards, so "oehs" may not exceed BIC's count. "oehs-plain" and "kgo" take the lowest OEHS, as
    published.
    """
    counts = eligible(table, criterion) or [min(table)]
    if criterion == "oehs":
        counts = [n for n in counts if n <= _lowest(table, "bic", counts)]
    return _lowest(table, "oehs" if criterion in BY_OEHS else criterion, counts)


def _lowest(table: Mapping[int, Scores], name: str, among: list[int]) -> int:
    return min(among, key=lambda n: table[n][name])
