"""The one check of prices: what looks wrong, in words, and the prices without what no market made."""

from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from hmmfin import errors
from hmmfin.prices.bars import DAY, bar_fields, inconsistent_bars, informative_opens, stray_extremes
from hmmfin.prices.calendars import change_of_bars, gap_spans
from hmmfin.prices.mending import interpolated_rows, true_runs, usual_moves, without_ticks
from hmmfin.spelling import spell_date

LEFT_OUT = "rows left out"
REAL_MOVES = "real_moves"  # The key in a frame's `attrs` for the dates whose jump the user has vouched for.
_LISTED = 3  # Dates that a message spells out.
_STALE_SHARE, _STALE_RUN = 0.05, 10
_SPLIT_SIZED, _SMALL_SPLIT_SIZED = np.log([1.45, 1.2])  # Splits of 3 for 2 and 5 for 4, give or take a day's move.
_SMALLEST_LEAP, _NEVER_USUAL = np.log([1.07, 5])
_TICK_ADVICE = " It counts as a real move, so correct it if it is a bad tick."
_SPLIT_RATIOS = np.array([5 / 4, 4 / 3, 1.5, 2, 2.5, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 25, 30, 40, 50, 100, 1000])


class Finding(NamedTuple):
    kind: str
    message: str
    first: pd.Timestamp = pd.NaT
    last: pd.Timestamp = pd.NaT
    bars: int = 1

    def of_asset(self, name: Hashable) -> "Finding":
        """The same in a basket, where the options that it offers must name the asset too."""
        message = self.message.replace("--split ", f"--split {name}@").replace("(prices,", f"(prices[{name!r}],")
        return self._replace(message=f"{name}: {message}")


def listing(dates: pd.Index) -> str:
    """The first few dates, and how many more there are."""
    more = f" and {len(dates) - _LISTED:,} more up to {spell_date(dates[-1])}" if len(dates) > _LISTED else ""
    return ", ".join(map(spell_date, dates[:_LISTED])) + more


def on_dates(kind: str, dates: pd.Index, message: str) -> Iterator[Finding]:
    """A finding about these dates, if there are any. They take the place of {dates} in the message."""
    if len(dates):
        yield Finding(kind, message.replace("{dates}", listing(dates)), dates.min(), dates.max(), len(dates))


def sentences(findings: Iterable[Finding]) -> list[str]:
    """The first few messages of each kind, and how many more there are."""
    by_kind: dict[str, list[str]] = {}
    for finding in findings:
        by_kind.setdefault(finding.kind, []).append(finding.message)
    lines = []
    for messages in by_kind.values():
        lines += messages[:_LISTED]
        if len(messages) > _LISTED:
            lines.append(f"There are {len(messages) - _LISTED:,} more like these.")
    return lines


def worth_a_warning(findings: Iterable[Finding]) -> list[Finding]:
    """Copied opens are usual in index data and leave returns as they are, so they are for the report alone."""
    return [finding for finding in findings if finding.kind != "copied opens"]


def warn_of(findings: Iterable[Finding]) -> None:
    """Raise one DataWarning for all findings that are news."""
    if lines := sentences(one for one in worth_a_warning(findings) if not errors.is_repeat(one.message)):
        errors.warn(" ".join(lines))


