"""One fitted model on one series, through the public calls, beside hmmlearn's scaling and default modes."""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import show, timed
from hmmlearn.hmm import GaussianHMM
from threadpoolctl import threadpool_limits

import hmmfin as hf
from hmmfin.engine import threads

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.simulation import simulate

ROWS = [250, 5_000, 100_000, 1_000_000]


def series(rows):
    return pd.Series(simulate("three", rows, seed=7)[0] / 100, pd.date_range("2000", periods=rows, freq="min"))


def calls():
    model = hf.RegimeHMM(3, emission="gaussian", covariance="diag").fit(series(5000))
    student, in_logs, scaling = hf.RegimeHMM(3).fit(series(5000)), model.to_hmmlearn(), model.to_hmmlearn()
    in_logs.implementation, scaling.implementation, table = "log", "scaling", []
    for rows in ROWS:
        X, repeat = series(rows), max(3, 500_000 // max(rows, 2500))
        for name, theirs in (("score", "score"), ("smooth", "predict_proba"), ("decode", "predict")):
            values = X.to_numpy()[:, None]
            fast, default = (timed(partial(getattr(one, theirs), values), repeat)[0] for one in (scaling, in_logs))
            for form, given in (("Series", X), ("array", values)):
                gaussian, fat = (timed(partial(getattr(one, name), given), repeat)[0] for one in (model, student))
                ratios = {"x scaling": fast / gaussian, "x default": default / gaussian, "Student-t": fast / fat}
                table.append({"rows": rows, "call": name, "given": form, "ms": gaussian * 1e3} | ratios)
    show("Three states: times sooner than hmmlearn's Gaussian model on an array; Student-t against `scaling`", table)


def fits():
    table = []
    for rows in ROWS[:-1]:
        X, repeat = series(rows), 3 if rows < 10**5 else 2
        ours, model = timed(partial(hf.RegimeHMM(3, emission="gaussian").fit, X), repeat)
        row, values = {"rows": rows, "seconds": ours}, 100 * X.to_numpy()[:, None]
        for mode, implementation in (("default", "log"), ("scaling", "scaling")):
            peer = partial(GaussianHMM, 3, n_iter=100, implementation=implementation, random_state=0)
            theirs, fitted = timed(lambda peer=peer, values=values: peer().fit(values), repeat)
            row[f"x {mode}"] = theirs / ours
        gain = model.selection_.loc[3, "log_likelihood"] - rows * np.log(100) - fitted.score(values)
        table.append(row | {"nats better": gain})
    show("A three-state Gaussian fit: times sooner than a single hmmlearn fit of up to 100 iterations", table)


if __name__ == "__main__":
    with threads(1), threadpool_limits(1):
        fits()
        calls()
