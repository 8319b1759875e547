"""A fitted model: the engine's parameters, and the encoding that ties them to the user's units."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from hmmfin.engine import Population, Problem
from hmmfin.engine.families import Family
from hmmfin.engine.transitions import is_irreducible, matrices, stationary
from hmmfin.model.inputs.encoding import Encoding
from hmmfin.model.inputs.rows import Rows

_BY_VOLATILITY = {
    1: ["no regimes"],
    2: ["calm", "turbulent"],
    3: ["calm", "unsettled", "turbulent"],
    4: ["calm", "normal", "unsettled", "turbulent"],
    5: ["calm", "mild", "normal", "unsettled", "turbulent"],
}
_BY_LEVEL = {1: ["no regimes"], 2: ["low", "high"], 3: ["low", "middle", "high"]}


@dataclass(frozen=True, eq=False)
class Fitted:
    encoding: Encoding
    family: Family
    model: Population  # of one, in the engine's units
    names: tuple[str, ...]
    share: np.ndarray  # of the training rows, by state
    transitions: np.ndarray  # `model.trans`; if driven, the average over the training rows

    @classmethod
    def from_fit(cls, encoding: Encoding, problem: Problem, model: Population, ergodic: bool) -> Self:
        """With the states in order and named, and the start of a lone sequence replaced by the long-run one."""
        names = tuple(f"state {k}" for k in range(model.n_states))
        if ergodic:
            order, names = _order(encoding, problem.family, model)
            model = model.take_states(order)
        posterior, transitions = problem.smoothed(model), model.trans[0]
        if problem.data.inputs is not None:
            counts = np.einsum("ti,tij->ij", posterior[:-1] + 1e-12, matrices(model, problem.data.inputs)[1:])
            transitions = counts / counts.sum(1, keepdims=True)
        if problem.data.n_sequences == 1 and is_irreducible(transitions):
            model = model.replace(start=stationary(transitions)[None])
        share = np.ones(len(posterior)) @ posterior / len(posterior)
        return cls(encoding, problem.family, model, names, share, transitions)

    def prepare(self, X: Any, exog: Any = None, transition_exog: Any = None) -> tuple[Rows, Problem]:
        """The user's rows, and the engine's problem for them."""
        rows = self.encoding.read(X)
        return rows, Problem(self.family, self.encoding.encode(rows, exog, transition_exog), self._memo)

    @cached_property
    def _memo(self) -> dict[Population, Any]:
        return {self.model: None}

    def starting_from(self, probabilities: np.ndarray) -> Self:
        """The same model with another distribution of the first row's state."""
        return replace(self, model=self.model.replace(start=probabilities[None]))

    @cached_property
    def columns(self) -> pd.Index:
        """The names, as the columns of a table of probabilities."""
        return pd.Index(self.names, name="regime")

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """Each state's mean and covariance in the data's units, at the average regressors, with any point mass."""
        scaling, kept = self.encoding.values, 1 - self.encoding.zero_share
        mean, cov = self.family.moments(self.model)
        mean, cov = scaling.centre + scaling.scale * mean, cov * np.outer(scaling.scale, scaling.scale)
        from_zeros = (cov.diagonal(0, 1, 2) + mean**2) * kept * (1 - kept)
        return mean * kept, cov * np.outer(kept, kept) + from_zeros[..., None] * np.eye(len(kept))

    def regression(self) -> np.ndarray:
        """(states, components, 1 + regressors, columns) in the data's units: intercepts, lags, then `exog`."""
        values, exog, lags = self.encoding.values, self.encoding.exog, self.encoding.ar_order
        centre = np.concatenate([np.tile(values.centre, lags), exog.centre if exog else []])
        scale = np.concatenate([np.tile(values.scale, lags), exog.scale if exog else []])
        terms = self.model.mean[0] * values.scale
        terms[..., 1:, :] /= scale[:, None]
        terms[..., 0, :] += values.centre - centre @ terms[..., 1:, :]
        return terms

    def logits(self) -> np.ndarray:
        """(states, states, 1 + inputs) in the inputs' units: each move's log odds against staying, intercept first."""
        scaling, trans = self.encoding.transition_exog, self.model.trans[0]
        assert scaling is not None
        slope = self.model.slope[0] / scaling.scale * (trans > 0)[..., None]
        with np.errstate(divide="ignore"):
            odds = np.log(trans / np.where(trans.diagonal() > 0, trans.diagonal(), 1)[:, None])
        return np.concatenate([(odds - slope @ scaling.centre)[..., None], slope], axis=-1)


def _order(encoding: Encoding, family: Family, model: Population) -> tuple[np.ndarray, tuple[str, ...]]:
    """By the first column's variance or, where that cannot tell the states apart, by its mean."""
    (mean, cov), n = family.moments(model), model.n_states
    variances = cov[:, 0, 0]
    if np.ptp(variances) <= 1e-9 * variances.max() or len(encoding.alphabet or ()) == 2:
        keys, table, ends = mean[:, 0], _BY_LEVEL, ("low", "high")
    else:
        keys, table, ends = variances, _BY_VOLATILITY, ("calm", "turbulent")
    names = table.get(n) or [ends[0], *(f"level {k}" for k in range(1, n - 1)), ends[1]]
    return np.argsort(keys, kind="stable"), tuple(names)
