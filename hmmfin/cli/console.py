"""What the terminal sees: results on standard output; notes, warnings and errors as single lines beside it."""

import os
import re
import shlex
import textwrap
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hmmfin.errors import held_warnings

if TYPE_CHECKING:
    import pandas as pd

# The library's messages name its keywords, which here are options.
_OPTIONS = {
    "min_train": "--min-train",
    "refit_every": "--refit-every",
    "cost_bps": "--cost-bps",
    "bars_per_year": "--bars-per-year",
    "cash_unit": "--cash-unit",
    "max_states": "--max-states",
    "n_states": "--states",
}
# Not part of a path or a call, and with any value that follows it.
_KEYWORD = re.compile(rf"(?<![\w./\\-])({'|'.join(_OPTIONS)})\b(?![(/\\]|\.\w)(?:='?(\w*)'?)?")
_PLAIN = str.maketrans("−–“”", '--""')  # Not every console has these.


class Commands(click.Group):
    """Turns warnings and the errors of bad input into one line each."""

    def resolve_command(self, context: click.Context, arguments: list[str]) -> Any:
        context.meta["typed"] = list(arguments)
        return super().resolve_command(context, arguments)

    def invoke(self, context: click.Context) -> Any:
        with held_warnings() as held:
            context.meta.update(held=held, told=[])
            try:
                return super().invoke(context)
            except BrokenPipeError:  # click ends quietly on this, as `| head` expects.
                raise
            except OSError as error:
                cause = f"{error.filename}: {error.strerror}." if error.filename else error
                raise click.ClickException(one_line(cause)) from error
            except ValueError as error:
                raise click.ClickException(one_line(error)) from error
            finally:
                tell_warnings()


def tell_warnings() -> list[str]:
    """Show the warnings that have not been shown yet, and return all of this command's so far."""
    meta = click.get_current_context().meta
    for message in meta["held"]:
        if not any(message in earlier for earlier in meta["told"]):
            meta["told"].append(message)
            note(f"Warning: {message}")
    return list(meta["told"])


def command_typed(last_date: "pd.Timestamp") -> str:
    """This command, for a page to show. It names the last date, so that later prices would not change its answer."""
    context = click.get_current_context()
    typed = context.meta["typed"]
    ending = [] if context.params["end"] else ["--end", last_date.date().isoformat()]
    cut = typed.index("--") if "--" in typed else len(typed)
    return shlex.join(["hmmfin", *typed[:cut], *ending, *typed[cut:]])


def one_line(message: object) -> str:
    """With no line breaks, nor control codes from a user's file for the terminal to obey."""
    text = _printable(" ".join(str(message).split()))
    return _KEYWORD.sub(lambda found: f"{_OPTIONS[found[1]]} {found[2] or ''}".rstrip(), text)


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def note(message: str) -> None:
    click.echo(one_line(message), err=True)


def print_words(paragraphs: Iterable[str]) -> None:
    for paragraph in paragraphs:
        print_lines(textwrap.fill(one_line(paragraph), 100, subsequent_indent="  ", break_on_hyphens=False))


def print_lines(text: str) -> None:
    """Text that is already laid out, after any warnings."""
    tell_warnings()
    click.echo("\n".join(_printable(line) for line in text.split("\n")).translate(_PLAIN))


def dated_table(labels: "pd.Series", probabilities: "pd.DataFrame", view: str | None) -> "pd.DataFrame":
    """Each date's regime and probabilities. In hindsight, every column says so."""
    table = labels.rename("regime").to_frame().join(probabilities).rename_axis(index="date", columns=None)
    return table.add_prefix("hindsight_") if view == "hindsight" else table


def print_table(table: "pd.DataFrame") -> None:
    """As CSV in UTF-8, whatever the terminal's encoding."""
    from hmmfin.spreadsheets import as_csv

    tell_warnings()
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
