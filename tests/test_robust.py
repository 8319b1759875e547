from copy import copy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.exceptions import NotFittedError

import hmmfin as hf
from hmmfin.abn import Interval, IntervalChain

RETURNS = hf.log_returns(hf.sample_prices())["2006":"2009"]
TWO_COLUMNS = pd.DataFrame({"sp500": RETURNS, "nasdaq": hf.log_returns(hf.sample_prices("nasdaq"))["2006":"2009"]})
TWO_COLUMNS.iloc[5, 0] = TWO_COLUMNS.iloc[9] = np.nan
SIZES = np.minimum(RETURNS.abs() // 0.007, 4)
CASES = {
    "student": ({"n_states": 3}, RETURNS, {}),
    "autoregression": ({"emission": "gaussian", "ar_order": 1}, TWO_COLUMNS, {}),
    "mixture": ({"emission": "mixture", "n_components": 2}, RETURNS, {}),
    "categorical": ({"emission": "categorical"}, SIZES, {}),
    "poisson": ({"emission": "poisson"}, SIZES.mask(RETURNS > 0.05), {}),
    "left-right": ({"n_states": 3, "topology": "left-right"}, RETURNS, {}),
    "stale": ({"point_mass": True}, RETURNS.round(3), {}),
    "driven": ({}, RETURNS, {"transition_exog": RETURNS.shift(1)}),
    "driven by three": ({"n_states": 3}, RETURNS, {"transition_exog": RETURNS.shift(1)}),
    "one state": ({"n_states": 1}, RETURNS, {}),
}


@pytest.fixture(scope="module")
def model():
    return hf.RegimeHMM(2).fit(RETURNS)


def nearby(model, rng):
    """A model whose switching is within a factor 1.5 of the fitted one's, and its emissions within 1.1."""
    parts = model.fitted_.model[0]

    def factors(limit, shape):
        return limit ** rng.choice([-1, 1], shape)

    if "slope" not in parts.layout:
        moves = parts.trans[0]
        moves *= factors(1.5, moves.shape)
        moves += np.diag(1 - moves.sum(axis=1))
    if "cov" in parts.layout:
        direction = rng.normal(size=parts.mean[..., 0, :, None].shape)
        direction /= np.linalg.norm(direction, axis=-2, keepdims=True)
        parts.mean[..., 0, :] += 0.1 * (np.linalg.cholesky(parts.cov) @ direction)[..., 0]
        parts.cov[...] *= factors(1.1**2, parts.cov.shape[:3])[..., None, None]
    elif "rate" in parts.layout:
        parts.rate[...] *= factors(1.1, parts.rate.shape)
    else:
        parts.symbols[...] *= factors(1.1**0.5, parts.symbols.shape)
        parts.symbols[...] /= parts.symbols.sum(axis=-1, keepdims=True)
    other = copy(model)
    other.fitted_ = replace(model.fitted_, model=parts)
    return other


@pytest.mark.parametrize("case", CASES)
def test_no_error_gives_the_filter_and_nearby_models_fall_inside(case):
    options, X, inputs = CASES[case]
    model, rng = hf.RegimeHMM(**{"n_states": 2} | options).fit(X, **inputs), np.random.default_rng(0)
    X = X[:400]
    exact = hf.robust_regimes(model, X, transitions=0, emissions=0, **inputs)
    for limit in (exact.lower, exact.upper):
        pd.testing.assert_frame_equal(limit, model.predict_proba(X, **inputs), atol=1e-8)
    assert exact.log_likelihood == pytest.approx([model.score(X, **inputs)] * 2, abs=1e-7)

    loose = hf.robust_regimes(model, X, transitions=0.5, emissions=0.1, **inputs)
    for _ in range(10):
        other = nearby(model, rng)
        filtered = other.predict_proba(X, **inputs)
        assert ((loose.lower - 1e-8 <= filtered) & (filtered <= loose.upper + 1e-8)).all(axis=None)
        assert loose.log_likelihood.lower < other.score(X, **inputs) < loose.log_likelihood.upper


def test_skewed_states_keep_their_own_densities():
    model = hf.RegimeHMM(2, emission="skew-t").fit(RETURNS[:300])
    exact, loose = (hf.robust_regimes(model, RETURNS, transitions=0, emissions=error) for error in (0, 0.05))
    pd.testing.assert_frame_equal(exact.lower, model.predict_proba(RETURNS), atol=1e-8)
    assert loose.log_likelihood.lower < model.score(RETURNS) < loose.log_likelihood.upper


def test_density_limits_are_those_of_a_grid_of_means_and_scales(model):
    X, dof = RETURNS["2007-02":"2007-04"], model.dof_
    scales = np.sqrt(model.covars_.ravel() * (dof - 2) / dof)
    shifts = np.linspace(-0.1, 0.1, 81)[:, None, None, None]
    stretches = np.geomspace(1 / 1.1, 1.1, 81)[:, None, None]
    grid = stats.t.logpdf(X.to_numpy()[:, None], dof, model.means_.ravel() + shifts * scales, stretches * scales)
    limits = Interval.around(model.transmat_, 0.002)
    chain = IntervalChain(model.startprob_, limits, Interval(grid.min(axis=(0, 1)), grid.max(axis=(0, 1))))
    found = hf.robust_regimes(model, X, transitions=limits, emissions=0.1)
    np.testing.assert_allclose([found.lower, found.upper], chain.filter(), atol=1e-4)
    assert found.log_likelihood == pytest.approx(chain.log_likelihood(), abs=1e-3)


def test_calls_agree_with_the_model_and_thin_out_with_doubt(model):
    narrow, wide = (hf.robust_regimes(model, RETURNS, emissions=error).calls for error in (0.01, 0.1))
    assert set(wide) == {"calm", "turbulent", "undecided"}
    assert ((wide == narrow) | (wide == "undecided")).all()
    assert (wide == "undecided").sum() > (narrow == "undecided").sum()
    called = narrow != "undecided"
    assert narrow[called].tolist() == model.predict_proba(RETURNS).idxmax(axis=1)[called].tolist()


def test_later_rows_change_nothing(model):
    crashed = pd.concat([RETURNS[:200], RETURNS[200:203] * 0 - 0.2])
    both = hf.robust_regimes(model, {"real": RETURNS, "crashed": crashed})
    pd.testing.assert_frame_equal(both["real"].lower[:200], both["crashed"].lower[:200], check_exact=True)
    today = hf.robust_regimes(model, crashed, last=1)
    pd.testing.assert_frame_equal(today.upper, both["crashed"].upper[-1:])
    assert repr(today).startswith("RobustRegimes(2006-10-20: turbulent; calm ")


def test_bad_input_is_named(model):
    with pytest.raises(NotFittedError):
        hf.robust_regimes(hf.RegimeHMM(), RETURNS)
    for name, value in [("transitions", -1), ("emissions", np.nan), ("threshold", 0.3), ("last", 0)]:
        with pytest.raises(ValueError, match=name):
            hf.robust_regimes(model, RETURNS, **{name: value})
    with pytest.raises(hf.DataError, match="inconsistent"):
        hf.robust_regimes(model, RETURNS, transitions=Interval(np.full((2, 2), 0.6), np.ones((2, 2))))
