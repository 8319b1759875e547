"""When to refit, and on which rows."""

import math
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Literal, NamedTuple, Self

import pandas as pd

from hmmfin.errors import DataError
from hmmfin.prices import bars_per_year
from hmmfin.spelling import usual_step

BarCount = int | Literal["auto"]

_DAILY = 756, 2520, 63  # three years, ten years and a quarter
_FEWEST_TO_TRAIN, _SHORTEST_WINDOW = 60, 240


class Fold(NamedTuple):
    """Rows of prices, all inclusive: a fit sees `first` to `split`, and answers at the closes `split` to `last`."""

    first: int
    split: int
    last: int


@dataclass(frozen=True)
class Schedule:
    """The returns in the first fit, the most in any fit (None for all), and the bars between fits."""

    min_train: int
    window: int | None
    refit_every: int

    @staticmethod
    def check(min_train: BarCount, window: BarCount | None, refit_every: BarCount) -> None:
        """Refuse a setting that is neither "auto" nor a count of bars."""
        counts = {"min_train": min_train, "window": "auto" if window is None else window, "refit_every": refit_every}
        for name, count in counts.items():
            if count != "auto":
                check_count(name, count, 1)

    @classmethod
    def of(
        cls,
        dates: pd.DatetimeIndex,
        min_train: BarCount = "auto",
        window: BarCount | None = "auto",
        refit_every: BarCount = "auto",
    ) -> Self:
        """The settings given, with the rest to suit the bars' length."""
        cls.check(min_train, window, refit_every)
        usual = _defaults(dates, _DAILY[0] if min_train == "auto" else min_train)
        return cls(
            usual[0] if min_train == "auto" else int(min_train),
            usual[1] if window == "auto" else window and int(window),
            usual[2] if refit_every == "auto" else int(refit_every),
        )

    def renewing(self, share: float) -> Self:
        """Only every so many of these refits: as many as it takes for this share of a full window to be new."""
        if not 0 <= share <= 1:
            raise ValueError(f"renewal is a share of the training window, from 0 to 1; got {share!r}.")
        skipped = math.ceil(round(share * (self.window or _DAILY[1]) / self.refit_every, 9))
        return replace(self, refit_every=self.refit_every * max(skipped, 1))

    def require(self, n_prices: int, n_after: int) -> None:
        """Refuse a history with fewer than `n_after` bars after the first training window."""
        if n_prices < (needed := self.min_train + 1 + n_after):
            raise DataError(
                f"A backtest needs at least {needed} rows of prices, since the first {self.min_train} returns are "
                f"for training; there are {n_prices}. Give it a longer history or a smaller min_train."
            )

    def folds(self, n_prices: int) -> list[Fold]:
        """In order. A history too short for the first has one, which takes all the rows there are."""
        last = n_prices - 1
        return [
            Fold(max(0, split - (self.window or split)), split, min(split + self.refit_every - 1, last))
            for split in range(min(self.min_train, last), n_prices, self.refit_every)
        ]


def check_count(name: str, value: object, least: int) -> None:
    """Refuse a setting that is not a whole number of bars, `least` or more."""
    if not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of bars, {least} or more; got {value!r}.")


def _defaults(dates: pd.DatetimeIndex, n_known: int) -> tuple[int, int, int]:
    """Judged on the first training window's dates alone, so that later rows move no earlier fold."""
    early = dates[: min(n_known, _FEWEST_TO_TRAIN) + 1]
    if len(early) < 2:
        return _DAILY
    days = usual_step(early) / pd.Timedelta(days=1)
    if days > 4:
        yearly = round(365.25 / days)
        return max(3 * yearly, _FEWEST_TO_TRAIN), max(10 * yearly, _SHORTEST_WINDOW), max(yearly // 4, 1)
    if days > 0.75:
        return _DAILY
    # On minutes, a refit every 63 bars would take hours, and a window would not hold one day's pattern twice.
    try:
        weekly = round(bars_per_year(dates[: n_known + 1]) / 52)
    except DataError:  # Some hours of one day do not show when the market shuts.
        weekly = round(7 / days)
    return _DAILY[0], max(_DAILY[1], 2 * weekly), max(_DAILY[2], weekly)
