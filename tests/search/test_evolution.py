import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import hmmfin as hf
from hmmfin.engine import Problem, Sequences
from hmmfin.engine.families import GaussianMixture
from hmmfin.engine.transitions import Chain
from hmmfin.search import operators, refitting
from hmmfin.search.space import Space
from hmmfin.search.starts import Starts
from hmmfin.search.topology import Topology
from tests.simulation import simulate

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
CYCLE = np.eye(3, dtype=bool) | np.roll(np.eye(3, dtype=bool), 1, axis=1)
PRESETS = ["kwong2001", "figielska2008", "hybrid"]


def likelihood(model):
    return model.selection_.loc[model.n_states_, "log_likelihood"]


@given(seed=st.integers(0, 10**6), topology=st.sampled_from([Topology(), Topology(True), Topology(mask=CYCLE)]))
def test_every_child_is_a_valid_model_within_the_mask(seed, topology):
    rng = np.random.default_rng(seed)
    problem = Problem(GaussianMixture("full", 0.01 * np.eye(2)), Sequences.single(rng.normal(size=(200, 2))))
    space = Space(problem, topology, rng)
    first, second = space.evaluate([Starts(space).draw(2, 3, 2)])
    children = {
        (3, 2): [
            operators.relocate_state(space, first),
            operators.relocate_component(space, first.model),
            operators.exchange_states(first.model, second.model, rng),
            operators.multiply_genes(first.model, 1.0, 1.0, rng),
        ],
        (3, 3): [operators.split_component(space, first.model)],
        (3, 1): [operators.drop_component(space, first.model)],
    }
    if topology.mask is None:
        children |= {(4, 2): [operators.split_state(space, first)], (2, 2): [operators.drop_state(space, first)]}
    for shape, models in children.items():
        for child in map(space.repaired, models):
            assert child.weight.shape[1:] == shape
            assert_array_equal(child.trans[0] > 0, topology.moves(shape[0]))
            assert_array_equal(child.start[0] > 0, topology.starts(shape[0]))
            for probabilities in (child.start, child.trans, child.weight):
                assert_allclose(probabilities.sum(-1), 1)
            assert np.linalg.eigvalsh(child.cov).min() > 0.01 - 1e-9


@pytest.mark.parametrize(
    "search", [hf.GeneticSearch(), hf.Restarts(400), *(hf.GeneticSearch.preset(name, budget=600) for name in PRESETS)]
)
def test_every_search_solves_an_easy_problem_and_never_falls_back(search):
    X, _ = simulate("three", 1000)
    model = hf.RegimeHMM(3, emission="gaussian", search=search).fit(X)
    assert likelihood(model) > likelihood(hf.RegimeHMM(3, emission="gaussian", search=hf.Restarts()).fit(X)) - 0.1
    assert len(model.history_) > 1
    assert model.history_["best"].is_monotonic_increasing
    assert model.history_["best"].iloc[-1] <= likelihood(model) + 1e-6


@pytest.mark.parametrize("search", [hf.GeneticSearch(), hf.GeneticSearch.preset("hybrid", budget=1000)])
def test_evolution_finds_six_unevenly_spaced_means(search):
    found = 0
    for seed in range(4):
        model = hf.RegimeHMM(6, emission="gaussian", search=search).fit(simulate("rugged", 1000, seed)[0])
        found += np.allclose(np.sort(model.means_[:, 0]), [-9, -6, -3, 3, 6, 20], atol=0.5)
    assert found >= (4 if search.structural_rate else 3)


@pytest.mark.filterwarnings("ignore::hmmfin.DataWarning")
@given(budget=st.integers(2, 300), kind=st.sampled_from(["default", "restarts", *PRESETS]), auto=st.booleans())
def test_the_budget_caps_the_passes(budget, kind, auto):
    searches = {"default": hf.GeneticSearch(budget), "restarts": hf.Restarts(budget)}
    search = searches.get(kind) or hf.GeneticSearch.preset(kind, budget=budget)
    model = hf.RegimeHMM("auto" if auto else 3, max_states=2, search=search).fit(simulate("two", 300)[0])
    assert 0 < model.n_passes_ <= budget * len(model.selection_)


def test_the_passes_reported_are_the_passes_made(monkeypatch):
    counted, maximise = [], Chain.maximise
    monkeypatch.setattr(Chain, "maximise", lambda *given: (counted.append(len(given[1])), maximise(*given)))
    with refitting():
        model = hf.RegimeHMM(2).fit(simulate("two", 500)[0])
    assert model.n_passes_ == sum(counted)


def test_counts_evolve_in_one_run():
    X, _ = simulate("three", 2000)
    search = hf.GeneticSearch(state_count_rate=0.3, component_count_rate=0.2)
    model = hf.RegimeHMM(max_states=4, emission="mixture", search=search).fit(X)
    assert model.weights_.shape == (3, 1)
    assert model.history_["generation"].is_unique
    unpenalised = hf.RegimeHMM(max_states=4, search=hf.GeneticSearch(state_count_rate=0.3, penalise=False)).fit(X)
    assert unpenalised.history_["n_states"].iloc[-1] == 4


def test_left_right_and_masked_models_through_the_whole_pipeline():
    rng = np.random.default_rng(0)
    episodes = [np.repeat([4.0, -4, 0], rng.integers(8, 16, 3)) for _ in range(20)]
    episodes = [episode + rng.normal(size=len(episode)) for episode in episodes]
    model = hf.RegimeHMM(max_states=4, topology="left-right").fit(episodes)
    assert_allclose(model.means_[:, 0], [4, -4, 0], atol=0.3)
    assert model.startprob_.tolist() == [1, 0, 0]
    assert not np.tril(model.transmat_, -1).any()
    assert model.selection_.loc[3, "n_parameters"] == 3 + 7
    cyclic = hf.RegimeHMM(topology=CYCLE).fit(np.concatenate(episodes))
    assert_array_equal(cyclic.transmat_ > 0, CYCLE)
    assert_allclose(np.roll(cyclic.means_[:, 0], -cyclic.means_.argmax()), [4, -4, 0], atol=0.3)


@pytest.mark.parametrize(
    "settings", [{"budget": 1}, {"selection": "rank"}, {"mutation_rate": (0.1, 2)}, {"population_size": 0}], ids=str
)
def test_a_bad_setting_is_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        hf.RegimeHMM(2, search=hf.GeneticSearch(**settings)).fit(simulate("two", 300)[0])


def test_numpys_integers_are_counts_but_negative_ones_are_not():
    X = simulate("two", 300)[0]
    wide, plain = (hf.RegimeHMM(2, search=hf.GeneticSearch(population_size=size)).fit(X) for size in (np.int64(8), 8))
    assert_array_equal(wide.transmat_, plain.transmat_)
    with pytest.raises(ValueError, match="max_passes"):
        hf.RegimeHMM(2, search=hf.Restarts(max_passes=-5)).fit(X)
