"""What the package's forecasters share."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, ClassVar, Self, TypeAlias, overload

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from hmmfin.errors import DataError
from hmmfin.predictive import Forecast, JointForecast, JointOutlook, check_horizon
from hmmfin.predictive.outlook import Simulator
from hmmfin.prices import Basket, Prices, as_basket, as_prices, is_basket
from hmmfin.prices.baskets import Assets

Checked: TypeAlias = pd.DataFrame | Assets
_BARS_AN_ASSET = 10  # fewer leave a basket's correlations nearly singular


class Forecaster(BaseEstimator, ABC):
    """Fitted to prices, it forecasts log returns: from the latest close, or from many closes in one pass."""

    takes_baskets: ClassVar[bool] = False

    def fit(self, prices: Prices | Basket) -> Self:
        """Learn from a price history.

        Parameters
        ----------
        prices : DataFrame, Series or dict
            Bars, or closes alone. `ScaledPool`, `GJRGarch`, `EWMA` and `NoChange` also take a basket.

        Returns
        -------
        self
        """
        self.learn(self._checked(prices))
        return self

    @overload
    def forecast(self, prices: Mapping[Any, Prices], horizon: int = 1) -> JointForecast: ...

    @overload
    def forecast(self, prices: Prices, horizon: int = 1) -> Forecast: ...

    def forecast(self, prices: Prices | Basket, horizon: int = 1) -> Forecast | JointForecast:
        """Forecast the log return from the last close.

        Parameters
        ----------
        prices : DataFrame, Series or dict
            The history to forecast from, which may be newer than the fit.
        horizon : int
            The number of bars over which the return is summed, up to 1,000.

        Returns
        -------
        Forecast or JointForecast
            The second for a basket.
        """
        prices = self._to_forecast_from(prices, horizon)
        return as_forecast(self.outlook(prices, 1, horizon), prices, horizon)

    @abstractmethod
    def outlook(self, prices: pd.DataFrame, n_dates: int, horizon: int) -> Simulator:
        """The view from each of the last `n_dates` closes of checked prices, using no later bar for any."""

    @abstractmethod
    def learn(self, prices: pd.DataFrame) -> None:
        """`fit`, on prices that have been through `as_prices`."""

    def _checked(self, prices: Prices | Basket) -> Checked:
        if not is_basket(prices):
            return as_prices(prices)
        if not self.takes_baskets:
            raise DataError(
                f"{type(self).__name__} forecasts one asset. Give it portfolio_prices(basket, weights), or use "
                "ScaledPool for a joint forecast."
            )
        return as_basket(prices)

    def _to_forecast_from(self, prices: Prices | Basket, horizon: int) -> Checked:
        check_is_fitted(self)
        check_horizon(horizon)
        checked = self._checked(prices)
        if (count := len(dates_of(checked))) < 2:
            raise DataError(f"A forecast starts from at least two closes; got {count}.")
        return checked


class BasketForecaster(Forecaster):
    """A forecaster of several assets together, to which one asset is a basket of one.

    It models the assets in the order of their names, so the order in which they are given changes nothing.
    """

    takes_baskets = True
    assets_: list[str]

    def learn(self, prices: Checked) -> None:
        """`fit`, on prices that have been through `as_prices` or `as_basket`."""
        assets = _by_name(prices)
        needed = _BARS_AN_ASSET * len(assets)
        if len(assets) > 1 and len(dates_of(prices)) < needed:
            raise DataError(
                f"A joint forecast of {len(assets)} assets needs at least {needed} common dates; these have "
                f"{len(dates_of(prices))}. Give it a longer history or fewer assets."
            )
        names = sorted(assets)
        self._learn_jointly({name: assets[name] for name in names})
        self.assets_ = names

    @overload
    def outlook(self, prices: Assets, n_dates: int, horizon: int) -> JointOutlook: ...

    @overload
    def outlook(self, prices: pd.DataFrame, n_dates: int, horizon: int) -> Simulator: ...

    def outlook(self, prices: Checked, n_dates: int, horizon: int) -> Simulator | JointOutlook:
        """The view from each of the last `n_dates` closes of checked prices, using no later bar for any."""
        return self._as_given(self._joint_outlook(self._as_fitted(prices), n_dates, horizon), prices)

    @abstractmethod
    def _learn_jointly(self, assets: dict[str, pd.DataFrame]) -> None:
        """Fit to assets on one index."""

    @abstractmethod
    def _joint_outlook(self, assets: list[pd.DataFrame], n_dates: int, horizon: int) -> JointOutlook:
        """The view of assets in the order of the fit."""

    def _as_fitted(self, prices: Checked) -> list[pd.DataFrame]:
        assets = _by_name(prices)
        if len(assets) == len(self.assets_) == 1:
            return list(assets.values())
        if sorted(assets) != self.assets_:
            raise DataError(f"The forecaster was fitted on {_spell(self.assets_)}, but was given {_spell(assets)}.")
        return [assets[name] for name in self.assets_]

    def _as_given(self, joint: JointOutlook, prices: Checked) -> Simulator | JointOutlook:
        if isinstance(prices, pd.DataFrame):
            return joint.portfolio(np.ones(1))
        return joint.reordered(np.argsort(np.argsort([str(name) for name in prices])))


def as_forecast(outlook: Simulator | JointOutlook, prices: Checked, horizon: int) -> Forecast | JointForecast:
    """The forecast that an outlook from the last of these prices gives."""
    if isinstance(outlook, JointOutlook):
        return JointForecast(outlook, horizon, prices)
    return Forecast(outlook, horizon, dates_of(prices)[-1], prices["Close"])


def dates_of(prices: Checked) -> pd.DatetimeIndex:
    """The dates of one history, or those that a basket's assets share."""
    return (prices if isinstance(prices, pd.DataFrame) else next(iter(prices.values()))).index


def _by_name(prices: Checked) -> dict[str, pd.DataFrame]:
    if isinstance(prices, pd.DataFrame):
        return {"": prices}
    assets = {str(name): one for name, one in prices.items()}
    if len(assets) < len(prices):
        raise DataError(f"Two of the assets have the same name: {', '.join(map(repr, prices))}.")
    return assets


def _spell(names: Iterable[Hashable]) -> str:
    return ", ".join(map(str, names)) or "one unnamed asset"
