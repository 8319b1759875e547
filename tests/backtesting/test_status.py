import json
import pickle
import threading
import warnings

import numpy as np
import pandas as pd
import pytest

import hmmfin as hf

pytestmark = pytest.mark.filterwarnings("ignore::hmmfin.DataWarning")
PRICES = hf.sample_prices("sp500")["2013-10":]
# Mid-fold, a refit's own close and the one before it, a change of call, and the last close.
ROWS = [800, 1007, 1008, PRICES.index.get_loc("2018-02-05"), len(PRICES) - 1]


@pytest.fixture(scope="module")
def result():
    return hf.backtest(PRICES)


def answers(today):
    return today.regime, today.since, today.changed, today.bars, today.previous, today.position


@pytest.mark.parametrize("row", ROWS)
def test_status_is_that_closes_row_of_a_longer_backtest(result, row):
    today, labels = hf.status(PRICES[: row + 1]), result.labels[: PRICES.index[row]]
    assert today.regime == labels.iloc[-1]
    assert today.since == labels.index[labels != labels.shift()][-1]
    assert today.changed == (labels.iloc[-1] != labels.iloc[-2])
    pd.testing.assert_series_equal(today.probabilities, result.regimes.loc[today.as_of], atol=1e-12)
    if row < len(PRICES) - 2:
        assert today.position == result.positions[PRICES.index[row + 2]]
        risks = result.forecasts.loc[PRICES.index[row + 1], ["var_99", "es_975"]]
        assert [today.var_99, today.es_975] == pytest.approx(risks.tolist(), rel=1e-9)


@pytest.mark.parametrize("row", [800, 1007, ROWS[3], ROWS[4]])
def test_saved_and_live_models_give_the_same_answer(row, tmp_path):
    prices, wanted = PRICES[: row + 1], hf.status(PRICES[: row + 1])
    model = hf.MarketRegimes().fit(prices[:-3])
    model.save(tmp_path / "model.json")
    live = model.live(prices[:-3])
    live.update(prices.iloc[-3])
    live.save(tmp_path / "live.json")
    resumed = hf.load_model(tmp_path / "live.json").update(prices[-2:])
    for today in (resumed, hf.status(prices, model=hf.load_model(tmp_path / "model.json"))):
        assert answers(today) == answers(wanted)
        assert today.probabilities.to_numpy() == pytest.approx(wanted.probabilities.to_numpy(), abs=1e-9)
        assert today.var_99 == pytest.approx(wanted.var_99, rel=1e-9)
    assert model.labels(prices).iloc[-1] == wanted.regime


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"model": hf.MarketRegimes(kind="trend")},
        {"model": hf.RegimeHMM(max_states=3), "strategy": "hysteresis"},
        {"model": hf.RegimeHMM(2, warm_start=True), "strategy": "volatility_target"},
        {"features": "log_range", "strategy": lambda regimes: regimes["calm"].rolling(5).mean()},
    ],
)
def test_a_backtests_status_is_status(settings):
    settings = settings | {"min_train": 600, "refit_every": 200}
    assert hf.backtest(PRICES, **settings).status.to_dict() == hf.status(PRICES, **settings).to_dict()


def test_it_is_told_in_words_and_as_json(result):
    today = pickle.loads(pickle.dumps(result.status))
    told = json.loads(json.dumps(today.to_dict()))
    assert (told["regime"], told["as_of"], told["position"]) == ("turbulent", "2018-12-31", 0)
    assert f"99% VaR {100 * (1 - np.exp(-today.var_99)):.2f}%" in repr(today)
    money = today.risk([0.99], notional=1e6).loc[0.99, "value_at_risk"]
    assert money == pytest.approx(1e6 * (1 - np.exp(-today.var_99)))


def test_a_short_history_gets_one_model_and_says_so():
    today = hf.status(PRICES[-400:])
    assert not today.real_time
    assert today.trained_on == (PRICES.index[-400], PRICES.index[-1])
    assert today.regime == "turbulent"


def test_a_bad_tick_drives_nothing_from_the_bar_that_reveals_it(result):
    row, day = 860, PRICES.index[860]
    faulty = PRICES.astype(float)
    faulty.iloc[row] /= 10
    found, then = hf.backtest(faulty), hf.status(faulty[: row + 1])
    assert found.labels[day] == then.regime == "turbulent"
    assert found.forecasts["var_99"][PRICES.index[row + 1]] == pytest.approx(then.var_99)
    assert found.labels.drop(day).equals(result.labels.drop(day))
    assert found.drawdowns.min().tolist() == pytest.approx(result.drawdowns.min().tolist(), abs=0.01)
    after, clean = hf.status(faulty[: row + 2]), hf.status(PRICES[: row + 2])
    assert answers(after) == answers(clean)
    assert after.var_99 == pytest.approx(clean.var_99, rel=0.15)
    assert f"{day:%Y-%m-%d}" in after.caveats[0]


