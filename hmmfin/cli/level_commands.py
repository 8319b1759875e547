"""What the commands do with --values levels. One model is fitted to the whole series, and nothing is traded."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from hmmfin.cli import arguments
from hmmfin.cli.arguments import Given
from hmmfin.cli.console import command_typed, dated_table, note, one_line, print_table, print_words
from hmmfin.cli.sources import History

if TYPE_CHECKING:
    import pandas as pd

    from hmmfin.model import RegimeHMM


def status(history: History, given: Given, as_json: bool, save_model: Path | None) -> None:
    from hmmfin.report.level_page import LevelReport

    found = LevelReport(*_fitted(history, given, save_model))
    if as_json:
        click.echo(json.dumps(found.to_dict()))
    else:
        print_words(f"{topic}: {answer}" for topic, answer in found.answers.items())


def report(history: History, given: Given, output: Path) -> None:
    from hmmfin.atomic import write_atomically
    from hmmfin.report.level_page import LevelReport

    found = LevelReport(*_fitted(history, given))
    write_atomically(output, found.html(history.name, history.origin, command_typed(found.series.index[-1])))
    print_words(f"{topic}: {answer}" for topic, answer in found.answers.items())
    click.echo(one_line(f"Wrote {output}"))


def regimes(history: History, given: Given, view: str | None, save_model: Path | None) -> None:
    from hmmfin.calls import Calls, Confirmation

    series, model = _fitted(history, given, save_model)
    if view == "episodes":
        table = model.episodes(series).set_index("regime")
    elif view == "summary":
        table = model.summary()
    else:
        calls = Calls(model.smooth(series) if view == "hindsight" else model.predict_proba(series), Confirmation())
        table = dated_table(calls.labels, calls.probabilities, view)
    if not given["saved"]:
        note("The model is of the whole series, so only the last row is free of hindsight.")
    print_table(table)


def forecast(history: History, given: Given, horizon: int, save_model: Path | None) -> None:
    series, model = _fitted(history, given, save_model)
    ahead = model.forecast(series, horizon)
    print_table(ahead.to_frame().join(ahead.regimes).assign(as_of=series.index[-1]))


def _fitted(history: History, given: Given, save_model: Path | None = None) -> "tuple[pd.Series, RegimeHMM]":
    assert not isinstance(history.prices, dict)
    series = history.prices["Close"].dropna().rename("Level")
    model = arguments.only_saved(given) if given.get("saved") else None
    if model is None:
        lags = {"ar_order": given["lags"], "ar_form": "mean-adjusted"} if given["lags"] else {}
        model = arguments.plain_model(given, "auto", values="levels", **lags).fit(series)
    if save_model:
        model.save(save_model)
    return series, model
