"""Where a history stands at its last close."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from hmmfin.calls import confirmed, episodes
from hmmfin.errors import held_warnings
from hmmfin.features.catalogue import led_by_returns
from hmmfin.features.closes import returns_of
from hmmfin.forecasting import Forecaster, RegimeForecaster, ScaledPool
from hmmfin.forecasting.next_close.matching import LikelihoodMatching
from hmmfin.model import RegimeHMM
from hmmfin.model.inputs.training import CONTINUOUS
from hmmfin.predictive import Forecast
from hmmfin.prices import bars_per_year

HORIZON, WINDOW = 10, 2520


class Call(NamedTuple):
    """The regime at the last row, its probability, and the date and length of its run."""

    regime: str
    probability: float
    since: pd.Timestamp
    bars: int


def labels(probabilities: pd.DataFrame) -> pd.Series:
    """Each row's regime, as `RegimeHMM.labels` calls it."""
    return pd.Series(probabilities.columns[confirmed(probabilities.to_numpy())], probabilities.index, name="regime")


def latest_call(probabilities: pd.DataFrame) -> Call:
    states = confirmed(probabilities.to_numpy())
    first = int(np.flatnonzero(np.diff(states, prepend=-1))[-1])
    probability = float(probabilities.iat[-1, states[-1]])
    return Call(str(probabilities.columns[states[-1]]), probability, probabilities.index[first], len(states) - first)


@dataclass(frozen=True)
class Today:
    """Regimes from a model of the whole history, whose first feature is the log return, and the risk ahead."""

    prices: pd.DataFrame
    finder: RegimeForecaster
    probabilities: pd.DataFrame
    forecaster: Forecaster
    forecast: Forecast
    bars_per_year: float

    @classmethod
    def of(
        cls,
        prices: pd.DataFrame,
        model: RegimeHMM | None = None,
        features: Sequence[str] | None = None,
        forecaster: Any = None,
        window: int | None = WINDOW,
        yearly: float | None = None,
    ) -> Self:
        """From checked prices. A model of symbols or counts has no volatility to tell, so the default stands in."""
        if model is not None and model.emission not in CONTINUOUS:
            model = features = None
        with held_warnings():  # The page lists the findings.
            forecaster, forecast = forecast_from(prices, forecaster, window)
            finder = RegimeForecaster(model or RegimeHMM(), led_by_returns(features or ())).fit(prices)
            probabilities = finder.regimes(prices)
        return cls(prices, finder, probabilities, forecaster, forecast, yearly or bars_per_year(prices.index))

    @property
    def model(self) -> RegimeHMM:
        return self.finder.model_

    @property
    def call(self) -> Call:
        return latest_call(self.probabilities)

    @cached_property
    def risk(self) -> pd.DataFrame:
        return self.forecast.to_frame()

    @cached_property
    def episodes(self) -> pd.DataFrame:
        returns = returns_of(self.prices).loc[self.probabilities.index]
        return episodes(labels(self.probabilities), returns.to_numpy())


def recent(prices: pd.DataFrame, window: int | None) -> pd.DataFrame:
    """The closes of the last `window` returns."""
    return prices if window is None else prices.iloc[-window - 1 :]


def forecast_from(prices: pd.DataFrame, forecaster: Any, window: int | None) -> tuple[Forecaster, Forecast]:
    """A fresh fit to the last window, and its forecast. One that cannot see `HORIZON` bars gives way to the default."""
    able = isinstance(forecaster, Forecaster) and not isinstance(forecaster, LikelihoodMatching)
    fresh, latest = clone(forecaster) if able else ScaledPool(), recent(prices, window)
    if hasattr(fresh, "warm_start"):  # A backtest leaves it on.
        fresh.warm_start = False
    return fresh, fresh.fit(latest).forecast(latest, HORIZON)
