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
from hmmfin.report.answers import forecast_answer, strategy_answer


def words(path):
    page = re.sub(r"<(script|style).*?</\1>", "", path.read_text(encoding="utf-8"), flags=re.S)
    return " ".join(html.unescape(re.sub(r"<.*?>", " ", page)).split())


def test_the_opening_is_what_the_library_gives(written):
    report, path = written
    prices = hf.sample_prices()["2005":"2008-11-28"]
    returns = hf.log_returns(prices)
    last = hf.RegimeHMM().fit(returns).episodes(returns).iloc[-1]
    pool, text = hf.ScaledPool().fit(prices), words(path)
    assert last["regime"] == "turbulent"
    assert f"turbulent since {last['start']:%Y-%m-%d} ({last['length']} trading days)" in text
    assert f"a VaR of {pool.forecast(prices).value_at_risk(0.99):.1%}" in text
    assert f"after 10 trading days ({pool.forecast(prices, 10).value_at_risk(0.99):.1%})" in text
    assert f"against {-report.result.performance.loc['buy_and_hold', 'max_drawdown']:.1%}" in text
    assert not re.search(r"\b(nan|inf)\b", text)


def test_hindsight_is_labelled_and_the_run_can_be_repeated(written, markup):
    text = words(written[1])
    assert "Not achievable" in text
    assert "The backtest has its own model, of 2 states" in text
    assert "refit_every 126" in text
    assert "2005-01-03 to 2008-11-28" in text
    assert f"hmmfin {hf.__version__}" in text
    assert f"{markup}: regimes and risk" in text


def test_one_year_gets_regimes_and_a_forecast_and_is_told_what_it_lacks(tmp_path):
    with pytest.warns(hf.DataWarning, match="no backtest"):
        report = write_report(hf.sample_prices()[-250:], tmp_path / "report.html")
    assert list(report.answers) == ["Regime", "Risk", "No backtest"]
    assert "at least 761 rows" in words(tmp_path / "report.html")


@pytest.mark.filterwarnings("ignore::hmmfin.DataWarning")
def test_noise_has_no_regimes_and_a_bad_tick_is_dated(tmp_path):
    dates = pd.date_range("2020-01-03", periods=300, freq="W-FRI")
    closes = pd.Series(100 * np.exp(np.random.default_rng(1).normal(0, 0.02, 300).cumsum()), dates)
    answers = write_report(closes, tmp_path / "noise.html").answers
    assert answers["Regime"].startswith("No regimes were found")
    assert "after one week" in answers["Risk"]
    write_report(closes.mask(dates == "2021-01-01", closes * 100), tmp_path / "tick.html")
    assert "On 2021-01-01 the close goes from" in words(tmp_path / "tick.html")


@pytest.mark.filterwarnings("ignore::hmmfin.DataWarning")
@pytest.mark.parametrize(("emission", "features"), [("student", ["log_range"]), ("categorical", "direction")])
def test_todays_volatility_is_of_returns_whatever_the_features(tmp_path, emission, features):
    model = hf.RegimeHMM(2, emission=emission)
    report = write_report(hf.sample_prices()[-500:], tmp_path / "report.html", model=model, features=features)
    assert 15 < float(re.search(r"volatility of ([\d.]+)% a year", report.answers["Regime"])[1]) < 35


class Normal:
    def fit(self, prices):
        return self

    def forecast(self, prices, horizon):
        return stats.norm(0, 0.01)


@pytest.mark.parametrize(("forecaster", "fan"), [(EWMA(), "EWMA"), (Normal(), "ScaledPool")])
def test_to_html_names_each_forecaster_that_it_shows(tmp_path, forecaster, fan):
    hf.backtest(hf.sample_prices()[-765:], forecaster=forecaster).to_html(tmp_path / "report.html")
    text = words(tmp_path / "report.html")
    assert f"Ranges of the price, from {fan}" in text
    assert f"forecasts by {type(forecaster).__name__}" in text
    assert "too few" in text
    assert not re.search(r"\b(nan|inf)\b", text)


def test_a_loss_is_told_as_plainly_as_a_win():
    scores = pd.DataFrame(
        {"lead": [np.nan, -4, -9, 9, 50], "lead_p": [np.nan, 0.01, 0.01, 0.3, 0.001]},
        ["forecaster", "no_regimes", "gjr_garch", "har", "ewma"],
    ).assign(breaches_99=0.03, kupiec_p_99=0.001)
    answer = forecast_answer(scores)
    for claim in (
        "beat EWMA by",
        "told apart from HAR;",
        "lost to GJR-GARCH-t by",
        "no regimes, they lost",
        "more often than",
    ):
        assert claim in answer
    assert "beat my rule by" in forecast_answer(scores.rename({"ewma": "my rule"}))
    assert forecast_answer(scores[:1]).startswith("Losses passed")


@pytest.mark.parametrize(
    ("low", "high", "verdict"),
    [(0.1, 0.5, "better by more"), (-0.1, 0.5, "no more than chance"), (-0.5, -0.1, "worse by more")],
)
def test_the_strategys_verdict_follows_its_interval(low, high, verdict):
    columns = ["annual_return", "max_drawdown", "sharpe", "exposure", "turnover"]
    performance = pd.DataFrame(0.5, ["strategy", "buy_and_hold", "moving_average", "constant_hindsight"], columns)
    assert verdict in strategy_answer(performance, SharpeInterval(0.2, low, high), pd.Timestamp("2020"))
