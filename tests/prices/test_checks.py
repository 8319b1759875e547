import warnings

import numpy as np
import pandas as pd
import pytest

from hmmfin import DataError, DataWarning, check_prices, log_returns, sample_prices
from hmmfin.prices import as_prices, bars_per_year, informative_opens, sound_bars, split_tickers

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("name", ["sp500", "nasdaq", "ibm", "goog"])
def test_clean_samples_raise_no_warning(name):
    assert len(as_prices(sample_prices(name))) > 2000


def test_an_unknown_sample_lists_the_known_ones():
    with pytest.raises(DataError, match="sp500, nasdaq"):
        sample_prices("dow")


def test_adjustment_scales_the_whole_bar_and_is_idempotent():
    raw = sample_prices("goog")
    adjusted = as_prices(raw)
    np.testing.assert_array_equal(adjusted["Close"], raw["Adj Close"])
    np.testing.assert_allclose(adjusted["High"] / adjusted["Close"], raw["High"] / raw["Close"])
    pd.testing.assert_frame_equal(as_prices(adjusted), adjusted)
    pd.testing.assert_frame_equal(raw, sample_prices("goog"))


SHAPES = {
    "newest first": lambda prices: prices[::-1],
    "lower case": lambda prices: prices.rename(columns=str.lower),
    "a date column": lambda prices: prices.reset_index(),
    "dates as text": lambda prices: prices.set_axis(prices.index.strftime("%d.%m.%Y")).rename_axis(None),
    "date objects": lambda prices: prices.set_axis(prices.index.date),
    "periods": lambda prices: prices.to_period("D"),
    "numbers as text": lambda prices: prices.astype(str),
    "nullable floats": lambda prices: prices.astype("Float64"),
    "yfinance": lambda prices: pd.concat({"IBM": prices}, axis=1).swaplevel(axis=1),
    "yfinance by ticker": lambda prices: pd.concat({"LOW": prices}, axis=1),
    "a ticker level": lambda prices: pd.concat({"IBM": prices}),
    "empty rows": lambda prices: prices.asfreq("D"),
    "an empty Adj Close": lambda prices: prices.assign(**{"Adj Close": np.nan}),
}


@pytest.mark.parametrize("reshape", SHAPES.values(), ids=SHAPES)
def test_every_shape_gives_the_same_prices(prices, reshape):
    found = as_prices(reshape(prices))
    pd.testing.assert_frame_equal(found, prices, check_names=False, check_index_type=False, check_freq=False)


@pytest.mark.parametrize("name", [None, "IBM", "LOW", "Open", 0])
def test_any_series_is_closes_and_keeps_its_zone(prices, name):
    close = prices["Close"].tz_localize("Asia/Tokyo")
    pd.testing.assert_frame_equal(as_prices(close.rename(name)), close.to_frame())


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda prices: "ibm.csv", "read_prices"),
        (lambda prices: prices.to_numpy(), "not a ndarray"),
        (lambda prices: prices.reset_index(drop=True), "No dates"),
        (lambda prices: prices.iloc[:0], "no rows"),
        (lambda prices: prices.drop(columns="Close"), "No column of closes"),
        (lambda prices: prices.assign(Close=np.nan), "no prices"),
        (lambda prices: pd.concat({"A": prices, "B": prices}, axis=1), "backtest_many"),
        (lambda prices: pd.concat([prices, prices.loc[["2005-03-01"]] * 2]), "two different closes for 2005-03-01"),
        (lambda prices: prices.mul(np.where(prices.index == "2005-03-01", 0, 1), axis=0), "negative on 2005-03-01"),
        (lambda prices: prices.mul(np.where(prices.index == "2005-03-01", np.inf, 1), axis=0), "infinite.*2005-03-01"),
    ],
)
def test_unusable_prices_name_the_cause(prices, spoil, cause):
    with pytest.raises(DataError, match=cause):
        as_prices(spoil(prices), check=False)


