import copy
import pickle
import random

import numpy as np
import pandas as pd
import pytest
from hmmlearn import base, hmm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import hmmfin as hf
from hmmfin.calls import confirmed, episodes
from hmmfin.engine import threads
from tests.simulation import MODELS, chain, simulate

ORDER_MATTERS = "a row's state depends on the rows before it"
NOT_APPLICABLE = {
    "check_methods_sample_order_invariance": ORDER_MATTERS,
    "check_methods_subset_invariance": ORDER_MATTERS,
    "check_fit2d_predict1d": "a flat array is one series",
    "check_fit1d": "a flat array is one series",
    "check_dtype_object": "a column that is not numeric raises DataError, not TypeError",
    "check_estimators_empty_data_messages": "the message is in an analyst's words",
    "check_array_api_input": "its data has collinear columns",
}


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks([hf.RegimeHMM(max_states=2)], expected_failed_checks=lambda _: NOT_APPLICABLE)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_pipelines_and_grid_search():
    X = simulate("two", 1500)[0][:, None]
    pipeline = make_pipeline(StandardScaler(), hf.RegimeHMM(search=hf.GeneticSearch()))
    grid = {"regimehmm__n_states": [1, 2], "regimehmm__search__budget": [400]}
    search = GridSearchCV(pipeline, grid, cv=TimeSeriesSplit(2)).fit(X)
    assert search.best_params_["regimehmm__n_states"] == 2
    assert search.predict_proba(X).shape == (1500, 2)


@pytest.mark.parametrize(("emission", "dof"), [("gaussian", None), ("student", 5)])
def test_parameters_are_recovered(emission, dof):
    (trans, means, deviations), (X, states) = MODELS["three"], simulate("three", 20_000, dof=dof)
    model = hf.RegimeHMM(3, emission=emission).fit(X)
    assert_allclose(model.transmat_, trans, atol=0.008)
    assert_allclose(model.means_[:, 0], means, atol=0.08)
    assert_allclose(model.covars_.ravel() ** 0.5, deviations, rtol=0.05)
    assert getattr(model, "dof_", None) == (dof and pytest.approx(dof, rel=0.15))
    assert (model.decode(X) == states).mean() > 0.85


def test_a_very_long_series_is_searched_in_pieces_and_refined_whole():
    X, _ = simulate("two", 60_000)
    model, truth = hf.RegimeHMM(2, emission="gaussian").fit(X), hmm.GaussianHMM(2, init_params="", n_iter=20)
    trans, means, deviations = MODELS["two"]
    truth.startprob_, truth.transmat_ = np.ones(2) / 2, trans
    truth.means_, truth.covars_ = np.c_[means], np.c_[deviations] ** 2
    assert model.selection_.loc[2, "log_likelihood"] > truth.fit(X[:, None]).score(X[:, None]) - 1.5


@pytest.mark.parametrize(("shift", "factor"), [(0, 4), (2, 1)])
def test_a_rare_regime_of_a_very_long_series_is_found(shift, factor):
    X = np.random.default_rng(0).normal(size=100_000)
    X[1100:1900] = shift + factor * X[1100:1900]
    model = hf.RegimeHMM(max_states=2, tol=0.01).fit(X)
    assert_allclose(np.sort(np.bincount(model.decode(X))), [800, 99_200], atol=20)


@pytest.mark.filterwarnings("ignore:The weights have collapsed")
def test_the_pieces_searched_have_weight():
    X = [simulate("two" if k == 7 else "noise", 1000, k)[0] * (1 + k % 7 / 2) for k in range(60)]
    weighted, alone = hf.RegimeHMM(2).fit(X, weighting=np.eye(60)[7]), hf.RegimeHMM(2).fit(X[7])
    assert_allclose(weighted.covars_, alone.covars_, rtol=0.02)


def test_mixtures_symbols_and_counts_are_recovered():
    rng = np.random.default_rng(0)
    states = chain(MODELS["two"][0], 6000, rng)
    mixed = rng.normal(size=6000) * 0.3 + (1 + states) * rng.choice([-1, 1], 6000, p=[0.3, 0.7])
    model = hf.RegimeHMM(2, emission="mixture", n_components=2).fit(mixed)
    assert_allclose(np.sort(model.weights_), [[0.3, 0.7]] * 2, atol=0.03)
    assert_allclose(model.means_[:, 0], [0.4, 0.8], atol=0.1)
    table = np.array([[0.1, 0.8, 0.1], [0.45, 0.1, 0.45]])
    symbols = np.array(["a", "b", "c"])[(rng.random(6000)[:, None] > table.cumsum(1)[states]).sum(1)]
    assert_allclose(hf.RegimeHMM(2, emission="categorical").fit(symbols).emissionprob_, table, atol=0.03)
    counts = hf.RegimeHMM(emission="poisson", max_states=3).fit(rng.poisson(np.take([2, 7], states)))
    assert_allclose(counts.means_[:, 0], [2, 7], rtol=0.05)


