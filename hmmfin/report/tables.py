"""Results as tables of text for a page."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from hmmfin.backtesting import BacktestResult
from hmmfin.report import wording
from hmmfin.report.today import HORIZON, Today
from hmmfin.report.wording import number, p_value, percent
from hmmfin.spelling import spell_date

Columns = Mapping[str, tuple[str, Callable[[Any], str]]]
whole, share = partial(number, spec=",.0f"), partial(number, spec=".0%")


def spelled(table: pd.DataFrame, columns: Columns, corner: str = "") -> pd.DataFrame:
    """Those of `columns` that the table has, each under its heading and in its own spelling."""
    cells = {heading: table[name].map(spell) for name, (heading, spell) in columns.items() if name in table}
    return pd.DataFrame(cells).rename_axis(corner)


def regime_table(today: Today) -> pd.DataFrame:
    summary, yearly = today.model.summary(), today.bars_per_year

    def estimate(name: str, scale: float, spell: Callable[[Any], str]) -> list[str]:
        figures = summary.reindex(columns=[name, f"{name}_low", f"{name}_high"]).to_numpy() * scale
        return [
            spell(value) + (f"\n{spell(low)} to {spell(high)}" if low < high < np.inf else "")
            for value, low, high in figures
        ]

    def stay(bars: float) -> str:
        return whole(bars) if bars < len(today.prices) else f"over {len(today.prices):,}"

    cells = {
        "Now": today.probabilities.iloc[-1].map(wording.probability),
        "Volatility a year": estimate("volatility", np.sqrt(yearly), percent),
        "Log return a year": estimate("return", yearly, partial(number, spec="z,.0%")),
        f"Mean stay, {wording.bar_name(yearly, short=True)}s": estimate("duration", 1, stay),
        "Share of time": summary["share"].map(share),
    }
    return pd.DataFrame(cells, summary.index).rename_axis("Regime")


def episode_table(episodes: pd.DataFrame, bars_per_year: float) -> pd.DataFrame:
    move = partial(number, spec="z,.1%" if bars_per_year < 400 else "z,.2%")
    columns: Columns = {
        "start": ("From", spell_date),
        "end": ("To", spell_date),
        "length": (f"{wording.bar_name(bars_per_year, short=True).capitalize()}s", whole),
        "return": ("Return", move),
        "drawdown": ("Worst fall", move),
    }
    return spelled(episodes.set_index("regime"), columns, "Regime")


def selection_table(selection: pd.DataFrame) -> pd.DataFrame:
    tenths = partial(number, spec=",.1f")
    columns = {name: (name.upper(), tenths) for name in ("oehs", "bic", "icl", "aic")}
    remarks = np.select([selection["chosen"], selection["degenerate"]], ["chosen", "degenerate"], "")
    table = spelled(selection, columns | {"shortest_duration": ("Shortest stay", tenths)}, "States")
    return table.set_axis([f"{n} {remark}" for n, remark in zip(table.index, remarks)]).rename_axis("States")


def risk_table(today: Today) -> pd.DataFrame:
    headings = {
        "var_95": "95% VaR",
        "var_99": "99% VaR",
        "es_95": "95% shortfall",
        "es_99": "99% shortfall",
        "volatility": "Volatility",
    }
    spell = partial(number, spec=".2%" if today.risk["volatility"].iloc[0] > 0.001 else ".3%")
    columns = {name: (heading, spell) for name, heading in headings.items()}
    table = spelled(today.risk.loc[[1, HORIZON // 2, HORIZON]], columns, "Horizon")
    return table.rename(index=lambda bars: wording.counted(bars, wording.bar_name(today.bars_per_year, short=True)))


def score_tables(scores: pd.DataFrame) -> dict[str, pd.DataFrame]:
    hundredths, thousandths = partial(number, spec=".2%"), partial(number, spec=".3f")
    density: Columns = {
        "lead": ("Lead over it, millinats", partial(number, spec="+,.1f")),
        "lead_p": ("p", p_value),
        "log_score": ("Log score", thousandths),
        "qlike": ("QLIKE", thousandths),
        "calibration_p": ("Calibration p", p_value),
    }
    tails: Columns = {
        "breaches_99": ("Beyond 99% VaR", hundredths),
        "kupiec_p_99": ("Count p", p_value),
        "christoffersen_p_99": ("Clustering p", p_value),
        "breaches_95": ("Beyond 95% VaR", hundredths),
        "kupiec_p_95": ("Count p at 95%", p_value),
    }
    named = scores.rename(index=wording.FORECASTERS)
    return {"density": spelled(named, density, "Forecaster"), "tails": spelled(named, tails, "Forecaster")}


def performance_table(performance: pd.DataFrame) -> pd.DataFrame:
    columns: Columns = {
        "annual_return": ("Return a year", percent),
        "max_drawdown": ("Worst fall", percent),
        "sharpe": ("Sharpe", number),
        "volatility": ("Volatility", percent),
        "sortino": ("Sortino", number),
        "calmar": ("Calmar", number),
        "turnover": ("Turnover a year", partial(number, spec=",.1f")),
        "exposure": ("Invested", share),
    }
    return spelled(performance.rename(index=wording.RULES), columns, "Rule")


def by_regime_table(result: BacktestResult) -> pd.DataFrame:
    columns: Columns = {
        "share": ("Share of time", share),
        "exposure": ("Invested", share),
        "buy_and_hold_volatility": ("Market's volatility", percent),
        "buy_and_hold_return": ("Market's mean return", percent),
        "strategy_return": ("Strategy's mean return", percent),
    }
    return spelled(result.by_regime, columns, "Regime")
