"""The notebooks as they are saved, and run from top to bottom on several kinds of history."""

import ast
import re
from pathlib import Path

import nbformat
import numpy as np
import pytest

import hmmfin as hf
from hmmfin.spelling import spell_date

FOLDER = Path(__file__).parents[2] / "notebooks"
NOTEBOOKS = sorted(FOLDER.glob("*.ipynb"))
REGIMES, RISK, STRATEGY, PORTFOLIO, TREND, TICKERS, *_ = NOTEBOOKS
FIGURE = "application/vnd.plotly.v1+json"
BARS = {"sample": "trading day", "seven-day": "day", "hourly": "hour", "monthly": "month", "short": "trading day"}
SELF_EXPLAINING = {"annual_return", "annual_volatility", "value_at_risk", "expected_shortfall"}

each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def cells(notebook, kind):
    return [cell for cell in notebook.cells if cell.cell_type == kind]


def outputs_of(notebook):
    return [output for cell in cells(notebook, "code") for output in cell.outputs]


def conclusion_of(notebook):
    return " ".join(outputs_of(notebook)[-1].data["text/markdown"].split())


def links_in(text):
    return re.findall(r"\]\((\w+\.ipynb)\)", text)


def test_the_index_lists_them_all_in_order():
    assert links_in((FOLDER / "README.md").read_text(encoding="utf-8")) == [path.name for path in NOTEBOOKS]


@each_notebook
def test_it_is_saved_without_outputs(path):
    notebook = nbformat.read(path, as_version=4)
    nbformat.validate(notebook)
    assert notebook.metadata.kernelspec.name == "python3"
    assert "widgets" not in notebook.metadata
    assert not any(cell.outputs or cell.execution_count for cell in cells(notebook, "code"))


@each_notebook
def test_only_the_first_cell_chooses_the_data(path):
    first, *others = (cell.source for cell in cells(nbformat.read(path, as_version=4), "code"))
    assert first.count("sample_prices(") == 1
    assert not re.search(r"(sample|read|download)_prices|sp500", "\n".join(others))


@each_notebook
def test_it_uses_public_names_alone(path):
    code = ast.parse("\n".join(cell.source for cell in cells(nbformat.read(path, as_version=4), "code")))
    modules = {node.module for node in ast.walk(code) if isinstance(node, ast.ImportFrom)}
    assert {module for module in modules if module.startswith("hmmfin.")} <= {"hmmfin.spelling"}
    assert not [node.attr for node in ast.walk(code) if isinstance(node, ast.Attribute) and node.attr[0] == "_"]


@each_notebook
def test_its_links_lead_to_notebooks_and_end_with_the_next(path):
    links = links_in("\n".join(cell.source for cell in nbformat.read(path, as_version=4).cells))
    names = [other.name for other in NOTEBOOKS]
    assert set(links) <= set(names)
    assert path == NOTEBOOKS[-1] or links[-1] == names[names.index(path.name) + 1]


@pytest.mark.parametrize("history", BARS)
@each_notebook
def test_it_runs_to_a_true_conclusion(path, history, run, histories, working_folder):
    """One test for each run, so that no run is repeated when the tests are spread over processes."""
    notebook = run(path, history)
    check_reopens_cleanly(notebook)
    check_tables(notebook)
    check_wording(notebook, BARS[history])
    for answer in answers_of_status(path, histories.get(history), BARS[history]):
        assert answer in conclusion_of(notebook)
    assert not list(working_folder.iterdir())


def check_reopens_cleanly(notebook):
    outputs = outputs_of(notebook)
    assert not [output.text for output in outputs if output.get("name") == "stderr"]
    kinds = {kind for output in outputs for kind in output.get("data", {})}
    assert FIGURE in kinds
    assert not [kind for kind in kinds if "widget" in kind]


def check_tables(notebook):
    """They are narrow and have no stray NaN, and the text up to the next code explains their columns' names."""
    for number, cell in enumerate(notebook.cells):
        until = next((n for n, later in enumerate(notebook.cells) if n > number and later.cell_type == "code"), None)
        text = " ".join(earlier.source for earlier in notebook.cells[:until] if earlier.cell_type == "markdown")
        for output in cell.get("outputs", []):
            table = output.get("data", {}).get("text/html", "").partition("<table")[2].partition("</table>")[0]
            assert all(row.count("<td") <= 8 for row in table.split("<tr"))
            assert not re.search(r">[-+]?nan%?<", table)
            for name in set(re.findall(r"<th[^>]*>(\w+_\w+)</th>", table)) - SELF_EXPLAINING:
                assert re.sub(r"_(low|high)$", "", name) in text


def check_wording(notebook, bar):
    conclusion = outputs_of(notebook)[-1].data["text/markdown"]
    assert re.search(r"\d", conclusion) and not re.search(r"\b(nan|inf|None)\b", conclusion)
    assert not re.search(r"^\s*\d+\. ", conclusion, re.MULTILINE), "Markdown would make a list of this figure"
    assert set(re.findall(r"\b(trading day|day|hour|week|month|bar)s?\b", conclusion)) <= {bar}


def answers_of_status(path, folder, bar):
    """What a notebook's conclusion must say, as `status` has it with its default settings."""
    if path == TICKERS:
        universe = basket_in(folder, "sp500", "nasdaq", "aapl", "ibm", "goog")
        return [f"`{name}` is **{hf.status(prices).regime}**" for name, prices in universe.items()]
    if path not in (REGIMES, RISK, STRATEGY, PORTFOLIO, TREND):
        return []
    prices = hf.read_prices(folder / "ash.csv") if folder else hf.sample_prices("sp500")
    today = hf.status(
        basket_in(folder, "aapl", "ibm", "goog") if path == PORTFOLIO else prices,
        model=hf.MarketRegimes(kind="trend" if path == TREND else "volatility"),
    )
    call = f"On {spell_date(today.as_of)} the call is **{today.regime}**"
    since = f"{call}, since {'' if today.previous else 'at least '}{spell_date(today.since)}"
    risk = f"next {bar}'s 99% VaR is {1 - np.exp(-today.var_99):.2%}"
    if path == STRATEGY:
        return [call, f"{today.position:.0%} invested"]
    return {REGIMES: [since, risk], RISK: [risk], PORTFOLIO: [since, risk], TREND: [since]}[path]


def basket_in(folder, *samples):
    return hf.read_many(folder) if folder else {name: hf.sample_prices(name)["2004-09":"2013-02"] for name in samples}
