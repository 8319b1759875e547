"""What bad or doubtful input raises, and the one way in which the package warns."""

import inspect
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# Unlike the filters of `warnings`, this belongs to one thread, so nothing of the user's changes.
_held: ContextVar[list[str] | None] = ContextVar("held", default=None)
_told: set[int] = set()


class DataError(ValueError):
    """The input cannot be used. The message names the cause and the way out."""


class DataWarning(UserWarning):
    """The input was used, but looks doubtful. The message names the cause and the way out."""


def warn(message: str, category: type[Warning] = DataWarning) -> None:
    """Warn at the line that called into the package, unless warnings are being held."""
    if (held := _held.get()) is not None:
        held.append(message)
        return
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").partition(".")[0] == "hmmfin":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def is_repeat(finding: str) -> bool:
    """Whether a finding that is about to be warned of has been before, and the user has no filter that decides.

    Python's own memory is for one line of code, and is wiped whenever pandas or scikit-learn touch the filters.
    """
    filtered = any(
        issubclass(DataWarning, category) and not module and (not text or text.match(finding))
        for _, text, category, module, _ in warnings.filters
    )
    if filtered or _held.get() is not None:
        return False
    repeat = hash(finding) in _told
    _told.add(hash(finding))
    return repeat


@contextmanager
def held_warnings() -> Iterator[list[str]]:
    """Gather the messages of `warn` in a list, in the place of showing them."""
    messages: list[str] = []
    token = _held.set(messages)
    try:
        yield messages
    finally:
        _held.reset(token)
