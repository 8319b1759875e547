from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cluster import KMeans

import hmmfin as hf
from hmmfin import JumpModel
from hmmfin.search.centres import JumpProblem
from tests.simulation import chain, staying


def objective(values, centres, path, penalty):
    return np.nansum((values - centres[list(path)]) ** 2) / 2 + penalty * np.count_nonzero(np.diff(path))


def regimes(rows=1500, stay=0.99, seed=0):
    rng = np.random.default_rng(seed)
    states = chain(staying(2, stay), rows, rng)
    values = np.array([[-0.5, 0.5], [0.5, -0.5]])[states] + rng.normal(size=(rows, 2))
    return pd.DataFrame(values, pd.bdate_range("2010", periods=rows), ["trend", "risk"]), states


@given(seed=st.integers(0, 10**6), n_states=st.integers(1, 4), penalty=st.floats(0, 3))
def test_both_kinds_of_states_agree_with_enumeration(seed, n_states, penalty):
    rng = np.random.default_rng(seed)
    values, centres = rng.normal(size=(5, 2)), rng.normal(size=(n_states, 2))
    values[2, 0] = np.nan
    problem = JumpProblem(values, np.array([0, 5]), penalty, rng.normal(size=2))
    best = [
        min(product(range(n_states), repeat=rows), key=lambda path: objective(values[:rows], centres, path, penalty))
        for rows in range(1, 6)
    ]
    path, value = problem.decode(centres)
    assert tuple(path) == best[-1]
    assert value == pytest.approx(objective(values, centres, best[-1], penalty))
    assert problem.online(centres).tolist() == [path[-1] for path in best]


def test_the_fit_is_nearly_always_the_best_of_all_paths():
    paths, excess = [np.array(path) for path in product(range(2), repeat=8) if 0 < sum(path) < 8], []
    for seed in range(20):
        values = np.random.default_rng(seed).normal(size=(8, 2)) + np.repeat([[0], [2]], 4, axis=0)
        least = min(objective(values, np.array([values[p == k].mean(0) for k in (0, 1)]), p, 0.5) for p in paths)
        excess.append(JumpModel(2, 0.5).fit(values).objective_ - least)
    assert min(excess) > -1e-9
    assert np.count_nonzero(np.array(excess) > 1e-9) <= 1


def test_no_penalty_is_k_means_even_far_from_the_origin():
    X = regimes()[0].to_numpy()
    inertia = KMeans(3, n_init=10, random_state=0).fit(X).inertia_
    assert JumpModel(3, 0).fit(X + 1e8).objective_ == pytest.approx(inertia / 2, rel=3e-3)


def test_it_finds_lasting_regimes_without_looking_ahead():
    X, states = regimes()
    model = JumpModel(2, 5).fit(X)
    assert_allclose(model.centers_, [[-0.5, 0.5], [0.5, -0.5]], atol=0.15)
    assert (model.decode(X) == states).mean() > 0.96 > (model.predict(X) == states).mean() > 0.85
    assert model.predict(X[:700]).equals(model.predict(X)[:700])
    assert model.predict(X[["risk", "trend"]]).equals(model.predict(X))
    assert model.score(X) == pytest.approx(-objective(X.to_numpy(), model.centers_, model.decode(X), 5))
    assert model.predict({"a": X[:700], "b": X[700:]})["b"].equals(model.predict(X[700:]))


def test_a_chosen_penalty_calls_nearly_as_well_as_the_best_one():
    X, states = regimes(4000)
    model = JumpModel(2, "auto").fit(X)
    hits = [(JumpModel(2, penalty).fit(X).predict(X) == states).mean() for penalty in (0, 2, 4, 8, 50)]
    assert (model.predict(X) == states).mean() > max(hits) - 0.04 > max(hits[0], hits[-1])
    assert JumpModel(2, "auto").fit(100 * X).penalty_ == pytest.approx(1e4 * model.penalty_)


def test_names_episodes_summary_and_figure_agree():
    X, _ = regimes()
    model, returns = JumpModel(2, 5).fit(X), X["trend"] / 100
    labels, episodes, summary = model.labels(X), model.episodes(X, returns), model.summary()
    assert labels.tolist() == model.predict_proba(X).idxmax(axis=1).tolist()
    assert_array_equal(episodes["regime"].repeat(episodes["length"]), labels)
    assert np.log1p(episodes["return"]).sum() == pytest.approx(returns.sum())
    assert "return" not in model.episodes(X)
    assert_allclose(summary[["trend", "risk"]], X.groupby(model.decode(X)).mean())
    assert summary.loc["high", "share"] == pytest.approx(model.decode(X).mean())
    assert model.plot(X, 100 * np.exp(returns.cumsum())).layout.yaxis.type == "log"


def test_a_state_that_is_not_worth_its_penalty_is_dropped():
    X = regimes()[0] / 100
    with pytest.warns(hf.DataWarning, match="Only 1 of 2 states"):
        model = JumpModel().fit(X)
    assert set(model.labels(X)) == {"no regimes"}


def test_a_saved_model_gives_the_same_states(tmp_path):
    X, _ = regimes()
    model = JumpModel(2, 5).fit(X)
    model.save(tmp_path / "jump.json")
    loaded = hf.load_model(tmp_path / "jump.json")
    assert loaded.predict(X).equals(model.predict(X))
    assert loaded.summary().equals(model.summary())
    with pytest.raises(hf.DataError, match="centers"):
        JumpModel.from_dict(model.to_dict() | {"centers": [[0.0], [1.0]]})
    with pytest.raises(hf.DataError, match="bars of 1 day"):
        loaded.predict(X[::21])


@pytest.mark.parametrize("settings", [{"n_states": 0}, {"penalty": -1}, {"penalty": np.nan}, {"penalty": "cv"}])
def test_a_bad_setting_is_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        JumpModel(**settings).fit(regimes()[0])


@pytest.mark.parametrize(("X", "cause"), [([1.0, np.nan], "1 sample"), ([1.0, 2.0, 1e200], "too large")])
def test_bad_rows_are_refused(X, cause):
    with pytest.raises(hf.DataError, match=cause):
        JumpModel().fit(X)


def test_hmmlearns_lengths_are_not_ignored():
    with pytest.raises(hf.DataError, match="lengths"):
        JumpModel().fit(regimes()[0], [500, 1000])


def test_a_column_named_duration_keeps_its_centres_in_the_summary():
    table = JumpModel(2, penalty=1).fit(pd.DataFrame({"duration": np.repeat([2.0, 9.0], 30)})).summary()
    assert sorted(table["duration_centre"]) == [2, 9]
    assert table["duration"].tolist() == [30, 30]