def scale(prices, dates, factor):
    prices.loc[dates] *= factor
    return prices


def freeze(prices, dates):
    prices.loc[dates] = np.nan
    return prices.ffill()


FAULTS = {
    "a 2-for-1 split": (lambda prices: scale(prices, slice("2005-03-01", None), 1 / 2), "suspect move"),
    "a 3-for-2 split": (lambda prices: scale(prices, slice("2005-03-01", None), 2 / 3), "suspect move"),
    "a frozen month": (lambda prices: freeze(prices, "2005-03"), "stale prices"),
    "a missing month": (lambda prices: prices.drop(prices.loc["2005-03-02":"2005-03-31"].index), "gap"),
    "a high under the low": (lambda prices: scale(prices, ("2005-03-01", "High"), 0.5), "inconsistent bars"),
    "a low a tenth too small": (lambda prices: scale(prices, ("2005-03-01", "Low"), 0.9), "stray high or low"),
    "an open of zero": (lambda prices: scale(prices, ("2005-03-01", "Open"), 0), "inconsistent bars"),
    "flat bars": (
        lambda prices: prices.mask(prices.notna() & (prices.index >= "2005-03")[:, None], prices["Close"], axis=0),
        "flat bars",
    ),
}


@pytest.mark.parametrize(("spoil", "kind"), FAULTS.values(), ids=FAULTS)
def test_a_fault_is_dated_warned_of_once_and_not_repaired(prices, spoil, kind):
    spoilt = spoil(prices)
    findings = check_prices(spoilt).query("kind != 'copied opens'")
    assert findings[["kind", "first"]].to_numpy().tolist() == [[kind, pd.Timestamp("2005-03-01")]]
    with pytest.warns(DataWarning, match="2005-03-01") as caught:
        returns = log_returns(spoilt)
    assert [warning.filename for warning in caught] == [__file__]
    np.testing.assert_array_equal(returns, np.diff(np.log(spoilt["Close"])))


def test_stale_prices_are_reported_with_their_share(prices):
    with pytest.warns(DataWarning, match="11% of closes are unchanged"):
        as_prices(freeze(prices, prices.index[1::10]))


@pytest.mark.parametrize(("action", "shown"), [(None, [1, 1]), ("always", [1, 1, 2])])
def test_a_finding_is_shown_once_unless_a_filter_says_otherwise(prices, monkeypatch, action, shown):
    monkeypatch.setattr("hmmfin.errors._told", set())
    split = scale(prices, slice("2005-03-01", None), 1 / 2)
    with warnings.catch_warnings(record=True) as caught:
        warnings.resetwarnings()
        if action:
            warnings.simplefilter(action, DataWarning)
        as_prices(split)
        log_returns(split["2005":])
        as_prices(scale(split, slice("2006-03-01", None), 1 / 2))
    assert [str(warning.message).count("the close goes") for warning in caught] == shown


def test_a_real_crash_is_kept():
    with pytest.warns(DataWarning, match="2000-09-29"):
        assert np.expm1(log_returns(sample_prices("aapl"))["2000-09-29"]) == pytest.approx(-0.52, abs=0.005)


def test_a_missing_adjusted_close_is_not_filled_with_the_traded_one():
    raw = sample_prices("ibm")
    raw.loc["2005-03-01", "Adj Close"] = np.nan
    with pytest.warns(DataWarning, match="2005-03-01"):
        assert len(as_prices(raw)) == len(raw) - 1


@pytest.mark.parametrize("judge", [sound_bars, informative_opens])
def test_bars_are_judged_on_the_past_alone(judge):
    prices = as_prices(sample_prices("sp500"))
    for rows in (1, 30, 1800, 2100):
        pd.testing.assert_series_equal(judge(prices.head(rows)), judge(prices).head(rows))
    assert not judge(prices[["Close"]]).any()


