"""From a table in any layout (one history, wide, long, or grouped by ticker) to a frame of prices for each ticker."""

import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import get_args

import numpy as np
import pandas as pd

from hmmfin.errors import DataError
from hmmfin.prices.bars import FIELDS
from hmmfin.prices.calendars import Moment, within
from hmmfin.prices.checks import LEFT_OUT, Finding, listing, on_dates
from hmmfin.prices.reading.columns import ColumnRoles, Fields
from hmmfin.prices.reading.dates import as_text, parse_dates
from hmmfin.prices.reading.numbers import MISSING, parse_numbers, proven_marks
from hmmfin.prices.reading.returns import RETURN_UNITS, Values
from hmmfin.prices.reading.vocabulary import role_of
from hmmfin.spelling import spell_date

Histories = dict[str, pd.DataFrame | DataError]


@dataclass(frozen=True)
class ReadOptions:
    dayfirst: bool | None = None
    decimal: str | None = None
    date_format: str | None = None
    column: str | None = None
    values: Values = "prices"
    encoding: str | None = None
    start: Moment | None = None
    end: Moment | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise DataError(f"decimal (--decimal) must be '.' or ',', not {self.decimal!r}.")
        if self.values not in get_args(Values):
            raise DataError(f"values (--values) must be one of {', '.join(get_args(Values))}, not {self.values!r}.")


