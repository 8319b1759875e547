import numpy as np
import pandas as pd
import pytest

import hmmfin as hf
from tests.simulation import chain

pytestmark = pytest.mark.filterwarnings("ignore::hmmfin.DataWarning")
PRICES = hf.sample_prices("sp500")


def closes(returns, frequency="B"):
    return pd.Series(100 * np.exp(np.cumsum(returns)), pd.date_range("2001", periods=len(returns), freq=frequency))


@pytest.fixture(scope="module")
def model():
    return hf.MarketRegimes().fit(PRICES)


def test_it_goes_through_the_whole_pipeline(model):
    assert model.regime_names_ == ["calm", "unsettled", "turbulent"]
    assert model.states_.selection_["bic"].idxmin() == model.n_states_ > 3
    assert model.states_.history_["generation"].max() > 0
    assert model.states_.gains_["hmmlearn"] > 0
    assert model.summary()["annual_volatility"].is_monotonic_increasing
    assert model.predict_proba(PRICES).sum(axis=1).to_numpy() == pytest.approx(1)


def test_no_row_depends_on_a_later_one(model):
    pd.testing.assert_frame_equal(model.predict_proba(PRICES[:3000]), model.predict_proba(PRICES)[:2999], rtol=1e-12)


@pytest.mark.parametrize("day", ["2008-09-15", "2010-05-07", "2011-08-04", "2015-08-24", "2018-02-05", "2018-10-11"])
@pytest.mark.parametrize("columns", [slice(None), ["Close"]])
def test_a_crash_is_never_calm(day, columns):
    assert hf.status(PRICES.loc[:day, columns]).regime in ("unsettled", "turbulent")


@pytest.mark.parametrize("day", ["1987-10-16", "2008-09-15", "2018-02-05", "2020-02-25"])
def test_nor_are_the_eves_of_the_great_ones(reference_data, day):
    assert hf.status(hf.read_prices(reference_data / "market/sp500.csv")[:day]).regime != "calm"


@pytest.mark.parametrize("wild_share", [0.15, 0.5])
def test_true_regimes_get_the_same_names_however_common(wild_share):
    rng, leave = np.random.default_rng(0), 0.004 * np.array([wild_share, 1 - wild_share]) / 0.5
    states = chain(np.diag(1 - leave) + np.diag(leave)[:, ::-1], 2500, rng)
    prices = closes(rng.normal(0, np.where(states, 0.025, 0.007)))
    labels = hf.MarketRegimes().fit(prices).labels(prices)
    assert (labels[states[1:] == 0] == "calm").mean() > 0.7
    assert (labels[states[1:] == 0] == "turbulent").mean() < 0.06
    assert (labels[states[1:] == 1] == "turbulent").mean() > 0.7


@pytest.mark.parametrize("dof", [4, 1000])
@pytest.mark.parametrize("seed", range(5))
def test_noise_has_no_regimes(seed, dof):
    prices = closes(np.random.default_rng(seed).standard_t(dof, 2000) * 0.01)
    model = hf.MarketRegimes().fit(prices)
    assert model.regime_names_ == list(model.predict_proba(prices)) == ["no regimes"]


def test_noise_is_held_through_until_it_breaks():
    returns = np.random.default_rng(0).standard_t(5, 1200) * np.where(np.arange(1200) < 1150, 0.0005, 0.008)
    returns[1150] = -0.17
    result = hf.backtest(closes(returns))
    assert set(result.labels[:-50]) == {"no regimes"}
    assert set(result.labels[-50:-20]) == {"turbulent"}
    assert (result.positions[:-48] == 1).all()


def test_volatility_that_triples_is_turbulent_before_any_refit():
    returns = np.random.default_rng(0).standard_t(5, 800) * np.where(np.arange(800) < 770, 0.01, 0.03)
    assert hf.status(closes(returns)).regime == "turbulent"


