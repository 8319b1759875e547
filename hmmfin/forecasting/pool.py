"""The default forecaster: a pool of hidden Markov models of returns divided by a volatility scale."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from hmmfin import storage
from hmmfin.errors import DataError, held_warnings
from hmmfin.forecasting.bars import Bars
from hmmfin.forecasting.base import Forecaster
from hmmfin.forecasting.live import LivePool
from hmmfin.forecasting.scale import Scale
from hmmfin.model import RegimeHMM
from hmmfin.model.forecasts import outlook
from hmmfin.model.inputs.training import CONTINUOUS
from hmmfin.predictive import Outlook

_FARTHEST = 20.0  # scales that a training return may count for, or one bad tick would set a component's variance


class ScaledPool(Forecaster):
    """Risk forecasts from small HMMs of volatility-scaled returns, with their densities averaged.

    The scale follows each bar's range and opening gap where the bar is sound, and its return where it is not.
    It allows for recent trends and for the weekday or time of day. The models supply skew, fat tails and whatever
    persistence the scale has missed. The drift is half the training window's.

    Parameters
    ----------
    models : list of RegimeHMM, optional
        By default a Student-t model of two states, and one state that mixes three Gaussians: a pool in the place
        of a choice between regimes and none.
    warm_start : bool
        Whether a refit continues from the last fit's populations. `walk_forward` turns it on.

    Attributes
    ----------
    scale_ : Scale
    models_ : list of RegimeHMM
        Their regimes are of the scaled returns, not of the market.

    Examples
    --------
    >>> import hmmfin as hf
    >>> prices = hf.sample_prices("sp500")
    >>> pool = hf.ScaledPool().fit(prices[-2520:])
    >>> 0.04 < pool.forecast(prices).value_at_risk(0.99) < 0.07
    True
    """

    def __init__(self, models: Sequence[RegimeHMM] | None = None, warm_start: bool = False) -> None:
        self.models = models
        self.warm_start = warm_start

    @classmethod
    def without_regimes(cls) -> Self:
        """The control: the default pool with one Student-t state in the place of two, so nothing in it remembers."""
        return cls(_members(1))

    def learn(self, prices: pd.DataFrame) -> None:
        bars = Bars.for_training(prices)
        scale = Scale.fit(bars)
        volatility = scale.states(bars).volatility[:-1]
        scaled = np.clip(bars.unrounded() / volatility, -_FARTHEST, _FARTHEST)
        continued = self.warm_start and hasattr(self, "models_")
        models = self.models_ if continued else self._unfitted()
        with held_warnings():
            # Scaled returns have faint regimes, so the likelihood has flat ridges, along which no forecast changes.
            self.models_: list[RegimeHMM] = [model.fit(scaled) for model in models]
        # Fat-tailed fits centre on the median, which overstates the drift of a market whose large moves are falls.
        # Even the true mean of a few years is mostly luck, so half of it is carried forward.
        fitted = np.mean([model.fitted_.share @ model.means_[:, 0] for model in self.models_])
        drift = np.average(np.nan_to_num(scaled), weights=volatility)
        self.scale_ = replace(scale, shift=float(drift / 2 - fitted))

    def _unfitted(self) -> list[RegimeHMM]:
        models = _members(2) if self.models is None else self.models
        _check_members(models)
        return [clone(model).set_params(warm_start=True) for model in models]

    def outlook(self, prices: pd.DataFrame, n_dates: int, horizon: int) -> Outlook:
        bars = Bars.of(prices)
        state = self.scale_.states(bars)
        scaled = bars.moves / state.volatility[:-1]
        latest = state[np.arange(-n_dates, 0)[:, None]]
        return Outlook.pool([outlook(model, scaled, n_dates) for model in self.models_], latest)

    def live(self, prices: Any) -> LivePool:
        """Forecasts that follow `prices` bar by bar, at a cost that does not grow with the history."""
        return LivePool(self, prices)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted pool as JSON, for `load_model`."""
        storage.write(path, "ScaledPool", self.to_dict())

    def to_dict(self) -> dict[str, Any]:
        """The fitted pool as JSON's types."""
        check_is_fitted(self)
        models = [model.to_dict() for model in self.models_]
        settings = {"default_models": self.models is None, "warm_start": bool(self.warm_start)}
        return settings | {"scale": self.scale_.to_dict(), "models": models}

    @classmethod
    def from_dict(cls, payload: Any) -> Self:
        """The inverse of `to_dict`. Whatever is missing or inconsistent raises `DataError`."""
        with storage.checking():
            models = [RegimeHMM.from_dict(entry) for entry in payload["models"]]
            _check_members(models)
            if any(
                model.n_features_in_ > 1 or model.fitted_.encoding.exog or model.fitted_.model.driven
                for model in models
            ):
                raise DataError("A pool's models have one column and no inputs.")
            if not all(isinstance(payload[name], bool) for name in ("default_models", "warm_start")):
                raise DataError("default_models and warm_start must be true or false.")
            pool = cls(None if payload["default_models"] else clone(models), payload["warm_start"])
            pool.scale_, pool.models_ = Scale.from_dict(payload["scale"]), models
        return pool


def _check_members(models: Sequence[RegimeHMM]) -> None:
    if not models or any(model.ar_order or model.emission not in CONTINUOUS for model in models):
        raise ValueError("models must be one or more RegimeHMMs with continuous emissions and no ar_order.")


def _members(n_states: int) -> list[RegimeHMM]:
    # The last tenth of a nat of likelihood is slow to find and changes no forecast.
    return [RegimeHMM(n_states, tol=0.1), RegimeHMM(1, emission="mixture", n_components=3, tol=0.1)]
