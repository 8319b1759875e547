"""From a fitted `RegimeHMM` and its filtered probabilities to predictive distributions."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from hmmfin.engine.transitions import matrices
from hmmfin.errors import DataError
from hmmfin.model.fitted import Fitted
from hmmfin.model.inputs.rows import Rows
from hmmfin.predictive import DiscreteForecast, Forecast, Outlook, check_horizon

_PANDAS = (pd.Series, pd.DataFrame)
_Chain = tuple[np.ndarray, np.ndarray]


def forecast(
    model: Any,
    X: Any,
    horizon: int,
    exog: Any = None,
    transition_exog: Any = None,
    target: Any = None,
    filtered: Any = None,
) -> Any:
    """A `Forecast` from the end of each sequence in `X`, or a `DiscreteForecast` for symbols and counts.

    `exog` and `transition_exog` run on past the end of `X`: the first for the whole horizon, the second for a row or
    more, of which the last is held. `target` is a column's name, or portfolio weights; the first column by default.
    `filtered` (1, states) is the last row's state probabilities, if they are known from more rows than `X` holds.
    """
    check_horizon(horizon)
    fitted: Fitted = model._fit
    rows = fitted.encoding.read(X)
    forecasts: list[Forecast | DiscreteForecast] = []
    for number, sequence in enumerate(rows.sources):
        key = rows.keys[number] if rows.keys else number
        own = [one[key] if one is not None and Rows.read(one).several else one for one in (exog, transition_exog)]
        if "mean" not in fitted.model.layout:
            forecasts.append(_discrete(fitted, _chain(fitted, sequence, 1, None, own[1], filtered), horizon, target))
            continue
        origin = sequence.index[-1] if isinstance(sequence, _PANDAS) else f"row {len(sequence) - 1}"
        view = outlook(model, sequence, 1, horizon, own[0], own[1], target, filtered)
        forecasts.append(Forecast(view, horizon, origin))
    return rows.gather(forecasts)


def outlook(
    model: Any,
    X: Any,
    n_dates: int,
    horizon: int = 1,
    exog: Any = None,
    transition_exog: Any = None,
    target: Any = None,
    filtered: Any = None,
) -> Outlook:
    """The view from each of the last `n_dates` rows of one sequence, with a state for each mixture component.

    Any point mass at zero is left out, so this is the distribution of a value that moves.
    """
    fitted: Fitted = model._fit
    past, ahead = _split(fitted, X, exog, "exog", horizon)
    probabilities, moves = _chain(fitted, X, n_dates, past, transition_exog, filtered)
    parts, scaling, weights = fitted.model.parts(), fitted.encoding.values, _weights(fitted, target)
    shares = parts.get("weight", np.ones((1, len(fitted.names), 1)))[0]
    regime = np.arange(len(shares)).repeat(shares.shape[1])

    terms = fitted.regression().reshape(shares.size, -1, len(weights))
    spread = parts["cov"].reshape(shares.size, len(weights), -1) * np.outer(scaling.scale, scaling.scale)
    df = float(parts["dof"][0]) if "dof" in parts else np.inf
    feedback = None
    if fitted.encoding.n_regressors:
        values, order = scaling.select(Rows.read(X), "X"), fitted.encoding.ar_order
        values = np.vstack([np.tile(scaling.centre, (order, 1)), np.where(np.isnan(values), scaling.centre, values)])
        lags = [column[:, None] for lag in range(order) for column in values[: len(values) - lag][-n_dates:].T]
        feedback = _Regression(terms, spread, df, weights, lags, ahead)
    return Outlook(
        probabilities[:, regime] * shares.ravel(),
        moves[..., regime, :][..., regime] * shares.ravel(),
        terms[:, 0] @ weights,
        np.sqrt(spread @ weights @ weights),
        np.full(shares.size, df),
        feedback,
        tuple(fitted.names[state] for state in regime),
    )


def _chain(fitted: Fitted, X: Any, n_dates: int, exog: Any, transition_exog: Any, filtered: Any) -> _Chain:
    """The next state's probabilities after each of the last rows, and the moves after that, as `Outlook` takes them."""
    past, ahead = _split(fitted, X, transition_exog, "transition_exog", 1)
    problem = fitted.prepare(X, exog, past)[1]
    filtered = problem.filtered(fitted.model)[-n_dates:] if filtered is None else filtered
    first, later = fitted.model.trans, fitted.model.trans[None]
    if (scaling := fitted.encoding.transition_exog) and problem.data.inputs is not None:
        moves = matrices(fitted.model, np.vstack([problem.data.inputs, scaling.apply(ahead)])[len(X) + 1 - n_dates :])
        first = moves[:n_dates]
        # From an earlier date the inputs that followed were unknown, so its own are held.
        later = moves[None, 1:] if n_dates == 1 and len(moves) > 1 else first[:, None]
    return (filtered[:, :, None] * first).sum(axis=1), later


