"""Which columns of a table hold the dates, the tickers and each ticker's prices."""

import re

import numpy as np
import pandas as pd

from hmmfin.errors import DataError
from hmmfin.prices.bars import FIELDS
from hmmfin.prices.reading.clocks import CLOCK
from hmmfin.prices.reading.dates import UNIX_TIME, as_text, is_date
from hmmfin.prices.reading.numbers import is_number
from hmmfin.prices.reading.vocabulary import role_of

_INITIALS = {"o": "Open", "h": "High", "l": "Low", "c": "Close", "v": "Volume", "t": "Date"}
# A bare number is a date only in a first column, and with the length of one or the form of a month.
_BARE_DATE = re.compile(r"\d{8,}|(18|19|20)\d\d(0[1-9]|1[0-2])")
_WORD = re.compile(r"[^\W\d_]+")
_BRACKETED = re.compile(r"[(\[](.*?)[)\]]")
_COLUMN_OPTION = "Name the column of closes with read_prices(..., column=...) (--column)."

Fields = dict[str, list[int]]  # The positions of the columns that could fill each field, best first.


class ColumnRoles:
    """The roles of a table's columns, from their names and, where those say nothing, from their cells."""

    def __init__(self, table: pd.DataFrame) -> None:
        self.table = table
        self.numeric = [dtype.kind in "fiu" for dtype in table.dtypes]
        levels = [[as_text(name) for name in table.columns.get_level_values(n)] for n in range(table.columns.nlevels)]
        levels.sort(key=lambda names: -sum(role_of(name)[0] in FIELDS and not _is_ticker(name) for name in names))
        self.names = levels[0]
        self.tickers = levels[1] if len(levels) > 1 else [""] * len(self.names)
        lettered = set("ohlc") <= {name.lower() for name in self.names} and len(self.names) < 12
        self.stems = _without_counters(self.names)
        self.roles = [role_of(_INITIALS.get(name.lower(), name) if lettered else name) for name in self.stems]
        for place in filter(self._has_fractions, self.named("Ticker")):
            self.roles[place] = (None, 0)  # Stock beside Bond holds prices, since no code has a fraction.
        closes = self.named("Close")[:2]
        if len(closes) == 2 and self.roles[closes[0]] == self.roles[closes[1]] and not any(self.tickers):
            # Close (SPY) has no better claim than Close (TLT).
            self.tickers = ["".join(_BRACKETED.findall(name)) for name in self.names]

    def sample(self, place: int) -> list[str]:
        """Some filled cells from all over a column."""
        column = self.table.iloc[:: len(self.table) // 20_000 + 1, place].dropna()
        return [text for cell in column.iloc[:: len(column) // 50 + 1] if re.search(r"\w", text := as_text(cell))]

    def named(self, *roles: str) -> list[int]:
        places = [place for place, (role, _) in enumerate(self.roles) if role in roles]
        return sorted(places, key=lambda place: (roles.index(str(self.roles[place][0])), self.roles[place][1]))

    def date(self) -> int | None:
        """The column of dates; of several with such a name, the finest."""
        named = {place: set(filter(is_date, self.sample(place))) for place in self.named("Date", "Time")}
        for place in self.named("Time"):
            if all(text.isdigit() and len(text) < 10 for text in named[place]) and self.named("Date"):
                del named[place]  # These are times of day, such as 103000.
        if any(named.values()):
            head = self.table.head(500)
            return max((place for place in named if named[place]), key=lambda place: head.iloc[:, place].nunique())
        for place in range(min(len(self.names), 12)):
            sample = self.sample(place)
            dated = [t for t in sample if is_date(t) and (not is_number(t) or (place == 0 and _BARE_DATE.fullmatch(t)))]
            if len(dated) > len(sample) / 2 and not (self.roles[place][0] in FIELDS and is_number(dated[0])):
                return place
        return next(iter(self.named("Date")), None)

    def side_by_side(self, date: int | None) -> list[int]:
        """The columns of dates, where each history has its own: `date` (None for the index) and those named like it."""
        name, words = (None, {"date"}) if date is None else (self.names[date], self._own_words(date))
        found = []
        for place in range(len(self.names)):
            own = self._own_words(place)
            if place == date or (self.names[place] == name and self.roles[place][0] == "Date"):
                found.append(place)
            elif (own and own == words) or not (own or self.holds_numbers(place)):
                between = range(place) if date is None else range(min(place, date) + 1, max(place, date))
                if any(map(is_date, self.sample(place))) and any(map(self.holds_numbers, between)):
                    found.append(place)
        return found

    def _own_words(self, place: int) -> set[str]:
        """A name without its counter or ticker: "date" for Date.1, and for TLT Date before TLT Close."""
        name, following, *_ = (*self.names[place : place + 2], "")
        return set(_WORD.findall(name.casefold())) - set(_WORD.findall(following.casefold())) - {"unnamed"}

    def clock(self, date: int) -> int | None:
        """The column of times of day that completes the dates."""
        stamps = filter(is_date, self.sample(date))
        if any(":" in text.removesuffix(" 00:00:00") or UNIX_TIME.fullmatch(text) for text in stamps):
            return None
        for place in [*self.named("Time"), date + 1]:
            if place != date and place < len(self.names) and (sample := self.sample(place)):
                digits_count = self.roles[place][0] == "Time"
                times = [t for t in sample if CLOCK.match(t) or (digits_count and t.isdigit() and len(t) < 10)]
                if len(times) > len(sample) / 2:
                    return place
        return None

    def holds_halves_of_day(self, place: int) -> bool:
        """Under a name such as Symbol, AM and PM are tickers."""
        if place >= len(self.names) or self.roles[place][0] == "Ticker":
            return False
        return {text.lower() for text in self.sample(place)} == {"am", "pm"}

    def holds_numbers(self, place: int) -> bool:
        if self.numeric[place]:
            return True
        sample = [text for text in self.sample(place) if re.search(r"\d", text)]
        return sum(map(is_number, sample)) > len(sample) / 2

    def _has_fractions(self, place: int) -> bool:
        return self.holds_numbers(place) and any(re.search(r"\d[.,]\d", text) for text in self.sample(place))

    def fields(self, taken: set[int], close: str | None, returns: bool) -> dict[str, Fields]:
        """Each ticker's columns, among those not `taken`. A lone history without a name has the ticker ""."""
        free = [place for place in range(len(self.names)) if place not in taken]
        if not any(self.names[place] for place in free):
            return {"": self._unnamed([place for place in free if self.holds_numbers(place)])}
        grouped = self._grouped({place: (self.tickers[place], *self.roles[place]) for place in free})
        chosen = [place for place in free if close and self.names[place].casefold() == close.casefold()]
        if returns and not chosen and (named := self.named("Return")):
            # In a wide table of returns, Index Return is one history and Fund Return another.
            plainly_named = self.roles[named[0]][1] % 1 == 0
            if plainly_named or self._priced(grouped) or any(self.tickers) or self.named("Ticker"):
                chosen = [place for place in named if self.names[place] == self.names[named[0]]]
        wide = self._is_wide(free, returns)
        if chosen:
            # Another column's opens, highs and lows would not fit this one.
            whole = any(self.roles[place][0] in ("Close", "Adj Close") for place in chosen) or not self._priced(grouped)
            rest = grouped if whole and not wide else {}
            return {
                self.tickers[place]: {**rest.get(self.tickers[place], {}), "Adj Close": [], "Close": [place]}
                for place in chosen
            }
        if self._priced(grouped) and not wide:
            return self._priced(grouped)
        return self._by_column_name(free)

    def _by_column_name(self, free: list[int]) -> dict[str, Fields]:
        """Where the columns are named for tickers: as in SPY.Close, or each for the closes that it holds."""
        numeric = [place for place in free if self.names[place] and self.holds_numbers(place)]
        labels = {place for place in self.named("Ticker") if not _is_ticker(self.names[place])}
        counters = [place for place in numeric if re.fullmatch(r"index|Unnamed: \d+", self.names[place])]
        labels |= {place for place in counters if not self._has_fractions(place)}
        numeric = [place for place in numeric if place not in labels]
        affixed = {place: parts for place in numeric if (parts := _field_and_ticker(self.names[place]))}
        # Beside Gold Price and Silver Price, Bitcoin is a history too. Beside whole bars, it is some other field.
        only_closes = all(role == "Close" for _, role, _ in affixed.values())
        enough = len(affixed) == len(numeric) if only_closes else len(affixed) > len(numeric) / 2
        if len(affixed) > 1 and enough and (priced := self._priced(self._grouped(affixed))):
            return priced
        others = self.named(*(name for name in FIELDS if name != "Close"))
        bar_fields = [place for place in numeric if place in others and not _is_ticker(self.names[place])]
        unknown = [place for place in numeric if place not in bar_fields]
        if len(unknown) == 1 and {self.roles[place][0] for place in bar_fields} == {"Volume"}:
            return {self.names[unknown[0]]: {"Close": unknown, "Volume": bar_fields}}
        if not numeric or bar_fields or self._has_range():
            raise DataError(f"No column of closes was found among {self.listed(free)}. {_COLUMN_OPTION}")
        wide: dict[str, Fields] = {}
        for place in numeric:
            wide.setdefault(self.names[place], {"Close": []})["Close"].append(place)
        return wide

    def listed(self, places: list[int]) -> str:
        return ", ".join(repr(self.names[place][:30]) for place in places[:12]) + (", ..." if len(places) > 12 else "")

    def _has_range(self) -> bool:
        return bool(self.named("High") and self.named("Low")) and len(self.names) < 50

    def _may_be_prices(self, place: int) -> bool:
        signed = any(re.search("[-−(%]", text) for text in self.sample(place))
        return bool(self.names[place]) and self.holds_numbers(place) and not signed

    def _is_wide(self, free: list[int], returns: bool) -> bool:
        """NAV, SON and LOW are tickers too, and Value beside Growth is a fund."""
        known = [self.names[place].casefold() for place in free if self.roles[place][0] not in (None, "Return")]
        like_value = self.holds_numbers if returns else self._may_be_prices
        if known == ["value"] and len(free) > 1 and all(map(like_value, free)):
            return True
        closes = self.named("Close", "Adj Close")
        others = [
            place for place in free if self.roles[place][0] in (None, "Low", "Month") and _is_ticker(self.names[place])
        ]
        plain_closes = [place for place in closes if not _is_ticker(self.names[place])]
        labels = [place for place in self.named("Ticker") if place in free]
        labelled = any(not (_is_ticker(self.names[place]) and self.holds_numbers(place)) for place in labels)
        return bool(others) and not (plain_closes or self._has_range() or any(self.tickers) or (labelled and closes))

    def _grouped(self, roles: dict[int, tuple[str, str | None, float]]) -> dict[str, Fields]:
        grouped: dict[str, Fields] = {ticker: {} for ticker, _, _ in roles.values()}
        for place, (ticker, role, _) in sorted(roles.items(), key=lambda item: item[1][2]):
            if role in FIELDS:
                grouped[ticker].setdefault(role, []).append(place)
        return grouped

    @staticmethod
    def _priced(grouped: dict[str, Fields]) -> dict[str, Fields]:
        return {ticker: fields for ticker, fields in grouped.items() if {"Close", "Adj Close"} & set(fields)}

    def _unnamed(self, places: list[int]) -> Fields:
        """Without a header: one column of closes, or bars whose numbers bear out the order open, high, low, close."""
        if len(places) == 1:
            return {"Close": places}
        bars = self.table.iloc[:2000, places[:5]].apply(pd.to_numeric, errors="coerce").dropna().to_numpy(float)
        if len(places) >= 4 and len(bars) > 2 and (names := _bar_fields(bars)):
            return {name: [place] for name, place in zip(names, places)}
        raise DataError("The columns have no names. Add a header row, such as 'Date,Open,High,Low,Close'.")


def _bar_fields(bars: np.ndarray) -> list[str]:
    """The names of four or five columns of numbers, or none unless they are bars. A fifth may be adjusted closes."""
    open_, high, low, close = bars.T[:4]
    enclosed = np.mean((high >= np.maximum(open_, close)) & (low <= np.minimum(open_, close))) > 0.9
    opens_follow_closes = np.abs(open_[1:] - close[:-1]).sum() < np.abs(close[1:] - open_[:-1]).sum()
    if not (enclosed and opens_follow_closes):
        return []
    factor = bars[:, -1] / close
    adjusted = np.abs(np.diff(factor)).mean() < 0.01 * factor.mean()
    return [name for name in FIELDS if adjusted or name != "Adj Close"]


def _without_counters(names: list[str]) -> list[str]:
    """The names as they were before pandas called a second Close "Close.1"."""
    known = {name for name in names if role_of(name)[0]}
    return [stem if (stem := re.sub(r"\.\d+$", "", name)) in known else name for name in names]


def _is_ticker(name: str) -> bool:
    return bool(re.fullmatch(r"[A-Z]{1,4}", name))


def _field_and_ticker(name: str) -> tuple[str, str | None, float] | None:
    """Split names such as AAPL.Close and Adj Close_MSFT, at the longest field."""
    cuts = [(name[: cut.start()], name[cut.end() :]) for cut in re.finditer(r"[._ :-]+", name[:60])]
    pairs = [pair for cut in cuts for pair in (cut, cut[::-1]) if role_of(pair[0])[0] in FIELDS and pair[1]]
    if not pairs:
        return None
    field, ticker = max(pairs, key=lambda pair: len(pair[0]))
    return ticker, *role_of(field)
