"""Forecasts and strategies judged out of sample, beside their baselines."""

from hmmfin.backtesting.performance import drawdowns, measure_performance, sharpe_interval
from hmmfin.backtesting.result import BacktestResult
from hmmfin.backtesting.run import backtest
from hmmfin.backtesting.scores import score_forecasts
from hmmfin.backtesting.strategies import (
    STRATEGIES,
    Hysteresis,
    ProbabilityWeighted,
    RegimeExposure,
    VolatilityTarget,
)
from hmmfin.backtesting.walk import walk_forward

__all__ = [
    "STRATEGIES",
    "BacktestResult",
    "Hysteresis",
    "ProbabilityWeighted",
    "RegimeExposure",
    "VolatilityTarget",
    "backtest",
    "drawdowns",
    "measure_performance",
    "score_forecasts",
    "sharpe_interval",
    "walk_forward",
]
