"""Fitting the slowest baselines in a second process, while the first gets on with the rest of a report."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any

import pandas as pd
from joblib import Parallel, cpu_count, delayed

from hmmfin.backtesting import BacktestResult, walk_forward
from hmmfin.errors import DataWarning
from hmmfin.forecasting import BASELINES

_ELSEWHERE = ("gjr_garch", "no_regimes")  # about half of a report's work
_WORTH_A_PROCESS = 2500  # rows


@contextmanager
def baselines_under_way(prices: pd.DataFrame, options: dict[str, Any]) -> Iterator[Callable[[BacktestResult], None]]:
    """Yield a function that gives the result of `backtest(prices, **options)` its baselines."""
    schedule: dict[str, Any] = {
        name: options[name] for name in ("min_train", "window", "refit_every") if name in options
    }
    if len(prices) < _WORTH_A_PROCESS or cpu_count() < 2:
        yield lambda result: None  # It fits them itself when they are first read.
        return

    def deliver(result: BacktestResult) -> None:
        _ = result.forecasts
        found = _fit(prices, [name for name in BASELINES if name not in _ELSEWHERE], schedule)
        for theirs in pending:
            found |= theirs
        result.baselines = {name: found[name] for name in BASELINES}

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="joblib")  # After an error here, it complains of unread results.
        pool = Parallel(2, return_as="generator", max_nbytes=None)
        with closing(pool([delayed(_fit)(prices, _ELSEWHERE, schedule)])) as pending:
            yield deliver


def _fit(prices: pd.DataFrame, names: Any, schedule: dict[str, Any]) -> dict[str, pd.DataFrame]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)
        return {name: walk_forward(prices, BASELINES[name](), **schedule) for name in names}
