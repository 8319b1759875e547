"""Today's regimes for 504 stocks: against a loop over hmmlearn, on one worker and two, and a worker's memory.

The work is the same on both sides: one fit of two states to each whole history. Then come the default scans, which
also refit and forecast.

hmmlearn would take many minutes, so it runs on every 40th stock and its time is scaled up. `--full` runs it on all.
"""

import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
import psutil
from common import reference, show, timed
from hmmlearn.hmm import GaussianHMM

import hmmfin as hf
from hmmfin.engine import threads
from hmmfin.forecasting import EWMA


def hmmlearn_loop(closes, implementation):
    for _, close in closes.items():
        # In percent, since hmmlearn's default prior swamps decimal returns.
        returns = 100 * np.log(close.dropna()).diff().dropna().to_numpy()[:, None]
        settings = {"n_iter": 1000, "tol": hf.RegimeHMM().tol, "implementation": implementation}
        fits = [GaussianHMM(2, random_state=seed, **settings).fit(returns) for seed in range(10)]
        max(fits, key=lambda fit: fit.monitor_.history[-1]).predict_proba(returns)


def two_regimes(closes, n_jobs):
    return hf.regimes_many(closes, hf.RegimeHMM(2), n_jobs=n_jobs, min_train=len(closes), forecaster=EWMA())


def largest_worker():
    return max(child.memory_info().rss for child in psutil.Process().children()) / 1e6


def main():
    warnings.simplefilter("ignore")
    panel = pd.read_csv(reference("market/panel_sp500_close.csv"), index_col=0, parse_dates=True)
    with threads(1):
        two_regimes(panel.iloc[:, :4], n_jobs=1)
        one, scan = timed(lambda: two_regimes(panel, n_jobs=1))
    start, _ = timed(lambda: two_regimes(panel.iloc[:, :20], n_jobs=2))
    early = largest_worker()
    two, spread = timed(lambda: two_regimes(panel, n_jobs=2))
    late = largest_worker()
    pd.testing.assert_frame_equal(spread.table, scan.table, check_exact=True)

    ran = panel[scan.table.index]
    some = ran if "--full" in sys.argv else ran.iloc[:, ::40]
    peers = {
        mode: timed(lambda mode=mode: hmmlearn_loop(some, mode))[0] * ran.count().sum() / some.count().sum()
        for mode in ("log", "scaling")
    }
    runs = {
        f"hmmlearn, default, from {some.shape[1]} stocks": peers["log"],
        f"hmmlearn, scaling, from {some.shape[1]} stocks": peers["scaling"],
        "regimes_many, one core": one,
        "regimes_many, two workers": two,
    }
    show(
        f"Two regimes for {ran.shape[1]} of {panel.shape[1]} stocks (the rest have too few rows)",
        [
            {"run": run, "seconds": time, "x default": peers["log"] / time, "x scaling": peers["scaling"] / time}
            for run, time in runs.items()
        ],
    )
    memory = {"MB after 20 stocks": early, f"MB after {panel.shape[1]} more": late}
    show("Two workers", [{"x one core": one / two, "seconds to start them and run 20 stocks": start, **memory}])

    complete = panel.dropna(axis=1).iloc[:, :100]
    with threads(1):
        seconds = {
            run.__name__: timed(partial(run, complete, n_jobs=1))[0] for run in (hf.regimes_many, hf.backtest_many)
        }
    show("The default scans of 100 stocks of five years, on one core: seconds", [seconds])


if __name__ == "__main__":
    main()
