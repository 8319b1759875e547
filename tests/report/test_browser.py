"""The pages in a real browser, where there is one."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest

import hmmfin as hf
from hmmfin.batch import regimes_many

QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
QUIET += ["--disable-component-update", "--disable-sync"]
ALL_DRAWN = "() => [...document.querySelectorAll('.chart')].every(chart => chart.querySelector('.trace, .hm'))"


@pytest.fixture(scope="module")
def visit():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=QUIET)

        def visit(path, width):
            page, trouble = browser.new_page(viewport={"width": width, "height": 800}, offline=True), []
            page.on("console", lambda message: message.type in ("error", "warning") and trouble.append(message.text))
            page.on("pageerror", lambda error: trouble.append(error.stack))
            page.on("request", lambda sent: sent.url.startswith((path.as_uri(), "data:")) or trouble.append(sent.url))
            page.goto(path.as_uri(), timeout=60_000)
            page.wait_for_function(ALL_DRAWN, timeout=60_000)
            return page, trouble

        yield visit
        browser.close()


@pytest.fixture(scope="module")
def report(visit, written):
    page, trouble = visit(written[1], 1000)
    yield page
    assert trouble == []


@pytest.fixture(scope="module")
def scanned(visit, tmp_path_factory, markup):
    """A scan on a day when the S&P 500 turned turbulent, and its page."""
    sp500 = hf.sample_prices()["2004":"2008"]
    day = hf.status(sp500[:"2008-10"]).since
    quiet = hf.sample_prices()[:"2006"][-600:].set_axis(sp500[:day].index[-600:])
    closes = {"QUIET": quiet, markup: sp500[:day], "OLD": sp500[:"2006"], "GOOG": hf.sample_prices("goog")["2006":day]}
    path = tmp_path_factory.mktemp("scan") / "scan.html"
    scan = regimes_many(closes | {f"{markup}!": None}, n_jobs=1)
    scan.to_html(path)
    page, trouble = visit(path, 1200)
    yield scan, page
    assert trouble == []


def table_with(page, heading):
    rows = page.locator("table", has=page.locator("thead", has_text=heading)).first.locator("tr")
    headings, *cells = rows.evaluate_all("rows => rows.map(row => [...row.cells].map(cell => cell.innerText))")
    return pd.DataFrame(cells, columns=headings).set_index(headings[0])


def numbers(texts):
    return [float(re.sub("[%,]", "", text).replace("−", "-")) / (100 if "%" in text else 1) for text in texts]


def point(chart, date, row=None):
    """Where a date is on the screen: in the first panel, or on a row of the heat map."""
    chart.scroll_into_view_if_needed()
    return chart.evaluate(
        """(chart, [date, row]) => {
            const { xaxis, yaxis, yaxis2 } = chart._fullLayout, box = chart.getBoundingClientRect();
            const y = row === null ? yaxis._offset + yaxis._length / 2 : yaxis2._offset + yaxis2.l2p(row);
            return [box.x + xaxis._offset + xaxis.d2p(date), box.y + y];
        }""",
        [str(date), row],
    )


def zoom(page, chart, first, last):
    page.mouse.move(*point(chart, first))
    page.mouse.down()
    page.mouse.move(*point(chart, last), steps=3)
    page.mouse.up()
    page.wait_for_function("() => dated.every(chart => span && chart.layout.xaxis.range[0] === span[0])")


def unzoom(page, chart):
    chart.locator("[data-title='Reset axes']").click()
    page.wait_for_function("() => span === null")


def tooltip(page, chart, date, row=None):
    page.mouse.move(*point(chart, date, row))
    chart.locator(".hoverlayer", has_text=str(date)).wait_for(state="attached", timeout=10_000)
    return chart.locator(".hoverlayer").text_content()


def test_cards_and_tables_are_pythons(report, result):
    today = result.status
    regime, *figures = report.locator(".card strong").all_inner_texts()
    losses = [1 - np.exp(-today.forecast(bars).value_at_risk(0.99)) for bars in (1, 10)]
    assert regime == today.regime
    assert numbers(figures) == pytest.approx([*losses, today.position], abs=6e-4)
    risk = table_with(report, "Shortfall, 1 day")
    assert [risk.at["99%", "VaR, 1 day"], risk.at["99%", "VaR, 10 days"]] == figures[:2]
    assert numbers([risk.at["97.5%", "Shortfall, 1 day"]]) == pytest.approx([1 - np.exp(-today.es_975)], abs=6e-4)
    assert numbers(table_with(report, "Sortino")["Sharpe"]) == pytest.approx(
        list(result.performance["sharpe"]), abs=0.006
    )
    assert table_with(report, "Worst fall")["From"].iloc[0] == f"{today.since:%Y-%m-%d}"
    assert table_with(report, "Traffic light").at["99%", "Traffic light"] == result.risk_tests.at[0.99, "traffic_light"]


def test_dated_charts_zoom_together_and_hover_gives_each_dates_own_values(report, result, crisis):
    regimes, breaches = report.locator(".dated").first, report.locator(".dated").nth(1)
    whole = regimes.evaluate("chart => chart.layout.yaxis.range")
    zoom(report, regimes, "2008-09-01", "2008-10-20")
    low, high = 10 ** np.array(regimes.evaluate("chart => chart.layout.yaxis.range"))
    seen = crisis["Close"]["2008-09-01":"2008-10-20"]
    assert 0.97 * seen.min() < low < seen.min() < seen.max() < high < 1.03 * seen.max()
    for date in ("2008-09-09", "2008-10-14"):
        text = tooltip(report, regimes, date)
        assert f"Close : {crisis.at[date, 'Close']:,.6g} {result.labels[date]}" in text
        assert all(f"{name} : {chance:.0%}" in text for name, chance in result.regimes.loc[date].items())
        assert len(re.findall(r"\d{4}-\d\d-\d\d", text)) == 1
        fall = np.expm1(-result.forecasts.at[date, "var_99"])
        assert f"99% VaR : {fall:.2%}".replace("-", "−") in tooltip(report, breaches, date)
    unzoom(report, regimes)
    assert regimes.evaluate("chart => chart.layout.yaxis.range") == pytest.approx(whole)
    assert breaches.evaluate("chart => chart.layout.xaxis.range[1]") == "2008-11-28"


def test_the_legend_hides_a_regime_in_both_panels(report):
    chart = report.locator(".dated").first
    chart.locator(".legend .traces", has_text="calm").locator(".legendtoggle").click()
    report.wait_for_function("() => dated[0].data.filter(trace => trace.visible === 'legendonly').length === 2")


def test_the_report_fits_a_phone_and_prints_whole(visit, written, markup):
    page, trouble = visit(written[1], 390)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.inner_text("h1").startswith(markup)
    assert page.locator("#intruder").count() == 0
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert set(page.evaluate("charts.map(chart => chart.querySelector('svg').getAttribute('width'))")) == {"680"}
    assert trouble == []


def test_the_scans_card_chart_and_table_agree(scanned, markup):
    scan, page = scanned
    current, chart = scan.table.drop("OLD"), page.locator(".dated")
    share = f"{(current['regime'] == 'turbulent').mean():.0%}"
    assert page.locator(".card strong").all_inner_texts()[:2] == [share, str(current["changed"].sum())]
    assert f"to turbulent: {markup}" in page.inner_text(".answers")
    assert chart.evaluate("chart => chart.calcdata[0].at(-1).y") == pytest.approx(numbers([share])[0], abs=0.005)
    table = table_with(page, "Ticker")
    assert numbers(table["99% VaR"]) == pytest.approx(list(1 - np.exp(-scan.table["var_99"][table.index])), abs=1e-4)
    assert page.locator(".y2tick text").all_text_contents()[::-1] == list(table.index)  # drawn from the bottom up
    assert page.locator("#intruder").count() == 0
    zoom(page, chart, "2006-05-01", "2006-08-01")
    chance = scan.turbulence.at["2006-06-14", "GOOG"]
    assert tooltip(page, chart, "2006-06-14", table.index.get_loc("GOOG")) == f"GOOG, 2006-06-14: {chance:.0%}"


def test_the_scan_sorts_from_the_keyboard_and_keeps_regimes_together(scanned):
    scan, page = scanned
    severity = scan.table["regime"].map({"no regimes": 0, "calm": 1, "unsettled": 2, "turbulent": 3})
    for heading, keys in (("Regime", severity), ("99% VaR", scan.table["var_99"])):
        for descending in (True, False):
            page.get_by_role("button", name=heading, exact=True).press("Enter")
            assert list(keys[page.locator("tbody th").all_text_contents()]) == sorted(keys, reverse=descending)


def test_print_unfolds_the_scan_and_cuts_no_column(scanned):
    _, page = scanned
    page.set_viewport_size({"width": 940, "height": 700})  # a sheet on its side
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.get_by_text("600 rows").is_visible()
    assert page.locator("table").evaluate("table => table.getBoundingClientRect().right") <= 940
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    assert not page.get_by_text("600 rows").is_visible()
