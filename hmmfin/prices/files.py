"""Price histories from users' files."""

import os
from pathlib import Path

import pandas as pd

from hmmfin.errors import DataError
from hmmfin.prices.boundary import adjust
from hmmfin.prices.checks import Finding, Screened, warn_of
from hmmfin.prices.reading.cells import Source, read_tables
from hmmfin.prices.reading.histories import Histories, Options, Splitter, only_history
from hmmfin.progress import progress

_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")


def read_prices(
    path: Source,
    *,
    dayfirst: bool | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    column: str | None = None,
) -> pd.DataFrame:
    """Read one price history from a CSV, TSV or xlsx file, as a vendor or a spreadsheet wrote it.

    The layout and the formats are worked out from the file. Where it leaves one open, a `DataError` names
    the option that settles it. Doubtful prices and rows that were left out raise one `DataWarning`.

    Parameters
    ----------
    path : str, path or open file
        At most 1 GiB (a workbook: once unpacked).
    dayfirst : bool, optional
        Whether 01/02/2024 is the first of February.
    decimal : {".", ","}, optional
        The decimal mark.
    date_format : str, optional
        A `strptime` format, for dates in an unusual spelling.
    column : str, optional
        The column of closes, or the ticker or sheet to take from a file of several.

    Returns
    -------
    DataFrame
        Whichever of `Open, High, Low, Close, Adj Close, Volume` the file has, as floats, oldest first.

    Examples
    --------
    >>> from io import StringIO
    >>> read_prices(StringIO("Datum;Schluss;Stücke\\n31.01.2024;16.903,76;1,5M\\n30.01.2024;16.972,34;2M"))
                   Close     Volume
    Date
    2024-01-30  16972.34  2000000.0
    2024-01-31  16903.76  1500000.0
    """
    try:
        histories, notes = _read(path, Options(dayfirst, decimal, date_format, column))
        prices = only_history(histories)
    except DataError as error:
        raise _naming(path, error) from error.__cause__
    warn_of([*notes, *Screened(adjust(prices)).findings()])
    return prices


def read_many(
    path: Source,
    *,
    dayfirst: bool | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    column: str | None = None,
) -> Histories:
    """Read many tickers' prices, for `backtest_many`.

    Parameters
    ----------
    path : str, path or open file
        A file with a column of closes for each ticker, a ticker column, yfinance's two header rows or a sheet
        for each ticker; or a folder, where a file of one history is named by its stem.
    dayfirst, decimal, date_format, column
        As for `read_prices`.

    Returns
    -------
    dict
        Each ticker's prices, in the order found. A ticker or file that cannot be read has its `DataError`
        instead, and a `DataWarning` names it; `backtest_many` lists it under `errors`.

    Examples
    --------
    >>> from io import StringIO
    >>> list(read_many(StringIO("Date,SPY,TLT\\n2024-01-30,490.9,95.7\\n2024-01-31,482.9,96.7")))
    ['SPY', 'TLT']
    """
    options = Options(dayfirst, decimal, date_format, column)
    files = _files_in(path)
    found: Histories = {}
    notes = []
    for file in progress(files or [path], "Reading"):
        name = _name(file)
        try:
            histories, file_notes = _read(file, options)
        except DataError as error:
            if not files:
                raise _naming(file, error) from error.__cause__
            histories, file_notes = {"": _naming(file, error)}, []
        notes += [note._replace(message=f"{name.name}: {note.message}") for note in file_notes]
        for ticker, history in histories.items():
            key = name.stem if not ticker or (files and len(histories) == 1) else ticker
            found[f"{key} ({name.name})" if key in found else key] = history
    errors = {ticker: error for ticker, error in found.items() if isinstance(error, DataError)}
    warn_of([*(Finding("not read", f"{ticker} was not read. {error}") for ticker, error in errors.items()), *notes])
    return found


def _files_in(source: Source) -> list[Source]:
    """The price files of a folder, and none for any other source."""
    if not isinstance(source, str | os.PathLike) or not (folder := Path(source).expanduser()).is_dir():
        return []
    files = [file for file in sorted(folder.iterdir()) if file.suffix.lower() in _SUFFIXES and file.name[0] not in ".~"]
    if not files:
        raise DataError(f"{source}: The folder has no {', '.join(_SUFFIXES)} file.")
    return list(files)


def _read(source: Source, options: Options) -> tuple[Histories, list[Finding]]:
    tables = read_tables(source, options.decimal)
    wanted = (options.column or "").casefold()
    found: Histories = {}
    chosen: Histories = {}
    notes: list[Finding] = []
    for sheet, table in tables.items():
        try:
            splitter = Splitter(table.cells, options, table.marks)
            histories, columns = splitter.histories(), splitter.columns.names
            notes += [*table.notes, *splitter.notes]
        except DataError as error:
            if len(tables) == 1:
                raise
            histories, columns = {"": error}, []
        for ticker, history in histories.items():
            name = ticker if len(tables) == 1 else sheet if len(histories) == 1 else f"{sheet} {ticker}"
            found[name] = history
            if wanted in (text.casefold() for text in (sheet, ticker, name, *columns)):
                chosen[name] = history
    if wanted and not chosen:
        raise DataError(f"It has no column, ticker or sheet named {options.column!r} (column, --column).")
    return chosen if wanted else found, notes


def _name(source: Source) -> Path:
    name = source if isinstance(source, str | os.PathLike) else getattr(source, "name", None)
    return Path(name if isinstance(name, str | os.PathLike) else "prices")


def _naming(source: Source, error: DataError) -> DataError:
    return DataError(f"Cannot read {_name(source)}: {error}")
