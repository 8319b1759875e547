import numpy as np
import pandas as pd
import pytest

import hmmfin as hf
from hmmfin.backtesting import STRATEGIES, RegimeExposure
from hmmfin.forecasting import EWMA

pytestmark = pytest.mark.filterwarnings("ignore::hmmfin.DataWarning")
PRICES = hf.sample_prices("sp500")["2009":"2011"]
FOLDS = {"min_train": 400, "refit_every": 200}


@pytest.fixture(scope="module")
def result():
    return hf.backtest(PRICES, **FOLDS)


def trend_when_calm(regimes, prices):
    return (prices["Close"] > prices["Close"].rolling(20).mean()) * regimes["calm"]


@pytest.mark.parametrize("strategy", [*list(STRATEGIES)[:4], trend_when_calm])
def test_later_rows_change_no_regime_position_or_return(strategy):
    changed = PRICES.astype(float)
    changed.iloc[700:] = 0.5 * changed.iloc[700:].to_numpy()[::-1]
    options = {"strategy": strategy, "forecaster": EWMA(), "cash": 0.02, **FOLDS}
    cut, whole = hf.backtest(PRICES[:700], **options), hf.backtest(changed, **options)
    assert cut.positions.nunique() > 1
    for name in ("regimes", "positions", "returns"):
        assert getattr(cut, name).to_numpy() == pytest.approx(
            getattr(whole, name)[: PRICES.index[699]].to_numpy(), abs=1e-12
        )


@pytest.fixture(scope="module")
def plain():
    return hf.backtest(PRICES, model=hf.RegimeHMM(2), strategy="hysteresis", **FOLDS)


def test_the_default_rule_trades_on_the_call(result):
    assert result.labels.nunique() == 3
    wanted = result.labels.map({"calm": 1.0, "unsettled": 0.5, "turbulent": 0.0})
    assert result.positions.tolist() == wanted.tolist()[:-2]


def test_hysteresis_worked_in_a_loop(plain):
    result = plain
    signals, holding = [], 1.0
    for turbulent in result.regimes["turbulent"]:
        holding = 0.0 if turbulent > 0.95 else 1.0 if turbulent < 0.05 else holding
        signals.append(holding)
    held, asset = np.array(signals[:-2]), PRICES["Close"].pct_change()[403:]
    assert result.positions.tolist() == held.tolist()
    assert result.returns["buy_and_hold"].to_numpy() == pytest.approx(asset)
    costs = 5e-4 * np.abs(np.diff(held, prepend=held[0]))
    assert costs.any()
    assert result.returns["strategy"].to_numpy() == pytest.approx(held * asset - costs)


def test_regimes_are_filtered_by_a_model_of_the_past(plain):
    returns = hf.log_returns(PRICES)
    wanted = hf.RegimeHMM(2).fit(returns[:400]).predict_proba(returns)[400:599]
    pd.testing.assert_frame_equal(plain.regimes[:199], wanted, atol=5e-3)


def test_no_delay_moves_positions_one_bar_earlier(result):
    prompt = hf.backtest(PRICES, delay=0, **FOLDS)
    assert prompt.positions.shift().dropna().equals(result.positions)


def test_volatility_target_uses_the_forecast_for_the_bar_it_holds():
    result = hf.backtest(PRICES, strategy="volatility_target", forecaster=EWMA(), delay=0, bars_per_year=250, **FOLDS)
    wanted = (0.1 / (result.forecasts["volatility"] * np.sqrt(250))).clip(upper=1)
    assert result.positions.to_numpy() == pytest.approx(wanted[1:])


@pytest.mark.parametrize(
    "cheat",
    [
        lambda regimes: regimes["calm"].shift(-1) > 0.5,
        lambda regimes: regimes["calm"] / regimes["calm"].mean(),
        lambda regimes, prices: prices["Close"].diff().shift(-2) > 0,
    ],
)
def test_a_rule_that_looks_ahead_is_refused(cheat):
    with pytest.raises(hf.DataError, match="looks ahead"):
        hf.backtest(PRICES, strategy=cheat, **FOLDS)


def test_dividends_count():
    paying = PRICES.assign(**{"Adj Close": PRICES["Close"] * 1.0001 ** np.arange(len(PRICES))})
    result = hf.backtest(paying, strategy=RegimeExposure({"turbulent": 1, "calm": 1}), **FOLDS)
    assert result.returns["strategy"].to_numpy() == pytest.approx(paying["Adj Close"].pct_change()[403:])


@pytest.mark.parametrize(("frequency", "yearly"), [("W", 52), ("D", 365), ("h", 8766)])
def test_annual_figures_follow_the_dates(frequency, yearly):
    closes = PRICES["Close"].set_axis(pd.date_range("2000", periods=len(PRICES), freq=frequency, tz="Asia/Tokyo"))
    result = hf.backtest(closes, **FOLDS)
    wanted = result.returns["buy_and_hold"].std() * np.sqrt(yearly)
    assert result.performance.loc["buy_and_hold", "volatility"] == pytest.approx(wanted, rel=0.01)


