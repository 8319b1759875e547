from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hmmfin as hf
from hmmfin.backtesting import Hysteresis
from hmmfin.batch import regimes_many
from hmmfin.batch.store import file_stem, fingerprint
from hmmfin.forecasting import EWMA


def test_a_row_is_that_tickers_own_backtest(universe, serial):
    result, row = hf.backtest(universe["IBM"]), serial.table.loc["IBM"]
    assert list(serial.table.index) == list(universe)
    assert row["sharpe"] == result.performance.loc["strategy", "sharpe"]
    assert row["buy_and_hold_max_drawdown"] == result.performance.loc["buy_and_hold", "max_drawdown"]
    assert row["log_score"] == pytest.approx(result.forecasts["log_score"].mean())
    assert list(row[["lead_over_ewma", "lead_p"]]) == pytest.approx(list(result.scores.loc["ewma", ["lead", "lead_p"]]))
    assert list(row[["breaches_99", "kupiec_p_99"]]) == list(result.scores.iloc[0][["breaches_99", "kupiec_p_99"]])
    assert row["var_99"] == result.status.var_99
    np.testing.assert_array_equal(serial.turbulence["IBM"].dropna(), result.regimes["turbulent"])


@pytest.mark.parametrize("model", [None, hf.RegimeHMM(3), hf.MarketRegimes("trend")], ids=["usual", "hmm", "trend"])
def test_a_quick_row_is_the_status_and_the_history_ends_on_it(universe, model):
    today, scan = hf.status(universe["IBM"], model=model), regimes_many({"IBM": universe["IBM"]}, model, n_jobs=1)
    row = scan.table.loc["IBM"]
    assert (row["regime"], row["since"], row["position"]) == (today.regime, today.since, today.position)
    assert scan.danger == today.probabilities.index[-1]
    assert scan.turbulence["IBM"].iloc[-1] == row["turbulence"] == today.probabilities.iloc[-1]
    assert set(scan.labels["IBM"][today.since :]) == {today.regime}


def test_the_users_forecaster_and_model_answer_in_the_row_and_the_report(universe, tmp_path):
    prices, chosen = universe["IBM"], {"forecaster": EWMA(), "model": hf.RegimeHMM(2)}
    scan = hf.backtest_many({"IBM": prices}, n_jobs=1, folder=tmp_path, reports=True, **chosen)
    assert scan.table.at["IBM", "var_99"] == pytest.approx(EWMA().fit(prices).forecast(prices).value_at_risk(), 0.02)
    page = scan.reports["IBM"].read_text(encoding="utf-8")
    assert "It has 2 hidden states." in page
    assert "ScaledPool" not in page


def test_a_neighbour_of_minute_bars_changes_no_row(universe, serial):
    minutes = universe["GOOG"].set_axis(pd.date_range("2007-12-20", periods=len(universe["GOOG"]), freq="5min"))
    scan = hf.backtest_many({"FAST": minutes, "IBM": universe["IBM"]}, n_jobs=1)
    pd.testing.assert_series_equal(scan.table.loc["IBM"], serial.table.loc["IBM"], check_exact=True)
    assert {len(date) for date in scan.plot().data[1].x} == {len("2007-12-20")}


def test_bad_tickers_are_listed_and_lose_no_other(universe, tmp_path):
    closes = universe["IBM"]["Close"]
    tick = closes.mask(closes.index == "2007-05-01", closes * 100)
    tokyo = closes.tz_localize("Asia/Tokyo")
    mixed = {"short": closes[:5], 7: tokyo, "negative": -closes, "text": "prices", "flat": closes * 0 + 1, "tick": tick}
    with pytest.warns(hf.DataWarning, match="1 of 6 tickers.*2007-05-01"):
        scan = regimes_many(mixed, n_jobs=1, folder=tmp_path)
    assert list(scan.table.index) == [7, "tick"]
    assert list(scan.errors) == ["short", "negative", "text", "flat"]
    assert "zero or negative" in scan.errors["negative"]
    assert "4 failed" in repr(scan)
    assert "4 failed" in scan._repr_html_()


