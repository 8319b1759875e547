import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hmmlearn.base import BaseHMM
from numpy.testing import assert_allclose, assert_array_equal

import hmmfin as hf
from hmmfin.search import refitting
from hmmfin.search.criteria import choose
from tests.simulation import simulate

THREE = simulate("three", 1500)[0]


@pytest.fixture
def hmmlearn_fits(monkeypatch):
    fits, fit = [], BaseHMM.fit
    monkeypatch.setattr(BaseHMM, "fit", lambda self, *rows: fits.append(fit(self, *rows)))
    return fits


def test_hmmlearn_converges_the_chosen_model_once_and_the_gains_add_up(hmmlearn_fits):
    model = hf.RegimeHMM(max_states=4, tol=1e-7).fit(THREE)
    (learner,), history = hmmlearn_fits, model.history_.query("n_states == 3")["best"]
    assert learner.n_components == model.n_states_ == 3
    assert model.gains_["hmmlearn"] == pytest.approx(max(learner.monitor_.history) - learner.monitor_.history[0])
    assert model.gains_["hmmlearn"] > 1e-5
    assert history.iloc[0] + model.gains_.sum() == pytest.approx(model.selection_.loc[3, "log_likelihood"], abs=1e-6)


def test_a_refit_reaches_the_same_model_without_hmmlearn_in_its_own_thread_alone(hmmlearn_fits):
    with refitting():
        refit = hf.RegimeHMM(3).fit(THREE)
        assert not hmmlearn_fits
        with ThreadPoolExecutor(1) as pool:
            plain = pool.submit(hf.RegimeHMM(3).fit, THREE).result()
    assert len(hmmlearn_fits) == 1
    assert refit.gains_["hmmlearn"] == 0
    assert_allclose(refit.transmat_, plain.transmat_, atol=1e-7)


def test_fits_in_threads_agree_and_never_touch_the_global_generators(monkeypatch):
    for name in ("seed", "setstate", "random", "choice"):
        monkeypatch.setattr(random, name, pytest.fail)
    search = hf.GeneticSearch.preset("kwong2001", budget=300)
    models = [hf.RegimeHMM(2, search=one) for one in (None, search) * 2]
    with ThreadPoolExecutor(4) as pool:
        fits = list(pool.map(lambda model: model.fit(THREE).transmat_, models))
    assert_array_equal(fits[:2], fits[2:])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", ["two", "three", "apart"])
def test_ruling_counts_out_early_changes_no_choice(name, seed):
    X = simulate(name, 700, seed, dof=5)[0]
    table = hf.RegimeHMM(max_states=4, criterion="oehs-plain").fit(X).selection_.to_dict("index")
    for criterion in ("oehs", "bic"):
        assert hf.RegimeHMM(max_states=4, criterion=criterion).fit(X).n_states_ == choose(table, criterion)


@pytest.mark.parametrize(("name", "count", "skips"), [("noise", 1, False), ("two", 2, False), ("rugged", 6, True)])
def test_a_quick_fit_skips_only_counts_that_could_not_win(name, count, skips):
    X = simulate(name, 2000)[0]
    settings = {"emission": "gaussian", "criterion": "bic", "tol": 0.5}
    table = hf.RegimeHMM(max_states=6, **settings).fit(X).selection_
    alone = {n: hf.RegimeHMM(n, **settings).fit(X).selection_.loc[n, "bic"] for n in range(1, 7)}
    assert table["chosen"].idxmax() == min(alone, key=alone.get) == count
    assert table.index.is_monotonic_increasing
    assert (len(table) < 6) == skips


def test_the_kgo_criterion_is_the_papers_method():
    rng, states = np.random.default_rng(0), simulate("two", 1000)[1]
    centres = np.array([[(0, 0), (9, 9)], [(9, 0), (0, 9)]])[states, rng.integers(2, size=1000)]
    model = hf.RegimeHMM(max_states=3, criterion="kgo").fit(centres + rng.normal(size=(1000, 2)))
    assert model.kgo_clusters_ == 4
    assert model.weights_.shape == (model.selection_["oehs"].idxmin(), 4) == (2, 4)
    assert_allclose(np.sort(model.weights_), [[0, 0, 0.5, 0.5]] * 2, atol=0.06)
    assert model.gains_["evolution"] == 0


def test_a_warm_start_continues_only_a_fit_of_the_same_model():
    model = hf.RegimeHMM(max_states=3, warm_start=True).fit(THREE)
    assert len(model.set_params(tol=0.01).fit(THREE).selection_) == 1
    assert len(model.set_params(criterion="bic").fit(THREE).selection_) == 3
    assert len(model.set_params(warm_start=False).fit(THREE).selection_) == 3
