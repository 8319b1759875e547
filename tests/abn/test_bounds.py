from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest
from hmmlearn.hmm import CategoricalHMM
from hypothesis import given, settings
from hypothesis import strategies as st

from hmmfin import DataError, abn
from hmmfin.abn import Interval

MODEL = [0.6, 0.4], [[0.7, 0.3], [0.2, 0.8]], [[0.7, 0.3], [0.1, 0.9]]


def corners(lower, upper):
    """The vertices of the distributions within limits: all entries but one are at an end."""
    found = []
    for free, ends in product(range(len(lower)), product(*zip(lower, upper))):
        point = np.array(ends)
        point[free] = round(1 - point.sum() + point[free], 14)
        if lower[free] - 1e-12 <= point[free] <= upper[free] + 1e-12:
            found.append(point)
    return np.unique(np.round(found, 14), axis=0)


def enumerate_models(start, moves, emissions, symbols):
    """For each day, the joint probability of the symbols and each state, under every choice of corners so far."""
    matrices = np.array(list(product(*map(corners, *moves))))
    emitted = list(map(corners, *emissions))
    joint = corners(*start)
    for t, symbol in enumerate(symbols):
        joint = (joint @ matrices).reshape(-1, joint.shape[1]) if t else joint
        densities = np.array(list(product(*[{row[:, symbol].min(), row[:, symbol].max()} for row in emitted])))
        joint = (joint[:, None] * densities).reshape(-1, joint.shape[1])
        yield joint


def random_model(rng, n_states, n_symbols=3):
    shapes = [(n_states, None), (n_states, n_states), (n_symbols, n_states)]
    return [rng.dirichlet(np.ones(width), size=height) for width, height in shapes]


def oracle(model):
    hmm = CategoricalHMM(len(model[0]), n_features=len(model[2][0]))
    hmm.startprob_, hmm.transmat_, hmm.emissionprob_ = map(np.array, model)
    return hmm


@settings(max_examples=40)
@given(
    st.integers(0, 9999), st.sampled_from([(1, 3), (2, 4), (3, 2)]), st.sampled_from([0.02, 0.1, 0.3]), st.booleans()
)
def test_bounds_equal_enumeration(seed, size, radius, known_emissions):
    rng = np.random.default_rng(seed)
    n_states, length = size
    limits = [Interval.around(part, radius * rng.random(part.shape)) for part in random_model(rng, n_states)]
    if known_emissions:
        limits[2], length = Interval.around(random_model(rng, n_states)[2], 0), length + 1
    symbols = rng.integers(3, size=length)
    lower, upper = abn.state_bounds(*limits, symbols)
    for t, joint in enumerate(enumerate_models(*limits, symbols)):
        totals = joint.sum(axis=1)
        filtered = joint[totals > 0] / totals[totals > 0, None]
        np.testing.assert_allclose([lower[t], upper[t]], [filtered.min(axis=0), filtered.max(axis=0)], atol=2e-9)
    assert np.exp(abn.log_likelihood_bounds(*limits, symbols)) == pytest.approx([totals.min(), totals.max()], abs=1e-12)


@pytest.mark.parametrize("n_states", [2, 3, 5])
def test_zero_width_is_the_forward_algorithm_and_fixed_models_fall_inside(n_states):
    rng = np.random.default_rng(n_states)
    model, symbols = random_model(rng, n_states), rng.integers(3, size=300)
    score, smoothed = oracle(model).score_samples(symbols[:, None])
    assert abn.log_likelihood_bounds(*model, symbols) == pytest.approx((score, score), abs=1e-9)
    np.testing.assert_allclose(abn.state_bounds(*model, symbols, last=1), [smoothed[-1:]] * 2, atol=2e-9)

    limits = [Interval.around(part, 0.03) for part in model]
    likelihood, today = abn.log_likelihood_bounds(*limits, symbols), abn.state_bounds(*limits, symbols, last=1)
    for _ in range(20):
        nearby = [0.97 * part + 0.03 * other for part, other in zip(model, random_model(rng, n_states))]
        score, smoothed = oracle(nearby).score_samples(symbols[:, None])
        assert likelihood.lower < score < likelihood.upper
        assert ((today.lower <= smoothed[-1]) & (smoothed[-1] <= today.upper)).all()


