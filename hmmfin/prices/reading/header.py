"""Where a table starts among a file's first rows, and what its columns are called."""

from itertools import pairwise
from typing import NamedTuple

import pandas as pd

from hmmfin.prices.checks import Finding
from hmmfin.prices.reading.dates import is_date
from hmmfin.prices.reading.numbers import MISSING, is_number
from hmmfin.prices.reading.vocabulary import role_of

SEARCHED_ROWS = 200
_SEARCHED_CELLS = 100
NO_TABLE = (
    f"No table of dates and prices starts in the first {SEARCHED_ROWS} rows. "
    "It should be CSV, TSV or xlsx, with a row for each date, such as a header 'Date,Close' and '2024-01-31,101.5'."
)


class Table(NamedTuple):
    cells: pd.DataFrame  # Indexed by row number in the file.
    marks: frozenset[str] = frozenset()  # Decimal marks proven by columns that are no longer text.
    notes: tuple[Finding, ...] = ()


class Header(NamedTuple):
    columns: pd.Index  # Names, or (name, ticker) pairs; blank where the file has none.
    first_row: int


def find_header(rows: list[list[str]]) -> Header | None:
    """Find the row with the most known names, or else a row above the first dated numbers. None if there is neither."""
    filled = {number: row[:_SEARCHED_CELLS] for number, row in enumerate(rows[:SEARCHED_ROWS]) if any(row)}
    places = {number: date_place(row) for number, row in filled.items()}
    dated = [number for number, place in places.items() if place is not None]
    # A title may hold a date and a number too, but the next row is not like it.
    runs = (number for number, below in pairwise(filled) if number in dated and places[number] == places[below])
    start = next(runs, dated[0] if dated else None)
    known = {number: _known_names(row) for number, row in filled.items() if number not in dated}
    top, bottom = _end_of_title(rows[: start or 0]), dated[-1] if dated else len(rows)
    known = {number: count for number, count in known.items() if top <= number < bottom}
    named = max(known, key=lambda number: (known[number], start is None or number < start, number), default=None)
    if named is None or known[named] < 2:
        if start is None:
            return None
        above = [number for number in reversed(known) if number < start and any(rows[number][1:])]
        if not above:
            return Header(pd.Index([""] * len(rows[start])), start)
        named = max(above[:8], key=lambda number: (sum(map(bool, rows[number][1:])), known[number]))
    return _with_tickers(rows, named, len(rows) if start is None else start)


def _end_of_title(rows: list[list[str]]) -> int:
    """The last empty row above one that names dates and something else. What is above it is no header."""
    end = empty = 0
    for number, row in enumerate(rows):
        if not any(row):
            empty = number
        elif sum(map(bool, row)) > 1 and any(role_of(cell)[0] == "Date" for cell in row[:3]):
            end = empty
    return end


def _known_names(row: list[str]) -> int:
    """How many different roles a row names. Key figures and rows of tickers (NAV, LOW) only seem to."""
    roles = {role_of(cell)[0] for cell in row} - {None}
    seeming = any(map(is_number, row)) or role_of(row[0])[0] == "Ticker"
    return 0 if seeming and not roles & {"Date", "Time"} else len(roles)


def date_place(row: list[str]) -> int | None:
    """The position of the date in a row of dated numbers. A date in words wins over one in digits."""
    if len(row) < 2 or any(role_of(cell)[0] == "Date" for cell in row[:3]):
        return None
    numbers = [place for place, cell in enumerate(row[:12]) if is_number(cell)]
    others = [place for place, cell in enumerate(row[:12]) if cell and place not in numbers]
    place = next((place for place in others + numbers if is_date(row[place])), None)
    unpriced = place in others and sum(cell not in MISSING for cell in row) == 1
    return place if unpriced or set(numbers) - {place} or any(map(is_number, row[12:])) else None


def _with_tickers(rows: list[list[str]], named: int, start: int) -> Header:
    """Add the row of tickers that stands above or below the names, as yfinance and Bloomberg write it."""
    names = list(rows[named])
    if named + 1 < start:
        names = _unmerged(names, rows[named + 1])
    closes = [name for name in names[1:] if role_of(name)[0] == "Close"]
    for number in (named + 1, named - 1, named - 2):
        row = rows[number] if 0 <= number < start else []
        labelled = 2 < len(row) == len(names) and all(row) and role_of(row[0])[0] == "Ticker"
        if labelled or (len(set(closes)) < len(closes) and len(set(row) - {""}) > 1):
            corner = min(place for line in rows[named : start + 1] for place, cell in enumerate(line) if cell)
            if role_of(names[corner])[0] == "Close" and (labelled or names[corner] not in names[corner + 1 :]):
                names[corner] = "Date"  # The corner cell names the row, not the column.
            tickers = pd.Series([cell or None for cell in row]).reindex(range(len(names))).ffill().fillna("")
            return Header(pd.MultiIndex.from_arrays([names, tickers]), max(named, number) + 1)
    return Header(pd.Index(rows[named]), named + 1)


def _unmerged(names: list[str], below: list[str]) -> list[str]:
    """Repeat a name over each label under it. Of a workbook's merged cells, only the first holds the text."""
    repeated = list(names)
    for place in range(1, min(len(names), len(below))):
        if below[place] and not names[place]:
            repeated[place] = repeated[place - 1]
    return repeated