def test_a_row_that_is_left_out_is_among_the_findings(universe):
    prices = universe["IBM"].copy()
    prices.loc["2007-05-01", "Adj Close"] = np.nan
    with pytest.warns(hf.DataWarning, match="left out: 2007-05-01"):
        regimes_many({"IBM": prices}, n_jobs=1)


def test_a_crisis_is_turbulent_whatever_orders_the_models_states():
    prices, tied = {"SP500": hf.sample_prices()["2005":"2008-10"]}, hf.RegimeHMM(2, covariance="tied")
    assert regimes_many(prices, tied, features="momentum_21", n_jobs=1).table["regime"].item() == "turbulent"


def test_a_date_that_all_share_is_shown_once(serial):
    assert serial._repr_html_().lower().count("as of") == 1
    assert ", as of 2007-12-31" in serial._repr_html_()


def test_a_scan_in_which_all_fail_still_has_a_page(universe, tmp_path):
    scan = hf.backtest_many({"NEW": universe["IBM"][:100]}, n_jobs=1)
    scan.to_html(tmp_path / "scan.html")
    assert scan.table.empty
    assert "761 rows" in (tmp_path / "scan.html").read_text(encoding="utf-8")


def test_a_wrong_setting_is_raised_and_not_blamed_on_the_tickers(universe):
    with pytest.raises(ValueError, match="cost_bps"):
        hf.backtest_many(universe, cost_bps=-1)
    with pytest.raises(TypeError, match="colour"):
        hf.backtest_many(universe, colour="red")


