"""The default forecaster: a pool of hidden Markov models of returns divided by a volatility scale."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from hmmfin.forecasting.bars import Bars
from hmmfin.forecasting.base import Forecaster
from hmmfin.forecasting.scale import Scale
from hmmfin.model import RegimeHMM
from hmmfin.model.forecasts import outlook
from hmmfin.predictive import Outlook


class ScaledPool(Forecaster):
    """Risk forecasts from several small HMMs of volatility-scaled returns, with their densities averaged.

    The scale follows each bar's range and opening gap where the bar is sound, and its return where it is not.
    It allows for recent trends and for the weekday or time of day. The models supply skew, fat tails and whatever
    persistence the scale has missed. Unchanged closes are not modelled: the forecast is of a bar that moves.

    Parameters
    ----------
    models : list of RegimeHMM, optional
        By default Gaussian models of two and three states, and a Student-t model of two.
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
    >>> round(pool.forecast(prices).value_at_risk(0.99), 2)
    0.04
    """

    def __init__(self, models: Sequence[RegimeHMM] | None = None, warm_start: bool = False) -> None:
        self.models = models
        self.warm_start = warm_start

    @classmethod
    def without_regimes(cls) -> Self:
        """The control: the same scale and the same shapes of density, but no chain that remembers."""
        return cls([*(RegimeHMM(1, emission="mixture", n_components=n) for n in (2, 3)), RegimeHMM(1)])

    def learn(self, prices: pd.DataFrame) -> None:
        bars = Bars.for_training(prices)
        scale = Scale.fit(bars)
        scaled = bars.moves / scale.states(bars).volatility[:-1]
        continued = self.warm_start and hasattr(self, "models_")
        models = self.models_ if continued else self._unfitted(np.count_nonzero(bars.returns))
        self.models_: list[RegimeHMM] = [model.fit(scaled) for model in models]
        self.scale_ = scale

    def _unfitted(self, n_moves: int) -> list[RegimeHMM]:
        models = self.models
        if models is None:
            models = [RegimeHMM(2, emission="gaussian"), RegimeHMM(3, emission="gaussian"), RegimeHMM(2)]
        continuous = ("student", "gaussian", "mixture")
        if not models or any(model.ar_order or model.emission not in continuous for model in models):
            raise ValueError("models must be one or more RegimeHMMs with continuous emissions and no ar_order.")
        return [clone(model).set_params(warm_start=True) for model in models]

    def outlook(self, prices: pd.DataFrame, n_dates: int, horizon: int) -> Outlook:
        bars = Bars.of(prices)
        state = self.scale_.states(bars)
        scaled = bars.moves / state.volatility[:-1]
        latest = state[np.arange(-n_dates, 0)[:, None]]
        return Outlook.pool([outlook(model, scaled, n_dates) for model in self.models_], latest)
