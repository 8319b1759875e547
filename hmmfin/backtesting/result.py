"""What a backtest found. Anything costly is computed when it is first read."""

import os
from dataclasses import dataclass
from functools import cached_property
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from hmmfin.atomic import write_atomically
from hmmfin.backtesting.call_scores import score_trend_calls, score_volatility_calls
from hmmfin.backtesting.performance import (
    FEWEST_TO_RESAMPLE,
    SharpeInterval,
    drawdowns,
    measure_performance,
    sharpe_interval,
)
from hmmfin.backtesting.risk_tests import backtest_risk
from hmmfin.backtesting.rules import inputs_of
from hmmfin.backtesting.run import Run
from hmmfin.backtesting.scores import score_forecasts
from hmmfin.backtesting.today import Status
from hmmfin.backtesting.trading import Book, Market, above_average
from hmmfin.calls import Calls
from hmmfin.errors import DataError, held_warnings
from hmmfin.forecasting import BASELINES
from hmmfin.prices.calendars import without_gaps, yearly_pace
from hmmfin.regimes import MarketRegimes
from hmmfin.spelling import bar_name, spell_date
from hmmfin.spreadsheets import as_csv

TABLES = (
    *("regimes", "labels", "call_scores"),
    *("forecasts", "scores", "risk_tests"),
    *("positions", "returns", "performance", "by_year", "by_regime"),
)


@dataclass(frozen=True)
class Hindsight:
    """NOT achievable: the same rule on regimes smoothed by a model fitted to the whole history.

    It shows what the usual mistake would have claimed. The rule is named `hindsight_not_tradable` throughout.
    """

    regimes: pd.DataFrame
    labels: pd.Series
    returns: pd.Series
    performance: pd.DataFrame

    def __repr__(self) -> str:
        return f"With hindsight, which nobody could have traded on:\n{self.performance.round(3).to_string()}"


