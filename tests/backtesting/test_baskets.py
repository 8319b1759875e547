import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

import hmmfin as hf
from hmmfin.backtesting import InverseVolatility, MinimumVariance, RiskParity

pytestmark = pytest.mark.filterwarnings("ignore::hmmfin.DataWarning")
BASKET = {name: hf.sample_prices(name)["2006":"2008"] for name in ("sp500", "ibm", "aapl")}
WEIGHTS = {"sp500": 0.5, "ibm": 0.3, "aapl": 0.2}
FOLDS = {"min_train": 500, "refit_every": 150}
BY_REGIME = {"calm": WEIGHTS, "unsettled": {"ibm": 0.5}, "turbulent": {}}


def allocate(rule, seed):
    factors = np.random.default_rng(seed).normal(size=(4, 6)) * [[0.1], [0.2], [0.3], [0.02]]
    covariance = pd.DataFrame(factors @ factors.T)
    return rule(pd.DataFrame(index=[0]), covariance).to_numpy()[0], covariance.to_numpy()


@given(st.integers(0, 10**6))
def test_the_allocation_rules_meet_their_definitions(seed):
    weights, covariance = allocate(InverseVolatility(), seed)
    assert np.ptp(weights * np.sqrt(covariance.diagonal())) < 1e-12
    weights, _ = allocate(RiskParity(), seed)
    contributions = weights * (covariance @ weights)
    assert contributions == pytest.approx(contributions.mean())
    weights, _ = allocate(MinimumVariance(), seed)
    limits = {"bounds": [(0, 1)] * 4, "constraints": {"type": "eq", "fun": lambda w: w.sum() - 1}, "tol": 1e-14}
    best = minimize(lambda w: w @ covariance @ w, np.full(4, 0.25), method="SLSQP", **limits)
    assert (weights.min() >= 0, weights.sum()) == (True, pytest.approx(1))
    assert weights @ covariance @ weights == pytest.approx(best.fun, rel=1e-5)


def test_weights_by_regime_follow_the_portfolios_call():
    result = hf.backtest(BASKET, weights=WEIGHTS, strategy=BY_REGIME, cost_bps=0, **FOLDS)
    portfolio = hf.prices.portfolio_prices(BASKET, WEIGHTS)
    assert result.labels.equals(hf.backtest(portfolio, **FOLDS).labels)
    wanted = pd.DataFrame(BY_REGIME).T.fillna(0).loc[result.labels[:-2], list(BASKET)]
    assert result.positions.to_numpy().tolist() == wanted.to_numpy().tolist()
    assert result.returns["benchmark"].to_numpy() == pytest.approx(portfolio["Close"].pct_change()[503:])
    assert result.status.position.tolist() == [0, 0, 0]


@pytest.mark.parametrize("strategy", ["risk_parity", "volatility_target", BY_REGIME])
def test_later_prices_change_no_earlier_row(strategy):
    cut = {name: prices[:680] for name, prices in BASKET.items()}
    short, whole = (hf.backtest(one, weights=WEIGHTS, strategy=strategy, **FOLDS) for one in (cut, BASKET))
    assert list(whole.returns) == ["strategy", "benchmark", "no_regimes"]
    for name in ("regimes", "positions", "returns", "forecasts"):
        pd.testing.assert_frame_equal(getattr(short, name), getattr(whole, name)[: cut["ibm"].index[-1]], atol=1e-10)
    wanted = whole.positions.loc[BASKET["ibm"].index[681]]
    assert hf.status(cut, weights=WEIGHTS, strategy=strategy, **FOLDS).position.tolist() == pytest.approx(wanted)


def test_a_basket_of_one_is_the_asset():
    alone, basket = hf.backtest(BASKET["ibm"], **FOLDS), hf.backtest({"ibm": BASKET["ibm"]}, **FOLDS)
    assert basket.returns["strategy"].equals(alone.returns["strategy"])
    assert basket.returns["benchmark"].equals(alone.returns["buy_and_hold"])
    pd.testing.assert_frame_equal(basket.forecasts[alone.forecasts.columns], alone.forecasts)
    assert basket.forecasts["joint_log_score"].to_numpy() == pytest.approx(alone.forecasts["log_score"])


def test_the_order_of_the_assets_changes_nothing():
    one, other = (
        hf.backtest(basket, weights=WEIGHTS, strategy="minimum_variance", **FOLDS)
        for basket in (BASKET, dict(reversed(BASKET.items())))
    )
    pd.testing.assert_frame_equal(one.positions, other.positions, check_like=True, atol=1e-9)
    pd.testing.assert_frame_equal(one.forecasts, other.forecasts, rtol=1e-6)


