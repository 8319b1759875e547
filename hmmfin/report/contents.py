"""The report on one asset or one portfolio."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Unpack

from hmmfin.atomic import write_atomically
from hmmfin.backtesting import BacktestResult, Status, backtest, status
from hmmfin.backtesting.terms import Settings
from hmmfin.errors import DataError, held_warnings, warn
from hmmfin.forecasting import ScaledPool
from hmmfin.predictive.risk import check_notional
from hmmfin.prices import Basket, Prices
from hmmfin.report import answers, sections
from hmmfin.report.answers import Answer
from hmmfin.report.basket_parts import BasketParts
from hmmfin.report.facts import Facts
from hmmfin.report.page import render
from hmmfin.spelling import spell_date, spell_setting

_MOST_FINDINGS = 50


@dataclass(frozen=True, eq=False)
class Report:
    """What a report shows. It fits nothing: all of it is read from a status and a backtest.

    Attributes
    ----------
    status : Status
        The last close.
    result : BacktestResult or None
        None if there could be no backtest; `obstacle` then says why.
    answers : dict
        The opening sentences, by topic.
    name : str or None
        For the heading.
    """

    facts: Facts
    name: str | None = None
    obstacle: str | None = None
    notes: Sequence[str] = ()  # the reader's warnings
    origin: str | None = None
    command: str | None = None
    price_name: str | None = None
    scan_link: str | None = None

    @property
    def status(self) -> Status:
        return self.facts.status

    @property
    def result(self) -> BacktestResult | None:
        return self.facts.result

    @property
    def answers(self) -> dict[str, str]:
        return {topic: str(answer) for topic, answer in self._answers.items()}

    def html(self) -> str:
        """The page.

        Returns
        -------
        str
        """
        facts, result = self.facts, self.result
        usual_name = "Portfolio's value" if facts.is_basket else "Adjusted close" if facts.is_adjusted else "Close"
        with held_warnings():  # The page lists the findings.
            return render(
                "report.html",
                report=self,
                facts=facts,
                cards=answers.cards(facts),
                answers=self._answers,
                holdings=answers.holdings(self.status.portfolio.weights),
                regimes=sections.regime_section(facts, self.price_name or usual_name),
                risk=sections.risk_section(facts),
                basket=self._basket and self._basket.section(),
                forecasts=result and sections.forecast_section(facts, result),
                strategy=result and sections.strategy_section(result),
                model=sections.model_section(self.status.model),
                findings=self._findings(),
                settings=self._settings(),
            )

    @cached_property
    def _basket(self) -> BasketParts | None:
        return BasketParts(self.facts) if self.facts.is_basket else None

    @cached_property
    def _answers(self) -> dict[str, Answer]:
        facts, result = self.facts, self.result
        found = {"Regime": answers.regime_answer(facts), "Risk": answers.risk_answer(facts)}
        if self._basket:
            found |= self._basket.answers()
        if result is None:
            return found | {"No backtest": Answer("These answers are untested.", self.obstacle or "")}
        is_default = result.settings["forecaster"] == spell_setting(ScaledPool())
        return found | {
            "Forecasts": answers.forecast_answer(result.scores, result.risk_tests.loc[facts.level], is_default),
            "Strategy": answers.strategy_answer(facts),
        }

    def _findings(self) -> list[str]:
        messages, notes = list(self.facts.findings["message"]), [*self.notes, *self.facts.alignment]
        for message in messages:  # A warning repeats the findings after its own remarks.
            notes = [note.replace(message, "").strip() for note in notes]
        more = [f"There are {len(messages) - _MOST_FINDINGS:,} more."] * (len(messages) > _MOST_FINDINGS)
        return [*filter(None, notes), *messages[:_MOST_FINDINGS], *more]

    def _settings(self) -> dict[str, Any]:
        prices = self.status.prices
        zone = f" ({prices.index.tz})" if prices.index.tz else ""
        span = f"{len(prices):,} rows, {spell_date(prices.index[0])} to {spell_date(prices.index[-1])}{zone}"
        return {
            "source": self.origin,
            "data": f"{span}; {', '.join(prices)}",
            "closes, SHA-256": hashlib.sha256(prices["Close"].to_numpy("<f8").tobytes()).hexdigest()[:16],
            **(self.result or self.status).settings,
            "notional": self.facts.notional,
        }


def report_on(result: BacktestResult, name: str | None = None, notional: float | None = None) -> Report:
    """The report on a finished backtest."""
    if notional is not None:
        check_notional(notional)
    _ = result.scores  # The forecasts are made when first read, and may be refused then.
    return Report(Facts(result.status, result, notional), name)


def build_report(
    prices: Prices | Basket, name: str | None = None, notional: float | None = None, **options: Unpack[Settings]
) -> Report:
    """The report with a backtest, or else with the status alone and a warning."""
    if notional is not None:
        check_notional(notional)
    try:
        return report_on(backtest(prices, **options), name, notional)
    except DataError as error:
        obstacle = str(error)
    with held_warnings():  # The backtest has given them.
        today = status(prices, **options)
    warn(f"The report has no backtest. {obstacle}")
    return Report(Facts(today, None, notional), name, obstacle)


def write_report(
    prices: Prices | Basket,
    path: str | os.PathLike[str],
    *,
    name: str | None = None,
    notional: float | None = None,
    **options: Unpack[Settings],
) -> Report:
    """Write the report on a history or a portfolio: with a backtest, or saying why there can be none.

    Parameters
    ----------
    prices : DataFrame, Series or dict
        One history, or a basket.
    path : str or path
        The file to write.
    name : str, optional
        For the heading.
    notional : float, optional
        The amount held. Losses are then shown in money too.
    **options
        As for `backtest`.

    Returns
    -------
    Report
        With the page's `answers`, `status` and `result`.

    Examples
    --------
    >>> import tempfile
    >>> import hmmfin as hf
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     report = write_report(hf.sample_prices()[-900:], f"{folder}/report.html", name="S&P 500")
    >>> list(report.answers)
    ['Regime', 'Risk', 'Forecasts', 'Strategy']
    """
    report = build_report(prices, name, notional, **options)
    write_atomically(path, report.html())
    return report


def write_backtest(
    result: BacktestResult, path: str | os.PathLike[str], name: str | None = None, notional: float | None = None
) -> None:
    """Write the report on a backtest, as `result.to_html(path)` does.

    Parameters
    ----------
    result : BacktestResult
        What `backtest` returned.
    path, name, notional
        As for `write_report`.

    Examples
    --------
    >>> import tempfile
    >>> import hmmfin as hf
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_backtest(hf.backtest(hf.sample_prices()[-800:]), f"{folder}/report.html")
    ...     os.listdir(folder)
    ['report.html']
    """
    write_atomically(path, report_on(result, name, notional).html())