class TableReader:
    """Takes one table apart. `notes` gathers a word on every row with a price that is left out."""

    def __init__(self, table: pd.DataFrame, options: ReadOptions, marks: frozenset[str] = frozenset()) -> None:
        if table.empty:
            raise DataError("There are no prices: the table has no rows or no columns.")
        self.table, self.options, self.marks = table, options, marks
        self.columns = ColumnRoles(table)
        self.date_places = self._date_places()
        self.labels = {place for places in self.date_places for place in places}
        self.groups = self.columns.fields(self.labels, options.column, options.values in RETURN_UNITS)
        self.used = sorted({places[0] for fields in self.groups.values() for places in fields.values() if places})
        self.spare = sorted(set(range(table.shape[1])) - self.labels - set(self.used))
        self.notes: list[Finding] = []
        self._dates: dict[int, pd.DatetimeIndex] = {}
        if len(self.labels) == 1 and len(self.groups) == 1:
            self._repeat_merged_dates(*self.labels)

    def histories(self) -> Histories:
        """Each ticker's prices, or the error that its cells raise."""
        date_places, groups = self.date_places, self.groups
        found: Histories = {}
        for ticker, fields in groups.items():
            # Histories that stand side by side each have their dates on the left.
            close = _close_place(fields)
            dates = self._dates_in([date_places[0], *(p for p in date_places if p and p[0] < close)][-1])
            members = self._members(dates) if len(groups) == 1 else None
            for name, rows in (members or {ticker: np.arange(len(dates))}).items():
                try:
                    found[name] = self._history(fields, dates, rows, f"{name}: " if len(members or groups) > 1 else "")
                except DataError as error:
                    found[name] = error
        if len(groups) == 1 and not self.options.column and self.options.values == "prices":
            self._note_unread(*groups.values())
        return found

    def _note_unread(self, fields: Fields) -> None:
        """Name the columns that may be the missing part of a bar: unknown, or garbled, but close to the closes."""
        missing = [name for name in ("Open", "High", "Low") if name not in fields]
        if not missing:
            return
        rows, names, unread = np.flatnonzero(self._has_digits)[:200], self.columns.names, []
        for place in self.spare:
            if self.columns.roles[place][0] is None and (len(missing) < 3 or not names[place].isascii()):
                with suppress(DataError):
                    close = self._numbers(_close_place(fields), rows)
                    if np.count_nonzero(np.abs(self._numbers(place, rows) - close) < 0.2 * close) > len(rows) / 2:
                        unread.append(place)
        if unread:
            message = (
                f"There is no column for {', '.join(missing)}, and the unknown {self.columns.listed(unread)} was left "
                "out. Rename it if it is one; if its name is garbled, give encoding= (--encoding)."
            )
            self.notes.append(Finding("column left out", message, bars=len(self.table)))

    def _date_places(self) -> list[tuple[int, ...]]:
        """For each column of dates, the columns that make it up: none where the index holds them."""
        columns = self.columns
        if isinstance(self.table.index, pd.DatetimeIndex):
            return [(), *map(self._with_clock, columns.side_by_side(None))]
        if (date := columns.date()) is not None:
            return list(map(self._with_clock, columns.side_by_side(date)))
        if all(parts := [columns.named(role) for role in ("Year", "Month", "Day")]):
            return [tuple(places[0] for places in parts)]
        raise DataError(
            f"No dates were found in the index or among the columns {columns.listed(list(range(len(columns.names))))}. "
            "Prices need a DatetimeIndex, or a column named Date."
        )

    def _repeat_merged_dates(self, date: int) -> None:
        """A long table may give each date once for all its tickers, as pandas saves one to a workbook."""
        if not self.spare or not self._column(date)[self._has_digits].head(500).map(as_text).eq("").mean() > 1 / 3:
            return
        stamps = self._column(date).where(lambda cells: cells.map(as_text) != "").ffill()
        if self._telling_apart(stamps, self._has_digits):
            self.table = self.table.copy()
            self.table.isetitem(date, stamps)

    def _telling_apart(self, dates: pd.Series | pd.DatetimeIndex, rows: np.ndarray) -> list[int]:
        """The spare columns of text that, with the dates, give each of these rows a key of its own."""
        texts = [place for place in self.spare[:20] if not self.columns.holds_numbers(place)]
        return [place for place in texts if pd.MultiIndex.from_arrays([dates, self._column(place)])[rows].is_unique]

    def _with_clock(self, date: int) -> tuple[int, ...]:
        clock = self.columns.clock(date)
        if clock is not None and self.columns.holds_halves_of_day(clock + 1):
            raise DataError(f"Column {clock + 2} holds AM and PM apart from the times. Join it to them, as in 1:30 PM.")
        return (date,) if clock is None else (date, clock)

    def _column(self, place: int) -> pd.Series:
        return self.table.iloc[:, place].rename(self.columns.names[place] or f"number {place + 1}")

    @cached_property
    def _has_digits(self) -> np.ndarray:
        """The rows with something like a number among their prices. The rest are titles, footers and holidays."""
        found = np.zeros(len(self.table), dtype=bool)
        for place in sorted(self.used, key=lambda place: not self.columns.numeric[place]):
            if found.all():
                break
            column = self._column(place)[~found]
            numeric = column.dtype.kind in "fiu"
            found[~found] = column.notna() if numeric else [bool(re.search(r"\d", str(cell))) for cell in column]
        return found

    def _dates_in(self, places: tuple[int, ...]) -> pd.DatetimeIndex:
        if not places:
            return self.table.index
        if places[0] not in self._dates:
            rows = self._has_digits
            if not rows.any():
                raise DataError("There are no prices: no row has a number in the column of closes.")
            self._refuse_other_table(places[0])
            day, *rest = (self._column(place)[rows] for place in places)
            if len(rest) == 2:
                day, rest = day.map(as_text) + "-" + rest[0].map(as_text) + "-" + rest[1].map(as_text), []
            dates = parse_dates(day, rest[0] if rest else None, self.options.dayfirst, self.options.date_format)
            self._dates[places[0]] = dates.take(np.where(rows, np.cumsum(rows) - 1, -1), fill_value=pd.NaT)
        return self._dates[places[0]]

    def _refuse_other_table(self, date: int) -> None:
        """A header may recur between the rows, but other names mean other numbers, such as dividends."""
        first, last = np.flatnonzero(self._has_digits)[[0, -1]]
        rows = self._written(first + np.flatnonzero(~self._has_digits[first:last]), self.used)
        headers = rows[[role_of(as_text(cell))[0] == "Date" for cell in self._column(date).iloc[rows]]]
        for row, place in product(headers, self.used):
            name, expected = as_text(self.table.iat[row, place]), self.columns.names[place]
            same_role = role_of(name)[0] is not None and role_of(name)[0] == role_of(expected)[0]
            if name and name.casefold() != expected.casefold() and not same_role:
                raise DataError(
                    f"Row {self.table.index[row]} starts another table, with {name[:30]!r} under {expected[:30]!r}. "
                    "Keep one table in a file or sheet."
                )

    def _members(self, dates: pd.DatetimeIndex) -> dict[str, np.ndarray] | None:
        """Each ticker's rows in a long table: by a column of that name, or by text that tells equal dates apart."""
        dated = np.flatnonzero(dates.notna())
        places = [place for place in self.columns.named("Ticker") if place in self.spare]
        if not places and dates[dated].has_duplicates:
            places = self._telling_apart(dates, dated)
        if not places:
            return None
        if len(places) > 1:  # Where a company has a code but no ticker yet, its rows are not those of the one above.
            places.sort(key=lambda place: self._has_blanks(place, dated))
        codes, cells = pd.factorize(self._column(places[0]).to_numpy(dtype=object))
        # A ticker may be written only where it changes.
        tickers = np.array([as_text(cell).lstrip("'") or None for cell in cells] + [None], dtype=object)[codes]
        tickers = pd.Series(tickers, dtype=object).ffill().bfill().to_numpy()
        rows = dict(sorted(pd.Series(tickers).groupby(tickers).indices.items(), key=lambda item: item[1][0]))
        # A ticker without a single price is kept, for its error. A footer has no digit where the dates are.
        stamps = self.table.iloc[:, min(self.labels)] if self.labels else dates.to_series()
        members = {str(name): own for name, own in rows.items() if re.search(r"\d", str(stamps.iloc[own[:2]].tolist()))}
        members = _one_spelling(members, dates)
        return self._by_other_name(members, self.options.column) if self.options.column else members

    def _has_blanks(self, place: int, rows: np.ndarray) -> bool:
        return not all(map(as_text, self._column(place).iloc[rows].unique()))

    def _by_other_name(self, members: dict[str, np.ndarray], wanted: str) -> dict[str, np.ndarray]:
        """Call a ticker by the name that was asked for, if that is its company's or another of its codes."""
        named = self.table.iloc[:, self.spare].isin([wanted, wanted.upper()]).any(axis=1).to_numpy()
        owners = [name for name, own in members.items() if named[own].any()]
        return {wanted: members[owners[0]]} if len(owners) == 1 and wanted not in members else members

    @cached_property
    def _proven_marks(self) -> set[str]:
        """The decimal marks that the price columns prove, or else the other columns."""
        others = [place for place in range(self.table.shape[1]) if place not in self.labels]
        dated = self.table[next(iter(self._dates.values()), self.table.index).notna()].head(5000)
        for places in (self.used, others):
            if marks := set().union(*(proven_marks(dated.iloc[:, place].unique()) for place in places)):
                return marks
        if len(self.marks) == 1:
            return set(self.marks)
        # Closes such as 141.264 were taken to have a decimal point, so a volume of 1,234 has none.
        numbers = dated.iloc[:, [_close_place(fields) for fields in self.groups.values()]].select_dtypes(float)
        return {"."} if (numbers % 1 > 0).any(axis=None) else set()

    def _numbers(self, place: int, rows: np.ndarray) -> np.ndarray:
        column = self._column(place).iloc[rows]
        return parse_numbers(column, self.options.decimal, set() if column.dtype.kind in "fiu" else self._proven_marks)

    def _field(self, places: list[int], rows: np.ndarray) -> np.ndarray | None:
        """The best of a field's columns that holds anything but zeros, as tick volume does where volume is unknown."""
        best = self._numbers(places[0], rows)
        for place in places[1:]:
            if self.columns.stems[place].casefold() == self.columns.stems[places[0]].casefold():
                if not np.array_equal(best, self._numbers(place, rows), equal_nan=True):
                    raise DataError(f"Two different columns are named {self.columns.stems[place]!r}. Rename one.")
            elif not np.nan_to_num(best).any():
                best = self._numbers(place, rows)
        return None if np.isnan(best).all() else best

    def _history(self, fields: Fields, dates: pd.DatetimeIndex, rows: np.ndarray, prefix: str) -> pd.DataFrame:
        close_place = _close_place(fields)
        if self.options.values == "returns" and any("%" in text for text in self.columns.sample(close_place)):
            name = self.columns.names[close_place]
            raise DataError(f"Column {name!r} has percent signs. Read it with values='percent' (--values).")
        undated = dates.isna()[rows]
        if lost := [row for row in rows[undated] if re.search(r"\d", str(self.table.iat[row, close_place]))]:
            message = f"{prefix}Prices without a date were left out, in {listing(self.table.index[lost])}."
            self.notes.append(Finding(LEFT_OUT, message, bars=len(lost)))
        rows = rows[~undated]
        if self.options.start or self.options.end:
            rows = rows[within(dates[rows], self.options.start, self.options.end)]
        closes = {name: self._field(fields[name], rows) for name in ("Close", "Adj Close") if fields.get(name)}
        values = {name: column for name, column in closes.items() if column is not None}
        if not values:
            raise DataError(f"There are no prices: column {self.columns.names[close_place]!r} has no dated number.")
        priced = ~np.isnan(list(values.values())).all(axis=0)
        if not priced.all():
            self._note_unpriced(fields, dates, rows[~priced], prefix)
        values, rows = {name: column[priced] for name, column in values.items()}, rows[priced]
        for name in ("Open", "High", "Low", "Volume"):
            if name in fields and (column := self._field(fields[name], rows)) is not None:
                values[name] = column
        index = dates if len(rows) == len(dates) else dates[rows]
        return self._ordered(pd.DataFrame({name: values[name] for name in FIELDS if name in values}, index), prefix)

    def _note_unpriced(self, fields: Fields, dates: pd.DatetimeIndex, rows: np.ndarray, prefix: str) -> None:
        places = [places[0] for name, places in fields.items() if places and name != "Volume"]
        written = self._written(rows, places)
        self.notes += on_dates(LEFT_OUT, dates[written], prefix + "Rows without a close were left out: {dates}.")

    def _written(self, rows: np.ndarray, places: list[int]) -> np.ndarray:
        """Those of the rows that have anything in these columns."""
        cells = self.table.iloc[rows, places]
        return rows[(cells.notna() & ~cells.isin(MISSING)).any(axis=1).to_numpy()]

    def _ordered(self, prices: pd.DataFrame, prefix: str) -> pd.DataFrame:
        if (infinite := np.isinf(prices.to_numpy()).any(axis=1)).any():
            raise DataError(f"There is an infinite value on {listing(prices.index[infinite])}. Correct or remove it.")
        if not prices.index.is_monotonic_increasing:
            prices = prices.sort_index(kind="stable")
        if prices.index.is_unique:
            return prices
        repeated = prices.index.duplicated()
        for _, close in prices.filter(like="Close").items():
            if len(clashes := np.flatnonzero(repeated & (close.diff().abs() > 0))):
                first, second = close.iloc[clashes[0] - 1 : clashes[0] + 1]
                dates = close.index[clashes].unique()
                raise DataError(
                    f"There are two different closes for {spell_date(dates[0])}: {first:.10g} and {second:.10g}. "
                    f"Dates that clash: {len(dates):,}, up to {spell_date(dates[-1])}. Remove one of each, tell them "
                    "apart with a Time or Ticker column, or read other dates with start= and end= (--start, --end)."
                )
        message = prefix + "Rows that repeat a date and its close were left out: {dates}."
        self.notes += on_dates(LEFT_OUT, prices.index[repeated], message)
        return prices[~repeated]


