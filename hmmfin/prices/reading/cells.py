"""From a path or an open file to tables of cells."""

import io
import os
import re
import zipfile
from pathlib import Path
from typing import IO, TYPE_CHECKING, TypeAlias

import numpy as np
import pandas as pd
from charset_normalizer import from_bytes

from hmmfin.errors import DataError
from hmmfin.prices.reading.dates import as_text
from hmmfin.prices.reading.delimited import read_delimited
from hmmfin.prices.reading.header import NO_TABLE, SEARCHED_ROWS, Table, find_header
from hmmfin.prices.reading.vocabulary import role_of

if TYPE_CHECKING:
    from openpyxl.cell.read_only import ReadOnlyCell
    from openpyxl.worksheet._read_only import ReadOnlyWorksheet

Source: TypeAlias = str | os.PathLike[str] | IO[str] | IO[bytes]

MAX_BYTES = 2**30  # Ten years of round-the-clock minute bars take about 0.4 to 0.8 GB.
MAX_CELLS = 50_000_000
ENCODING_OPTION = "Name its encoding, as in encoding='shift_jis', 'cp1251' or 'cp949' (--encoding)."
_CODE_PAGES = ["ascii", "utf_8", "utf_16", "cp1252", "gb18030"]


def read_tables(
    source: Source, decimal: str | None, encoding: str | None, percent: bool
) -> tuple[dict[str, Table], bool]:
    """A text file's table, under the name "", or a workbook's by sheet; and whether a code page was guessed.

    With `percent`, a workbook's cell that shows 1% gives 1, and not the 0.01 that it holds.
    """
    content, guessed = _content(source), False
    if isinstance(content, bytes):
        if content.startswith(b"PK\x03\x04"):
            return _sheets(content, percent), False
        if content.startswith(b"\xd0\xcf\x11\xe0"):
            raise DataError("It is an old xls workbook, or one with a password. Save it as xlsx or CSV.")
        content, guessed = _decoded(content, encoding)
    if "\0" in content:
        raise DataError(f"It is neither text in a known encoding nor an xlsx workbook. {ENCODING_OPTION}")
    if not content or content.isspace():
        raise DataError("The file is empty.")
    return {"": read_delimited(content.removeprefix("\ufeff"), decimal)}, guessed


def _content(source: Source) -> bytes | str:
    try:
        if isinstance(source, str | os.PathLike):
            path = Path(source).expanduser()
            _refuse_large(path.stat().st_size)
            with path.open("rb") as file:
                return _content(file)
        if not hasattr(source, "read"):
            raise DataError(f"Prices are read from a path or an open file, not from a {type(source).__name__}.")
        content = source.read(MAX_BYTES + 1)
    except FileNotFoundError:
        raise DataError("The file does not exist.") from None
    except (OSError, EOFError, UnicodeError) as error:
        raise DataError(f"The file cannot be read: {getattr(error, 'strerror', None) or error}.") from None
    _refuse_large(len(content))
    return content


def _refuse_large(size: int) -> None:
    if size > MAX_BYTES:
        raise DataError(f"It holds more than the limit of {MAX_BYTES / 2**30:g} GiB. Split it, or use longer bars.")


def _decoded(content: bytes, encoding: str | None) -> tuple[str, bool]:
    if encoding:
        try:
            return content.decode(encoding), False
        except (LookupError, UnicodeError) as error:
            raise DataError(f"It cannot be read as {encoding!r} ({error}). {ENCODING_OPTION}") from None
    # Left free, or averaging the header with pieces of plain numbers, the detector takes accented headers for Chinese.
    matches = from_bytes(content, steps=1, chunk_size=512, threshold=np.inf, cp_isolation=_CODE_PAGES)
    certain = [match for match in matches if match.bom or {"ascii", "utf_8"} & set(match.could_be_from_charset)]
    return str(next(iter(certain or matches), "\0")), not certain


def _sheets(content: bytes, percent: bool) -> dict[str, Table]:
    import openpyxl

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            _refuse_large(sum(member.file_size for member in archive.infolist()))
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True, keep_links=False)
        sheets = {sheet.title: _sheet_cells(sheet, percent) for sheet in book.worksheets}
    except DataError:
        raise
    except Exception as error:  # A damaged workbook fails in zlib, the XML parser or anywhere in openpyxl.
        raise DataError("It is a damaged workbook, or a zip archive of another kind. Save it as xlsx.") from error
    tables = {}
    for name, sheet in sheets.items():
        if header := find_header([[as_text(cell) for cell in row] for row in sheet.head(SEARCHED_ROWS).to_numpy()]):
            cells = sheet.iloc[header.first_row :].copy()
            for place, title in enumerate(header.columns.get_level_values(0)):
                role = role_of(title)[0]
                if book.epoch.year == 1904 and (role in ("Date", "Time") or (place, role) == (0, None)):
                    cells[place] = cells[place].map(_counted_from_1900)
            tables[name] = Table(cells.set_axis(header.columns, axis=1))
    if not tables:
        raise DataError(NO_TABLE)
    return tables


def _sheet_cells(sheet: "ReadOnlyWorksheet", percent: bool) -> pd.DataFrame:
    sheet.reset_dimensions()  # Some programs state a wrong size.
    rows, width = {}, 0
    lines = (tuple(map(_as_shown, row)) for row in sheet.iter_rows()) if percent else sheet.iter_rows(values_only=True)
    for number, row in enumerate(lines, 1):
        if filled := [place for place, cell in enumerate(row, 1) if cell is not None]:
            rows[number], width = row[: filled[-1]], max(width, filled[-1])
            if number * width > MAX_CELLS:
                raise DataError(
                    f"Sheet {sheet.title!r} reaches row {number:,} and column {width:,}, past the limit of "
                    f"{MAX_CELLS:,} cells. Delete any stray cell far from the table."
                )
    cells = np.full((max(rows, default=0), width), "", dtype=object)
    for number, row in rows.items():
        cells[number - 1, : len(row)] = ["" if cell is None else cell for cell in row]
    return pd.DataFrame(cells, range(1, len(cells) + 1), dtype=object)


def _as_shown(cell: "ReadOnlyCell") -> object:
    """A percent sign in a cell's format multiplies it by 100, unless the sign is quoted or escaped."""
    if isinstance(cell.value, int | float) and "%" in re.sub(r'".*?"|[\\_].', "", cell.number_format):
        return 100 * cell.value
    return cell.value


def _counted_from_1900(cell: object) -> object:
    """Old Mac workbooks count days from 1904. openpyxl knows, but only of cells that are formatted as dates."""
    return cell + 1462 if isinstance(cell, int | float) and 1e4 <= cell < 1e5 else cell
