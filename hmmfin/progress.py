"""Progress of long work: shown in a terminal or notebook, silent in a pipe."""

import multiprocessing
import sys
import threading
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")
_bar = threading.Lock()


def _watched() -> bool:
    # Workers inherit the terminal, but their bars would garble their driver's.
    terminal = sys.stderr is not None and sys.stderr.isatty()
    return (terminal or "ipykernel" in sys.modules) and multiprocessing.parent_process() is None


def progress(items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    """Yield `items` under a bar that appears after a second. Only the outermost loop gets one."""
    if not _watched() or not _bar.acquire(blocking=False):
        yield from items
        return
    try:
        from tqdm.auto import tqdm

        yield from tqdm(items, description, total, leave=False, delay=1)
    finally:
        _bar.release()


def announce(message: str) -> None:
    """Tell whoever is watching why there is a wait."""
    if _watched():
        from tqdm import tqdm

        tqdm.write(message, file=sys.stderr)
