"""The options that commands share, and what they become."""

from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any

import click

Decorator = Callable[[Any], Any]
FILE, FOLDER = click.Path(dir_okay=False, path_type=Path), click.Path(file_okay=False, path_type=Path)
# Spelled out, because their homes take seconds to import. A test holds them equal.
SAMPLES = {"sp500": "S&P 500", "nasdaq": "NASDAQ Composite", "aapl": "Apple", "ibm": "IBM", "goog": "Google"}
STRATEGIES = ("hysteresis", "probability-weighted", "regime-exposure", "volatility-target")
EMISSIONS = ("student", "gaussian", "mixture")
_DATE, _COUNT = click.DateTime(["%Y-%m-%d", "%Y-%m", "%Y"]), click.IntRange(1)


def _together(*decorators: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _period(context: click.Context, option: click.Parameter, text: str | None) -> str | None:
    """Kept as text, with which pandas takes in the whole of a year, month or day."""
    if text is None:
        return None
    moment: datetime = _DATE.convert(text, option, context)
    return "-".join(moment.date().isoformat().split("-")[: text.count("-") + 1])


def _states(context: click.Context, option: click.Parameter, text: str | None) -> int | str | None:
    return text if text in (None, "auto") else _COUNT(text, option, context)


def _features(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> list[str] | None:
    if not texts:
        return None
    from hmmfin.features.catalogue import led_by_returns

    return led_by_returns(split(texts))


def split(texts: tuple[str, ...]) -> list[str]:
    """The values of an option that may be repeated or hold commas, each once."""
    return list(dict.fromkeys(filter(None, (part.strip() for text in texts for part in text.split(",")))))


reading = _together(
    click.option("--start", metavar="DATE", callback=_period, help="First date: 2020, 2020-03 or 2020-03-16."),
    click.option("--end", metavar="DATE", callback=_period, help="Last date, included."),
    click.option("--interval", metavar="BAR", default="1d", help="Bars to download, such as 1h, 1d or 1wk."),
    click.option("--column", metavar="NAME", help="The file's column of closes, or the ticker or sheet to take."),
    click.option("--dayfirst/--no-dayfirst", default=None, help="Whether 01/02/2024 is in February, if unclear."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The file's decimal mark, if unclear."),
    click.option("--date-format", metavar="FORMAT", help="The file's dates, if unusual, as in %d.%m.%y."),
)
one_history = _together(
    click.argument("file", required=False, type=click.Path(allow_dash=True, path_type=Path)),
    click.option("-t", "--ticker", help="Download this ticker from Yahoo, in place of FILE."),
    click.option("--sample", type=click.Choice(list(SAMPLES), False), help="Use a sample, in place of FILE."),
    reading,
)
modelling = _together(
    click.option("-n", "--states", metavar="N|auto", callback=_states, help="The number of regimes."),
    click.option(
        "--features",
        metavar="NAMES",
        multiple=True,
        callback=_features,
        help="What the model observes beside log returns, such as log_range,momentum_21.",
    ),
    click.option("--emission", type=click.Choice(EMISSIONS), help="Each regime's distribution.  [default: student]"),
    click.option("--seed", type=click.IntRange(0), metavar="N", help="For the search.  [default: 0]"),
)
refitting = _together(
    click.option("--min-train", type=_COUNT, metavar="BARS", default=756, help="Returns in the first fit."),
    click.option("--window", type=_COUNT, metavar="BARS", help="Most returns in a fit.  [default: 2520]"),
    click.option(
        "--refit-every",
        type=_COUNT,
        metavar="BARS",
        help="Bars between fits.  [default: 63, or a week if that is more]",
    ),
)
trading = _together(
    click.option("--strategy", type=click.Choice(STRATEGIES), default="hysteresis", help="The trading rule."),
    click.option("--cost-bps", type=click.FloatRange(0, 1000), metavar="BP", default=5.0, help="Cost of a trade."),
    click.option("--delay", type=click.IntRange(0), metavar="BARS", default=1, help="From signal to trade."),
    click.option("--cash", type=click.FloatRange(-0.5, 0.99), metavar="RATE", help="What cash earns: 0.03 is 3%."),
    click.option(
        "--bars-per-year", type=click.FloatRange(0, min_open=True), metavar="N", help="By default, from the dates."
    ),
    refitting,
)
reusing = _together(
    click.option("--save-model", type=FILE, help="Write the fitted model to this JSON file."),
    click.option("--model", "--load-model", "saved", type=FILE, help="Use a saved model, and fit nothing."),
)


def chosen_model(given: dict[str, Any], states: int | str) -> Any:
    """The model that the options describe, with `states` unless they name a count."""
    from hmmfin.model import RegimeHMM

    return RegimeHMM(
        given["states"] or states, emission=given["emission"] or "student", random_state=given["seed"] or 0
    )


def schedule(given: dict[str, Any], prices: Any) -> dict[str, Any]:
    """When to refit. On minutes, every 63 bars would take hours; the week is counted on the first window alone."""
    from hmmfin.prices import bars_per_year

    early = prices.index[: given["min_train"] + 1]
    every = given["refit_every"] or max(63, round(bars_per_year(early) / 52) if len(early) > 1 else 0)
    window = given["window"] or max(2520, 0 if given["refit_every"] else 2 * every)
    return {"min_train": given["min_train"], "window": window, "refit_every": every}


def terms(given: dict[str, Any]) -> dict[str, Any]:
    """The options that `backtest` takes as they are."""
    return {name: given[name] for name in ("features", "strategy", "cost_bps", "delay", "cash", "bars_per_year")}
