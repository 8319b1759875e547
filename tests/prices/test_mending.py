"""Bad ticks, stray highs and lows, splits and interpolated gaps."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hmmfin import DataError, DataWarning, RegimeHMM, check_prices, log_returns, sample_prices
from hmmfin.prices import TAIL_BARS, adjust_splits, as_prices, caveats, quoted_closes, reported_ticks, sound_bars

pytestmark = pytest.mark.filterwarnings("error::hmmfin.DataWarning")
DAY = "2005-03-01"


@pytest.mark.parametrize(("field", "factor"), [("Low", 0.1), ("Low", 0.9), ("High", 1.1), ("High", 10)])
def test_a_stray_extreme_is_rejected_on_its_own_bar_and_hides_no_other(prices, field, factor):
    prices.loc[[DAY, "2005-03-04"], field] *= factor
    assert list(prices.index[~sound_bars(prices)]) == [pd.Timestamp(DAY), pd.Timestamp("2005-03-04")]
    assert not sound_bars(prices[:DAY].tail(22)).iloc[-1]
    assert DAY in caveats(prices[:DAY])[0]


@pytest.mark.parametrize("name", ["sp500", "nasdaq", "aapl", "ibm", "goog"])
def test_the_flash_crash_and_every_other_real_bar_count(name):
    raw = sample_prices(name)
    prices = as_prices(raw, check=False)
    assert sound_bars(prices)["2008":].all()
    np.testing.assert_array_equal(prices["Close"], raw["Adj Close"])


@pytest.mark.parametrize("name", ["sp500", "spy", "aapl", "ibm", "btc", "dax", "sse_composite", "gld", "tlt", "vix"])
def test_no_real_crash_or_rebound_is_altered(reference_data, name):
    raw = pd.read_csv(reference_data / f"market/{name}.csv", index_col=0, parse_dates=True).dropna(subset="Close")
    prices = as_prices(raw, check=False)
    np.testing.assert_array_equal(prices["Close"], raw.get("Adj Close", raw["Close"]))
    panics = prices.index.isin(pd.to_datetime(["1987-10-19", "2010-05-06", "2015-08-24"]))
    assert sound_bars(prices)[panics & (prices["High"] > prices["Low"])].all()


@pytest.mark.parametrize(
    ("fields", "factor", "length"),
    [(["Close"], 0.1, 1), (["Close"], 0.95, 1), (slice(None), 0.8, 1), (slice(None), 100, 2), (slice(None), 0.5, 3)],
)
def test_a_tick_gets_the_close_before_it_from_the_bar_that_reveals_it(prices, fields, factor, length):
    first = prices.index.get_loc(DAY)
    dates, spoilt = prices.index[first : first + length], prices.copy()
    spoilt.loc[dates, fields] *= factor
    with pytest.warns(DataWarning, match=f"{DAY}.*bad tick"):
        mended = as_prices(spoilt)
    assert (mended.loc[dates, "Close"] == prices["Close"].iloc[first - 1]).all()
    assert mended.loc[dates, ["Open", "High", "Low"]].isna().all(axis=None)
    pd.testing.assert_frame_equal(mended.drop(dates), prices.drop(dates))
    pd.testing.assert_frame_equal(reported_ticks(spoilt), spoilt.loc[dates])
    # Until then it counts, unless its own bar shows a slipped decimal point.
    disowned = (fields, factor, length) == (["Close"], 0.1, 1)
    then = as_prices(spoilt, check=False) if disowned else spoilt
    pd.testing.assert_frame_equal(as_prices(spoilt[: dates[-1]], check=False), then[: dates[-1]])
    pd.testing.assert_frame_equal(as_prices(mended), mended)


def test_ticks_close_together_leave_the_good_close_between_them(prices):
    close = prices["Close"].copy()
    close.iloc[[300, 302, 310]] *= [0.1, 0.1, 1.3]
    assert list(reported_ticks(close).index) == list(close.index[[300, 302, 310]])


@given(st.integers(0, 2**32), st.integers(100, 200))
def test_later_prices_change_only_a_tick_that_they_reveal(seed, end):
    rng = np.random.default_rng(seed)
    close = pd.Series(np.exp(0.01 * rng.standard_t(3, 220).cumsum()), pd.bdate_range("2020", periods=220))
    close.iloc[rng.integers(end - 4, end + 4)] *= rng.choice([0.1, 0.7, 3])
    whole, early = as_prices(close, check=False), as_prices(close[:end], check=False)
    changed = early.index[early["Close"] != whole["Close"][:end]]
    assert set(changed) <= set(reported_ticks(close).index) & {close.index[end - 1]}
    from_tail = as_prices(close[end - TAIL_BARS : end], check=False)
    pd.testing.assert_frame_equal(from_tail.tail(4), early.tail(4))


@pytest.mark.parametrize("ratio", [4, 1.5, 0.1])
def test_a_split_is_kept_and_named_until_it_is_settled(prices, ratio):
    split = prices.copy()
    split.loc[DAY:] *= [1 / ratio] * 4 + [ratio]
    pd.testing.assert_frame_equal(as_prices(split, check=False), split)
    (caveat,) = caveats(split)
    assert f"--split {DAY}=1 confirms" in caveat
    assert caveat.partition("Only if the record shows a split")[2].endswith(f"--split {DAY}={ratio:g}.")
    np.testing.assert_allclose(log_returns(adjust_splits(split, {DAY: ratio})), log_returns(prices), atol=1e-12)
    np.testing.assert_allclose(adjust_splits(split, {DAY: ratio})["Volume"], prices["Volume"] * ratio)
    real = adjust_splits(split, {DAY: 1})
    np.testing.assert_array_equal(as_prices(real), split)
    assert caveats(real) == caveats(as_prices(real)["Close"][100:]) == caveats({"A": real, "B": prices}) == []


@pytest.mark.parametrize(
    ("splits", "cause"),
    [({DAY: 0}, "positive"), ({DAY: "4"}, "positive"), ({"soon": 2}, "must be a date"), ({"2020": 2}, "each side")],
)
def test_a_split_that_cannot_be_applied_is_refused(prices, splits, cause):
    with pytest.raises(DataError, match=cause):
        adjust_splits(prices, splits)


def test_a_crash_that_was_traded_through_is_no_split(prices):
    prices.loc[DAY:, ["Low", "Close"]] *= 0.62
    prices.loc["2005-03-02":, ["Open", "High"]] *= 0.62
    assert caveats(prices) == []
    (on_closes,) = caveats(prices["Close"])
    assert "No usual split has this size" in on_closes
    assert "1.6" not in on_closes  # The ratio that would erase the loss.


def test_quoted_closes_are_the_unadjusted_ones():
    raw = sample_prices("ibm")
    pd.testing.assert_series_equal(quoted_closes(raw), raw["Close"])


@pytest.mark.parametrize(
    "fill", [pd.Series.interpolate, lambda close: close.interpolate("time"), lambda close: close.interpolate().round(2)]
)
def test_an_interpolated_gap_is_found_and_hides_no_regime(fill):
    returns = np.random.default_rng(0).normal(size=1200) * np.repeat([0.006, 0.02] * 4, 150)
    close = pd.Series(100 * np.exp(returns.cumsum()), pd.bdate_range("2010", periods=1200))
    close.iloc[500:620] = np.nan
    filled = fill(close)
    assert "interpolated" in set(check_prices(filled)["kind"])
    kept = as_prices(filled, check=False)
    assert 95 <= len(filled) - len(kept) <= 120
    assert set(filled.index.difference(kept.index)) <= set(filled.index[500:621])
    pd.testing.assert_frame_equal(as_prices(filled[:560], check=False), kept[: filled.index[559]], check_freq=False)
    assert RegimeHMM().fit(np.log(kept["Close"]).diff().dropna()).n_states_ >= 2


@pytest.fixture
def quiet_market():
    return as_prices(sample_prices("sp500")["2016":"2017"])


@pytest.mark.parametrize("ratio", [5 / 4, 4 / 3])
def test_a_small_split_is_a_caveat_that_gives_its_ratio(quiet_market, ratio):
    quiet_market.iloc[-5:, :4] /= ratio
    (caveat,) = caveats(quiet_market)
    assert f"--split 2017-12-22={ratio:.6g}." in caveat


def test_a_gap_of_that_size_into_a_wide_bar_is_no_caveat(quiet_market):
    quiet_market.iloc[-5:, :4] /= 5 / 4
    quiet_market.loc["2017-12-22", ["High", "Low"]] *= [1.03, 0.98]
    assert caveats(quiet_market) == []


def test_a_last_close_outside_its_own_bar_is_not_called_a_split(quiet_market):
    quiet_market.loc["2017-12-29", "Close"] /= 10
    (caveat,) = caveats(quiet_market)
    assert "its own high and low do not" in caveat
    assert "split" not in caveat


@pytest.mark.parametrize("factor", [0.8, 0.9, 1.1, 1.2])
@pytest.mark.parametrize("shape", ["closes", "the close of a bar", "a whole bar"])
@pytest.mark.parametrize("later_bars", [0, 1, 5])
def test_a_glitch_of_a_tenth_is_one_caveat_from_its_own_bar_on(prices, factor, shape, later_bars):
    given = prices[["Close"]].copy() if shape == "closes" else prices
    given.loc[DAY, "Close" if shape == "the close of a bar" else slice(None)] *= factor
    (caveat,) = caveats(given[: given.index.get_loc(DAY) + 1 + later_bars])
    assert caveat.startswith(f"On {DAY} the close goes")


def test_a_leap_that_may_be_real_is_kept_and_is_no_caveat_once_the_next_bar_confirms_it():
    closes = sample_prices("ibm")["Adj Close"][:"2005-04-18"]["2004":]
    assert "no later bar confirms it yet" in caveats(closes[:"2005-04-15"])[0]
    assert caveats(closes) == []
    closes["2005-04-18"] = closes["2005-04-14"] * 0.985
    assert "straight back. It counts as a real move" in caveats(closes)[0]
    np.testing.assert_array_equal(as_prices(closes, check=False)["Close"], closes)
    assert caveats(adjust_splits(closes, {"2005-04-15": 1})) == []


def test_only_a_halt_that_is_under_way_is_a_caveat(quiet_market):
    closes = quiet_market["Close"].copy()
    closes["2017-10-03":"2017-11-30"] = closes["2017-10-02"]
    assert caveats(closes[:"2017-11-30"]) == ["The close has not changed since 2017-10-02, as if trading were halted."]
    assert caveats(closes) == []