def test_a_users_allocation_is_checked_for_looking_ahead():
    def winners(regimes, closes, lag=0):
        rose = closes.pct_change(20).shift(lag) > 0
        return rose / 3

    assert hf.backtest(BASKET, strategy=winners, **FOLDS).positions.nunique().tolist() == [2, 2, 2]
    with pytest.raises(hf.DataError, match="looks ahead"):
        hf.backtest(BASKET, strategy=lambda regimes, closes: winners(regimes, closes, -1), **FOLDS)
    with pytest.raises(hf.DataError, match="gold"):
        hf.backtest(BASKET, strategy=lambda regimes: {"gold": 1.0}, **FOLDS)


def test_joint_scores_stand_beside_the_baselines():
    scores = hf.backtest(BASKET, **FOLDS).scores
    assert scores.loc["no_change", "joint_lead"] > 100
    assert np.isnan(scores.loc["har", "joint_lead"])


@pytest.mark.parametrize("bar", ["W-FRI", "M"])
def test_long_bars_match_whether_dated_by_their_last_day_or_their_last_trading_day(bar):
    daily = {name: hf.sample_prices(name)["Close"]["2006":"2012-09-28"] for name in ("sp500", "ibm")}
    traded = {name: one.groupby(one.index.to_period(bar)).tail(1) for name, one in daily.items()}
    traded["ibm"].iloc[-2] /= 100
    ending = {name: one.set_axis(one.index.to_period(bar).end_time.normalize()) for name, one in traded.items()}
    mixed = traded | {"sp500": ending["sp500"]}
    pd.testing.assert_frame_equal(hf.log_returns(mixed), hf.log_returns(ending), check_freq=False)
    found, wanted = (hf.walk_forward(one, min_train=len(traded["ibm"]) - 4)["var_99"] for one in (mixed, ending))
    assert found.tolist() == wanted.tolist()


@pytest.mark.parametrize(("earlier", "weekday"), [(5, "Sunday"), (4, "Monday"), (2, "Wednesday")])
def test_weeks_dated_by_different_weekdays_are_refused_rather_than_paired_wrongly(earlier, weekday):
    weeks = {name: hf.sample_prices(name)["Close"].resample("W-FRI").last() for name in ("sp500", "nasdaq")}
    weeks["nasdaq"] = weeks["nasdaq"].shift(-earlier, freq="D")
    with pytest.raises(hf.DataError, match=f"those of sp500 on Fridays, and those of nasdaq on {weekday}s"):
        hf.log_returns(weeks)


def test_exposures_in_percent_are_refused():
    with pytest.raises(ValueError, match=r"such as 0\.5 for 50%"):
        hf.backtest(BASKET, strategy={"calm": 100, "unsettled": 50, "turbulent": 0}, **FOLDS)


def test_a_second_row_in_the_last_month_moves_no_earlier_date():
    daily = {name: hf.sample_prices(name)["Close"][:"2018-10-31"] for name in ("sp500", "nasdaq")}
    traded = daily["nasdaq"].groupby(daily["nasdaq"].index.to_period("M")).tail(1)
    ending = {name: one.resample("ME").last() for name, one in daily.items()}
    twice = pd.concat([traded, daily["nasdaq"].loc[["2018-10-30"]]]).sort_index()
    found = hf.log_returns({"sp500": ending["sp500"], "nasdaq": twice})
    pd.testing.assert_frame_equal(found, np.log(pd.DataFrame(ending)).diff()[1:], check_freq=False)


def test_thinly_traded_assets_match_only_on_the_same_day():
    rng, closes = np.random.default_rng(0), hf.sample_prices("sp500")["Close"]
    weeks = closes.groupby(closes.index.to_period("W"))
    thin = {name: weeks.sample(1, random_state=rng) for name in "ab"}
    assert hf.log_returns(thin).index.equals(thin["a"].index.intersection(thin["b"].index)[1:])


def test_exposures_read_as_text_are_numbers():
    written = {"calm": "0.8", "unsettled": "0.8", "turbulent": "0.8"}
    assert hf.status(BASKET, strategy=written, **FOLDS).position.sum() == pytest.approx(0.8)


def test_holding_a_little_cash_leaves_an_assets_calls_as_they_are():
    prices = hf.sample_prices("sp500")["2010":]
    agree = hf.status({"sp500": prices}, weights=[0.99]).labels == hf.status(prices).labels
    assert agree.mean() > 0.99
