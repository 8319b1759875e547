"""From a path or an open file to tables of cells."""

import csv
import io
import os
import re
import zipfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple

import charset_normalizer
import pandas as pd

from hmmfin.errors import DataError
from hmmfin.prices.checks import LEFT_OUT, Finding
from hmmfin.prices.reading.dates import UNIX_TIME, as_text
from hmmfin.prices.reading.header import SEARCHED_ROWS, Header, date_place, find_header
from hmmfin.prices.reading.numbers import MISSING, proven_marks
from hmmfin.prices.reading.vocabulary import role_of
from hmmfin.progress import progress

Source = str | os.PathLike[str] | IO[Any]

MAX_BYTES = 2**30  # Ten years of round-the-clock minute bars take about 0.4 to 0.8 GB.
# Left free, or averaging the header with pieces of plain numbers, the detector takes accented headers for Chinese.
_DETECTION: dict[str, Any] = {
    "cp_isolation": ["ascii", "utf_8", "utf_16", "cp1252", "gb18030"],
    "steps": 1,
    "chunk_size": 512,
    "threshold": 1,
}
_SEPARATORS = ("\t", ";", "|", ",", " ")
_SAMPLE_CELLS = 20_000
_NO_TABLE = (
    f"No table of dates and prices starts in the first {SEARCHED_ROWS} rows. "
    "It should be CSV, TSV or xlsx, with a row for each date, such as a header 'Date,Close' and '2024-01-31,101.5'."
)


class Table(NamedTuple):
    cells: pd.DataFrame  # Indexed by row number in the file.
    marks: frozenset[str] = frozenset()  # Decimal marks proven by columns that are no longer text.
    notes: tuple[Finding, ...] = ()


def read_tables(source: Source, decimal: str | None) -> dict[str, Table]:
    """The table of a text file, under the name "", or the tables of a workbook by sheet."""
    content = _content(source)
    if isinstance(content, bytes):
        if content.startswith(b"PK\x03\x04"):
            return _sheets(content)
        content = str(charset_normalizer.from_bytes(content, **_DETECTION).best() or "\0")
    if "\0" in content:
        raise DataError("It is neither text in a known encoding nor an xlsx workbook. Save it as UTF-8 CSV or xlsx.")
    if not content or content.isspace():
        raise DataError("The file is empty.")
    return {"": _delimited(content.removeprefix("\ufeff"), decimal)}


def _content(source: Source) -> bytes | str:
    try:
        if isinstance(source, str | os.PathLike):
            path = Path(source).expanduser()
            _refuse_large(path.stat().st_size)
            with path.open("rb") as file:
                return _content(file)
        if not hasattr(source, "read"):
            raise DataError(f"Prices are read from a path or an open file, not from a {type(source).__name__}.")
        if isinstance(source, io.BufferedIOBase | io.TextIOWrapper) and source.seekable():
            start = source.tell()
            _refuse_large(source.seek(0, os.SEEK_END))
            source.seek(start)
        pieces, size = [], 0
        while piece := source.read(2**27):
            pieces.append(piece)
            _refuse_large(size := size + len(piece))
    except FileNotFoundError:
        raise DataError("The file does not exist.") from None
    except (OSError, EOFError, UnicodeError) as error:
        raise DataError(f"The file cannot be read: {getattr(error, 'strerror', None) or error}.") from None
    return pieces[0][:0].join(pieces) if pieces else ""


def _refuse_large(size: int) -> None:
    if size > MAX_BYTES:
        raise DataError(f"It holds more than the limit of {MAX_BYTES / 2**30:g} GiB. Split it, or use longer bars.")


def _sheets(content: bytes) -> dict[str, Table]:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            _refuse_large(sum(member.file_size for member in archive.infolist()))
        sheets = pd.read_excel(io.BytesIO(content), None, header=None, dtype=object, na_filter=False, engine="openpyxl")
    except DataError:
        raise
    except Exception as error:  # A damaged workbook fails in zlib, the XML parser or anywhere in openpyxl.
        raise DataError(
            "It is a damaged workbook, or another kind of zip archive. Unpack it or save it anew."
        ) from error
    tables = {}
    for name, sheet in sheets.items():
        if header := find_header([[as_text(cell) for cell in row] for row in sheet.head(SEARCHED_ROWS).to_numpy()]):
            cells = sheet.set_axis(sheet.index + 1).iloc[header.first_row :]
            tables[name] = Table(cells.set_axis(header.columns, axis=1))
    if not tables:
        raise DataError(_NO_TABLE)
    return tables


