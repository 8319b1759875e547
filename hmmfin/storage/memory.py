"""What a model remembers of the series that it was fitted on, so that it can tell when it is given another."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from hmmfin.errors import DataError, warn
from hmmfin.spelling import spell_date, spell_length
from hmmfin.storage.fields import numbers, require

_SECOND, _DAY = pd.Timedelta(seconds=1), 86_400.0
_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
_RECENT = 256  # rows that the bar's length and the stretches are taken from
_FEWEST_STEPS = 5  # that show a bar's length in spite of weekends
_OTHER_BARS = 2.5  # times longer or shorter
_LONGEST_CLOSURE = 9 * _DAY  # longer gaps in the training rows were faults, and excuse no later one
_STRETCHES, _SHORTEST_STRETCH = 5, 10
_OTHER_SIZE = 0.05  # vendors' rounding and dividends move a stretch's size by less


@dataclass(frozen=True)
class SeriesMemory:
    """The length of a series' bars, and a digest of its last rows. Of undated rows it knows and checks nothing.

    Examples
    --------
    >>> days = pd.bdate_range("2020-01-01", periods=300)
    >>> SeriesMemory.of(days, np.zeros(300)).check(days[::21])
    Traceback (most recent call last):
    hmmfin.errors.DataError: The model was fitted on bars of 1 day, but these are 1 month apart. ...
    """

    bar: float | None = None  # in seconds; None unless the rows were dated and evenly spaced
    closure: float | None = None  # the longest time between two rows, in seconds
    stretches: tuple[tuple[float, float, float], ...] = ()  # first time, last time and the values' mean absolute size
    saved: bool = False  # only a model from a file doubts the series: a fresh one is put to others on purpose

    @classmethod
    def of(cls, index: pd.Index | None, values: np.ndarray | None = None) -> Self:
        """From the rows' labels and one column that later revisions leave alone: returns, not adjusted prices."""
        if not isinstance(index, pd.DatetimeIndex) or len(index) <= _FEWEST_STEPS:
            return cls()
        times = _seconds(index)
        every_step = np.diff(times)
        steps = every_step[-_RECENT:]
        bar, closure = _usual(steps), float(every_step.max())
        if 2 * np.count_nonzero(np.abs(steps - bar) < 0.25 * bar) <= len(steps):
            return cls()
        times = times[-_RECENT:]
        length = len(times) // _STRETCHES
        if values is None or length < _SHORTEST_STRETCH:
            return cls(bar, closure)
        spans = times[-length * _STRETCHES :].reshape(_STRETCHES, length)
        sizes = np.abs(np.nan_to_num(values[-spans.size :])).reshape(spans.shape).mean(1)
        return cls(bar, closure, tuple(zip(spans[:, 0].tolist(), spans[:, -1].tolist(), sizes.tolist())))

    def check(self, index: pd.Index | None, values: np.ndarray | None = None) -> None:
        """Refuse bars of another length. If the model is from a file, warn of other values on its own dates."""
        if self.bar is None or not isinstance(index, pd.DatetimeIndex) or len(index) <= _FEWEST_STEPS:
            return
        times = _seconds(index, _RECENT)
        bar = _usual(times[1:] - times[:-1])
        if not self.bar / _OTHER_BARS < bar < self.bar * _OTHER_BARS:
            raise self._other_bars(bar)
        if self.saved and values is not None and not self.matches(index, values):
            last = spell_date(pd.Timestamp(self.stretches[-1][1], unit="s"))
            warn(
                f"The saved model was fitted on another series: up to {last} its values were not these. Load this "
                "series' own model, or fit a new one."
            )

    def check_step(self, previous: Hashable, date: Hashable) -> None:
        """Between two updates: refuse a step much shorter than a bar, and warn of one longer than any closure."""
        if self.bar is None or not isinstance(previous, pd.Timestamp) or not isinstance(date, pd.Timestamp):
            return
        step = (date - previous).total_seconds()
        # An intraday session may end in a stub; a day's bar is one bar, whatever hour it is stamped at.
        daily = self.bar >= _DAY
        if step < self.bar / (_OTHER_BARS if daily else 5) or (daily and date.date() == previous.date()):
            raise self._other_bars(step)
        if step > 1.5 * max(self.bar, min(self.closure or 0, _LONGEST_CLOSURE)):
            gap = f"{spell_length(date - previous)} from {spell_date(previous)} to {spell_date(date)}"
            warn(
                f"There is a gap of {gap}, which was taken for one bar of {spell_length(self.bar * _SECOND)}. "
                "If bars were missed, start again and pass them all."
            )

    def to_dict(self) -> dict[str, Any]:
        """As JSON's types."""
        return {"bar": self.bar, "closure": self.closure, "stretches": [list(one) for one in self.stretches]}

    @classmethod
    def from_dict(cls, entry: dict[str, Any] | None) -> Self:
        """The inverse of `to_dict`. None, from a file that has no such entry, remembers nothing."""
        if entry is None or entry["bar"] is None:
            return cls()
        bar, closure = numbers([entry["bar"], entry["closure"]], "bar and closure", (2,), 1e-9, 1e12).tolist()
        stretches = [tuple(numbers(one, "stretches", (3,)).tolist()) for one in entry["stretches"]]
        require(all(abs(last) < 9e9 for _, last, _ in stretches), "stretches must end at dates")
        return cls(bar, closure, tuple(stretches), saved=True)

    def matches(self, index: pd.Index, values: np.ndarray) -> bool:
        """False if most of the remembered stretches that these rows cover have another size."""
        if self.bar is None or not isinstance(index, pd.DatetimeIndex):
            return True
        times, verdicts = _seconds(index), []
        slack = min(self.bar, _DAY)  # a daily bar may be stamped at any hour of its day
        for first, last, size in self.stretches:
            inside = (times >= first - first % slack) & (times < last - last % slack + slack)
            if times[0] < first + slack and times[-1] > last - slack and inside.any():
                found = np.abs(np.nan_to_num(values[inside])).mean()
                verdicts.append(abs(found - size) > _OTHER_SIZE * size)
        return 2 * sum(verdicts) <= len(verdicts)

    def _other_bars(self, seconds: float) -> DataError:
        fitted, given = spell_length(self.bar * _SECOND), spell_length(seconds * _SECOND)
        return DataError(
            f"The model was fitted on bars of {fitted}, but these are {given} apart. Resample them, or fit a new model."
        )


def _seconds(index: pd.DatetimeIndex, last: int = 0) -> np.ndarray:
    """Since 1970, on the dates' own clock: of all of them, or of the `last` few."""
    times = index[-last:].tz_localize(None).values if index.tz else index.values[-last:]  # to_numpy is far slower
    return times.view(np.int64) / _PER_SECOND[index.unit]


def _usual(steps: np.ndarray) -> float:
    """The lower tercile, since with two bars a session every other step is a night."""
    return float(np.sort(steps)[len(steps) // 3])
