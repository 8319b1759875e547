"""Forecasts and strategies judged out of sample, beside their baselines."""

from hmmfin.backtesting.allocation import InverseVolatility, MinimumVariance, RiskParity
from hmmfin.backtesting.call_scores import banded_average, bear_markets_hindsight
from hmmfin.backtesting.live_regimes import LiveRegimes
from hmmfin.backtesting.performance import drawdowns, measure_performance, sharpe_interval
from hmmfin.backtesting.questions import backtest, status
from hmmfin.backtesting.result import BacktestResult
from hmmfin.backtesting.risk_tests import backtest_risk
from hmmfin.backtesting.rules import STRATEGIES
from hmmfin.backtesting.scores import score_forecasts
from hmmfin.backtesting.strategies import (
    Hysteresis,
    ProbabilityWeighted,
    RegimeExposure,
    VolatilityTarget,
)
from hmmfin.backtesting.sweeps import Sweep, sweep
from hmmfin.backtesting.today import Status
from hmmfin.backtesting.walk import walk_forward

__all__ = [
    "STRATEGIES",
    "BacktestResult",
    "Hysteresis",
    "InverseVolatility",
    "LiveRegimes",
    "MinimumVariance",
    "ProbabilityWeighted",
    "RegimeExposure",
    "RiskParity",
    "Status",
    "Sweep",
    "VolatilityTarget",
    "backtest",
    "backtest_risk",
    "banded_average",
    "bear_markets_hindsight",
    "drawdowns",
    "measure_performance",
    "score_forecasts",
    "sharpe_interval",
    "status",
    "sweep",
    "walk_forward",
]
