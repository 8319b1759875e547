"""What the package's forecasters share."""

from abc import ABC, abstractmethod
from typing import Any, Self

import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from hmmfin.errors import DataError
from hmmfin.predictive import Forecast, Outlook, check_horizon
from hmmfin.prices import as_prices


class Forecaster(BaseEstimator, ABC):
    """Fitted to prices, it forecasts log returns: from the latest close, or from many closes in one pass."""

    def fit(self, prices: Any) -> Self:
        """Learn from a price history."""
        self.learn(as_prices(prices))
        return self

    def forecast(self, prices: Any, horizon: int = 1) -> Forecast:
        """The log return over the `horizon` bars after the last of `prices`, which may be newer than the fit."""
        check_is_fitted(self)
        check_horizon(horizon)
        prices = as_prices(prices)
        if len(prices) < 2:
            raise DataError(f"A forecast starts from at least two closes; got {len(prices)}.")
        return Forecast(self.outlook(prices, 1, horizon), horizon, prices.index[-1], prices["Close"])

    @abstractmethod
    def outlook(self, prices: pd.DataFrame, n_dates: int, horizon: int) -> Outlook:
        """The view from each of the last `n_dates` closes of checked prices, using no later bar for any."""

    @abstractmethod
    def learn(self, prices: pd.DataFrame) -> None:
        """`fit`, on prices that have been through `as_prices`."""
