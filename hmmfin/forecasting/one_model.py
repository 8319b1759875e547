"""A `RegimeHMM` that reads prices."""

from collections.abc import Sequence
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from sklearn.base import clone

from hmmfin import calls
from hmmfin.calls import Calls, Confirmation
from hmmfin.errors import DataError
from hmmfin.features.catalogue import features_of
from hmmfin.features.closes import returns_of
from hmmfin.forecasting.base import Forecaster
from hmmfin.model import RegimeHMM
from hmmfin.model.forecasts import outlook
from hmmfin.predictive import Outlook
from hmmfin.prices.outside import known_at
from hmmfin.search import refitting
from hmmfin.spelling import spell_date

Features: TypeAlias = str | pd.Series | pd.DataFrame | Sequence[str | pd.Series | pd.DataFrame]


class RegimeForecaster(Forecaster):
    """Regimes and forecasts from one `RegimeHMM` on features of the prices. `backtest` wraps a bare model in this.

    Parameters
    ----------
    model : RegimeHMM
    features : str, Series, DataFrame or a list of them, optional
        What the model observes; log returns by default. Names are from `hmmfin.features.NAMES`. Outside series are
        dated when they became known, and given alone they join the log returns. A forecast needs `log_return`.
    drivers : str, Series, DataFrame or a list of them, optional
        Inputs of the transitions, given in the same way: the VIX's close, say. Do not lag them: what is known at a
        close drives the move into the next bar, and is held after that.
    warm_start : bool
        Whether a refit continues from the last one and keeps its state count.

    Attributes
    ----------
    model_ : RegimeHMM

    Examples
    --------
    >>> from hmmfin import sample_prices
    >>> prices = sample_prices("sp500")[-1000:]
    >>> forecaster = RegimeForecaster(RegimeHMM(2), drivers="log_return").fit(prices)
    >>> forecaster.forecast(prices, horizon=5).regimes.shape
    (5, 2)
    """

    confirmation = Confirmation()

    def __init__(
        self,
        model: RegimeHMM,
        features: Features | None = None,
        drivers: Features | None = None,
        warm_start: bool = False,
    ) -> None:
        self.model = model
        self.features = features
        self.drivers = drivers
        self.warm_start = warm_start

    @classmethod
    def around(
        cls, fitted: RegimeHMM, prices: pd.DataFrame, features: Features | None = None, drivers: Features | None = None
    ) -> Self:
        """A model that is already fitted, on `features` or else on those that its columns name."""
        columns = list(fitted.fitted_.encoding.values.names) if isinstance(fitted, RegimeHMM) else [0]
        if features is None and columns != [0]:
            features = ["fractional_ohlc" if str(name).startswith("frac") else str(name) for name in columns]
        wrapped = cls(clone(fitted), features, drivers)
        try:
            wrapped._adopt(fitted, prices)
        except DataError as error:
            raise DataError(f"The model observes {columns}, and cannot be put to these prices. {error}") from None
        return wrapped

    @property
    def unsettled(self) -> bool:
        """Whether the state count is still to be chosen. A backtest does that once, so that names stay the same."""
        return getattr(self.model, "n_states", None) == "auto"

    def settled(self) -> Self:
        """An unfitted copy that keeps this fit's state count."""
        return clone(self).set_params(model__n_states=self.model_.n_states_)

    def regimes(self, prices: pd.DataFrame, hindsight: bool = False) -> pd.DataFrame:
        """Probabilities at each close of checked prices, safest regime first: filtered, or smoothed in `hindsight`."""
        if hindsight and not hasattr(self.model_, "smooth"):  # A jump model has a best path, and no probabilities.
            path = self._infer(self.model_.decode, prices)
            found = pd.DataFrame(np.eye(len(self.names))[path], path.index)
        else:
            found = self._infer(self.model_.smooth if hindsight else self.model_.predict_proba, prices)
        return pd.DataFrame(found.to_numpy()[:, self._order], found.index, pd.Index(self.names, name="regime"))

    def calls(self, prices: pd.DataFrame) -> Calls:
        """The filtered probabilities, with their calls."""
        return Calls(self.regimes(prices), self.confirmation)

    def outlook(self, prices: pd.DataFrame, n_dates: int, horizon: int) -> Outlook:
        observed, inputs = self._data(prices)
        if "log_return" not in observed or self.model_.fitted_.family.support != "real":
            raise DataError("To forecast returns, a model needs continuous emissions and the feature log_return.")
        target = "log_return" if observed.shape[1] > 1 else None
        return outlook(self.model_.fitted_, observed, n_dates, horizon, transition_exog=inputs, target=target)

    def learn(self, prices: pd.DataFrame) -> None:
        model = clone(self.model)
        if self.features is None and getattr(model, "values", None) == "auto":
            model.set_params(values="returns")
        if self.warm_start:
            model = self.model_ if hasattr(self, "model_") else model.set_params(warm_start=True)
        with refitting():
            self._adopt(self._infer(model.fit, prices), prices)

    def _adopt(self, fitted: RegimeHMM, prices: pd.DataFrame) -> None:
        """Rank the states by danger. Unless the user ordered or named them, that is by the returns' variance."""
        self.model_ = fitted
        names, in_order = tuple(fitted.regime_names_), np.arange(len(fitted.regime_names_))
        if getattr(fitted, "order_by", "mean") == "mean":
            self._order, self.names = in_order[::-1], names[::-1]
        elif getattr(fitted, "names", None) is not None:
            self._order, self.names = in_order, names
        else:
            weights = self._infer(fitted.predict_proba, prices)
            variances = returns_of(prices).loc[weights.index] ** 2 @ weights / weights.sum()
            by_volatility = names == calls.names(len(names)) and self._data(prices)[0].columns[0] == "log_return"
            self._order = in_order if by_volatility else np.argsort(variances.to_numpy(), kind="stable")
            self.names = calls.names(len(names))

    def _infer(self, method: Any, prices: pd.DataFrame) -> Any:
        observed, inputs = self._data(prices)
        return method(observed) if inputs is None else method(observed, transition_exog=inputs[:-1])

    def _data(self, prices: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray | None]:
        """The rows to observe, and the inputs of the moves into each of them and into the bar after the last."""
        if self.features is None:
            observed = returns_of(prices).to_frame()
        else:
            alone = isinstance(self.features, pd.Series | pd.DataFrame)
            observed = _columns(["log_return", self.features] if alone else self.features, prices, "features")[1:]
        if self.drivers is None:
            return observed, None
        known = _columns(self.drivers, prices, "drivers").dropna()
        if len(known) < 2:
            raise DataError(f"drivers have no values before {spell_date(prices.index[-1])}. Start the prices later.")
        return observed.iloc[1 - len(known) :], known.to_numpy(dtype=float)


def _columns(wanted: Features, prices: pd.DataFrame, name: str) -> pd.DataFrame:
    """On the prices' dates: named features, and then each outside series as it was known at that close."""
    items = [wanted] if isinstance(wanted, str | pd.Series | pd.DataFrame) else list(wanted)
    outside = [pd.DataFrame(item).rename(columns=str) for item in items if isinstance(item, pd.Series | pd.DataFrame)]
    named = ",".join(item for item in items if isinstance(item, str))
    if not items or not all(isinstance(item, str | pd.Series | pd.DataFrame) for item in items):
        raise DataError(f"{name} are names of features, or dated Series or DataFrames; got {type(wanted).__name__}.")
    tables = [features_of(prices, named).reindex(prices.index)] if named else []
    table = pd.concat([*tables, *(known_at(series, prices.index, name) for series in outside)], axis=1)
    if table.columns.has_duplicates:
        raise DataError(f"{name} has two columns named {table.columns[table.columns.duplicated()][0]}. Rename one.")
    return table
