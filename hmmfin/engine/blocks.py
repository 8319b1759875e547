"""Dealing a population into blocks, and the blocks among threads."""

import functools
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar

import numba
import numpy as np

from hmmfin.engine.script import Arrays, Script

_threads = ContextVar("threads", default=numba.config.NUMBA_NUM_THREADS)
_BLOCK_CELLS = 2**16  # rows x states x models: about as much as stays in a core's own cache
_WORTH_A_THREAD = 60_000  # such cells for each thread; below it, waking one costs more than it saves
_BUFFER_CELLS = 2**25  # such cells over all threads; past it, fewer models run at once


@contextmanager
def threads(count: int) -> Iterator[None]:
    """Use at most `count` threads inside the block. The default is NUMBA_NUM_THREADS, or every core.

    Examples
    --------
    >>> import hmmfin as hf
    >>> with threads(1):
    ...     model = hf.RegimeHMM(2).fit(hf.log_returns(hf.sample_prices()))
    """
    token = _threads.set(count)
    try:
        yield
    finally:
        _threads.reset(token)


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count(), "hmmfin")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # threads do not survive a fork


def over_blocks(
    task: Callable[[Arrays, Script], Arrays], tables: Arrays, cells: int, width: int, script: Script
) -> Arrays:
    """Run `task` on blocks of the models, which are the first axis of every array. Each has `cells` rows x states.

    Models never mix, so neither the blocks nor the thread count changes a result.
    """
    count = len(next(iter(tables.values())))
    size = max(_BLOCK_CELLS // (cells * width // 2), 1) * width // 2  # whole vectors of `width` lanes
    if count <= size:
        return task(tables, script)

    firsts, done = range(0, count, size), dict[int, Arrays]()
    most = min(len(firsts), cells * count // _WORTH_A_THREAD, _BUFFER_CELLS // (cells * size))
    scripts = [Script(worker) for worker in range(max(min(_threads.get(), most), 1))]

    def run(number: int) -> None:
        block = {name: table[firsts[number] : firsts[number] + size] for name, table in tables.items()}
        done[number] = task(block, scripts[number % len(scripts)])

    _in_parallel([functools.partial(run, number) for number in range(len(firsts))], len(scripts))
    script.later(_in_parallel, [one.again for one in scripts], len(scripts))
    return {name: script.keep(np.concatenate, [done[k][name] for k in sorted(done)]) for name in done[0]}


def _in_parallel(jobs: list[Callable[[], None]], n_workers: int) -> None:
    """Deal the jobs out in turn. The first worker is this thread."""
    shares = [jobs[worker::n_workers] for worker in range(n_workers)]

    def work(share: list[Callable[[], None]]) -> None:
        for job in share:
            job()

    others = [_pool().submit(work, share) for share in shares[1:]]
    try:
        work(shares[0])
        for other in others:
            other.result()
    finally:  # after an interrupt, the others stop at the end of their present job
        for share in shares:
            share.clear()
        if others:
            wait(others)
