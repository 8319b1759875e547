import json

import numpy as np
import pandas as pd
import pytest

import hmmfin as hf
from hmmfin.errors import held_warnings
from hmmfin.storage import SeriesMemory


def saved(series):
    return SeriesMemory.from_dict(json.loads(json.dumps(SeriesMemory.of(series.index, series.to_numpy()).to_dict())))


def doubts(memory, series):
    with held_warnings() as messages:
        memory.check(series.index, series.to_numpy())
    return messages


@pytest.fixture(scope="module")
def returns():
    return hf.log_returns(hf.sample_prices("sp500"))


def test_a_saved_memory_tells_another_series_from_a_revision_of_its_own(returns):
    memory = saved(returns[:"2012"])
    stamped = returns.set_axis((returns.index + pd.Timedelta(hours=16)).tz_localize("America/New_York"))
    for own in (returns, returns.round(4), returns["2012-06":], returns["2015":], stamped):
        assert not doubts(memory, own)
    for name in ("nasdaq", "ibm", "aapl"):
        assert "another series" in doubts(memory, hf.log_returns(hf.sample_prices(name)))[0]


def test_bars_of_another_length_are_refused(returns):
    with pytest.raises(hf.DataError, match="bars of 1 day, but these are 1 week apart"):
        doubts(saved(returns), returns.resample("W").sum())
    with pytest.raises(hf.DataError, match="bars of 1 month, but these are 1 day apart"):
        doubts(saved(returns.resample("ME").sum()), returns)


def test_only_missed_bars_make_a_gap(returns):
    memory = saved(returns[:"2005"])
    with held_warnings() as messages:
        for previous, date in zip(returns.index, returns.index[1:]):
            memory.check_step(previous, date)
        memory.check_step(pd.Timestamp("2019-01-02"), pd.Timestamp("2019-03-04"))
    assert len(messages) == 1
    assert "gap of 2 months from 2019-01-02 to 2019-03-04" in messages[0]


def test_uneven_or_undated_rows_are_not_remembered():
    ticks = pd.to_datetime(np.random.default_rng(0).exponential(60, 300).cumsum(), unit="s")
    assert SeriesMemory.of(ticks, np.ones(300)) == SeriesMemory.of(pd.RangeIndex(300)) == SeriesMemory()


def test_two_bars_a_session_are_not_refused_for_their_nights():
    days, times = pd.bdate_range("2010", periods=120), pd.to_timedelta(["12h", "16h"])
    dates = pd.DatetimeIndex(np.add.outer(days.to_numpy(), times.to_numpy()).ravel())
    memory = SeriesMemory.of(dates[:200])
    assert memory.bar == 4 * 3600
    for stop in (201, 202):
        memory.check(dates[:stop])
    with pytest.raises(hf.DataError, match="1 day apart"):
        memory.check(dates[1::2])
