"""Series of levels, named and ordered regimes, shared coefficients and Hamilton's autoregression."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import signal, stats
from statsmodels.tsa.regime_switching.markov_autoregression import MarkovAutoregression
from statsmodels.tsa.regime_switching.markov_regression import MarkovRegression

import hmmfin as hf
from tests.simulation import chain

TRANS = np.array([[0.9, 0.1], [0.05, 0.95]])
HAMILTON = {"emission": "gaussian", "covariance": "tied", "ar_order": 2, "ar_form": "mean-adjusted"}


@pytest.fixture(scope="module")
def rate():
    """A monthly level whose low regime is the more volatile."""
    rng = np.random.default_rng(0)
    states = chain(TRANS, 600, rng)
    values = np.take([1.0, 6.0], states) + np.take([1.0, 0.4], states) * rng.normal(size=600)
    return pd.Series(values, pd.date_range("1970-01-31", periods=600, freq="ME"), name="rate")


@pytest.fixture(scope="module")
def growth():
    rng = np.random.default_rng(1)
    distance = rng.normal(0, 0.6, 500)
    for t in range(2, 500):
        distance[t] += 0.5 * distance[t - 1] - 0.2 * distance[t - 2]
    return np.take([-0.5, 2.0], chain(TRANS, 500, rng)) + distance


@pytest.fixture(scope="module")
def hamilton(growth):
    return hf.RegimeHMM(2, names=["recession", "expansion"], **HAMILTON).fit(growth)


def test_a_level_is_named_and_described_as_one(rate):
    model = hf.RegimeHMM(2).fit(rate)
    table, episodes = model.summary(), model.episodes(rate)
    assert (model.values_, model.regime_names_) == ("levels", ["low", "high"])
    assert_allclose(table["mean"], rate.groupby(rate > 4).mean(), atol=0.05)
    assert not {"return", "annual_return", "drawdown"} & {*table, *episodes}
    for run in episodes.itertuples():
        assert_allclose([run.mean, run.lowest, run.highest], rate[run.start : run.end].agg(["mean", "min", "max"]))


def test_order_and_names_can_be_chosen(rate):
    by_volatility = hf.RegimeHMM(2, order_by="volatility").fit(rate)
    assert by_volatility.regime_names_ == ["calm", "turbulent"]
    assert_allclose(by_volatility.means_[:, 0], rate.groupby(rate < 4).mean(), atol=0.05)
    named = hf.RegimeHMM(names=["easy", "tight"]).fit(rate)
    assert named.labels(rate)[rate > 5].eq("tight").all()


def test_a_level_whose_regimes_are_of_its_volatility_says_so():
    growth = np.random.default_rng(0).normal(0.8, np.repeat([1.1, 0.4], 150))
    model = hf.RegimeHMM(2).fit(growth)
    assert (model.values_, model.regime_names_) == ("levels", ["calm", "turbulent"])
    assert "covariance='tied'" in str(model.summary())


def test_a_stated_kind_overrules_the_guess(r):
    assert hf.RegimeHMM(1).fit(r).values_ == "returns"
    assert hf.RegimeHMM(1).fit(100 * r.to_numpy()).values_ == "percent"
    level = hf.RegimeHMM(1, values="levels").fit(r)
    assert level.forecast(r, 9).volatility == pytest.approx(level.forecast(r, 1).volatility)


def test_the_names_of_an_autoregression_follow_the_level():
    rng, y = np.random.default_rng(0), np.zeros(2000)
    for t, state in enumerate(chain(np.array([[0.98, 0.02], [0.02, 0.98]]), 2000, rng)):
        y[t] = (0.9 * y[t - 1] + 0.5 + 0.1 * rng.normal(), 0.2 * y[t - 1] + 1.5 + rng.normal())[state]
    labels = hf.RegimeHMM(2, ar_order=1).fit(y).labels(y)
    assert y[labels == "low"].mean() + 2 < y[labels == "high"].mean()


def test_a_level_is_forecast_and_not_summed(rate):
    model = hf.RegimeHMM(2, emission="gaussian").fit(rate)
    forecast = model.forecast(rate, 12)
    chances = model.predict_proba(rate).iloc[-1] @ np.linalg.matrix_power(model.transmat_, 12)
    assert forecast.mean == pytest.approx(chances @ model.means_[:, 0], rel=0.005)
    below = chances @ stats.norm.cdf(2, model.means_[:, 0], model.covars_.ravel() ** 0.5)
    assert forecast.cdf(2) == pytest.approx(below, abs=0.005)
    assert (forecast.paths(20_000).iloc[-1] < 2).mean() == pytest.approx(below, abs=0.01)
    assert "return" not in repr(forecast) + forecast._repr_html_()
    assert forecast.plot().data[0].y[-1] == rate.iloc[-1]


@pytest.fixture(scope="module")
def slow():
    """An autoregression that keeps 0.95 of its last value, with steps of deviation 0.1."""
    return 5 + signal.lfilter([1], [1, -0.95], np.random.default_rng(0).normal(0, 0.1, 2300))


@pytest.mark.parametrize("emission", ["student", "gaussian", "mixture", "skew-t"])
def test_a_slow_level_is_forecast_almost_as_well_as_by_its_true_model(slow, emission):
    live = hf.RegimeHMM(2, emission=emission, values="levels").fit(slow[:2000]).live(slow[:2000])
    forecasts = [live.update(value).forecast for value in slow[2000:-1]]
    errors = slow[2001:] - [one.mean for one in forecasts]
    true_errors = slow[2001:] - 5 - 0.95 * (slow[2000:-1] - 5)
    assert np.linalg.norm(errors) < 1.03 * np.linalg.norm(true_errors)
    assert_allclose([one.volatility for one in forecasts], 0.1, rtol=0.15)


def test_a_slow_levels_paths_widen_from_its_last_value(slow):
    model, history = hf.RegimeHMM(1, values="levels").fit(slow), np.append(slow, [5.8, np.nan])
    forecast, kept = model.forecast(history, 20), 0.95 ** np.arange(1, 21)
    table, paths = forecast.to_frame(), forecast.paths(20_000)
    assert (table["last_value"] == 5.8).all()
    assert_allclose(table["mean"], 5 + 0.8 * kept, atol=0.08)
    assert_allclose(table["volatility"], 0.1 * np.sqrt((1 - kept**2) / (1 - 0.95**2)), rtol=0.08)
    assert_allclose([paths.mean(axis=1), paths.std(axis=1)], table[["mean", "volatility"]].T, rtol=0.03)


def test_a_slow_levels_forecast_is_the_same_live_and_from_a_file(slow, tmp_path):
    model, history = hf.RegimeHMM(2, values="levels").fit(slow), np.append(slow, np.nan)
    live = model.live(slow)
    live.update(np.nan)
    live.save(tmp_path / "live.json")
    resumed = hf.load_model(tmp_path / "live.json").forecast(3)
    assert_allclose(resumed.to_frame(), model.forecast(history, 3).to_frame())


def test_a_slow_column_goes_on_from_its_last_value_beside_returns(slow):
    both = pd.DataFrame({"log_return": np.random.default_rng(1).normal(0, 0.01, len(slow)), "rate": slow})
    model, history = hf.RegimeHMM(1).fit(both), pd.concat([both, both[-1:] * 0 + [0.05, 5.8]], ignore_index=True)
    assert model.forecast(history).mean == pytest.approx(model.means_[0, 0])
    assert model.forecast(history, target="rate").mean == pytest.approx(5 + 0.95 * 0.8, abs=0.02)


def test_symbols_and_counts_have_episodes_without_returns(cases):
    symbols = pd.Series(np.where(cases("student").X.abs() > 0.01, "large", "small"))
    table = hf.RegimeHMM(2, emission="categorical").fit(symbols).episodes(symbols)
    assert list(table) == ["regime", "start", "end", "length"]
    case = cases("poisson")
    table = case.model.episodes(case.X, **case.inputs)
    assert table["mean"] @ table["length"] == pytest.approx(case.X.iloc[:, 0].sum())


def test_returns_in_percent_give_the_same_episodes_and_annual_return(r, model):
    percent = hf.RegimeHMM(2).fit(100 * r)
    assert_allclose(percent.episodes(100 * r)["return"], model.episodes(r)["return"])
    assert_allclose(percent.summary()["annual_return"], 100 * model.summary()["annual_return"], rtol=1e-3)
    assert_allclose(percent.forecast(100 * r).plot().data[-1].y, model.forecast(r).plot().data[-1].y, rtol=1e-3)


def test_hamiltons_model_and_its_errors_equal_statsmodels(growth, hamilton):
    peer = MarkovAutoregression(growth, 2, order=2, switching_ar=False)
    ours = [*hamilton.transmat_[:, 0], *hamilton.intercept_[:, 0], hamilton.covars_[0, 0, 0], *hamilton.coef_[0, :, 0]]
    result, table = peer.fit(ours, em_iter=0), hamilton.summary()
    assert hamilton.score(growth) == pytest.approx(result.llf, abs=1e-5)
    assert_allclose([*table["mean_se"], table["lag 1_se"].iloc[0]], result.bse[[2, 3, 5]], rtol=0.01)
    assert_allclose(table["mean"], [-0.5, 2], atol=0.2)
    assert hamilton.diagnose(growth).tests["p_value"].min() > 0.01


def test_hamiltons_forecast_equals_a_sum_over_histories(growth, hamilton):
    """Given the regimes, the distances from their means are an autoregression, whose forecast is linear."""
    (means,), (lags,), trans = hamilton.intercept_.T, hamilton.coef_[0].T, hamilton.transmat_
    peer = MarkovAutoregression(growth, 2, order=2, switching_ar=False)
    joint = peer.filter([*trans[:, 0], *means, hamilton.covars_[0, 0, 0], *lags]).filtered_joint_probabilities
    expected = np.zeros(3)
    for now, before in itertools.product(range(2), repeat=2):
        distances = [growth[-2] - means[before], growth[-1] - means[now]]
        for step in range(3):
            distances.append(lags @ distances[:-3:-1])
            level = np.linalg.matrix_power(trans, step + 1)[now] @ means + distances[-1]
            expected[step] += joint[now, before, :, -1].sum() * level
    forecast = hamilton.forecast(growth, 3)
    assert_allclose(forecast.to_frame()["mean"], expected, atol=0.005)
    assert_allclose(forecast.paths(40_000).mean(axis=1), expected, atol=0.02)
    assert list(forecast.regimes) == ["recession", "expansion"]
    assert hamilton.forecast(growth, start="recession").mean == pytest.approx(trans[0] @ means)


def test_a_sample_of_hamiltons_model_gives_its_parameters_back(hamilton):
    values, states = hamilton.sample(6000)
    again = hf.RegimeHMM(2, **HAMILTON).fit(values)
    assert_allclose(again.coef_, hamilton.coef_, atol=0.04)
    assert_allclose(again.means_, hamilton.means_, atol=0.06)
    assert (again.decode(values) == states).mean() > 0.95


@pytest.mark.parametrize(
    ("shared", "switching"), [("b", [True, True, False]), (["intercept", "a"], [False, False, True])]
)
def test_shared_coefficients_reach_statsmodels_optimum(shared, switching):
    rng = np.random.default_rng(0)
    x, states = pd.DataFrame(rng.normal([3, -1], [1, 2], (800, 2)), columns=["a", "b"]), chain(TRANS, 800, rng)
    terms = np.array([1.0, 0.5, -0.3]) + np.outer(states, switching)
    y = terms[:, 0] + (terms[:, 1:] * x).sum(axis=1) + rng.normal(size=800) * (0.5 + states)
    model = hf.RegimeHMM(2, emission="gaussian", shared=shared, tol=1e-6).fit(y, exog=x)
    found = np.hstack([model.intercept_, model.coef_[..., 0]])
    assert (np.ptp(found, axis=0) > 1e-9).tolist() == switching
    peer = MarkovRegression(
        y, 2, exog=x, switching_trend=switching[0], switching_exog=switching[1:], switching_variance=True
    )
    ours = [*model.transmat_[:, 0], *(one for term, own in zip(found.T, switching) for one in term[: 1 + own])]
    ours = np.append(ours, model.covars_)
    assert model.score(y, exog=x) == pytest.approx(peer.loglike(ours), abs=1e-6)
    assert model.score(y, exog=x) > peer.fit(ours, em_iter=0).llf - 0.05
    assert model.selection_["n_parameters"].item() == len(ours) + 1  # and the first row's state


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_states": 3, "names": ["a", "b"]}, "2 entries"),
        ({"names": ["a", "a"]}, "different words"),
        ({"names": "ab"}, "different words"),
        ({"order_by": "level"}, "order_by must"),
        ({"order_by": "mean", "topology": "left-right"}, "ergodic"),
        ({"ar_order": 1, "shared": ["lag 2"]}, r"terms are \['intercept', 'mean', 'lag 1', 'lags'\]"),
        ({"shared": "variance"}, "covariance='tied'"),
        (HAMILTON | {"n_states": 3, "ar_order": 4}, "243 histories"),
        (HAMILTON | {"ar_order": 5}, "64 histories"),
        (HAMILTON | {"emission": "mixture"}, "needs emission"),
        (HAMILTON | {"emission": "skew-t"}, "needs emission"),
        (HAMILTON | {"topology": "left-right"}, "ergodic"),
        ({"criterion": "kgo", "emission": "poisson"}, "mixtures"),
    ],
    ids=str,
)
def test_settings_that_cannot_be_met_are_named(growth, settings, message):
    with pytest.raises(ValueError, match=message):
        hf.RegimeHMM(**settings).fit(growth)