@pytest.mark.parametrize("radius", [0.002, 0.01, 0.05])
def test_an_unreachable_third_state_changes_nothing_in_a_long_sticky_chain(radius):
    model = [0.5, 0.5], [[0.95, 0.05], [0.03, 0.97]], [[0.58, 0.42], [0.42, 0.58]]
    two = [Interval.around(part, radius) for part in model]
    three = [Interval(*(np.pad(limit, (0, 1)) for limit in part)) for part in two]
    for limit in (*three[1], *three[2]):
        limit[2, 0] = 1
    symbols = np.random.default_rng(0).integers(2, size=700)
    expected = abn.state_bounds(*two, symbols)
    np.testing.assert_allclose(np.array(abn.state_bounds(*three, symbols))[..., :2], expected, atol=2e-9)


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_left_right_models_do_not_underflow(order):
    order = list(order)
    moves = np.array([[0.9, 0.1, 0], [0, 0.9, 0.1], [0, 0, 1]])[order][:, order]
    model = np.eye(3)[0, order], moves, np.array([[0.99, 0.01], [0.5, 0.5], [0.01, 0.99]])[order]
    symbols = np.array([1] * 400 + [0] * 900)
    score, smoothed = oracle(model).score_samples(symbols[:, None])
    assert abn.log_likelihood_bounds(*model, symbols) == pytest.approx((score, score), abs=1e-8)
    np.testing.assert_allclose(abn.state_bounds(*model, symbols, last=1), [smoothed[-1:]] * 2, atol=2e-9)


def test_the_least_likelihood_may_stay_in_one_state_for_ever():
    moves = Interval.around([[0.99, 0.01], [0.01, 0.99]], 0.02)
    bounds = abn.log_likelihood_bounds([0.5, 0.5], moves, MODEL[2], np.zeros(5000))
    assert abn.log_likelihood_bounds([0, 1], moves, MODEL[2], np.zeros(5000)).lower == pytest.approx(5000 * np.log(0.1))
    assert np.isfinite(bounds).all()


@pytest.mark.parametrize("n_states", [2, 3])
def test_later_symbols_change_no_earlier_row(n_states):
    rng = np.random.default_rng(1)
    limits = [Interval.around(part, 0.02) for part in random_model(rng, n_states)]
    symbols = pd.Series(rng.integers(3, size=450), index=pd.bdate_range("2020", periods=450))
    for whole, part in zip(abn.state_bounds(*limits, symbols), abn.state_bounds(*limits, symbols[:230])):
        assert whole.index.equals(symbols.index)
        pd.testing.assert_frame_equal(whole[:230], part, check_exact=True)


@pytest.mark.parametrize(
    "transmat, cause",
    [
        (Interval([[0.7, 0.4], [0, 0]], np.ones((2, 2))), "Row 0 of transmat is inconsistent"),
        (Interval(np.zeros((2, 2)), [[1, 1], [0.3, 0.6]]), "Row 1 .* between 0 and 0.9"),
        (Interval(np.eye(2), np.full((2, 2), 0.5)), r"exceeds its upper limit in transmat\[0, 0\]"),
        (Interval(np.zeros(2), np.ones((2, 2))), "differ in shape"),
        (np.eye(3), "shape"),
    ],
)
def test_inconsistent_intervals_are_named(transmat, cause):
    with pytest.raises(DataError, match=cause):
        abn.state_bounds(MODEL[0], transmat, MODEL[2], [0, 1])


def test_an_impossible_sequence_has_no_state():
    stuck = [1, 0], np.eye(2), np.eye(2), [0, 0, 1, 0]
    assert abn.log_likelihood_bounds(*stuck) == (-np.inf, -np.inf)
    with pytest.raises(DataError, match="position 2 is impossible"):
        abn.state_bounds(*stuck)
