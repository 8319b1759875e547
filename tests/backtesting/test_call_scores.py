import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as formula

import hmmfin as hf
from hmmfin.backtesting.call_scores import banded_average, banded_ewma, bear_markets_hindsight, score_volatility_calls
from hmmfin.refits import Schedule

CLOSES = hf.sample_prices("sp500")["Close"]
SCHEDULE = Schedule(756, 2520, 252)


def test_explained_is_the_r_squared_of_a_regression_on_the_call():
    labels, returns = banded_ewma(CLOSES, SCHEDULE)[757:], np.log(CLOSES).diff().to_numpy()
    month = np.array([np.log(np.mean(returns[t - 20 : t + 1] ** 2)) / 2 for t in range(21, len(returns))])
    surprise = [month[t] - month[max(0, t - 21 - 2519) : t - 20].mean() for t in range(757, len(month))]
    fit = formula.ols("y ~ call", pd.DataFrame({"y": surprise, "call": labels[:-21].to_numpy()})).fit()
    row = score_volatility_calls(labels, CLOSES, SCHEDULE, 252).loc["regimes"]
    assert row["explained"] == pytest.approx(fit.rsquared)
    assert row["switches_a_year"] == pytest.approx((labels != labels.shift())[1:].sum() / 17, rel=0.01)


def test_the_baselines_do_not_look_ahead():
    assert banded_ewma(CLOSES[:3000], SCHEDULE).equals(banded_ewma(CLOSES, SCHEDULE)[:3000])
    assert banded_average(CLOSES[:3000], 252).equals(banded_average(CLOSES, 252)[:3000])


def test_the_20_percent_rule_finds_the_known_bear_markets():
    bear = bear_markets_hindsight(CLOSES)
    turns = bear.index[:-1][bear.to_numpy()[1:] != bear.to_numpy()[:-1]].strftime("%Y-%m-%d").tolist()
    peaks, troughs = turns[::2], turns[1::2]
    assert peaks == ["2000-03-24", "2002-01-04", "2007-10-09", "2009-01-06"]
    assert troughs == ["2001-09-21", "2002-07-23", "2008-11-20", "2009-03-09"]
