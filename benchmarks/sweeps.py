"""Whether a sweep takes luck for skill, and what it costs: python benchmarks/sweeps.py [N_SERIES]"""

import sys
import warnings

import numpy as np
import pandas as pd
from common import show, timed

import hmmfin as hf
from hmmfin.backtesting import Hysteresis, RegimeExposure

RULES = [Hysteresis(0.7, 0.3), Hysteresis(), RegimeExposure(), RegimeExposure([1, 0.5])]


def simulated(seed, turbulent_drift):
    """Ten years of calm and turbulent spells. With no drift in either, no rule has a better true Sharpe ratio."""
    rng = np.random.default_rng(seed)
    turbulent = (np.arange(200) % 2).repeat(rng.geometric([1 / 120, 1 / 40] * 100))[:2520]
    drift = np.where(turbulent, turbulent_drift, -turbulent_drift / 3)
    returns = drift + np.where(turbulent, 0.02, 0.008) * rng.standard_normal(2520)
    return pd.Series(100 * np.cumprod(1 + returns), pd.bdate_range("2000", periods=2520))


def rejections(n_series, turbulent_drift):
    grid, settings = {"strategy": RULES, "delay": [0, 1]}, {"cost_bps": 0, "refit_every": 1000}
    values = [hf.sweep(simulated(seed, turbulent_drift), grid, **settings).spa_p for seed in range(n_series)]
    return {"turbulent_drift": turbulent_drift, "series": n_series, "spa_p_under_0.05": np.mean(np.less(values, 0.05))}


def whole_sweep(prices):
    found = hf.sweep(prices, {"strategy": RULES, "cost_bps": [0, 5, 10], "delay": [0, 1]})
    return found.table, found.spa_p, found.chosen


warnings.simplefilter("ignore", hf.DataWarning)
count = int(sys.argv[1]) if len(sys.argv) > 1 else 200
show("Sweeps of simulated prices", [rejections(count, 0.0), rejections(count // 4, -0.004)])
sample = hf.sample_prices()
one, many = timed(lambda: hf.backtest(sample).performance, 3)[0], timed(lambda: whole_sweep(sample), 3)[0]
show("Seconds", [{"one_backtest": one, "sweep_of_24": many, "ratio": many / one}])
