"""The pages in a real browser, where there is one."""

import shutil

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


def test_the_report_draws_on_a_phone_and_on_paper(visit, written, markup):
    page, trouble = visit(written[1], 390)
    assert page.locator(".chart").count() == 9
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.inner_text("h1").startswith(markup)
    assert page.locator("#intruder").count() == 0
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.evaluate("charts.map(chart => chart.querySelector('svg').getAttribute('width'))") == ["680"] * 9
    assert trouble == []


def test_the_scan_keeps_names_as_text_and_sorts(visit, tmp_path, markup):
    closes = {markup: hf.sample_prices()[:"2008-10"], "IBM": hf.sample_prices("ibm")[:"2005"], f"{markup}!": None}
    regimes_many(closes, n_jobs=1).to_html(tmp_path / "scan.html")
    page, trouble = visit(tmp_path / "scan.html", 1200)
    assert set(page.locator(".y2tick text").all_text_contents()) == {markup, "IBM"}
    assert page.locator("#intruder").count() == 0
    orders = []
    for _ in range(2):
        page.get_by_role("columnheader", name="As of").click()
        orders.append(page.locator("tbody th").all_text_contents())
    assert orders == [[markup, "IBM"], ["IBM", markup]]
    assert trouble == []
