"""The report on one price history."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import pandas as pd
from plotly.graph_objects import Figure

from hmmfin import figures
from hmmfin.atomic import write_atomically
from hmmfin.backtesting import BacktestResult, backtest, drawdowns
from hmmfin.backtesting.walk import as_forecaster
from hmmfin.calls import CONFIRMATION
from hmmfin.errors import DataError, held_warnings, warn
from hmmfin.figures.style import finish
from hmmfin.model import RegimeHMM
from hmmfin.prices import as_prices, check_prices
from hmmfin.report import tables, wording
from hmmfin.report.answers import answers
from hmmfin.report.page import render
from hmmfin.report.today import HORIZON, WINDOW, Today, labels, latest_call
from hmmfin.spelling import spell_date

_MOST_EPISODES, _MOST_FINDINGS = 200, 50
_LIBRARIES = ("numpy", "pandas", "numba", "hmmlearn", "deap", "arch")


@dataclass
class Report:
    """What a report shows.

    Attributes
    ----------
    answers : dict
        The opening sentences, by topic.
    result : BacktestResult or None
        None if there could be no backtest; `obstacle` then says why.
    """

    today: Today
    result: BacktestResult | None
    findings: pd.DataFrame
    name: str | None = None
    obstacle: str | None = None
    notes: Sequence[str] = ()
    origin: str | None = None

    @property
    def answers(self) -> dict[str, str]:
        return answers(self.today, self.result) | ({"No backtest": self.obstacle} if self.obstacle else {})

    def html(self) -> str:
        """The page."""
        today, episodes = self.today, self.today.episodes[::-1]
        return render(
            "report.html",
            report=self,
            today=today,
            bar=wording.bar_name(today.bars_per_year),
            unit=wording.bar_name(today.bars_per_year, short=True),
            step=wording.bar_length(today.prices.index),
            confirmation=CONFIRMATION,
            regimes=tables.regime_table(today),
            episodes=tables.episode_table(episodes[:_MOST_EPISODES], today.bars_per_year),
            worst_episodes=tables.episode_table(episodes.nsmallest(3, "drawdown"), today.bars_per_year),
            selection=tables.selection_table(today.model.selection_),
            risk=tables.risk_table(today),
            charts=self._charts(),
            tested=self.result and _backtest_parts(self.result),
            findings=self._findings(),
            settings=self._settings(),
        )

    def _charts(self) -> dict[str, Figure]:
        today, model = self.today, self.today.model
        views = {"Probability, from the bars up to each date": today.probabilities}
        if self.result is None:
            views["Hindsight, from all the bars"] = today.finder.regimes(today.prices, hindsight=True)
        past = {-ago: spell_date(today.prices.index[-1 - ago]) for ago in (30, 15, 0) if ago < len(today.prices)}
        ticks = past | {HORIZON: f"+{wording.counted(HORIZON, wording.bar_name(today.bars_per_year, short=True))}"}
        fan = finish(today.forecast.plot(), height=320)
        return {
            "regimes": figures.regime_chart(today.prices["Close"].rename("Price"), views, labels(today.probabilities)),
            "selection": model.plot_selection(),
            "fan": fan.update_xaxes(title=None, tickvals=list(ticks), ticktext=list(ticks.values())),
        }

    def _findings(self) -> list[str]:
        messages = list(self.findings["message"])
        notes = list(self.notes)
        for message in messages:  # A reader's warning repeats the findings after its own remarks.
            notes = [note.replace(message, "").strip() for note in notes]
        more = [f"check_prices lists {len(messages) - _MOST_FINDINGS:,} more."] * (len(messages) > _MOST_FINDINGS)
        return [*filter(None, notes), *messages[:_MOST_FINDINGS], *more]

    def _settings(self) -> dict[str, Any]:
        today, prices = self.today, self.today.prices
        span = f"{len(prices):,} rows, {spell_date(prices.index[0])} to {spell_date(prices.index[-1])}"
        shown = {
            **({"source": self.origin} if self.origin else {}),
            "data": f"{span}{f' ({prices.index.tz})' if prices.index.tz else ''}; {', '.join(prices)}",
            "closes, SHA-256": hashlib.sha256(prices["Close"].to_numpy("<f8").tobytes()).hexdigest()[:16],
            "today's model": f"{today.finder.model!r} on {', '.join(today.model.feature_names_in_)}",
            "random_state": today.model.random_state,
            "today's forecaster": repr(today.forecaster),
            "bars_per_year": f"{today.bars_per_year:,g}",
        }
        tested = {f"backtest: {name}": value for name, value in (self.result.settings if self.result else {}).items()}
        tested.pop("backtest: bars_per_year", None)
        return shown | tested | {"libraries": ", ".join(f"{name} {version(name)}" for name in _LIBRARIES)}


def _backtest_parts(result: BacktestResult) -> dict[str, Any]:
    hindsight, closes = result.hindsight, result.prices["Close"].loc[result.regimes.index].rename("Price")
    views = {"Real time: as known at each close": result.regimes, "Hindsight: not tradable": hindsight.regimes}
    rules = result.returns.assign(constant_hindsight=result.constant_hindsight).rename(columns=wording.RULES)
    # "No change" trails so far that it would flatten the other lines.
    rivals = {wording.FORECASTERS[name]: frame for name, frame in result.baselines.items() if name != "no_change"}
    return {
        "regimes": figures.regime_chart(closes, views, labels(result.regimes)),
        "call": latest_call(result.regimes),
        "disagreement": (result.regimes.idxmax(axis=1) != hindsight.regimes.idxmax(axis=1)).mean(),
        "breaches": figures.breach_chart(result.forecasts),
        "calibration": figures.calibration_chart(result.forecasts),
        "gain": figures.gain_chart(result.forecasts, rivals),
        **tables.score_tables(result.scores),
        "equity": figures.equity_chart(rules, drawdowns(rules.iloc[:, :2])),
        "years": figures.years_chart(result.by_year.iloc[:, :2].rename(columns=wording.RULES)),
        "performance": tables.performance_table(result.performance),
        "by_regime": tables.by_regime_table(result),
    }


def build_report(prices: Any, todays_model: RegimeHMM | None, **options: Any) -> Report:
    """Work out all that `write_report` shows. `options` are the backtest's."""
    checked, result, obstacle = as_prices(prices), None, None
    forecaster, window = as_forecaster(options.get("forecaster")), options.get("window", WINDOW)
    with held_warnings():
        findings = check_prices(prices)
        today = Today.of(
            checked, todays_model, options.get("features"), forecaster, window, options.get("bars_per_year")
        )
        try:
            result = backtest(checked, **options)
            _ = result.scores  # The forecasts are lazy, and may be refused too.
        except DataError as error:
            result, obstacle = None, str(error)
    if obstacle:
        warn(f"The report has no backtest. {obstacle}")
    return Report(today, result, findings, obstacle=obstacle)


