import html
import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import hmmfin as hf
from hmmfin.backtesting.performance import SharpeInterval
from hmmfin.forecasting import EWMA
from hmmfin.report import write_report
from hmmfin.report.answers import forecast_answer, strategy_record
from hmmfin.spelling import bar_name


def words(path):
    page = re.sub(r"<(script|style).*?</\1>", "", path.read_text(encoding="utf-8"), flags=re.S)
    return " ".join(html.unescape(re.sub(r"<.*?>", " ", page)).split())


def test_the_opening_is_what_the_library_gives(written, crisis, result):
    text, today = words(written[1]), hf.status(crisis, refit_every=126)
    assert f"Turbulent since {today.since:%Y-%m-%d} ({today.bars} trading days)." in text
    assert f"against {-result.performance.loc['buy_and_hold', 'max_drawdown']:.1%}" in text
    assert f"{today.strategy} Its position now is 0% invested." in text
    explained = result.call_scores["explained"]
    assert re.search(f"banded EWMA: they explained {explained.iloc[0]:.0%} .*? against {explained.iloc[1]:.0%}", text)
    assert not re.search(r"\b(nan|inf)\b", text)


def test_a_loss_in_percent_is_the_fall_to_the_price_beside_it(written, crisis):
    risk = written[0].answers["Risk"]
    near, far = (float(share) / 100 for share in re.findall(r"(?:than|is) ([\d.]+)%", risk))
    close, *floors = (float(price) for price in re.search(r"of (\S+), .* below (\S+) or (\S+)\. ", risk).groups())
    assert close == round(crisis["Close"].iloc[-1], 2)
    assert [1 - floor / close for floor in floors] == pytest.approx([near, far], abs=6e-4)
    assert near == pytest.approx(1 - np.exp(-written[0].status.var_99), abs=6e-4)


def test_hindsight_is_a_warning_and_the_run_can_be_repeated(written, markup):
    text = words(written[1])
    assert text.count("Not achievable") == 1
    assert "Regimes in real time" in text
    assert "refit_every 126" in text
    assert "2004-01-02 to 2008-11-28" in text
    assert f"hmmfin {hf.__version__}" in text
    assert f"{markup}: regimes and risk" in text


def test_one_year_gets_regimes_and_a_forecast_and_is_told_what_it_lacks(tmp_path):
    with pytest.warns(hf.DataWarning, match="no backtest"):
        report = write_report(hf.sample_prices()[-250:], tmp_path / "report.html")
    text = words(tmp_path / "report.html")
    assert list(report.answers) == ["Regime", "Risk", "No backtest"]
    assert "at least 761 rows" in text
    assert "The VaR has no backtest" in text
    assert "Every call but the last has the benefit of hindsight" in text


@pytest.mark.filterwarnings("ignore::hmmfin.DataWarning")
def test_the_page_says_which_price_it_shows(tmp_path):
    prices = hf.sample_prices("ibm")["2004":"2005"]
    quoted, adjusted = prices[["Close", "Adj Close"]].iloc[-1]
    answers = write_report(prices, tmp_path / "report.html").answers
    assert f"last close of {quoted:.2f} ({adjusted:.2f} adjusted)" in answers["Risk"]
    assert "Adjusted close (log scale)" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.filterwarnings("ignore::hmmfin.DataWarning")
def test_a_jump_like_a_split_shows_in_the_cards_until_it_is_settled(tmp_path):
    closes = hf.sample_prices()["Close"][-300:].copy()
    closes.iloc[-5:] /= 4
    write_report(closes, tmp_path / "jump.html")
    assert words(tmp_path / "jump.html").count("Rests on doubtful prices") >= 2
    write_report(hf.prices.adjust_splits(closes, {closes.index[-5]: 4}), tmp_path / "settled.html")
    assert "doubtful" not in words(tmp_path / "settled.html").lower()


@pytest.mark.filterwarnings("ignore::hmmfin.DataWarning")
def test_a_portfolios_parts_add_up_in_money(tmp_path):
    basket = {name: hf.sample_prices(name)["2005":"2008-03"] for name in ("sp500", "ibm")}
    basket["ibm"] = basket["ibm"].drop(pd.Timestamp("2006-05-02"))
    weights = {"sp500": 0.6, "ibm": 0.4}
    report = write_report(basket, tmp_path / "report.html", weights=weights, notional=1e7, levels=[0.9, 0.975])
    today, text = hf.status(basket, weights=weights), words(tmp_path / "report.html")
    total = 1e7 * (1 - np.exp(-today.forecast().value_at_risk(0.975)))
    assert f"({total:,.0f}) in the next trading day" in report.answers["Risk"]
    parts = re.findall(r"(?:sp500 60|ibm 40)\.0% \S+ \S+ (\S+)", text)
    assert sum(float(part.replace(",", "")) for part in parts) == pytest.approx(total, abs=1)
    assert report.result.correlation_regimes.regime == "together"
    assert "rise and fall together" in report.answers["Correlation"]
    assert "Fixed weights" in text
    assert re.search(r"left out.{0,40}2006-05-02", text)
    assert not re.search(r"\b(nan|inf)\b", text)


