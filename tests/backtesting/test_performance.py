import numpy as np
import pandas as pd
import pytest
from arch.bootstrap import CircularBlockBootstrap

from hmmfin.backtesting import drawdowns, measure_performance, sharpe_interval

CLOSES = pd.Series([100, 110, 99, 99, 118.8], pd.date_range("2021-01-04", periods=5))


def test_measures_equal_quantstats():
    stats = pytest.importorskip("quantstats").stats
    returns = pd.Series(np.random.default_rng(0).normal(4e-4, 0.01, 1000), pd.bdate_range("2015-01-01", periods=1000))
    found = measure_performance(returns, 252).iloc[0]
    wanted = [stats.cagr, stats.volatility, stats.sharpe, stats.sortino, stats.max_drawdown, stats.calmar]
    assert found.to_numpy() == pytest.approx([measure(returns) for measure in wanted])


def test_a_loss_on_the_first_bar_is_a_drawdown():
    returns = pd.Series([-0.5, 0.1])
    assert drawdowns(returns).tolist() == pytest.approx([-0.5, -0.45])
    assert measure_performance(returns, 252)["max_drawdown"].item() == -0.5


def test_ratios_are_in_excess_of_cash_and_undefined_without_risk():
    returns = pd.DataFrame({"risky": [0.03, -0.01, 0.03, -0.01], "cash": 0.01})
    table = measure_performance(returns, 12, cash=0.01)
    assert table.loc["risky", "sharpe"] == pytest.approx(0)
    assert table.loc["cash", ["sharpe", "sortino", "calmar"]].isna().all()


def test_the_sharpe_interval_has_the_width_that_theory_gives():
    noise = pd.DataFrame(np.random.default_rng(1).normal(0, 0.01, (252 * 20, 2)))
    difference, low, high = sharpe_interval(noise[0] + 0.002, noise[1], 252)
    sharpe = measure_performance(noise + np.array([0.002, 0]), 252)["sharpe"]
    assert difference == pytest.approx(sharpe[0] - sharpe[1])
    assert 0 < low < difference < high
    assert high - low == pytest.approx(2 * 1.96 * np.sqrt(2 / 20), rel=0.25)


def test_the_sharpe_interval_is_that_of_resampling_the_returns_themselves():
    def difference(pair):
        ratios = pair.mean(axis=0) / pair.std(axis=0, ddof=1)
        return (ratios[0] - ratios[1]) * np.sqrt(252)

    noise = np.random.default_rng(2).normal(5e-4, 0.01, (410, 2))
    resampled = CircularBlockBootstrap(20, noise, seed=0).apply(difference, reps=1000)
    interval = sharpe_interval(pd.Series(noise[:, 0]), pd.Series(noise[:, 1]), 252)
    assert interval == pytest.approx((difference(noise), *np.quantile(resampled, [0.025, 0.975])))
