"""A fitted model: the engine's parameters, and the encoding that ties them to the user's units."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, cast

import numpy as np
import pandas as pd

from hmmfin import calls
from hmmfin.engine import Population, Problem
from hmmfin.engine.expansion import Expanded, unchanged
from hmmfin.engine.families import Family, Gaussian
from hmmfin.engine.families.gaussian import Components
from hmmfin.model.inputs.encoding import Encoding
from hmmfin.model.inputs.rows import Data, Rows
from hmmfin.model.persistence import Persistence
from hmmfin.storage import SeriesMemory


@dataclass(frozen=True, eq=False)
class Fitted:
    encoding: Encoding
    family: Family
    model: Population  # of one, in the engine's units
    names: tuple[str, ...]
    share: np.ndarray  # of the training rows, by state
    transitions: np.ndarray  # `model.trans`; if driven, the average over the training rows
    row_means: np.ndarray | None = None  # (states, columns): of the training rows, each weighted by its probability
    series: SeriesMemory = field(default_factory=SeriesMemory)
    persistence: Persistence | None = None  # of slow levels, in a model without regressors

    def prepare(self, X: Data, exog: Data | None = None, transition_exog: Data | None = None) -> tuple[Rows, Problem]:
        """The user's rows, and the engine's problem for them."""
        rows = self.encoding.read(X)
        data = self.encoding.encode(rows, exog, transition_exog)
        self.series.check(rows.index, self.encoding.identifying_column(rows) if self.series.saved else None)
        return rows, Problem(self.family, data, self.memo)

    def labels(self, rows: Rows, problem: Problem, confirm: float = calls.CONFIRMATION) -> np.ndarray:
        """Each row's confirmed regime, by name. Every sequence starts afresh."""
        states = [calls.confirmed(part, confirm) for part in rows.split(problem.filtered(self.model))]
        return np.array(self.names, dtype=object)[np.concatenate(states)]

    @cached_property
    def memo(self) -> dict[Population, Any]:
        """Where each problem finds the model's tables."""
        return {self.model: None}

    @cached_property
    def columns(self) -> pd.Index:
        """The names, as the columns of a table of probabilities."""
        return pd.Index(self.names, name="regime")

    @property
    def unfolded(self) -> "Fitted":
        """The same model on a textbook chain. Where a state recalls earlier regimes, several have one name."""
        return self._unfolded if self.family.memory else self

    @cached_property
    def _unfolded(self) -> "Fitted":
        chain = Expanded(self.family.memory)
        model, regimes = chain.unfold(self.model), chain.regimes(len(self.names))
        family, names = replace(self.continuous, restrictions=None), tuple(self.names[k] for k in regimes)
        return replace(self, family=family, model=model, names=names, transitions=model.trans[0], row_means=None)

    def lagged(self, persistence: Persistence) -> "Fitted":
        """The autoregression that forecasts slow levels."""
        model = persistence.as_lag(self.model, self.family.moments(self.model)[0])
        encoding = replace(self.encoding, ar_order=1)
        family = replace(self.continuous, n_regressors=encoding.n_regressors, restrictions=None)
        return replace(self, encoding=encoding, family=family, model=model, persistence=None)

    @property
    def continuous(self) -> Gaussian:
        """The family, for callers that know it to be one of real numbers."""
        return cast(Gaussian, self.family)

    def typical(self, regime: str) -> tuple[np.ndarray, np.ndarray]:
        """A row that is typical of a regime: the probabilities of the unfolded states, and its values."""
        if regime not in self.names:
            raise ValueError(f"start must be one of the regimes {list(self.names)}, not {regime!r}.")
        number, probabilities = self.names.index(regime), np.zeros(self.unfolded.model.n_states)
        probabilities[unchanged(len(self.names), self.family.memory)[number]] = 1.0
        return probabilities, self.averages()[number]

    def averages(self) -> np.ndarray:
        """(states, columns): the mean that is shown for each regime.

        Fat-tailed states centre on the typical return and not on the average one, and a regression's own means are
        at the average regressors. The training rows' means stand in for both, so that they average to the data's.
        """
        mean = self.moments()[0]
        if self.row_means is None:
            return mean
        regressed = self.encoding.n_regressors > 0 and not self.family.memory
        return np.where(self.encoding.of_returns | regressed, self.row_means, mean)

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """Each state's mean and covariance in the data's units, at the average regressors, with any point mass."""
        scaling, kept = self.encoding.values, 1 - self.encoding.zero_share
        mean, cov = self.family.moments(self.model)
        mean, cov = scaling.centre + scaling.scale * mean, cov * scaling.squares
        from_zeros = (cov.diagonal(0, 1, 2) + mean**2) * kept * (1 - kept)
        return mean * kept, cov * (kept[:, None] * kept) + from_zeros[..., None] * np.eye(len(kept))

    def in_units(self) -> Population:
        """The parameters in the data's units."""
        if self.family.support != "real":
            return self.model[0]
        return self.model.replace(mean=self._terms(self.model.mean), cov=self.model.cov * self.encoding.values.squares)

    @cached_property
    def components(self) -> Components:
        """Each state as a mixture of Student-t regressions, in the data's units."""
        found = self.continuous.components(self.model)
        return found._replace(mean=self._terms(found.mean), scale=found.scale * self.encoding.values.squares)

    def coefficients(self) -> np.ndarray:
        """(states, 1 + regressors, columns) in the data's units: intercepts, lags, then `exog`."""
        found = self.components
        return (found.weights[..., None, None] * found.mean).sum(1)

    def logits(self) -> np.ndarray:
        """(states, states, 1 + inputs) in the inputs' units: each move's log odds against staying, intercept first."""
        scaling, trans = self.encoding.transition_exog, self.model.trans[0]
        assert scaling is not None
        slope = self.model.slope[0] / scaling.scale * (trans > 0)[..., None]
        with np.errstate(divide="ignore"):
            odds = np.log(trans / np.where(trans.diagonal() > 0, trans.diagonal(), 1)[:, None])
        return np.concatenate([(odds - slope @ scaling.centre)[..., None], slope], axis=-1)

    def _terms(self, mean: np.ndarray) -> np.ndarray:
        values, (centre, scale) = self.encoding.values, self.encoding.regressor_units()
        terms = mean * values.scale
        terms[..., 1:, :] /= scale[:, None]
        terms[..., 0, :] += values.centre
        if not self.family.memory:  # whose intercepts are means, which do not move with the lags' centre
            terms[..., 0, :] -= centre @ terms[..., 1:, :]
        return terms