class Screened:
    """Adjusted, ascending prices, parted into what is used and what is not.

    Attributes
    ----------
    usable : DataFrame
        The rows with a positive close that is not interpolated, with bad ticks mended.
    ticks : DataFrame
        The bad ticks, as they were.
    """

    def __init__(self, prices: pd.DataFrame) -> None:
        self._given = prices
        priced = _rows(prices, prices["Close"].to_numpy() > 0)
        interpolated = interpolated_rows(priced)
        self._interpolated = priced.index[interpolated]
        traded = _rows(priced, ~interpolated)
        self.usable, self._is_tick = without_ticks(traded)
        self.ticks = traded[self._is_tick]

    def findings(self) -> list[Finding]:
        """Everything doubtful."""
        usable = self.usable
        found = [*self._unused_closes(), *self._bad_ticks(), *_leaps(usable), *_stale_closes(usable, self._is_tick)]
        return [*found, *(mixed_bars(usable.index) or _gaps(usable)), *_bad_bars(usable)]

    def _unused_closes(self) -> Iterator[Finding]:
        dates, close = self._given.index, self._given["Close"].to_numpy()
        message = "The close is zero or negative on {dates}: it has no log return."
        yield from on_dates("not positive", dates[close <= 0], message)
        message = "Rows without the close that the others have were left out: {dates}."
        yield from on_dates(LEFT_OUT, dates[np.isnan(close)], message)
        message = "Closes lie on a straight line, like an interpolated gap, and are left out: {dates}."
        yield from on_dates("interpolated", self._interpolated, message)

    def _bad_ticks(self) -> Iterator[Finding]:
        for first, stop in true_runs(self._is_tick, 1):
            dates = self.usable.index[first:stop]
            move = _spell_move(self.usable["Close"].iloc[first], self.ticks.loc[dates[0], "Close"])
            sign = "and straight back" if stop < len(self.usable) else "but its own high and low do not"
            message = f"On {{dates}} the close goes {move} {sign}, like a bad tick."
            yield from on_dates("suspect move", dates, f"{message} The close before it is used in its place.")


def _rows(prices: pd.DataFrame, kept: np.ndarray) -> pd.DataFrame:
    return prices if kept.all() else prices[kept]


def _spell_move(before: float, after: float) -> str:
    return f"from {before:.6g} to {after:.6g} ({after / before - 1:+z.0%})"


def _leaps(prices: pd.DataFrame) -> Iterator[Finding]:
    """Closes that may be bad ticks or missed splits, but may as well be real, and so are left as they are."""
    _, high, low, close = bar_fields(prices)
    moves = np.diff(np.log(close), prepend=np.nan, append=np.nan)
    rows, spans, way_back = np.flatnonzero(np.abs(moves) > _SMALLEST_LEAP), gap_spans(prices.index), None
    for row, usual in zip(rows, usual_moves(close, rows)):
        if (size := abs(moves[row])) <= min(4 * usual, _NEVER_USUAL):
            continue
        date = prices.index[row]
        halfway = np.sqrt(close[row - 1] * close[row])
        disowned = high[row] < halfway < close[row] or close[row] < halfway < low[row]
        comes_back = size > 4 * usual + 2 * abs(moves[row] + moves[row + 1])
        # A split falls between two bars, so a move that a bar traded through is none.
        traded = low[row] <= min(halfway, close[row]) and high[row] >= max(halfway, close[row])
        # News often moves a price as far as a small split does, but then the bar is wide.
        ratio, quiet = _split_ratio(size, usual), 0 < high[row] - low[row] < 4 * usual * close[row]
        split_sized = size > _SPLIT_SIZED or (size > _SMALL_SPLIT_SIZED and ratio and quiet)
        as_one_bar = size / np.sqrt(spans[row])  # Prices wander on through a gap.
        if row == way_back:
            continue
        if disowned or comes_back:
            way_back = row + 1 if comes_back else None
            doubt = (", but its own high and low do not." if disowned else " and straight back.") + _TICK_ADVICE
        elif not traded and split_sized and as_one_bar > min(8 * usual, _NEVER_USUAL):
            doubt = _split_advice(spell_date(date), moves[row], ratio)
        elif not traded and row == len(close) - 1 and as_one_bar > 6 * usual:
            doubt = ", and no later bar confirms it yet." + _TICK_ADVICE
        else:
            continue
        if spell_date(date) not in prices.attrs.get(REAL_MOVES, ()):
            message = f"On {spell_date(date)} the close goes {_spell_move(close[row - 1], close[row])}{doubt}"
            yield Finding("suspect move", message, date, date)


def _split_ratio(size: float, usual: float) -> float | None:
    """The usual ratio of splits that explains a log move of this size, if one does."""
    misses = np.abs(np.log(_SPLIT_RATIOS) - size)
    # The day's own move blurs the ratio, but real crashes are too common near 3-for-2 to allow much for it.
    return _SPLIT_RATIOS[misses.argmin()] if misses.min() < min(max(3 * usual, 0.05), size / 10) else None


