"""Parameters that many methods share, described once."""

import inspect
import re
from collections.abc import Callable
from typing import TypeVar

Method = TypeVar("Method", bound=Callable[..., object])
_HEADING = "Parameters\n----------\n"


def described(shared: str) -> Callable[[Method], Method]:
    """A decorator that completes a method's Parameters section, from `shared` entries in NumPy's style."""

    def complete(method: Method) -> Method:
        summary, *sections = re.split(r"\n\n(?=\w+\n-+\n)", inspect.getdoc(method) or "")
        own = sections.pop(0).removeprefix(_HEADING) if sections and sections[0].startswith(_HEADING) else ""
        entries = _by_name(inspect.cleandoc(shared)) | _by_name(own)
        wanted = dict.fromkeys(entries[name] for name in inspect.signature(method).parameters if name in entries)
        method.__doc__ = "\n\n".join([summary, _HEADING + "\n".join(wanted), *sections])
        return method

    return complete


def _by_name(text: str) -> dict[str, str]:
    entries = re.split(r"\n(?=\S)", text)
    return {name: entry for entry in entries for name in entry.partition(" :")[0].split(", ")}
