"""The commands for one asset or one portfolio. With --values levels they hand over to `level_commands`."""

import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hmmfin.cli import arguments, level_commands, options, sources
from hmmfin.cli.console import (
    check_outputs,
    command_typed,
    dated_table,
    note,
    one_line,
    print_lines,
    print_table,
    print_words,
    tell_warnings,
)
from hmmfin.errors import DataError

if TYPE_CHECKING:
    import pandas as pd

    from hmmfin.backtesting import Status


@click.command(short_help="Print today's regime, risk and position.")
@click.option("--json", "as_json", is_flag=True, help="As one JSON object, whose VaR and shortfall are log losses.")
@options.history
@options.losses
@options.modelling
@options.reusing
@options.trading
def status(as_json: bool, save_model: Path | None, **given: Any) -> None:
    """Print the regime at the last close, whether it changed, the risk ahead and the strategy's position.

    FILE is a CSV, TSV or xlsx export of prices, or - for standard input. Several make a portfolio. --model takes a
    regime model or a forecaster, and may be given once for each.

    \b
      hmmfin status spy.csv
      hmmfin status --ticker SPY --json
      hmmfin status spy.csv tlt.csv --weights 60,40 --notional 10e6
    """
    history = _history(given, save_model)
    if given["values"] == "levels":
        return level_commands.status(history, given, as_json, save_model)
    today = _status(history, given, **arguments.all_saved(given))
    asked = {name: given[name] for name in ("levels", "notional") if given[name]}
    losses = today.risk(**asked) if asked else None
    if as_json:
        more = {} if losses is None else asked | {"losses": losses.reset_index().to_dict("records")}
        text = json.dumps(today.to_dict() | more)
    else:
        text = "\n".join([str(today), *(() if losses is None else _losses_in_words(losses, given["notional"], today))])
    if save_model:
        today.model.save(save_model)
    print_lines(text)


@click.command(short_help="Write an HTML report: regimes, risk and a backtest.")
@click.option("-o", "--output", type=options.FILE, default="report.html", help="The page to write.")
@click.option("--csv", type=options.FOLDER, help="Also write the backtest's tables into this folder.")
@click.option("--title", help="The name in the heading.")
@options.history
@options.losses
@options.modelling
@options.trading
def report(output: Path, csv: Path | None, title: str | None, **given: Any) -> None:
    """Write one HTML page on a history's regimes, its risk ahead, and a backtest of both, and print its answers.

    FILE is a CSV, TSV or xlsx export of prices, or - for standard input. Several make a portfolio.

    \b
      hmmfin report
      hmmfin report spy.csv --start 2005 --cost-bps 10 -o spy.html
      hmmfin report spy.csv tlt.csv --weights 60,40 --notional 10e6
    """
    if csv and given["values"] == "levels":
        raise click.UsageError("--values levels has no backtest, so there are no tables for --csv.")
    history = _history(given, output)
    history, notes = history._replace(name=title or history.name), tell_warnings()
    if given["values"] == "levels":
        return level_commands.report(history, given, output)
    from hmmfin.atomic import write_atomically
    from hmmfin.backtesting.result import TABLES
    from hmmfin.report.contents import build_report

    if csv and csv.exists():
        check_outputs([csv / f"{name}.csv" for name in TABLES], arguments.input_files(given))
    found = build_report(history.prices, history.name, given["notional"], **arguments.settings_of(given))
    if csv and found.result is None:
        raise DataError(f"There are no tables for --csv. {found.obstacle}")
    found = replace(
        found,
        obstacle=found.obstacle and one_line(found.obstacle),
        notes=notes,
        origin=history.origin,
        command=command_typed(found.status.as_of),
        price_name=None if given["values"] == "prices" else "Index of the returns",
    )
    page = found.html()
    if csv and found.result:
        note(f"Wrote {len(found.result.to_csv(csv))} tables into {csv}")
    write_atomically(output, page)
    print_words(f"{topic}: {answer}" for topic, answer in found.answers.items())
    print_words(f"Caveat: {caveat}" for caveat in found.status.caveats)
    click.echo(one_line(f"Wrote {output}"))


