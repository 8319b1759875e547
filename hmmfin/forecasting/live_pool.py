"""The default forecaster, one bar at a time."""

import copy
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from hmmfin import storage
from hmmfin.forecasting.base import dates_of
from hmmfin.forecasting.recent import RecentPrices
from hmmfin.predictive import Forecast, JointForecast, check_horizon
from hmmfin.prices import Basket, Prices
from hmmfin.spelling import spell_date

if TYPE_CHECKING:
    from hmmfin.forecasting.pool import ScaledPool


class LivePool(storage.Saveable):
    """A fitted `ScaledPool` at the end of a price history. `ScaledPool.live` makes it.

    It keeps about 5,000 bars at most, which is all that a forecast reads. A later refit of the pool does not change it.

    Examples
    --------
    >>> import hmmfin as hf
    >>> prices = hf.sample_prices()[-1000:]
    >>> pool = hf.ScaledPool().fit(prices[:-1])
    >>> forecast = pool.live(prices[:-1]).update(prices[-1:])
    >>> forecast.value_at_risk() == pool.forecast(prices).value_at_risk()
    True
    """

    def __init__(self, pool: "ScaledPool", recent: RecentPrices) -> None:
        self._pool, self._recent = copy.deepcopy(pool), recent

    @property
    def date(self) -> pd.Timestamp:
        """The latest close taken; of a basket, the latest that its assets share."""
        return dates_of(self._recent.prices)[-1]

    def update(self, bars: Prices | Basket) -> Forecast | JointForecast:
        """Take the next bar, or several. Bars that are refused change nothing.

        Parameters
        ----------
        bars : DataFrame, Series or dict
            Dated prices after those already taken, or a row of them. A gap or a doubtful bar gives a warning.

        Returns
        -------
        Forecast or JointForecast
            Of the bar after them.
        """
        self._recent = self._recent.extended(bars)
        return self.forecast()

    def forecast(self, horizon: int = 1, *, start: str | None = None) -> Forecast | JointForecast:
        """Forecast from the latest close, as `ScaledPool.forecast` does on the whole history.

        Parameters
        ----------
        horizon : int
            The number of bars over which the return is summed, up to 1,000.
        start : {"calm", "unsettled", "turbulent"}, optional
            A scenario.

        Returns
        -------
        Forecast or JointForecast
            The second for a basket.
        """
        check_horizon(horizon)
        return self._pool.forecast_checked(self._recent.prices, horizon, start)

    def to_dict(self) -> dict[str, Any]:
        return {"pool": self._pool.to_dict(), "recent": self._recent.to_dict()}

    @classmethod
    def from_dict(cls, payload: dict[str, Any]) -> Self:
        from hmmfin.forecasting.pool import ScaledPool

        with storage.checking():
            return cls(ScaledPool.from_dict(payload["pool"]), RecentPrices.from_dict(payload["recent"]))

    def __repr__(self) -> str:
        return f"LivePool(at {spell_date(self.date)})"