def test_a_hedged_position_is_not_shown_as_none(tmp_path):
    basket = {name: hf.sample_prices(name).loc["2017"] for name in ("sp500", "nasdaq")}
    with pytest.warns(hf.DataWarning, match="no backtest"):
        write_report(basket, tmp_path / "report.html", weights=[1, -1], strategy={"calm": 1, "turbulent": 1})
    assert "0% of wealth, net of 100% short" in words(tmp_path / "report.html")


@pytest.mark.parametrize(
    ("frequency", "name"),
    [("B", "trading day"), ("D", "day"), ("h", "hour"), ("5min", "5-minute bar"), ("W", "week"), ("ME", "month")],
)
def test_a_bar_is_called_what_it_is(frequency, name):
    assert bar_name(pd.date_range("2020", periods=60, freq=frequency)) == name


@pytest.mark.filterwarnings("ignore::hmmfin.DataWarning")
def test_noise_has_no_regimes_and_a_bad_tick_is_dated(tmp_path):
    dates = pd.date_range("2020-01-03", periods=300, freq="W-FRI")
    closes = pd.Series(100 * np.exp(np.random.default_rng(1).normal(0, 0.02, 300).cumsum()), dates)
    answers = write_report(closes, tmp_path / "noise.html").answers
    assert answers["Regime"].startswith("No regimes were found")
    assert "in the next week" in answers["Risk"]
    write_report(closes.mask(dates == "2021-01-01", closes * 100), tmp_path / "tick.html")
    assert "2021-01-01" in words(tmp_path / "tick.html")


@pytest.mark.filterwarnings("ignore::hmmfin.DataWarning")
@pytest.mark.parametrize(("emission", "features"), [("student", ["log_range"]), ("categorical", "direction")])
def test_todays_volatility_is_of_returns_whatever_the_features(tmp_path, emission, features):
    model = hf.RegimeHMM(2, emission=emission)
    report = write_report(hf.sample_prices()[-500:], tmp_path / "report.html", model=model, features=features)
    after = hf.log_returns(report.status.prices).shift(-1).where(report.status.labels == report.status.regime)
    assert f"has run at {after.std() * np.sqrt(report.status.bars_per_year):.1%} a year" in report.answers["Regime"]


class Normal:
    def fit(self, prices):
        return self

    def forecast(self, prices, horizon):
        return stats.norm(0, 0.01)


@pytest.mark.parametrize("forecaster", [EWMA(), Normal(), hf.LikelihoodMatching()], ids=lambda one: type(one).__name__)
def test_no_other_forecaster_stands_in_for_the_users(tmp_path, forecaster):
    result = hf.backtest(hf.sample_prices()[-765:], forecaster=forecaster)
    result.to_html(tmp_path / "report.html")
    text = words(tmp_path / "report.html")
    assert f"losing more than {100 * (1 - np.exp(-result.status.var_99)):#.3g}%" in text
    assert f"forecasts by {type(forecaster).__name__}" in text
    assert "ScaledPool" not in text
    assert "too few" in text
    assert not re.search(r"\b(nan|inf)\b", text)


def test_a_loss_is_told_as_plainly_as_a_win():
    scores = pd.DataFrame(
        {"lead": [np.nan, -4, -9, 9, 50], "lead_p": [np.nan, 0.01, 0.01, 0.3, 0.001]},
        ["forecaster", "no_regimes", "gjr_garch", "har", "ewma"],
    )
    tests = {"breaches": 30, "expected": 10, "kupiec_p": 0.001, "christoffersen_p": 0.01, "traffic_light": "red"}
    verdict, detail = forecast_answer(scores, pd.Series(tests, name=0.99))
    assert verdict == "The 99% VaR was passed too often."
    for claim in ("beat EWMA by", "apart from HAR;", "lost to GJR-GARCH-t by", "no regimes, they lost", "clusters"):
        assert claim in detail
    lately = pd.Series(tests | {"kupiec_p": 0.5}, name=0.99)
    assert forecast_answer(scores[:1], lately).verdict == "The 99% VaR has been passed too often lately."


def test_a_trend_call_claims_no_certainty(tmp_path):
    answers = write_report(
        hf.sample_prices()["2004":"2008"], tmp_path / "r.html", model=hf.MarketRegimes("trend")
    ).answers
    assert answers["Regime"].startswith("Bear since")
    assert "banded 200-day average" in answers["Regime"]
    assert "over 99%" not in words(tmp_path / "r.html")


