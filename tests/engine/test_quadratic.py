import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from hmmfin.engine import Population
from hmmfin.engine.quadratic import exceeds, filled_products, quadratic_forms
from hmmfin.engine.script import Script


@given(seed=st.integers(0, 10**6), columns=st.integers(1, 6), regressors=st.integers(0, 2))
def test_distances_and_filled_products_are_those_of_the_conditional_normal(seed, columns, regressors):
    rng = np.random.default_rng(seed)
    root, mean = rng.normal(size=(columns, columns + 2)), rng.normal(size=(1 + regressors, columns))
    cov, known, values = root @ root.T, np.append(1, rng.normal(size=regressors)), rng.normal(size=columns)
    seen = (rng.random(columns) < 0.5) | (np.arange(columns) == rng.integers(columns))
    row = np.append(known, values * seen)
    pairs, parts = np.array(np.triu_indices(len(row))), (Population.single(mean=[[mean]], cov=[[cov]]), seen[None])
    features, residual, block = row[pairs].prod(0), (values - known @ mean)[seen], cov[np.ix_(seen, seen)]

    forms, peaks = quadratic_forms(*parts, pairs, Script())
    assert_allclose(forms @ features - peaks, -residual @ np.linalg.solve(block, residual) / 2, atol=1e-7)
    assert_allclose(peaks, -np.linalg.slogdet(2 * np.pi * block)[1] / 2, atol=1e-9)

    feature_of = np.zeros((len(row), len(row)), dtype=int)
    feature_of[*pairs] = feature_of[*pairs[::-1]] = np.arange(len(features))
    gain = np.linalg.solve(block, cov[seen]).T
    expected = np.append(known, known @ mean + gain @ residual)
    wanted = np.outer(expected, expected)
    wanted[-columns:, -columns:] += cov - gain @ cov[seen]
    filled = filled_products(*parts, feature_of, features[None, None, None], np.ones((1, 1, 1)))
    assert_allclose(filled[0], wanted, atol=1e-7)


def test_exceeding_a_floor_is_having_no_lower_eigenvalue():
    roots = np.random.default_rng(0).normal(size=(200, 4, 6))
    cov = roots @ roots.mT
    assert_array_equal(exceeds(cov, 0.7 * np.eye(4)), np.linalg.eigvalsh(cov)[:, 0] > 0.7)
