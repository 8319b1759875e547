"""download_prices through yfinance's own parser, with a transport that never leaves the process."""

import json

import numpy as np
import pandas as pd
import pytest
import requests
import yfinance
from yfinance.data import SingletonMeta, YfData

from hmmfin import DataError, DataWarning, download_prices, log_returns
from hmmfin.cli import sources
from hmmfin.prices import download, yahoo

pytestmark = pytest.mark.filterwarnings("error::hmmfin.DataWarning")
ZONE = "America/New_York"
OPENINGS = pd.bdate_range("2024-01-02 09:30", "2024-03-15 09:30", tz=ZONE, normalize=False)


def seconds(time):
    return int(pd.Timestamp(time).timestamp())


def chart(times=OPENINGS, adjusted=0.5, dividends=(), closes=None, currency="USD", paid_in=""):
    closes = list(100.0 + np.arange(len(times))) if closes is None else closes
    day = times[-1].normalize()
    session = {"start": seconds(day) + 34200, "end": seconds(day) + 57600, "gmtoffset": 0, "timezone": "EDT"}
    meta = {
        "currency": currency,
        "instrumentType": "EQUITY",
        "exchangeTimezoneName": ZONE,
        "validRanges": ["1mo", "max"],
    }
    shifts = {"open": -0.5, "high": 1, "low": -1, "close": 0, "volume": 1000}
    indicators = {"quote": [{name: [close and close + by for close in closes] for name, by in shifts.items()}]}
    if adjusted:
        indicators["adjclose"] = [{"adjclose": [close and close * adjusted for close in closes]}]
    result = {
        "meta": {**meta, "currentTradingPeriod": {"regular": session}},
        "timestamp": [seconds(time) for time in times],
        "indicators": indicators,
        "events": {
            "dividends": {
                str(seconds(day)): {"date": seconds(day), "amount": paid, "currency": paid_in}
                for day, paid in dividends
            }
        },
    }
    return 200, json.dumps({"chart": {"result": [result], "error": None}})


def refusal(status, description):
    return status, json.dumps({"chart": {"result": None, "error": {"code": "Error", "description": description}}})


class Yahoo(requests.Session):
    """Answers every chart request with `reply`: a status and a body, or an error to raise."""

    def __init__(self):
        super().__init__()
        self.reply, self.after_a_pause, self.asked, self.pauses = chart(), None, [], []
        self.now = pd.Timestamp("2024-03-16 12:00", tz=ZONE)

    def request(self, method, url, params=None, **options):
        if isinstance(self.reply, Exception):
            raise self.reply
        status, body = 200, '{"quoteResponse": {"result": []}}' if "/quote" in url else "crumb"
        if "/chart/" in url:
            self.asked.append(params)
            status, body = self.reply(params) if callable(self.reply) else self.reply
        elif "/search" in url:
            body = '{"quotes": []}'
        response = requests.Response()
        response.status_code, response._content, response.url = status, body.encode(), url
        return response

    def pause(self, length):
        self.pauses.append(length)
        self.reply = self.after_a_pause or self.reply


@pytest.fixture
def server(tmp_path, monkeypatch):
    server = Yahoo()
    monkeypatch.setattr(SingletonMeta, "_instances", {})
    YfData(session=server).cache_get.cache_clear()
    yfinance.set_tz_cache_location(str(tmp_path / "zones"))
    monkeypatch.setattr(download, "user_cache_path", lambda name: tmp_path / name)
    monkeypatch.setattr(download, "_now", lambda: server.now.tz_convert("UTC"))
    monkeypatch.setattr(yahoo, "sleep", server.pause)
    return server


def test_the_default_is_the_full_adjusted_history(server):
    prices = download_prices("spy")
    assert 98 < (server.asked[-1]["period2"] - server.asked[-1]["period1"]) / (365.25 * 86400) < 100
    assert list(prices.index) == list(OPENINGS.tz_localize(None).normalize())
    assert prices.iloc[0].to_dict() == {
        "Open": 99.5,
        "High": 101,
        "Low": 99,
        "Close": 100,
        "Adj Close": 50,
        "Volume": 1100,
    }


