import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hmmfin as hf
from hmmfin.refits import Schedule


@pytest.mark.parametrize(
    ("frequency", "wanted"),
    [
        ("B", (756, 2520, 63)),
        ("D", (756, 2520, 63)),
        ("W", (156, 520, 13)),
        ("ME", (60, 240, 3)),
        ("h", (756, 2520, 169)),
        ("min", (756, 20160, 10080)),
    ],
)
def test_the_defaults_follow_the_bars(frequency, wanted):
    found = Schedule.of(pd.date_range("1950-01-03", periods=1000, freq=frequency))
    assert (found.min_train, found.window, found.refit_every) == wanted


@given(st.integers(1, 50), st.none() | st.integers(1, 60), st.integers(1, 30), st.integers(2, 200))
def test_each_close_has_one_fit_that_ends_by_then(min_train, window, refit_every, n_prices):
    folds = Schedule(min_train, window, refit_every).folds(n_prices)
    answered = np.concatenate([np.arange(fold.split, fold.last + 1) for fold in folds])
    assert answered.tolist() == list(range(min(min_train, n_prices - 1), n_prices))
    assert all(fold.split - fold.first == min(fold.split, window or fold.split) for fold in folds)


@pytest.mark.parametrize("frequency", ["W", "ME"])
def test_weekly_and_monthly_histories_need_no_options(frequency):
    closes = hf.sample_prices("sp500")["Close"][:"2010"].resample(frequency).last()
    result = hf.backtest(closes)
    assert np.isfinite(result.performance["volatility"]).all()
    assert result.status.regime == hf.status(closes).regime
