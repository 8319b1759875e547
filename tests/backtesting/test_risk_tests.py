import numpy as np
import pandas as pd
import pytest
from scipy import stats

from hmmfin.backtesting import backtest_risk


def standard_normal_forecasts(observed, level=0.99, ending="99"):
    cut = stats.norm.ppf(level)
    risks = {f"var_{ending}": cut, f"es_{ending}": stats.norm.pdf(cut) / (1 - level)}
    return pd.DataFrame({"observed": observed, "pit": stats.norm.cdf(observed), **risks})


@pytest.mark.parametrize(("breaches", "light"), [(0, "green"), (4, "green"), (5, "yellow"), (9, "yellow"), (10, "red")])
def test_the_traffic_light_has_basels_zones_on_the_last_250(breaches, light):
    observed = np.concatenate([np.full(50, -3.0), np.full(breaches, -3.0), np.zeros(250 - breaches)])
    row = backtest_risk(standard_normal_forecasts(observed)).loc[0.99]
    assert row[["breaches", "recent_breaches", "traffic_light"]].tolist() == [50 + breaches, breaches, light]


def test_the_shortfall_test_keeps_its_size_and_sees_a_tail_that_the_count_misses():
    draws = np.random.default_rng(0).standard_normal((60, 5000))
    tests = pd.concat([backtest_risk(standard_normal_forecasts(one, 0.975, "975")) for one in draws])
    assert 0 < (tests["shortfall_p"] < 0.05).mean() < 0.12
    assert tests["shortfall_ratio"].mean() == pytest.approx(1, abs=0.01)
    deeper = np.where(draws[0] < stats.norm.ppf(0.025), 2 * draws[0], draws[0])
    row = backtest_risk(standard_normal_forecasts(deeper, 0.975, "975")).loc[0.975]
    assert row["shortfall_p"] < 0.001 < row["kupiec_p"]
    assert row["shortfall_ratio"] == pytest.approx(2, rel=0.05)
