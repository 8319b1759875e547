"""Whole fits, beside as many hmmlearn restarts as give a 95% chance of the best fit. Both sides have one core.

Each side is fitted with many seeds, after one fit that is not timed. Its time is its mean time for a fit, times the
fits that it needs. A fit succeeds if it ends within one nat of the best that either side found.
"""

import warnings
from functools import partial

import markets
import numpy as np
from common import show, timed
from hmmlearn.hmm import GaussianHMM
from threadpoolctl import threadpool_limits

import hmmfin as hf
from hmmfin.engine import threads

PROBLEMS = [(2, 1), (3, 1), (5, 1), (4, 3), (6, 3)]  # states and features
OUR_SEEDS, THEIR_SEEDS, DEFAULT_MODE_SEEDS = 10, 40, 4


def ours(X, n_states, seed):
    model = hf.RegimeHMM(n_states, emission="gaussian", covariance="diag", random_state=seed)
    seconds, _ = timed(partial(model.fit, X))
    # Like hmmlearn's, this likelihood has a free start; `score` has the stationary one.
    return seconds, model.selection_.loc[n_states, "log_likelihood"]


def theirs(X, n_states, seed, implementation="scaling"):
    """One fit, run to hmmlearn's own tolerance."""

    def fit():
        try:
            model = GaussianHMM(n_states, n_iter=1000, random_state=seed, implementation=implementation).fit(X)
        except ValueError:  # underflow, or a state that is never left
            return -np.inf
        return model.monitor_.history[-1]

    return timed(fit)


def runs(fit, count):
    """Seconds and log-likelihoods, by seed."""
    fit(0)
    return np.array([fit(seed) for seed in range(count)]).T


def fits_needed(successes):
    """For a 95% chance of a success. With none among them, it is very likely more than were tried."""
    if not successes.any():
        return len(successes)
    return 1 if successes.all() else int(np.ceil(np.log(0.05) / np.log1p(-successes.mean())))


def compare(n_states, columns):
    X = markets.sample(columns=columns)
    our_seconds, our_fits = runs(partial(ours, X, n_states), OUR_SEEDS)
    their_seconds, their_fits = runs(partial(theirs, X, n_states), THEIR_SEEDS)
    in_logs, _ = runs(partial(theirs, X, n_states, implementation="log"), DEFAULT_MODE_SEEDS)
    good_enough = max(our_fits.max(), their_fits.max()) - 1
    we_succeed, they_succeed = our_fits > good_enough, their_fits > good_enough
    seconds = our_seconds.mean() * fits_needed(we_succeed)
    sooner = their_seconds.mean() * fits_needed(they_succeed) / seconds
    return {
        "states": n_states,
        "features": columns,
        "seconds": seconds,
        "successes": f"{we_succeed.sum()}/{OUR_SEEDS}",
        "hmmlearn's": f"{they_succeed.sum()}/{THEIR_SEEDS}",
        "its restarts": f"{'' if they_succeed.any() else 'over '}{fits_needed(they_succeed)}",
        "x sooner than scaling": sooner,
        "x sooner than default": sooner * in_logs.sum() / their_seconds[:DEFAULT_MODE_SEEDS].sum(),
        "nats above its best": round(np.median(our_fits) - their_fits.max(), 2),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threads(1), threadpool_limits(1):
        show("Diagonal Gaussian fits of the S&P 500's 5,030 days", [compare(*problem) for problem in PROBLEMS])
