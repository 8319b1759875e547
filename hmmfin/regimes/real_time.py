"""Regime calls as they would have been made at each close, by a model refitted on the past alone."""

from functools import cached_property
from typing import Any, Protocol

import pandas as pd

from hmmfin.calls import NO_REGIMES, Call, Calls, Confirmation
from hmmfin.errors import held_warnings, warn
from hmmfin.refits import Portfolio, Refits


class RegimeModel(Protocol):
    """What `backtest` and `status` ask of a model of regimes."""

    @property
    def confirmation(self) -> Confirmation:
        """How sure a change of call must be."""

    @property
    def names(self) -> tuple[str, ...]:
        """Once fitted, all the regimes that it tells apart, from the safest to the most dangerous."""

    def learn(self, prices: Any) -> None:
        """Fit to one window of checked prices: a frame, or a dict of them if it `takes_baskets`."""

    def regimes(self, prices: Any, hindsight: bool = False) -> pd.DataFrame:
        """The probabilities at each close but the first."""

    def calls(self, prices: Any) -> Calls:
        """Those probabilities, with their calls."""


class RealTime:
    """The calls from the close after the first training window. Folds are fitted only as far back as is needed."""

    def __init__(self, refits: Refits) -> None:
        self.refits = refits
        self.first_row = refits.schedule.min_train + 1
        self._stretches: dict[int, list[pd.DataFrame]] = {}

    @property
    def exists(self) -> bool:
        """Whether the history goes on after the first training window."""
        return len(self.refits.portfolio) > self.first_row

    @cached_property
    def model(self) -> RegimeModel:
        """The fit in force at the last close. It is the one whose warnings are passed on."""
        model = self.refits.last
        for doubt in self.refits.doubts:
            warn(doubt)
        return model

    @cached_property
    def calls(self) -> Calls:
        """Every call. Where the history is too short for any in real time, those of the one fit, on its own rows."""
        if not self.exists:
            model = self.model
            with held_warnings():
                return model.calls(self.refits.portfolio.shown_to(model))
        return self._from(0)

    @cached_property
    def recent(self) -> Calls:
        """Enough of the last calls to settle those that the last fit made."""
        if not self.exists or self.refits.continues:
            return self.calls
        for number in range(len(self.refits.folds) - 1, 0, -1):
            calls = self._from(number)
            if calls.settled_at(len(calls.probabilities) - self._n_latest):
                return calls
        return self.calls

    @property
    def standing(self) -> Call:
        """The first call that the last fit made. From it, that fit alone can carry the calls on."""
        return self.recent.at(len(self.recent.probabilities) - self._n_latest)

    @property
    def _n_latest(self) -> int:
        return len(self.refits.portfolio) - max(self.refits.folds[-1].split, self.first_row)

    def _from(self, first: int) -> Calls:
        numbers = range(first, len(self.refits.folds))
        wanted = [number for number in numbers if number not in self._stretches]
        for number in self.refits.under_way(wanted):
            self._stretches[number] = self.refits.ask(number, _last_rows, range(len(self.refits.portfolio)))
        stretches = [stretch for number in numbers for stretch in self._stretches[number]]
        # Some fits may have found no regimes.
        found = {name for stretch in stretches for name in stretch}
        names = [name for name in dict.fromkeys((NO_REGIMES, *self.model.names)) if name in found]
        probabilities = pd.concat(stretches).reindex(columns=pd.Index(names, name="regime")).fillna(0.0)
        first_row = max(self.refits.folds[first].split, self.first_row)
        ticks = sorted({row - first_row for row in self.refits.portfolio.tick_rows if row > first_row})
        probabilities = probabilities.iloc[first_row - len(self.refits.portfolio) :]
        return Calls(probabilities, self.model.confirmation, ticks=tuple(ticks))


def _last_rows(model: RegimeModel, known: Portfolio, rows: range) -> pd.DataFrame:
    return model.regimes(known.shown_to(model)).iloc[-len(rows) :]
