"""The page on many tickers. It opens with what is in trouble, and what changed at the last close."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from hmmfin.report import tables
from hmmfin.report.answers import CHANCE, SURE, Answer
from hmmfin.report.page import render
from hmmfin.report.wording import counted, listed, loss, number, percent, probability, share, some
from hmmfin.spelling import spell_date, spell_setting

if TYPE_CHECKING:
    from hmmfin.batch import Scan

_SEVERITY = ("calm", "bull", "mild", "normal", "unsettled", "bear", "turbulent")


def scan_cells(scan: "Scan", table: pd.DataFrame) -> pd.DataFrame:
    """Rows of the scan's table, as text under headings."""
    return tables.spelled(table, _columns(scan), "Ticker")


def scan_html(scan: "Scan", links: Mapping[Any, str], command: str | None) -> str:
    """The page. `links` lead to the tickers' reports, and `command` is what made it, if a command did."""
    settings = {name: spell_setting(value) for name, value in scan.settings.items()}
    parts = {} if scan.table.empty else _parts(scan)
    return render("scan.html", scan=scan, links=links, command=command, settings=settings, **parts)


def _parts(scan: "Scan") -> dict[str, Any]:
    table = scan.worst_first
    current = table[table["current"]]
    troubled = current[current["regime"] == scan.danger].sort_values("since", ascending=False, kind="stable")
    changed = current[current["changed"]]
    noun = "ticker" if len(current) == len(table) else "up-to-date ticker"
    answers = {"In trouble": _trouble(scan.danger, troubled, table, noun), "Changed": _changes(changed, current, noun)}
    if scan.real_time:
        answers |= {"Forecasts": _forecasts(table), "Strategy": _strategy(table)}
    # Regimes sort by severity, and tickers within one by their probability of danger.
    by_severity = table.assign(regime=severity(table["regime"], scan.danger) + table["turbulence"].fillna(0) / 2)
    ranks = by_severity.filter(list(_columns(scan))).rank()
    ranks.insert(0, "ticker", table.index.astype(str).str.lower().argsort().argsort())
    return {
        "table": table,
        "current": current,
        "troubled": troubled,
        "changed": changed,
        "answers": answers,
        "figure": scan.plot(),
        "cells": scan_cells(scan, table),
        "ranks": ranks,
        "sure": SURE,
    }


def severity(regimes: pd.Series, danger: str) -> pd.Series:
    """A whole number for each regime's name, which is higher for more danger. Unknown names tie, but for `danger`."""
    ranks = {name: rank for rank, name in enumerate((*_SEVERITY, danger), 1)}
    return regimes.map(lambda name: ranks.get(name, 0))


def _columns(scan: "Scan") -> tables.Headings:
    columns: dict[str, tuple[str, Callable[[Any], str]]] = {
        "regime": ("Regime", str),
        "since": ("Since", spell_date),
        "as_of": ("As of", spell_date),
        "turbulence": (f"Chance of {scan.danger}", probability),
        "position": ("Holds", share),
        "next_volatility": ("Volatility ahead", percent),
        "overall_volatility": ("Usual volatility", percent),
        "var_99": ("99% VaR", loss),
        "breaches_99": ("Beyond VaR", percent),
        "lead_over_ewma": ("Lead over EWMA", partial(number, spec="+z,.0f")),
        "sharpe": ("Sharpe", number),
        "buy_and_hold_sharpe": ("Sharpe, held", number),
        "max_drawdown": ("Worst fall", share),
        "buy_and_hold_max_drawdown": ("Worst fall, held", share),
    }
    if scan.table.empty or scan.table["as_of"].nunique() == 1:
        del columns["as_of"]
    if scan.turbulence.fillna(0).isin([0, 1]).all(axis=None):  # A jump model gives calls alone.
        del columns["turbulence"]
    return columns


def _trouble(danger: str, troubled: pd.DataFrame, table: pd.DataFrame, noun: str) -> Answer:
    current, ended = table[table["current"]], table[~table["current"]]
    if troubled.empty:
        verdict, sentences = f"No {noun} is in the {danger} regime.", []
    else:
        verb = "is" if len(troubled) == 1 else "are"
        verdict = f"{len(troubled):,} of {counted(len(current), noun)} {verb} in the {danger} regime."
        sentences = [f"{_dated(troubled['since'], 'since ')}."]
    others = current.loc[current["regime"] != danger, "regime"].value_counts(sort=False)
    if len(others):
        counts = listed([f"{count:,} {regime}" for regime, count in others.items()])
        sentences.append(f"{'The rest: ' if len(troubled) else ''}{counts}.")
    if len(last_seen := ended.loc[ended["regime"] == danger, "as_of"]):
        sentences.append(f"In that regime when their prices ended: {_dated(last_seen)}.")
    return Answer(verdict, " ".join(sentences))


def _dated(dates: pd.Series, word: str = "") -> str:
    return some([f"{ticker} ({word}{spell_date(date)})" for ticker, date in dates.items()])


def _changes(changed: pd.DataFrame, current: pd.DataFrame, noun: str) -> Answer:
    if changed.empty:
        latest = current.loc[current["previous"].notna(), "since"].nlargest(1)
        before = [f"The latest change was {ticker}'s, on {spell_date(since)}." for ticker, since in latest.items()]
        return Answer(f"No {noun} changed regime at the last close.", "".join(before))
    moves = changed.groupby(["previous", "regime"], sort=False)
    told = [f"From {old} to {new}: {some([str(ticker) for ticker in rows.index])}." for (old, new), rows in moves]
    return Answer(f"{counted(len(changed), noun)} changed regime at the last close.", " ".join(told))


def _forecasts(table: pd.DataFrame) -> Answer:
    leads = table.loc[table["lead_p"] < CHANCE, "lead_over_ewma"]
    verdict = f"They beat EWMA by more than chance on {(leads > 0).sum():,} of {counted(len(table), 'ticker')}."
    failed = (table["kupiec_p_99"] < CHANCE).sum()
    detail = f"They lost to it on {(leads < 0).sum():,}. The 99% VaR was passed too often or too seldom on {failed:,}."
    return Answer(verdict, detail)


def _strategy(table: pd.DataFrame) -> Answer:
    won, lost = (table["sharpe_gain_low"] > 0).sum(), (table["sharpe_gain_high"] < 0).sum()
    verdict = f"It beat buy and hold by more than chance on {won:,} of {counted(len(table), 'ticker')}."
    detail = f"It lost on {lost:,}. That is by Sharpe ratio: luck alone would put one ticker in forty on each side."
    return Answer(verdict, detail)
