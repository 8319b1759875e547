"""The commands for one price history."""

import textwrap
from pathlib import Path
from typing import Any

import click

from hmmfin.cli import options, sources
from hmmfin.cli.console import check_outputs, note, one_line, print_table, warnings_told
from hmmfin.errors import DataError

_MODELLING = ("states", "features", "emission", "seed")
_PLAIN = str.maketrans("−–“”", '--""')  # Not every console has these.


@click.command(short_help="Write an HTML report: regimes, risk and a backtest.")
@click.option("-o", "--output", type=options.FILE, default="report.html", help="The page to write.")
@click.option("--csv", type=options.FOLDER, help="Also write the backtest's tables into this folder.")
@click.option("--title", help="The name in the heading.")
@options.one_history
@options.modelling
@options.trading
def report(output: Path, csv: Path | None, title: str | None, **given: Any) -> None:
    """Write one HTML page on a history's regimes, its risk ahead, and a backtest of both, and print its answers.

    FILE is a CSV, TSV or xlsx export of prices, or - for standard input. Unless --states says otherwise, today's
    regimes get the count that suits them and the backtest gets two.

    \b
      hmmfin report
      hmmfin report spy.csv --start 2005 --cost-bps 10 -o spy.html
      hmmfin report --ticker SPY --csv tables
    """
    check_outputs([output], [given["file"]])
    history = sources.one_history(given)
    notes = warnings_told()
    from hmmfin.atomic import write_atomically
    from hmmfin.backtesting.result import TABLES
    from hmmfin.report.contents import build_report

    if csv and csv.exists():
        check_outputs([csv / f"{name}.csv" for name in TABLES], [given["file"]])
    found = build_report(
        history.prices,
        options.chosen_model(given, "auto"),
        model=options.chosen_model(given, 2),
        **options.terms(given),
        **options.schedule(given, history.prices),
    )
    if csv and found.result is None:
        raise DataError(f"There are no tables for --csv. {found.obstacle}")
    found.name, found.origin, found.notes = title or history.name, history.origin, notes
    page = found.html()
    if csv and found.result:
        note(f"Wrote {len(found.result.to_csv(csv))} tables into {csv}")
    write_atomically(output, page)
    for topic, answer in found.answers.items():
        click.echo(textwrap.fill(one_line(f"{topic}: {answer}"), 100, subsequent_indent="  ").translate(_PLAIN))
    click.echo(one_line(f"Wrote {output}"))


@click.command(short_help="Print each date's regime and probabilities as CSV.")
@click.option(
    "--view",
    type=click.Choice(["filtered", "real-time", "hindsight", "episodes", "summary"]),
    default="filtered",
    help="What to print.",
)
@options.one_history
@options.modelling
@options.reusing
@options.refitting
def regimes(view: str, save_model: Path | None, saved: Path | None, **given: Any) -> None:
    """Print each date's regime and the regimes' probabilities as CSV.

    FILE is a CSV, TSV or xlsx export of prices, or - for standard input.

    \b
    The views:
      filtered   each row from the prices up to it, by one model of the whole history
      real-time  by models refitted on earlier prices alone, as in the backtest
      hindsight  each row from all the prices; never trade on it
      episodes   the runs of each regime
      summary    each regime's return, volatility and duration

    \b
      hmmfin regimes spy.csv --save-model spy.json > regimes.csv
      hmmfin regimes --ticker SPY --model spy.json | tail -1
    """
    if saved and view == "real-time":
        raise click.UsageError("--view real-time fits its own models, so it takes no --model.")
    prices, model = _start(given, saved, save_model)
    from hmmfin.backtesting import backtest
    from hmmfin.model import RegimeHMM
    from hmmfin.report.today import labels

    if saved and not isinstance(model, RegimeHMM):
        raise DataError(f"{saved} holds a forecaster, not regimes. Use it with hmmfin forecast.")
    observed = _observed(prices, model, given["features"])
    if view == "real-time":
        unfitted, schedule = options.chosen_model(given, 2), options.schedule(given, prices)
        result = backtest(prices, model=unfitted, features=given["features"], **schedule)
        model, probabilities = result.model, result.regimes
    else:
        model = model if saved else options.chosen_model(given, "auto").fit(observed)
        probabilities = model.smooth(observed) if view == "hindsight" else model.predict_proba(observed)
    if view == "episodes":
        table = model.episodes(observed).set_index("regime")
    elif view == "summary":
        table = model.summary()
    else:
        table = probabilities.rename_axis(index="date", columns=None)
        table.insert(0, "regime", labels(probabilities))
        table = table.add_prefix("hindsight_") if view == "hindsight" else table
    if not saved and view in ("filtered", "episodes"):
        note("The model is of the whole history, so past rows have hindsight in it; --view real-time has none.")
    if save_model:
        model.save(save_model)
    print_table(table)


