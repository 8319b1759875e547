"""Prices, from wherever the command line says."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import click

from hmmfin.cli.arguments import Given
from hmmfin.cli.console import note
from hmmfin.cli.options import SAMPLES, split
from hmmfin.errors import DataError, held_warnings, warn

if TYPE_CHECKING:
    import pandas as pd

Found: TypeAlias = "dict[str, pd.DataFrame | DataError]"
_READING = ("dayfirst", "decimal", "date_format", "column", "values", "encoding", "start", "end")


class History(NamedTuple):
    prices: "pd.DataFrame | dict[str, pd.DataFrame]"  # Not yet adjusted or mended. A basket's are by asset.
    name: str
    origin: str


def history(given: Given) -> History:
    """The prices of the FILEs, --ticker or --sample, between the dates: one asset's, or a basket's."""
    files = list(given.get("files", ()))
    tickers, samples = split((given["ticker"] or "",)), split((given["sample"] or "",))
    if sum(map(bool, (files, tickers, samples))) > 1:
        raise click.UsageError("Give only one of FILE, --ticker and --sample.")
    if not (files or tickers or samples):
        note("No FILE or --ticker was given, so this is the S&P 500 sample, 1999 to 2018.")
        samples = ["sp500"]
    _check_dates(given)
    if tickers:
        found, origin = _downloaded([ticker.upper() for ticker in tickers], given), "Yahoo Finance"
    elif files:
        found = _read_whole(files, given)
        origin = ", ".join("standard input" if file == Path("-") else file.name for file in files)
    else:
        found, origin = _sampled(samples, given), f"the sample{'s' * (len(samples) > 1)} {', '.join(samples)}"
    assets = {}
    for asset, prices in _split_as_told(found, given).items():
        if isinstance(prices, DataError):
            raise prices
        assets[asset] = prices
    if len(assets) > 1 or given["weights"]:
        return History(assets, ", ".join(assets), origin)
    ((name, only),) = assets.items()
    if files:
        name = " ".join(filter(None, [files[0].stem, given["column"]])) if files != [Path("-")] else ""
    return History(only, f"{SAMPLES[name.lower()]} (sample)" if samples else name, origin)


def one_history(given: Given) -> History:
    """The same, for a command that takes no basket."""
    found = history(given)
    if isinstance(found.prices, dict):
        from hmmfin.prices.reading.histories import only_history

        only_history(found.prices)
    return found


def many_histories(given: Given) -> Found:
    """Each ticker's prices between the dates, or the reason why it has none."""
    _check_dates(given)
    if not given["paths"] and not given["tickers"]:
        note("No PATH or --tickers was given, so these are the five samples.")
        return _split_as_told(_sampled(list(SAMPLES), given), given)
    found = _read(given["paths"], given, strict=len(given["paths"]) == 1 and not given["tickers"])
    for ticker, prices in _downloaded(split(given["tickers"]), given).items():
        found[f"{ticker} (Yahoo)" if ticker in found else ticker] = prices
    return _split_as_told(found, given)


def _read_whole(paths: Sequence[Path], given: Given) -> Found:
    """The histories of files in which every one is needed, so that an unreadable one is an error and no warning."""
    with held_warnings() as messages:
        found = _read(paths, given)
    for name, prices in found.items():
        if isinstance(prices, DataError):
            raise DataError(f"{name}: {prices}")
    for message in messages:
        warn(message)
    return found


def _read(paths: Sequence[Path], given: Given, strict: bool = True) -> Found:
    """Every history in these files and folders. Unless `strict`, a file that cannot be read has its error."""
    from hmmfin.prices import read_many

    found: Found = {}
    options: Given = {name: given[name] for name in _READING if given.get(name) is not None}
    for path in paths:
        try:
            read = read_many(sys.stdin.buffer if path == Path("-") else path, **options)
        except DataError as error:
            if strict:
                raise
            read = {path.stem: error}
        for ticker, prices in read.items():
            # Files of one column each tend to call it the same.
            name = path.stem if len(paths) > 1 and len(read) == 1 and path.is_file() else ticker
            found[f"{name} ({path})" if name in found else name] = prices
    return found


def _sampled(names: list[str], given: Given) -> Found:
    from hmmfin.prices import sample_prices

    return {name: _or_error(_between, sample_prices(name), given) for name in names}


def _downloaded(tickers: list[str], given: Given) -> Found:
    """Once Yahoo refuses more requests, the remaining tickers come from the cache or not at all."""
    from hmmfin import prices
    from hmmfin.prices.calendars import period_of
    from hmmfin.prices.yahoo import RATE_LIMIT, is_intraday
    from hmmfin.progress import progress

    options = {"interval": given["interval"]}
    if not is_intraday(given["interval"]):  # Of those, Yahoo refuses any dates beyond the little that it keeps.
        options |= {"start": given["start"]} if given["start"] else {}
        options |= {"end": (period_of(given["end"], "end") + 1).start_time} if given["end"] else {}
    found: Found = {}
    for ticker in progress(tickers, "Downloading"):
        with held_warnings() as messages:
            bars = _or_error(prices.download_prices, ticker, **options)
        for message in messages:
            warn(message)
        if isinstance(bars, DataError):
            found[ticker] = DataError(f"{bars} {RATE_LIMIT}") if "offline" in options else bars
            messages.append(str(bars))
        else:
            found[ticker] = _or_error(_between, bars, given)
        if any(RATE_LIMIT in message for message in messages):
            options["offline"] = True
    return found


def _split_as_told(found: Found, given: Given) -> Found:
    """Apply each --split [TICKER@]DATE=RATIO."""
    from hmmfin.prices import adjust_splits

    for text in given.get("splits") or ():
        event, _, ratio = text.rpartition("=")
        ticker, _, date = event.rpartition("@")
        names = [name for name in found if name.casefold() == ticker.casefold() or not ticker]
        if not date or len(names) != 1:
            raise click.UsageError(
                f"--split takes DATE=RATIO, or TICKER@DATE=RATIO for one of {', '.join(list(found)[:8])}; not {text!r}."
            )
        found[names[0]] = adjust_splits(found[names[0]], {date: click.FLOAT(ratio)})
    return found


def _or_error(
    function: "Callable[..., pd.DataFrame]", *arguments: object, **options: object
) -> "pd.DataFrame | DataError":
    try:
        return function(*arguments, **options)
    except DataError as error:
        return error


def _check_dates(given: Given) -> None:
    start, end = given["start"], given["end"]
    if start and end and start[: len(end)] > end:
        raise click.UsageError(f"--start {start} is after --end {end}.")


def _between(prices: "pd.DataFrame", given: Given) -> "pd.DataFrame":
    from hmmfin.prices.calendars import within

    return prices[within(prices.index, given["start"], given["end"])]
