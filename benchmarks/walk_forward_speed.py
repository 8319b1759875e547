"""The default walk-forward against arch's GJR-GARCH-t on the same folds, and whole backtests."""

import numpy as np
from arch import arch_model
from common import in_turns, show, timed

import hmmfin as hf

prices = hf.sample_prices("sp500")
percent = 100 * hf.log_returns(prices).to_numpy()


def with_arch():
    """Its next variances alone, with each fit started from the last."""
    start = None
    for split in range(756, len(percent), 63):
        first = max(0, split - 2520)
        model = arch_model(percent[first : split + 63], p=1, o=1, q=1, dist="t")
        fit = model.fit(last_obs=split - first, disp="off", starting_values=start)
        fit.forecast(start=split - first - 1)
        # Drawn a little inside the constraints, since arch refuses a start on them.
        start = 0.99 * fit.params.to_numpy() + 0.01 * np.array([0.0, 0.05, 0.05, 0.05, 0.85, 8.0])


def backtest(history):
    result = hf.backtest(history)
    return result.performance, result.forecasts


backtest(prices[:900])  # compiles, or loads what was compiled
hf.walk_forward(prices[:900], horizon=2)
jobs = {
    "arch GJR-GARCH-t, 5,031 days": with_arch,
    "walk_forward, 5,031 days": lambda: hf.walk_forward(prices),
    "walk_forward, 5,031 days, ten ahead": lambda: hf.walk_forward(prices, horizon=10),
    "backtest with forecasts, 5,031 days": lambda: backtest(prices),
    "backtest with forecasts, 1,250 days": lambda: backtest(prices[-1250:]),
}
seconds = in_turns({name: lambda job=job: timed(job)[0] for name, job in jobs.items()}, rounds=7)
peer = next(iter(seconds.values()))
show(
    "Walk-forward, refitted every 63 days",
    [{"job": job, "seconds": taken, "times_arch": taken / peer} for job, taken in seconds.items()],
)