def test_dates_are_enforced_and_an_end_alone_is_not_one_month(server):
    assert list(download_prices("SPY", "2024-02-01", "2024-02-06").index.day) == [1, 2, 5]
    assert download_prices("SPY", end="2024-03-01").index[0] == pd.Timestamp("2024-01-02")
    with pytest.raises(DataError, match="runs from 2024-01-02 to 2024-03-15"):
        download_prices("SPY", end="2020-01-01")


@pytest.mark.parametrize(("clock", "last_day"), [("11:00", 14), ("16:05", 14), ("18:00", 15)])
def test_todays_bar_counts_once_the_exchange_has_closed(server, clock, last_day):
    server.now = pd.Timestamp(f"2024-03-15 {clock}", tz=ZONE)
    assert download_prices("SPY").index[-1].day == last_day


def test_intraday_bars_keep_their_zone_and_lose_the_running_one(server):
    hours = pd.date_range("2024-03-15 09:30", periods=4, freq="h", tz=ZONE)
    server.reply, server.now = chart(hours, adjusted=None), hours[-1] + pd.Timedelta(minutes=65)
    assert list(download_prices("SPY", interval="1h").index) == list(hours[:-1])
    assert list(download_prices("SPY", "2024-03-15 10:00", interval="1h").index) == list(hours[1:-1])


def test_dividends_count_when_yahoo_sends_no_adjusted_series(server):
    server.reply = chart(OPENINGS[:4], None, [(OPENINGS[2], 2.0)], closes=[99.0, 100.0, 98.0, 99.0])
    np.testing.assert_allclose(log_returns(download_prices("SPY")), np.log([100 / 99, 1, 99 / 98]), atol=1e-12)


@pytest.mark.parametrize(
    ("currency", "paid_in", "amount", "right"),
    [("GBp", "GBP", 0.02, 1), ("GBP", "GBp", 200, 1), ("GBP", "", 50, 0.98), ("ZAR", "USD", 4, 0.98)],
)
def test_a_dividend_in_another_unit_makes_no_false_return(server, currency, paid_in, amount, right):
    server.reply = chart(OPENINGS[:4], None, [(OPENINGS[2], amount)], [99.0, 100.0, 98.0, 99.0], currency, paid_in)
    assert log_returns(download_prices("SHEL.L")).iloc[1] == pytest.approx(np.log(right), abs=1e-12)


def test_an_index_older_than_a_request_may_span_keeps_its_first_years(server):
    years = pd.date_range("1915-01-04 09:30", "2024-03-15", freq="52W-MON", tz=ZONE)

    def within_a_century(asked):
        first, last = asked.get("period1", seconds("2020")), asked.get("period2", seconds("2025"))
        if last - first > 100 * 365 * 86400:
            return refusal(422, "Only 100 years worth of day granularity data are allowed")
        return chart(years[[first <= seconds(time) < last for time in years]])

    server.reply, server.now = within_a_century, pd.Timestamp.now(ZONE)
    assert list(download_prices("^GSPC").index.date) == list(years.date)


def test_longer_bars_are_made_from_days_and_never_pass_the_end(server):
    days = download_prices("SPY")
    months = download_prices("SPY", interval="1mo")
    assert list(months.index) == [pd.Timestamp("2024-01-01"), pd.Timestamp("2024-02-01")]  # March is still running.
    february = days.loc["2024-02"]
    right = [february["Open"].iloc[0], february["High"].max(), february["Low"].min(), *february.iloc[-1, 3:5]]
    assert months.iloc[1].tolist() == [*right, february["Volume"].sum()]
    assert len(download_prices("SPY", end="2024-02-02", interval="1mo")) == 1
    assert download_prices("SPY", end="2024-01-13", interval="1wk").index[-1] == pd.Timestamp("2024-01-08")
    assert {asked["interval"] for asked in server.asked} <= {"1d", "1h"}


def test_an_unknown_isin_is_named(server):
    with pytest.raises(DataError, match="ISIN is unknown"):
        download_prices("US0000000002")
    assert not server.pauses


def test_no_cached_file_is_named_like_a_windows_device(server, tmp_path):
    download_prices("CON.DE")
    assert [file.name.split(".")[0] for file in (tmp_path / "hmmfin/yahoo").iterdir()] == ["1d%20CON"]


