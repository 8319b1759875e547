"""What a fitted `RegimeHMM` shows as attributes: its parameters in the data's units, and how the search went."""

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError

from hmmfin.model.fitted import Fitted
from hmmfin.model.record import SearchRecord


class FittedAttributes:
    """Read-only views of the two values that a fit leaves."""

    fitted_: Fitted
    _record: SearchRecord | None = None

    # What the fit found.

    @property
    def n_states_(self) -> int:
        """The number of states."""
        return self._fit.model.n_states

    @property
    def n_features_in_(self) -> int:
        """The number of columns of `X`."""
        return len(self._fit.encoding.values.names)

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The columns' names, if `X` was a DataFrame whose names are all text."""
        columns = self._fit.encoding.values
        _needs(columns.named and all(isinstance(name, str) for name in columns.names), "named columns")
        return np.array(columns.names, dtype=object)

    @property
    def values_(self) -> str:
        """What the first column was taken to hold: "returns", "percent", "levels", "counts" or "symbols"."""
        return self._fit.encoding.holds[0]

    @property
    def regime_names_(self) -> list[str]:
        """The states' names, in order."""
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
        """The mean (states, columns) of each state's distribution; in a regression, at the average regressors."""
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
        """Each state's regression intercepts (states, columns); in a mean-adjusted autoregression, its means."""
        _needs(self._fit.family.support == "real", "continuous emissions")
        return self._fit.coefficients()[:, 0]

    @property
    def coef_(self) -> np.ndarray:
        """Each state's regression slopes (states, regressors, columns): the lags in order, then `exog`."""
        _needs(self._fit.family.support == "real", "continuous emissions")
        return self._fit.coefficients()[:, 1:]

    @property
    def transition_coef_(self) -> np.ndarray:
        """Each move's log odds against staying (states, states, 1 + inputs): the intercept, then the slopes."""
        _needs(self._fit.encoding.transition_exog, "transition_exog")
        return self._fit.logits()

    # How the search went.

    @property
    def converged_(self) -> bool:
        """Whether the chosen model's last step gained less than `tol`."""
        return self._search_record.converged

    @property
    def selection_(self) -> pd.DataFrame:
        """Every criterion by state count; smaller is better."""
        return self._search_record.selection.copy()

    @property
    def history_(self) -> pd.DataFrame:
        """The search's best and median fitness by state count and generation."""
        return self._search_record.history.copy()

    @property
    def gains_(self) -> pd.Series:
        """The log-likelihood that "evolution", the "engine" and "hmmlearn" each added to the best start."""
        return pd.Series(self._search_record.gains, dtype=float, name="gain")

    @property
    def n_passes_(self) -> int:
        """Forward-backward passes spent, counted per model."""
        return self._search_record.n_passes

    @property
    def kgo_clusters_(self) -> int | None:
        """KGO's cluster count, if it was worked out."""
        return self._search_record.kgo_clusters

    @property
    def sequence_weights_(self) -> pd.Series:
        """Each sequence's share of the fit."""
        record = self._search_record
        return pd.Series(record.sequence_shares, record.sequence_keys, name="weight", copy=True)

    @property
    def effective_sequences_(self) -> float:
        """How many equally weighted sequences those shares are worth."""
        return self._search_record.effective_sequences

    @property
    def _fit(self) -> Fitted:
        if "fitted_" not in vars(self):
            raise NotFittedError("This RegimeHMM is not fitted yet. Call fit first.")
        return self.fitted_

    @property
    def _search_record(self) -> SearchRecord:
        if self._record is None:
            raise NotFittedError("This model is unfitted or came from hmmlearn, so it has no search to show. Fit it.")
        return self._record

    def _part(self, name: str, needed: str) -> np.ndarray:
        _needs(name in self._fit.model.layout, needed)
        return getattr(self._fit.model, name)[0].copy()


def _needs(present: object, what: str) -> None:
    if not present:
        raise AttributeError(f"Only a model with {what} has this attribute.")
