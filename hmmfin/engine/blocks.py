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

from hmmfin.engine.lanes import WIDTH

Arrays = dict[str, np.ndarray]

_threads = ContextVar("threads", default=numba.config.NUMBA_NUM_THREADS)
_WORTH_A_THREAD = 8_000  # rows x states x blocks for each thread; below it, waking one costs more than it saves
_BUFFER_CELLS = 2**25  # rows x states x lanes over all threads; past it, fewer run at once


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


def aligned(*shape: int) -> np.ndarray:
    """An empty array whose last axis, the lanes, never straddles a cache line."""
    if shape[-1] == 1:
        return np.empty(shape)
    size = math.prod(shape)
    block = np.empty(size + 8)
    offset = -block.ctypes.data // 8 % 8
    return block[offset : offset + size].reshape(shape)


class Workspace(threading.local):
    """Named buffers that each thread reuses from pass to pass."""

    def __init__(self) -> None:
        self._buffers: Arrays = {}

    def buffer(self, name: str, *shape: int) -> np.ndarray:
        if name not in self._buffers or self._buffers[name].shape != shape:
            self._buffers.pop(name, None)
            self._buffers[name] = aligned(*shape)
        return self._buffers[name]

    def __getitem__(self, name: str) -> np.ndarray:
        return self._buffers[name]


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count(), "hmmfin")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # threads do not survive a fork


def over_blocks(task: Callable[[Arrays], Arrays], tables: Arrays, cells: int) -> Arrays:
    """Run `task` on blocks of models. Outside it the model is an array's first axis; inside it, the last.

    `cells` (rows x states) is the size of one model's job. Lanes never mix, so the thread count changes no result.
    """
    count = len(next(iter(tables.values())))
    if count == 1:
        results = task({name: np.ascontiguousarray(table[0, ..., None]) for name, table in tables.items()})
        return {name: result[None, ..., 0] for name, result in results.items()}

    n_blocks = -(-count // WIDTH)
    seats = np.minimum(np.arange(n_blocks * WIDTH), count - 1).reshape(n_blocks, WIDTH)
    dealt = {}
    for name, table in tables.items():
        dealt[name] = aligned(n_blocks, *table.shape[1:], WIDTH)
        dealt[name][...] = table[seats].transpose(0, *range(2, table.ndim + 1), 1)
    waiting, done = list(range(n_blocks)), dict[int, Arrays]()

    def work() -> None:
        while True:
            try:
                block = waiting.pop()
            except IndexError:
                return
            done[block] = task({name: table[block] for name, table in dealt.items()})

    n_threads = min(_threads.get(), n_blocks, cells * n_blocks // _WORTH_A_THREAD, _BUFFER_CELLS // (cells * WIDTH))
    others = [_pool().submit(work) for _ in range(n_threads - 1)]
    try:
        work()
    finally:
        waiting.clear()
        for other in others:
            if not other.cancel():
                other.result()
    gathered = {}
    for name, first in done[0].items():
        lanes_first = np.array([done[block][name] for block in range(n_blocks)]).transpose(0, -1, *range(1, first.ndim))
        gathered[name] = lanes_first.reshape(-1, *first.shape[:-1])[:count]
    return gathered
