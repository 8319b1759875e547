"""Evolution against restarts at the same budget: how often each ends within 1 nat of the best fit known."""

import warnings

import markets
import numpy as np
from common import show
from joblib import Parallel, delayed

import hmmfin as hf

RUGGED = [("sp500", 10, 3), ("sp500", 14, 3), ("nasdaq", 12, 3), ("aapl", 10, 3), ("ibm", 14, 3), ("goog", 12, 3)]
EASY = [("sp500", 2, 1), ("sp500", 3, 1), ("nasdaq", 4, 3), ("aapl", 3, 1), ("ibm", 5, 1)]


def compare(name, n_states, columns, budget, seeds=10):
    """The best fit known is the best that any run of either search finds."""
    warnings.simplefilter("ignore")
    X, found, spent = markets.sample(name, columns), {}, {}
    for label, search in (("evolution", hf.GeneticSearch(budget)), ("restarts", hf.Restarts(budget))):
        options = {"emission": "gaussian", "covariance": "diag", "search": search}
        fits = [hf.RegimeHMM(n_states, random_state=200 + seed, **options).fit(X) for seed in range(seeds)]
        found[label] = np.array([fit.selection_.loc[n_states, "log_likelihood"] for fit in fits])
        spent[f"passes, {label}"] = round(np.mean([fit.n_passes_ for fit in fits]))
    row = {"market": name, "states": n_states, "features": columns}
    for label, values in found.items():
        short = np.max(list(found.values())) - values
        row |= {label: f"{(short < 1).sum()}/{seeds}", f"{label}: median nats short": round(np.median(short), 2)}
    return row | spent


if __name__ == "__main__":
    for title, problems, budget in (("Easy", EASY, 1000), ("Rugged", RUGGED, 10_000)):
        rows = Parallel(-1)(delayed(compare)(*problem, budget) for problem in problems)
        show(f"{title} problems, {budget:,} passes", rows)
