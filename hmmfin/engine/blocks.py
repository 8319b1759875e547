"""Dealing a population into blocks of lanes, and the blocks among threads."""

import functools
import math
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar

import numba
import numpy as np

from hmmfin.engine.lanes import MANY, WIDTH

Arrays = dict[str, np.ndarray]

_threads = ContextVar("threads", default=numba.config.NUMBA_NUM_THREADS)
_WORTH_A_THREAD = 8_000  # rows x states x blocks for each thread; below it, waking one costs more than it saves
_BUFFER_CELLS = 2**25  # rows x states x lanes over all threads; past it, fewer run at once
_LASTING_CELLS = 2**20  # a larger buffer is freed with its problem
_NOTHING = np.empty(0)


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


class _Memory(threading.local):
    """Each thread's blocks of memory by name, which begin on a cache line and only ever grow."""

    def __init__(self) -> None:
        self._blocks: Arrays = {}

    def take(self, name: str, size: int) -> np.ndarray:
        if len(self._blocks.get(name, ())) < size:
            self._blocks.pop(name, None)  # the old one is freed first
            block = np.empty(size + 8)
            self._blocks[name] = block[-block.__array_interface__["data"][0] // 8 % 8 :]
        return self._blocks[name]


_lasting = _Memory()  # fresh pages would cost a small problem as much as a pass


class Workspace(threading.local):
    """Named buffers that each thread reuses from pass to pass. They hold until any other workspace is used."""

    def __init__(self) -> None:
        self._buffers: Arrays = {}
        self._own = _Memory()

    def buffer(self, name: str, *shape: int) -> np.ndarray:
        """An uninitialised array whose last axis, the lanes, never straddles a cache line.

        It is followed by room for `MANY` more vectors.
        """
        found = self._buffers.get(name)
        if found is None or found.shape != shape:
            found = self._buffers[name] = _NOTHING
            size = math.prod(shape)
            memory = _lasting if size <= _LASTING_CELLS else self._own
            found = self._buffers[name] = memory.take(name, size + MANY * shape[-1])[:size].reshape(shape)
        return found

    def __getitem__(self, name: str) -> np.ndarray:
        return self._buffers[name]


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count(), "hmmfin")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # threads do not survive a fork


def over_blocks(task: Callable[[Arrays], Arrays], tables: Arrays, rows: int, n_states: int) -> Arrays:
    """Run `task` on blocks of models. Outside it the model is an array's first axis; inside it, the last.

    The task may return its thread's buffers, and the results may be views of them. Lanes never mix, so the thread
    count changes no result.
    """
    count, cells = len(next(iter(tables.values()))), rows * n_states
    # Spare lanes cost no time, but on a very long history they would cost much memory.
    width = WIDTH if count > 1 and cells * WIDTH * (WIDTH - count) <= _BUFFER_CELLS else 1
    if count <= width:
        return _run_block(task, tables, 0, count, width)

    waiting, done = list(range(0, count, width)), dict[int, Arrays]()

    def work() -> None:
        while True:
            try:
                first = waiting.pop()
            except IndexError:
                return
            results = _run_block(task, tables, first, min(width, count - first), width)
            done[first] = {name: result.copy() for name, result in results.items()}

    most = min(len(waiting), cells * len(waiting) // _WORTH_A_THREAD, _BUFFER_CELLS // (cells * width))
    others = [_pool().submit(work) for _ in range(min(_threads.get(), most) - 1)]
    try:
        work()
    finally:
        waiting.clear()
        for other in others:
            if not other.cancel():
                other.result()
    return {name: np.concatenate([done[first][name] for first in sorted(done)]) for name in done[0]}


_MODELS_LAST = [(*range(1, ndim), 0) for ndim in range(8)]
_MODELS_FIRST = [(ndim - 1, *range(ndim - 1)) for ndim in range(8)]


def _run_block(task: Callable[[Arrays], Arrays], tables: Arrays, first: int, count: int, width: int) -> Arrays:
    """The task's results for `count` models, as views. The table's last model fills any spare lanes."""
    if width == 1:
        block = {name: table[first, ..., None].copy() for name, table in tables.items()}
        return {name: result[None, ..., 0] for name, result in task(block).items()}
    lanes = np.arange(first, first + width)
    block = {
        name: table.take(lanes, 0, mode="clip").transpose(_MODELS_LAST[table.ndim]).copy()
        for name, table in tables.items()
    }
    return {name: result.transpose(_MODELS_FIRST[result.ndim])[:count] for name, result in task(block).items()}
