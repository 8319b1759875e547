"""The default forecaster, one bar at a time."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from hmmfin.errors import DataError
from hmmfin.forecasting.bars import Bars
from hmmfin.predictive import Forecast, Outlook
from hmmfin.prices import as_prices


class LivePool:
    """A fitted `ScaledPool` at the end of a price history. It keeps the last bar and a few running averages.

    Examples
    --------
    >>> import hmmfin as hf
    >>> prices = hf.sample_prices()[-1000:]
    >>> pool = hf.ScaledPool().fit(prices[:-1])
    >>> forecast = pool.live(prices[:-1]).update(prices[-1:])
    >>> abs(forecast.value_at_risk() - pool.forecast(prices).value_at_risk()) < 1e-12
    True
    """

    def __init__(self, pool: Any, prices: Any) -> None:
        check_is_fitted(pool)
        prices = as_prices(prices)
        if len(prices) < 2:
            raise DataError(f"A live forecast starts from at least two closes; got {len(prices)}.")
        self._scale = pool.scale_
        scaled = self._take(prices, None)
        self._filters = [model.live(scaled) for model in pool.models_]

    def update(self, bars: Any) -> Forecast:
        """Take the next bar, or several, as dated prices, and forecast the one after them."""
        if isinstance(bars, pd.Series) and isinstance(bars.name, pd.Timestamp):  # a row, as `prices.iloc[-1]` gives it
            bars = pd.DataFrame([bars])
        bars = as_prices(bars)
        latest, first = self._last.index[-1], bars.index[0]
        if (latest.tz is None) != (first.tz is None):
            raise DataError("The new bars and the history must both have a time zone, or neither.")
        if first <= latest:
            raise DataError(f"The new bars start at {first}, but the forecaster has already taken {latest}.")
        bars = bars.tz_convert(latest.tz) if latest.tz else bars
        for value in self._take(pd.concat([self._last, bars]), self._state):
            for one in self._filters:
                one.update(value)
        return self.forecast()

    def forecast(self, horizon: int = 1) -> Forecast:
        """What `ScaledPool.forecast` gives on the whole history."""
        outlook = Outlook.pool([one.outlook() for one in self._filters], self._state[np.array([[0]])])
        return Forecast(outlook, horizon, self._last.index[-1])

    def _take(self, prices: pd.DataFrame, since: Any) -> np.ndarray:
        """Move to the last of these prices, and return their scaled returns."""
        bars = Bars.of(prices)
        states = self._scale.states(bars, since)
        self._state, self._last = states[np.array([-1])], prices[-1:].copy()
        return bars.moves / states.volatility[:-1]