def _split(fitted: Fitted, X: Any, given: Any, name: str, needed: int) -> tuple[Any, np.ndarray]:
    """Inputs as those of the rows of `X`, and the values of the rows that follow."""
    scaling = getattr(fitted.encoding, name)
    if given is None or scaling is None:
        return given, np.empty((needed, 0))
    dated = isinstance(X, _PANDAS) and isinstance(given, _PANDAS)
    stop = int((given.index <= X.index[-1]).sum()) if dated else len(X)
    ahead = scaling.select(Rows.read(given, name), name)[stop:]
    ahead = ahead[np.logical_and.accumulate(~np.isnan(ahead).any(axis=1))]
    if len(ahead) < needed:
        raise DataError(
            f"To forecast, {name} needs {needed} complete row(s) after the last of X, and has {len(ahead)}. Append "
            "the values for the bars ahead; for an input lagged by one bar, the next row holds its latest value."
        )
    return (given.iloc[:stop] if isinstance(given, _PANDAS) else given[:stop]), ahead


def _weights(fitted: Fitted, target: Any) -> np.ndarray:
    names = list(fitted.encoding.values.names)
    if target is None or np.isscalar(target):
        target = {names[0] if target is None else target: 1.0}
    if isinstance(target, dict | pd.Series) and set(target.keys()) <= set(names):
        target = [target.get(name, 0.0) for name in names]
    if (
        isinstance(target, dict | pd.Series)
        or np.shape(target) != (len(names),)
        or not 0 < np.abs(target).sum() < np.inf
    ):
        raise DataError(f"target is one of the columns {names}, or weights for them that are not all zero.")
    return np.asarray(target, dtype=float)


@dataclass(frozen=True)
class _Regression:
    """Lags and regressors as a feedback. Only the target is simulated outside; here the other columns follow it."""

    terms: np.ndarray  # (states, 1 + regressors, columns)
    spread: np.ndarray  # (states, columns, columns)
    df: float
    weights: np.ndarray
    lags: list[np.ndarray]  # every column at lag 1, then at lag 2, ...
    exog: np.ndarray  # (bars ahead, regressors)
    step: int = 0

    def _shift(self, states: np.ndarray, weights: np.ndarray) -> Any:
        slopes = (self.terms @ weights).T[1:]
        return sum(slope[states] * value for slope, value in zip(slopes, [*self.lags, *self.exog[self.step]]))

    def adjust(self, states: np.ndarray, locations: np.ndarray, scales: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return locations + self._shift(states, self.weights), scales

    def after(self, states: np.ndarray, returns: np.ndarray) -> "_Regression":
        columns, rng = np.eye(len(self.weights)), np.random.default_rng(self.step)
        means = np.stack([self.terms[states, 0] @ column + self._shift(states, column) for column in columns], axis=-1)
        surprise, with_target = returns - means @ self.weights, self.spread @ self.weights
        variance = with_target @ self.weights
        noise = np.linalg.cholesky(self.spread) @ rng.standard_normal((len(columns), states.shape[1]))
        noise = noise[states, :, np.arange(states.shape[1])]
        if np.isfinite(self.df):
            precision = rng.chisquare(self.df + 1, states.shape[1]) / (self.df + surprise**2 / variance[states])
            noise /= np.sqrt(precision)[..., None]
        # A free draw, corrected along the regression on the target, is a draw given the target.
        values = (
            means + noise + (with_target / variance[:, None])[states] * (surprise - noise @ self.weights)[..., None]
        )
        return replace(self, lags=[*np.moveaxis(values, -1, 0), *self.lags][: len(self.lags)], step=self.step + 1)


def _discrete(fitted: Fitted, chain: _Chain, horizon: int, target: Any) -> DiscreteForecast:
    unused = np.zeros(len(fitted.names))
    regimes = Outlook(*chain, unused, unused, unused, None, fitted.names).regime_probabilities(horizon)
    if fitted.encoding.alphabet is not None:
        values, chances = pd.Index(fitted.encoding.alphabet), fitted.model.symbols[0]
    else:
        from scipy.stats import poisson

        rates = fitted.model.rate[0] @ (_weights(fitted, target) != 0)
        values = pd.RangeIndex(int(poisson.ppf(1e-12, rates.min())), int(poisson.isf(1e-12, rates.max())) + 1)
        chances = poisson.pmf(values.to_numpy(), rates[:, None])
    return DiscreteForecast(regimes, pd.DataFrame(regimes.to_numpy() @ chances, regimes.index, values))
