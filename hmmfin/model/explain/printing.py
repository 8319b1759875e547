"""DataFrames that print whole, with a title and notes."""

import shutil
import textwrap
from html import escape
from numbers import Real
from typing import Any, ClassVar

import numpy as np
import pandas as pd

BESIDE = ("se", "low", "high")


class TitledTable(pd.DataFrame):
    """A DataFrame that prints whole, between a title and notes. Whatever is derived from it is a plain DataFrame."""

    _metadata: ClassVar[list[str]] = ["title", "notes"]
    title: str = ""
    notes: tuple[str, ...] = ()

    def _cells(self) -> pd.DataFrame:
        return self.map(_spell)

    def __repr__(self) -> str:
        width = shutil.get_terminal_size((100, 24)).columns
        table = self._cells().to_string(line_width=width if isinstance(self, Summary) else None)
        title, *notes = (textwrap.fill(text, width) for text in (self.title, *self.notes))
        return "\n\n".join(filter(None, [title, table, "\n".join(notes)]))

    def _repr_html_(self) -> str:
        notes = "".join(f"<p>{escape(note)}</p>" for note in self.notes)
        return f"<div><p><b>{escape(self.title)}</b></p>{self._cells().to_html()}{notes}</div>"


class Summary(TitledTable):
    """A row for each regime. In print, the columns that end in _se, _low and _high go under their estimate."""

    _metadata: ClassVar[list[str]] = [*TitledTable._metadata, "level", "formats"]
    level: float = 0.95
    formats: tuple[tuple[str, str], ...] = ()  # the columns that have one of their own

    def _cells(self) -> pd.DataFrame:
        beside = {f"{name}_{part}" for name in self for part in BESIDE}
        shown = [name for name in self if name not in beside]
        lines = {"estimate": "", "std error": "_se", f"{self.level * 100:g}% from": "_low", "to": "_high"}
        specs = dict(self.formats)

        def cell(row: pd.Series, name: str, suffix: str) -> str:
            if suffix and row.get(f"{name}_se") == 0:
                return "boundary" if suffix == "_se" else ""
            return _spell(row.get(f"{name}{suffix}" if suffix else name, ""), specs.get(name))

        cells = {
            (regime, line): [cell(row, name, suffix) for name in shown]
            for regime, row in self.iterrows()
            for line, suffix in lines.items()
        }
        table = pd.DataFrame(list(cells.values()), pd.MultiIndex.from_tuples(list(cells)), shown)
        return table if len(shown) < self.shape[1] else table.xs("estimate", level=1)


def _spell(value: Any, spec: str | None = None) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else ""
    if not isinstance(value, Real):
        return str(value)
    number = float(value)
    if spec and np.isfinite(number):
        return format(number, spec)
    return "-" if np.isnan(number) else f"{number:,.0f}" if 1e3 <= abs(number) < 1e9 else f"{number:.4g}"
