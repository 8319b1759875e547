"""Where a table starts among a file's first rows, and what its columns are called."""

from typing import NamedTuple

import pandas as pd

from hmmfin.prices.dates import is_date
from hmmfin.prices.numbers import is_number
from hmmfin.prices.vocabulary import role_of

SEARCHED_ROWS = 200


class Header(NamedTuple):
    columns: pd.Index  # Names, or (name, ticker) pairs; blank where the file has none.
    first_row: int


def find_header(rows: list[list[str]]) -> Header | None:
    """Find the row of known names, or else the row above the first dated numbers. None if there is no table."""
    rows = rows[:SEARCHED_ROWS]
    filled = [number for number, row in enumerate(rows) if any(row)]
    places = {number: _date_place(rows[number]) for number in filled}
    known = {number: _known_names(rows[number]) for number in filled if places[number] is None}
    runs = (
        number
        for number, below in zip(filled, filled[1:])
        if places[number] is not None and places[number] == places[below]
    )
    first_run = next(runs, filled[-1] if filled and places[filled[-1]] is not None else None)
    named = max(known, key=known.__getitem__, default=None)
    if (
        named is None
        or known[named] < 2
        or (first_run is not None and first_run < named and not any(places[n] is not None for n in filled if n > named))
    ):
        if first_run is None:
            return None
        above = [number for number in filled if number < first_run and any(rows[number][1:])]
        named = max(above[::-1][:3], key=lambda number: _known_names(rows[number]), default=None)
        if named is None:
            return Header(pd.Index([""] * len(rows[first_run])), first_run)
    return _with_tickers(rows, named, len(rows) if first_run is None else first_run)


def _known_names(row: list[str]) -> int:
    """How many different roles a row names. Numbers beside them make it a line of key figures, not a header."""
    roles = {role_of(cell)[0] for cell in row[:200]} - {None}
    return len(roles) if "Date" in roles or not any(map(is_number, row[:200])) else 0


def _date_place(row: list[str]) -> int | None:
    """The position of the date in a row of dated numbers."""
    cells = row[:200]
    if any(role_of(cell)[0] == "Date" for cell in cells[:3]):
        return None
    places = sorted(
        (place for place, cell in enumerate(cells[:12]) if is_date(cell)), key=lambda p: is_number(cells[p])
    )
    return (
        places[0] if places and any(is_number(cell) for cell in cells[: places[0]] + cells[places[0] + 1 :]) else None
    )


def _with_tickers(rows: list[list[str]], named: int, first_run: int) -> Header:
    """Add the row of tickers that stands above or below the names, as yfinance and Bloomberg write it."""
    names = list(rows[named])
    closes = [name for name in names[1:] if role_of(name)[0] == "Close"]
    for number in (named + 1, named - 1):
        row = rows[number] if 0 <= number < min(first_run, len(rows)) else []
        labelled = len(row) == len(names) and role_of(row[0])[0] == "Ticker" and all(row) and len(row) > 2
        if any(row[1:]) and (labelled or len(set(closes)) < len(closes)):
            if role_of(names[0])[0] == "Close" and (labelled or names[0] not in closes):
                names[0] = "Date"  # The corner cell names the row, not the column.
            tickers = pd.Series([cell or None for cell in row]).reindex(range(len(names))).ffill().fillna("")
            return Header(pd.MultiIndex.from_arrays([names, tickers]), max(named, number) + 1)
    return Header(pd.Index(names), named + 1)
