"""What the terminal sees: results on standard output; notes, warnings and errors as single lines beside it."""

import os
import re
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from hmmfin.errors import DataWarning

# The library's messages name its keywords, which here are options.
_OPTIONS = {r"\bsmaller min_train\b": "smaller --min-train", r"\bn_states\b": "--states"}


class Commands(click.Group):
    """Turns warnings and the errors of bad input into one line each."""

    def invoke(self, context: click.Context) -> Any:
        told = context.ensure_object(list)

        def show(message: Warning | str, *_: Any) -> None:
            if not any(str(message) in earlier for earlier in told):
                told.append(str(message))
                note(f"Warning: {message}")

        with warnings.catch_warnings():
            warnings.simplefilter("always", DataWarning, append=True)  # `show` leaves out the repeats.
            warnings.showwarning = show  # type: ignore[assignment]
            try:
                return super().invoke(context)
            except BrokenPipeError:  # click ends quietly on this, as `| head` expects.
                raise
            except OSError as error:
                cause = f"{error.filename}: {error.strerror}." if error.filename else error
                raise click.ClickException(one_line(cause)) from error
            except ValueError as error:
                raise click.ClickException(one_line(error)) from error


def warnings_told() -> list[str]:
    """The warnings so far in this command."""
    return list(click.get_current_context().ensure_object(list))


def one_line(message: object) -> str:
    """With no line breaks, nor control codes from a user's file for the terminal to obey."""
    text = "".join(letter if letter.isprintable() else "?" for letter in " ".join(str(message).split()))
    for keyword, option in _OPTIONS.items():
        text = re.sub(keyword, option, text)
    return text


def note(message: str) -> None:
    click.echo(one_line(message), err=True)


def print_table(table: Any) -> None:
    """As CSV in UTF-8, whatever the terminal's encoding."""
    from hmmfin.spreadsheets import as_csv

    click.echo(as_csv(table).encode(errors="replace"), nl=False)


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuse, before any long work, to write over an input or where nothing can be written."""
    sources = [source for source in inputs if source and source.is_file()]
    for output in filter(None, outputs):
        if output.exists() and any(output.samefile(source) for source in sources):
            raise click.ClickException(one_line(f"{output} is an input, and would be overwritten. Name another file."))
        if output.exists() and not output.is_file():
            raise click.ClickException(one_line(f"{output} is not a plain file, so it cannot be replaced."))
        folder = output.resolve().parent
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            cause = "is not writable" if folder.is_dir() else "does not exist"
            raise click.ClickException(one_line(f"Cannot write {output}: its folder {cause}."))
