"""However a pass is arranged in memory, lanes, blocks and threads, its results are the same."""

from dataclasses import replace

import numpy as np
import pytest
from hmmlearn.hmm import GaussianHMM
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from hmmfin.engine import Problem, Sequences, baum_welch, script, threads
from hmmfin.engine.families import SkewedStudent
from hmmfin.engine.families.restrictions import Restrictions

KINDS = ["gaussian", "student", "skewed", "mixture", "categorical", "poisson"]
CHAINS = ["plain", "one state", "masked", "driven", "masked and driven", "halves", "weights", "groups"]
CASES = [(kind, chain) for kind in KINDS for chain in CHAINS] + [("student", "mean-adjusted")]
BOUNDS = np.array([0, 37, 38, 40, 90])


def case(random_case, kind, chain, count=7):
    rng, columns = np.random.default_rng(0), 1 if kind == "skewed" or chain == "mean-adjusted" else 2
    n_states, lags = 1 if chain == "one state" else 3, int(chain == "mean-adjusted")
    settings = {"regressors": lags, "mask": np.tri(3, dtype=bool).T if "masked" in chain else None}
    family, models, values = random_case(kind.replace("skewed", "student"), 0, n_states, 90, count, columns, **settings)
    values[rng.random(values.shape) < 0.1] = np.nan
    data = Sequences(values, BOUNDS)
    if kind == "skewed":
        family, models = SkewedStudent("full", family.floor), models.replace(skew=rng.normal(size=models.start.shape))
    if kind == "categorical":
        family = replace(family, pseudo_count=0.5)
    if "driven" in chain:
        data = replace(data, inputs=rng.normal(size=(90, 1)))
        models = models.replace(slope=rng.normal(size=(count, 3, 3, 1)))
    if chain == "halves":
        models = models.replace(half=np.arange(count) % 2)
    if chain in ("weights", "groups"):
        data = replace(data, **{chain: np.array([2, 1, 1, 0])})
    if lags:
        family = replace(family, restrictions=Restrictions((False, False), (0.0,), 1))
        data = replace(data, regressors=np.roll(values, 1, 0))
    return Problem(family, data), models


def numbers(step):
    objective, successors, occupancy = step
    return np.column_stack([objective, successors.values, occupancy])


@pytest.mark.parametrize(("kind", "chain"), CASES)
def test_a_repeated_script_equals_a_fresh_step(random_case, kind, chain, monkeypatch):
    monkeypatch.setattr("hmmfin.engine.blocks._BLOCK_CELLS", 1)
    monkeypatch.setattr("hmmfin.engine.blocks._WORTH_A_THREAD", 1)
    (problem, models), calls = case(random_case, kind, chain), script.Script()
    with threads(2):
        step = problem.step(models, calls)
    for values in (step[1].values.copy(), models.values.copy()):
        models.values[...] = values
        with threads(1):
            wanted = numbers(problem.step(models.copy()))
        assert not np.allclose(numbers(step), wanted)
        calls.again()
        assert_array_equal(numbers(step), wanted)


@pytest.mark.parametrize(("kind", "chain"), CASES)
def test_what_memory_held_before_changes_nothing(random_case, kind, chain, monkeypatch):
    def answers(filling):
        def allocate(shape, dtype=float):
            return np.full(shape, filling if dtype is float else 0, dtype)

        monkeypatch.setattr(script._lasting, "by_worker", {})
        monkeypatch.setattr(np, "empty", allocate)
        problem, models = case(random_case, kind, chain)
        found = numbers(problem.step(models)), problem.filtered(models[0]), problem.smoothed(models[0])
        return np.concatenate([part.ravel() for part in (*found, *problem.viterbi(models[0]))])

    problem, models = case(random_case, kind, chain)
    problem.step(models), problem.smoothed(models[0]), problem.viterbi(models[0])  # numba compiles with the real NumPy
    wanted = answers(0.0)
    assert np.isfinite(wanted).all()
    for filling in (np.nan, -np.inf, 1e300):
        assert_array_equal(answers(filling), wanted)


@pytest.mark.parametrize("chain", ["plain", "masked", "driven"])
@pytest.mark.parametrize("kind", ["gaussian", "student", "mixture"])
def test_a_model_climbs_alone_as_it_does_among_others(random_case, kind, chain):
    problem, models = case(random_case, kind, chain)
    together = baum_welch(problem, models, 7)
    for chosen in ([5], [6, 1], [0, 2, 3, 4, 5]):
        apart = baum_welch(Problem(problem.family, problem.data), models[chosen], 7)
        assert_array_equal(apart.models.values, together.models.values[chosen])


@given(
    lengths=st.lists(st.integers(1, 40), min_size=1, max_size=4), count=st.sampled_from([1, 5]), masked=st.booleans()
)
def test_folding_any_lengths_gives_hmmlearns_statistics(random_case, lengths, count, masked):
    mask = np.tri(3, dtype=bool).T if masked else None
    family, models, values = random_case("gaussian", sum(lengths), 3, sum(lengths), count, mask=mask)
    problem, model = Problem(family, Sequences(values, np.cumsum([0, *lengths]))), models[-1]
    peer = GaussianHMM(3, covariance_type="full")
    peer.n_features, peer.startprob_, peer.transmat_ = 2, model.start[0], model.trans[0]
    peer.means_, peer.covars_ = model.mean[0, :, 0, 0], model.cov[0, :, 0]
    wanted, loglik = peer._do_estep(values, lengths)
    stats = problem.statistics(models)
    assert_allclose(stats["objective"][-1], loglik, rtol=1e-11)
    assert_allclose(stats["first"][-1], wanted["start"], atol=1e-10)
    assert_allclose(stats["flows"][-1] * model.trans[0], wanted["trans"], atol=1e-9)
    assert_allclose(problem.smoothed(model), peer.predict_proba(values, lengths), atol=1e-10)


@pytest.mark.parametrize("chain", ["plain", "masked", "driven"])
def test_later_rows_change_no_bit_of_a_filtered_probability(random_case, chain):
    problem, models = case(random_case, "student", chain)
    values, inputs = problem.data.values, problem.data.inputs

    def filtered(rows):
        data = Sequences.single(values[:rows], inputs=None if inputs is None else inputs[:rows])
        return Problem(problem.family, data).filtered(models[0])

    whole = filtered(90)
    for rows in range(1, 90):
        assert_array_equal(filtered(rows), whole[:rows])


@pytest.mark.parametrize("kind", KINDS)
def test_occupancy_counts_the_observed_rows_that_each_state_holds(random_case, kind):
    problem, models = case(random_case, kind, "plain")
    observed = ~np.isnan(problem.data.values).all(1)
    assert_allclose(problem.step(models)[2][0], problem.smoothed(models[0])[observed].sum(0))


def test_a_posterior_too_large_for_lasting_memory_is_still_the_callers_own(random_case, monkeypatch):
    problem, models = case(random_case, "gaussian", "plain")
    wanted = problem.smoothed(models[0])
    monkeypatch.setattr(script._lasting, "by_worker", {})
    monkeypatch.setattr(script, "_SMALL_CELLS", 0)
    monkeypatch.setattr(script, "_LASTING_CELLS", 0)
    found, _ = problem.smoothed(models[0]), problem.smoothed(models[1])
    assert_array_equal(found, wanted)
    assert script._lasting.by_worker == {0: {}}
