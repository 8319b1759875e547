"""Scenarios, joint paths, the inputs of a forecast, and the skewed family from end to end."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

import hmmfin as hf
from hmmfin.model.standpoint import Standpoint


@pytest.fixture(scope="module")
def opposed(market):
    X = market.assign(nasdaq=market["nasdaq"].sample(frac=1, random_state=0).to_numpy() - 0.3 * market["sp500"])
    return hf.RegimeHMM(2, emission="gaussian").fit(X), X


def test_the_paths_of_two_columns_are_joint(opposed):
    model, X = opposed
    first, second = (model.forecast(X, 20, target=name).paths(20_000) for name in X)
    chances, means = model.forecast(X).regimes.iloc[0].to_numpy(), model.means_
    cov = np.tensordot(chances, model.covars_, 1) + np.cov(means.T, aweights=chances, ddof=0)
    assert_allclose(np.cov(first.iloc[0], second.iloc[0]), cov, rtol=0.05, atol=0.03 * cov[0, 0])
    assert first.iloc[-1].corr(second.iloc[-1]) < 0
    both = model.forecast(X, 20, target=[0.6, 0.4])
    assert_allclose(both.paths(20_000), 0.6 * first + 0.4 * second, atol=1e-12)
    assert both.paths(20_000).iloc[-1].std() == pytest.approx(both.volatility, rel=0.03)
    with pytest.raises(ValueError, match="n must"):
        both.paths(10**8)


@pytest.mark.parametrize("name", ["driven", "regression", "tied"])
def test_joint_paths_follow_lags_and_inputs(cases, name):
    case = cases(name)
    X = pd.DataFrame(case.X)[:-4]
    forecast = case.model.forecast(X, 4, **case.inputs)
    drawn = Standpoint.at_end(case.model.fitted_, X, 1, 4, *map(case.inputs.get, ("exog", "transition_exog")))
    values = drawn.paths(40_000, 4, np.random.default_rng(0))[..., 0]
    total = values[:, -1] if case.model.values_ == "levels" else values.sum(1)
    assert total.mean() == pytest.approx(forecast.mean, abs=0.02 * forecast.volatility)
    assert total.std() == pytest.approx(forecast.volatility, rel=0.05)


def test_a_scenario_starts_from_its_regime_whatever_today_is(r, model):
    for number, name in enumerate(model.regime_names_):
        for forecast in (model.forecast(r, 2, start=name), model.live(r[:50]).forecast(2, start=name)):
            assert_allclose(forecast.regimes, [model.transmat_[number], model.transmat_[number] @ model.transmat_])
        assert {model.sample(3, seed, start=name)[1][0] for seed in range(20)} == {number}
    with pytest.raises(ValueError, match=r"\['calm', 'turbulent'\], not 'bear'"):
        model.forecast(r, start="bear")


def test_a_dict_of_sequences_takes_a_list_of_inputs(market):
    X, x = {"early": market["nasdaq"][:400], "late": market["nasdaq"][400:-1]}, market["sp500"]
    model = hf.RegimeHMM(2).fit(X, exog=[x[:401], x[400:]])
    found = model.forecast(X, exog=[x[:401], x[400:]])
    assert [found[key].mean for key in X] == [model.forecast(X[key], exog=x).mean for key in X]


def test_daily_inputs_match_by_date_and_others_name_their_clocks(market):
    y, x = market["nasdaq"][:-1], market["sp500"]
    model = hf.RegimeHMM(2).fit(y, exog=x)
    zoned, late = y.tz_localize("America/New_York"), x.set_axis(x.index + pd.Timedelta(hours=16))
    for given in (x, late, x.tz_localize("America/Chicago"), late.tz_localize("UTC")):
        assert model.score(zoned, exog=given) == model.score(y, exog=x)
        assert model.forecast(zoned, exog=given).mean == model.forecast(y, exog=x).mean
    hours = pd.date_range("2020", periods=len(y), freq="h")
    with pytest.raises(hf.DataError, match=r"clocks differ.*UTC"):
        hf.RegimeHMM(2).fit(y.set_axis(hours.tz_localize("UTC")), exog=x[:-1].set_axis(hours))


def test_a_skewed_model_is_recovered_and_its_risk_is_its_own_densitys():
    rng, rows = np.random.default_rng(0), 3000
    states = np.arange(rows) // 150 % 2
    noise = stats.skewnorm.rvs(np.take([0.0, -2.5], states), random_state=rng) / np.sqrt(rng.chisquare(6, rows) / 6)
    X = np.take([0.0, 0.02], states) + np.take([0.006, 0.03], states) * noise
    model = hf.RegimeHMM(2, emission="skew-t").fit(X)
    skew = model.parameters().xs("skew", level="parameter")
    assert (np.abs(skew["estimate"] - [0, -2.5]) < 3 * skew["std_error"]).all()
    assert model.diagnose(X).tests["p_value"].min() > 0.01 > hf.RegimeHMM(2).fit(X).diagnose(X).tests["p_value"].min()

    past, forecast = X[-60:], model.forecast(X[-60:])
    grid = np.linspace(-1.5, -forecast.value_at_risk(0.99), 801)
    density = np.exp(model.score_sequences([np.append(past, x) for x in grid]) - model.score(past))
    assert integrate.simpson(density, x=grid) == pytest.approx(0.01, rel=2e-3)
    assert integrate.simpson(-grid * density, x=grid) / 0.01 == pytest.approx(forecast.expected_shortfall(), rel=2e-3)
    with pytest.raises(ValueError, match="one column"):
        hf.RegimeHMM(emission="skew-t").fit(rng.normal(size=(100, 2)))