def _one_spelling(members: dict[str, np.ndarray], dates: pd.DatetimeIndex) -> dict[str, np.ndarray]:
    """Join ibm to IBM, under the commoner spelling. Names that share a date, as BCpC and BCPC do, are two tickers."""
    spellings: dict[str, list[str]] = {}
    for name in members:
        spellings.setdefault(unicodedata.normalize("NFKC", name).casefold(), []).append(name)
    joined = {}
    for names in spellings.values():
        rows = np.sort(np.concatenate([members[name] for name in names]))
        if len(names) > 1 and dates[rows].dropna().is_unique:
            joined[max(names, key=lambda name: len(members[name]))] = rows
        else:
            joined |= {name: members[name] for name in names}
    return joined


def _close_place(fields: Fields) -> int:
    return (fields.get("Close") or fields["Adj Close"])[0]


def only_history(histories: Histories) -> pd.DataFrame:
    if len(histories) != 1:
        names = ", ".join(map(repr, list(histories)[:8])) + (", ..." if len(histories) > 8 else "")
        raise DataError(
            f"There are {len(histories)} price series ({names}) where one is needed. Choose one (in a file, with "
            "column=... or --column), or run them all with read_many and backtest_many (hmmfin scan)."
        )
    (history,) = histories.values()
    if isinstance(history, DataError):
        raise history
    return history
