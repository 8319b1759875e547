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


def test_an_input_is_carried_for_a_few_of_its_own_steps_only():
    months = counting(pd.date_range("2023-01-31", "2024-02-29", freq="ME"))
    assert (known_at(months, DAYS, "cash") == 13).all()
    with pytest.raises(DataError, match=r"cash is for 2023-06-30.*2024-04-25"):
        known_at(months[:6], DAYS, "cash")
    with pytest.raises(DataError, match=r"drivers \(b\) is for 2024-03-07"):
        known_at(pd.DataFrame({"a": counting(DAYS), "b": counting(DAYS[:5])}), DAYS, "drivers")