def test_a_few_bars_earn_no_verdict(tmp_path):
    answers = write_report(hf.sample_prices()[-765:], tmp_path / "report.html").answers
    assert "Too early to say, after only 6 trading days." in answers["Strategy"]
    assert "After such calls" not in answers["Regime"]
    assert "EWMA" not in answers["Regime"]


@pytest.mark.parametrize(
    ("interval", "verdict"),
    [((0.2, 0.1, 0.5), "Yes"), ((0.2, -0.1, 0.5), "Not proven"), ((-0.1, -0.3, 0.1), "No"), ((-0.2, -0.5, -0.1), "No")],
)
def test_the_strategys_verdict_follows_its_interval(interval, verdict):
    columns = ["annual_return", "max_drawdown", "sharpe", "exposure", "turnover"]
    performance = pd.DataFrame(
        np.arange(1, 16).reshape(3, 5), ["strategy", "buy_and_hold", "constant_hindsight"], columns
    )
    assert strategy_record(performance, "buy_and_hold", SharpeInterval(*interval))[0].startswith(f"{verdict}:")


@pytest.mark.parametrize("levels", [0.93, [0.93, 0.93], [1 - 0.07]], ids=["lone", "repeated", "computed"])
def test_a_level_is_the_same_however_it_is_written(tmp_path, levels):
    prices = hf.sample_prices()[-790:]
    report = write_report(prices, tmp_path / "report.html", levels=levels)
    loss = 1 - np.exp(-hf.status(prices).forecast().value_at_risk(0.93))
    assert f"7% chance of losing more than {100 * loss:#.3g}%" in report.answers["Risk"]


def test_another_forecaster_is_not_said_to_have_been_tried_without_regimes(written, tmp_path):
    assert "Against the same forecasts with no regimes" in written[0].answers["Forecasts"]
    write_report(hf.sample_prices()[-790:], tmp_path / "report.html", forecaster=EWMA())
    text = words(tmp_path / "report.html")
    assert "Against the default forecaster with no regimes" in text
    assert not re.search("same (forecasts|scale)", text.lower())


def test_a_var_that_is_failing_now_is_not_called_cautious():
    forecasts = pd.DataFrame({"observed": 0.0, "var_99": 0.02, "es_99": 0.03, "pit": 0.5}, range(5000))
    forecasts.loc[4800::20, "observed"] = -0.03  # Ten in the last 250 are Basel's red, though 50 were due in all.
    tests = hf.backtesting.backtest_risk(forecasts).loc[0.99]
    scores = pd.DataFrame({"lead": [np.nan], "lead_p": [np.nan]}, ["forecaster"])
    assert forecast_answer(scores, tests).verdict == "The 99% VaR has been passed too often lately."


def test_a_lucky_few_weeks_prove_no_edge_anywhere(tmp_path):
    prices = hf.sample_prices()[-800:]
    rises = (prices["Close"].diff() > 0).shift(-2, fill_value=False)
    result = hf.backtest(prices, strategy=lambda regimes: rises.astype(float))
    result.to_html(tmp_path / "report.html")
    text = words(tmp_path / "report.html")
    assert result.sharpe_interval.low > 0
    assert "Too early to say" in text
    assert "No proven edge" in text
    assert "too early to say" in repr(result)
    row = hf.backtest_many({"NEW": prices}, n_jobs=1).table.loc["NEW"]
    assert row[["sharpe_gain_low", "sharpe_gain_high"]].isna().all()


def test_a_new_listing_is_reported_on_its_markets_regimes(tmp_path):
    stock, market = hf.sample_prices("goog")["2008":"2008-10"], hf.sample_prices()["2004":"2008-10"]
    with pytest.warns(hf.DataWarning, match="no backtest"):
        report = write_report(stock, tmp_path / "report.html", regimes_from=market)
    assert list(report.status.labels) == list(hf.backtest(market).labels[stock.index[1:]])
    growth = (1 + report.status.episodes["return"]).prod()
    assert growth == pytest.approx(stock["Adj Close"].iloc[-1] / stock["Adj Close"].iloc[0])


@pytest.mark.filterwarnings("ignore:.*not converged")
def test_a_doubt_about_the_model_is_not_blamed_on_the_prices(tmp_path):
    write_report(hf.sample_prices()[-790:], tmp_path / "report.html", model=hf.RegimeHMM(5, max_iter=1))
    text = words(tmp_path / "report.html")
    assert "can move these answers. Baum-Welch had not converged" in text
    assert "doubtful prices" not in text.lower()
