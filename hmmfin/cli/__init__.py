"""The `hmmfin` command. Commands import what they need when they run, so that `--help` is instant."""

import click

from hmmfin import __version__
from hmmfin.cli.console import Commands
from hmmfin.cli.history_commands import forecast, regimes, report, status
from hmmfin.cli.scan_command import scan

__all__ = ["main"]


@click.group(
    cls=Commands,
    commands=[status, report, regimes, forecast, scan],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True, "max_content_width": 100},
)
@click.version_option(__version__, prog_name="hmmfin")
def main() -> None:
    """Which regime are we in, how much could I lose next, and would acting on it have helped?

    Try `hmmfin status` and `hmmfin report`, which need no data or network. Results go to standard output, and all
    else to standard error. The exit code is 0 on success, 1 for input that cannot be used, and 2
    for a mistake in the command.
    """
