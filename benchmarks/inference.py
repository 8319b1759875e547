"""One fitted model on one series, through the public calls, beside hmmlearn's faster (scaling) mode."""

import resource
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import show, timed

import hmmfin as hf

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.simulation import simulate

ROWS = [250, 5_000, 100_000, 1_000_000]


def series(rows):
    return pd.Series(simulate("three", rows, seed=7)[0] / 100, pd.date_range("2000", periods=rows, freq="min"))


def calls():
    model = hf.RegimeHMM(3, emission="gaussian", covariance="diag").fit(series(5000))
    student, peer, table = hf.RegimeHMM(3).fit(series(5000)), model.to_hmmlearn(), []
    peer.implementation = "scaling"
    for rows in ROWS:
        X, repeat = series(rows), max(3, 100_000 // rows)
        for name, theirs in (("score", peer.score), ("smooth", peer.predict_proba), ("decode", peer.predict)):
            ours, default, peers = (
                timed(call, repeat)[0]
                for call in (
                    partial(getattr(model, name), X),
                    partial(getattr(student, name), X),
                    partial(theirs, X.to_numpy()[:, None]),
                )
            )
            table.append(
                {"rows": rows, "call": name, "ms": ours * 1e3, "x": peers / ours, "x, Student-t": peers / default}
            )
    show("Three states: times sooner than hmmlearn's Gaussian model", table)


def fits():
    from hmmlearn.hmm import GaussianHMM

    table = []
    for rows in ROWS:
        X, model = series(rows), hf.RegimeHMM(3, emission="gaussian")
        ours, _ = timed(partial(model.fit, X), 3 if rows < 10**5 else 1)
        memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        peer, values = (
            GaussianHMM(3, n_iter=100, implementation="scaling", random_state=0),
            100 * X.to_numpy()[:, None],
        )
        theirs, _ = timed(partial(peer.fit, values))
        gain = model.selection_.loc[3, "log_likelihood"] - rows * np.log(100) - peer.score(values)
        table.append({"rows": rows, "seconds": ours, "x": theirs / ours, "nats better": gain, "peak GB so far": memory})
    show("A three-state Gaussian fit: times sooner than a single hmmlearn fit of up to 100 iterations", table)


if __name__ == "__main__":
    fits()
    calls()