def test_an_automatic_count_is_fixed_on_the_first_window():
    steps = np.random.default_rng(0).normal(0, np.repeat([0.01, 0.01, 0.01, 0.01, 0.05, 0.01, 0.05], 100))
    closes = pd.Series(np.exp(steps.cumsum()), pd.bdate_range("2020", periods=700))
    result = hf.backtest(closes, model=hf.RegimeHMM(max_states=2), min_train=390, refit_every=200)
    assert result.model.n_states_ == 1
    assert (result.positions == 1).all()


def test_features_reach_the_model():
    result = hf.backtest(PRICES, features=["log_return", "momentum_10"], **FOLDS)
    assert list(result.model.feature_names_in_) == ["log_return", "momentum_10"]
    assert result.regimes.sum(axis=1).to_numpy() == pytest.approx(1)


@pytest.mark.parametrize(
    "options",
    [
        {"features": ["log_volatility"]},
        {"features": ["log_range", "log_return"]},
        {"features": ["momentum_21"], "model": hf.RegimeHMM(2, covariance="tied")},
    ],
)
def test_turbulent_is_the_wilder_regime_whatever_orders_the_models_states(options):
    result = hf.backtest(PRICES, **options, **FOLDS)
    squares = hf.log_returns(PRICES)[400:] ** 2
    for regimes in (result.regimes, result.hindsight.regimes):
        variance = squares @ regimes / regimes.sum()
        assert variance["turbulent"] > 1.5 * variance["calm"]


def test_hindsight_is_labelled_and_kept_apart(plain):
    result = plain
    assert list(result.hindsight.performance.index) == ["hindsight_not_tradable"]
    assert not any("hindsight" in name for name in result.returns)
    returns = hf.log_returns(PRICES)
    smoothed = hf.RegimeHMM(2).fit(returns).smooth(returns)[400:]
    assert result.hindsight.regimes.to_numpy() == pytest.approx(smoothed.to_numpy(), abs=5e-3)
    risk = result.performance["volatility"]
    assert risk["constant_hindsight"] == pytest.approx(risk["strategy"], rel=1e-3)


