import json

import numpy as np
import pandas as pd
import pytest
from hmmlearn.hmm import GaussianHMM
from statsmodels.tools.numdiff import approx_hess3
from statsmodels.tsa.regime_switching.markov_regression import MarkovRegression

import hmmfin as hf

pytestmark = pytest.mark.filterwarnings("ignore:Column 'fedfunds'")


@pytest.fixture
def published(reference_data):
    results = json.loads((reference_data / "published/reference_results.json").read_text())
    return lambda name: (pd.read_csv(reference_data / "published" / name, index_col=0), results[name])


def test_statas_federal_funds_model(published):
    data, known = published("stata_fedfunds.csv")
    rate, stay, back = data["fedfunds"], known["p00"], known["p10"]
    model = hf.RegimeHMM(2, emission="gaussian", covariance="tied").fit(rate)
    assert model.score(rate) == pytest.approx(known["loglik"], abs=0.2)
    assert np.allclose(model.means_[:, 0], known["means"], atol=0.02)

    given = GaussianHMM(2, covariance_type="tied")
    given.transmat_ = [[stay, 1 - stay], [back, 1 - back]]
    given.startprob_ = np.array([back, 1 - stay]) / (1 - stay + back)
    given.means_, given.covars_ = np.c_[known["means"]], [[known["sigma"] ** 2]]
    model = hf.RegimeHMM.from_hmmlearn(given)
    assert (model.predict_proba(rate)["state 0"] - data["stata_filtered_p_low"]).abs().max() < 1e-5
    assert (model.smooth(rate)["state 0"] - data["stata_smoothed_p_low"]).abs().max() < 1e-5


@pytest.mark.parametrize("n_states", [2, 3])
def test_earthquake_counts(published, n_states):
    data, known = published("earthquakes.csv")
    score = hf.RegimeHMM(n_states, emission="poisson").fit(data).score(data)
    assert -score == pytest.approx(known["neg_loglik_stationary"][str(n_states)], abs=0.2)


HAMILTON = {"emission": "gaussian", "covariance": "tied", "ar_form": "mean-adjusted"}


@pytest.mark.parametrize("seed", range(3))
def test_hamiltons_fit_from_the_default_search(published, seed):
    data, results = published("hamilton1989_gnp.csv")
    growth, known = data["gnp_growth"], results["eviews_ar4"]
    model = hf.RegimeHMM(2, ar_order=4, random_state=seed, **HAMILTON).fit(growth)
    assert model.score(growth) == pytest.approx(known["loglik"], abs=2e-5)
    assert np.allclose(model.summary()["mean"], known["means"], atol=5e-4)
    assert np.allclose(model.coef_[..., 0], known["ar"], atol=5e-4)
    assert np.allclose(model.transmat_[:, 0], [known["p00"], known["p10"]], atol=5e-4)
    for name, method in (("filtered", model.predict_proba), ("smoothed", model.smooth)):
        assert (method(growth)["high"] - data[f"eviews_ar4_{name}_p_expansion"]).abs().max() < 1e-3


def test_statas_autoregression_with_switching_lags(published):
    data, results = published("hamilton1989_gnp.csv")
    score = hf.RegimeHMM(2, ar_order=2, shared=[], **HAMILTON).fit(data["gnp_growth"]).score(data["gnp_growth"])
    assert score == pytest.approx(results["stata_ar2_switching"]["loglik"], abs=1e-4)


def test_the_default_points_from_no_regimes_to_hamiltons_model(published):
    with pytest.warns(hf.DataWarning, match="mean-adjusted"):
        model = hf.RegimeHMM().fit(published("hamilton1989_gnp.csv")[0]["gnp_growth"])
    assert "mean-adjusted" in str(model.summary())


def test_the_autoregression_of_gnp_is_as_likely_as_statsmodels(published):
    growth = published("hamilton1989_gnp.csv")[0]["gnp_growth"]
    lags = np.column_stack([growth.shift(lag) for lag in range(1, 5)])
    model = hf.RegimeHMM(2, emission="gaussian", covariance="tied", ar_order=4).fit(growth)
    assert model.score(growth) > MarkovRegression(growth.to_numpy()[4:], 2, exog=lags[4:]).fit().llf - 0.2


def test_a_driven_regression_matches_statsmodels_at_the_same_parameters(cases):
    model, y, inputs = cases("driven").model, cases("driven").X, cases("driven").inputs
    regressors = np.column_stack([y.shift(1), inputs["exog"]])[1:]
    drivers = np.column_stack([np.ones(len(y)), inputs["transition_exog"]])[1:]
    peer = MarkovRegression(y.to_numpy()[1:], 2, exog=regressors, exog_tvtp=drivers, switching_variance=True)
    into_first = np.array([-model.transition_coef_[0, 1], model.transition_coef_[1, 0]]).T
    result = peer.smooth(
        np.concatenate([into_first, model.intercept_, model.coef_[..., 0].T, model.covars_], axis=None)
    )
    # The two differ in the first row's prior alone, which is soon forgotten.
    assert np.allclose(model.predict_proba(y, **inputs)[400:], result.filtered_marginal_probabilities[399:], atol=1e-6)
    assert 0 < model.score(y, **inputs) - result.llf < 3
    errors = model.parameters().loc[("turbulent", "log odds of calm: slope on sp500"), "std_error"]
    # statsmodels' own differencing fails on parameters of such different sizes, so its likelihood is differenced here.
    steps = np.append(np.abs(result.params[:4]), [1e-3, 1e-3, 1, 1, 1, 1, *result.params[-2:]])
    hessian = approx_hess3(np.zeros(12), lambda change: peer.loglike(result.params + change * steps), 1e-3)
    assert errors == pytest.approx(steps[3] * np.linalg.inv(-hessian)[3, 3] ** 0.5, rel=0.05)


@pytest.mark.parametrize("name", ["exog", "transition_exog"])
def test_faulty_inputs_are_named(market, name):
    y, x = market["nasdaq"], market[["sp500"]]
    for given, message in [
        (x.drop(pd.Timestamp("2008-10-15")), "no row for 2008-10-15"),
        (x.to_numpy()[1:], "1,007 rows, but X has 1,008"),
        (x.drop(pd.Timestamp("2009-03-09")).reindex(x.index), r"\['sp500'\] at 2009-03-09"),
        (x.assign(double=2 * x["sp500"] + 1), r"\['sp500', 'double'\].*collinear"),
        (x.assign(one=1.0), r"constant in columns \['one'\]"),
    ]:
        with pytest.raises(hf.DataError, match=message):
            hf.RegimeHMM(2).fit(y, **{name: given})
