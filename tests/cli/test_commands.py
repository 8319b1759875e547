import io
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import hmmfin as hf
from hmmfin.backtesting import STRATEGIES
from hmmfin.cli import main, options
from hmmfin.engine.families import FAMILIES
from hmmfin.prices.samples import SAMPLES

pytestmark = pytest.mark.filterwarnings("always::hmmfin.DataWarning")


@pytest.fixture(autouse=True)
def prices(tmp_path, monkeypatch):
    """Prices, which are also in spy.csv in an otherwise empty working folder."""
    monkeypatch.chdir(tmp_path)
    prices = hf.sample_prices()[-820:]
    prices.to_csv("spy.csv")
    return prices


def run(command, code=0, **keywords):
    result = CliRunner().invoke(main, command.split(), catch_exceptions=False, **keywords)
    assert result.exit_code == code, result.output
    return result


def table(command, **keywords):
    return pd.read_csv(io.StringIO(run(command, **keywords).stdout), index_col=0)


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "hmmfin", "scan", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True, cwd=Path(hf.__file__).parents[1])
    assert "--scheduler" in done.stdout
    assert "numpy" not in done.stderr


def test_the_choices_are_the_librarys():
    assert tuple(options.SAMPLES) == SAMPLES
    assert [name.replace("-", "_") for name in options.STRATEGIES] == list(STRATEGIES)
    assert set(options.EMISSIONS) == set(FAMILIES) - {"categorical", "poisson"}


def test_report_passes_its_options_on_and_exports_tables(prices):
    terms = "--cost-bps 25 --delay 0 --cash 0.02 --strategy probability-weighted --min-train 700 --refit-every 200"
    result = run(f"report spy.csv -o out.html --csv tables {terms}")
    expected = hf.backtest(
        prices, cost_bps=25, delay=0, cash=0.02, strategy="probability_weighted", min_train=700, refit_every=200
    )
    np.testing.assert_allclose(pd.read_csv("tables/returns.csv", index_col=0), expected.returns, atol=1e-9)
    assert result.stdout.startswith("Regime: ")
    page = Path("out.html").read_text(encoding="utf-8")
    assert "<h1>spy: regimes and risk</h1>" in page
    assert "Cash earns a mean of 2.00% a year" in page
    assert f"<code>hmmfin report spy.csv -o out.html --csv tables {terms} --end 2018-12-31</code>" in page


def test_cash_is_the_same_in_any_unit_and_from_a_file(prices):
    pd.Series(3.0, prices.index, name="Rate").to_csv("bills.csv")
    sharpes = [
        table(f"scan spy.csv -j 1 --cash {cash}")["sharpe"].item()
        for cash in ("0.03", "3%", "bills.csv --cash-unit percent")
    ]
    assert sharpes == pytest.approx([hf.backtest(prices, cash=0.03).performance.at["strategy", "sharpe"]] * 3)
    assert "--cash-unit percent" in run("status spy.csv --cash bills.csv", code=1).stderr


def test_the_sample_is_announced_and_a_short_history_is_reported_on():
    result = run("report --start 2018")
    assert "S&P 500 sample" in result.stderr
    assert result.stderr.count("Warning: ") == 1
    assert "761 rows" in result.stdout
    page = Path("report.html").read_text(encoding="utf-8")
    assert "smaller --min-train" in page
    assert "min_train" not in page


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("report missing.csv", "missing.csv"),
        ("report empty.csv", "empty"),
        ("report spy.csv --start 2018-12-20", "rows"),
        ("report spy.csv --start 2030", "they run from 2015-09-29 to 2018-12-31"),
        ("report spy.csv -o ./spy.csv", "would be overwritten"),
        ("report spy.csv -o nowhere/report.html", "does not exist"),
        ("report returns.csv --csv .", "would be overwritten"),
        ("report spy.csv --features wisdom", "no feature named 'wisdom'"),
        ("regimes spy.csv --save-model spy.csv", "would be overwritten"),
        ("regimes spy.csv --model empty.csv", "not a model file"),
        ("forecast spy.csv --model missing.json", "missing.json"),
        ("scan . -o spy.csv", "would be overwritten"),
        ("scan missing", "missing"),
    ],
)
def test_bad_input_gets_one_line_and_changes_no_file(command, cause):
    Path("empty.csv").touch()
    Path("returns.csv").write_bytes(Path("spy.csv").read_bytes())
    Path("report.html").write_text("yesterday's")
    before = {file: file.read_bytes() for file in Path().iterdir()}
    result = run(command, code=1)
    [line] = result.stderr.splitlines()
    assert line.startswith("Error: ")
    assert cause in line
    assert result.stdout == ""
    assert {file: file.read_bytes() for file in Path().iterdir()} == before


