"""Whole fits, beside the restarts that hmmlearn needs to do as well. Both sides have one core."""

import markets
import numpy as np
from common import show, timed
from hmmlearn.hmm import GaussianHMM
from threadpoolctl import threadpool_limits

import hmmfin as hf
from hmmfin.engine import threads


def restarts(X, n_states, count, implementation):
    """The best log-likelihood of `count` fits run to hmmlearn's own tolerance."""
    scores = []
    for seed in range(count):
        try:
            model = GaussianHMM(n_states, n_iter=1000, random_state=seed, implementation=implementation).fit(X)
            scores.append(model.score(X))
        except ValueError:  # underflow, or a state that is never left
            continue
    return max(scores)


def fixed_counts():
    rows = []
    for n_states, columns in [(2, 1), (3, 1), (5, 1), (4, 3), (6, 2), (8, 3)]:
        X, model = markets.sample(columns=columns), hf.RegimeHMM(n_states, emission="gaussian", covariance="diag")
        seconds, _ = timed(lambda model=model, X=X: model.fit(X), 4)
        theirs, best = timed(lambda n=n_states, X=X: restarts(X, n, 20, "scaling"))
        # Like hmmlearn's, this likelihood has a free start; `score` has the stationary one.
        gain = model.selection_.loc[n_states, "log_likelihood"] - best
        row = {"states": n_states, "features": columns, "seconds": seconds, "hmmlearn": theirs}
        rows.append(row | {"x sooner": theirs / seconds, "nats better": gain, "passes": model.n_passes_})
    show("A diagonal Gaussian fit against the best of 20 in hmmlearn's scaling mode", rows)


def default_fit():
    X = markets.sample(columns=1)
    seconds, _ = timed(lambda: hf.RegimeHMM().fit(X), 3)
    theirs, _ = timed(lambda: np.max([restarts(X, n, 10, "log") for n in range(2, 6)]))
    row = {"seconds": seconds, "hmmlearn": theirs, "x sooner": theirs / seconds}
    show("The default fit against a default-mode hmmlearn sweep of 2 to 5 states with 10 restarts each", [row])


if __name__ == "__main__":
    with threads(1), threadpool_limits(1):
        fixed_counts()
        default_fit()
