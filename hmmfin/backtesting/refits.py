"""The one refit loop: everything is fitted on a window that ends before the bars it is judged on."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple, TypeVar

import pandas as pd
from sklearn.base import clone

from hmmfin.errors import DataError, held_warnings
from hmmfin.forecasting import Forecaster
from hmmfin.progress import progress

Result = TypeVar("Result")


class Fold(NamedTuple):
    """Rows of prices: a fit sees `first` to `split`, and is judged on those after it up to `last`, all inclusive."""

    first: int
    split: int
    last: int


def check_count(name: str, value: Any, least: int) -> None:
    """Refuse a setting that is not a whole number of bars, `least` or more."""
    if not isinstance(value, Integral) or value < least:
        raise ValueError(f"{name} must be a whole number of bars, {least} or more; got {value!r}.")


@dataclass(frozen=True)
class Schedule:
    """When to refit, and on how many returns. A `window` of None keeps them all."""

    min_train: int
    window: int | None
    refit_every: int

    def __post_init__(self) -> None:
        check_count("min_train", self.min_train, 1)
        check_count("refit_every", self.refit_every, 1)
        if self.window is not None:
            check_count("window", self.window, 1)

    def require(self, n_prices: int, n_after: int) -> None:
        """Refuse a history with fewer than `n_after` bars after the first training window."""
        if n_prices < (needed := self.min_train + 1 + n_after):
            raise DataError(
                f"A backtest needs at least {needed} rows of prices, since the first {self.min_train} returns are "
                f"for training; there are {n_prices}. Give it a longer history or a smaller min_train."
            )

    def folds(self, n_prices: int) -> list[Fold]:
        return [
            Fold(max(0, split - (self.window or split)), split, min(split + self.refit_every, n_prices - 1))
            for split in range(self.min_train, n_prices - 1, self.refit_every)
        ]


def refit(
    estimator: Any, prices: pd.DataFrame, schedule: Schedule, use: Callable[[Any, Fold], Result]
) -> tuple[list[Result], Any]:
    """Fit a copy of `estimator` for each fold and `use` it; return the results and the copy as last fitted."""
    estimator = clone(estimator, safe=False)
    if hasattr(estimator, "warm_start"):
        estimator.warm_start = True
    learn, results = estimator.learn if isinstance(estimator, Forecaster) else estimator.fit, []
    with held_warnings():
        # The caller has checked these prices once; each window would only repeat the findings.
        for fold in progress(schedule.folds(len(prices)), f"Refitting {type(estimator).__name__}"):
            training = prices.iloc[fold.first : fold.split + 1]
            try:
                learn(training)
            except DataError as error:
                span = f"{training.index[0]:%Y-%m-%d} to {training.index[-1]:%Y-%m-%d}"
                raise DataError(f"In the training window {span}: {error}") from error
            results.append(use(estimator, fold))
    return results, estimator
