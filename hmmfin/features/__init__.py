"""Features of a price history. Each value uses its own bar and earlier ones, never a later one.

Every function takes prices in any form that `hmmfin.prices.as_prices` accepts, and answers on the index of
`log_returns`, with NaN until its window has filled. Volatilities are per bar, not annualised.
"""

from typing import TYPE_CHECKING

from hmmfin.features.catalogue import NAMES, build
from hmmfin.features.closes import (
    direction,
    downside_deviation,
    drawdown,
    ewma_volatility,
    log_returns,
    momentum,
    quantile_symbols,
    realised_volatility,
    simple_returns,
)
from hmmfin.features.ranges import (
    fractional_ohlc,
    garman_klass_variance,
    garman_klass_volatility,
    log_range,
    overnight_gap,
    parkinson_variance,
    parkinson_volatility,
    volume_change,
)

if TYPE_CHECKING:
    from hmmfin.features.transformer import PriceFeatures

__all__ = [
    "NAMES",
    "PriceFeatures",
    "build",
    "direction",
    "downside_deviation",
    "drawdown",
    "ewma_volatility",
    "fractional_ohlc",
    "garman_klass_variance",
    "garman_klass_volatility",
    "log_range",
    "log_returns",
    "momentum",
    "overnight_gap",
    "parkinson_variance",
    "parkinson_volatility",
    "quantile_symbols",
    "realised_volatility",
    "simple_returns",
    "volume_change",
]


def __getattr__(name: str) -> "type[PriceFeatures]":
    if name != "PriceFeatures":
        raise AttributeError(f"module 'hmmfin.features' has no attribute {name!r}")
    # scikit-learn takes a second to import, and only the transformer needs it.
    from hmmfin.features.transformer import PriceFeatures

    return PriceFeatures