def test_the_time_of_day_is_no_regime():
    rng, hours = np.random.default_rng(0), np.arange(2500) % 24
    daily = np.where((hours >= 13) & (hours < 18), 3.0, 1.0) * 0.001
    assert hf.MarketRegimes().fit(closes(rng.normal(0, daily), "h")).regime_names_ == ["no regimes"]
    prices = closes(rng.normal(0, daily * np.repeat([1, 1, 2.5, 1, 1.5], 500)), "h")
    turbulence = hf.MarketRegimes().fit(prices).predict_proba(prices)["turbulent"]
    by_hour = turbulence.groupby(turbulence.index.hour).mean()
    assert np.ptp(by_hour) < 0.05


@pytest.mark.parametrize("kind", ["volatility", "trend", "correlation"])
def test_a_file_keeps_every_answer_and_knows_other_bars(kind, tmp_path):
    basket = {name: hf.sample_prices(name)["2006":"2009"] for name in ("sp500", "ibm")}
    model = hf.MarketRegimes(kind).fit(basket)
    model.save(tmp_path / "model.json")
    loaded = hf.load_model(tmp_path / "model.json")
    for method in ("predict_proba", "smooth", "labels", "episodes"):
        assert getattr(loaded, method)(basket).equals(getattr(model, method)(basket))
    assert loaded.summary().equals(model.summary())
    assert len(loaded.plot(basket).data)
    with pytest.raises(hf.DataError, match="1 month apart"):
        loaded.labels({name: prices[::21] for name, prices in basket.items()})


def test_a_saved_model_says_when_it_is_given_another_series(model, tmp_path):
    model.save(tmp_path / "model.json")
    with pytest.warns(hf.DataWarning, match="another series"):
        today = hf.status(hf.sample_prices("nasdaq"), model=hf.load_model(tmp_path / "model.json"))
    assert "another series" in today.to_dict()["caveats"][0]


def test_trend_calls_know_the_bear_markets():
    result = hf.backtest(PRICES, model=hf.MarketRegimes(kind="trend"), refit_every=252)
    assert result.labels[["2002-07-01", "2006-12-01", "2008-10-01", "2013-06-03"]].tolist() == ["bear", "bull"] * 2
    assert set(result.positions) == {0, 1}
    assert result.call_scores.loc["regimes", "balanced_accuracy_hindsight"] > 0.7


def test_correlation_regimes_are_named_for_what_they_are():
    rng, truth = np.random.default_rng(0), np.tile(np.repeat([-0.6, 0.6, 0.0], 300), 2)
    stocks, other, noise = rng.normal(0, 0.01, (3, len(truth)))
    bonds = truth * stocks + np.sqrt(1 - truth**2) * other
    basket = {"us": closes(stocks), "bonds": closes(bonds / 2), "europe": closes(stocks + noise / 3)}
    found = hf.backtest(basket, min_train=900, refit_every=500).correlation_regimes
    assert sorted(found.model.sides_) == [["bonds"], ["europe", "us"]]
    names = pd.Series(truth[901:]).map({-0.6: "hedging", 0.0: "unrelated", 0.6: "together"})
    assert (found.labels.to_numpy() == names).mean() > 0.75
    correlation = found.asset_summary.xs("bonds", level="asset")["correlation_with_us"]
    assert correlation["hedging"] < -0.4 < 0.4 < correlation["together"]
    with pytest.raises(hf.DataError, match="two assets"):
        hf.MarketRegimes("correlation").fit(basket["us"])