def sessions(spacing, days):
    minutes = pd.date_range("2024-01-01 09:30", periods=days * 1440, freq="min")
    return minutes[minutes.day_of_week < 5].to_series().between_time("09:30", "15:59").index[::spacing]


@pytest.mark.parametrize(
    ("index", "right"),
    [
        (pd.bdate_range("2020-01-01", periods=40), 261),
        (pd.bdate_range("2020-01-01", periods=1000).delete(slice(300, 500)), 261),
        (pd.date_range("2020-01-01", periods=400), 365),
        (pd.date_range("2020-01-01", periods=100, freq="W"), 52),
        (pd.date_range("2020-01-01", periods=10, freq="MS"), 12),
        (pd.date_range("2020-01-01", periods=10, freq="QE"), 4),
        (pd.date_range("2020-01-01", periods=10, freq="YE"), 1),
        (pd.date_range("2020-01-01", periods=9000, freq="h", tz="Europe/Paris"), 8766),
        (pd.date_range("2020-01-01", periods=9000, freq="min"), 525_960),
        (pd.date_range("2025-02-01", periods=300, freq="min", tz="UTC"), 525_960),
        (pd.date_range("2025-02-03 11:00", periods=30, freq="h"), 8766),
        (sessions(1, 3), 390 * 252),
        (sessions(30, 60), 13 * 261),
    ],
)
def test_bars_per_year(index, right):
    assert bars_per_year(index) == pytest.approx(right, rel=0.005)


def test_some_hours_of_a_weekday_are_not_annualised():
    with pytest.raises(DataError, match="bars_per_year="):
        bars_per_year(pd.date_range("2025-02-03 10:00", periods=300, freq="min"))


@pytest.mark.parametrize(
    "join",
    [
        lambda parts: parts,
        lambda parts: pd.DataFrame({ticker: part["Close"] for ticker, part in parts.items()}),
        lambda parts: pd.concat(parts, axis=1, sort=True),
        lambda parts: pd.concat(parts, axis=1, sort=True).swaplevel(axis=1),
        lambda parts: pd.concat(parts, names=["ticker"]),
        lambda parts: pd.concat(parts, names=["symbol"]).reset_index(),
    ],
)
def test_split_tickers_keeps_order_and_survives_a_bad_ticker(prices, join):
    parts = {"Z": prices, "GONE": prices * np.nan, "LOW": prices.iloc[100:] * 2}
    found = split_tickers(join(parts))
    assert list(found) == list(parts)
    for ticker in ("Z", "LOW"):
        pd.testing.assert_series_equal(as_prices(found[ticker])["Close"], parts[ticker]["Close"])
    with pytest.raises(DataError, match="no prices"):
        as_prices(found["GONE"])


def test_a_fund_named_value_does_not_hide_its_neighbours(prices):
    assert list(split_tickers(pd.DataFrame({"Growth": prices["Open"], "Value": prices["Close"]}))) == [
        "Growth",
        "Value",
    ]
    index = pd.DataFrame({"Value": prices["Close"], "Change": prices["Close"].diff()})
    assert as_prices(index)["Close"].tolist() == prices["Close"].tolist()


def test_a_move_across_a_gap_is_a_jump_only_if_it_is_too_large_for_the_time():
    closes = sample_prices("sp500")["Close"]
    (found,) = check_prices(pd.concat([closes["2008":"2009-03-09"], closes["2014"]])).itertuples()
    assert (found.kind, found.message[-26:]) == ("gap", "676.53 to 1831.98 (+171%).")
    split = check_prices(pd.concat([closes["2005":"2006-03-01"], closes["2006-03-20":"2006-06"] / 2]))
    assert split["kind"].tolist() == ["gap", "suspect move"]


