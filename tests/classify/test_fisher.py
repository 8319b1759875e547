from copy import copy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hmmlearn.hmm import GMMHMM
from scipy.stats import norm
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from hmmfin import FisherScores, RegimeHMM

MIXTURE = {
    "start": np.array([0.6, 0.4]),
    "transitions": np.array([[0.7, 0.3], [0.2, 0.8]]),
    "weights": np.array([[0.5, 0.5], [0.3, 0.7]]),
    "means": np.array([[-1.0, 0], [1, 2]]),
    "scales": np.array([[1, 0.5], [0.8, 1.5]]),
}


def plain_scores(model, sequences, parameters="all"):
    scores = FisherScores(FrozenEstimator(model), parameters=parameters, normalise=False)
    return scores.set_output(transform="pandas").fit_transform(sequences)


def by_recursion(values, group, at):
    """Gultyaeva and Popov's way: carry one parameter's derivative through the scaled forward pass."""
    start, moves, weights, means, scales = MIXTURE.values()
    d = {name: np.zeros_like(part) for name, part in MIXTURE.items()}
    d[group][at] = 1
    prior, d_prior, total = start, d["start"], 0
    for value in values:
        z, heights = (value - means) / scales, norm.pdf(value, means, scales)
        d_heights = heights * (z * d["means"] + (z**2 - 1) * d["scales"]) / scales
        b, d_b = (weights * heights).sum(1), (d["weights"] * heights + weights * d_heights).sum(1)
        joint, d_joint = prior * b, d_prior * b + prior * d_b
        filtered = joint / joint.sum()
        d_filtered = (d_joint - filtered * d_joint.sum()) / joint.sum()
        prior, d_prior = filtered @ moves, d_filtered @ moves + filtered @ d["transitions"]
        total += d_joint.sum() / joint.sum()
    return total


def test_equals_the_papers_recursion():
    oracle = GMMHMM(2, 2, covariance_type="diag")
    oracle.startprob_, oracle.transmat_, oracle.weights_, means, scales = MIXTURE.values()
    oracle.means_, oracle.covars_, oracle.n_features = means[..., None], scales[..., None] ** 2, 1
    model = RegimeHMM.from_hmmlearn(oracle)
    sequences = [np.array([0.1, -0.7, 1.9, 2.4, 0.3]), np.array([3.0]), np.random.default_rng(0).normal(size=200)]
    for group, part in MIXTURE.items():
        expected = [[by_recursion(values, group, at) for at in np.ndindex(part.shape)] for values in sequences]
        np.testing.assert_allclose(plain_scores(model, sequences, group), expected, atol=1e-9)
    worked = plain_scores(model, sequences, ["transitions", "scales"]).iloc[0]
    expected = [1.081611, 3.082557, 1.955038, 2.408872, -0.244785, -0.977159, 0.683197, -0.682884]
    assert worked.tolist() == pytest.approx(expected, abs=1e-6)


def moved(model, name, step):
    """The model with one named parameter raised by `step`, in the data's units."""
    group, indices = name.rstrip("]").split("[")
    at, parts, unit = tuple(map(int, indices.split(","))), model.fitted_.model[0], model.fitted_.encoding.values.scale
    if group in ("means", "lags", "scales", "correlations") and "mean" in parts.layout:
        state, component, *at = at if model.emission == "mixture" else (at[0], 0, *at[1:])
        mean, cov = parts.mean[0, state, component], parts.cov[0, state, component]
        if group == "means":
            mean[0, at[0]] += step / unit[at[0]]
        elif group == "lags":
            mean[1 + at[0], at[1]] += step * unit[at[0]] / unit[at[1]]
        elif group == "scales":
            factors = 1 + step * np.eye(len(cov))[at[0]] / (unit * cov.diagonal() ** 0.5)
            cov *= np.outer(factors, factors)
        else:
            cov[at, at[::-1]] += step * cov.diagonal()[at].prod() ** 0.5
    else:
        part = getattr(parts, {"transitions": "trans", "weights": "weight", "means": "rate"}.get(group, group))
        part[at if group == "dof" else (0, *at)] += step
    other = copy(model)
    other.fitted_ = replace(model.fitted_, model=parts)
    return other


@pytest.mark.parametrize(
    "options",
    [
        {"emission": "student", "ar_order": 1},
        {"emission": "gaussian", "covariance": "diag", "topology": "left-right"},
        {"emission": "mixture", "n_components": 2},
        {"emission": "categorical"},
        {"emission": "poisson"},
    ],
    ids=str,
)
def test_equals_finite_differences(simulate, options):
    sequences, _ = simulate(20, columns=2)
    if options["emission"] in ("categorical", "poisson"):
        sequences = [np.minimum(np.abs(one[:, :1]) // 0.01, 3) for one in sequences]
    sequences[0][3, 0] = sequences[1][5] = np.nan
    model = RegimeHMM(2, **options).fit(sequences)
    scores = plain_scores(model, sequences[:4])
    assert ("transitions[1,0]" in scores) == ("topology" not in options)
    for name, found in scores.items():
        step = 1e-7
        ahead, behind = (moved(model, name, h).score_sequences(sequences[:4]) for h in (step, -step))
        np.testing.assert_allclose(found, (ahead - behind) / (2 * step), rtol=1e-4, atol=1e-4, err_msg=name)


@pytest.mark.parametrize("final", [SVC(), KNeighborsClassifier(5)], ids=str)
def test_feeds_scikit_learns_classifiers(simulate, final):
    sequences, labels = simulate(60)
    pipeline = make_pipeline(FisherScores(RegimeHMM(2, emission="gaussian")), final)
    assert cross_val_score(pipeline, sequences, labels, cv=2).mean() > 0.85
    grid = {"fisherscores__parameters": ["means", "transitions"]}
    search = GridSearchCV(pipeline, grid, cv=2).fit(sequences, labels)
    assert search.best_params_ == {"fisherscores__parameters": "transitions"}


def test_normalised_scores_ignore_units_and_other_sequences(simulate):
    sequences, labels = simulate(20)
    scores = FisherScores(RegimeHMM(2, emission="gaussian"))
    percent = scores.fit_transform([100 * one for one in sequences], labels)
    decimal = scores.fit_transform(sequences, labels)
    np.testing.assert_allclose(percent, decimal, atol=1e-4)
    np.testing.assert_allclose(decimal.std(axis=0), 1)
    alone = scores.transform({"last": sequences[-1]})
    expected = pd.DataFrame(decimal[-1:], ["last"], scores.get_feature_names_out())
    pd.testing.assert_frame_equal(alone, expected)


def test_without_classes_there_is_one_model(simulate):
    scores = FisherScores(RegimeHMM(2), parameters="transitions").fit(simulate(6)[0])
    assert scores.get_feature_names_out().tolist() == [f"transitions[{i},{j}]" for i in (0, 1) for j in (0, 1)]


def test_unknown_parameters_are_named(simulate):
    with pytest.raises(ValueError, match="not 'sigma'"):
        FisherScores(RegimeHMM(2), parameters="sigma").fit(*simulate(6))
    with pytest.raises(ValueError, match="has no weights"):
        FisherScores(RegimeHMM(2), parameters="weights").fit(*simulate(6))