def _rows(lines: list[str], separator: str) -> Iterator[list[str]]:
    """Each line's cells. A line is parsed alone, so that a stray quote in a title cannot swallow the table."""
    for line in lines:
        cells = next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True))
        yield [cell.strip() for cell in cells]


def _delimited(text: str, decimal: str | None) -> Table:
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    lines = text[: 2**22].split("\n")[:_SAMPLE_CELLS]
    try:
        for separator in (mark for mark in _SEPARATORS if any(mark in line for line in lines[:SEARCHED_ROWS])):
            if header := find_header(list(_rows(lines[:SEARCHED_ROWS], separator))):
                rows = _rows(lines[header.first_row :], separator)
                sample = list(islice(rows, max(_SAMPLE_CELLS // len(header.columns), 20)))
                # Spaces also occur inside names and dates, so they separate only where every name has its cell.
                aligned = any(len(row) == len(header.columns) for row in sample[:3])
                if separator != " " or (aligned and "Adj" not in header.columns):
                    body = text[sum(len(line) + 1 for line in lines[: header.first_row]) :]
                    return _body(body, separator, header, sample, decimal)
    except (csv.Error, pd.errors.ParserError, OverflowError) as error:
        raise DataError(f"The text is not a well-formed table; look for an unclosed quote ({error}).") from None
    raise DataError(_NO_TABLE)


def _body(text: str, separator: str, header: Header, sample: list[list[str]], decimal: str | None) -> Table:
    """Parse the rows, leaving plain numbers to pandas if the first rows agree on a decimal mark."""
    width = len(header.columns)
    names = header.columns.get_level_values(0)
    labels = {0} | {place for place, name in enumerate(names) if role_of(name)[0] in ("Date", "Time", "Ticker")}
    columns = ({row[place] for row in sample if place < len(row)} for place in range(width) if place not in labels)
    marks = frozenset(decimal or ()) or frozenset().union(*map(proven_marks, columns))
    numeric = [place for place in range(width) if place not in labels and len(marks) < 2]
    unix = [
        place for place in labels if all(UNIX_TIME.fullmatch("".join(row[place : place + 1])) for row in sample[:9])
    ]
    numeric += [place for place in unix if role_of(names[place])[0] != "Ticker"]
    text, notes = _without_cut_row(text, separator)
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
        chunksize=2_000_000 // width + 1,
    )
    cells = pd.concat(progress(chunks, "Reading"))
    cells.index += header.first_row + 1
    if len(cells) <= text.count("\n"):
        _refuse_swallowed_rows(cells, separator)
    too_long = cells.pop(str(width)).dropna().map(as_text).loc[lambda extra: extra != ""]
    for row in too_long.index:
        if date_place([as_text(cell) for cell in (*cells.loc[row], too_long[row])]) is not None:
            raise DataError(
                f"Row {row} has more cells than the header's {width}. Numbers and dates that contain "
                f"{separator!r} must be quoted."
            )
    return Table(cells.set_axis(header.columns, axis=1), marks, notes)


def _without_cut_row(text: str, separator: str) -> tuple[str, tuple[Finding, ...]]:
    """Leave out a last row that stops short, since its last number may have lost digits."""
    *_, previous, last = f"\n{text[-(2**16) :]}".split("\n")
    whole, cut = _rows([previous, last], separator)
    if 1 < len(cut) < len(whole) and last[:1] == previous[:1]:
        return text.removesuffix(last), (
            Finding(LEFT_OUT, f"The last row, {last[:40]!r}, is cut short and was left out."),
        )
    return text, ()


def _refuse_swallowed_rows(cells: pd.DataFrame, separator: str) -> None:
    for _, column in cells.items():
        swallowed = column.astype(str).str.contains(rf"\n.*\d\W?{re.escape(separator)}\W*\d", na=False)
        if swallowed.any():
            raise DataError(f"A quote in row {swallowed.idxmax()} is not closed, and swallows the rows below it.")
