import numpy as np
import pandas as pd
import pytest

from hmmfin import DataError
from hmmfin.prices.outside import known_at, on_one_clock

DAYS = pd.bdate_range("2024-03-01", periods=40)
HOURS = pd.date_range("2024-03-04", periods=72, freq="h")
CLOCKS = [
    DAYS,
    DAYS.tz_localize("America/New_York"),
    DAYS.tz_localize("America/Chicago"),
    DAYS + pd.Timedelta(hours=16),
    DAYS.tz_localize("America/New_York").tz_convert("UTC"),
    DAYS.tz_localize("Asia/Tokyo").tz_convert("UTC"),
]


def counting(index):
    return pd.Series(np.arange(len(index), dtype=float), index)


@pytest.mark.parametrize("own", CLOCKS)
@pytest.mark.parametrize("dates", CLOCKS[:4])
def test_daily_data_match_by_date(own, dates):
    pd.testing.assert_series_equal(known_at(counting(own), dates, "drivers"), counting(dates))
    index, last = on_one_clock(own, dates[-1:], "exog")
    assert index.get_indexer(last).tolist() == [39]


def test_intraday_data_match_by_the_instant_or_name_the_clocks():
    zoned = HOURS.tz_localize("UTC")
    assert known_at(counting(zoned.tz_convert("Asia/Tokyo")), zoned, "drivers").tolist() == list(range(72))
    with pytest.raises(DataError, match=r"drivers has intraday times without a time zone.*in UTC"):
        known_at(counting(HOURS), zoned, "drivers")


def test_a_days_value_is_unknown_during_that_day():
    assert known_at(counting(DAYS), HOURS, "drivers").tolist() == [0] * 24 + [1] * 24 + [2] * 24


@pytest.mark.parametrize("zone", ["America/New_York", "UTC", "Asia/Tokyo"])
def test_a_days_value_is_known_at_the_same_instant_in_any_zone(zone):
    days, hours = DAYS.tz_localize("America/New_York").tz_convert(zone), HOURS.tz_localize("UTC")
    assert known_at(counting(days), hours, "drivers").tolist() == [0] * 29 + [1] * 24 + [2] * 19


@pytest.mark.parametrize(
    ("starts", "ends"),
    [("W-MON", "W-SUN"), ("MS", "ME"), ("BMS", "ME"), ("QS", "QE"), ("QS-FEB", "QE-JAN"), ("YS", "YE")],
)
@pytest.mark.parametrize("step", ["B", "12h"])
def test_a_period_dated_by_its_start_is_known_once_it_is_over(starts, ends, step):
    daily, dates = counting(pd.date_range("2016", "2022-12-31")), pd.date_range("2018", "2021", freq=step)
    by_end = daily.resample(ends).last()
    by_start = by_end.set_axis(by_end.index - pd.tseries.frequencies.to_offset(starts))
    known = known_at(by_start, dates, "features")
    assert (known <= daily.reindex(dates, method="ffill")).all()
    pd.testing.assert_series_equal(known, known_at(by_end, dates, "features"))


def test_a_rate_holds_from_its_date_and_bars_of_one_length_match():
    months = pd.date_range("2024-01-01", periods=4, freq="MS")
    assert known_at(counting(months), DAYS, "cash", in_advance=True).tolist() == (DAYS.month - 1).tolist()
    assert known_at(counting(months), months, "features").tolist() == [0, 1, 2, 3]


def test_a_lone_stamp_is_the_day_that_has_its_instant():
    tokyo = DAYS.tz_localize("Asia/Tokyo")
    for lone, dates in ((tokyo[5:6].tz_convert("UTC"), tokyo), (tokyo[5:6], tokyo.tz_convert("UTC"))):
        own, days = on_one_clock(lone, dates, "positions")
        assert days.get_indexer(own).tolist() == [5]


def test_an_input_is_carried_for_a_few_of_its_own_steps_only():
    months = counting(pd.date_range("2023-01-31", "2024-02-29", freq="ME"))
    assert (known_at(months, DAYS, "cash") == 13).all()
    with pytest.raises(DataError, match=r"cash is for 2023-06-30.*2024-04-25"):
        known_at(months[:6], DAYS, "cash")
    with pytest.raises(DataError, match=r"drivers \(b\) is for 2024-03-07"):
        known_at(pd.DataFrame({"a": counting(DAYS), "b": counting(DAYS[:5])}), DAYS, "drivers")
