"""KGO as a clusterer, and as the start of a mixture HMM: `python benchmarks/kgo.py`."""

import numpy as np
import pandas as pd
from common import reference, show
from sklearn.datasets import load_iris

import hmmfin as hf
from hmmfin.engine import Population
from hmmfin.engine.families import Gaussian
from hmmfin.search.kgo import pair_accuracy, purity
from hmmfin.search.space import Space
from hmmfin.search.starts import Starts
from hmmfin.search.topology import Topology

RULES = [
    ("bhattacharyya", "ratio"),
    ("bhattacharyya", "difference"),
    ("hellinger", "difference"),
    ("euclidean", "ratio"),
]
SEEDS, N_STATES, N_COMPONENTS, MAX_ITERATIONS = 20, 3, 3, 400


def clustering():
    far = pd.read_csv(reference("published/4k2_far.csv"))
    sets = {"4k2_far": (far.drop(columns="label"), far["label"]), "Iris": load_iris(return_X_y=True)}
    cases = [(name, {"distance": distance, "jump": jump}) for name in sets for distance, jump in RULES]
    for name, options in [*cases, ("Iris", {"n_clusters": 3})]:
        X, truth = sets[name]
        fits = [hf.KGO(random_state=seed, **options).fit(X) for seed in range(SEEDS)]
        counts = pd.Series([fit.n_clusters_ for fit in fits]).value_counts()
        yield {
            "data": name,
            "options": ", ".join(map(str, options.values())),
            "clusters (seeds)": ", ".join(f"{count} ({times})" for count, times in counts.items()),
            "pair accuracy": np.mean([pair_accuracy(truth, fit.labels_) for fit in fits]),
            "purity": np.mean([purity(truth, fit.labels_) for fit in fits]),
        }


def random_start(space):
    """Random rows as means, the data's covariance everywhere, and random probabilities."""
    rows, rng = space.problem.data.values, space.rng
    rows, shape = rows[~np.isnan(rows).any(axis=1)], (N_STATES, N_COMPONENTS)
    return Population.single(
        start=np.full(N_STATES, 1 / N_STATES),
        trans=rng.dirichlet(np.ones(N_STATES), N_STATES),
        weight=rng.dirichlet(np.ones(N_COMPONENTS), N_STATES),
        mean=rows[rng.integers(len(rows), size=shape)][:, :, None],
        cov=np.tile(np.cov(rows.T), (*shape, 1, 1)),
    )


def climb(problem, models):
    """Plain EM: log-likelihoods (iterations, models), and which models end with no variance at the floor."""
    path = []
    for _ in range(MAX_ITERATIONS):
        objective, models, occupancy = problem.step(models)
        path.append(objective)
    return np.array(path), ~Gaussian.collapsed(problem.family, models, occupancy).any(axis=1)


def stock_starts():
    for name in ("sp500", "nasdaq", "ibm", "goog"):
        X = hf.features.build(hf.sample_prices(name), ["log_return", "log_range"])[-2000:]
        problem = hf.RegimeHMM(1, emission="mixture", n_components=1).fit(X).fitted_.prepare(X)[1]
        spaces = [Space(problem, Topology(), np.random.default_rng(seed)) for seed in range(SEEDS)]
        copied, temporal = zip(*(Starts(space).from_kgo(N_STATES, N_COMPONENTS) for space in spaces))
        starts = {"KGO, copied": copied, "KGO, temporal": temporal, "random": [random_start(s) for s in spaces]}
        runs = {kind: climb(problem, Population.join(models)) for kind, models in starts.items()}
        best = max(path[-1, sound].max(initial=-np.inf) for path, sound in runs.values())
        for kind, (path, sound) in runs.items():
            settled = np.vstack([np.diff(path, axis=0) < 0.01, np.ones(SEEDS)]).argmax(axis=0) + 1
            yield {
                "series": name,
                "start": kind,
                **{f"short after {k}": np.median(best - path[k]) for k in (0, 10)},
                "short at end": np.median(best - path[-1]),
                "iterations": np.median(settled),
                "collapsed": int((~sound).sum()),
            }


if __name__ == "__main__":
    show(f"Clustering, {SEEDS} seeds", list(clustering()))
    show(f"Mixture HMMs on 2,000 days: medians of {SEEDS} starts, in nats short of the best", list(stock_starts()))
