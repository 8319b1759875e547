"""Progress of long work: shown in a terminal or notebook, silent in a pipe."""

import multiprocessing
import sys
import threading
from collections.abc import Iterable, Iterator
from typing import TextIO, TypeVar

Item = TypeVar("Item")
_bar = threading.Lock()


def _screen() -> TextIO | None:
    """Where someone is watching, if anywhere."""
    if multiprocessing.parent_process() is not None:
        return None  # Workers inherit the terminal, but their bars would garble their driver's.
    if "ipykernel" in sys.modules:
        return sys.stdout  # Jupyter paints standard error red.
    return sys.stderr if sys.stderr is not None and sys.stderr.isatty() else None


def progress(items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    """Yield `items` under a bar that appears after a second. Only the outermost loop gets one."""
    screen = _screen()
    if screen is None or not _bar.acquire(blocking=False):
        yield from items
        return
    try:
        # Plain text, since a widget does not outlive its kernel and is an error in a reopened notebook.
        from tqdm import tqdm

        yield from tqdm(items, description, total, leave=False, file=screen, delay=1)
    finally:
        _bar.release()


def announce(message: str) -> None:
    """Tell whoever is watching why there is a wait."""
    if (screen := _screen()) is not None:
        from tqdm import tqdm

        tqdm.write(message, file=screen)
