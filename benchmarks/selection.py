"""How often each criterion finds the true number of states, and what the default does on real decades."""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from common import reference, show

import hmmfin as hf
from hmmfin.search.criteria import choose

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.simulation import simulate

SEEDS, DECADE = 20, 2520


def counts_chosen(X):
    """By each criterion. A fit under plain OEHS rules no count out early, so its table serves three more."""
    default, plain, kgo = (hf.RegimeHMM(criterion=name).fit(X) for name in ("oehs", "oehs-plain", "kgo"))
    table = plain.selection_.to_dict("index")
    return {
        "oehs (with BIC's cap)": default.n_states_,
        "oehs-plain": plain.n_states_,
        "kgo": kgo.n_states_,
        **{name: choose(table, name) for name in ("bic", "icl", "aic")},
        "KGO's clusters": default.kgo_clusters_,
    }


def simulated():
    rows = []
    for name, count in (("noise", 1), ("two", 2), ("three", 3)):
        for dof in (None, 4):
            chosen = pd.DataFrame([counts_chosen(simulate(name, 3000, 100 + seed, dof)[0]) for seed in range(SEEDS)])
            rows.append({"regimes": count, "noise": "t(4)" if dof else "normal", **(chosen == count).sum()})
    total = pd.DataFrame(rows).drop(columns=["regimes", "noise"]).sum()
    show(f"True count chosen, of {SEEDS} series of 3,000 days", [*rows, {"regimes": "all", "noise": "", **total}])


def real():
    """Every whole ten years of each market, counting back from its last day."""
    rows = []
    for name in ("sp500", "dax", "sse_composite", "aapl", "ibm", "spy", "gld", "tlt", "btc"):
        returns = hf.log_returns(hf.read_prices(reference(f"market/{name}.csv")))
        for stop in range(len(returns), DECADE - 1, -DECADE):
            X = returns[stop - DECADE : stop]
            model, years = hf.RegimeHMM().fit(X), (X.index[-1] - X.index[0]) / pd.Timedelta(days=365.25)
            shortest = 1 / np.max(1 - model.transmat_.diagonal(), initial=1e-9)
            row = {
                "market": name,
                "to": str(X.index[-1].date()),
                "states": model.n_states_,
                "shortest regime": shortest,
            }
            rows.append(row | {"switches a year": (len(model.episodes(X)) - 1) / years})
    show("The default on ten-year windows", rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    real()
    simulated()
