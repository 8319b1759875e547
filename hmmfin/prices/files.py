"""Price histories from users' files."""

import os
import re
from pathlib import Path

import pandas as pd

from hmmfin.errors import DataError
from hmmfin.prices.boundary import adjust
from hmmfin.prices.calendars import Moment
from hmmfin.prices.checks import Finding, Screened, warn_of
from hmmfin.prices.reading.cells import ENCODING_OPTION, Source, read_tables
from hmmfin.prices.reading.header import Table
from hmmfin.prices.reading.histories import Histories, ReadOptions, TableReader, only_history
from hmmfin.prices.reading.returns import NOT_PRICES, RETURN_UNITS, Values, compounded, looks_like_returns
from hmmfin.prices.reading.vocabulary import role_of
from hmmfin.prices.splits import Splits, adjust_splits
from hmmfin.progress import progress

# Workbooks that cannot be read are among them, so that they are named and not passed over.
_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
# A wrong code page gives runs of accents, or Chinese characters.
_GARBLED = re.compile(r"[^\x00-\x7f]{3}|[\u2e80-\U0010ffff]")


def read_prices(
    path: Source,
    *,
    dayfirst: bool | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    column: str | None = None,
    values: Values = "prices",
    encoding: str | None = None,
    start: Moment | None = None,
    end: Moment | None = None,
    splits: Splits | None = None,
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
    values : {"prices", "returns", "percent", "levels"}
        What the numbers are. Simple returns, as decimals or in percent, come back as a `Close` that grows by them
        from 100 before the first row. Levels, such as rates or spreads, come back as they are, with no check.
    encoding : str, optional
        The file's code page, such as "shift_jis". UTF-8, UTF-16, Windows-1252 and GB18030 need none.
    start, end : str or date, optional
        The first and last dates to read, both included, such as "2002" or "2002-06-28". Faults in the prices of
        other dates do not matter.
    splits : dict, optional
        Ratios by date, as for `adjust_splits`.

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
    options = ReadOptions(dayfirst, decimal, date_format, column, values, encoding, start, end)
    try:
        histories, notes = _read(path, options)
        prices = only_history(histories)
    except DataError as error:
        raise _naming(path, error) from error.__cause__
    prices = prices if splits is None else adjust_splits(prices, splits)
    warn_of(notes if values == "levels" else [*notes, *Screened(adjust(prices)).findings()])
    return prices


def read_many(
    path: Source,
    *,
    dayfirst: bool | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    column: str | None = None,
    values: Values = "prices",
    encoding: str | None = None,
    start: Moment | None = None,
    end: Moment | None = None,
) -> Histories:
    """Read many tickers' prices, for a basket or for `backtest_many`.

    Parameters
    ----------
    path : str, path or open file
        A file with a column of closes for each ticker, a ticker column, yfinance's two header rows or a sheet
        for each ticker; or a folder, where a file of one history is named by its stem.
    dayfirst, decimal, date_format, column, values, encoding, start, end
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
    options = ReadOptions(dayfirst, decimal, date_format, column, values, encoding, start, end)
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
        raise DataError(f"{source}: The folder has no .csv, .tsv, .txt or .xlsx file.")
    return list(files)


def _read(source: Source, options: ReadOptions) -> tuple[Histories, list[Finding]]:
    tables, guessed = read_tables(source, options.decimal, options.encoding, options.values == "percent")
    # One known name in a code page that was guessed, such as 日期, shows that the guess is right.
    names = [name for table in tables.values() for name in table.cells.columns.get_level_values(0)]
    doubtful = guessed and not any(role_of(name)[0] for name in names if not name.isascii())
    try:
        histories, notes = _chosen(tables, options)
    except DataError as error:
        if doubtful and _GARBLED.search("".join(names)):
            raise DataError(f"{error} If the names are garbled: {ENCODING_OPTION}") from None
        raise
    if doubtful and any(map(_GARBLED.search, histories)):
        if len(histories) > 1:
            raise DataError(f"It is not UTF-8, and its names cannot be made out. {ENCODING_OPTION}")
        histories = {"": histories.popitem()[1]}
    return _as_values(histories, options.values), notes


def _as_values(histories: Histories, values: Values) -> Histories:
    read = {ticker: history for ticker, history in histories.items() if isinstance(history, pd.DataFrame)}
    if values == "prices":
        refused = {ticker: DataError(NOT_PRICES) for ticker, history in read.items() if looks_like_returns(history)}
        if len(refused) > len(read) / 2:  # A riskless rate among them is a return too.
            raise DataError(NOT_PRICES)
        return histories | refused
    for ticker, history in read.items() if values in RETURN_UNITS else ():
        try:
            histories[ticker] = compounded(history, values)
        except DataError as error:
            histories[ticker] = error
    return histories


def _chosen(tables: dict[str, Table], options: ReadOptions) -> tuple[Histories, list[Finding]]:
    """The histories of every table, or those that `column` names."""
    wanted = (options.column or "").casefold()
    found: Histories = {}
    chosen: Histories = {}
    notes: list[Finding] = []
    for sheet, table in tables.items():
        try:
            reader = TableReader(table.cells, options, table.marks)
            histories, columns = reader.histories(), reader.columns.names
            notes += [*table.notes, *reader.notes]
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