@pytest.mark.parametrize(
    ("before", "after", "lengths"),
    [("D", "M", "1 day to 1 month"), ("M", "D", "1 month to 1 day"), ("D", "W", "1 day to 1 week")],
)
def test_bars_that_change_their_length_are_refused_with_the_date(before, after, lengths):
    closes = sample_prices("sp500")["Close"]
    sides = (closes[:"2010"], before), (closes["2011":], after)
    mixed = pd.concat([side.groupby(side.index.to_period(bar)).tail(1) for side, bar in sides])
    with pytest.raises(DataError, match=f"from {lengths} apart at 2010-12-31.*--start"):
        as_prices(mixed)
    assert check_prices(mixed)["kind"].tolist() == ["mixed bars"]
    assert len(as_prices(mixed["2010-12-31":])) + len(as_prices(mixed[:"2010-12-31"])) == len(mixed) + 1


@pytest.mark.parametrize("n_last", [4, 8, 13])
@pytest.mark.parametrize(("before", "after"), ["DW", "DM", "WM", "MD", "WD"])
def test_a_few_bars_of_another_length_at_the_end_are_refused(before, after, n_last):
    closes = sample_prices("sp500")["Close"]
    turn = "2016-09-30"  # The end of a week and of a month.
    sides = (closes[:turn], before), (closes[turn:][1:], after)
    old, new = (side.groupby(side.index.to_period(bar)).tail(1) for side, bar in sides)
    n_new = n_last + (after == "D")  # One of the steps spans a weekend.
    with pytest.raises(DataError, match=f"apart at {turn}"):
        as_prices(pd.concat([old, new[:n_new]]))
    assert len(as_prices(pd.concat([old, new[:3]]), check=False)) == len(old) + 3


def test_other_bars_at_the_start_are_refused_however_many_follow():
    closes = sample_prices("sp500")["Close"]
    mixed = pd.concat([closes[:"2000"].resample("BME").last(), closes["2001":]])
    for n_rows in range(500, 520):
        with pytest.raises(DataError, match="from 1 month to 1 day apart at 2000-12-29"):
            as_prices(mixed[:n_rows])


def test_holidays_at_the_end_are_no_change_of_bars():
    shut = pd.to_datetime(["2024-12-24", "2024-12-25", "2024-12-26", "2024-12-31", "2025-01-01", "2025-01-03"])
    thin = pd.to_datetime(["2024-12-18", "2024-12-19"])
    dates = pd.bdate_range("2024-06", "2025-01-10").difference(shut).difference(thin)
    closes = pd.Series(np.exp(np.random.default_rng(0).normal(0, 0.01, len(dates)).cumsum()), dates)
    for n_rows in range(1, len(dates) + 1):
        assert len(as_prices(closes[:n_rows], check=False)) == n_rows


@pytest.mark.parametrize("bar", ["B", "min"])
def test_trading_that_grows_thin_is_no_change_of_bars(bar):
    rng, dates = np.random.default_rng(0), pd.date_range("1900", periods=50_000, freq=bar)
    dates = dates[rng.random(len(dates)) < np.linspace(1.1, 0.02, len(dates))]
    closes = pd.Series(np.exp(rng.normal(0, 0.01, len(dates)).cumsum()), dates)
    assert "mixed bars" not in set(check_prices(closes)["kind"])


def test_closures_and_odd_sessions_are_no_change_of_bars():
    days, minutes = pd.date_range("2015", "2021"), pd.date_range("2024-01", "2024-04", freq="5min")
    open_days = days[days.day_of_week < np.where(days.year < 2017, 6, 5)]  # Saturday sessions at first.
    halted = open_days[(open_days.year != 2018) & (open_days.month != 8)]
    closing = np.where(minutes.day % 7 == 3, 10, 16)  # Short days.
    sessions = minutes[
        (minutes.day_of_week < 5) & (minutes.hour >= 9) & (minutes.hour < closing) & (minutes.hour != 12)
    ]
    for dates in (halted, sessions):
        closes = pd.Series(np.exp(np.random.default_rng(0).normal(0, 0.01, len(dates)).cumsum()), dates)
        assert len(as_prices(closes, check=False)) == len(dates)