def test_wide_long_and_folder_agree_and_nothing_is_written_unasked(universe, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    wide = pd.DataFrame({ticker: universe[ticker]["Adj Close"] for ticker in ("GOOG", "IBM")})
    expected = regimes_many(wide, n_jobs=1).table
    assert not list(Path().iterdir())
    for ticker in wide:
        wide[ticker].rename("Close").to_csv(f"{ticker}.csv")
    for source in (wide.reset_index().melt("Date", var_name="Ticker", value_name="Close"), tmp_path):
        pd.testing.assert_frame_equal(regimes_many(source, n_jobs=1).table, expected)


def test_only_unchanged_tickers_are_resumed(universe, tmp_path):
    def scan(prices, *model):
        return regimes_many(prices, *model, n_jobs=1, folder=tmp_path)

    first, again = scan(universe), scan(universe)
    assert (first.resumed, again.resumed) == ([], list(universe))
    pd.testing.assert_frame_equal(again.table, first.table, check_exact=True)
    pd.testing.assert_frame_equal(again.turbulence, first.turbulence, check_exact=True)
    revised = universe | {"IBM": universe["IBM"].copy()}
    revised["IBM"].loc["2007-05-01", "Adj Close"] += 1e-9
    (tmp_path / "saved" / "GOOG.json").write_text('{"key": ')
    assert scan(revised).resumed == ["SP500"]
    assert scan(revised, hf.RegimeHMM(2, random_state=1)).resumed == []


def test_every_setting_changes_the_fingerprint():
    rates = pd.Series(0.01, pd.date_range("2020", periods=3))
    settings = [None, 1, "1", rates, rates * 2, rates.shift(freq="D"), rates.tz_localize("UTC")]
    settings += [Hysteresis(), Hysteresis(0.9), hf.RegimeHMM(), hf.RegimeHMM(search=hf.GeneticSearch(99))]
    settings += [hf.ScaledPool([hf.RegimeHMM(2)]), hf.ScaledPool([hf.RegimeHMM(3)]), np.eye(2), np.ones((2, 2))]
    assert len(set(map(fingerprint, settings))) == len(settings)


def test_a_users_function_is_never_answered_from_disk(universe, tmp_path):
    def rule(regimes):
        return exposure

    returns = []
    for exposure in (0.5, 1.0):  # noqa: B007
        with pytest.warns(UserWarning, match="not reused, since a change in rule"):
            scan = hf.backtest_many({"IBM": universe["IBM"]}, strategy=rule, n_jobs=1, folder=tmp_path)
        returns.append(scan.table.loc["IBM", "annual_return"])
    assert returns[0] != returns[1] == scan.table.loc["IBM", "buy_and_hold_annual_return"]


def test_reports_stay_in_the_folder_are_linked_and_are_remade_if_lost(universe, tmp_path):
    def scan():
        return hf.backtest_many({"../up": universe["IBM"]}, n_jobs=1, folder=tmp_path / "my scan", reports=True)

    first = scan()
    first.to_html(tmp_path / "scan.html")
    report = first.reports["../up"]
    assert report.parent == tmp_path / "my scan"
    assert f'href="my%20scan/{report.name}"' in (tmp_path / "scan.html").read_text(encoding="utf-8")
    assert 'href="all_tickers.html"' in report.read_text(encoding="utf-8")
    assert f'href="{report.name}"' in report.with_name("all_tickers.html").read_text(encoding="utf-8")
    assert scan().resumed == ["../up"]
    report.unlink()
    assert scan().resumed == []
    assert "<h1>../up: regimes and risk" in report.read_text(encoding="utf-8")


@given(st.sets(st.text(alphabet="aA/\\.:_ é", max_size=4) | st.integers(0, 3), min_size=2))
def test_file_names_are_plain_and_distinct_even_without_case(tickers):
    stems = [file_stem(ticker) for ticker in tickers]
    assert len({stem.lower() for stem in stems}) == len(tickers)
    assert not any(set(stem) & set("/\\: ") or stem.startswith(".") for stem in stems)


@pytest.mark.parametrize("ticker", ["CON", "CON.DE", "con.de", "NUL.L", "COM1", "AUX "])
def test_no_file_is_named_like_a_windows_device(ticker):
    assert file_stem(ticker).split(".")[0].strip().upper() not in ("CON", "NUL", "COM1", "AUX")


@pytest.mark.filterwarnings("ignore::hmmfin.DataWarning")
def test_vouching_for_a_jump_is_a_change_of_prices(universe, tmp_path):
    jumped = universe["SP500"][["Close"]].copy()
    jumped.iloc[-30:] /= 2
    vouched = hf.adjust_splits(jumped, {jumped.index[-30]: 1})
    for prices, is_doubtful in [(jumped, True), (vouched, False), (jumped, True)]:
        scan = regimes_many({"A": prices}, n_jobs=1, folder=tmp_path)
        assert bool(scan.findings) == bool(scan.table.at["A", "caveats"]) == is_doubtful


def test_a_quick_scan_takes_regimes_from_a_longer_history(universe):
    stock, index = universe["IBM"], hf.sample_prices()["2003":"2007"]
    scan, market = regimes_many({"IBM": stock}, regimes_from=index, n_jobs=1), hf.status(index)
    assert scan.errors == {}
    assert scan.table.at["IBM", "regime"] == scan.labels["IBM"].iloc[-1] == market.regime
    assert scan.labels.index.isin(stock.index).all()


def test_the_worst_come_first_whatever_the_regimes_are_called():
    prices, rng = {}, np.random.default_rng(0)
    for ticker, scales in {"QUIET": [3, 1, 3, 1], "WILD": [1, 3, 1, 3]}.items():
        returns = rng.normal(0, 0.01, 400) * np.repeat(scales, 100)
        prices[ticker] = pd.Series(np.exp(returns.cumsum()), pd.bdate_range("2020", periods=400))
    scan = regimes_many(prices, hf.RegimeHMM(2, names=["safe", "crisis"]), n_jobs=1)
    assert list(scan.worst_first["regime"].items()) == [("WILD", "crisis"), ("QUIET", "safe")]
