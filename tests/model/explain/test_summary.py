import copy
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import t as student
from statsmodels.tools.numdiff import approx_fprime, approx_hess3
from statsmodels.tsa.regime_switching.markov_regression import MarkovRegression

import hmmfin as hf
from hmmfin.engine.transitions import stationary
from hmmfin.model.explain import uncertainty


def test_one_normal_state_has_the_textbook_errors(market):
    table = hf.RegimeHMM(1, emission="gaussian").fit(market).parameters().loc["no regimes", "std_error"]
    n, deviation, correlation = len(market), market["nasdaq"].std(ddof=0), market.corr().iloc[0, 1]
    assert table["mean of nasdaq"] == pytest.approx(deviation / n**0.5, rel=1e-4)
    assert table["volatility of nasdaq"] == pytest.approx(deviation / (2 * n) ** 0.5, rel=1e-4)
    assert table["correlation of sp500 and nasdaq"] == pytest.approx((1 - correlation**2) / n**0.5, rel=1e-4)


def test_student_errors_match_scipys_likelihood(market):
    X = 100 * market["sp500"][:400].to_numpy()
    table = hf.RegimeHMM(1, tol=1e-8).fit(X).parameters()

    def likelihood(at):
        return student.logpdf(X, at[2], at[0], at[1] * (1 - 2 / at[2]) ** 0.5).sum()

    expected = np.linalg.inv(-approx_hess3(table["estimate"].to_numpy(), likelihood)).diagonal() ** 0.5
    assert np.allclose(table["std_error"], expected, rtol=0.01)


@pytest.mark.parametrize("shared", [False, True])
def test_errors_match_statsmodels_at_the_same_parameters(market, shared):
    y, x = 100 * market["nasdaq"], 100 * market["sp500"]
    model = hf.RegimeHMM(2, emission="gaussian", covariance="tied" if shared else "full", tol=1e-7).fit(y, exog=x)
    table = model.parameters().swaplevel().sort_index()
    rows = ["move to " + model.regime_names_[0], "intercept", "slope on sp500", "volatility"]
    ours = pd.concat([table.loc[row].loc[model.regime_names_] for row in rows])[: 7 if shared else 8]
    peer = MarkovRegression(y.to_numpy(), 2, exog=x.to_numpy(), switching_variance=not shared)
    estimates, errors = ours["estimate"].to_numpy(copy=True), ours["std_error"].to_numpy(copy=True)
    errors[6:], estimates[6:] = 2 * estimates[6:] * errors[6:], estimates[6:] ** 2
    assert np.allclose(errors, peer.smooth(estimates, cov_type="approx").bse, rtol=0.005)


def test_errors_match_second_differences_of_the_score(case):
    """The gradients, the chain rule through the start and the delta method, against `score` and attributes alone."""
    fitted = case.model.fitted_
    problem = fitted.prepare(case.X, **case.inputs)[1]
    directions = np.array(
        [*uncertainty.free_directions(fitted.model, problem, uncertainty.on_boundary(fitted, problem))]
    )
    counted = fitted.family.n_parameters(*fitted.model.shape) + (np.count_nonzero(fitted.model.trans) - 2) * (
        1 + len(case.inputs.keys() & {"transition_exog"})
    )
    assert np.linalg.matrix_rank(directions) == len(directions) == counted

    def moved(steps):
        model, parameters = copy.copy(case.model), fitted.model[0]
        parameters.values += steps @ directions
        if parameters.trans.all() and not problem.chain.n_inputs:
            parameters.start[...] = stationary(parameters.trans)
        model.fitted_ = replace(fitted, model=parameters)
        return model

    def shown(steps):
        model = moved(steps)
        return model.emissionprob_[:, 0] if model.emission == "categorical" else model.means_[:, 0]

    origin = np.zeros(len(directions))
    hessian = approx_hess3(origin, lambda steps: problem.log_likelihood(moved(steps).fitted_.model).sum(), 1e-3)
    slopes = approx_fprime(origin, shown, 1e-6)
    expected = (slopes @ np.linalg.inv(-hessian) @ slopes.T).diagonal() ** 0.5
    assert np.allclose(
        case.model.parameters()["std_error"].groupby("regime", sort=False).first()[:2], expected, rtol=0.01
    )


def test_intervals_cover_the_truth_and_stay_in_range(cases):
    source = cases("student").model
    truth, inside = source.parameters()["estimate"].drop("start", level="parameter"), []
    for seed in range(30):
        table = hf.RegimeHMM(2, search=hf.Restarts(100)).fit(source.sample(4000, seed)[0]).parameters(0.8)
        inside.append(truth.between(table["low"][truth.index], table["high"][truth.index]))
        assert table.filter(like="move", axis=0)[["low", "high"]].stack().dropna().between(0, 1).all()
    assert 0.7 < np.mean(inside) < 0.9


def test_a_move_that_never_happens_is_on_the_boundary():
    rng = np.random.default_rng(0)
    model = hf.RegimeHMM(3, emission="poisson").fit(rng.poisson(np.tile(np.repeat([0, 20, 80], 30), 6)))
    table = model.parameters()
    marked = {("calm", "rate"), ("calm", "move to turbulent"), ("unsettled", "move to calm")}
    assert set(table.index[table["boundary"]]) == marked | {("turbulent", "move to unsettled")}
    assert table["std_error"].isna().equals(table["boundary"])
    assert table.loc[("turbulent", "rate"), "std_error"] == pytest.approx((80 / 180) ** 0.5, rel=0.02)
    assert "boundary" in repr(model.summary())


