"""A `RegimeHMM` that reads prices."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from hmmfin.errors import DataError
from hmmfin.features import build
from hmmfin.features.closes import returns_of
from hmmfin.forecasting.base import Forecaster
from hmmfin.model import RegimeHMM
from hmmfin.model.forecasts import outlook
from hmmfin.predictive import Outlook
from hmmfin.prices.outside import known_at


class RegimeForecaster(Forecaster):
    """Forecasts from one `RegimeHMM` on features of the prices. `walk_forward` wraps a bare model in this.

    Parameters
    ----------
    model : RegimeHMM
    features : str or list of str, optional
        Names from `hmmfin.features.NAMES` for the model to observe; log returns by default.
        A forecast needs `log_return` among them.
    drivers : str, list of str, Series or DataFrame, optional
        Inputs of the transitions: feature names, or values dated when they became known, such as the VIX's close.
        Do not lag them: what is known at a close drives the move into the next bar, and is held after that.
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

    def __init__(
        self,
        model: RegimeHMM,
        features: str | Sequence[str] | None = None,
        drivers: Any = None,
        warm_start: bool = False,
    ) -> None:
        self.model = model
        self.features = features
        self.drivers = drivers
        self.warm_start = warm_start

    def regimes(self, prices: pd.DataFrame, hindsight: bool = False) -> pd.DataFrame:
        """Regime probabilities at each close of checked prices: filtered, or smoothed with `hindsight`."""
        observed, inputs = self._data(prices)
        infer = self.model_.smooth if hindsight else self.model_.predict_proba
        return infer(observed, transition_exog=None if inputs is None else inputs[:-1])

    def outlook(self, prices: pd.DataFrame, n_dates: int, horizon: int) -> Outlook:
        observed, inputs = self._data(prices)
        if "log_return" not in observed or self.model.emission in ("categorical", "poisson"):
            raise DataError("To forecast returns, a model needs continuous emissions and the feature log_return.")
        return outlook(self.model_, observed, n_dates, horizon, transition_exog=inputs, target="log_return")

    def learn(self, prices: pd.DataFrame) -> None:
        observed, inputs = self._data(prices)
        continued = self.warm_start and hasattr(self, "model_")
        model = self.model_ if continued else clone(self.model).set_params(warm_start=True)
        self.model_: RegimeHMM = model.fit(observed, transition_exog=None if inputs is None else inputs[:-1])

    def _data(self, prices: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray | None]:
        """The rows to observe, and the inputs of the moves into each of them and into the bar after the last."""
        observed = returns_of(prices).to_frame() if self.features is None else build(prices, self.features)
        if self.drivers is None:
            return observed, None
        dated = isinstance(self.drivers, pd.Series | pd.DataFrame)
        drivers = pd.DataFrame(self.drivers) if dated else build(prices, self.drivers)
        known = known_at(drivers, prices.index, "drivers").dropna()
        if len(known) < 2:
            raise DataError(f"drivers have no values before {prices.index[-1]:%Y-%m-%d}. Start the prices later.")
        return observed.iloc[1 - len(known) :], known.to_numpy(dtype=float)
