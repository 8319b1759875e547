import numpy as np
import pytest

from hmmfin.engine import Population
from hmmfin.engine.families import Categorical, Gaussian, GaussianMixture, Poisson, Student


def _random_case(kind, seed, n_states=2, rows=40, count=1, columns=2, covariance="full", regressors=0, mask=None):
    """A family, `count` random models of it, and rows that it can emit."""
    rng = np.random.default_rng(seed)
    shape = count, n_states
    mask = np.ones((n_states, n_states), dtype=bool) if mask is None else mask
    parts = {
        "start": rng.dirichlet(np.ones(n_states), count),
        "trans": (weights := rng.random((*shape, n_states)) * mask) / weights.sum(-1, keepdims=True),
    }
    if kind == "categorical":
        models = Population.of(symbols=rng.dirichlet(np.ones(3), shape), **parts)
        return Categorical(3, pseudo_count=0.0), models, rng.integers(3, size=(rows, 1)).astype(float)
    if kind == "poisson":
        models = Population.of(rate=rng.gamma(4, size=(*shape, columns)), **parts)
        return Poisson(columns), models, rng.poisson(4, (rows, columns)).astype(float)
    family = {"gaussian": Gaussian, "student": Student, "mixture": GaussianMixture}[kind]
    family = family(covariance, 1e-6 * np.eye(columns), regressors)
    components = 2 if kind == "mixture" else 1
    roots = rng.normal(size=(*shape, components, columns, columns))
    parts |= family.blank(*shape, components) | {"cov": roots @ roots.mT / 2 + 0.5 * np.eye(columns)}
    parts["mean"] = rng.normal(0, 0.7, parts["mean"].shape)
    if kind == "mixture":
        parts["weight"] = rng.dirichlet([3, 3], shape)
    if kind == "student":
        parts["dof"] = rng.uniform(3, 12, count)
    models = Population.of(**parts)
    family.repair(models)
    return family, models, rng.standard_t(5, (rows, columns)) * np.exp(np.sin(np.arange(rows) / 9))[:, None]


@pytest.fixture(scope="session")
def random_case():
    return _random_case
