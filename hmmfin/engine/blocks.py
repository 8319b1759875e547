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


class Workspace(threading.local):
    """Named buffers that each thread reuses from pass to pass."""

    def __init__(self) -> None:
        self._buffers: Arrays = {}

    def buffer(self, name: str, *shape: int) -> np.ndarray:
        """An uninitialised array whose last axis, the lanes, never straddles a cache line.

        It is followed by room for `MANY` more vectors.
        """
        found = self._buffers.get(name)
        if found is None or found.shape != shape:
            found = self._buffers[name] = np.empty(0)  # the old one is freed first
            size = math.prod(shape)
            block = np.empty(size + 8 + MANY * shape[-1])
            offset = 0 if shape[-1] == 1 else -block.ctypes.data // 8 % 8
            found = self._buffers[name] = block[offset : offset + size].reshape(shape)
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

    The task may return its thread's buffers. Lanes never mix, so the thread count changes no result.
    """
    count = len(next(iter(tables.values())))
    if count == 1:
        results = task({name: np.ascontiguousarray(table[0, ..., None]) for name, table in tables.items()})
        return {name: result[None, ..., 0] for name, result in results.items()}

    n_blocks, cells = -(-count // WIDTH), rows * n_states
    dealt = {name: _dealt(table, n_blocks) for name, table in tables.items()}
    waiting, gathered = list(range(n_blocks)), Arrays()

    def work() -> None:
        while True:
            try:
                block = waiting.pop()
            except IndexError:
                return
            for name, result in task({name: table[block] for name, table in dealt.items()}).items():
                if name not in gathered:
                    gathered.setdefault(name, np.empty((n_blocks, *result.shape)))
                gathered[name][block] = result

    n_threads = min(_threads.get(), n_blocks, cells * n_blocks // _WORTH_A_THREAD, _BUFFER_CELLS // (cells * WIDTH))
    others = [_pool().submit(work) for _ in range(n_threads - 1)]
    try:
        work()
    finally:
        waiting.clear()
        for other in others:
            if not other.cancel():
                other.result()
    return {
        name: blocks.reshape(n_blocks, -1, WIDTH).mT.reshape(-1, *blocks.shape[1:-1])[:count]
        for name, blocks in gathered.items()
    }


def _dealt(table: np.ndarray, n_blocks: int) -> np.ndarray:
    """(blocks, ..., lanes), with the last model filling any spare lanes."""
    if len(table) < n_blocks * WIDTH:
        table = table.take(range(n_blocks * WIDTH), axis=0, mode="clip")
    return table.reshape(n_blocks, WIDTH, -1).mT.copy().reshape(n_blocks, *table.shape[1:], WIDTH)
