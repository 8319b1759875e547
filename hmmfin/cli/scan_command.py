"""The command for many tickers."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from hmmfin.cli import arguments, options, sources
from hmmfin.cli.console import check_outputs, command_typed, note, one_line, print_table, tell_warnings
from hmmfin.errors import DataError, held_warnings, warn


@click.command(short_help="Run many tickers: a table, and a page with a heat map.")
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(path_type=Path))
@click.option("-t", "--tickers", "--ticker", multiple=True, metavar="LIST", help="Download these, as in SPY,TLT,GLD.")
@click.option("-o", "--output", type=options.FILE, default="scan.html", help="The page to write.")
@click.option(
    "--folder", type=options.FOLDER, help="For saved results and reports.  [default: scan_files, beside the page]"
)
@click.option("--quick", is_flag=True, help="Only each ticker's status, with no backtest.")
@click.option("--reports", is_flag=True, help="Also write each ticker's report.")
@click.option("-j", "--jobs", type=click.IntRange(1), metavar="N", help="Workers.  [default: one for each core]")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster, as in tcp://127.0.0.1:8786.")
@options.reading
@options.modelling
@options.trading
def scan(output: Path, folder: Path | None, quick: bool, reports: bool, **given: Any) -> None:
    """Backtest many tickers, print a row of CSV for each, and write a page with their regimes' heat map.

    PATH is a folder of price files, a wide file (a column for each ticker) or a long one (a ticker column).
    Finished tickers are saved, so the same command resumes an interrupted scan. A ticker that fails is named on
    standard error and on the page; the exit code is 1 if all do.

    \b
      hmmfin scan prices/ --reports > table.csv
      hmmfin scan closes.csv --quick
      hmmfin scan --tickers SPY,TLT,GLD --scheduler tcp://127.0.0.1:8786
    """
    if quick and reports:
        raise click.UsageError("--reports needs the backtests that --quick leaves out.")
    if given["values"] == "levels":
        raise click.UsageError("A scan is of prices. For --values levels, use hmmfin status, regimes or report.")
    arguments.check(given)
    check_outputs([output], arguments.input_files(given))
    with held_warnings() as messages:
        prices = sources.many_histories(given)
    unread = [str(error) for error in prices.values() if isinstance(error, DataError)]
    for message in messages:
        if not any(reason in message for reason in unread):  # Those are named with the other failures.
            warn(message)
    from hmmfin.batch import backtest_many, regimes_many

    shared = arguments.settings_of(given)
    shared |= {"n_jobs": given["jobs"] or -1, "folder": folder or output.with_name(f"{output.stem}_files")}
    with _cluster(given["scheduler"]):
        if quick:
            result = regimes_many(prices, **shared)
        else:
            result = backtest_many(prices, reports=reports, page=output, **shared)
    result = replace(result, errors={ticker: one_line(reason) for ticker, reason in result.errors.items()})
    tell_warnings()
    for ticker, reason in result.errors.items():
        note(f"{ticker} failed: {reason}")
    if result.table.empty:
        raise DataError("No ticker could be run." + " For short histories, try --quick." * (not quick))
    result.to_html(output, command=command_typed(result.table["as_of"].max()))
    print_table(result.table)
    note(f"Wrote {output}: {len(result.table)} ran ({len(result.resumed)} resumed), {len(result.errors)} failed.")


@contextmanager
def _cluster(address: str | None) -> Iterator[None]:
    if address is None:
        yield
        return
    from joblib import parallel_config

    try:
        from distributed import Client
    except ImportError:
        raise click.ClickException("--scheduler needs Dask: install hmmfin with its extra, hmmfin[dask].") from None
    try:
        client = Client(address, timeout=10)
    except OSError as error:
        raise click.ClickException(one_line(f"Cannot reach the Dask scheduler at {address}: {error}")) from None
    with client:
        if not client.nthreads():
            note("The cluster has no workers yet; waiting for one.")
            client.wait_for_workers(1)
        with parallel_config(backend="dask"):
            yield
