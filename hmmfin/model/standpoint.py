"""What a fitted model knows at the end of some rows, and its view ahead from there."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from hmmfin.engine.problem import chain_for
from hmmfin.errors import DataError
from hmmfin.model.fitted import Fitted
from hmmfin.model.inputs.rows import Data, OneSeries, Rows, matched_labels
from hmmfin.model.persistence import last_values
from hmmfin.model.sampling import Conditions, simulate
from hmmfin.predictive import Outlook
from hmmfin.storage import checking

_STEPS_CHECKED = 20  # of an input's rows ahead, for their spacing


@dataclass(frozen=True)
class Standpoint:
    """All in the data's units, and by unfolded state. There is a date for each row of `filtered`."""

    fitted: Fitted
    filtered: np.ndarray  # (dates, states)
    values: np.ndarray  # (rows, columns), up to the last date; enough of them for every lag
    exog: np.ndarray  # (bars after the last date, regressors)
    drivers: np.ndarray  # (dates or more, inputs): of the move out of each date, and then of later moves

    @classmethod
    def at_end(
        cls, fitted: Fitted, X: OneSeries, n_dates: int, horizon: int, exog: Data | None, transition_exog: Data | None
    ) -> Self:
        """At each of the last `n_dates` rows of one sequence, with inputs that run on past its end."""
        exog, exog_ahead = _split(fitted, X, exog, "exog", horizon)
        transition_exog, drivers = _split(fitted, X, transition_exog, "transition_exog", 1)
        rows, problem = fitted.unfolded.prepare(X, exog, transition_exog)
        if (scaling := fitted.encoding.transition_exog) and problem.data.inputs is not None:
            known = problem.data.inputs[len(rows.values) + 1 - n_dates :]
            drivers = np.vstack([scaling.centre + scaling.scale * known, drivers])
        filtered = problem.filtered(fitted.unfolded.model)[-n_dates:]
        values = fitted.encoding.values.select(rows, "X").copy()  # paths are drawn later, when X may have changed
        return cls(fitted, filtered, values, exog_ahead, drivers)

    def typical_of(self, regime: str | None) -> Self:
        """The scenario in which the last date, and the rows that its lags reach, are typical of a regime."""
        if regime is None:
            return self
        probabilities, row = self.fitted.typical(regime)
        return replace(self, filtered=probabilities[None], values=np.tile(row, (1 + self.fitted.encoding.ar_order, 1)))

    def for_levels(self) -> Self:
        """The same at one date, with slow levels carried on from their last values."""
        if self.fitted.persistence is None:
            return self
        return replace(self, fitted=self.fitted.lagged(self.fitted.persistence), values=last_values(self.values))

    def outlook(self, weights: np.ndarray, levels: bool = False) -> Outlook:
        """Of the columns' weighted sum, with a state for each component. Any point mass at zero is left out.

        An outlook adds up its bars. With `levels` they are the changes after the first, so that the sum is the level.
        """
        hidden, (probabilities, moves) = self.fitted.unfolded, self._chain()
        shares, terms, spread, dof = hidden.components
        state, shares = np.arange(len(shares)).repeat(shares.shape[1]), shares.ravel()
        terms, spread = terms.reshape(len(state), -1, len(weights)), spread.reshape(len(state), len(weights), -1)
        feedback = None
        if levels or hidden.encoding.n_regressors:
            lags = [column[:, None] for column in self._lags().T]
            feedback = _Regression(terms, spread, dof, weights, lags, self.exog, levels)
        return Outlook(
            probabilities[:, state] * shares,
            moves[..., state, :][..., state] * shares,
            terms[:, 0] @ weights,
            np.sqrt(spread @ weights @ weights),
            np.full(len(state), dof),
            feedback,
            tuple(hidden.names[k] for k in state),
        )

    def regime_probabilities(self, horizon: int) -> pd.DataFrame:
        """From the last date, the probability of each regime (columns) on each bar ahead (rows)."""
        names = self.fitted.unfolded.names
        unused = np.zeros(len(names))
        return Outlook(*self._chain(), unused, unused, unused, None, names).regime_probabilities(horizon)

    def paths(self, n_paths: int, horizon: int, rng: np.random.Generator) -> np.ndarray:
        """(paths, bars, columns): all the columns' values after the last date, drawn together."""
        encoding, (probabilities, moves) = self.fitted.encoding, self._chain()
        lags = encoding.values.apply(self._lags()[-1].reshape(-1, len(encoding.values.names))).ravel()
        exog = encoding.exog.apply(self.exog[:horizon]) if encoding.exog else None
        conditions = Conditions(probabilities[-1], moves[-1], lags, exog, np.zeros(1))
        return simulate(self.fitted.unfolded, conditions, n_paths, horizon, rng)[0]

    def _chain(self) -> tuple[np.ndarray, np.ndarray]:
        """The next state's probabilities after each date, and the moves after that, as `Outlook` takes them."""
        hidden, n_dates = self.fitted.unfolded, len(self.filtered)
        scaling = hidden.encoding.transition_exog
        moves = chain_for(hidden.family, scaling.apply(self.drivers) if scaling else None).matrices(hidden.model)
        first = moves[:n_dates]
        # From an earlier date the inputs that followed were unknown, so its own are held.
        later = moves[None, 1:] if n_dates == 1 and len(moves) > 1 else first[:, None]
        return np.einsum("dk,dkj->dj", self.filtered, first), later

    def _lags(self) -> np.ndarray:
        """(dates, lags x columns) for the bar after each date. What is missing counts as average."""
        centre, order, n_dates = self.fitted.encoding.values.centre, self.fitted.encoding.ar_order, len(self.filtered)
        values = np.vstack([np.tile(centre, (order, 1)), np.where(np.isnan(self.values), centre, self.values)])
        return np.hstack([np.empty((n_dates, 0)), *(values[: len(values) - lag][-n_dates:] for lag in range(order))])