@pytest.mark.filterwarnings("error::hmmfin.DataWarning")
@pytest.mark.parametrize("zone", ["UTC", "Asia/Tokyo"])
@pytest.mark.parametrize("kind", ["volatility", "correlation"])
def test_the_same_instants_in_another_zone_get_the_same_answers(kind, zone):
    opens = pd.bdate_range("2021-01-04", periods=90) + pd.Timedelta(hours=10)
    dates = (opens.repeat(13) + pd.to_timedelta(np.tile(np.arange(13) * 30, 90), "min")).tz_localize("America/New_York")
    sizes = np.tile([4, 2, 1, 1, 1, 0.7, 0.5, 0.5, 0.7, 1, 1, 1.5, 2.5], 90) * np.exp(np.sin(np.arange(1170) / 60) / 2)
    returns = np.random.default_rng(0).normal(0, sizes / 1000, (2, 1170))
    local = pd.DataFrame(100 * np.exp(returns.cumsum(axis=1).T), dates, ["a", "b"])[:-1]
    abroad = local.tz_convert(zone)
    model = hf.MarketRegimes.from_dict(hf.MarketRegimes(kind).fit(local).to_dict())
    pool = hf.ScaledPool.from_dict(hf.ScaledPool().fit(local[100:]).to_dict())

    assert model.predict_proba(abroad).equals(model.predict_proba(local).tz_convert(zone))
    assert pool.forecast(abroad, 3).covariance.equals(pool.forecast(local, 3).covariance)
    wanted, found = hf.status(local, model=model, forecaster=pool), model.live(abroad[:-1], pool).update(abroad[-1:])
    for name in ("regime", "since", "bars", "var_99"):
        assert getattr(found, name) == getattr(wanted, name)


def test_a_short_position_in_one_history_keeps_its_weight():
    prices = PRICES["Close"]["2005":"2008"]
    short = 100 * (1 - prices.pct_change().fillna(0)).cumprod()
    model = hf.MarketRegimes("trend").fit(prices, weights=[-1])
    assert model.labels(prices).equals(hf.MarketRegimes("trend").fit(short).labels(short))
    assert model.labels(prices).iloc[-1] == "bull"
    wanted = hf.status(prices, model=hf.MarketRegimes("trend"), weights=[-1])
    for found in (hf.status(prices, model=model), model.live(prices).status):
        assert (found.regime, found.var_99) == (wanted.regime, wanted.var_99)


def test_correlation_regimes_describe_the_portfolio_of_their_weights():
    basket = {name: hf.sample_prices(name)["2006":"2007"] for name in ("sp500", "aapl")}
    model = hf.MarketRegimes("correlation").fit(basket, {"sp500": 0.9, "aapl": 0.1})
    simple = np.expm1(hf.log_returns(basket)) @ [0.9, 0.1]
    assert (1 + model.episodes(basket)["return"]).prod() == pytest.approx((1 + simple).prod())
    following = np.log1p(simple).shift(-1)[model.labels(basket) == "together"]
    assert model.summary().loc["together", "annual_volatility"] == pytest.approx(following.std() * 252**0.5, rel=0.01)


def test_a_live_object_refuses_a_forecaster_that_it_could_not_save(model):
    with pytest.raises(ValueError, match="ScaledPool instance is not fitted"):
        model.live(PRICES, hf.ScaledPool())


@pytest.mark.parametrize(
    ("model", "data", "change"),
    [
        (hf.MarketRegimes(), PRICES[-300:], {"kind": "trend"}),
        (hf.JumpModel(2, penalty=1), hf.log_returns(PRICES[-300:]) * 100, {"n_states": 1}),
    ],
)
def test_a_setting_changed_after_the_fit_does_not_spoil_a_file(tmp_path, model, data, change):
    settings, path = model.get_params(), tmp_path / "model.json"
    model.fit(data).save(path)
    with pytest.raises(hf.DataError, match="settings changed"):
        model.set_params(**change).save(path)
    assert hf.load_model(path).get_params() == settings


def test_changing_an_answer_changes_no_later_one():
    basket = {name: hf.sample_prices(name)["2006":"2007"] for name in ("sp500", "aapl", "ibm")}
    model, forecast = hf.MarketRegimes("correlation").fit(basket), hf.status(basket).forecast(2)
    before, chances = model.predict_proba(basket), forecast.regimes
    max(model.sides_, key=len).pop()
    chances *= 100
    assert model.predict_proba(basket).equals(before)
    assert forecast.regimes.sum(axis=1).to_numpy() == pytest.approx(1)
