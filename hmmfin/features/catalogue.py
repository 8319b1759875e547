"""Features by name, for `backtest` and the commands."""

import inspect
import re
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from hmmfin.errors import DataError
from hmmfin.features import closes, ranges
from hmmfin.prices import Prices, as_prices


def _log_volatility(prices: pd.DataFrame, window: int = 21) -> pd.Series:
    volatility = closes.root_mean(closes.returns_of(prices) ** 2, window)
    return np.log(volatility.where(volatility > 0))


_FEATURES: dict[str, Callable[..., pd.Series | pd.DataFrame]] = {
    "log_return": closes.returns_of,
    "simple_return": closes.simple_returns,
    "realised_volatility": closes.realised_volatility,
    "log_volatility": _log_volatility,
    "ewma_volatility": closes.ewma_volatility,
    "downside_deviation": closes.downside_deviation,
    "momentum": closes.momentum,
    "drawdown": closes.drawdown,
    "parkinson_volatility": ranges.parkinson_volatility,
    "garman_klass_volatility": ranges.garman_klass_volatility,
    "log_range": ranges.log_range,
    "overnight_gap": ranges.overnight_gap,
    "volume_change": ranges.volume_change,
    "fractional_ohlc": ranges.fractional_ohlc,
    "direction": closes.direction,
    "quantile_symbols": closes.quantile_symbols,
}
NAMES = tuple(_FEATURES)
_ALIASES = {
    **dict.fromkeys(["return", "returns", "log_returns"], "log_return"),
    **dict.fromkeys(["volatility", "realized_volatility"], "realised_volatility"),
    "simple_returns": "simple_return",
    "parkinson": "parkinson_volatility",
    "garman_klass": "garman_klass_volatility",
}


def build(prices: Prices, names: str | Sequence[str] = ("log_return",)) -> pd.DataFrame:
    """Compute features by name, on the index of `log_returns`.

    Parameters
    ----------
    prices : DataFrame or Series
        One history, as for `hmmfin.prices.as_prices`.
    names : list of str, or one string with commas
        From `NAMES`. A number at the end sets the window, as in `"momentum_21"`, or the number of symbols.

    Returns
    -------
    DataFrame
        A column for each name (three for `fractional_ohlc`), NaN until its window has filled.

    Examples
    --------
    >>> from hmmfin import sample_prices
    >>> build(sample_prices(), ["log_return", "log_range", "momentum_5"]).count().to_dict()
    {'log_return': 5030, 'log_range': 5030, 'momentum_5': 5026}
    """
    return features_of(as_prices(prices), names)


def features_of(bars: pd.DataFrame, names: str | Sequence[str]) -> pd.DataFrame:
    """The same, of prices that have passed the boundary."""
    if not (wanted := _listed(names)):
        raise DataError(f"Name at least one feature from {', '.join(NAMES)}.")
    return pd.concat([_compute(bars, name) for name in wanted], axis=1)


def led_by_returns(names: str | Sequence[str]) -> list[str] | None:
    """Log returns first, in place of any other name for returns, to order and describe regimes by. None if alone."""
    others = [name for name in _listed(names) if name.lower().removesuffix("s").split("_")[-1] != "return"]
    return ["log_return", *others] if others else None


def _listed(names: str | Sequence[str]) -> list[str]:
    return list(dict.fromkeys(str(name).strip() for name in (names.split(",") if isinstance(names, str) else names)))


def _compute(bars: pd.DataFrame, name: str) -> pd.Series | pd.DataFrame:
    stem = re.sub(r"_[1-9]\d{0,6}$", "", name)
    feature = _FEATURES.get(_ALIASES.get(stem.lower(), stem.lower()))
    if feature is None:
        raise DataError(f"There is no feature named {name!r}. Choose from {', '.join(NAMES)}.")
    if stem != name and len(inspect.signature(feature).parameters) == 1:
        raise DataError(f"The feature {stem} has no window, so write {stem!r} in place of {name!r}.")
    window = [] if stem == name else [int(name.removeprefix(f"{stem}_"))]
    values = inspect.unwrap(feature)(bars, *window)
    return (values.rename(name) if isinstance(values, pd.Series) else values).astype(float)
