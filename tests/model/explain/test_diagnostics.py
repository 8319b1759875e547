import numpy as np
import pytest
from scipy.stats import norm, poisson
from statsmodels.stats.diagnostic import acorr_ljungbox
from statsmodels.tsa.stattools import acf

import hmmfin as hf
from hmmfin.model.explain.diagnostics import PANELS


def simulated(case, repeats=5):
    inputs = {name: np.tile(one.fillna(0).to_numpy(), repeats) for name, one in case.inputs.items()}
    return case.model.sample(repeats * len(case.X), 1, **inputs)[0], inputs


def test_a_true_model_leaves_independent_normal_residuals(case):
    X, inputs = simulated(case)
    assert case.model.diagnose(X, **inputs).tests["p_value"].min() > 0.002


def test_a_model_without_regimes_fails_on_real_returns(market):
    tests = hf.RegimeHMM(1, emission="gaussian").fit(market["sp500"]).diagnose(market["sp500"]).tests
    assert tests["p_value"].max() < 0.01
    assert np.allclose(tests["statistic"], tests["naive_statistic"])


@pytest.mark.parametrize("name", ["student", "mixture", "spherical", "driven"])
def test_a_residual_is_the_values_place_in_the_last_forecast(cases, name):
    case = cases(name)
    residuals = case.model.diagnose(case.X, **case.inputs).residuals
    assert residuals.index.equals(case.X.index)
    for t in (5, 450, 900):
        place = case.model.forecast(case.X[:t], **case.inputs).cdf(np.ravel(case.X.iloc[t])[0])
        assert residuals.iloc[t] == pytest.approx(norm.ppf(place))


def test_later_rows_change_no_residual(case):
    whole, part = (case.model.diagnose(X, **case.inputs).residuals for X in (case.X, case.X[:200]))
    assert np.allclose(whole[:200], part, atol=1e-12, equal_nan=True)


def test_a_count_falls_within_its_own_step(cases):
    X = cases("poisson").X
    place = norm.cdf(hf.RegimeHMM(1, emission="poisson").fit(X).diagnose(X, column="nasdaq").residuals)
    low, high = (poisson.cdf(X["nasdaq"] - less, X["nasdaq"].mean()) for less in (1, 0))
    assert ((low - 1e-9 <= place) & (place <= high + 1e-9)).all()


def test_both_far_tails_stay_finite_and_exact(market):
    X = market["sp500"].to_numpy()
    model = hf.RegimeHMM(1, emission="gaussian").fit(X)
    assert np.allclose(model.diagnose(X.mean() + X.std() * np.array([20, -20])).residuals, [20, -20])


def test_autocorrelations_and_tests_match_statsmodels(cases):
    found = cases("student").model.diagnose(cases("student").X, lags=7)
    assert np.allclose(found.autocorrelations["squares"], acf(found.residuals**2, nlags=7)[1:])
    assert np.allclose(found.tests.loc["memory (Ljung-Box)"][:2], acorr_ljungbox(found.residuals, [7]).iloc[0])


def test_no_pair_spans_two_sequences(cases):
    pieces = {k: np.full(2, value) for k, value in enumerate(np.linspace(-0.02, 0.02, 30))}
    found = cases("student").model.diagnose(pieces, lags=3)
    assert found.residuals.keys() == pieces.keys()
    assert (found.autocorrelations["residuals"] != 0).tolist() == [True, False, False]


def test_the_drawn_density_matches_the_histogram_of_the_models_own_data(case):
    X, inputs = simulated(case, 20)
    bars, *_, curve = case.model.diagnose(X, **inputs).plot("density").data
    heights = curve.y if len(curve.x) == len(bars.x) else np.interp(bars.x, curve.x, curve.y)
    assert np.abs(heights - bars.y).sum() < 0.1 * np.sum(bars.y)


def test_durations_of_the_models_own_data_follow_its_law(cases):
    dots, *_ = cases("student").model.diagnose(simulated(cases("student"), 100)[0]).plot("durations").data
    assert np.abs(dots.y - cases("student").model.transmat_[0, 0] ** (dots.x - 1)).max() < 0.12


def test_the_figure_has_every_panel(cases):
    figure = cases("student").model.diagnose(cases("student").X).plot()
    assert len({trace.xaxis for trace in figure.data}) == len(PANELS)
    heatmap = next(trace for trace in figure.data if trace.type == "heatmap")
    assert np.allclose(heatmap.z**2, cases("student").model.transmat_)


def test_bad_requests_are_named(cases):
    model, X = cases("student").model, cases("student").X
    with pytest.raises(hf.DataError, match="column must"):
        model.diagnose(X, column="other")
    with pytest.raises(ValueError, match="lags must"):
        model.diagnose(X, lags=0)
    with pytest.raises(ValueError, match="panel must"):
        model.diagnose(X).plot("other")
    with pytest.raises(hf.DataError, match="over 40 observed"):
        model.diagnose(X[:10]).plot()