def test_regressions_and_driven_transitions_are_recovered_in_the_datas_units():
    rng, rows = np.random.default_rng(0), 8000
    market, driver, y, state = rng.normal(5, 3, rows), rng.normal(20, 4, rows), np.zeros(rows), 0
    for t in range(1, rows):
        state ^= rng.random() < 1 / (1 + np.exp(3.5 - (0.2, -0.1)[state] * (driver[t] - 20)))
        y[t] = (1 + 0.5 * y[t - 1] + 0.3 * market[t] + rng.normal(), -2 + market[t] + 3 * rng.normal())[state]
    inputs = {"exog": market, "transition_exog": driver}
    model = hf.RegimeHMM(2, emission="gaussian", ar_order=1).fit(y, **inputs)
    assert_allclose(model.coef_[..., 0], [[0.5, 0.3], [0, 1]], atol=0.05)
    assert_allclose(model.intercept_[:, 0], [1, -2], atol=0.3)
    assert_allclose(model.transition_coef_[[0, 1], [1, 0], 1], [0.2, -0.1], atol=0.06)
    again = hf.RegimeHMM(2, emission="gaussian", ar_order=1).fit(model.sample(rows, **inputs)[0], **inputs)
    assert_allclose(again.coef_, model.coef_, atol=0.06)
    assert_allclose(again.transition_coef_[..., 1], model.transition_coef_[..., 1], atol=0.07)


@pytest.mark.parametrize("emission", ["student", "gaussian", "mixture", "poisson", "categorical"])
def test_samples_have_each_states_moments(r, emission):
    X = r if emission in ("student", "gaussian", "mixture") else (r.abs() * 200).round().clip(upper=4)
    model = hf.RegimeHMM(2, emission=emission, n_components=2 if emission == "mixture" else 1).fit(X)
    values, states = model.sample(200_000)
    by_state = pd.Series(values[:, 0]).groupby(states)
    assert_allclose(by_state.var(), model.covars_.ravel(), rtol=0.06)
    assert_allclose(by_state.mean(), model.means_[:, 0], atol=0.02 * X.std())
    assert_allclose(pd.crosstab(states[:-1], states[1:], normalize="index"), model.transmat_, atol=0.005)


def test_score_and_hindsight_equal_hmmlearns_in_the_datas_units(r):
    X = pd.DataFrame({"r": r, "size": 50 + 1000 * r.shift(1, fill_value=0.01)})
    model, oracle = hf.RegimeHMM(3, emission="gaussian").fit(X), hmm.GaussianHMM(3, "full")
    oracle.startprob_, oracle.transmat_ = model.startprob_, model.transmat_
    oracle.means_, oracle.covars_ = model.means_, model.covars_
    assert model.score(X) == pytest.approx(oracle.score(X), abs=1e-7)
    assert_allclose(model.smooth(X), oracle.predict_proba(X), atol=1e-8)
    assert_array_equal(model.decode(X), oracle.predict(X))
    assert_allclose(model.predict_proba(X).iloc[499], oracle.predict_proba(X[:500])[-1], atol=1e-8)


def test_hmmlearn_runs_the_last_iterations(r, monkeypatch):
    steps, original = [], base.BaseHMM._do_mstep
    monkeypatch.setattr(base.BaseHMM, "_do_mstep", lambda self, stats: (original(self, stats), steps.append(self)))
    model = hf.RegimeHMM(2).fit(r)
    assert len(steps) >= 2
    assert_array_equal(np.sort(steps[-1].transmat_, axis=None), np.sort(model.transmat_, axis=None))


@given(cut=st.integers(1, 999), shock=st.floats(-0.3, 0.3))
def test_later_rows_change_no_earlier_probability(history, model, cut, shock):
    r = history[-1000:]
    changed = r.where(np.arange(1000) < cut, shock)
    assert_allclose(model.predict_proba(r[:cut]), model.predict_proba(r)[:cut], rtol=1e-13, atol=0)
    assert_array_equal(model.predict_proba(changed)[:cut], model.predict_proba(r)[:cut])
    assert model.labels(r[:cut]).equals(model.labels(r)[:cut])


def test_the_same_answer_on_any_thread_count_and_the_global_generators_untouched(history):
    before, fits = (random.getstate(), np.random.get_state()[1].tolist()), []  # noqa: NPY002
    for count in (1, 2):
        with threads(count):
            fits.append(hf.RegimeHMM(4).fit(history))
    assert_array_equal(fits[0].transmat_, fits[1].transmat_)
    assert before == (random.getstate(), np.random.get_state()[1].tolist())  # noqa: NPY002


