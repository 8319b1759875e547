"""From CSV and its relatives to a table of cells."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pandas as pd

from hmmfin.errors import DataError
from hmmfin.prices.checks import LEFT_OUT, Finding
from hmmfin.prices.reading.dates import UNIX_TIME, as_text
from hmmfin.prices.reading.header import NO_TABLE, SEARCHED_ROWS, Header, Table, date_place, find_header
from hmmfin.prices.reading.numbers import MISSING, proven_marks
from hmmfin.prices.reading.vocabulary import role_of
from hmmfin.progress import progress

_SEPARATORS = ("\t", ";", "|", ",", " ")
_SAMPLE_CELLS = 20_000
# An empty row, a title, and names after a blank corner: how a library of factors goes on from months to years.
_NEXT_TABLE = re.compile(r"\n,*\n.*[A-Za-z].*\n *, *[A-Za-z]")


def _rows(lines: list[str], separator: str) -> Iterator[list[str]]:
    """Each line's cells. A line is parsed alone, so that a stray quote in a title cannot swallow the table."""
    for line in lines:
        line = line.expandtabs(1) if separator == " " else line
        cells = next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True))
        yield [cell.strip() for cell in cells]


def read_delimited(text: str, decimal: str | None) -> Table:
    """The table under the first separator that gives one."""
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    if ";" in text and not re.search(";.", text):  # Where it only ends lines, a semicolon separates nothing.
        text = text.replace(";", "")
    lines = text[: 2**22].split("\n")[:_SAMPLE_CELLS]
    try:
        for separator in (mark for mark in _SEPARATORS if any(mark in line for line in lines[:SEARCHED_ROWS])):
            if header := find_header(list(_rows(lines[:SEARCHED_ROWS], separator))):
                rows = _rows(lines[header.first_row :], separator)
                sample = list(islice(rows, max(_SAMPLE_CELLS // len(header.columns), 20)))
                if _separates(separator, header.columns, sample[:3]):
                    body = text[sum(len(line) + 1 for line in lines[: header.first_row]) :]
                    return _body(body, separator, header, sample, decimal)
    except (csv.Error, pd.errors.ParserError, OverflowError) as error:
        raise DataError(f"The text is not a well-formed table; look for an unclosed quote ({error}).") from None
    raise DataError(NO_TABLE)


def _separates(separator: str, names: pd.Index, rows: list[list[str]]) -> bool:
    """Spaces also occur inside names and dates, and beside tabs, so white space counts only if the names fit."""
    if separator == " ":
        return any(len(row) == len(names) for row in rows) and "Adj" not in names
    return separator != "\t" or not rows or not all(any(row[len(names) :]) for row in rows)


def _body(text: str, separator: str, header: Header, sample: list[list[str]], decimal: str | None) -> Table:
    """Parse the rows, leaving plain numbers to pandas if the first rows agree on a decimal mark."""
    width = len(header.columns)
    names = header.columns.get_level_values(0)
    labels = {0} | {place for place, name in enumerate(names) if role_of(name)[0] in ("Date", "Time", "Ticker")}
    columns = ({row[place] for row in sample if place < len(row)} for place in range(width) if place not in labels)
    marks = frozenset(decimal or ()) or frozenset().union(*map(proven_marks, columns))
    numeric = [place for place in range(width) if place not in labels and len(marks) < 2]
    for place in (place for place in labels if role_of(names[place])[0] != "Ticker"):
        if all(place < len(row) and UNIX_TIME.fullmatch(row[place]) for row in sample[:9]):
            numeric.append(place)
    text, notes = _first_table(text) if names[0] == "" else (text, [])
    text, cut_row = _without_cut_row(text, separator)
    text = text.rstrip(f"{separator}\n")  # Spreadsheets can leave a million empty rows.
    chunks = pd.read_csv(
        # One column more than the header has catches the rows that are too long.
        io.BytesIO(f"{separator.join(map(str, range(width + 1)))}\n{text}".encode(errors="replace")),
        sep=r"\s+" if separator == " " else separator,
        usecols=range(width + 1),
        index_col=False,
        dtype={str(place): object for place in set(range(width)) - set(numeric)},
        na_values={str(place): MISSING for place in (*numeric, width)},
        keep_default_na=False,
        decimal="," if marks == {","} else ".",
        skipinitialspace=True,
        skip_blank_lines=False,
        low_memory=False,
        chunksize=min(2_000_000 // width + 1, 50_000),  # pandas hashes a chunk's texts, slowly once they are many.
    )
    cells = pd.concat(progress(chunks, "Reading"))
    cells.index += header.first_row + 1
    if '"' in text and len(cells) <= text.count("\n"):
        _refuse_swallowed_rows(cells, separator)
    if separator == " ":
        _refuse_shifted_rows(cells, text)
    too_long = cells.pop(str(width)).dropna().map(as_text).loc[lambda extra: extra != ""]
    for row in too_long.index:
        if date_place([as_text(cell) for cell in (*cells.loc[row], too_long[row])]) is not None:
            raise DataError(
                f"Row {row} has more cells than the header's {width}. Numbers and dates that contain "
                f"{separator!r} must be quoted."
            )
    return Table(cells.set_axis(header.columns, axis=1), marks, (*notes, *cut_row))


def _first_table(text: str) -> tuple[str, list[Finding]]:
    if not (below := _NEXT_TABLE.search(text)):
        return text, []
    title = below[0].splitlines()[2].strip(" ,")
    return text[: below.start() + 1], [Finding(LEFT_OUT, f"The table under {title[:60]!r} was left out.")]


def _without_cut_row(text: str, separator: str) -> tuple[str, list[Finding]]:
    """Leave out a last row that stops short, since its last number may have lost digits."""
    *_, previous, last = f"\n{text[-(2**16) :]}".split("\n")
    whole, cut = _rows([previous, last], separator)
    if 1 < len(cut) < len(whole) and last[:1] == previous[:1]:
        return text.removesuffix(last), [Finding(LEFT_OUT, f"The last row, {last[:40]!r}, is cut short and left out.")]
    return text, []


def _refuse_shifted_rows(cells: pd.DataFrame, text: str) -> None:
    """Between spaces an empty cell leaves no trace, and the cells after it move left."""
    width, last = cells.shape[1] - 1, cells.iloc[:, -2]
    unfilled = np.flatnonzero(last.isna() | last.eq(""))
    lines = text.split("\n") if len(unfilled) else []
    for row in unfilled:
        words = lines[row].split()
        if 1 < len(words) < width and "  " in lines[row].strip() and date_place(words) is not None:
            raise DataError(
                f"Row {cells.index[row]} has {len(words)} of the header's {width} cells, and spaces do not show which "
                "are empty. Write NA in them, or separate the cells with commas."
            )


def _refuse_swallowed_rows(cells: pd.DataFrame, separator: str) -> None:
    for _, column in cells.items():
        swallowed = column.astype(str).str.contains(rf"\n.*\d\W?{re.escape(separator)}\W*\d", na=False)
        if swallowed.any():
            raise DataError(f"A quote in row {swallowed.idxmax()} is not closed, and swallows the rows below it.")
