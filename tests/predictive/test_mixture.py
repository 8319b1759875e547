import numpy as np
import pytest
from scipy import integrate, stats

from hmmfin.predictive import Mixture, risk_columns
from hmmfin.predictive.mixture import PathMixture

WEIGHTS, LOCATIONS, SCALES, DF = [0.6, 0.3, 0.1], [0.001, 0.0, -0.01], [0.005, 0.01, 0.03], [np.inf, 7.0, 3.5]
MIXTURE = Mixture(WEIGHTS, LOCATIONS, SCALES, DF)
PARTS = [stats.norm(0.001, 0.005), stats.t(7, 0.0, 0.01), stats.t(3.5, -0.01, 0.03)]


def density(x):
    return sum(weight * part.pdf(x) for weight, part in zip(WEIGHTS, PARTS))


@pytest.mark.parametrize("x", [-0.5, -0.02, 0.0, 0.013])
def test_density_and_distribution_function_equal_scipy(x):
    assert MIXTURE.logpdf(x)[0] == pytest.approx(np.log(density(x)), abs=1e-12)
    assert MIXTURE.cdf(x)[0] == pytest.approx(sum(w * part.cdf(x) for w, part in zip(WEIGHTS, PARTS)), rel=1e-12)


def test_moments_equal_scipy():
    mean = np.dot(WEIGHTS, LOCATIONS)
    square = sum(weight * part.moment(2) for weight, part in zip(WEIGHTS, PARTS))
    assert (MIXTURE.mean()[0], MIXTURE.std()[0]) == pytest.approx((mean, np.sqrt(square - mean**2)))


def test_shortfall_equals_the_integral_and_var_is_not_the_mean_of_quantiles():
    (var,), (shortfall,) = MIXTURE.tail_risk(0.99)
    assert integrate.quad(density, -np.inf, -var)[0] == pytest.approx(0.01)
    assert shortfall == pytest.approx(-integrate.quad(lambda x: x * density(x), -np.inf, -var)[0] / 0.01)
    assert var > -1.5 * sum(weight * part.ppf(0.01) for weight, part in zip(WEIGHTS, PARTS))


@pytest.mark.parametrize("probability", [1e-9, 0.01, 0.3, 0.5, 0.95, 1 - 1e-6])
def test_quantile_inverts_the_distribution_function_row_by_row(probability):
    rng = np.random.default_rng(0)
    shape = (30_000, 4)  # the solver's rarest paths are taken by about one row in ten thousand
    weights, df = rng.dirichlet(np.full(4, 0.3), shape[0]), rng.choice([2.1, 5, np.inf], shape)
    mixture = Mixture(weights, rng.normal(0, 10, shape), rng.lognormal(0, 2, shape), df)
    quantiles = mixture.quantile(probability)
    assert mixture.cdf(quantiles) == pytest.approx(probability, rel=1e-8)
    assert np.array_equal(mixture[:3].quantile(probability), quantiles[:3])


@pytest.mark.parametrize("probability", [0.01, 0.05, 0.5])
def test_quantiles_are_found_between_narrow_modes_that_lie_far_apart(probability):
    rng, shape = np.random.default_rng(0), (20_000, 4)
    weights, locations = rng.dirichlet([0.3] * 4, shape[0]), rng.normal(0, 3, shape)
    scales, df = np.exp(-rng.uniform(0, 5, shape)), [2.1, 5, 30, np.inf]
    found = Mixture(weights, locations, scales, df).quantile(probability)
    reached = (weights * stats.t.cdf(found[:, None], df, locations, scales)).sum(axis=1)
    np.testing.assert_allclose(reached, probability, rtol=1e-4)


def test_a_far_outlier_has_a_finite_score():
    assert Mixture([1.0, 0.0], 0, 0.001).logpdf(-0.5)[0] == pytest.approx(stats.norm(0, 0.001).logpdf(-0.5))


@pytest.mark.parametrize("level", [99, 0.01, 1])
def test_a_level_that_is_no_confidence_is_refused(level):
    with pytest.raises(ValueError, match="confidence"):
        MIXTURE.tail_risk(level)


def test_tables_of_paths_equal_the_exact_functions():
    rng, df = np.random.default_rng(0), np.array([2.5, 6.0, np.inf])
    shape = 3, 1024
    locations, scales, states = rng.normal(0, 2, shape), rng.lognormal(0, 0.5, shape), rng.integers(3, size=shape)
    paths, exact = PathMixture(locations, scales, states, df), Mixture(1 / 1024, locations, scales, df[states])
    for x in (-1e4, -9.0, 0.3, 40.0):
        assert paths.logpdf(x) == pytest.approx(exact.logpdf(x), abs=1e-3)
    assert np.array(paths.tail_risks([0.9, 0.999])) == pytest.approx(np.array(exact.tail_risks([0.9, 0.999])), rel=1e-4)
    assert paths.quantile(0.99) == pytest.approx(exact.quantile(0.99), rel=1e-4)
    assert (paths.cdf(-np.inf).max(), paths.cdf(np.inf).min()) == pytest.approx((0, 1))


def test_risk_columns_are_named_for_their_levels():
    assert list(risk_columns(MIXTURE)) == ["var_99", "var_95", "es_99", "es_95", "var_975", "es_975"]
    found = risk_columns(MIXTURE, [0.999, 0.9])
    assert list(found) == ["var_999", "es_999", "var_90", "es_90"]
    assert MIXTURE.cdf(-found["var_90"]) == pytest.approx(0.1)
