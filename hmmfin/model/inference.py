"""What a fitted `RegimeHMM` knows, and what it says of data."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError

from hmmfin import calls
from hmmfin.model.fitted import Fitted
from hmmfin.model.inputs.rows import MAX_ROWS
from hmmfin.model.sampling import simulate


class Inference:
    """The part of `RegimeHMM` that reads `fitted_`. Every method takes `X` and its inputs as `fit` does."""

    fitted_: Fitted
    random_state: Any

    @property
    def _fit(self) -> Fitted:
        if "fitted_" not in vars(self):
            raise NotFittedError("This RegimeHMM is not fitted yet. Call fit first.")
        return self.fitted_

    @property
    def n_states_(self) -> int:
        """The number of states."""
        return self._fit.model.n_states

    @property
    def n_features_in_(self) -> int:
        """The number of columns of `X`."""
        return len(self._fit.encoding.values.names)

    @property
    def regime_names_(self) -> list[str]:
        """The states' names, from calm to turbulent."""
        return list(self._fit.names)

    @property
    def startprob_(self) -> np.ndarray:
        """The distribution of the first row's state: the stationary one, after a fit on one ergodic sequence."""
        return self._fit.model.start[0].copy()

    @property
    def transmat_(self) -> np.ndarray:
        """The transition matrix; for driven transitions, its average over the training rows."""
        return self._fit.transitions.copy()

    @property
    def means_(self) -> np.ndarray:
        """Each state's mean (states, columns); in a regression, at the average regressors."""
        return self._fit.moments()[0]

    @property
    def covars_(self) -> np.ndarray:
        """The covariance (states, columns, columns) of each state's whole distribution."""
        return self._fit.moments()[1]

    @property
    def dof_(self) -> float:
        """The degrees of freedom that Student-t states share."""
        return float(self._part("dof", "Student-t emissions"))

    @property
    def weights_(self) -> np.ndarray:
        """A mixture's component weights (states, components)."""
        return self._part("weight", "mixture emissions")

    @property
    def emissionprob_(self) -> np.ndarray:
        """Each symbol's probability (states, symbols)."""
        return self._part("symbols", "categorical emissions")

    @property
    def intercept_(self) -> np.ndarray:
        """Each state's regression intercepts (states, columns)."""
        return self._regression()[:, 0]

    @property
    def coef_(self) -> np.ndarray:
        """Each state's regression slopes (states, regressors, columns): the lags in order, then `exog`."""
        return self._regression()[:, 1:]

    @property
    def transition_coef_(self) -> np.ndarray:
        """Each move's log odds against staying (states, states, 1 + inputs): the intercept, then the slopes."""
        self._part("slope", "transition_exog")
        return self._fit.logits()

    def _part(self, name: str, needs: str) -> np.ndarray:
        if name not in self._fit.model.layout:
            raise AttributeError(f"Only a model with {needs} has this attribute.")
        return getattr(self._fit.model, name)[0].copy()

    def _regression(self) -> np.ndarray:
        self._part("mean", "continuous emissions")
        weight = self._fit.model.parts().get("weight", np.ones((1, 1, 1)))[0]
        return (weight[..., None, None] * self._fit.regression()).sum(1)

    def predict_proba(self, X: Any, *, exog: Any = None, transition_exog: Any = None) -> Any:
        """Filtered state probabilities: row t uses the rows up to t only.

        hmmlearn's method of this name sees the future; here that is `smooth`.

        Examples
        --------
        >>> import hmmfin as hf
        >>> returns = hf.log_returns(hf.sample_prices())
        >>> hf.RegimeHMM(2).fit(returns).predict_proba(returns).loc["2008-10-15"].round(2).to_dict()
        {'calm': 0.0, 'turbulent': 1.0}
        """
        rows, problem = self._fit.prepare(X, exog, transition_exog)
        return rows.wrap(problem.filtered(self._fit.model), self._fit.columns.view())

    def predict(self, X: Any, *, exog: Any = None, transition_exog: Any = None) -> Any:
        """The number of each row's likeliest state given the rows up to it. For steadier calls, see `labels`."""
        rows, problem = self._fit.prepare(X, exog, transition_exog)
        return rows.wrap(problem.filtered(self._fit.model).argmax(1), name="state")

    def labels(
        self, X: Any, confirm: float = calls.CONFIRMATION, *, exog: Any = None, transition_exog: Any = None
    ) -> Any:
        """Each row's regime by name, changed only when another's filtered probability reaches `confirm`."""
        rows, problem = self._fit.prepare(X, exog, transition_exog)
        states = [calls.confirmed(part, confirm) for part in rows.split(problem.filtered(self._fit.model))]
        return rows.wrap(np.array(self._fit.names, dtype=object)[np.concatenate(states)], name="regime")

    def episodes(self, X: Any, confirm: float = calls.CONFIRMATION, **inputs: Any) -> Any:
        """The runs of `labels`: regime, start, end, length, return and drawdown.

        The first column of `X` is read as decimal log returns.

        Examples
        --------
        >>> import hmmfin as hf
        >>> returns = hf.log_returns(hf.sample_prices())
        >>> table = hf.RegimeHMM(2).fit(returns).episodes(returns)
        >>> table.loc[table["drawdown"].idxmin(), "regime"]
        'turbulent'
        """
        rows = self._fit.encoding.read(X)
        labels = self.labels(X, confirm, **inputs)
        labels = labels.values() if rows.keys else labels if rows.several else [labels]
        returns = rows.split(self._fit.encoding.values.select(rows, "X")[:, 0])
        return rows.gather([calls.episodes(pd.Series(part), values) for part, values in zip(labels, returns)])

    def smooth(self, X: Any, *, exog: Any = None, transition_exog: Any = None) -> Any:
        """State probabilities in hindsight: each row's, given its whole sequence. Never trade on these."""
        rows, problem = self._fit.prepare(X, exog, transition_exog)
        return rows.wrap(problem.smoothed(self._fit.model), self._fit.columns.view())

    def decode(self, X: Any, *, exog: Any = None, transition_exog: Any = None) -> Any:
        """The likeliest path of states in hindsight (Viterbi's)."""
        rows, problem = self._fit.prepare(X, exog, transition_exog)
        return rows.wrap(problem.viterbi(self._fit.model)[0], name="state")

    def score(self, X: Any, y: Any = None, *, exog: Any = None, transition_exog: Any = None) -> float:
        """The total log-likelihood, in the data's own units."""
        return float(self.score_sequences(X, exog=exog, transition_exog=transition_exog).sum())

    def score_sequences(self, X: Any, *, exog: Any = None, transition_exog: Any = None) -> np.ndarray:
        """The log-likelihood of each sequence, in order."""
        rows, problem = self._fit.prepare(X, exog, transition_exog)
        return problem.log_likelihood(self._fit.model)[0] + self._fit.encoding.log_offsets(rows, problem.data)

    def forecast(
        self, X: Any, horizon: int = 1, *, exog: Any = None, transition_exog: Any = None, target: Any = None
    ) -> Any:
        """The distribution of the sum of the `horizon` values after `X`, with regime probabilities.

        With several columns, `target` is one of them (by default the first) or portfolio weights. Inputs need rows
        for the bars forecast too.

        Examples
        --------
        >>> import hmmfin as hf
        >>> returns = hf.log_returns(hf.sample_prices())
        >>> hf.RegimeHMM(2).fit(returns).forecast(returns, horizon=10).to_frame().shape[0]
        10
        """
        from hmmfin.model.forecasts import forecast

        return forecast(self, X, horizon, exog, transition_exog, target)

    def sample(
        self, n: int = 1, random_state: Any = None, *, exog: Any = None, transition_exog: Any = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Simulate `n` rows: observations (n, columns) and their states. The seed defaults to the model's own.

        Examples
        --------
        >>> import hmmfin as hf
        >>> values, states = hf.RegimeHMM(2).fit(hf.log_returns(hf.sample_prices())).sample(250)
        >>> values.shape, states.shape
        ((250, 1), (250,))
        """
        if not isinstance(n, Integral) or not 1 <= n <= MAX_ROWS:
            raise ValueError(f"n must be a whole number of rows from 1 to {MAX_ROWS:,}, not {n!r}.")
        rng = generator(self.random_state if random_state is None else random_state)
        return simulate(self._fit, int(n), rng, exog, transition_exog)


def generator(random_state: Any) -> np.random.Generator:
    """From a seed, None, or either kind of NumPy generator."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    return np.random.default_rng(random_state)