def report_on(result: BacktestResult, name: str | None = None) -> Report:
    """Work out all that `write_backtest` shows."""
    today = Today.of(result.prices, None, None, result.forecaster, result.settings["window"], result.bars_per_year)
    return Report(today, result, check_prices(result.prices), name)


def write_report(prices: Any, path: str | os.PathLike[str], *, name: str | None = None, **options: Any) -> Report:
    """Write the report on a price history: with a backtest, or saying why there can be none.

    Parameters
    ----------
    prices : DataFrame or Series
    path : str or path
    name : str, optional
        For the heading.
    **options
        As for `backtest`. A `model` and `features` serve today's regimes too, with `log_return` put first.

    Examples
    --------
    >>> import tempfile
    >>> import hmmfin as hf
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     report = write_report(hf.sample_prices()[-900:], f"{folder}/report.html", name="S&P 500")
    >>> list(report.answers)
    ['Regime', 'Risk', 'Forecasts', 'Strategy']
    """
    report = build_report(prices, options.get("model"), **options)
    report.name = name
    write_atomically(path, report.html())
    return report


def write_backtest(result: BacktestResult, path: str | os.PathLike[str], name: str | None = None) -> None:
    """Write the report on a backtest, as `result.to_html(path)` does. Today's regimes are a default `RegimeHMM`'s.

    Examples
    --------
    >>> import tempfile
    >>> import hmmfin as hf
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_backtest(hf.backtest(hf.sample_prices()[-800:]), f"{folder}/report.html")
    ...     os.listdir(folder)
    ['report.html']
    """
    write_atomically(path, report_on(result, name).html())