@pytest.mark.parametrize(
    "command",
    [
        "report spy.csv --sample ibm",
        "regimes --states 0",
        "regimes --start 2020 --end 2019-12",
        "regimes --start yesterday",
        "forecast --model saved.json --states 3",
        "scan --quick --reports",
        "status --kind trend --emission gaussian",
        "status --weights 3,1",
        "status --weights a=60,40",
        "status --levels 101",
        "status --notional nan",
        "status --cash lots",
        "status spy.csv --interval 1wk",
        "scan --values returns",
        "forecast --sample ibm --column Open",
        "status --values levels --strategy hysteresis",
    ],
)
def test_a_mistaken_command_exits_with_2(command):
    assert "Error: " in run(command, code=2).stderr


@pytest.mark.parametrize(
    ("end", "flags", "model"),
    [
        ("2018-10-10", "", None),
        ("2018-12-24", "", None),
        ("2018-12-31", "--kind trend", hf.MarketRegimes("trend")),
        ("2018-11-15", "--states 2", hf.RegimeHMM(2)),
    ],
)
def test_every_route_gives_one_answer(prices, end, flags, model):
    today, source = hf.status(prices[:end], model=model), f"spy.csv --end {end}"
    since, chance = f"{today.since:%Y-%m-%d}", today.probabilities[today.regime]
    assert json.loads(run(f"status {source} {flags} --json").stdout)["var_99"] == pytest.approx(today.var_99)
    assert run(f"status {source} {flags}").stdout == f"{today}\n"
    last = table(f"regimes {source} {flags}").iloc[-1]
    assert [last["regime"], *last.iloc[1:]] == pytest.approx([today.regime, *today.probabilities])
    assert table(f"regimes {source} {flags} --view episodes")["start"].iloc[-1] == since
    assert table(f"forecast {source}")["var_99"].iloc[0] == pytest.approx(today.var_99)
    for quick in ("--quick", "--reports"):
        row = table(f"scan {source} {flags} -j 1 {quick}").iloc[0]
        shown = row[["regime", "since", "probability", "var_99", "position", "changed"]]
        assert list(shown) == pytest.approx([today.regime, since, chance, today.var_99, today.position, today.changed])
    run(f"report {source} {flags}")
    for page in (Path("report.html"), *Path("scan_files").glob("*.html")):
        cards = re.findall(r"<strong>(?:<span.*?</span>)?(.*?)</strong>", page.read_text(encoding="utf-8"))
        assert cards[:2] == [today.regime, f"{100 * (1 - np.exp(-today.var_99)):#.3g}%"]
        assert ("until this close" if today.changed else f"{since}</span>") in page.read_text(encoding="utf-8")
    assert 'href="../scan.html"' in page.read_text(encoding="utf-8")


def test_each_view_is_what_it_says(prices):
    returns = hf.log_returns(prices[:"2018-06"])
    model, command = hf.status(prices[:"2018-06"], model=hf.RegimeHMM(2)).model, "regimes spy.csv -n 2 --end 2018-06"
    filtered = table(f"{command} --view filtered")
    assert list(filtered) == ["regime", "calm", "turbulent"]
    assert filtered.index[-1] == "2018-06-29"
    np.testing.assert_allclose(filtered["calm"], model.predict_proba(returns)["calm"], atol=1e-6)
    smoothed = table(f"{command} --view hindsight")["hindsight_calm"]
    np.testing.assert_allclose(smoothed, model.smooth(returns)["calm"], atol=1e-6)
    assert table(f"{command} --view episodes")["length"].sum() == len(returns)
    assert list(table(f"{command} --view summary").index) == ["calm", "turbulent"]


