"""Dealing a population into blocks, and the blocks among threads; and the memory that each thread works in."""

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

from hmmfin.engine.lanes import MANY, PAIRS

Arrays = dict[str, np.ndarray]

_threads = ContextVar("threads", default=numba.config.NUMBA_NUM_THREADS)
_BLOCK_CELLS = 2**16  # rows x states x models: about as much as stays in a core's own cache
_WORTH_A_THREAD = 60_000  # such cells for each thread; below it, waking one costs more than it saves
_BUFFER_CELLS = 2**25  # such cells over all threads; past it, fewer models run at once
_LASTING_CELLS = 2**20  # a larger buffer is freed with its problem
_CACHE_LINE = 8  # doubles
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


def padded(rows: int) -> int:
    """The length of a line that holds so many rows, with room for a kernel to run past the last.

    It is an odd number of cache lines, so that the same row of several lines falls in different parts of the cache.
    """
    return ((rows + MANY) // _CACHE_LINE + 1 | 1) * _CACHE_LINE


def aligned(size: int) -> np.ndarray:
    """At least so many uninitialised doubles. They begin on a cache line, with room for a kernel to run before it."""
    block = np.empty(size + 2 * _CACHE_LINE)
    return block[_CACHE_LINE + -block.ctypes.data // 8 % _CACHE_LINE :]


class _Memory(threading.local):
    """Each thread's blocks of memory by name, which only ever grow."""

    def __init__(self) -> None:
        self._blocks: Arrays = {}

    def take(self, name: str, size: int) -> np.ndarray:
        if len(self._blocks.get(name, ())) < size:
            self._blocks.pop(name, None)  # the old one is freed first
            self._blocks[name] = aligned(size)
        return self._blocks[name]


_lasting = _Memory()  # fresh pages would cost a small problem as much as a pass


class Workspace(threading.local):
    """Named buffers that each thread reuses from pass to pass. They hold until any other workspace is used."""

    def __init__(self) -> None:
        self._buffers: Arrays = {}
        self._own = _Memory()

    def buffer(self, name: str, shape: tuple[int, ...]) -> np.ndarray:
        """An uninitialised, `aligned` array."""
        found = self._buffers.get(name)
        if found is None or found.shape != shape:
            found = self._buffers[name] = _NOTHING
            size = math.prod(shape)
            memory = _lasting if size <= _LASTING_CELLS else self._own
            found = self._buffers[name] = memory.take(name, size)[:size].reshape(shape)
        return found

    def __getitem__(self, name: str) -> np.ndarray:
        return self._buffers[name]


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count(), "hmmfin")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # threads do not survive a fork


def over_blocks(task: Callable[[Arrays], Arrays], tables: Arrays, count: int, cells: int) -> Arrays:
    """Run `task` on blocks of `count` models, which are the first axis of every array. Each has `cells` rows x states.

    Models never mix, so neither the blocks nor the thread count changes a result.
    """
    size = min(PAIRS * max(_BLOCK_CELLS // (PAIRS * cells), 1), max(_BUFFER_CELLS // cells, 1))
    if count <= size:
        return task(tables)

    waiting, done = list(range(0, count, size)), dict[int, Arrays]()

    def work() -> None:
        while True:
            try:
                first = waiting.pop()
            except IndexError:
                return
            done[first] = task({name: table[first : first + size] for name, table in tables.items()})

    most = min(len(waiting), cells * count // _WORTH_A_THREAD, _BUFFER_CELLS // (cells * size))
    others = [_pool().submit(work) for _ in range(min(_threads.get(), most) - 1)]
    try:
        work()
    finally:
        waiting.clear()
        for other in others:
            if not other.cancel():
                other.result()
    return {name: np.concatenate([done[first][name] for first in sorted(done)]) for name in done[0]}
