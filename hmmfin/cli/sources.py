"""Prices, from wherever the command line says."""

import sys
from pathlib import Path
from typing import Any, NamedTuple

import click

from hmmfin.cli.console import note
from hmmfin.cli.options import SAMPLES, split
from hmmfin.errors import DataError


class History(NamedTuple):
    prices: Any
    name: str
    origin: str


def one_history(given: dict[str, Any]) -> History:
    """The prices of FILE, --ticker or --sample, between the dates."""
    file, ticker, sample = given["file"], given["ticker"], given["sample"]
    if sum(source is not None for source in (file, ticker, sample)) > 1:
        raise click.UsageError("Give only one of FILE, --ticker and --sample.")
    _check_dates(given)
    from hmmfin import prices

    if ticker is not None:
        found = History(prices.download_prices(ticker, interval=given["interval"]), ticker.upper(), "Yahoo Finance")
    elif file is None:
        if sample is None:
            note("No FILE or --ticker was given, so this is the S&P 500 sample, 1999 to 2018.")
        name = sample or "sp500"
        found = History(prices.sample_prices(name), f"{SAMPLES[name]} (sample)", f"the sample {name}")
    elif file == Path("-"):
        found = History(prices.read_prices(sys.stdin.buffer, **_formats(given)), "", "standard input")
    else:
        name = " ".join(filter(None, [file.stem, given["column"]]))
        found = History(prices.read_prices(file, **_formats(given)), name, file.name)
    return found._replace(prices=_between(found.prices, given))


def many_histories(given: dict[str, Any]) -> dict[str, Any]:
    """Each ticker's prices between the dates, or the reason why it has none."""
    _check_dates(given)
    from hmmfin import prices
    from hmmfin.progress import progress

    found: dict[str, Any] = {}
    for path in given["paths"]:
        read = _or_error(prices.read_many, path, **_formats(given))
        if isinstance(read, DataError) and len(given["paths"]) == 1 and not given["tickers"]:
            raise read
        for ticker, history in ({path.stem: read} if isinstance(read, DataError) else read).items():
            found[f"{ticker} ({path})" if ticker in found else ticker] = history
    for ticker in progress(split(given["tickers"]), "Downloading"):
        history = _or_error(prices.download_prices, ticker, interval=given["interval"])
        found[f"{ticker} (Yahoo)" if ticker in found else ticker] = history
    if not given["paths"] and not given["tickers"]:
        note("No PATH or --tickers was given, so these are the five samples.")
        found = {name: prices.sample_prices(name) for name in SAMPLES}
    return {ticker: _or_error(_between, history, given) for ticker, history in found.items()}


def _or_error(function: Any, *arguments: Any, **options: Any) -> Any:
    try:
        return function(*arguments, **options)
    except DataError as error:
        return error


def _formats(given: dict[str, Any]) -> dict[str, Any]:
    return {name: given[name] for name in ("dayfirst", "decimal", "date_format", "column")}


def _check_dates(given: dict[str, Any]) -> None:
    start, end = given["start"], given["end"]
    if start and end and start[: len(end)] > end:
        raise click.UsageError(f"--start {start} is after --end {end}.")


def _between(prices: Any, given: dict[str, Any]) -> Any:
    if isinstance(prices, DataError):
        raise prices
    kept = prices.loc[given["start"] : given["end"]]
    if kept.empty and len(prices):
        span = f"{prices.index[0]:%Y-%m-%d} to {prices.index[-1]:%Y-%m-%d}"
        raise DataError(f"No prices lie within --start and --end: they run from {span}.")
    return kept
