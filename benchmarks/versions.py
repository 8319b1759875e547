"""The calls that users make, on one thread: python benchmarks/versions.py [--against CHECKOUT] [--slow] [--rounds N]

With --against, each call is also timed in a checkout of another version, straight after this one's.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import markets
import numpy as np
import pandas as pd
from common import in_turns, reference, show, timed
from threadpoolctl import threadpool_limits

import hmmfin as hf
from hmmfin.engine import threads

LIMIT = 120  # seconds for one call in one version


def panel():
    return pd.read_csv(reference("market/panel_sp500_close.csv"), index_col=0, parse_dates=True).dropna(axis=1)


def mean_time(call, seeds=1):
    """Over the seeds, of the quicker of two runs."""
    return np.mean([timed(lambda seed=seed: call(seed), 2)[0] for seed in range(seeds)])


def default_fit():
    returns = hf.log_returns(hf.sample_prices())
    return mean_time(lambda seed: hf.RegimeHMM(random_state=seed).fit(returns), seeds=5)


def wide_fit(columns):
    returns = np.log(panel().iloc[:, :columns]).diff()[1:]
    hf.RegimeHMM(search=hf.GeneticSearch(40)).fit(returns)  # compiles, or loads what was compiled
    return timed(lambda: hf.RegimeHMM().fit(returns))[0]


def thousand_passes(n_states, columns, **settings):
    """Of a search that does not stop early, with everything that it does between them."""
    X, model = markets.sample(columns=columns), hf.RegimeHMM(n_states, **settings)
    model.set_params(search=hf.GeneticSearch(3000, patience=None))
    return 1000 * timed(lambda: model.fit(X), 3)[0] / model.n_passes_


def walk_forward(horizon):
    prices = hf.sample_prices()
    return mean_time(lambda _: hf.walk_forward(prices, horizon=horizon))


def backtest(prices):
    result = hf.backtest(prices)
    return result.performance, result.forecasts


def many(count):
    closes = panel().iloc[:, :count]
    hf.backtest_many(closes.iloc[:, :2], n_jobs=1)
    return timed(lambda: hf.backtest_many(closes, n_jobs=1))[0]


def first_run(call):
    words = [sys.executable, "-W", "ignore", "-c", f"import hmmfin as hf; prices = hf.sample_prices()[:1000]; {call}"]
    with tempfile.TemporaryDirectory() as empty:
        variables = os.environ | {"NUMBA_CACHE_DIR": empty}
        return timed(lambda: subprocess.run(words, env=variables, cwd=empty, check=True))[0]


def command(*arguments):
    """In a fresh process, once its kernels are compiled."""
    with tempfile.TemporaryDirectory() as folder:
        variables = os.environ | {"NUMBA_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
        words = [sys.executable, "-m", "hmmfin", *arguments]
        return timed(partial(subprocess.run, words, env=variables, cwd=folder, check=True, capture_output=True), 2)[0]


CALLS = {
    "RegimeHMM().fit, 5,030 days": default_fit,
    "RegimeHMM().fit, 20 columns of 1,257 rows": lambda: wide_fit(20),
    "1,000 passes of a search, 3 Student-t states": lambda: thousand_passes(3, 1),
    "1,000 passes of a search, 6 Gaussian states of 3 columns": lambda: thousand_passes(6, 3, emission="gaussian"),
    "walk_forward, one bar": lambda: walk_forward(1),
    "walk_forward, ten bars": lambda: walk_forward(10),
    "backtest with forecasts": lambda: mean_time(lambda _: backtest(hf.sample_prices())),
    "hmmfin report": lambda: command("report"),
}
SLOW_CALLS = {
    "RegimeHMM().fit, 50 columns of 1,257 rows": lambda: wide_fit(50),
    "backtest_many, 100 tickers of five years": lambda: many(100),
    "first fit after installing": lambda: first_run("hf.RegimeHMM().fit(hf.log_returns(prices))"),
    "first backtest after installing": lambda: first_run("hf.backtest(prices).forecasts"),
}


def seconds_in(checkout, name):
    """In a process of its own that imports hmmfin from there; infinite if it is not done within the limit."""
    words, paths = [sys.executable, __file__, "--only", name], {"PYTHONPATH": str(checkout.resolve())}
    try:
        return float(subprocess.check_output(words, env=os.environ | paths, timeout=LIMIT))
    except subprocess.TimeoutExpired:
        return np.inf


def compare(name, other, rounds):
    checkouts = {"seconds": Path(__file__).parents[1]} | ({"other version": other} if other else {})
    row = in_turns({title: partial(seconds_in, checkout, name) for title, checkout in checkouts.items()}, rounds)
    if other:
        row["x faster"] = row["other version"] / row["seconds"]
    return {"call": name} | row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path, help="a checkout of another version")
    parser.add_argument("--slow", action="store_true", help="time the calls that take minutes in place of the rest")
    parser.add_argument("--rounds", type=int, default=1, help="turns that each version takes; its best counts")
    parser.add_argument("--only", choices=CALLS | SLOW_CALLS, metavar="CALL", help="print one call's seconds")
    options = parser.parse_args()
    if options.only:
        warnings.simplefilter("ignore")
        with threads(1), threadpool_limits(1):
            print((CALLS | SLOW_CALLS)[options.only]())
    else:
        calls = SLOW_CALLS if options.slow else CALLS
        show("One thread", [compare(name, options.against, options.rounds) for name in calls])
