import numpy as np
import pandas as pd
import pytest
from scipy import stats

import hmmfin as hf
from hmmfin.backtesting.luck import deflated_sharpe, superiority_p

PRICES = hf.sample_prices("sp500")["2005":"2011"]
FOLDS = {"refit_every": 500}
GRID = {"strategy": ["regime_exposure", "hysteresis"], "cost_bps": [0, 20], "delay": [0, 1]}


@pytest.fixture(scope="module")
def found():
    return hf.sweep(PRICES, GRID, **FOLDS)


def test_each_row_is_that_backtest(found):
    alone = hf.backtest(PRICES, strategy="hysteresis", cost_bps=20, **FOLDS)
    assert found.table.loc[7, list(GRID)].tolist() == ["hysteresis", 20, 1]
    assert found.returns[7].equals(alone.returns["strategy"])
    assert found.table.loc[7, "sharpe"] == pytest.approx(alone.performance.loc["strategy", "sharpe"])
    assert [trace.name for trace in found.plot().data[-3:]] == ["chosen", "buy and hold", "best hindsight"]


def test_only_what_a_setting_changes_is_refitted(monkeypatch):
    fits, learn = [], hf.MarketRegimes.learn
    monkeypatch.setattr(hf.MarketRegimes, "learn", lambda self, prices: (fits.append(self.kind), learn(self, prices)))
    hf.sweep(PRICES, GRID | {"model": [hf.MarketRegimes(), hf.MarketRegimes("trend")]}, **FOLDS)
    assert sorted(fits) == ["trend"] * 3 + ["volatility"] * 3


def test_the_choice_is_made_on_the_past(found):
    earlier = hf.sweep(PRICES[:"2010"], GRID, **FOLDS).chosen
    assert earlier.to_numpy() == pytest.approx(found.chosen[: earlier.index[-1]].to_numpy())
    past = found.returns[:499]
    assert found.choices.iloc[500] == (past.mean() / past.std()).idxmax()


def test_the_choice_pays_only_for_the_trades_that_it_makes():
    rules = ["regime_exposure", "probability_weighted", "volatility_target"]
    found = hf.sweep(PRICES, {"strategy": rules, "delay": [0, 1]}, cost_bps=25, **FOLDS)
    moves, drifted, expected = PRICES["Close"].pct_change(), None, []
    for date, choice in found.choices.items():
        held = found.results[choice].positions[date]
        expected.append(held * moves[date] - (0 if drifted is None else 0.0025 * abs(held - drifted)))
        drifted = held * (1 + moves[date]) / (1 + held * moves[date])
    assert found.choices.nunique() > 2
    assert found.chosen.to_numpy() == pytest.approx(expected, abs=1e-12)


def rules(seed, skill):
    rng = np.random.default_rng(seed)
    held = (rng.random((50, 8)) < 0.6).repeat(20, axis=0)
    market = rng.standard_t(5, 1000) * 0.01 - skill * ~held[:, 0]
    return held * market[:, None], market


def test_luck_is_seldom_taken_for_skill_and_skill_is_found():
    assert np.mean([superiority_p(*rules(seed, 0)) < 0.05 for seed in range(40)]) <= 0.15
    assert all(superiority_p(*rules(seed, 0.005)) < 0.05 for seed in range(3))
    _, market = rules(0, 0)
    assert superiority_p(np.column_stack([market, market / 2]), market) == 1


def test_the_deflated_ratio_of_one_rule_is_the_usual_test_and_falls_with_more():
    returns = np.random.default_rng(0).normal(0.0008, 0.01, (2000, 50))
    best = returns[:, [(returns.mean(0) / returns.std(0)).argmax()]]
    one = returns[:, :1]
    assert deflated_sharpe(one) == pytest.approx(stats.ttest_1samp(one[:, 0], 0, alternative="less").pvalue, abs=2e-3)
    assert deflated_sharpe(best - 0.0008) > 0.95 > deflated_sharpe(returns - 0.0008)


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({}, "lists of values"),
        ({"cost": [1]}, "no argument"),
        ({"strategy": "hysteresis"}, "must be a list"),
        ({"refit_every": [63]}, "also given"),
        ({"cost_bps": range(100), "delay": range(100)}, "limit is 2,000"),
    ],
)
def test_a_bad_grid_is_refused_before_any_fit(grid, message):
    with pytest.raises(ValueError, match=message):
        hf.sweep(pd.Series(), grid, **FOLDS)


def test_a_caveat_is_told_once():
    split = PRICES.astype(float)
    split.iloc[-5:] /= 4
    with pytest.warns(hf.DataWarning, match="adjust_splits"):
        found = hf.sweep(split, {"cost_bps": [50, 0]}, **FOLDS)
    assert repr(found).count("adjust_splits") == 1
