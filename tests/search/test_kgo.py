import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_normal
from sklearn.datasets import load_iris, make_blobs
from sklearn.utils.estimator_checks import check_estimator

from hmmfin import DataError
from hmmfin.search.kgo import KGO, pair_accuracy, purity
from hmmfin.search.merging import (
    Clusters,
    merge_clusters,
    pair_distances,
    quick_labels,
    temporal_groups,
    thorough_labels,
)

POINTS = np.array([0, 1, 2, 3, 4, 5, 20, 21, 22, 23, 40, 41.0])[:, None]
PAIRS = np.repeat(np.arange(6), 2)


def test_bhattacharyya_distance_of_two_normals():
    mixture = Clusters(np.full(2, 0.5), np.array([[0.0], [2.0]]), np.array([[[1.0]], [[4.0]]]))
    assert pair_distances(mixture, [0], [1], "bhattacharyya") == pytest.approx([0.311572], abs=1e-6)


@pytest.mark.parametrize("jump", ["ratio", "difference"])
def test_worked_example(jump):
    levels = merge_clusters(POINTS, PAIRS, "bhattacharyya", jump)
    assert list(levels.distances.values()) == pytest.approx([2, 2, 2.183674, 31.724877, 4.422074], rel=1e-3)
    assert levels.n_clusters == 3
    assert levels.labels(3).tolist() == [0] * 6 + [1] * 4 + [2] * 2


def test_hellinger_merges_in_bhattacharyyas_order_even_where_it_saturates():
    X = np.array([0, 1, 9000, 9001, 1000, 1001.0])[:, None]
    plain, bounded = (merge_clusters(X, PAIRS[:6], name, "ratio") for name in ("bhattacharyya", "hellinger"))
    assert bounded.labels(2).tolist() == [0, 0, 1, 1, 0, 0]
    assert bounded.distances[2] == pytest.approx(np.sqrt(1 - np.exp(-plain.distances[2])))


@given(
    st.integers(0, 999), st.integers(1, 60), st.integers(1, 3), st.sampled_from(["plain", "ties", "outlier", "flat"])
)
def test_every_level_describes_its_own_rows(seed, n_rows, n_features, kind):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_features))
    X = {"plain": X, "ties": X.round(), "outlier": np.vstack([X, X[:1] + 1e4]), "flat": X * 0}[kind]
    levels = merge_clusters(X, (quick_labels if seed % 2 else thorough_labels)(X, rng))
    assert 1 <= levels.n_clusters <= levels.n_initial <= min(12, len(np.unique(X, axis=0)))
    for k in range(1, levels.n_initial + 1):
        weights, means, covariances = levels.clusters(k)
        labels = levels.labels(k)
        np.testing.assert_allclose(weights, np.bincount(labels) / len(X))
        np.testing.assert_allclose(means, [X[labels == c].mean(axis=0) for c in range(k)], atol=1e-9)
        assert np.linalg.eigvalsh(covariances).min() > 0
        n_states = min(k, 3)
        state_weights, transitions = temporal_groups(X, levels.clusters(k), n_states)
        assert state_weights.shape == (n_states, k)
        np.testing.assert_allclose([state_weights.sum(axis=1), transitions.sum(axis=1)], 1)


def test_last_level_has_the_covariance_of_all_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 2)) @ [[1, 0.5], [0, 2]]
    np.testing.assert_allclose(
        merge_clusters(X, quick_labels(X, rng)).clusters(1).covariances[0], np.cov(X.T), rtol=5e-3
    )


def test_temporal_groups_untangle_interleaved_components():
    rng = np.random.default_rng(1)
    states = np.repeat(rng.integers(3, size=60), 20)
    X = (6.0 * (states + 3 * rng.integers(2, size=1200)) + rng.normal(size=1200))[:, None]
    mixture = Clusters(np.full(6, 1 / 6), 6.0 * np.arange(6)[:, None], np.ones((6, 1, 1)))
    weights, transitions = temporal_groups(X, mixture, 3)
    assert sorted(np.flatnonzero(row > 0.4).tolist() for row in weights) == [[0, 3], [1, 4], [2, 5]]
    assert transitions.diagonal().min() > 0.9


@pytest.mark.parametrize(
    "distance, jump", [("bhattacharyya", "ratio"), ("hellinger", "difference"), ("euclidean", "ratio")]
)
def test_counts_separate_blobs(distance, jump):
    X, truth = make_blobs(400, centers=[(0, 0), (8, 0), (0, 8), (8, 8)], random_state=0)
    fits = [KGO(distance=distance, jump=jump, random_state=seed).fit(X + 1e9) for seed in range(5)]
    assert [fit.n_clusters_ for fit in fits] == [4] * 5
    assert pair_accuracy(truth, fits[0].labels_) > 0.99


def test_probabilities_are_the_mixtures():
    X = load_iris().data
    fit = KGO(3).fit(X)
    joint = np.column_stack([multivariate_normal(*pair).pdf(X) for pair in zip(fit.means_, fit.covariances_)])
    joint *= fit.weights_
    np.testing.assert_allclose(fit.predict_proba(X), joint / joint.sum(axis=1, keepdims=True), atol=1e-10)


def test_iris_splits_into_setosa_and_the_rest():
    X, truth = load_iris(return_X_y=True)
    labels = KGO().fit_predict(X)
    assert (pair_accuracy(truth, labels), purity(truth, labels)) == pytest.approx((0.7763, 2 / 3), abs=1e-4)


def test_finds_the_four_clusters_of_4k2_far(reference_data):
    table = pd.read_csv(reference_data / "published/4k2_far.csv")
    fit = KGO().fit(table.drop(columns="label"))
    assert (fit.n_clusters_, pair_accuracy(table["label"], fit.labels_)) == (4, 1)


def test_passes_scikit_learns_checks():
    assert check_estimator(KGO(), on_skip=None)


@pytest.mark.parametrize("options", [{"distance": "cosine"}, {"jump": 1}, {"n_initial": 2}, {"n_clusters": 13}])
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        KGO(**options).fit(POINTS)


def test_bad_data_is_refused():
    with pytest.raises(DataError, match="NaN"):
        KGO().fit([[1.0], [np.nan]])
    with pytest.raises(DataError, match="only 2 distinct"):
        KGO(3).fit([[1.0], [1.0], [2.0]])
    with pytest.raises(DataError, match="shapes"):
        purity([0, 1], [0])
