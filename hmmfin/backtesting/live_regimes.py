"""The daily job in one process: the status after each new bar."""

import copy
from typing import Any, Self

import pandas as pd

from hmmfin import storage
from hmmfin.backtesting.questions import status
from hmmfin.backtesting.today import Status
from hmmfin.errors import held_warnings
from hmmfin.forecasting import ScaledPool
from hmmfin.forecasting.recent import RecentPrices
from hmmfin.prices import TAIL_BARS, Basket, Prices
from hmmfin.regimes.market import MarketRegimes
from hmmfin.spelling import spell_date


class LiveRegimes(storage.Saveable):
    """A fitted `MarketRegimes` and a forecaster at the end of a price history. `MarketRegimes.live` makes it.

    It keeps about 5,000 bars at most, and never refits. It agrees with `status` until that does: on daily bars, each
    quarter for the forecaster and each year for the regimes.

    Attributes
    ----------
    status : Status
        At the latest close. Its position is the default strategy's.

    Examples
    --------
    >>> import hmmfin as hf
    >>> prices = hf.sample_prices("sp500")[:"2018-02-05"]
    >>> live = hf.MarketRegimes().fit(prices[:-1]).live(prices[:-1])
    >>> today = live.update(prices[-1:])
    >>> today.changed, today.regime == hf.status(prices).regime
    (True, True)
    """

    def __init__(self, model: MarketRegimes, forecaster: ScaledPool, recent: RecentPrices) -> None:
        self._model, self._forecaster = copy.copy(model), copy.deepcopy(forecaster)
        self._stand_on(recent)

    def update(self, bars: Prices | Basket) -> Status:
        """Take the next bar, or several. Bars that are refused change nothing.

        Parameters
        ----------
        bars : DataFrame, Series or dict
            Dated prices after those already taken, or a row of them. A gap or a doubtful bar gives a warning.

        Returns
        -------
        Status
            At the last of them.
        """
        self._stand_on(self._recent.extended(bars))
        return self.status

    def to_dict(self) -> dict[str, Any]:
        return {
            "model": self._model.to_dict(),
            "forecaster": self._forecaster.to_dict(),
            "recent": self._recent.to_dict(),
        }

    @classmethod
    def from_dict(cls, payload: dict[str, Any]) -> Self:
        with storage.checking():
            model, forecaster = MarketRegimes.from_dict(payload["model"]), ScaledPool.from_dict(payload["forecaster"])
            return cls(model, forecaster, RecentPrices.from_dict(payload["recent"]))

    def __repr__(self) -> str:
        return f"LiveRegimes({self.status.regime} at {spell_date(self.status.as_of)})"

    def _stand_on(self, recent: RecentPrices) -> None:
        with held_warnings():  # Each bar was checked as it came.
            today = status(recent.reported, model=self._model, forecaster=self._forecaster)
        # The call is carried forward before its bars are dropped, but not up to those that a later one may yet mend.
        calls, standing = today.by_last_fit(), self._model.standing_
        if (row := len(calls.labels) - TAIL_BARS) >= 0:
            settled = calls.at(row)
            if standing is None or _local(settled.as_of) > _local(standing.as_of):
                self._model = self._model.standing_at(settled)
        self.status, self._recent = today, recent


def _local(date: pd.Timestamp) -> pd.Timestamp:
    return date.tz_localize(None)
