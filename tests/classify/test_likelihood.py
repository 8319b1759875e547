import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score, train_test_split

from hmmfin import DataError, DataWarning, LikelihoodClassifier, RegimeHMM


def classifier(emission="gaussian", **options):
    return LikelihoodClassifier(RegimeHMM(2, emission=emission), **options)


@pytest.mark.parametrize("emission", ["student", "gaussian", "mixture", "categorical", "poisson"])
def test_tells_classes_apart_by_their_dynamics_alone(simulate, emission):
    sequences, labels = simulate(120)
    if emission in ("categorical", "poisson"):
        sequences = [np.minimum(np.abs(one) // 0.01, 6) for one in sequences]
    assert classifier(emission).fit(sequences[:60], labels[:60]).score(sequences[60:], labels[60:]) >= 0.85


def test_probabilities_follow_bayes_rule(simulate):
    sequences, labels = simulate(20)
    fitted = classifier(priors={"sticky": 9, "restless": 1}).fit(sequences, labels)
    short = [one[:6] for one in sequences]
    joint = np.exp([[model.score(one) for model in fitted.models_] for one in short]) * [0.1, 0.9]
    np.testing.assert_allclose(fitted.predict_proba(short), joint / joint.sum(axis=1, keepdims=True))
    np.testing.assert_allclose(fitted.decision_function(short), np.log(joint[:, 1] / joint[:, 0]))
    assert fitted.predict(short).tolist() == fitted.classes_[joint.argmax(axis=1)].tolist()
    assert classifier().fit(sequences[:5], labels[:5]).priors_ == pytest.approx([0.4, 0.6])


def test_left_right_models_read_the_order():
    rng = np.random.default_rng(0)
    rising = [np.repeat([0.0, 2, 4], rng.integers(5, 15, size=3)) for _ in range(40)]
    sequences = [one[:: (-1) ** k] + rng.normal(size=len(one)) for k, one in enumerate(rising)]
    fitted = LikelihoodClassifier(RegimeHMM(3, topology="left-right"), refine=True, generations=3)
    assert fitted.fit(sequences[:20], [0, 1] * 10).score(sequences[20:], [0, 1] * 10) == 1
    assert not any(np.tril(model.transmat_, -1).any() for model in fitted.models_)


def test_spoken_digits(reference_data):
    data = np.load(reference_data / "published/fsdd_mfcc.npz")
    sequences = np.split(data["X"], data["lengths"].cumsum()[:-1])
    train, test, known, hidden = train_test_split(sequences, data["y"], test_size=0.2, random_state=1)
    fitted = LikelihoodClassifier(RegimeHMM(5, emission="gaussian", topology="left-right")).fit(train, known)
    assert fitted.score(test, hidden) >= 0.975


def test_works_in_scikit_learns_searches(simulate):
    sequences, labels = simulate(40)
    assert cross_val_score(classifier(), sequences, labels, cv=2, scoring="roc_auc").min() > 0.9
    search = GridSearchCV(classifier(), {"model__n_states": [1, 2]}, cv=2).fit(sequences, labels)
    assert search.best_params_ == {"model__n_states": 2}


def test_containers_and_column_order_do_not_matter(simulate):
    sequences, labels = simulate(12, columns=2)
    expected = classifier().fit(sequences, labels).predict_log_proba(sequences)
    frames = {f"s{k}": pd.DataFrame(one, columns=["a", "b"]).iloc[:, :: (-1) ** k] for k, one in enumerate(sequences)}
    shuffled = pd.Series(labels, list(frames))[::-1]
    fitted = classifier().fit(frames, shuffled)
    found = fitted.predict_log_proba(frames)
    assert (list(found.index), list(found.columns)) == (list(frames), ["restless", "sticky"])
    np.testing.assert_allclose(found, expected, atol=1e-6)
    assert fitted.score(frames, shuffled) == (fitted.predict(frames) == labels).mean() > 0.9

    table = np.array([one[:60, 0] for one in sequences])
    fitted = classifier().fit(table, labels)
    np.testing.assert_array_equal(fitted.predict_proba(table.tolist()), fitted.predict_proba(list(table)))


@pytest.mark.parametrize("alphabet", [np.arange(3), np.array(["down", "flat", "up"])])
def test_a_symbol_that_one_class_never_shows(alphabet):
    rng = np.random.default_rng(0)
    sequences = [alphabet[rng.integers(2 + k % 2, size=40)] for k in range(10)]
    fitted = LikelihoodClassifier(RegimeHMM(1, emission="categorical")).fit(sequences, [0, 1] * 5)
    assert fitted.predict(sequences).tolist() == [0, 1] * 5
    assert np.isfinite(fitted.log_likelihoods(sequences)).all()
    with pytest.raises(DataError, match="symbol 7"):
        fitted.predict([np.array([7, 7])])


def test_units_do_not_pick_the_class_when_only_one_has_stale_prices(simulate):
    sequences, labels = simulate(20)
    for one in sequences[::2]:
        one[::25] = 0
    odds = [
        classifier().fit(scaled, labels).decision_function(scaled)
        for scaled in (sequences, [1000 * one for one in sequences])
    ]
    np.testing.assert_allclose(*odds, atol=1e-4)


def test_refinement_lowers_the_training_error_and_repeats(simulate):
    sequences, labels = simulate(100, stays=(0.8, 0.7))
    plain, refined, again = (classifier(refine=refine).fit(sequences, labels) for refine in (False, True, True))
    assert refined.history_.is_monotonic_decreasing
    assert refined.history_.iloc[0] == pytest.approx(1 - plain.score(sequences, labels))
    assert refined.history_.iloc[-1] == pytest.approx(1 - refined.score(sequences, labels))
    assert refined.history_.iloc[-1] < refined.history_.iloc[0]
    np.testing.assert_array_equal(refined.predict_proba(sequences), again.predict_proba(sequences))
    np.testing.assert_allclose([model.transmat_.sum(axis=1) for model in refined.models_], 1)


def test_bad_input_is_named(simulate):
    sequences, labels = simulate(6)
    for X, y, cause in [
        ([], [], "no sequences"),
        (sequences, [0, 0, 0, 0, 0, 1], "Class 1 has only one sequence"),
        (sequences, [0] * 6, "only one class"),
        (sequences, labels[:5], "each of the 6 sequences"),
        (sequences, None, "each of the 6 sequences"),
        (sequences, np.linspace(0, 1, 6), "continuous"),
        (sequences, ["a", "a", "b", "b", None, "b"], "no class for sequence 4"),
        ([*sequences[:5], np.ones((9, 2))], labels, "2 columns"),
        ([*sequences[:5], np.ones(0)], labels, "no rows"),
        ([*sequences[:4], np.ones(50), np.ones(50)], [0, 0, 0, 0, 1, 1], "In class 1: .*constant"),
        (pd.Series(np.arange(6.0)), labels, "single sequence"),
        (dict(enumerate(sequences)), {0: "a"}, "no class for"),
    ]:
        with pytest.raises(DataError, match=cause):
            classifier().fit(X, y)
    with pytest.raises(DataError, match="positive weight"):
        classifier(priors={"sticky": 1}).fit(sequences, labels)
    with pytest.raises(TypeError, match="must be a RegimeHMM"):
        LikelihoodClassifier("hmm").fit(sequences, labels)
    with pytest.raises(NotFittedError):
        classifier().predict(sequences)
    with pytest.raises(DataError, match="2 features"):
        classifier().fit(sequences, labels).predict([np.ones((9, 2))])


@pytest.mark.filterwarnings("error")
def test_only_rows_far_above_every_class_are_doubted():
    rng = np.random.default_rng(0)
    sequences, labels = [rng.normal(mean, 0.01, 40) for mean in (0, 0, 0.3, 0.3)], [0, 0, 1, 1]
    classifier = LikelihoodClassifier(RegimeHMM(1)).fit(sequences, labels)
    assert classifier.predict(sequences[2:]).tolist() == [1, 1]
    with pytest.raises(DataWarning, match="far above"):
        classifier.predict([100 + sequences[0]])
