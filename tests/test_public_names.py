"""Editors see every public name, and help() describes its parameters."""

import inspect
import re
from pathlib import Path

import pytest

import hmmfin as hf

ROOT = Path(__file__).parents[1]
NAMES = [name for name in hf.__all__ if not inspect.ismodule(getattr(hf, name))]
RESULTS = [hf.backtesting.Status, hf.backtesting.BacktestResult, hf.backtesting.Sweep, hf.backtesting.LiveRegimes]
# What the refit loop and the search call, on checked input.
SEAMS = {
    "learn",
    "outlook",
    "regimes",
    "calls",
    "check",
    "portfolio_of",
    "standing_at",
    "measure",
    "forecast_checked",
    "run",
    "budget_for",
}


def public_calls():
    for name in NAMES:
        yield name, getattr(hf, name)
    for owner in [*(getattr(hf, name) for name in NAMES), *RESULTS]:
        for name, method in inspect.getmembers(owner, inspect.isroutine) if inspect.isclass(owner) else ():
            own = (getattr(method, "__module__", None) or "").startswith("hmmfin")
            if own and callable(method) and not name.startswith("_") and name not in SEAMS:
                yield f"{owner.__name__}.{name}", method


CALLS = {name: call for name, call in public_calls() if name not in ("DataError", "DataWarning")}


@pytest.mark.parametrize("name", CALLS)
def test_help_describes_every_parameter(name):
    described = re.findall(r"^[ *]*([\w, *]+?)(?: :|$)", inspect.getdoc(CALLS[name]).partition("Parameters\n")[2], re.M)
    parameters = set(inspect.signature(CALLS[name]).parameters) - {"self"}
    assert parameters <= set(re.findall(r"\w+", " ".join(described)))


def test_the_api_page_lists_every_name():
    page = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert [name for name in NAMES if f"`{name}`" not in page] == []


def test_a_type_checker_catches_a_wrong_name_or_argument(tmp_path, monkeypatch):
    mypy = pytest.importorskip("mypy.api")
    monkeypatch.chdir(ROOT)
    program = """
import hmmfin as hf
prices = hf.sample_prices()
regime: str = hf.status(prices, delay=0).regime
hf.RegimeHmm(2)
hf.RegimeHMM(n_state=2)
hf.status(prices, cost=5)
hf.MarketRegimes(kind="mood")
"""
    (tmp_path / "program.py").write_text(program)
    report = mypy.run([str(tmp_path / "program.py"), "--follow-imports=silent"])[0]
    assert re.findall(r"program.py:(\d+): error", report) == ["5", "6", "7", "8"]