def _split_advice(date: str, move: float, split_ratio: float | None) -> str:
    """A ratio is named only if splits have it, since any other would just erase the move."""
    option = f"--split {date.replace(' ', 'T')}"
    likeness, example = "No usual split has this size", ""
    if split_ratio:
        likeness, example = "A missed split would look the same", f": {option}={split_ratio ** -np.sign(move):.6g}"
    return (
        f". It counts as a real move, which adjust_splits(prices, {{{date!r}: 1}}) or {option}=1 confirms. {likeness}. "
        f"Only if the record shows a split or a change of units, give its ratio in place of 1{example}."
    )


def _stale_closes(prices: pd.DataFrame, mended: np.ndarray) -> Iterator[Finding]:
    unchanged = (np.diff(prices["Close"].to_numpy(), prepend=np.nan) == 0) & ~mended
    if len(unchanged) > _STALE_RUN and unchanged[-_STALE_RUN:].all():
        start = true_runs(unchanged, _STALE_RUN)[-1, 0]
        message = f"The close has not changed since {spell_date(prices.index[start - 1])}, as if trading were halted."
        yield Finding("halted", message, prices.index[start], prices.index[-1], len(unchanged) - start)
        unchanged[start:] = False
    count = int(unchanged.sum())
    if count < _STALE_RUN:
        return
    share = count / (len(prices) - 1)
    if share < _STALE_SHARE:
        for start, stop in true_runs(unchanged, _STALE_RUN):
            first, last = prices.index[start], prices.index[stop - 1]
            message = f"The close is unchanged for {stop - start} bars, from {spell_date(first)} to {spell_date(last)}."
            yield Finding("stale prices", message, first, last, stop - start)
    else:
        message = f"{share:.0%} of closes are unchanged from the bar before ({{dates}}): stale or coarse prices."
        yield from on_dates("stale prices", prices.index[unchanged], message)


def mixed_bars(dates: pd.DatetimeIndex) -> list[Finding]:
    """A finding if the bars change their length."""
    if (change := change_of_bars(dates)) is None:
        return []
    date, lengths = change
    message = (
        f"The bars change {lengths} apart at {spell_date(date)}, and no model or yearly figure suits both. Keep the "
        "dates on one side, with start= or end= (--start, --end), or resample all of them to the longer bar."
    )
    return [Finding("mixed bars", message, date, date)]


def _gaps(prices: pd.DataFrame) -> Iterator[Finding]:
    dates, close = prices.index, prices["Close"].to_numpy()
    for row in np.flatnonzero(gap_spans(dates) > 1):
        first, last = dates[row - 1], dates[row]
        span = f"{round((last - first) / DAY)} days from {spell_date(first)} to {spell_date(last)}"
        move = _spell_move(close[row - 1], close[row])
        yield Finding("gap", f"There is a gap of {span}; one return spans it, {move}.", first, last)


def _bad_bars(prices: pd.DataFrame) -> Iterator[Finding]:
    open_, high, low, _ = fields = bar_fields(prices)
    dates, inconsistent = prices.index, inconsistent_bars(fields)
    message = "Open, high, low and close are inconsistent on {dates}; only the close is used there."
    yield from on_dates("inconsistent bars", dates[inconsistent], message)
    message = "The high or low is far from all other prices on {dates}, like a typing error; the close is used there."
    yield from on_dates("stray high or low", dates[stray_extremes(fields) & ~inconsistent], message)
    if (flat := high == low).sum() >= 5:  # An odd bar with a single trade is no fault.
        message = "Bars are flat (high equals low) on {dates}; closes are used there."
        yield from on_dates("flat bars", dates[flat], message)
    if (copied := ~(informative_opens(prices).to_numpy() | np.isnan(open_) | inconsistent)).sum() >= 20:
        message = "The open mostly repeats a close on {dates}; overnight gaps are unknown there."
        yield from on_dates("copied opens", dates[copied], message)
