"""Evolution against restarts at the same budget: how often each ends within 1 nat of the best fit known."""

import sys
import warnings

import markets
import numpy as np
from common import show

import hmmfin as hf

RUGGED = [("sp500", 10, 3), ("sp500", 14, 3), ("nasdaq", 12, 3), ("aapl", 10, 3), ("ibm", 14, 3), ("goog", 12, 3)]
EASY = [("sp500", 2, 1), ("sp500", 3, 1), ("nasdaq", 4, 3), ("aapl", 3, 1), ("ibm", 5, 1)]


def compare(problems, budget, seeds):
    """The best fit known is the best that any run of either search finds."""
    rows = []
    for name, n_states, columns in problems:
        X, found, spent = markets.sample(name, columns), {}, {}
        for label, search in (("evolution", hf.GeneticSearch(budget)), ("restarts", hf.Restarts(budget))):
            options = {"emission": "gaussian", "covariance": "diag", "search": search}
            fits = [hf.RegimeHMM(n_states, random_state=100 + seed, **options).fit(X) for seed in range(seeds)]
            found[label] = np.array([fit.selection_.loc[n_states, "log_likelihood"] for fit in fits])
            spent[label] = round(np.mean([fit.n_passes_ for fit in fits]))
        row = {"market": name, "states": n_states, "features": columns}
        for label, values in found.items():
            short = np.max(list(found.values())) - values
            row |= {
                label: f"{(short < 1).sum()}/{seeds}",
                f"{label}: median nats short": round(float(np.median(short)), 2),
            }
        rows.append(row | {"passes, evolution": spent["evolution"], "passes, restarts": spent["restarts"]})
        print(rows[-1], file=sys.stderr)
    return rows


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    show("Easy problems, 1,000 passes", compare(EASY, 1000, 10))
    show("Rugged problems, 10,000 passes", compare(RUGGED, 10_000, 10))