@pytest.mark.parametrize("weights", ["60,40", "0.6,0.4", "ndx=40%,SPY=60%"])
def test_several_files_are_a_portfolio(prices, weights):
    nasdaq = hf.sample_prices("nasdaq")[-820:]
    nasdaq.to_csv("ndx.csv")
    today = hf.status({"spy": prices, "ndx": nasdaq}, weights={"spy": 0.6, "ndx": 0.4})
    source, money = f"spy.csv ndx.csv --weights {weights} --notional 10e6", 1e7 * (1 - np.exp(-today.var_99))
    printed = json.loads(run(f"status {source} --json").stdout)
    assert [printed["var_99"], printed["losses"][0]["value_at_risk"]] == pytest.approx([today.var_99, money])
    assert printed["position"] == today.position.to_dict()
    assert table(f"forecast {source} --horizon 1")["var_99_money"].item() == pytest.approx(money)
    assert f"99% VaR {money:,.0f}" in run(f"status {source}").stdout


def test_a_lone_file_keeps_its_name_and_its_doubts_under_weights(prices):
    assert list(json.loads(run("status spy.csv --weights spy=50 --json").stdout)["position"]) == ["spy"]
    prices.drop(prices.loc["2018-03"].index).to_csv("gap.csv")
    run("report gap.csv --weights 50 --start 2018")
    assert "Rests on doubtful prices" in Path("report.html").read_text(encoding="utf-8")


def test_every_answer_that_a_jump_moves_says_so_until_it_is_settled(prices):
    closes = prices["Close"].copy()
    closes["2018-12-24":] /= 4
    closes.to_csv("jump.csv")
    for command in ("status", "status --json", "forecast", "scan --quick -j 1", "report --start 2018"):
        assert "--split 2018-12-24=4" in " ".join(run(f"{command} jump.csv").stdout.split())
    settled = json.loads(run("status jump.csv --json --split 2018-12-24=4").stdout)
    assert (settled["caveats"], settled["var_99"]) == ([], pytest.approx(hf.status(prices["Close"]).var_99, 1e-4))


def test_a_series_of_levels_gets_regimes_and_forecasts_of_the_level():
    noise = np.random.default_rng(0).normal(0, 0.3, 200)
    spread = pd.Series(np.repeat([-1.0, 4.0, -1.0, 4.0], 50) + noise, pd.date_range("2000", periods=200, freq="MS"))
    spread.rename_axis("Date").to_csv("spread.csv", header=["Spread"])
    source = "spread.csv --values levels"
    assert list(table(f"regimes {source} --view episodes --save-model m.json").index) == ["low", "high"] * 2
    assert table(f"forecast {source} --model m.json")["q50"].iloc[0] == pytest.approx(4, abs=0.1)
    assert json.loads(run(f"status {source} --json").stdout)["since"] == "2012-07-01"
    assert run(f"report {source}").stdout.startswith("Regime: High since 2012-07-01 (50 months).")
    assert "needs --values levels" in run("status spy.csv --model m.json", code=1).stderr


def test_later_prices_change_no_real_time_row():
    command = "regimes spy.csv --view real-time --min-train 500"
    early = table(f"{command} --end 2018-03")
    pd.testing.assert_frame_equal(table(command)[: len(early)], early)


def test_forecast_is_the_default_forecasters_from_a_file_or_a_pipe(prices):
    expected = hf.status(prices).forecast(3).to_frame()
    printed = table("forecast - --horizon 3", input=Path("spy.csv").read_bytes())
    np.testing.assert_allclose(printed[list(expected)], expected, rtol=1e-5)
    assert set(printed["as_of"]) == {"2018-12-31"}


@pytest.mark.parametrize(
    ("command", "settings"),
    [
        ("regimes --view filtered", "-n 2 --features returns,log_range"),
        ("regimes --view filtered", ""),
        ("forecast", ""),
        ("forecast", "-n 2"),
    ],
)
def test_a_saved_model_gives_the_same_answer_and_takes_new_prices(command, settings, monkeypatch):
    first = run(f"{command} spy.csv --end 2018-11 {settings} --save-model saved.json").stdout
    monkeypatch.setattr(hf.RegimeHMM, "fit", lambda *_, **__: pytest.fail("A saved model was fitted again."))
    assert run(f"{command} spy.csv --end 2018-11 --model saved.json").stdout == first
    assert "2018-12-31" in run(f"{command} spy.csv --model saved.json").stdout


