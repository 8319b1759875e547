"""EM against hmmlearn's stock classes, worked values and its own guarantees."""

from dataclasses import replace

import numpy as np
import pytest
from hmmlearn import hmm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from hmmfin.engine import Population, Problem, Sequences, baum_welch, threads
from hmmfin.engine.families import GaussianMixture
from hmmfin.engine.refinement import refine

KINDS = ["gaussian", "student", "mixture", "categorical", "poisson"]
COVARIANCES = ["full", "diag", "tied", "spherical"]
BOUNDS = np.array([0, 130, 131, 300])


def stock(kind, model, covariance):
    options = {"n_iter": 5, "tol": -np.inf, "init_params": ""}
    if kind == "categorical":
        learner = hmm.CategoricalHMM(3, n_features=3, **options)
        learner.emissionprob_ = model.symbols[0]
    elif kind == "poisson":
        learner = hmm.PoissonHMM(3, **options)
        learner.lambdas_ = model.rate[0]
    else:
        learner, cov = hmm.GaussianHMM(3, covariance, covars_prior=0, **options), model.cov[0, :, 0]
        learner.means_ = model.mean[0, :, 0, 0]
        learner.covars_ = {"full": cov, "diag": cov.diagonal(0, 1, 2), "tied": cov[0], "spherical": cov[:, 0, 0]}[
            covariance
        ]
    learner.startprob_, learner.transmat_ = model.start[0], model.trans[0]
    return learner


@pytest.mark.parametrize("mask", [None, np.triu(np.ones((3, 3), dtype=bool))], ids=["ergodic", "left-right"])
@pytest.mark.parametrize(
    ("kind", "covariance"), [*(("gaussian", c) for c in COVARIANCES), ("categorical", None), ("poisson", None)]
)
def test_steps_equal_hmmlearns(random_case, kind, covariance, mask):
    family, models, values = random_case(kind, 1, 3, 300, 5, covariance=covariance, mask=mask)
    learner = stock(kind, models[4], covariance)
    learner.fit(values if kind == "gaussian" else values.astype(int), np.diff(BOUNDS))
    problem = Problem(family, Sequences(values, BOUNDS))
    for wanted in learner.monitor_.history:
        objective, models, _ = problem.step(models)
        assert objective[4] == pytest.approx(wanted, abs=1e-8)
    assert_allclose(models.start[4], learner.startprob_, atol=1e-8)
    assert_allclose(models.trans[4], learner.transmat_, atol=1e-8)
    if kind == "gaussian":
        assert_allclose(models.mean[4, :, 0, 0], learner.means_, atol=1e-8)
        # After a spherical fit hmmlearn repeats each matrix once for every column.
        assert_allclose(models.cov[4, :, 0], learner.covars_[:: 2 if covariance == "spherical" else 1], atol=1e-8)


