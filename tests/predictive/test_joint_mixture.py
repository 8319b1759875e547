import numpy as np
import pytest
from scipy import optimize, stats

from hmmfin.predictive.joint_mixture import JointMixture

RNG = np.random.default_rng(0)
WEIGHTS, DF = np.array([0.8, 0.2]), np.array([np.inf, 6.0])
CENTRE, LOADINGS = np.array([0.001, 0, -0.001]), 0.01 * (np.eye(3) + RNG.uniform(0, 0.6, (3, 3)))
LOCATIONS, SCATTERS = RNG.normal(0, 0.3, (2, 3)), stats.wishart(8, np.eye(3) / 8).rvs(2, RNG)
JOINT = JointMixture(WEIGHTS[None], CENTRE[None], LOADINGS[None], LOCATIONS[None], SCATTERS, DF)
PARTS = [
    stats.multivariate_t(CENTRE + LOADINGS @ location, LOADINGS @ scatter @ LOADINGS.T, df)
    for location, scatter, df in zip(LOCATIONS, SCATTERS, DF)
]
DRAWS = np.vstack([part.rvs(int(weight * 10**6), RNG) for part, weight in zip(PARTS, WEIGHTS)])


def test_the_density_equals_scipys():
    for x in DRAWS[::100_000]:
        assert JOINT.logpdf(x[None]).item() == pytest.approx(np.log(WEIGHTS @ [part.pdf(x) for part in PARTS]))


def test_the_moments_are_those_of_scipys_draws():
    assert JOINT.mean()[0] == pytest.approx(DRAWS.mean(axis=0), abs=5e-5)
    assert JOINT.covariance()[0] == pytest.approx(np.cov(DRAWS.T), abs=2e-6)


@pytest.mark.parametrize("weights", [[0.5, 0.3, 0.2], [0.1, 0, 0], [1, -1, 0.5], [2, 1, 0]])
def test_a_portfolios_risk_is_that_of_its_compounded_draws(weights):
    returns = np.log1p(np.expm1(DRAWS) @ weights)
    distribution = JOINT.portfolio(np.array(weights, dtype=float)).distribution
    assert distribution.mean().item() == pytest.approx(returns.mean(), abs=0.003 * returns.std())
    for level in (0.95, 0.99):
        var = -np.quantile(returns, 1 - level)
        assert np.ravel(distribution.tail_risk(level)) == pytest.approx(
            [var, -returns[returns < -var].mean()], rel=0.025
        )


@pytest.mark.parametrize("leverage", [4, 5, 6, 9, -3, -5])
def test_a_rare_component_that_nears_ruin_does_not_ruin_the_var(leverage):
    chances, locations, scales = np.array([0.898, 0.1, 0.002]), np.array([0, 0, -0.3]), np.array([0.04, 0.09, 0.06])
    parts = locations[None, :, None], scales[:, None, None] ** 2, np.full(3, np.inf)
    joint = JointMixture(chances[None], np.zeros((1, 1)), np.ones((1, 1, 1)), *parts)
    found = joint.portfolio(np.array([leverage], dtype=float))

    def excess(x):
        return chances @ stats.norm.cdf(x, locations, scales) - (0.01 if leverage > 0 else 0.99)

    lost = min(-leverage * np.expm1(optimize.brentq(excess, -1, 1)), 1)
    var, shortfall = found.distribution.tail_risk(0.99)
    assert 0.95 < -np.expm1(-var.item()) / lost < 1.25
    assert np.ravel(found.contributions(0.99)) == pytest.approx([var.item(), shortfall.item()])
