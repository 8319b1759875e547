"""Inference against a sum over every path of states, with densities from SciPy."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special, stats

from hmmfin.engine import Population, Problem, Sequences
from hmmfin.engine.families import Gaussian

KINDS = ["gaussian", "student", "mixture", "categorical", "poisson"]
LEFT_RIGHT = np.triu(np.ones((3, 3), dtype=bool))


def log_density(kind, model, state, row, regressors):
    seen = ~np.isnan(row)
    if not seen.any():
        return 0.0
    if kind == "categorical":
        return np.log(model.symbols[0, state, int(row[0])])
    if kind == "poisson":
        return stats.poisson.logpmf(row, model.rate[0, state])[seen].sum()
    means = (np.append(1, regressors) @ model.mean[0, state])[:, seen]
    covs = model.cov[0, state][:, seen][:, :, seen]
    if kind == "student":
        return stats.multivariate_t.logpdf(row[seen], means[0], covs[0], model.dof[0])
    terms = [stats.multivariate_normal.logpdf(row[seen], mean, cov) for mean, cov in zip(means, covs)]
    return special.logsumexp(terms, b=model.weight[0, state] if kind == "mixture" else None)


def enumerate_paths(kind, model, data, rows):
    """Every path over the first `rows` rows, and the log of its joint probability with them."""
    n, steps = model.n_states, np.arange(rows)
    regressors = np.empty((rows, 0)) if data.regressors is None else data.regressors
    density = np.array([[log_density(kind, model, j, data.values[t], regressors[t]) for j in range(n)] for t in steps])
    paths = np.array(list(itertools.product(range(n), repeat=rows)))
    with np.errstate(divide="ignore"):
        moves = np.log(model.trans).repeat(rows, axis=0)
        if "slope" in model.layout:
            moves = special.log_softmax(moves + np.einsum("ijk,tk->tij", model.slope[0], data.inputs[:rows]), axis=2)
        chain = np.log(model.start[0])[paths[:, 0]] + moves[steps[1:], paths[:, :-1], paths[:, 1:]].sum(1)
    return paths, chain + density[steps, paths].sum(1)


def check_against_enumeration(kind, family, models, data):
    problem, rows = Problem(family, data), len(data.values)
    wanted = [special.logsumexp(enumerate_paths(kind, models[k], data, rows)[1]) for k in range(len(models))]
    assert_allclose(problem.log_likelihood(models)[:, 0], wanted, rtol=1e-11, atol=1e-11)

    def marginal(upto, row):
        paths, joint = enumerate_paths(kind, models[0], data, upto)
        return np.bincount(paths[:, row], special.softmax(joint), models.n_states)

    assert_allclose(problem.filtered(models[0]), [marginal(t + 1, t) for t in range(rows)], atol=1e-9)
    assert_allclose(problem.smoothed(models[0]), [marginal(rows, t) for t in range(rows)], atol=1e-9)
    paths, joint = enumerate_paths(kind, models[0], data, rows)
    path, best = problem.viterbi(models[0])
    assert_allclose([best[0], joint[(paths == path).all(1)][0]], joint.max(), rtol=1e-11, atol=1e-11)


@pytest.mark.parametrize("kind", KINDS)
@given(
    seed=st.integers(0, 10**6), rows=st.integers(1, 4), masked=st.booleans(), driven=st.booleans(), gaps=st.booleans()
)
def test_inference_equals_enumeration(random_case, kind, seed, rows, masked, driven, gaps):
    rng, regressors = np.random.default_rng(seed), seed % 2 * (kind in KINDS[:3])
    family, models, values = random_case(
        kind, seed, 3, rows, 2, regressors=regressors, mask=LEFT_RIGHT if masked else None
    )
    values[rng.random(values.shape) < 0.3 * gaps] = np.nan
    if driven:
        models = models.replace(slope=rng.normal(size=(2, 3, 3, 2)))
    extras = {"regressors": rng.normal(size=(rows, 1)) if regressors else None}
    data = Sequences.single(values, inputs=rng.normal(size=(rows, 2)) if driven else None, **extras)
    check_against_enumeration(kind, family, models, data)


def unit_gaussians(means, start, trans):
    shape = len(means), 1, 1, 1
    return Population.single(start=start, trans=trans, mean=np.reshape(means, shape), cov=np.ones(shape))


@pytest.mark.parametrize(
    "values",
    [
        pytest.param([100.0, 0, 50, 100], id="the outlier fits a state that is not yet reachable"),
        pytest.param([0.0, 50, 0, 0, 0], id="a state written off by an outlier wins later"),
        pytest.param([0.0, -1e4, 0, 1e4], id="no state fits"),
    ],
)
def test_forbidden_moves_are_exact(values):
    model = unit_gaussians([0, 50, 100], [1, 0, 0], [[0.9, 0.1, 0], [0, 0.9, 0.1], [0, 0, 1]])
    family = Gaussian("full", 1e-6 * np.eye(1))
    check_against_enumeration("gaussian", family, Population.join([model, model]), Sequences.single(np.array(values)))


def test_the_rarest_moves_at_every_row_do_not_underflow():
    model = unit_gaussians([0, 100], [0.5, 0.5], [[1 - 1e-12, 1e-12], [1e-12, 1 - 1e-12]])
    problem = Problem(Gaussian("full", 1e-6 * np.eye(1)), Sequences.single(np.tile([0.0, 100], 100)))
    wanted = np.log(0.5) + 199 * np.log(1e-12) + 200 * stats.norm.logpdf(0)
    assert_allclose(problem.log_likelihood(model), wanted, rtol=1e-12)
    assert_allclose(problem.smoothed(model), np.tile(np.eye(2), (100, 1)), atol=1e-12)


def test_an_impossible_sequence_scores_minus_infinity(random_case):
    family, model, _ = random_case("categorical", 0)
    model.symbols[0] = [0.5, 0.5, 0]
    data = Sequences(np.array([[0.0], [2], [1], [0]]), np.array([0, 2, 4]))
    assert_allclose(Problem(family, data).log_likelihood(model), [[-np.inf, np.log(0.25)]])


@pytest.mark.parametrize("kind", KINDS)
def test_a_long_history_gets_the_same_answers_by_stretches(random_case, kind, monkeypatch):
    monkeypatch.setattr("hmmfin.engine.problem._STRETCH", 16)
    rng, regressors = np.random.default_rng(0), int(kind in KINDS[:3])
    family, model, values = random_case(kind, 0, 3, rows=81, regressors=regressors)
    values[20:40][rng.random(values[20:40].shape) < 0.4] = np.nan
    data = Sequences(values, np.array([0, 25, 81]), rng.normal(size=(81, 1)) if regressors else None)
    whole, by_stretches = Problem(family, data), Problem(family, data, {model: None})
    for name in ("log_likelihood", "filtered", "smoothed", "log_densities"):
        assert_allclose(getattr(by_stretches, name)(model), getattr(whole, name)(model), rtol=1e-12, atol=1e-14)
    assert_allclose(np.concatenate(by_stretches.viterbi(model)), np.concatenate(whole.viterbi(model)), rtol=1e-12)
    assert "design" not in vars(by_stretches)