@click.command(short_help="Print each date's regime and probabilities as CSV.")
@click.option(
    "--view",
    type=click.Choice(["real-time", "filtered", "hindsight", "episodes", "summary"]),
    help="What to print.  [default: real-time]",
)
@options.history
@options.modelling
@options.reusing
def regimes(view: str | None, save_model: Path | None, **given: Any) -> None:
    """Print each date's regime and the regimes' probabilities as CSV. The last row is that of `hmmfin status`.

    FILE is a CSV, TSV or xlsx export of prices, or - for standard input. Several make a portfolio.

    \b
    The views:
      real-time  by models refitted on earlier prices alone, as in the backtest
      filtered   every date by today's model, or by --model, from the prices up to it
      hindsight  every date from all the prices; never trade on it
      episodes   the runs of each regime
      summary    each regime's share, stay, return and volatility

    \b
      hmmfin regimes spy.csv --save-model spy.json > regimes.csv
      hmmfin regimes --ticker SPY --model spy.json | tail -1
    """
    if view == "real-time" and (given["saved"] or given["values"] == "levels"):
        raise click.UsageError("--view real-time refits on prices, so it takes no --model or --values levels.")
    history = _history(given, save_model)
    if given["values"] == "levels":
        return level_commands.regimes(history, given, view, save_model)
    from hmmfin.model import RegimeHMM

    if "forecaster" in (saved := arguments.all_saved(given)):
        raise DataError("--model holds a forecaster, not regimes. Use it with hmmfin forecast or hmmfin status.")
    today = _status(history, given, **saved)
    if view == "episodes":
        table = today.episodes.set_index("regime")
    elif view == "summary":
        table = today.model.summary() if isinstance(today.model, RegimeHMM) else today.regime_summary
    elif view in ("filtered", "hindsight"):
        calls = today.by_last_fit(smoothed=view == "hindsight")
        table = dated_table(calls.labels, calls.probabilities, view)
    else:
        table = dated_table(today.labels, today.regimes, view)
    if not saved and view != "hindsight" and (view == "filtered" or not today.real_time):
        note("One model gives all these rows, and it has seen later ones: only the last is free of hindsight.")
    if save_model:
        today.model.save(save_model)
    print_table(table)


@click.command(short_help="Print the next days' volatility, VaR and shortfall as CSV.")
@click.option("--horizon", type=click.IntRange(1, 1000), metavar="BARS", default=10, help="How far ahead.")
@options.history
@options.losses
@options.modelling
@options.reusing
def forecast(horizon: int, save_model: Path | None, **given: Any) -> None:
    """Print the forecast of the log return from the last close to each bar ahead, as CSV.

    Figures are decimals and are not annualised; VaR and expected shortfall (es) are positive log losses, and the first
    row's are those of `hmmfin status`. --notional adds them in money. --states, --features or --emission put one plain
    model in the default forecaster's place, which adds its regimes' probabilities but forecasts risk less well.

    \b
      hmmfin forecast spy.csv --horizon 5
      hmmfin forecast spy.csv tlt.csv --weights 60,40 --notional 10e6
      hmmfin forecast --ticker SPY --model risk.json
    """
    history = _history(given, save_model)
    if given["values"] == "levels":
        return level_commands.forecast(history, given, horizon, save_model)
    from hmmfin.forecasting import RegimeForecaster
    from hmmfin.regimes import JumpModel, MarketRegimes
    from hmmfin.spelling import simple_loss

    forecaster = arguments.only_saved(given)
    if isinstance(forecaster, MarketRegimes | JumpModel):
        raise DataError("--model holds regimes, not a forecaster. Use it with hmmfin status or hmmfin regimes.")
    if arguments.wants_plain_model(given):
        forecaster = RegimeForecaster(arguments.plain_model(given, "auto"), given["features"])
    today = _status(history, given, forecaster=forecaster)
    ahead, is_plain = today.forecast(horizon), isinstance(today.forecaster, RegimeForecaster)
    if is_plain:
        note("This forecast is the plain HMM's own. The VaR of hmmfin status is from the default forecaster.")
    table = ahead.to_frame(given["levels"]) if given["levels"] else ahead.to_frame()
    if given["notional"]:
        table = table.join(given["notional"] * simple_loss(table.filter(regex="^(var|es)_")).add_suffix("_money"))
    table = (table.join(ahead.regimes) if is_plain else table).assign(as_of=today.as_of)
    if save_model:
        (today.forecaster.model_ if is_plain else today.forecaster).save(save_model)
    print_table(table.assign(caveats=" ".join(today.risk_caveats)) if today.risk_caveats else table)


def _history(given: dict[str, Any], output: Path | None) -> sources.History:
    """The prices, once the command has been checked."""
    arguments.check(given)
    check_outputs([output], arguments.input_files(given))
    history = sources.one_history(given) if given["values"] == "levels" else sources.history(given)
    if isinstance(weights := given["weights"], dict):  # SPY=60 may mean spy.csv, and spy=60 the ticker SPY.
        unnamed = {asset.casefold(): asset for asset in history.prices if asset not in weights}
        given["weights"] = {unnamed.pop(name.casefold(), name): share for name, share in weights.items()}
    return history


def _status(history: sources.History, given: dict[str, Any], **models: Any) -> "Status":
    """Only what the command goes on to read is fitted."""
    from hmmfin.backtesting.questions import lazy_status

    return lazy_status(history.prices, arguments.settings_of(given) | models)


def _losses_in_words(losses: "pd.DataFrame", notional: float | None, today: "Status") -> list[str]:
    from hmmfin.report import wording
    from hmmfin.spelling import bar_name

    spell = wording.money if notional else wording.small_percent
    span = f"next {bar_name(today.prices.index)}" + (f" on {wording.money(notional)}" if notional else "")
    return [
        f"{'Loss:':<10}{span}, {wording.level(level)} VaR {spell(var)}, expected shortfall {spell(shortfall)}"
        for level, var, shortfall in losses.itertuples()
    ]
