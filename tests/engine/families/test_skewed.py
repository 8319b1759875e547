"""The skewed Student-t against its textbook density, built from SciPy's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize, stats

from hmmfin.engine import Population, Problem, Sequences, baum_welch
from hmmfin.engine.families import SkewedStudent
from hmmfin.predictive import Mixture

FAMILY = SkewedStudent("full", 1e-6 * np.eye(1))


def density(x, location, cov, skew, dof):
    scale = np.sqrt(cov * (1 + skew**2))
    z = (x - location) / scale
    return 2 / scale * stats.t.pdf(z, dof) * stats.t.cdf(skew * z * np.sqrt((dof + 1) / (dof + z * z)), dof + 1)


def one_state(location, cov, skew, dof):
    mean, cov = np.reshape(location, (1, 1, 1, 1)), np.reshape(cov, (1, 1, 1, 1))
    return Population.single(start=[1.0], trans=[[1.0]], mean=mean, cov=cov, skew=[skew], dof=dof)


@pytest.mark.parametrize("dof", [2.5, 5, 30, 500])
@pytest.mark.parametrize("skew", [-8, -2, -0.4, 0, 1])
def test_the_density_the_moments_and_the_forecast_mixture(skew, dof):
    shape = 0.3, 0.7, skew, dof
    model, x = one_state(*shape), np.linspace(-4, 1, 9)
    assert_allclose(Problem(FAMILY, Sequences.single(x)).log_densities(model)[:, 0], np.log(density(x, *shape)))

    def integral(power, high=np.inf):
        return integrate.quad(lambda x: x**power * density(x, *shape), -np.inf, high)[0]

    mean, variance = (one.item() for one in FAMILY.moments(model))
    assert_allclose([mean, variance], [integral(1), integral(2) - integral(1) ** 2], rtol=1e-5)
    parts = FAMILY.components(model)
    mixture = Mixture(parts.weights, parts.mean.ravel(), parts.scale.ravel() ** 0.5, parts.dof)
    assert mixture.std()[0] == pytest.approx(variance**0.5, rel=1e-3)
    for level in (0.95, 0.999):
        loss, shortfall = (one[0] for one in mixture.tail_risk(level))
        assert integral(0, -loss) == pytest.approx(1 - level, rel=5e-3)
        assert shortfall == pytest.approx(-integral(1, -loss) / (1 - level), rel=5e-3)


def test_samples_follow_the_density():
    values = FAMILY.sample(one_state(0.3, 0.7, -2, 5), np.zeros(50_000, dtype=int), np.random.default_rng(0))[0]
    for x in (-6, -2, 0, 1):
        assert (values < x).mean() == pytest.approx(integrate.quad(density, -np.inf, x, (0.3, 0.7, -2, 5))[0], abs=5e-3)


def test_em_reaches_the_optimum_that_scipy_finds():
    x = FAMILY.sample(one_state(0.3, 0.7, -1, 5), np.zeros(2000, dtype=int), np.random.default_rng(0))[0][:, 0]
    climb = baum_welch(Problem(FAMILY, Sequences.single(x)), one_state(0, 1, 0, 8), 300, 1e-6)
    best = optimize.minimize(lambda at: -np.log(density(x, *at)).sum(), [0.3, 0.7, -1, 5], method="Nelder-Mead")
    assert climb.objective[0] == pytest.approx(-best.fun, abs=1e-3)


def test_the_gradient_equals_finite_differences(random_case):
    rng, (_, models, values) = np.random.default_rng(0), random_case("student", 1, 2, 60, columns=1, regressors=2)
    values[7] = np.nan
    data = Sequences(values, np.array([0, 25, 60]), rng.normal(size=(60, 2)))
    problem, model = Problem(SkewedStudent("full", 1e-6 * np.eye(1), 2), data), models.replace(skew=np.c_[-1.5, 0.6])
    steps = 1e-5 * np.eye(model.values.size)
    up, down = (problem.objective(Population(model.values + sign * steps, model.layout)) for sign in (1, -1))
    assert_allclose(Population.of(**problem.gradient(model)).values[0], (up - down) / 2e-5, rtol=1e-4, atol=1e-5)
    assert_allclose(problem.gradient(model, by_sequence=True)["skew"].sum(0), problem.gradient(model)["skew"][0])
