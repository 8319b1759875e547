"""Fitting an estimator fold by fold, and asking it only about closes that it could have answered at."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any, Self, TypeVar

from sklearn.base import clone

from hmmfin.errors import DataError, held_warnings
from hmmfin.progress import progress
from hmmfin.refits.portfolio import Portfolio
from hmmfin.refits.schedule import Fold, Schedule
from hmmfin.spelling import spell_date

Reply = TypeVar("Reply")
# From a fitted estimator, the rows known by some close, and the numbers of the last of them, to answer at.
Question = Callable[[Any, Portfolio, range], Reply]


class Refits:
    """Copies of `estimator`, each fitted on one fold's window alone, so any fold can be had without the others.

    Two kinds of estimator depend on an earlier fit. One with `warm_start` is taken through every fold in turn. One
    that is `unsettled` has a choice to make on the first window: fitted there, its `settled()` serves all later ones.
    """

    def __init__(self, estimator: Any, portfolio: Portfolio, schedule: Schedule) -> None:
        self.estimator, self.portfolio = estimator, portfolio
        self.schedule = schedule.renewing(getattr(estimator, "renewal", 0))
        self.folds = self.schedule.folds(len(portfolio))
        self.continues = bool(getattr(estimator, "warm_start", False))
        self._later = None if getattr(estimator, "unsettled", False) else estimator
        self._latest: tuple[int, Any] = -1, None
        self._last: Any = None
        self.is_fixed = False
        self.doubts: list[str] = []  # what the last fold's fit warned of

    @classmethod
    def fixed(cls, fitted: Any, portfolio: Portfolio, doubts: Sequence[str] = ()) -> Self:
        """An estimator that is already fitted, in the place of a fit to all the rows."""
        refits = cls(fitted, portfolio, Schedule(len(portfolio), None, 1))
        refits._last, refits.is_fixed, refits.doubts = fitted, True, list(doubts)
        return refits

    @property
    def last(self) -> Any:
        """The fit that answers at the last close."""
        return self.fitted(len(self.folds) - 1) if self._last is None else self._last

    def fitted(self, number: int) -> Any:
        """The fit of one fold. The last fold's is kept, and the latest asked for."""
        is_last = number == len(self.folds) - 1
        if is_last and self._last is not None:
            return self._last
        kept, estimator = self._latest
        if self.continues:
            if not 0 <= kept <= number:
                kept, estimator = -1, clone(self.estimator, safe=False)
            for fold in self.folds[kept + 1 : number + 1]:
                self._learn(estimator, fold)
        elif kept != number:
            estimator = clone(self._template(number), safe=False)
            self._learn(estimator, self.folds[number])
        self._latest = number, estimator
        if is_last:
            self._last = estimator
        return estimator

    def answers(self, question: Question[Reply], stop: int, most: int | None = None) -> Iterator[Reply]:
        """Ask at every close from the first fold's up to the row `stop`, which is left out."""
        for number in self.under_way([number for number, fold in enumerate(self.folds) if fold.split < stop]):
            yield from self.ask(number, question, range(stop), most)

    def under_way(self, numbers: list[int]) -> Iterator[int]:
        """The folds' numbers, under a progress bar."""
        return progress(numbers, f"Refitting {type(self.estimator).__name__}")

    def ask(self, number: int, question: Question[Reply], rows: range, most: int | None = None) -> list[Reply]:
        """Ask one fold's fit, at those of the `rows` that it answers for, and at no more than `most` at a time."""
        fold, fitted = self.folds[number], self.fitted(number)
        begin, end = max(fold.split, rows.start), min(fold.last + 1, rows.stop)
        # A bad tick is not known to be one at its own close, so that close ends a stretch and is shown as reported.
        after_ticks = [row + 1 for row in self.portfolio.tick_rows if begin <= row < end]
        edges = sorted({*range(begin, end, most or end), *after_ticks, end})
        with held_warnings():
            return [
                question(fitted, self.portfolio.known(fold.first, until - 1), range(start, until))
                for start, until in pairwise(edges)
            ]

    def _template(self, number: int) -> Any:
        if number and self._later is None:
            self._later = self.fitted(0).settled()
        return self._later if number else self.estimator

    def _learn(self, estimator: Any, fold: Fold) -> None:
        training = self.portfolio.known(fold.first, fold.split)
        learn = getattr(estimator, "learn", estimator.fit)
        try:
            with held_warnings() as doubts:  # Each window would only repeat them.
                learn(training.shown_to(estimator))
        except DataError as error:
            if len(self.folds) == 1 and fold.split == len(self.portfolio) - 1:
                raise
            first, last = map(spell_date, training.prices.index[[0, -1]])
            place = f"the training window {first} to {last}, which min_train and window set"
            raise DataError(f"In {place}: {error}") from error
        if fold == self.folds[-1]:
            self.doubts = doubts