class BacktestResult:
    """The outcome of `backtest`. Its tables are pandas objects, and the costly ones are computed when first read.

    Attributes
    ----------
    prices : DataFrame
        The prices used, adjusted; for a basket, the portfolio's.
    regimes : DataFrame
        Each regime's probability at each close after the first training window, from a model fitted by then.
    labels : Series
        The regime called at each of those closes.
    positions : Series or DataFrame
        The strategy's share of wealth in the asset, or in each of a basket's, dated by the bar whose return it earns.
    returns : DataFrame
        Simple returns, net of costs, of `strategy`, `buy_and_hold` and `moving_average` (200 days). For a basket, of
        `strategy`, `benchmark` (the weights, rebalanced every bar) and `no_regimes` (the rule without them).
    book : Book
        The strategy's `positions`, the share of wealth `traded` to reach them, and its `returns`.
    benchmark : str
        The column of `returns` that the strategy is judged against.
    bars_per_year : float
        As used for annual figures.
    settings : dict
        The arguments of the run, as text and numbers.

    Examples
    --------
    >>> import hmmfin as hf
    >>> result = hf.backtest(hf.sample_prices("sp500")[-1250:])
    >>> list(result.performance.index)
    ['strategy', 'buy_and_hold', 'moving_average', 'constant_hindsight']
    """

    def __init__(self, run: Run) -> None:
        portfolio, given = run.portfolio, run.terms.given
        run.schedule.require(len(portfolio), given["delay"] + 3)
        if not run.real_time.exists or len(run.calls.labels) < given["delay"] + 3:
            raise DataError("regimes_from is too short: its first training window ends too late to trade on its calls.")
        self._run, self.prices = run, portfolio.prices
        self.regimes, self.labels = run.calls.probabilities, run.calls.labels
        self.bars_per_year = run.bars_per_year
        self.settings = run.settings | {"bars_per_year": self.bars_per_year}
        self.strategy = run.terms.strategy
        self.benchmark = "benchmark" if portfolio.is_basket else "buy_and_hold"
        closes = portfolio.closes.loc[self.labels.index]
        self.market = Market.of(closes, run.terms.rates, given["cost_bps"], given["delay"])
        self._targets = run.targets(self.regimes, self.labels)
        self.book = self.market.trade(self._targets)
        held = self.book.positions
        self.positions = held if portfolio.is_basket else held.iloc[:, 0].rename("position")

    @cached_property
    def returns(self) -> pd.DataFrame:
        return pd.DataFrame({name: book.returns for name, book in self._books.items()})

    @cached_property
    def status(self) -> Status:
        """The last close, as `status` gives it."""
        return Status(self._run)

    @property
    def caveats(self) -> list[str]:
        """What looks wrong in the prices, or in the regime model, and can move the results."""
        return self._run.caveats

    @property
    def model(self) -> Any:
        """The regime model as last fitted."""
        return self.status.model

    @property
    def episodes(self) -> pd.DataFrame:
        """The runs of `labels`: regime, start, end, length, simple return and drawdown."""
        return self.status.episodes

    @property
    def regime_summary(self) -> pd.DataFrame:
        """Each regime's share of `labels`, its mean stay, and the return and volatility of the bars that followed."""
        return self.status.regime_summary

    @cached_property
    def correlation_regimes(self) -> Status:
        """Whether a basket's two sides hedge each other, in real time: see its `labels` and `asset_summary`."""
        return Status(self._run.with_model(MarketRegimes(kind="correlation")), self._run)

    @cached_property
    def call_scores(self) -> pd.DataFrame:
        """What the calls said of the volatility to come, beside banded EWMA; for trends, beside a banded average."""
        closes = self.prices["Close"]
        if "bear" in self._run.real_time.model.names:
            return score_trend_calls(self.labels, closes, self.bars_per_year)
        return score_volatility_calls(self.labels, closes, self._run.schedule, self.bars_per_year)

    @property
    def forecasts(self) -> pd.DataFrame:
        """One-step forecasts, as `walk_forward` gives them."""
        return self._run.walk.forecasts

    @property
    def forecaster(self) -> Any:
        """The forecaster as last fitted."""
        return self._run.walk.refits.last

    @cached_property
    def baselines(self) -> dict[str, pd.DataFrame]:
        """The forecasts, on the same folds, of `no_regimes`, `gjr_garch`, `har`, `ewma` and `no_change`."""
        return {name: self.baseline(name) for name in BASELINES}

    def baseline(self, name: str) -> pd.DataFrame:
        """One of `baselines`, without fitting the others.

        Parameters
        ----------
        name : {"no_regimes", "gjr_garch", "har", "ewma", "no_change"}

        Returns
        -------
        DataFrame
            Like `forecasts`.
        """
        return self._run.baseline(name).forecasts

    @cached_property
    def scores(self) -> pd.DataFrame:
        """`score_forecasts` of the `forecaster` and its baselines."""
        return score_forecasts({"forecaster": self.forecasts, **self.baselines})

    @cached_property
    def risk_tests(self) -> pd.DataFrame:
        """`backtest_risk` of the forecasts: breaches, Basel's traffic light and the shortfall, at each level."""
        return backtest_risk(self.forecasts)

    @cached_property
    def performance(self) -> pd.DataFrame:
        """Annual figures, a row for each rule, with `turnover` in multiples of wealth and the mean `exposure`."""
        return self.measure(self._books | {"constant_hindsight": self._constant})

    @property
    def constant_hindsight(self) -> pd.Series:
        """The returns of a constant position, sized in hindsight to have the strategy's volatility."""
        return self._constant.returns.rename("constant_hindsight")

    @property
    def drawdowns(self) -> pd.DataFrame:
        """Each rule's loss since its highest wealth."""
        return drawdowns(self.returns)

    @property
    def cash(self) -> pd.Series:
        """What cash earned on each bar."""
        return self.market.cash.rename("cash")

    @property
    def mean_cash_rate(self) -> float:
        """The mean annual rate of cash over the bars traded, as a decimal."""
        return float(self.market.rates.mean())

    @cached_property
    def sharpe_interval(self) -> SharpeInterval:
        """The strategy's Sharpe ratio less the benchmark's: `difference`, and `low` to `high` at 95%."""
        excess = self.returns.sub(self.cash, axis=0)
        pace = yearly_pace(excess.index, self.bars_per_year)
        return sharpe_interval(excess["strategy"], excess[self.benchmark], pace)

    @property
    def is_brief(self) -> bool:
        """Whether the record is too short for a verdict: under a year or 250 bars, whichever is less."""
        return len(self.book.returns) < max(min(self.bars_per_year, 250), FEWEST_TO_RESAMPLE)

    @property
    def by_year(self) -> pd.DataFrame:
        """Each rule's return in each calendar year; the first and last may be partial."""
        return (1 + self.returns).groupby(self.returns.index.year.rename("year")).prod() - 1

    @property
    def by_regime(self) -> pd.DataFrame:
        """By the call at the close before: share of bars, exposure, compounded annual return and volatility."""
        regime = pd.Categorical(self.labels.shift().loc[self.returns.index], self.regimes.columns)
        returns = without_gaps(self.returns)
        groups = returns.groupby(regime, observed=False)
        with np.errstate(divide="ignore"):
            growth = np.log1p(returns).groupby(regime, observed=False).mean()
        columns = [
            (groups.size() / len(regime)).rename("share"),
            self.book.positions.sum(axis=1).groupby(regime, observed=False).mean().rename("exposure"),
            np.expm1(growth * self.bars_per_year).add_suffix("_return"),
            (groups.std() * np.sqrt(self.bars_per_year)).add_suffix("_volatility"),
        ]
        return pd.concat(columns, axis=1).set_axis(self.regimes.columns.rename("regime"))

    @cached_property
    def hindsight(self) -> Hindsight:
        """What trading on smoothed regimes would have claimed. See `Hindsight`."""
        run, model = self._run, clone(self._run.real_time.model)
        source = run.real_time.refits.portfolio.shown_to(model)
        with held_warnings():
            model.learn(source)
            smoothed = model.regimes(source, hindsight=True)
        calls = run.on_traded_dates(Calls(smoothed, model.confirmation))
        regimes, labels = calls.probabilities.loc[self.labels.index], calls.labels.loc[self.labels.index]
        name, book = "hindsight_not_tradable", self.market.trade(run.targets(regimes, labels))
        return Hindsight(regimes, labels, book.returns.rename(name), self.measure({name: book}))

    def to_html(self, path: str | os.PathLike[str], name: str | None = None, notional: float | None = None) -> None:
        """Write the report: one page that works offline.

        Parameters
        ----------
        path : str or path
        name : str, optional
            For the heading.
        notional : float, optional
            The amount held, to show losses in money.
        """
        from hmmfin.report import write_backtest

        write_backtest(self, path, name, notional)

    def to_csv(self, folder: str | os.PathLike[str]) -> list[Path]:
        """Write each table as a CSV file.

        Parameters
        ----------
        folder : str or path
            It is made if need be.

        Returns
        -------
        list of Path
        """
        folder = Path(folder).expanduser()
        tables = {folder / f"{name}.csv": as_csv(pd.DataFrame(getattr(self, name))) for name in TABLES}
        folder.mkdir(parents=True, exist_ok=True)
        for path, text in tables.items():
            write_atomically(path, text.encode())
        return list(tables)

    def __repr__(self) -> str:
        return "\n".join([self._heading, self.performance.round(3).to_string(), *self._notes])

    def _repr_html_(self) -> str:
        notes = "<br>".join(map(escape, self._notes))
        shares = dict.fromkeys(["annual_return", "volatility", "max_drawdown", "exposure"], "{:z.1%}".format)
        table = self.performance.to_html(formatters=shares, float_format="{:z.2f}".format)
        return f"<p><b>{escape(self._heading)}</b></p>{table}<p>{notes}</p>"

    @property
    def _heading(self) -> str:
        dates, market = self.returns.index, self.market
        span = f"{spell_date(dates[0])} to {spell_date(dates[-1])}: {len(dates):,} {bar_name(self.prices.index)}s"
        terms = f"{market.cost_bps:g} bp a trade, delay {market.delay}, cash at {self.mean_cash_rate:.2%} a year"
        return f"Backtest, {span} at {self.bars_per_year:,g} a year, {terms}"

    @property
    def _notes(self) -> list[str]:
        difference, low, high = self.sharpe_interval
        interval = "" if np.isnan(low) else f" (95% interval {low:+.2f} to {high:+.2f})"
        verdict = "too early to say" if self.is_brief else "within chance" if low <= 0 <= high else "more than chance"
        return [
            f"The strategy: {self._run.explanation}",
            f"Sharpe less {self.benchmark}'s: {difference:+.2f}{interval}, {verdict}.",
            "constant_hindsight is a fixed position, sized in hindsight to match the strategy's volatility.",
            *self.caveats,
        ]

    @cached_property
    def benchmark_book(self) -> Book:
        """The benchmark's positions, trades and returns."""
        return self.market.trade(self._run.portfolio.weights.to_numpy())

    @cached_property
    def _books(self) -> dict[str, Book]:
        portfolio, trade = self._run.portfolio, self.market.trade
        books = {"strategy": self.book, self.benchmark: self.benchmark_book}
        if portfolio.is_basket:
            return books | {"no_regimes": trade(self._without_regimes())}
        invested = above_average(self.prices["Close"], self._run.early_bars_per_year)
        return books | {"moving_average": trade(invested.to_frame())}

    def _without_regimes(self) -> pd.DataFrame:
        """The rule on forecasts with no memory of regimes. If it reads none, its own mean position so far."""
        if not {"volatility", "covariance"} & set(inputs_of(self.strategy)):
            return self._targets.expanding().mean()
        usual = self.regimes.expanding().mean()
        return self._run.targets(usual, usual.idxmax(axis=1), self._run.baseline("no_regimes"))

    @cached_property
    def _constant(self) -> Book:
        risk = self.returns.sub(self.cash, axis=0).std()
        size = risk["strategy"] / risk[self.benchmark] if risk[self.benchmark] else 0.0
        return self.market.trade(size * self._run.portfolio.weights.to_numpy())

    def measure(self, books: dict[str, Book], dates: pd.Index | slice = slice(None)) -> pd.DataFrame:
        """The figures of `performance` for these books, on some of their dates."""
        returns = pd.DataFrame({name: book.returns.loc[dates] for name, book in books.items()})
        pace = yearly_pace(returns.index, self.bars_per_year)
        return measure_performance(returns, pace, self.cash.loc[dates]).assign(
            turnover=[book.traded.loc[dates].mean() * pace for book in books.values()],
            exposure=[book.positions.loc[dates].sum(axis=1).mean() for book in books.values()],
        )