def test_after_a_rate_limit_the_other_tickers_come_from_the_cache_alone(server):
    download_prices("OLD")
    server.reply, server.now = (429, "Too Many Requests"), server.now + pd.Timedelta(days=3)
    given = {"paths": (), "tickers": ("A,B,C,OLD",), "interval": "1d", "start": None, "end": None}
    with pytest.warns(DataWarning, match="stale copy of OLD"):
        found = sources.many_histories(given)
    assert len(server.pauses) == 2
    assert len(found.pop("OLD")) == len(OPENINGS)
    assert all("rate limit" in str(error) for error in found.values())


FAILURES = [
    (refusal(404, "No data found, symbol may be delisted"), "ticker is unknown", 0),
    ((429, "Too Many Requests"), "rate limit", 2),
    ((500, "<html>Oops</html>"), "server error", 2),
    (refusal(500, "Internal Server Error"), "server error", 2),
    ((200, ""), "reply is empty", 2),
    (chart(closes=[None] * len(OPENINGS)), "reply is empty", 0),
    (refusal(422, "1m data not available"), "1m data not available", 0),
    (requests.ConnectionError("no route"), "no network", 2),
]


@pytest.mark.parametrize("zone_known", [False, True])
@pytest.mark.parametrize(("reply", "cause", "retries"), FAILURES, ids=[cause for _, cause, _ in FAILURES])
def test_a_failure_names_its_cause_and_leaves_the_settings(server, reply, cause, retries, zone_known):
    if zone_known:
        download_prices("SPY")
    server.reply, settings = reply, repr(yfinance.config)
    with pytest.raises(DataError, match=f"SPY.*{cause}"):
        download_prices("SPY", refresh=True)
    assert len(server.pauses) == retries
    assert repr(yfinance.config) == settings


def test_a_retry_does_not_see_the_remembered_error_page(server):
    server.reply, server.after_a_pause = (500, "<html>Oops</html>"), chart()
    assert len(download_prices("SPY")) == len(OPENINGS)


def test_a_rerun_is_answered_from_the_cache(server):
    first = download_prices("SPY")
    server.asked.clear()
    pd.testing.assert_frame_equal(download_prices("SPY"), first)
    server.now += pd.Timedelta(days=30)
    pd.testing.assert_frame_equal(download_prices("SPY", end="2024-02-01"), first[:"2024-01-31"])
    assert not server.asked


def test_offline_an_old_copy_is_used_and_called_stale(server):
    first = download_prices("SPY")
    server.reply, server.now = requests.ConnectionError(), server.now + pd.Timedelta(days=3)
    with pytest.warns(DataWarning, match="no network.*stale.*2024-03-16"):
        pd.testing.assert_frame_equal(download_prices("SPY"), first)
    assert not server.pauses


def test_a_new_adjustment_replaces_every_cached_row(server):
    server.reply = chart(OPENINGS[:30], adjusted=0.5)
    download_prices("SPY")
    server.reply, server.now = chart(adjusted=0.25), server.now + pd.Timedelta(days=1)
    prices = download_prices("SPY")
    assert (prices["Adj Close"] / prices["Close"]).tolist() == [0.25] * len(OPENINGS)


def test_a_damaged_or_unwritable_cache_loses_nothing(server, tmp_path):
    first = download_prices("^GSPC")
    (copy,) = (tmp_path / "hmmfin/yahoo").iterdir()
    copy.write_bytes(copy.read_bytes()[:200])
    pd.testing.assert_frame_equal(download_prices("^GSPC"), first)
    copy.unlink()
    copy.mkdir()
    with pytest.warns(DataWarning, match="could not be cached"):
        pd.testing.assert_frame_equal(download_prices("^GSPC"), first)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"ticker": "SPY QQQ"}, "one ticker"),
        ({"ticker": ["SPY"]}, "one ticker"),
        ({"ticker": "SPY", "start": "soon"}, "start must be a date"),
        ({"ticker": "SPY", "start": "2021-01-01", "end": "2020-01-01"}, "is after end"),
        ({"ticker": "SPY", "interval": "7d"}, "no interval"),
    ],
)
def test_bad_arguments_are_refused_before_any_request(server, arguments, cause):
    with pytest.raises(DataError, match=cause):
        download_prices(**arguments)
    assert not server.asked
