"""The result of a run over many tickers."""

import os
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import pandas as pd

from hmmfin.atomic import write_atomically
from hmmfin.errors import DataError
from hmmfin.report.scan_page import scan_cells, scan_html, severity
from hmmfin.report.wording import counted
from hmmfin.spelling import spell_date
from hmmfin.spreadsheets import as_csv

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

_WEEK = pd.Timedelta(days=7)


@dataclass(frozen=True, eq=False, repr=False)
class Scan:
    """The outcome of `backtest_many` or `regimes_many`.

    Attributes
    ----------
    table : DataFrame
        A row for each ticker that ran, in the order given.
    errors : dict
        Why each of the others did not.
    labels, turbulence : DataFrame
        By date, each ticker's regime and its probability of the `danger` regime.
    findings, reports : dict
        By ticker, what looks wrong in its prices, and the path of its report.
    resumed : list
        The tickers that were read back from the folder.
    settings : dict
        The options that were given.
    real_time : bool
        Whether every date's call is as it was known then. If not, only each ticker's last is.
    danger : str
        The name of the worst regime, such as "turbulent" or "bear".

    Examples
    --------
    >>> import hmmfin as hf
    >>> hf.regimes_many({"IBM": hf.sample_prices("ibm")[-500:]}, n_jobs=1).turbulence.shape
    (499, 1)
    """

    table: pd.DataFrame
    errors: dict[Hashable, str]
    labels: pd.DataFrame
    turbulence: pd.DataFrame
    findings: dict[Hashable, list[str]]
    reports: dict[Hashable, Path]
    resumed: list[Hashable]
    settings: dict[str, Any]
    real_time: bool
    danger: str

    @cached_property
    def worst_first(self) -> pd.DataFrame:
        """`table` in order of danger, with `current`: whether a ticker's prices reach the latest date of any.

        They may end a week short of it, or one of their own bars if that is longer. Those that do not come last.
        """
        table = self.table
        bar = (table["as_of"] - table["start"]) / (table["bars"] - 1)
        current = table["as_of"].max() - table["as_of"] <= (1.1 * bar).clip(lower=_WEEK)
        ranks = severity(table["regime"], self.danger)
        keys = pd.DataFrame({"current": current, "regime": ranks, "chance": table["turbulence"]})
        return table.assign(current=current).loc[keys.sort_values(list(keys), ascending=False).index]

    @property
    def share_in_danger(self) -> pd.Series:
        """By date, the share of tickers in the `danger` regime. A call stands until that ticker's next bar."""
        ended = self.labels.bfill().isna() & ~self.worst_first["current"].reindex(self.labels.columns)
        standing = self.labels.ffill().mask(ended)
        return (standing == self.danger).sum(axis=1) / standing.count(axis=1)

    def plot(self) -> "Figure":
        """The regime heat map, worst first, below the share of tickers in danger.

        Returns
        -------
        plotly Figure
        """
        from hmmfin.figures import regime_heatmap

        if self.table.empty:
            raise DataError("No ticker ran, so there is nothing to draw. See errors.")
        turbulence, share = self.turbulence[self.worst_first.index], self.share_in_danger
        dates = turbulence.index
        if not dates.is_normalized and (self.table["as_of"] == self.table["as_of"].dt.normalize()).any():
            # Beside daily bars, those within a day are shown as at its close.
            turbulence, share = turbulence.groupby(dates.normalize()).last(), share.groupby(dates.normalize()).last()
        return regime_heatmap(turbulence, share, regime=self.danger)

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        """Write `table`, so that no ticker's name is a formula to a spreadsheet.

        Parameters
        ----------
        path : str or path
            The file to write.
        """
        write_atomically(path, as_csv(self.table))

    def to_html(self, path: str | os.PathLike[str], *, command: str | None = None) -> None:
        """Write one page that works offline: the answers, the heat map, the table, and what failed.

        Parameters
        ----------
        path : str or path
            The file to write. It links to any reports from where it is.
        command : str, optional
            What to run to repeat the scan, for the page to show.
        """
        links = {ticker: link(path, report) for ticker, report in self.reports.items()}
        write_atomically(path, scan_html(self, links, command))

    @property
    def _heading(self) -> str:
        shared = len(self.table) and self.table["as_of"].nunique() == 1
        dated = f", as of {spell_date(self.table['as_of'].iloc[0])}" if shared else ""
        failed = f"; {len(self.errors):,} failed (see errors)" if self.errors else ""
        return f"{'Backtests' if self.real_time else 'Regimes'} of {counted(len(self.table), 'ticker')}{dated}{failed}"

    def __repr__(self) -> str:
        return f"{self._heading}\n{self.table.to_string(float_format='{:.3f}'.format, max_rows=20, max_cols=8)}"

    def _repr_html_(self) -> str:
        cells = scan_cells(self, self.table).to_html(max_rows=20, index_names=False)
        cells = cells.replace("<td>", '<td style="white-space: nowrap">')
        return f"<p><b>{escape(self._heading)}</b></p>{cells}"


def link(page: str | os.PathLike[str], target: str | os.PathLike[str]) -> str:
    """The address by which one local page reaches another."""
    folder, target = Path(page).expanduser().resolve().parent, Path(target).expanduser().resolve()
    return quote(Path(os.path.relpath(target, folder)).as_posix())
