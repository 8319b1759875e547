"""The options that commands share."""

import math
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any

import click

Decorator = Callable[[Any], Any]
FILE, FOLDER = click.Path(dir_okay=False, path_type=Path), click.Path(file_okay=False, path_type=Path)
# Spelled out, because their homes take seconds to import. A test holds them equal.
SAMPLES = {"sp500": "S&P 500", "nasdaq": "NASDAQ Composite", "aapl": "Apple", "ibm": "IBM", "goog": "Google"}
STRATEGIES = (
    *("regime-exposure", "probability-weighted", "hysteresis", "volatility-target"),
    *("inverse-volatility", "risk-parity", "minimum-variance"),
)
EMISSIONS = ("student", "gaussian", "mixture", "skew-t")
_DATE, _COUNT = click.DateTime(["%Y-%m-%d", "%Y-%m", "%Y"]), click.IntRange(1)
_SURELY_PERCENT = 5  # no weight is so many times wealth


def _together(*decorators: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def split(texts: tuple[str, ...]) -> list[str]:
    """The values of an option that may be repeated or hold commas, each once."""
    return list(dict.fromkeys(filter(None, (part.strip() for text in texts for part in text.split(",")))))


def _number(text: str) -> float:
    """With or without a percent sign."""
    value = click.FLOAT(text.strip().removesuffix("%"))
    if not math.isfinite(value):
        raise click.BadParameter(f"{text!r} is not a finite number.")
    return value


def _period(context: click.Context, option: click.Parameter, text: str | None) -> str | None:
    """Kept as text, with which pandas takes in the whole of a year, month or day."""
    if text is None:
        return None
    moment: datetime = _DATE.convert(text, option, context)
    return "-".join(moment.date().isoformat().split("-")[: text.count("-") + 1])


def _samples(context: click.Context, option: click.Parameter, text: str | None) -> str | None:
    return text and ",".join(click.Choice(list(SAMPLES), False)(name, option, context) for name in split((text,)))


def _states(context: click.Context, option: click.Parameter, text: str | None) -> int | str | None:
    return text if text in (None, "auto") else _COUNT(text, option, context)


def _features(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> list[str] | None:
    if not texts:
        return None
    from hmmfin.features.catalogue import led_by_returns

    return led_by_returns(split(texts))


def _weights(
    context: click.Context, option: click.Parameter, text: str | None
) -> list[float] | dict[str, float] | None:
    """As decimal shares, by name if every one is named."""
    if text is None:
        return None
    names, _, numbers = zip(*(part.rpartition("=") for part in text.split(",")))
    shares = [_number(number) for number in numbers]
    if "%" in text or max(map(abs, shares)) >= _SURELY_PERCENT:
        shares = [share / 100 for share in shares]
    elif sum(shares) > 1.001:
        raise click.BadParameter("These add up to more than 1. Write them in percent, as in 60,40 or 100%,100%.")
    if not any(names):
        return shares
    if not all(names) or len(set(names)) < len(names):
        raise click.BadParameter("Name every asset once, as in SPY=60,TLT=40, or name none.")
    return dict(zip(map(str.strip, names), shares))


def _levels(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> list[float] | None:
    levels = [round(level / 100, 12) if level > 1 else level for level in map(_number, split(texts))]
    if not all(0.5 <= level < 1 for level in levels):
        raise click.BadParameter("Each is a confidence from 50 up to 100, as in 95,97.5,99.")
    return levels or None


def _notional(context: click.Context, option: click.Parameter, text: str | None) -> float | None:
    if text is not None and (text.endswith("%") or _number(text) <= 0):
        raise click.BadParameter("It is the amount held, a positive number such as 10e6.")
    return None if text is None else _number(text)


def _cash(context: click.Context, option: click.Parameter, text: str | None) -> str | Path | None:
    """A file's path, or else a rate as it was written."""
    if text is not None and Path(text).is_file():
        return Path(text)
    try:
        return text if text is None or _number(text) else None
    except click.BadParameter:
        raise click.BadParameter(f"{text!r} is neither a rate, such as 3% or 0.03, nor a file.") from None


reading = _together(
    click.option("--start", metavar="DATE", callback=_period, help="First date: 2020, 2020-03 or 2020-03-16."),
    click.option("--end", metavar="DATE", callback=_period, help="Last date, included."),
    click.option("--interval", metavar="BAR", default="1d", help="Bars to download, such as 1h, 1d or 1wk."),
    click.option("--column", metavar="NAME", help="The file's column of closes, or the ticker or sheet to take."),
    click.option(
        "--values",
        type=click.Choice(["prices", "returns", "percent", "levels"]),
        default="prices",
        help="What the file's numbers are. Levels are such as a rate or a spread.",
    ),
    click.option("--dayfirst/--no-dayfirst", default=None, help="Whether 01/02/2024 is in February, if unclear."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The file's decimal mark, if unclear."),
    click.option("--date-format", metavar="FORMAT", help="The file's dates, if unusual, as in %d.%m.%y."),
    click.option("--encoding", metavar="NAME", help="The file's code page, if not UTF-8, as in shift_jis."),
    click.option(
        "--split",
        "splits",
        multiple=True,
        metavar="[TICKER@]DATE=RATIO",
        help="Apply a split: 4 is four for one. A ratio of 1 says that the jump is real.",
    ),
)
history = _together(
    click.argument("files", metavar="[FILE]...", nargs=-1, type=click.Path(allow_dash=True, path_type=Path)),
    click.option("-t", "--ticker", "--tickers", metavar="LIST", help="Download from Yahoo, in place of FILE."),
    click.option("--sample", metavar="LIST", callback=_samples, help=f"In place of FILE: {', '.join(SAMPLES)}."),
    click.option(
        "--weights", metavar="LIST", callback=_weights, help="As in 60,40 or SPY=60,TLT=40.  [default: equal]"
    ),
    reading,
    click.option("--lags", type=_COUNT, metavar="N", help="With --values levels, the lags of an autoregression."),
)
modelling = _together(
    click.option(
        "--kind", type=click.Choice(["volatility", "trend"]), help="Trend is bull and bear.  [default: volatility]"
    ),
    click.option(
        "-n", "--states", metavar="N|auto", callback=_states, help="Use a plain HMM of returns, with so many regimes."
    ),
    click.option(
        "--features",
        metavar="NAMES",
        multiple=True,
        callback=_features,
        help="What a plain HMM observes beside log returns, such as log_range,momentum_21.",
    ),
    click.option("--emission", type=click.Choice(EMISSIONS), help="A plain HMM's distribution.  [default: student]"),
    click.option("--max-states", type=_COUNT, metavar="N", help="The most hidden states that are tried."),
    click.option("--seed", type=click.IntRange(0), metavar="N", help="For the search.  [default: 0]"),
    click.option("--min-train", type=_COUNT, metavar="BARS", help="Returns in the first fit.  [default: 756 if daily]"),
    click.option("--window", type=_COUNT, metavar="BARS", help="Most returns in a fit.  [default: 2520 if daily]"),
    click.option("--refit-every", type=_COUNT, metavar="BARS", help="Bars between fits.  [default: 63 if daily]"),
    click.option(
        "--bars-per-year", type=click.FloatRange(0, min_open=True), metavar="N", help="By default, from the dates."
    ),
)
trading = _together(
    click.option("--strategy", type=click.Choice(STRATEGIES), help="The trading rule.  [default: regime-exposure]"),
    click.option("--cost-bps", type=click.FloatRange(0, 1000), metavar="BP", help="Cost of a trade.  [default: 5]"),
    click.option("--delay", type=click.IntRange(0), metavar="BARS", help="From signal to trade.  [default: 1]"),
    click.option("--cash", metavar="RATE|FILE", callback=_cash, help="What cash earns a year: 3%, 0.03, or a file."),
    click.option("--cash-unit", type=click.Choice(["decimal", "percent"]), help="The unit of --cash, if unclear."),
)
losses = _together(
    click.option(
        "--levels",
        "--level",
        metavar="LIST",
        multiple=True,
        callback=_levels,
        help="Confidences of VaR and shortfall.  [default: 95,97.5,99]",
    ),
    click.option("--notional", metavar="AMOUNT", callback=_notional, help="The amount held, for losses in money."),
)
reusing = _together(
    click.option("--save-model", type=FILE, help="Write the fitted model to this JSON file."),
    click.option("--model", "--load-model", "saved", type=FILE, multiple=True, help="Use a saved model as it is."),
)
