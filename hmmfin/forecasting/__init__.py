"""Forecasters of returns from prices: the default pool, one plain model, and baselines."""

from collections.abc import Callable
from functools import partial

from hmmfin.forecasting.base import BasketForecaster, Forecaster
from hmmfin.forecasting.baselines import EWMA, HAR, GJRGarch, NoChange
from hmmfin.forecasting.live_pool import LivePool
from hmmfin.forecasting.next_close.fusion import FusionForecaster
from hmmfin.forecasting.next_close.matching import LikelihoodMatching
from hmmfin.forecasting.one_model import RegimeForecaster
from hmmfin.forecasting.pool import ScaledPool

BASELINES: dict[str, Callable[[], Forecaster]] = {
    "no_regimes": ScaledPool.without_regimes,
    "gjr_garch": partial(GJRGarch, warm_start=True),
    "har": HAR,
    "ewma": EWMA,
    "no_change": NoChange,
}

__all__ = [
    "BASELINES",
    "EWMA",
    "HAR",
    "BasketForecaster",
    "Forecaster",
    "FusionForecaster",
    "GJRGarch",
    "LikelihoodMatching",
    "LivePool",
    "NoChange",
    "RegimeForecaster",
    "ScaledPool",
]