def test_a_file_of_another_kind_is_refused_and_nothing_stands_in_for_it(prices):
    model = hf.MarketRegimes().fit(prices)
    model.save("regimes.json")
    model.live(prices).save("live.json")
    assert "plain HMM's own" in run("forecast spy.csv --states 2").stderr
    assert "not a forecaster" in run("forecast spy.csv --model regimes.json", code=1).stderr
    assert "neither a regime model nor a forecaster" in run("status spy.csv --model live.json", code=1).stderr


def test_model_files_of_the_first_format_still_answer(prices):
    regimes, pool = (Path(__file__).parents[1] / "storage" / name for name in ("version_1.json", "version_1_pool.json"))
    for file in (regimes, pool):
        Path(file.name).write_bytes(file.read_bytes())
    expected = hf.load_model(pool).forecast(prices).value_at_risk()
    assert table(f"forecast spy.csv --model {pool.name}")["var_99"].iloc[0] == pytest.approx(expected)
    last = table(f"regimes spy.csv --model {regimes.name}").iloc[-1]
    printed = json.loads(run(f"status spy.csv --json --model {regimes.name} --model {pool.name}").stdout)
    assert [printed["regime"], printed["var_99"]] == pytest.approx([last["regime"], expected])


def test_the_readers_options_settle_a_file(prices):
    Path("odd.csv").write_text(prices.rename(columns={"Open": "Fixing"}).to_csv(date_format="%d|%y|%m"))
    printed = table("regimes odd.csv --date-format %d|%y|%m --column Fixing")
    np.testing.assert_allclose(printed["calm"], hf.status(prices["Open"]).regimes["calm"], atol=1e-6)


def test_tickers_are_downloaded_and_one_failure_loses_no_other(prices, monkeypatch):
    def download(ticker, interval):
        if ticker != "SPY":
            raise hf.DataError(f"Yahoo does not know {ticker}.")
        return prices

    monkeypatch.setattr("hmmfin.prices.download_prices", download)
    assert run("regimes -t SPY -n 2").stdout == run("regimes spy.csv -n 2").stdout
    assert run("forecast -t NOPE", code=1).stderr == "Error: Yahoo does not know NOPE.\n"
    result = run("scan --tickers NOPE,SPY --quick -j 1")
    assert [line.split(",")[0] for line in result.stdout.splitlines()] == ["ticker", "SPY"]
    assert "NOPE failed: Yahoo does not know NOPE." in result.stderr
    run("scan --tickers NOPE --quick -j 1", code=1)


def test_scan_reads_a_wide_file_resumes_and_keeps_names_inert(prices):
    pd.DataFrame({"=1+1": prices["Close"], "NDX": hf.sample_prices("nasdaq")["Close"][-820:]}).to_csv("wide.csv")
    first, second = run("scan wide.csv -j 1"), run("scan wide.csv -j 1")
    assert [line.split(",")[0] for line in first.stdout.splitlines()] == ["ticker", "'=1+1", "NDX"]
    assert second.stdout == first.stdout
    assert "(0 resumed)" in first.stderr
    assert "(2 resumed)" in second.stderr
    assert "beat EWMA by more than chance" in Path("scan.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("last", ["2024-03-01T15:00:00+00:00", "2024-03-01T00:00:00+00:00"])
@pytest.mark.parametrize("values", ["prices", "levels"])
def test_json_gives_an_intraday_date_its_time_and_offset(prices, values, last):
    prices[-300:].set_axis(pd.date_range(end=last, periods=300, freq="h", name="Date")).to_csv("hours.csv")
    today = json.loads(run(f"status hours.csv --json --states 2 --values {values}").stdout)
    assert today["as_of"] == last
    assert today["since"] == pd.Timestamp(today["since"], tz="UTC").isoformat()


def test_the_split_option_that_a_basket_offers_settles_its_caveat(prices):
    prices["Close"].mask(prices.index >= "2018-12-24", prices["Close"] / 4).to_csv("jump.csv")
    (caveat,) = json.loads(run("status spy.csv jump.csv --json").stdout)["caveats"]
    assert "adjust_splits(prices['jump'], " in caveat
    offered = re.search(r"--split \S+=4", caveat)[0]
    assert json.loads(run(f"status spy.csv jump.csv --json {offered}").stdout)["caveats"] == []