@click.command(short_help="Print the next days' volatility, VaR and shortfall as CSV.")
@click.option("--horizon", type=click.IntRange(1, 1000), metavar="BARS", default=10, help="How far ahead.")
@options.one_history
@options.modelling
@options.reusing
def forecast(horizon: int, save_model: Path | None, saved: Path | None, **given: Any) -> None:
    """Print the forecast of the log return from the last close to each bar ahead, as CSV.

    Figures are decimals and are not annualised; VaR and expected shortfall (es) are positive losses. They come from
    the default forecaster, fitted to the last 2,520 returns. --states, --features, --emission or --seed put one
    plain model in its place, which adds its regimes' probabilities but forecasts risk less well.

    \b
      hmmfin forecast spy.csv --horizon 5
      hmmfin forecast --ticker SPY --save-model risk.json
      hmmfin forecast --ticker SPY --model risk.json
    """
    prices, model = _start(given, saved, save_model)
    from hmmfin.forecasting import ScaledPool
    from hmmfin.model import RegimeHMM
    from hmmfin.predictive import Forecast
    from hmmfin.report.today import WINDOW, recent

    prices = recent(prices, WINDOW)
    if isinstance(model, RegimeHMM) or any(given[name] is not None for name in _MODELLING):
        observed = _observed(prices, model, given["features"])
        model = model if saved else options.chosen_model(given, "auto").fit(observed)
        ahead = model.forecast(observed, horizon)
        if not isinstance(ahead, Forecast) or observed.columns[0] != "log_return":
            raise DataError(f"{saved} is not a model of log returns, so it cannot forecast them.")
        table = ahead.to_frame().join(ahead.regimes)
    else:
        model = model if saved else ScaledPool().fit(prices)
        table = model.forecast(prices, horizon).to_frame()
    if save_model:
        model.save(save_model)
    print_table(table.assign(as_of=prices.index[-1]))


def _start(given: dict[str, Any], saved: Path | None, save_model: Path | None) -> tuple[Any, Any]:
    """The checked prices, and any saved model."""
    if saved and (fixed := [name for name in _MODELLING if given[name] is not None]):
        raise click.UsageError(f"A saved model is used as it is, so --model takes no --{fixed[0]}.")
    check_outputs([save_model], [given["file"], saved])
    prices = sources.one_history(given).prices
    from hmmfin.prices import as_prices
    from hmmfin.storage import load_model

    return as_prices(prices), load_model(saved) if saved else None


def _observed(prices: Any, saved: Any, features: list[str] | None) -> Any:
    """The features that a saved model was fitted on, or else those named."""
    from hmmfin.features import build

    if saved is None:
        return build(prices, features or "log_return")
    columns = list(saved.fitted_.encoding.values.names)
    if columns == [0]:  # Fitted on a bare array.
        return build(prices)
    try:
        return build(prices, ["fractional_ohlc" if str(name).startswith("frac") else name for name in columns])[columns]
    except DataError as error:
        raise DataError(
            f"The saved model observes {columns}, which cannot be made from these prices. {error}"
        ) from None
