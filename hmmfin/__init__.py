"""Market regimes from hidden Markov models: fast fits, risk forecasts and backtests without look-ahead."""

from importlib import import_module
from typing import Any

from hmmfin.errors import DataError, DataWarning

__version__ = "0.1.0"

# Each name loads its module on first use, which keeps `import hmmfin` quick.
_HOMES = {
    "prices": ["sample_prices", "read_prices", "read_many", "download_prices", "check_prices"],
    "features": ["log_returns"],
    "search": ["GeneticSearch", "Restarts"],
    "search.kgo": ["KGO"],
    "model": ["RegimeHMM"],
    "classify": ["LikelihoodClassifier", "FisherScores"],
    "robust": ["robust_regimes"],
    "forecasting": ["ScaledPool", "LikelihoodMatching", "FusionForecaster"],
    "loading": ["load_model"],
    "backtesting": ["walk_forward", "backtest"],
    "batch": ["backtest_many", "regimes_many"],
}
_MODULE_OF = {name: module for module, names in _HOMES.items() for name in names}
_SUBMODULES = ("abn", "backtesting", "classify", "engine", "features", "figures", "forecasting", "prices", "report")

__all__ = ["DataError", "DataWarning"]
__all__.extend(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"hmmfin.{name}")
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'hmmfin' has no attribute {name!r}")
    return getattr(import_module(f"hmmfin.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, *_SUBMODULES]
