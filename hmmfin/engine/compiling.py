"""Compiling a kernel once for each set of constants, and keeping the machine code on disk."""

import functools
import gc
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core import event

from hmmfin.progress import announce

Kernel = Callable[..., Any]

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True, "no_rewrites": True, "_nrt": False}
# numba's cache notices edits to a kernel's own file only.
_LANES_VERSION = hashlib.sha256(Path(__file__).with_name("lanes.py").read_bytes()).hexdigest()[:8]


class _Compilation(event.Listener):
    """Tells of the first, and pauses the garbage collector, whose searches of the whole heap are a fifth of each."""

    told = False
    paused_for: object = None

    def on_start(self, happening: event.Event) -> None:
        module = happening.data["dispatcher"].py_func.__module__ or ""  # a function made by `exec` has none
        if not module.startswith("hmmfin"):
            return
        if not self.told:
            self.told = True
            announce("hmmfin: compiling for this processor; later runs start at once.")
        if gc.isenabled():
            self.paused_for = happening.data["dispatcher"]
            gc.disable()

    def on_end(self, happening: event.Event) -> None:
        if happening.data["dispatcher"] is self.paused_for:
            self.paused_for = None
            gc.enable()


event.register("numba:compile", _Compilation())


def subroutine(source: Kernel) -> Kernel:
    """A function that only kernels call."""
    return numba.njit(no_cpython_wrapper=True, **_OPTIONS)(source)


def kernel(factory: Callable[..., Kernel]) -> Callable[..., Kernel]:
    """Turn a function from constants to Python source into one from constants to a compiled kernel.

    A kernel allocates nothing, so it counts no references: it writes into the arrays that it is given.
    """

    @functools.cache
    def specialised(*constants: Any) -> Kernel:
        source = factory(*constants)
        # A name of its own gives each variant its own symbol and cache files, so processes can compile at once.
        source.__qualname__ = "_".join([factory.__name__, *(str(int(value)) for value in constants), _LANES_VERSION])
        compiled = numba.njit(nogil=True, **_OPTIONS)(source)
        try:
            compiled.enable_caching()
        except RuntimeError:
            announce("hmmfin: no folder to keep compiled code in; set NUMBA_CACHE_DIR to start sooner.")
        return compiled

    return specialised
