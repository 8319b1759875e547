"""Accuracy of the sequence classifiers: `python benchmarks/classification.py [paper] [refinement] [digits] [markets]`.

`paper` also draws docs/images/classification.png.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from common import reference, show
from hmmlearn.hmm import GMMHMM
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

import hmmfin as hf
from hmmfin.classify import labelled_windows

RUNS, DISTANCES = 8, (0.05, 0.1, 0.2, 0.3, 0.4)
# True components in each of 4 states; the fitted states and components.
SIZES = [(2, 4, 2), (6, 4, 6), (6, 3, 3), (6, 2, 2)]
MARKETS = {"sp500": "1985", "dax": "1994", "aapl": "2001-04", "ibm": "2001-04", "gld": None, "btc": None}


def true_model(distance, n_components):
    """A class of Gultyaeva and Popov's experiment. Only the transitions depend on the distance."""
    model, shape = GMMHMM(4, n_components, covariance_type="diag"), (4, n_components, 1)
    moves = np.array([[0.2, 0.5, 0.25, 0.05], [0.2, 0.25, 0.5, 0.05], [0.5, 0.25, 0.2, 0.05], [0.2, 0.25, 0.5, 0.05]])
    moves[:3, :3] += distance * (np.eye(3) - np.roll(np.eye(3), 1, axis=1))
    model.startprob_, model.transmat_, model.n_features = np.full(4, 0.25), moves, 1
    model.weights_, model.covars_ = np.full(shape[:2], 1 / n_components), np.ones(shape)
    model.means_ = 3.0 * np.arange(4 * n_components).reshape(shape)
    return hf.RegimeHMM.from_hmmlearn(model)


def draw(models, count, rng):
    return [model.sample(100, rng)[0] for model in models for _ in range(count)], np.repeat([0, 1], count)


def working_model(n_states, n_components):
    return hf.RegimeHMM(n_states, emission="mixture", n_components=n_components, search=hf.GeneticSearch(400))


def paper_run(size, distance, rng):
    truth = [true_model(apart, size[0]) for apart in (0, distance)]
    (train, known), (test, hidden) = draw(truth, 100, rng), draw(truth, 250, rng)
    scores = hf.FisherScores(working_model(*size[1:]))
    learnt, asked = scores.fit_transform(train, known), scores.transform(test)
    moves = np.array(["transitions" in name for name in scores.get_feature_names_out()])

    def by_ratio(models):
        return np.mean(np.argmax([model.score_sequences(test) for model in models], axis=0) == hidden)

    def by_scores(final, columns):
        return final.fit(learnt[:, columns], known).score(asked[:, columns], hidden)

    return {
        "true models": by_ratio(truth),
        "likelihood ratio": by_ratio(scores.models_),
        "kNN": by_scores(KNeighborsClassifier(15), moves),
        "SVM": by_scores(SVC(), moves),
        "SVM, all scores": by_scores(SVC(), slice(None)),
    }


def paper():
    rng, rows = np.random.default_rng(0), []
    for size in SIZES:
        name = f"{'Right' if size[1:] == (4, size[0]) else 'Wrong'}: {size[1]} × {size[2]} fitted to 4 × {size[0]}"
        for distance in DISTANCES:
            runs = 100 * pd.DataFrame([paper_run(size, distance, rng) for _ in range(RUNS)])
            gains = runs["SVM"] - runs["likelihood ratio"]
            rows.append(
                {
                    "size": name,
                    "distance": distance,
                    **runs.mean(),
                    "gain": gains.mean(),
                    "error": gains.sem(),
                    "largest": gains.max(),
                }
            )
    show(f"Accuracy in percent, mean of {RUNS} runs; the SVM's gain, its standard error and its largest", rows)
    picture(pd.DataFrame(rows))


def picture(table):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 3.4), layout="constrained")
    styles = {
        "true models": ("#999999", ":"),
        "likelihood ratio": ("#333333", "o-"),
        "kNN": ("#E69F00", "s-"),
        "SVM": ("#0072B2", "^-"),
    }
    for axes, (name, part) in zip(figure.subplots(1, len(SIZES), sharey=True), table.groupby("size", sort=False)):
        for method, (colour, marks) in styles.items():
            axes.plot(part["distance"], part[method], marks, color=colour, label=method, markersize=4)
        axes.set_title(name, fontsize=10)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    figure.axes[0].set_ylabel("Test accuracy, %")
    figure.axes[0].legend(frameon=False)
    figure.supxlabel(
        "Distance between the two classes' transition matrices (sizes are states × components)", fontsize=10
    )
    figure.savefig(Path(__file__).parents[1] / "docs/images/classification.png", dpi=110)


