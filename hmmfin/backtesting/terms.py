"""The settings that `backtest` and `status` share, checked before any price is."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict

import numpy as np
import pandas as pd

from hmmfin.backtesting.rules import Strategy, as_strategy, is_built_in
from hmmfin.backtesting.trading import Cash, CashUnit, decimal_rates
from hmmfin.backtesting.walk import OwnForecaster, as_forecaster
from hmmfin.forecasting import RegimeForecaster
from hmmfin.forecasting.one_model import Features
from hmmfin.model import RegimeHMM
from hmmfin.predictive import check_levels
from hmmfin.prices import Prices, Weights
from hmmfin.refits import BarCount, Schedule
from hmmfin.refits.schedule import check_count
from hmmfin.regimes import JumpModel, MarketRegimes

Model = MarketRegimes | RegimeHMM | JumpModel


class Settings(TypedDict, total=False):
    """The keyword arguments of `backtest`."""

    model: Model | None
    forecaster: OwnForecaster | RegimeHMM | None
    strategy: Strategy | Mapping[str, Any] | str | None
    weights: Weights | None
    cost_bps: float
    delay: int
    cash: Cash
    cash_unit: CashUnit
    min_train: BarCount
    window: BarCount | None
    refit_every: BarCount
    features: Features | None
    drivers: Features | None
    regimes_from: Prices | None
    levels: Sequence[float]
    bars_per_year: float | None


@dataclass(frozen=True)
class Terms:
    """All the settings, with those that name an object turned into it."""

    given: Settings
    model: Model
    forecaster: Any
    strategy: Strategy
    rates: float | pd.Series

    @classmethod
    def of(cls, given: Settings) -> "Terms":
        Schedule.check(given["min_train"], given["window"], given["refit_every"])
        check_count("delay", given["delay"], 0)
        check_levels(given["levels"])
        if not 0 <= given["cost_bps"] < 10_000:
            raise ValueError(f"cost_bps must be from 0 up to 10,000 basis points; got {given['cost_bps']}.")
        if given["bars_per_year"] is not None and not 0 < given["bars_per_year"] < np.inf:
            raise ValueError(f"bars_per_year must be positive; got {given['bars_per_year']}.")
        # Results are worked out later, and must not follow what the caller does to these meanwhile.
        given["model"], given["forecaster"] = copy.deepcopy((given["model"], given["forecaster"]))
        strategy = as_strategy(given["strategy"])
        strategy = copy.deepcopy(strategy) if is_built_in(strategy) else strategy
        model, observes = given["model"], given["features"] is not None or given["drivers"] is not None
        if model is None:
            model = RegimeHMM(2) if observes else MarketRegimes()
        if not isinstance(model, Model):
            raise TypeError(f"model must be a MarketRegimes, a RegimeHMM or a JumpModel; got {model!r}.")
        if observes and isinstance(model, MarketRegimes):
            raise ValueError("MarketRegimes chooses what it observes. With features or drivers, pass a RegimeHMM.")
        if isinstance(model, JumpModel) and given["features"] is None:
            raise ValueError(
                "A JumpModel needs features= on a scale that suits its penalty. MarketRegimes(kind='trend') is one "
                "that makes its own."
            )
        rates = decimal_rates(given["cash"], given["cash_unit"])
        return cls(given, model, as_forecaster(given["forecaster"]), strategy, rates)

    @property
    def regime_model(self) -> MarketRegimes | RegimeForecaster:
        """The model, as something that reads prices."""
        if isinstance(self.model, MarketRegimes):
            return self.model
        return RegimeForecaster(self.model, self.given["features"], self.given["drivers"])

    def schedule(self, dates: pd.DatetimeIndex) -> Schedule:
        return Schedule.of(dates, self.given["min_train"], self.given["window"], self.given["refit_every"])
