"""Spreading tickers over joblib's workers, and outliving a worker's death."""

from collections.abc import Iterator, Mapping
from concurrent.futures import BrokenExecutor
from functools import partial
from typing import Any

from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import get_active_backend

from hmmfin.batch.work import Job, Outcome, attempt


def spread(job: Job, prices: Mapping[Any, Any], options: dict[str, Any], n_jobs: int) -> Iterator[tuple[Any, Outcome]]:
    """Each ticker's outcome as it comes.

    A worker's death takes the whole pool with it. The tickers that were under way are then tried one at a time, so
    that one which kills its worker is found and blamed, and the rest go on.
    """
    waiting, alone = dict(prices), effective_n_jobs(n_jobs) == 1
    # The multiprocessing back end can only answer for all its tasks at once.
    delivery = "generator_unordered" if get_active_backend()[0].supports_return_generator else "list"
    handed_out: list[Any] = []

    def tasks(tickers: list[Any]) -> Iterator[Any]:
        for ticker in tickers:
            handed_out.append(ticker)
            # Given as an argument, prices would be scattered to one Dask worker, and be lost if it died.
            yield delayed(partial(attempt, job, ticker, prices[ticker], options, alone))()

    suspects: list[Any] = []
    while waiting:
        on_trial = bool(suspects)
        tickers = [suspects.pop(0)] if on_trial else list(waiting)
        handed_out.clear()
        try:
            # Batches would hold finished tickers back from the disk, and shared memory would outlive a killed driver.
            pool = Parallel(n_jobs, return_as=delivery, batch_size=1, max_nbytes=None)
            for ticker, outcome in pool(tasks(tickers)):
                del waiting[ticker]
                yield ticker, outcome
        except Exception as error:
            # Dask, which may not be installed, reschedules by itself and gives up with KilledWorker.
            if not isinstance(error, BrokenExecutor) and type(error).__name__ != "KilledWorker":
                raise
            if not on_trial:
                suspects = [ticker for ticker in handed_out or tickers if ticker in waiting]
            else:
                del waiting[tickers[0]]
                yield tickers[0], Outcome(error=f"Its worker died, perhaps for lack of memory. {error}".split("\n")[0])