def refinement():
    rng, rows, truth = np.random.default_rng(0), [], [true_model(distance, 6) for distance in (0, 0.2)]
    for _ in range(RUNS):
        train, test = draw(truth, 50, rng), draw(truth, 250, rng)
        for refine in (False, True):
            fit = hf.LikelihoodClassifier(working_model(2, 2), refine=refine).fit(*train)
            rows.append({"refine": refine, "training": 1 - fit.score(*train), "test": 1 - fit.score(*test)})
    show(f"Errors in percent, mean of {RUNS} runs", (100 * pd.DataFrame(rows).groupby("refine").mean()).reset_index())


def spoken_digits(seed):
    """Training and test sequences, then their digits: a stratified random four fifths and a fifth."""
    data = np.load(reference("published/fsdd_mfcc.npz"))
    sequences = np.split(data["X"].astype(float), data["lengths"].cumsum()[:-1])
    return train_test_split(sequences, data["y"], test_size=0.2, random_state=seed, stratify=data["y"])


def digits():
    student = hf.RegimeHMM(5, topology="left-right")
    gaussian = clone(student).set_params(emission="gaussian")
    methods = {
        "Gaussian": hf.LikelihoodClassifier(gaussian),
        "Student-t": hf.LikelihoodClassifier(student),
        "Gaussian, genetic search": hf.LikelihoodClassifier(clone(gaussian).set_params(search=hf.GeneticSearch(600))),
        "Gaussian, Fisher scores and SVM": make_pipeline(hf.FisherScores(gaussian), SVC()),
    }
    splits, rows = [spoken_digits(seed) for seed in range(5)], []
    for name, method in methods.items():
        scores = [100 * method.fit(train, known).score(test, hidden) for train, test, known, hidden in splits]
        rows.append({"method": name, "mean": np.mean(scores), "worst": min(scores), "best": max(scores)})
    show(f"Spoken digits: accuracy in percent on {len(splits)} splits", rows)


def recent_volatility(windows):
    squares = np.square(windows)
    return np.log([squares[:, -days:].mean(axis=1) + 1e-8 for days in (5, 21, 63)]).T


def markets():
    model = hf.RegimeHMM(2, point_mass=False)
    methods = {
        "logistic": make_pipeline(FunctionTransformer(recent_volatility), StandardScaler(), LogisticRegression()),
        "likelihood": hf.LikelihoodClassifier(model),
        "Fisher, SVM": make_pipeline(hf.FisherScores(model), SVC()),
        "Fisher, logistic": make_pipeline(hf.FisherScores(model), LogisticRegression(C=0.01)),
    }
    accuracies, areas = [], []
    for name, since in MARKETS.items():
        windows = labelled_windows(hf.read_prices(reference(f"market/{name}.csv"))[since:])
        X, y = np.array(windows.sequences), (windows.labels == "turbulent").to_numpy()
        folds = [fold for fold in windows.splitter(4).split(X) if y[fold[0]].sum() > 1]
        truth = np.concatenate([y[test] for _, test in folds])
        accuracies.append({"market": name, "windows": len(truth), "always calm": 100 * np.mean(~truth)})
        areas.append({"market": name})
        for method, estimator in methods.items():
            fits = [(clone(estimator).fit(X[train], y[train]), test) for train, test in folds]
            accuracies[-1][method] = 100 * np.mean(
                np.concatenate([fit.predict(X[test]) for fit, test in fits]) == truth
            )
            areas[-1][method] = np.mean(
                [roc_auc_score(y[test], fit.decision_function(X[test])) for fit, test in fits if y[test].any()]
            )
    for title, rows in [("accuracy in percent", accuracies), ("area under the ROC curve, mean of the folds", areas)]:
        show(
            f"Will next month be turbulent: {title}",
            [*rows, {"market": "mean", **pd.DataFrame(rows).mean(numeric_only=True)}],
        )


if __name__ == "__main__":
    # The paper's mixtures get a small budget on purpose, and the market files hold real crashes.
    warnings.simplefilter("ignore", ConvergenceWarning)
    warnings.simplefilter("ignore", hf.DataWarning)
    experiments = {run.__name__: run for run in (paper, refinement, digits, markets)}
    for chosen in sys.argv[1:] or experiments:
        experiments[chosen]()