def test_normal_tails_put_the_degrees_of_freedom_on_the_boundary():
    table = hf.RegimeHMM(1).fit(np.random.default_rng(0).uniform(-1, 1, 500)).parameters()
    assert table["boundary"].tolist() == [False, False, True]


def test_twin_states_have_no_errors_for_their_moves(cases):
    model = copy.copy(cases("gappy").model)
    twins = hf.RegimeHMM(1, emission="gaussian").fit(cases("gappy").X).fitted_.model.take_states([0, 0])
    twins.start[...], twins.trans[...] = 0.5, 0.5
    fitted = replace(model.fitted_, model=twins, transitions=twins.trans[0])
    data = fitted.prepare(cases("gappy").X)[1].data
    assert np.isnan(uncertainty.standard_errors(fitted, data)["duration"]).all()


def test_weights_count_as_copies(market):
    once, twice = (hf.RegimeHMM(1).fit([market["sp500"]] * 2, weighting=[w, w]).summary() for w in (1, 4))
    assert once["return_se"].iloc[0] == pytest.approx(2 * twice["return_se"].iloc[0], rel=0.01)


def test_the_summary_agrees_with_the_attributes(cases):
    model = cases("regression").model
    table = model.summary()
    assert table.index.tolist() == model.regime_names_
    assert np.allclose(table["annual_volatility"] ** 2, 252 * model.covars_[:, 0, 0], rtol=0.005)
    assert np.allclose(table["duration"], 1 / (1 - model.transmat_.diagonal()))
    assert np.allclose(table[["lag 1", "lag 2", "slope on sp500"]], model.coef_[..., 0])
    assert np.allclose(
        table["share"], model.smooth(cases("regression").X, **cases("regression").inputs).mean(), atol=0.01
    )


def test_only_dated_returns_are_annualised(market):
    def annualised(X):
        return "annual_return" in hf.RegimeHMM(1).fit(X).summary()

    assert not annualised(market["sp500"].to_numpy())
    assert not annualised(market["sp500"].cumsum())
    assert not annualised(market["sp500"].abs())
    monthly = hf.RegimeHMM(1).fit(market["sp500"].resample("ME").sum()).summary()
    assert monthly["annual_return"].iloc[0] == pytest.approx(np.expm1(12 * monthly["return"].iloc[0]))


def test_tables_print_whole(case, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    table = case.model.summary()
    assert max(map(len, str(table).splitlines())) <= 80
    assert all(name in str(table) for name in table if not name.endswith(("_se", "_low", "_high")))
    assert "..." not in str(table) + table._repr_html_() + str(case.model.parameters())
    assert type(table.round(2)) is pd.DataFrame
    assert repr(pickle.loads(pickle.dumps(table))) == repr(table)


def test_noise_is_said_to_have_no_regimes():
    table = hf.RegimeHMM().fit(np.random.default_rng(1).normal(size=600)).summary()
    assert "no regimes were found" in " ".join(str(table).split())


def test_a_notebook_shows_the_summary_with_names_as_text(market):
    model = hf.RegimeHMM(1)
    assert "volatility" not in model._repr_mimebundle_()["text/plain"]
    html = model.fit(market.set_axis(["<b>x", "<script>"], axis=1))._repr_mimebundle_()["text/html"]
    assert "volatility of &lt;script&gt;" in html
    assert "<script>" not in html
    assert "<b>x" not in html


def test_errors_wait_until_asked_for_and_are_skipped_for_a_huge_model(market, monkeypatch):
    model = hf.RegimeHMM(2).fit(market)
    monkeypatch.setattr(uncertainty, "MAX_PARAMETERS", 5)
    assert "return_se" not in model.summary()
    assert "too large" in str(model.parameters())
    with pytest.raises(ValueError, match="level"):
        model.summary(95)


@pytest.mark.parametrize("settings", [{"n_states": 1}, {"n_states": 3}, {"n_states": 2, "ar_order": 1}], ids=str)
def test_the_regimes_returns_average_to_the_datas(history, settings):
    table = hf.RegimeHMM(**settings).fit(history).summary()
    assert table["share"] @ table["return"] == pytest.approx(history.mean(), rel=1e-9)
    yearly = hf.backtesting.measure_performance(np.expm1(history), 252)["annual_return"].item()
    assert np.prod((1 + table["annual_return"]) ** table["share"]) - 1 == pytest.approx(yearly, rel=1e-9)
    if len(table) == 1:
        assert table["return_se"].item() == pytest.approx(history.sem(), rel=1e-3)


def test_several_columns_show_in_one_unit_with_their_correlations(market):
    model = hf.RegimeHMM(2).fit(market)
    table, cov = model.summary(), model.covars_
    assert np.allclose(table["correlation of sp500 and nasdaq"], cov[:, 0, 1] / np.sqrt(cov[:, 0, 0] * cov[:, 1, 1]))
    assert table["share"] @ table["mean of nasdaq"] == pytest.approx(market["nasdaq"].mean())
    for name in ("return", "volatility", "mean of nasdaq", "volatility of nasdaq"):
        assert f"{table[name].iloc[0]:.3%}" in str(table)