@pytest.mark.parametrize("covariance", ["full", "diag", "tied"])
def test_a_mixture_optimum_is_one_for_hmmlearn_too(random_case, covariance):
    family, model, _ = random_case("mixture", 3, covariance=covariance)
    model.mean[...] *= 4
    values = family.sample(model, np.arange(600) // 20 % 2, np.random.default_rng(0))[0]
    climb = baum_welch(Problem(family, Sequences.single(values)), model, 3000, 1e-10)
    best, cov = climb.models, climb.models.cov[0]
    learner = hmm.GMMHMM(2, 2, covariance_type=covariance, n_iter=1, init_params="", random_state=0)
    learner.startprob_, learner.transmat_, learner.weights_ = best.start[0], best.trans[0], best.weight[0]
    learner.means_ = best.mean[0, :, :, 0]
    learner.covars_ = {"full": cov, "diag": cov.diagonal(0, 2, 3), "tied": cov[:, 0]}[covariance]
    assert learner.score(values) == pytest.approx(climb.objective[0], abs=1e-8)
    assert learner.fit(values).score(values) == pytest.approx(climb.objective[0], abs=1e-6)


def varied_problem(random_case, kind, seed, driven=False, count=3, **weighting):
    rng, regressors = np.random.default_rng(seed), seed % 2 * (kind in KINDS[:3])
    family, models, values = random_case(kind, seed, 2, 300, count, 2, COVARIANCES[seed // 2 % 4], regressors)
    values[rng.random(values.shape) < 0.1 * (seed % 3)] = np.nan
    data = Sequences(values, BOUNDS, rng.normal(size=(300, 1)) if regressors else None, **weighting)
    if driven:
        data = replace(data, inputs=rng.normal(size=(300, 2)))
        models = models.replace(slope=rng.normal(0, 0.3, (count, 2, 2, 2)) * (1 - np.eye(2))[..., None])
    return Problem(replace(family, pseudo_count=0.5) if kind == "categorical" else family, data), models


WEIGHTINGS = [{}, {"weights": np.array([0.5, 1, 3])}, {"groups": np.array([0, 1, 0])}]


@pytest.mark.parametrize("kind", KINDS)
@given(seed=st.integers(0, 10**6), weighting=st.sampled_from(WEIGHTINGS))
def test_plain_steps_never_lower_the_objective(random_case, kind, seed, weighting):
    problem, models = varied_problem(random_case, kind, seed, **weighting)
    before = problem.objective(models)
    for _ in range(8):
        objective, models, _ = problem.step(models)
        assert (objective >= before - 1e-8).all()
        before = objective


@given(kind=st.sampled_from(KINDS), seed=st.integers(0, 10**6), driven=st.booleans())
def test_more_accelerated_passes_never_lower_the_objective(random_case, kind, seed, driven):
    problem, models = varied_problem(random_case, kind, seed, driven)
    climbs = [baum_welch(problem, models, passes) for passes in (1, 4, 13)]
    assert (np.diff([climb.objective for climb in climbs], axis=0) >= 0).all()
    assert climbs[-1].passes <= 13 * len(models)
    assert_allclose(climbs[-1].objective, problem.objective(climbs[-1].models), rtol=1e-12)


@pytest.mark.parametrize("driven", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_gradient_equals_finite_differences(random_case, kind, driven):
    problem, model = varied_problem(random_case, kind, 1, driven, count=1)
    direction = Population(np.random.default_rng(0).normal(size=model.values.shape), model.layout)
    if "cov" in model.layout:
        direction.cov[...] += direction.cov.mT.copy()
    gradient = problem.gradient(model, by_sequence=True)
    for name in model.layout:
        step = getattr(direction, name)
        ends = [problem.log_likelihood(model.replace(**{name: getattr(model, name) + h * step})) for h in (1e-6, -1e-6)]
        found = (gradient[name] * step).reshape(3, -1).sum(1)
        assert_allclose(found, (ends[0] - ends[1])[0] / 2e-6, rtol=1e-5, atol=1e-5, err_msg=name)
        assert_allclose(gradient[name].sum(0), problem.gradient(model)[name][0], atol=1e-9)


@pytest.mark.parametrize(("kind", "driven"), [("student", False), ("student", True), ("gaussian", True)])
def test_newton_steps_end_at_a_stationary_point(random_case, kind, driven):
    problem, model = varied_problem(random_case, kind, 1, driven, count=1)
    best = baum_welch(problem, model, 2000, 1e-11).models
    gradient = problem.gradient(best)
    assert np.abs(gradient["mean"]).max() < 1e-3
    assert np.abs(gradient["cov"]).max() < 1e-3
    if driven:
        assert_allclose(gradient["slope"][0, [0, 1], [1, 0]], 0.01 * best.slope[0, [0, 1], [1, 0]], atol=1e-3)
    if kind == "student":
        assert abs(gradient["dof"][0]) < 1e-3


@pytest.mark.parametrize("kind", KINDS)
def test_hmmlearns_loop_takes_the_engines_steps(random_case, kind):
    problem, model = varied_problem(random_case, kind, 1, count=1)
    theirs, ours = (method(problem, model, 8, 1e-9) for method in (refine, baum_welch))
    assert theirs.passes == ours.passes == 8
    assert_allclose(theirs.objective, ours.objective, atol=1e-7)
    assert_allclose(theirs.occupancy, ours.occupancy, atol=1e-6)
    assert_allclose(theirs.models.values, ours.models.values, atol=1e-4)


def test_threads_and_neighbours_change_nothing(random_case):
    family, models, values = random_case("student", 0, 3, 3000, 21)
    problem, results = Problem(family, Sequences.single(values)), []
    for count in (1, 2, 3):
        with threads(count):
            results.append(baum_welch(problem, models, 7).models.values)
    assert_array_equal(results[0], results[1])
    assert_array_equal(results[0], results[2])
    assert_allclose(baum_welch(problem, models[[20, 3]], 7).models.values, results[0][[20, 3]], rtol=1e-7)


class TestSeveralSequences:
    family = GaussianMixture("diag", 1e-6 * np.eye(1))
    model = Population.single(
        start=[0.6, 0.4],
        trans=[[0.7, 0.3], [0.2, 0.8]],
        weight=[[0.5, 0.5], [0.3, 0.7]],
        mean=np.reshape([-1.0, 0, 1, 2], (2, 2, 1, 1)),
        cov=np.reshape([1, 0.5, 0.8, 1.5], (2, 2, 1, 1)) ** 2,
    )
    values = np.array([0.1, -0.7, 1.9, 2.4, 0.3, -1.2, 0.2, -0.4])[:, None]

    def stepped(self, **weighting):
        return Problem(self.family, Sequences(self.values, np.array([0, 5, 8]), **weighting)).step(self.model)[1]

    def test_likelihoods(self):
        loglik = Problem(self.family, Sequences(self.values, np.array([0, 5, 8]))).log_likelihood(self.model)
        assert_allclose(loglik, [[-8.052429, -4.116357]], atol=1e-6)

    def test_half_samples(self):
        data = Sequences.single(self.values[:5])
        halves = Problem(self.family, data).log_likelihood(self.model[[0, 0]].replace(half=np.array([0.0, 1.0])))
        assert_allclose(np.ravel(halves), [-4.349135, -3.902173], atol=1e-6)

    @pytest.mark.parametrize(
        ("groups", "start", "staying"),
        [
            (None, 0.923782, [0.702714, 0.812429]),
            ([0, 1], 0.923782, [0.702714, 0.812429]),
            ([0, 0], 0.967791, [0.919572, 0.539953]),
        ],
    )
    def test_one_step(self, groups, start, staying):
        model = self.stepped(groups=groups and np.array(groups))
        assert_allclose([model.start[0, 0], *model.trans[0].diagonal()], [start, *staying], atol=1e-6)

    def test_a_weight_of_two_is_a_second_copy(self):
        twice = Sequences(np.vstack([self.values, self.values[5:]]), np.array([0, 5, 8, 11]))
        wanted = Problem(self.family, twice).step(self.model)[1]
        assert_allclose(self.stepped(weights=np.array([1.0, 2.0])).values, wanted.values, atol=1e-12)


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_of_one_half_steps_as_if_the_other_were_missing(random_case, kind):
    problem, model = varied_problem(random_case, kind, 1, count=1)
    objectives, successors, _ = problem.step(model[[0, 0]].replace(half=np.array([0.0, 1.0])))
    for half in (0, 1):
        values = problem.data.values.copy()
        for sequence in np.split(values, problem.data.bounds[1:-1]):
            sequence[np.flatnonzero(~np.isnan(sequence).all(1))[1 - half :: 2]] = np.nan
        objective, wanted, _ = Problem(problem.family, replace(problem.data, values=values)).step(model)
        assert objectives[half] == pytest.approx(objective[0])
        assert_allclose(successors[half].values, wanted.replace(half=np.array([half])).values, atol=1e-8)
