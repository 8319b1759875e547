"""A pass over the data as a list of calls on fixed arrays, which costs little to make again.

Choosing kernels and shaping arrays takes longer than a small model's arithmetic. So the code of a pass runs once, and
does through a `Script` whatever depends on the parameters' values. When those change in place, `again` repeats that.
"""

import math
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from hmmfin.engine.lanes import MANY

Arrays = dict[str, np.ndarray]

_SMALL_CELLS = 2**18  # a buffer of so many always lasts
_LASTING_CELLS = 2**23  # larger ones last while a worker has no more in all; the rest are freed with their script
_CACHE_LINE = 8  # doubles


def padded(rows: int) -> int:
    """The length of a line that holds so many rows, with room for a kernel to run past the last.

    It is an odd number of cache lines, so that the same row of several lines falls in different parts of the cache.
    """
    return ((rows + MANY) // _CACHE_LINE + 1 | 1) * _CACHE_LINE


def aligned(shape: tuple[int, ...]) -> np.ndarray:
    """An uninitialised array that begins on a cache line, with room for a kernel to run before it."""
    size = math.prod(shape)
    block = np.empty(size + 2 * _CACHE_LINE)
    first = _CACHE_LINE + -block.__array_interface__["data"][0] // 8 % _CACHE_LINE
    return block[first : first + size].reshape(shape)


class _Lasting(threading.local):
    """Memory that one thread's scripts share, since fresh pages would cost a small problem as much as a pass."""

    def __init__(self) -> None:
        self.by_worker: dict[int, Arrays] = {}


_lasting = _Lasting()


class Script:
    """Each `worker` has buffers of its own. What they hold lasts until another script of that worker runs."""

    def __init__(self, worker: int = 0) -> None:
        self._calls: list[tuple[Callable[..., object], tuple[Any, ...]]] = []
        self._buffers: Arrays = {}
        self._lasting = _lasting.by_worker.setdefault(worker, {})
        self._own: Arrays = {}

    def do(self, function: Callable[..., object], *arguments: Any) -> None:
        """Call a function that writes its results into some of its arguments."""
        function(*arguments)
        self._calls.append((function, arguments))

    def keep(self, function: Callable[..., np.ndarray], *arguments: Any) -> np.ndarray:
        """A function's result, as an array that each repeat brings up to date."""
        result = np.array(function(*arguments), order="C")
        self.later(_overwrite, result, function, arguments)
        return result

    def later(self, function: Callable[..., object], *arguments: Any) -> None:
        """Call a function in the repeats only."""
        self._calls.append((function, arguments))

    def again(self) -> None:
        """Repeat the calls."""
        for function, arguments in self._calls:
            function(*arguments)

    def buffer(self, name: str, shape: tuple[int, ...]) -> np.ndarray:
        """An `aligned` array, in the same memory as the last of that name."""
        size = math.prod(shape)
        memory = self._lasting
        if len(memory.get(name, ())) < size:
            others = sum(len(block) for other, block in memory.items() if other != name)
            if size > _SMALL_CELLS and others + size > _LASTING_CELLS:
                memory = self._own
            if len(memory.get(name, ())) < size:
                memory[name] = aligned((size,))
        found = self._buffers[name] = memory[name][:size].reshape(shape)
        return found

    def lend(self, buffer: np.ndarray) -> np.ndarray:
        """Room like a buffer's that no later script will use: its own, unless that is shared."""
        is_own = any(buffer.base is block.base for block in self._own.values())
        return buffer if is_own else aligned(buffer.shape)

    def __getitem__(self, name: str) -> np.ndarray:
        return self._buffers[name]


def _overwrite(result: np.ndarray, function: Callable[..., np.ndarray], arguments: tuple[Any, ...]) -> None:
    result[...] = function(*arguments)