def test_output_has_the_form_of_the_input(r, model):
    assert model.predict_proba(r).index.equals(r.index)
    assert list(model.smooth(r.to_frame())) == ["calm", "turbulent"]
    assert isinstance(model.predict(r.tolist()), np.ndarray)
    both = model.decode({"early": r[:400], "late": r[400:]})
    assert both["late"].equals(model.decode(r[400:]))
    assert [len(part) for part in model.predict([r.to_numpy()[:5], r.to_numpy()[:7]])] == [5, 7]
    for twin in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        assert twin.score(r) == model.score(r)


def test_episodes_take_lists_and_match_inputs_by_key(r, model):
    assert model.episodes(r.tolist())["length"].tolist() == model.episodes(r)["length"].tolist()
    X = {"early": r[:400], "late": r[400:]}
    drivers = {key: X[key].shift(1) for key in ("late", "early")}
    driven = hf.RegimeHMM(2).fit(X, transition_exog=drivers)
    alone = driven.episodes(X["late"], transition_exog=drivers["late"])
    assert driven.episodes(X, transition_exog=drivers)["late"].equals(alone)


def test_columns_are_matched_by_name(r):
    X = pd.DataFrame({"a": r, "b": r.shift(3)})
    model = hf.RegimeHMM(2).fit(X)
    assert model.score(X[["b", "a"]]) == model.score(X)
    with pytest.raises(hf.DataError, match=r"\['a', 'c'\]"):
        model.score(X.rename(columns={"b": "c"}))


def test_a_warm_start_finds_the_cold_fit_in_fewer_passes(history):
    warm = hf.RegimeHMM(max_states=3, warm_start=True).fit(history[:2500]).fit(history[63:2563])
    cold = hf.RegimeHMM(warm.n_states_).fit(history[63:2563])
    assert warm.score(history[63:2563]) == pytest.approx(cold.score(history[63:2563]), abs=0.2)
    assert warm.n_passes_ < cold.n_passes_
    assert warm.set_params(emission="gaussian", n_states=2).fit(history[:500]).n_states_ == 2


def test_labels_wait_for_confirmation_and_episodes_add_up():
    turbulent = np.array([0.4, 0.7, 0.85, 0.3, 0.1, 0.6])
    assert confirmed(np.c_[1 - turbulent, turbulent]).tolist() == [0, 0, 1, 1, 0, 0]
    table = episodes(pd.Series(list("aabbb")), np.log([1.1, 1.1, 0.5, 3, 0.6]))
    assert table[["regime", "start", "end", "length"]].to_numpy().tolist() == [["a", 0, 1, 2], ["b", 2, 4, 3]]
    assert_allclose(table[["return", "drawdown"]], [[0.21, 0], [-0.1, -0.5]])


@pytest.mark.parametrize(
    "settings",
    [
        {"n_states": 0},
        {"n_states": 1000},
        {"n_states": 2.5},
        {"max_states": "auto"},
        {"emission": "normal"},
        {"covariance": "f"},
        {"criterion": "hqic"},
        {"topology": "circle"},
        {"topology": [[1, 1], [0, 0]]},
        {"n_states": 3, "topology": np.eye(2)},
        {"ar_order": -1},
        {"ar_order": 1, "emission": "poisson"},
        {"search": "genetic"},
        {"tol": 0},
    ],
    ids=str,
)
def test_a_bad_setting_is_named(r, settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        hf.RegimeHMM(**settings).fit(r)


def test_an_unfitted_model_says_so(r):
    with pytest.raises(NotFittedError):
        hf.RegimeHMM().predict(r)
    assert not hasattr(hf.RegimeHMM(), "transmat_")


def test_the_gains_lead_from_the_best_start_to_the_fit(r):
    model = hf.RegimeHMM(3).fit(r)
    total = model.selection_["log_likelihood"].item() - model.history_["best"].iloc[0]
    assert model.gains_.sum() == pytest.approx(total, abs=1e-6)
    assert model.gains_["hmmlearn"] > 0


def test_the_kgo_criterion_fits_mixtures_and_can_be_saved(r):
    model = hf.RegimeHMM(max_states=2, criterion="kgo").fit(r)
    assert model.weights_.shape[1] == model.kgo_clusters_
    assert hf.RegimeHMM.from_dict(model.to_dict()).score(r) == model.score(r)


@pytest.mark.parametrize(
    ("keyword", "spelling"), [("covariance_type", "covariance="), ("n_iter", "max_iter="), ("n_mix", "n_components=")]
)
def test_hmmlearns_settings_get_hmmfins_spelling(keyword, spelling):
    with pytest.raises(TypeError, match=f"{keyword}= is hmmlearn's.*{spelling}"):
        hf.RegimeHMM(2, **{keyword: 3})


@pytest.mark.parametrize("method", ["fit", "score", "predict", "predict_proba", "decode"])
def test_hmmlearns_lengths_by_name_get_hmmfins_spelling(r, method):
    with pytest.raises(TypeError, match="as a list"):
        getattr(hf.RegimeHMM(2), method)(r, lengths=[len(r)])
