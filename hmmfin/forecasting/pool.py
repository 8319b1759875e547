"""The default forecaster: a pool of hidden Markov models of returns divided by a volatility scale."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self, overload

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from hmmfin import storage
from hmmfin.errors import DataError, held_warnings
from hmmfin.forecasting.base import BasketForecaster, Checked, as_forecast, dates_of
from hmmfin.forecasting.correlations import Correlations
from hmmfin.forecasting.live_pool import LivePool
from hmmfin.forecasting.members import Members, check_members, default_members
from hmmfin.forecasting.reading import Reading, fit_correlations
from hmmfin.forecasting.recent import MEMORY, RecentPrices
from hmmfin.forecasting.scale import Scale
from hmmfin.forecasting.scenarios import Scenario, find_scenarios, scenario_named
from hmmfin.forecasting.sizes import Bars, clock_minutes
from hmmfin.forecasting.zones import in_zone, read_zone, zone_to_keep
from hmmfin.model import RegimeHMM
from hmmfin.predictive import Forecast, JointForecast, JointOutlook
from hmmfin.prices import Basket, Prices
from hmmfin.search import refitting
from hmmfin.search.warm import WarmStart
from hmmfin.storage import SeriesMemory


class ScaledPool(WarmStart, storage.Saveable, BasketForecaster):
    """Risk forecasts from small HMMs of volatility-scaled returns, with their densities averaged.

    Each asset's scale follows its bars' ranges where the closes bear them out, and its returns elsewhere. It allows
    for recent trends, the weekday or time of day, and closures, and gives way to a fast average after a break. A
    basket's scaled returns are also freed of their moving correlations. The models supply skew, fat tails and whatever
    persistence is left, and the far tail widens after too many breaches. The drift is half the training window's.

    Parameters
    ----------
    models : list of RegimeHMM, optional
        For one asset, the default is a Student-t model of two states, and one state that mixes three Gaussians: a
        pool in the place of a choice between regimes and none. For a basket it is up to three small models.
    warm_start : bool
        Whether a refit with the same settings and assets continues from the last fit's populations.
    regimes : bool
        Whether the models remember their regime. If not, each state always has its share of the training window, and
        one asset's default Student-t model has a single state.

    Attributes
    ----------
    assets_ : list of str
        The assets' names, sorted.
    scales_ : list of Scale
        One for each of `assets_`; `scale_` is the first.
    correlations_ : Correlations
        How the scaled returns' correlations move.
    models_ : list of RegimeHMM
        Their regimes are of the scaled returns, not of the market.

    Examples
    --------
    >>> import hmmfin as hf
    >>> prices = hf.sample_prices("sp500")
    >>> pool = hf.ScaledPool().fit(prices[-2520:])
    >>> 0.04 < pool.forecast(prices).value_at_risk(0.99) < 0.07
    True
    >>> pool.forecast(prices, start="calm").value_at_risk(0.99) < 0.025
    True
    """

    scales_: list[Scale]
    correlations_: Correlations
    models_: list[RegimeHMM]

    def __init__(
        self, models: Sequence[RegimeHMM] | None = None, warm_start: bool = False, regimes: bool = True
    ) -> None:
        self.models = models
        self.warm_start = warm_start
        self.regimes = regimes

    @classmethod
    def without_regimes(cls) -> Self:
        """Make the control, which shows what the regimes add.

        Returns
        -------
        ScaledPool
            The default pool with `regimes=False`: nothing in its models remembers.
        """
        return cls(regimes=False)

    @property
    def scale_(self) -> Scale:
        """The scale of the only asset, or of the first."""
        return self.scales_[0]

    @overload
    def forecast(
        self, prices: Mapping[Any, Prices], horizon: int = 1, *, start: str | None = None
    ) -> JointForecast: ...

    @overload
    def forecast(self, prices: Prices, horizon: int = 1, *, start: str | None = None) -> Forecast: ...

    def forecast(
        self, prices: Prices | Basket, horizon: int = 1, *, start: str | None = None
    ) -> Forecast | JointForecast:
        """Forecast the log return from the last close.

        Parameters
        ----------
        prices : DataFrame, Series or dict
            One history or a basket, which may be newer than the fit. Give it from the start of the training window:
            the slowest averages and the record of breaches are read from it. Earlier rows change nothing.
        horizon : int
            The number of bars over which the return is summed, up to 1,000.
        start : {"calm", "unsettled", "turbulent"}, optional
            A scenario: forecast as if today were typical of the training window's bars in that regime.

        Returns
        -------
        Forecast or JointForecast
            The second for a basket.
        """
        checked = self._to_forecast_from(prices, horizon)
        self._check_series(checked)
        return self.forecast_checked(checked, horizon, start)

    def forecast_checked(self, prices: Checked, horizon: int, start: str | None = None) -> Forecast | JointForecast:
        """`forecast`, on prices that have been through `as_prices` or `as_basket`."""
        scenario = None if start is None else scenario_named(self._scenarios(), start)
        joint = self._joint_outlook(self._as_fitted(prices), 1, horizon, scenario)
        return as_forecast(self._as_given(joint, prices), prices, horizon)

    def live(self, prices: Prices | Basket) -> LivePool:
        """Follow prices bar by bar, without refitting.

        Parameters
        ----------
        prices : DataFrame, Series or dict
            The history so far, as for `forecast`.

        Returns
        -------
        LivePool
            Its `update` takes each new bar, at a cost that is bounded however long the history grows.
        """
        self._check_series(self._to_forecast_from(prices, 1))
        return LivePool(self, RecentPrices.of(prices))

    def to_dict(self) -> dict[str, Any]:
        check_is_fitted(self)
        return {
            "default_models": self.models is None,
            "warm_start": bool(self.warm_start),
            "regimes": bool(self.regimes),
            "assets": self.assets_,
            "scales": [scale.to_dict() for scale in self.scales_],
            "correlations": self.correlations_.to_dict(),
            "models": [model.to_dict() for model in self.models_],
            "window": self._window,
            "zone": self._zone,
            "series": [series.to_dict() for series in self._memories()],
            "scenarios": {name: one.to_dict() for name, one in self._scenarios().items()},
        }

    @classmethod
    def from_dict(cls, payload: dict[str, Any]) -> Self:
        with storage.checking():
            entry = {**_FORMAT_1, **payload, "scales": [payload["scale"]]} if "scale" in payload else payload
            assets, models = entry["assets"], [RegimeHMM.from_dict(one) for one in entry["models"]]
            _check_entry(entry, models)
            pool = cls(None if entry["default_models"] else clone(models), entry["warm_start"], entry["regimes"])
            pool.assets_, pool.models_ = assets, models
            pool.scales_ = [Scale.from_dict(one) for one in entry["scales"]]
            pool.correlations_ = Correlations.from_dict(entry["correlations"], len(assets))
            pool._series = [SeriesMemory.from_dict(one) for one in entry["series"]]
            pool._window = storage.numbers(entry["window"], "window", (2,)).tolist()
            pool._zone = read_zone(entry.get("zone"))
            pool._members = Members.of(models)
            shape = len(assets), len(pool._members.df)
            pool._typical = {name: Scenario.from_dict(one, *shape) for name, one in entry["scenarios"].items()}
        return pool

    def _learn_jointly(self, assets: dict[str, pd.DataFrame]) -> None:
        bars = [Bars.for_training(prices, name) for name, prices in assets.items()]
        states = [Scale.fit(one).states(one) for one in bars]
        correlations = fit_correlations(states)
        reading = Reading.of(states, correlations)
        scaled, shocks = reading.for_training()
        models = self._resumed(list(assets)) or self._unfitted(len(assets), np.isfinite(shocks[:, 0]).sum())
        with held_warnings(), refitting():  # A short search need not converge.
            self.models_ = [model.fit(shocks) for model in models]
        self._members = Members.of(self.models_)

        # Fat-tailed fits centre on the median, which overstates the drift of a market whose large moves are falls.
        # Even the true mean of a few years is mostly luck, so half of it is carried forward.
        drifts = np.nansum(scaled * reading.volatilities, axis=0) / reading.volatilities.sum(axis=0)
        shifts = drifts / 2 - reading.roots.latest.mean(axis=0) @ self._members.mean
        self.scales_ = [replace(state.scale, shift=shift) for state, shift in zip(states, shifts.tolist())]
        self.correlations_ = correlations
        self._window = bars[0].minutes[[0, -1]].astype(float).tolist()
        self._zone = zone_to_keep(dates_of(assets))
        # The fits of a walk-forward are asked for neither scenarios nor their series, so those wait.
        self._training = dates_of(assets), bars
        self._typical: dict[str, Scenario] | None = None
        self._series: list[SeriesMemory] | None = None
        self._keep_for_refit(self.models_, list(assets))

    def _unfitted(self, n_assets: int, n_bars: int) -> list[RegimeHMM]:
        if self.models is None:
            models = default_members(n_assets, n_bars, self.regimes)
        else:
            models = clone(check_members(self.models))
        for model in models:
            model.warm_start, model.values = self.warm_start, "returns"
        return models

    def _as_fitted(self, prices: Checked) -> list[pd.DataFrame]:
        return super()._as_fitted(in_zone(prices, self._zone))

    def _joint_outlook(
        self, assets: list[pd.DataFrame], n_dates: int, horizon: int, start: Scenario | None = None
    ) -> JointOutlook:
        first = self._first_row(assets[0].index, n_dates)
        reading = self._read([Bars.of(prices.iloc[first:] if first else prices) for prices in assets])
        joint = reading.outlook(self._members, n_dates, horizon, self.regimes)
        return joint if start is None else start.imposed_on(joint, self.regimes)

    def _first_row(self, dates: pd.DatetimeIndex, n_dates: int) -> int:
        """Forecasts from after the fit read from its first close, so they do not depend on where the prices start."""
        minutes, (opening, closing) = clock_minutes(dates), self._window
        first = int(np.searchsorted(minutes, opening)) if minutes[-n_dates] >= closing else 0
        return max(min(first, len(dates) - n_dates - 1), len(dates) - n_dates - MEMORY, 0)

    def _read(self, bars: list[Bars]) -> Reading:
        return Reading.of([scale.states(one) for scale, one in zip(self.scales_, bars)], self.correlations_)

    def _scenarios(self) -> dict[str, Scenario]:
        if self._typical is None:
            _, bars = self._training
            self._typical = find_scenarios(self._read(bars), self._members)
        return self._typical

    def _memories(self) -> list[SeriesMemory]:
        if self._series is None:
            dates, bars = self._training
            self._series = [SeriesMemory.of(dates[1:], one.returns) for one in bars]
        return self._series

    def _check_series(self, prices: Checked) -> None:
        for series, one in zip(self._memories(), self._as_fitted(prices)):
            series.check(one.index[1:], Bars.of(one, read_ranges=False).returns)


# A file of the first format is of one asset, and knows nothing of its training window.
_FORMAT_1: dict[str, Any] = {
    "regimes": True,
    "assets": [""],
    "correlations": Correlations.alone().to_dict(),
    "window": [-1e300, -1e300],
    "series": [None],
    "scenarios": {},
}


def _check_entry(entry: dict[str, Any], models: list[RegimeHMM]) -> None:
    assets = entry["assets"]
    check_members(models)
    if not all(isinstance(name, str) for name in assets) or assets != sorted(set(assets)):
        raise DataError("assets must be distinct names, in order.")
    if not len(assets) == len(entry["scales"]) == len(entry["series"]):
        raise DataError("Each asset has one of scales and one of series.")
    for model in models:
        encoding = model.fitted_.encoding
        if model.n_features_in_ != len(assets) or encoding.exog or encoding.transition_exog:
            raise DataError("A pool's models have a column for each asset, and no inputs.")
    if not all(isinstance(entry[name], bool) for name in ("default_models", "warm_start", "regimes")):
        raise DataError("default_models, warm_start and regimes must be true or false.")
