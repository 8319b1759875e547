"""Hamilton's expanded chain and shared coefficients, against statsmodels and finite differences."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from statsmodels.tsa.regime_switching.markov_autoregression import MarkovAutoregression

from hmmfin.engine import Population, Problem, Sequences
from hmmfin.engine.families.restrictions import Restrictions


def lagged_problem(random_case, kind, shared, memory, n_states=2, columns=1):
    family, models, values = random_case(kind, 3, n_states, 500, 3, columns, regressors=2 * columns)
    restrictions = Restrictions((shared[0], *shared[1:] * columns), (0.4,) * 2 * columns, memory)
    family, lags = replace(family, restrictions=restrictions), np.hstack([np.roll(values, k, 0) for k in (1, 2)])
    lags[:2] = np.nan
    family.repair(models)
    return Problem(family, Sequences.single(values, regressors=lags)), models


@pytest.mark.parametrize("n_states", [2, 3])
def test_inference_equals_statsmodels(random_case, n_states):
    problem, models = lagged_problem(random_case, "gaussian", (False,) * 3, 2, n_states)
    model, terms = models[0], models.mean[0, :, 0, :, 0].T
    # With a switching variance, statsmodels' reshaping mixes up the lags' axes, so the variance is tied here.
    model.cov[...] = 1.3
    peer = MarkovAutoregression(problem.data.values[:, 0], n_states, order=2, switching_ar=True)
    result = peer.smooth(np.concatenate([model.trans[0, :, :-1].T, terms[0], 1.3, terms[1:]], axis=None))
    assert problem.log_likelihood(model)[0, 0] == pytest.approx(result.llf, abs=1e-8)
    assert_allclose(problem.filtered(model)[2:], result.filtered_marginal_probabilities, atol=1e-9)
    assert_allclose(problem.smoothed(model)[2:], result.smoothed_marginal_probabilities, atol=1e-9)
    assert (problem.viterbi(model)[0] == problem.smoothed(model).argmax(1)).mean() > 0.7


@pytest.mark.parametrize("columns", [1, 2])
@pytest.mark.parametrize(
    ("kind", "shared", "memory"),
    [
        ("gaussian", (False, True, True), 2),
        ("student", (False, True, False), 2),
        ("student", (True, False, True), 0),
        ("mixture", (False, True, False), 0),
    ],
)
def test_em_climbs_within_the_restrictions_to_where_the_gradient_vanishes(random_case, kind, shared, memory, columns):
    problem, models = lagged_problem(random_case, kind, shared, memory, columns=columns)
    model, family = models[0], problem.family
    free = np.array([*family.directions(model, family.held(model, np.full((2, 1), 60)))])
    assert len(free) == np.linalg.matrix_rank(free) == family.n_parameters(*model.shape)
    directions = np.vstack([free, *problem.chain.directions(model, np.zeros((2, 2), dtype=bool))])
    up, down = (problem.objective(Population(model.values + h * directions, model.layout)) for h in (1e-6, -1e-6))
    assert_allclose(directions @ Population.of(**problem.gradient(model)).values[0], (up - down) / 2e-6, atol=1e-4)

    objectives = []
    for _ in range(400):
        objective, model, _ = problem.step(model)
        objectives.append(objective[0])
    assert np.diff(objectives).min() > -1e-6
    assert_allclose(family.restrictions.nearest(model.mean), model.mean, atol=1e-9)
    slopes = np.tensordot(family.restrictions.basis(model.mean.shape[1:]), problem.gradient(model)["mean"][0], 4)
    assert np.abs(slopes).max() < 0.02
