import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hmmfin.backtesting.trading import Market, above_average
from hmmfin.errors import DataError

CLOSES = pd.DataFrame({"A": [100, 110, 99, 99, 118.8]}, pd.date_range("2021-01-04", periods=5))


@pytest.mark.parametrize(("delay", "wanted"), [(0, [0.1, -0.001, -0.001, 0.2]), (1, [-0.1, -0.001, 0.199])])
def test_delay_and_costs_worked_by_hand(delay, wanted):
    book = Market.of(CLOSES, 0.0, cost_bps=10, delay=delay).trade(pd.DataFrame([1.0, 0, 1, 1, 0], CLOSES.index))
    assert book.returns.tolist() == pytest.approx(wanted)


def test_keeping_a_partial_position_is_a_trade():
    book = Market.of(CLOSES, 0.0, cost_bps=0, delay=0).trade(np.array([0.5]))
    assert book.traded.iloc[1] == pytest.approx(0.55 / 1.05 - 0.5)


def test_ruin_is_final():
    assert Market.of(CLOSES, 0.0, 0, 0).trade(np.array([20.0])).returns.tolist() == pytest.approx([2, -1, 0, 0])


def test_cash_earns_the_rate_known_at_the_start_of_the_bar():
    rates = pd.Series([0.05, 0.10], pd.to_datetime(["2020-12-01", "2021-01-06"]))
    earned = Market.of(CLOSES, rates, 0, 0).trade(np.zeros(1)).returns
    assert ((1 + earned) ** 365.25 - 1).tolist() == pytest.approx([0.05, 0.05, 0.10, 0.10])
    with pytest.raises(DataError, match="2021-01-04"):
        Market.of(CLOSES, rates[1:], 0, 0)


@given(st.integers(0, 10**6))
def test_the_ledger_equals_an_account_of_shares_and_cash(seed):
    rng, dates = np.random.default_rng(seed), pd.date_range("2021", periods=12)
    closes = pd.DataFrame(np.exp(rng.normal(0, 0.03, (12, 3)).cumsum(0)), dates)
    targets = pd.DataFrame(rng.uniform(-0.3, 0.6, (12, 3)), dates)
    book = Market.of(closes, 0.04, cost_bps=25, delay=1).trade(targets)

    prices, wealth, returns = closes.to_numpy(), 1.0, []
    shares = targets.to_numpy()[0] / prices[1]
    for bar in range(1, 11):
        wanted = targets.to_numpy()[bar - 1] * wealth
        cost = 0.0025 * np.abs(wanted - shares * prices[bar]).sum()
        shares, cash = wanted / prices[bar], wealth - wanted.sum()
        closing = shares @ prices[bar + 1] + cash * 1.04 ** (1 / 365.25)
        returns.append((closing - cost) / wealth - 1)
        # The cost is met from every holding alike.
        shares, wealth = shares * (closing - cost) / closing, closing - cost
    assert book.returns.tolist() == pytest.approx(returns)


@pytest.mark.parametrize(("bars_per_year", "window"), [(252, 200), (365, 200), (52, 41), (12, 10)])
def test_the_moving_average_spans_200_days(bars_per_year, window):
    closes = pd.Series([1e6] + [1.0] * 300)
    assert (above_average(closes, bars_per_year) == 0).sum() == window - 1
