import numpy as np
import pandas as pd
import pytest

from hmmfin.backtesting import drawdowns, measure_performance, sharpe_interval
from hmmfin.backtesting.trading import Market, above_average
from hmmfin.errors import DataError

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


@pytest.mark.parametrize(("delay", "wanted"), [(0, [0.1, -0.001, -0.001, 0.2]), (1, [-0.1, -0.001, 0.199])])
def test_delay_and_costs_worked_by_hand(delay, wanted):
    market = Market.of(CLOSES, None, cost_bps=10, delay=delay)
    book = market.trade(market.positions(pd.Series([1.0, 0, 1, 1, 0], CLOSES.index)))
    assert book["return"].tolist() == pytest.approx(wanted)


def test_keeping_a_partial_position_is_a_trade():
    book = Market.of(CLOSES, None, cost_bps=0, delay=0).trade(0.5)
    assert book["traded"].iloc[1] == pytest.approx(0.55 / 1.05 - 0.5)


def test_ruin_is_final():
    assert Market.of(CLOSES, None, 0, 0).trade(20.0)["return"].tolist() == pytest.approx([2, -1, 0, 0])


def test_cash_earns_the_rate_known_at_the_start_of_the_bar():
    rates = pd.Series([0.05, 0.10], pd.to_datetime(["2020-12-01", "2021-01-06"]))
    earned = Market.of(CLOSES, rates, 0, 0).trade(0.0)["return"]
    assert ((1 + earned) ** 365.25 - 1).tolist() == pytest.approx([0.05, 0.05, 0.10, 0.10])
    with pytest.raises(DataError, match="Divide by 100"):
        Market.of(CLOSES, rates * 100, 0, 0)
    with pytest.raises(DataError, match="2021-01-04"):
        Market.of(CLOSES, rates[1:], 0, 0)


@pytest.mark.parametrize(("bars_per_year", "window"), [(252, 200), (365, 200), (52, 41), (12, 10)])
def test_the_moving_average_spans_200_days(bars_per_year, window):
    closes = pd.Series([1e6] + [1.0] * 300)
    assert (above_average(closes, bars_per_year) == 0).sum() == window - 1
