"""Results as tables of text for a page."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from hmmfin.backtesting import BacktestResult
from hmmfin.report import wording
from hmmfin.report.facts import Facts
from hmmfin.report.wording import number, p_value, percent, share, small_percent, whole
from hmmfin.spelling import spell_date

Headings = Mapping[str, tuple[str, Callable[[Any], str]]]
tenths = partial(number, spec="z,.1f")


def spelled(table: pd.DataFrame, columns: Headings, corner: str = "") -> pd.DataFrame:
    """Those of `columns` that the table has, each under its heading and in its own spelling."""
    cells = {heading: table[name].map(spell) for name, (heading, spell) in columns.items() if name in table}
    return pd.DataFrame(cells).rename_axis(corner)


def with_money(loss: float, notional: float | None) -> str:
    """A simple loss, over a second line in money if there is an amount."""
    return small_percent(loss) + (f"\n{wording.money(loss * notional)}" if notional else "")


def regime_table(facts: Facts) -> pd.DataFrame:
    columns: Headings = {
        "now": ("Probability now", wording.probability),
        "share": ("Share of time", share),
        "duration": (f"Mean stay, {facts.unit}s", whole),
        "annual_volatility": ("Volatility a year", percent),
        "annual_return": ("Return a year", percent),
    }
    now = facts.status.probabilities.reindex(facts.summary.index, fill_value=0.0)
    return spelled(facts.summary.assign(now=now) if facts.has_probabilities else facts.summary, columns, "Regime")


def call_table(scores: pd.DataFrame) -> pd.DataFrame:
    columns: Headings = {
        "explained": ("Volatility explained", share),
        "balanced_accuracy_hindsight": ("Balanced accuracy", share),
        "switches_a_year": ("Changes a year", tenths),
        "calm_after_shock": ("Calm after a shock", share),
    }
    return spelled(scores.rename(index=wording.CALLS), columns, "Call")


def episode_table(episodes: pd.DataFrame, unit: str) -> pd.DataFrame:
    move = partial(number, spec="z,.2%")
    columns: Headings = {
        "start": ("From", spell_date),
        "end": ("To", spell_date),
        "length": (f"{unit.capitalize()}s", whole),
        "return": ("Return", move),
        "drawdown": ("Worst fall", move),
        **{name: (name.capitalize(), wording.figure) for name in ("mean", "lowest", "highest")},
    }
    return spelled(episodes.set_index("regime"), columns, "Regime")


def selection_table(selection: pd.DataFrame) -> pd.DataFrame:
    columns = {name: (name.upper(), tenths) for name in ("oehs", "bic", "icl", "aic")}
    remarks = np.select([selection["chosen"], selection["degenerate"]], ["chosen", "degenerate"], "")
    table = spelled(selection, columns | {"shortest_duration": ("Shortest stay", tenths)}, "States")
    return table.set_axis([f"{n} {remark}" for n, remark in zip(table.index, remarks)]).rename_axis("States")


def risk_table(facts: Facts) -> pd.DataFrame:
    spell, parts = partial(with_money, notional=facts.notional), []
    for bars, losses in facts.risk.items():
        span = wording.counted(bars, facts.unit)
        columns = {"value_at_risk": (f"VaR, {span}", spell), "expected_shortfall": (f"Shortfall, {span}", spell)}
        parts.append(spelled(losses, columns, "Level"))
    return pd.concat(parts, axis=1).rename(index=wording.level)


def risk_test_table(tests: pd.DataFrame) -> pd.DataFrame:
    columns: Headings = {
        "breaches": ("Times passed", whole),
        "expected": ("Expected", tenths),
        "kupiec_p": ("Count p", p_value),
        "christoffersen_p": ("Clustering p", p_value),
        "recent_breaches": ("In the last 250", whole),
        "traffic_light": ("Traffic light", str),
        "shortfall_ratio": ("Loss ÷ shortfall", number),
        "shortfall_p": ("Shortfall p", p_value),
    }
    return spelled(tests.sort_index(ascending=False), columns, "Level").rename(index=wording.level)


def score_table(scores: pd.DataFrame) -> pd.DataFrame:
    thousandths = partial(number, spec=".3f")
    columns: Headings = {
        "lead": ("Lead over it", partial(number, spec="+z,.1f")),
        "lead_p": ("Lead p", p_value),
        "joint_lead": ("Joint lead", partial(number, spec="+z,.1f")),
        "log_score": ("Log score", thousandths),
        "qlike": ("QLIKE", thousandths),
        "calibration_p": ("Calibration p", p_value),
        "breaches_99": ("Beyond 99% VaR", partial(number, spec=".2%")),
        "kupiec_p_99": ("Count p", p_value),
    }
    return spelled(scores.rename(index=wording.FORECASTERS), columns, "Forecaster")


def performance_table(performance: pd.DataFrame) -> pd.DataFrame:
    columns: Headings = {
        "annual_return": ("Return a year", percent),
        "max_drawdown": ("Worst fall", percent),
        "sharpe": ("Sharpe", number),
        "volatility": ("Volatility", percent),
        "sortino": ("Sortino", number),
        "calmar": ("Calmar", number),
        "turnover": ("Turnover a year", tenths),
        "exposure": ("Invested", share),
    }
    return spelled(performance.rename(index=wording.RULES), columns, "Rule")


def by_regime_table(result: BacktestResult) -> pd.DataFrame:
    """The market's own figures are left to `regime_table`, which has a few more bars."""
    columns: Headings = {
        "exposure": ("Invested", share),
        "strategy_return": ("Strategy's return a year", percent),
        "strategy_volatility": ("Strategy's volatility", percent),
    }
    return spelled(result.by_regime, columns, "Regime")
