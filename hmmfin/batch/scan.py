"""The result of a run over many tickers, and its page."""

import os
from dataclasses import dataclass
from functools import partial
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import pandas as pd

from hmmfin.atomic import write_atomically
from hmmfin.errors import DataError
from hmmfin.report import tables
from hmmfin.report.wording import counted, number, percent, probability, small_percent
from hmmfin.spelling import spell_date
from hmmfin.spreadsheets import as_csv

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

_SHOWN: tables.Columns = {
    "regime": ("Regime", str),
    "probability": ("Probability", probability),
    "since": ("Since", spell_date),
    "as_of": ("As of", spell_date),
    "regime_volatility": ("Regime's volatility", percent),
    "overall_volatility": ("Overall volatility", percent),
    "regime_duration": ("Mean stay, bars", tables.whole),
    "var_99": ("99% VaR", small_percent),
    "breaches_99": ("Beyond VaR", percent),
    "lead_over_ewma": ("Lead over EWMA", partial(number, spec="+,.0f")),
    "sharpe": ("Sharpe", number),
    "buy_and_hold_sharpe": ("Sharpe, held", number),
    "max_drawdown": ("Worst fall", tables.share),
    "buy_and_hold_max_drawdown": ("Worst fall, held", tables.share),
}


@dataclass(frozen=True, eq=False, repr=False)
class Scan:
    """The outcome of `backtest_many` or `regimes_many`.

    Attributes
    ----------
    table : DataFrame
        A row for each ticker that ran, in the order given.
    errors : dict
        Why each of the others did not.
    turbulence : DataFrame
        The filtered probability of each ticker's most turbulent regime. It is free of hindsight if `real_time`.
    findings, reports : dict
        By ticker, what looks wrong in its prices, and the path of its report.
    resumed : list
        The tickers that were read back from the folder.

    Examples
    --------
    >>> import hmmfin as hf
    >>> from hmmfin.batch import regimes_many
    >>> regimes_many({"IBM": hf.sample_prices("ibm")[-500:]}, n_jobs=1).turbulence.shape
    (499, 1)
    """

    table: pd.DataFrame
    errors: dict[Any, str]
    turbulence: pd.DataFrame
    findings: dict[Any, list[str]]
    reports: dict[Any, Path]
    resumed: list[Any]
    settings: dict[str, Any]
    real_time: bool

    def plot(self) -> "Figure":
        """The regime heat map, most turbulent lately at the top, below the share of tickers in turbulence."""
        from hmmfin.figures import regime_heatmap

        if self.table.empty:
            raise DataError("No ticker ran, so there is nothing to draw. See errors.")
        return regime_heatmap(self.turbulence.iloc[:, self._by_turbulence])

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        """Write `table`, so that no ticker's name is a formula to a spreadsheet."""
        write_atomically(path, as_csv(self.table))

    def to_html(self, path: str | os.PathLike[str]) -> None:
        """Write one page that works offline: the heat map, the table, links to any reports, and what failed."""
        from hmmfin.report.page import render

        here = Path(path).expanduser().resolve().parent
        links = {
            ticker: quote(Path(os.path.relpath(report.resolve(), here)).as_posix())
            for ticker, report in self.reports.items()
        }
        parts = {} if self.table.empty else self._parts()
        settings = {name: " ".join(_spelled(value).split()) for name, value in self.settings.items()}
        write_atomically(path, render("scan.html", scan=self, links=links, settings=settings, **parts))

    def _parts(self) -> dict[str, Any]:
        table = self.table.iloc[self._by_turbulence]
        current = table[table["as_of"] >= table["as_of"].max() - pd.Timedelta(days=7)]
        ranks = table.filter(list(self._shown)).assign(regime=range(len(table), 0, -1)).rank()
        return {
            "figure": self.plot(),
            "cells": tables.spelled(table, self._shown, "Ticker"),
            "ranks": ranks.assign(ticker=table.index.astype(str).argsort().argsort())[["ticker", *ranks]],
            "current": current,
            "turbulent": current[current["regime"] == "turbulent"].sort_values("since", ascending=False),
        }

    @property
    def _by_turbulence(self) -> Any:
        """The tickers' positions, by their mean over the last few rows; those that have ended come last."""
        return (-self.turbulence.tail(10).mean().fillna(-1).to_numpy()).argsort(kind="stable")

    @property
    def _shared_date(self) -> pd.Timestamp | None:
        return self.table["as_of"].iloc[0] if len(self.table) and self.table["as_of"].nunique() == 1 else None

    @property
    def _shown(self) -> tables.Columns:
        return {name: look for name, look in _SHOWN.items() if name != "as_of" or self._shared_date is None}

    @property
    def _heading(self) -> str:
        dated = "" if self._shared_date is None else f", as of {spell_date(self._shared_date)}"
        failed = f"; {len(self.errors):,} failed (see errors)" if self.errors else ""
        return f"{'Backtests' if self.real_time else 'Regimes'} of {counted(len(self.table), 'ticker')}{dated}{failed}"

    def __repr__(self) -> str:
        return f"{self._heading}\n{self.table.to_string(float_format='{:.3f}'.format, max_rows=20, max_cols=8)}"

    def _repr_html_(self) -> str:
        cells = tables.spelled(self.table, self._shown).to_html(max_rows=20, index_names=False)
        cells = cells.replace("<td>", '<td style="white-space: nowrap">')
        return f"<p><b>{escape(self._heading)}</b></p>{cells}"


def _spelled(setting: Any) -> str:
    return f"{len(setting):,} dated values" if isinstance(setting, pd.Series | pd.DataFrame) else str(setting)