def test_tables_add_up_and_are_written(result, tmp_path):
    assert (1 + result.by_year).prod().to_numpy() == pytest.approx((1 + result.returns).prod())
    by_regime = result.by_regime
    overall = np.expm1(by_regime["share"] @ np.log1p(by_regime["strategy_return"]))
    assert overall == pytest.approx(result.performance.loc["strategy", "annual_return"])
    assert len(result.to_csv(tmp_path / "tables")) == 11
    scores = pd.read_csv(tmp_path / "tables" / "scores.csv", index_col=0)
    assert scores.loc["forecaster", "log_score"] == pytest.approx(result.forecasts["log_score"].mean())
    assert list(scores.index[1:]) == ["no_regimes", "gjr_garch", "har", "ewma", "no_change"]
    assert "95% interval" in repr(result)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"delay": -1}, "delay"),
        ({"cost_bps": -1}, "cost_bps"),
        ({"strategy": "moon"}, "hysteresis"),
        ({"cash": 5}, "0.05"),
        ({"levels": [99]}, "such as 0.99"),
        ({"strategy": "risk_parity"}, "needs a basket"),
        ({"model": hf.MarketRegimes(), "features": "log_range"}, "pass a RegimeHMM"),
        ({"model": hf.MarketRegimes("mood")}, "volatility, trend"),
        ({"strategy": RegimeExposure({"bull": 1, "bear": 0})}, "calm.*turbulent"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        hf.backtest(PRICES, **options, **FOLDS)


@pytest.mark.parametrize("restamp", [lambda days: days + pd.Timedelta(hours=16), lambda days: days.tz_localize("UTC")])
def test_daily_positions_match_by_date_whatever_their_clock(result, restamp):
    found = hf.backtest(PRICES, strategy=lambda regimes: regimes["calm"].set_axis(restamp(regimes.index)), **FOLDS)
    assert found.positions.to_numpy() == pytest.approx(result.regimes["calm"][:-2])


def test_another_assets_regimes_are_its_own_real_time_calls():
    stock = hf.sample_prices("ibm")["2009-03":"2011-10"]
    traded = hf.backtest(stock, regimes_from=PRICES, **FOLDS)
    own = hf.backtest(PRICES[:"2011-10"], **FOLDS)
    assert traded.labels.tolist() == own.labels[traded.labels.index].tolist()
    assert traded.returns["buy_and_hold"].to_numpy() == pytest.approx(stock["Adj Close"].pct_change()[403:])
    assert hf.status(stock, regimes_from=PRICES, **FOLDS).to_dict() == traded.status.to_dict()
    with pytest.raises(hf.DataError, match="last value of regimes_from"):
        hf.backtest(stock, regimes_from=PRICES[:"2011-03"], **FOLDS)


def test_an_outside_series_is_observed_and_cut_at_each_date():
    fear = np.log(hf.features.build(hf.sample_prices("nasdaq"), "parkinson_volatility")).add_prefix("nasdaq_")
    later = fear.mask(pd.Series(fear.index > PRICES.index[650], fear.index), -1.0, axis=0)
    before, after = (hf.backtest(PRICES, features=one, **FOLDS) for one in (fear, later))
    assert list(before.model.feature_names_in_) == ["log_return", "nasdaq_parkinson_volatility"]
    assert (before.regimes != after.regimes).any(axis=1).idxmax() == PRICES.index[651]


def test_a_jump_model_can_be_traded():
    result = hf.backtest(PRICES, model=hf.JumpModel(penalty=0.005), features="momentum_21", **FOLDS)
    assert list(result.regimes) == ["high", "low"]
    momentum = hf.features.build(PRICES, "momentum_21")["momentum_21"].groupby(result.labels).mean()
    assert momentum["high"] > 0 > momentum["low"]
    assert result.hindsight.labels.index.equals(result.labels.index)


def test_cash_in_percent_is_refused_until_its_unit_is_stated():
    bills = pd.Series(np.random.default_rng(0).integers(2, 16, len(PRICES)) / 100, PRICES.index)
    with pytest.raises(hf.DataError, match="cash_unit='percent'"):
        hf.backtest(PRICES, cash=bills, **FOLDS)
    result = hf.backtest(PRICES, cash=bills, cash_unit="percent", **FOLDS)
    assert result.mean_cash_rate == pytest.approx(bills[402:-1].mean() / 100)
    assert f"{result.mean_cash_rate:.2%}" in repr(result)
    assert hf.backtest(PRICES, cash=0.45, cash_unit="decimal", **FOLDS).mean_cash_rate == pytest.approx(0.45)


def test_positions_on_another_clock_match_by_the_instant(result):
    tokyo = PRICES.tz_localize("Asia/Tokyo")
    found = hf.backtest(tokyo, strategy=lambda regimes: regimes["calm"].tz_convert("UTC"), **FOLDS)
    assert found.positions.to_numpy() == pytest.approx(result.regimes["calm"][:-2])


def test_one_baseline_is_that_forecasters_own_walk():
    prices = hf.sample_prices()[-900:]
    result = hf.backtest(prices)
    pd.testing.assert_frame_equal(result.baseline("ewma"), hf.walk_forward(prices, hf.forecasting.EWMA()))
    with pytest.raises(ValueError, match="one of no_regimes, gjr_garch"):
        result.baseline("garch")


def test_the_time_of_a_gap_counts_in_annual_figures():
    closes = hf.sample_prices("sp500")["Close"]
    result = hf.backtest(pd.concat([closes["2009":"2011"], closes["2017"]]), **FOLDS)
    held = result.prices["Close"][-len(result.returns) - 1 :]
    years = (held.index[-1] - held.index[0]).days / 365.25
    growth, sharpe = result.performance.at["buy_and_hold", "annual_return"], result.performance["sharpe"]
    assert growth == pytest.approx((held.iloc[-1] / held.iloc[0]) ** (1 / years) - 1, rel=0.01)
    assert result.sharpe_interval.difference == pytest.approx(sharpe["strategy"] - sharpe["buy_and_hold"])


def test_tables_by_regime_leave_out_the_return_across_a_gap():
    closes = hf.sample_prices("sp500")["Close"]
    result = hf.backtest(pd.concat([closes["2009":"2011"], closes["2017"]]), **FOLDS)
    regime = result.labels["2011"].iloc[-1]
    following = np.log(result.prices["Close"]).diff().drop(pd.Timestamp("2017-01-03"))
    own = following[result.labels.shift().reindex(following.index) == regime]
    wanted = pytest.approx(np.expm1(own.mean() * result.bars_per_year))
    assert result.status.regime_summary.at[regime, "annual_return"] == wanted
    assert result.by_regime.at[regime, "buy_and_hold_return"] == wanted


def test_a_constant_column_is_told_how_to_hold_cash():
    with pytest.raises(hf.DataError, match=r"of cash have 0\. If it is cash, leave it out"):
        hf.walk_forward({"stocks": PRICES["Close"], "cash": PRICES["Close"] * 0 + 1}, **FOLDS)


@pytest.mark.parametrize("kept", ["Mondays", "a fifth"])
def test_annual_figures_of_irregular_bars_follow_the_calendar(kept):
    closes = hf.sample_prices("sp500")["Close"]["2009-03":]
    chance = np.random.default_rng(0).random(len(closes))
    thin = closes[closes.index.day_of_week == 0 if kept == "Mondays" else chance < 0.2]
    result = hf.backtest(thin, min_train=100, refit_every=500)
    held = thin[-len(result.returns) - 1 :]
    years = (held.index[-1] - held.index[0]).days / 365.25
    growth = (held.iloc[-1] / held.iloc[0]) ** (1 / years) - 1
    assert result.performance.at["buy_and_hold", "annual_return"] == pytest.approx(growth, rel=0.05)


def test_a_result_keeps_the_exposures_that_it_was_given():
    prices, exposures = hf.sample_prices()[-800:], {"calm": 0.7, "unsettled": 0.7, "turbulent": 0.7}
    result = hf.backtest(prices, strategy=exposures)
    exposures.update(calm=0, unsettled=0, turbulent=0)  # As a loop over settings would.
    assert result.status.position == 0.7
    assert "70% when calm" in repr(result)