def test_a_jump_like_a_split_is_named_beside_the_answer():
    split = PRICES.astype(float)
    split.iloc[-5:] /= 4
    assert "adjust_splits" in repr(hf.status(split))
    settled = hf.status(hf.adjust_splits(split, {split.index[-5]: 4}))
    assert settled.caveats == []
    assert settled.var_99 == pytest.approx(hf.status(PRICES).var_99)


def test_threads_agree_and_leave_the_warning_filters_alone():
    wanted, found = hf.status(PRICES[:800]).to_dict(), []
    filters = list(warnings.filters)
    threads = [threading.Thread(target=lambda: found.append(hf.status(PRICES[:800]).to_dict())) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert found == [wanted] * 4
    assert warnings.filters == filters


def test_a_tick_in_other_prices_or_on_a_baskets_last_date_is_answered_as_it_was_then():
    faulty, day = PRICES.astype(float), PRICES.index[860]
    faulty.iloc[860] /= 10
    other = hf.sample_prices("nasdaq")[PRICES.index[0] : PRICES.index[900]]
    assert hf.backtest(other, regimes_from=faulty).labels[day] == "turbulent"
    result = hf.backtest({"faulty": faulty, "other": other[:day]})
    assert result.status.regime == result.labels.iloc[-1] == "turbulent"


def test_a_fitted_model_agrees_however_early_the_prices_start():
    closes, settings = PRICES["Close"], {"min_train": 200, "window": 240}
    today = hf.status(closes, **settings)
    again = hf.status(closes, model=today.model, **settings)
    assert answers(again) == answers(today)
    pd.testing.assert_series_equal(again.probabilities, today.probabilities, atol=1e-12)


def test_what_the_models_doubt_is_a_caveat(result, tmp_path):
    with pytest.warns(hf.DataWarning, match="Only 1 of 2 states"):
        today = hf.status(PRICES, model=hf.JumpModel(), features="momentum_21")
    assert "standardise" in today.caveats[0]
    result.forecaster.save(tmp_path / "pool.json")
    with pytest.warns(hf.DataWarning, match="another series"):
        today = hf.status(hf.sample_prices("nasdaq"), forecaster=hf.load_model(tmp_path / "pool.json"))
    assert len(today.caveats) == 1


def test_a_scenario_is_one_word_away(result):
    calm, turbulent = (result.status.forecast(10, start=name).value_at_risk() for name in ("calm", "turbulent"))
    assert turbulent > 1.5 * calm


def test_a_rule_on_prices_sees_a_tick_at_its_own_close():
    faulty = PRICES.astype(float)
    faulty.iloc[860] /= 10

    def no_crash(regimes, prices):
        return prices["Close"] > prices["Close"].rolling(50).mean() / 2

    positions = hf.backtest(faulty, strategy=no_crash).positions
    assert positions.index[positions == 0].tolist() == [PRICES.index[862]]


def test_a_portfolios_weights_reach_its_saved_and_live_model(tmp_path):
    basket, weights = {"sp500": PRICES, "nasdaq": hf.sample_prices("nasdaq")["2013-10":]}, {"sp500": 1.5, "nasdaq": -1}
    earlier = {name: prices[:-1] for name, prices in basket.items()}
    hf.MarketRegimes().fit(earlier, weights).save(tmp_path / "model.json")
    model, wanted = hf.load_model(tmp_path / "model.json"), hf.status(basket, weights=weights)
    today = model.live(earlier).update({name: prices[-1:] for name, prices in basket.items()})
    assert (today.regime, today.since, today.var_99) == (wanted.regime, wanted.since, pytest.approx(wanted.var_99))
    assert model.predict_proba(basket).iloc[-1].tolist() == pytest.approx(wanted.probabilities.tolist())


def test_a_jump_is_named_wherever_it_moves_a_result():
    split = PRICES.astype(float)
    split.iloc[-5:] /= 4
    assert "adjust_splits" in repr(hf.backtest(split))
    assert hf.status(PRICES, regimes_from=split).caveats[0].startswith("regimes_from: ")


def test_a_result_keeps_the_settings_that_it_was_made_with():
    forecaster = hf.forecasting.EWMA(0.94)
    result = hf.backtest(PRICES, forecaster=forecaster)
    forecaster.set_params(decay=0.5)
    assert result.forecaster.decay == 0.94


@pytest.mark.parametrize("column", ["Open", "High", "Low", "Close"])
@pytest.mark.parametrize("factor", [0.1, 10])
def test_a_slipped_decimal_point_in_the_last_bar_moves_no_answer(result, column, factor):
    faulty = PRICES.drop(columns="Adj Close", errors="ignore").astype(float)
    faulty.loc[faulty.index[-1], column] *= factor
    today = hf.status(faulty)
    assert (today.regime, today.since) == (result.status.regime, result.status.since)
    assert today.var_99 == pytest.approx(result.status.var_99, rel=0.3)