def complete_rows(ahead: np.ndarray, name: str, needed: int) -> np.ndarray:
    """An input's rows for the bars ahead, up to the first that lacks a value."""
    ahead = ahead[np.logical_and.accumulate(~np.isnan(ahead).any(axis=1))]
    if len(ahead) < needed:
        raise DataError(
            f"To forecast, {name} needs {needed} complete row(s) after the last of X, and has {len(ahead)}. Append "
            "the values for the bars ahead; for an input lagged by one bar, the next row holds its latest value."
        )
    return ahead


def _split(fitted: Fitted, X: OneSeries, given: Data | None, name: str, needed: int) -> tuple[Data | None, np.ndarray]:
    """An input as its part for the rows of `X`, and the values of the rows that follow."""
    scaling = getattr(fitted.encoding, name)
    if given is None or scaling is None:
        return given, np.empty((needed, 0))
    inputs, stop = Rows.read(given, name), len(X)
    if isinstance(X, pd.Series | pd.DataFrame) and inputs.index is not None:
        theirs, mine = matched_labels(inputs.index, X.index, name)
        stop = int((theirs <= mine[-1]).sum())
        with checking(f"The rows of {name} after the last of X are taken as the bars ahead."):
            fitted.series.check(theirs[stop:][:_STEPS_CHECKED])
    table = inputs.sources[0]
    past = table[:stop] if inputs.index is None else table.iloc[:stop]
    return past, complete_rows(scaling.select(inputs, name)[stop:], name, needed)


@dataclass(frozen=True)
class _Regression:
    """Lags and regressors as a feedback. Only the target is simulated outside; here the other columns follow it."""

    terms: np.ndarray  # (states, 1 + regressors, columns)
    spread: np.ndarray  # (states, columns, columns)
    df: float
    weights: np.ndarray
    lags: list[np.ndarray]  # every column at lag 1, then at lag 2, ...
    exog: np.ndarray  # (bars ahead, regressors)
    levels: bool
    reached: np.ndarray | float = 0.0  # of a level, the sum of the bars so far
    step: int = 0

    def _shift(self, states: np.ndarray, weights: np.ndarray) -> np.ndarray | float:
        slopes = (self.terms @ weights).T[1:]
        return sum(slope[states] * value for slope, value in zip(slopes, [*self.lags, *self.exog[self.step]]))

    def adjust(self, states: np.ndarray, locations: np.ndarray, scales: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return locations + self._shift(states, self.weights) - self.reached, scales

    def after(self, states: np.ndarray, returns: np.ndarray) -> "_Regression":
        target = returns + self.reached
        lags = [*self._columns_given(states, target), *self.lags][: len(self.lags)] if self.lags else []
        return replace(self, lags=lags, reached=target if self.levels else 0.0, step=self.step + 1)

    def _columns_given(self, states: np.ndarray, target: np.ndarray) -> np.ndarray:
        """(columns, dates, paths). A free draw, corrected along its regression on the target, is one given it."""
        columns, rng = np.eye(len(self.weights)), np.random.default_rng(self.step)
        if len(columns) == 1:
            return target[None] / self.weights[0]
        means = np.stack([self.terms[states, 0] @ column + self._shift(states, column) for column in columns], axis=-1)
        surprise, with_target = target - means @ self.weights, self.spread @ self.weights
        variance = with_target @ self.weights
        noise = np.linalg.cholesky(self.spread) @ rng.standard_normal((len(columns), states.shape[1]))
        noise = noise[states, :, np.arange(states.shape[1])]
        if np.isfinite(self.df):
            precision = rng.chisquare(self.df + 1, states.shape[1]) / (self.df + surprise**2 / variance[states])
            noise /= np.sqrt(precision)[..., None]
        correction = (with_target / variance[:, None])[states] * (surprise - noise @ self.weights)[..., None]
        return np.moveaxis(means + noise + correction, -1, 0)
