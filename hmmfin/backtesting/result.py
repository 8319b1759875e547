"""What a backtest found. Anything costly is computed when it is first read."""

import os
from dataclasses import asdict, dataclass
from functools import cached_property
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from hmmfin import prices as price_data
from hmmfin.atomic import write_atomically
from hmmfin.backtesting.performance import SharpeInterval, drawdowns, measure_performance, sharpe_interval
from hmmfin.backtesting.refits import Schedule
from hmmfin.backtesting.scores import score_forecasts
from hmmfin.backtesting.strategies import Strategy, targets
from hmmfin.backtesting.trading import Market, above_average
from hmmfin.backtesting.walk import run_forecaster
from hmmfin.calls import turbulence_order
from hmmfin.errors import held_warnings
from hmmfin.features.closes import returns_of
from hmmfin.forecasting import BASELINES, RegimeForecaster
from hmmfin.model import RegimeHMM

TABLES = ("regimes", "forecasts", "positions", "returns", "scores", "performance", "by_year", "by_regime")


@dataclass(frozen=True)
class Hindsight:
    """NOT achievable: the same rule on regimes smoothed by a model fitted to the whole history.

    It shows what the usual mistake would have claimed. The rule is named `hindsight_not_tradable` throughout.
    """

    regimes: pd.DataFrame
    returns: pd.Series
    performance: pd.DataFrame

    def __repr__(self) -> str:
        return f"With hindsight, which nobody could have traded on:\n{self.performance.round(3).to_string()}"


class BacktestResult:
    """The outcome of `backtest`. Its tables are pandas objects.

    Attributes
    ----------
    prices : DataFrame
        The prices used, adjusted.
    regimes : DataFrame
        Each regime's probability at each close after the first training window, from a model fitted before it.
    positions : Series
        The strategy's share of wealth in the asset, dated by the bar whose return it earns.
    returns : DataFrame
        Simple returns, net of costs, of `strategy`, `buy_and_hold` and `moving_average` (200 days).
    model : RegimeHMM
        As last fitted.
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

    def __init__(
        self,
        prices: pd.DataFrame,
        regimes: pd.DataFrame,
        finder: RegimeForecaster,
        forecaster: Any,
        strategy: Strategy,
        market: Market,
        schedule: Schedule,
        cash: Any,
        bars_per_year: float | None,
    ) -> None:
        self.prices, self.regimes, self.strategy = prices, regimes, strategy
        self.model: RegimeHMM = finder.model_
        self._finder, self._forecaster, self._market, self._schedule = finder, forecaster, market, schedule
        self.bars_per_year = bars_per_year or price_data.bars_per_year(prices.index)
        self._early_bars_per_year = bars_per_year or price_data.bars_per_year(prices.index[: schedule.min_train + 1])
        self.settings = {
            "model": _describe(finder.model),
            "features": _describe(finder.features or "log_return"),
            "drivers": _describe(finder.drivers),
            "forecaster": _describe(forecaster),
            "strategy": _describe(strategy),
            "cost_bps": market.cost_bps,
            "delay": market.delay,
            "cash": _describe(cash),
            **asdict(schedule),
            "bars_per_year": self.bars_per_year,
        }
        average = market.positions(above_average(prices["Close"], self._early_bars_per_year))
        rules = {"strategy": self._positions(regimes), "buy_and_hold": 1.0, "moving_average": average}
        self._books = {name: market.trade(positions) for name, positions in rules.items()}
        self.positions = self._books["strategy"]["position"]
        self.returns = pd.DataFrame({name: book["return"] for name, book in self._books.items()})

    @property
    def forecasts(self) -> pd.DataFrame:
        """One-step forecasts, as `walk_forward` gives them."""
        return self._walk[0]

    @property
    def forecaster(self) -> Any:
        """The forecaster as last fitted."""
        return self._walk[1]

    @cached_property
    def baselines(self) -> dict[str, pd.DataFrame]:
        """The forecasts, on the same folds, of `no_regimes`, `gjr_garch`, `har`, `ewma` and `no_change`."""
        return {name: run_forecaster(self.prices, make(), self._schedule)[0] for name, make in BASELINES.items()}

    @cached_property
    def scores(self) -> pd.DataFrame:
        """`score_forecasts` of the `forecaster` and its baselines."""
        return score_forecasts({"forecaster": self.forecasts, **self.baselines})

    @cached_property
    def performance(self) -> pd.DataFrame:
        """Annual figures, a row for each rule, with `turnover` in multiples of wealth and the mean `exposure`."""
        return self._measure(self._books | {"constant_hindsight": self._constant})

    @property
    def constant_hindsight(self) -> pd.Series:
        """The returns of a constant position, sized in hindsight to have the strategy's volatility."""
        return self._constant["return"].rename("constant_hindsight")

    @property
    def drawdowns(self) -> pd.DataFrame:
        """Each rule's loss since its highest wealth."""
        return drawdowns(self.returns)

    @cached_property
    def sharpe_interval(self) -> SharpeInterval:
        """The strategy's Sharpe ratio less that of buy and hold: `difference`, and `low` to `high` at 95%."""
        excess = self.returns.sub(self._market.cash, axis=0)
        return sharpe_interval(excess["strategy"], excess["buy_and_hold"], self.bars_per_year)

    @property
    def by_year(self) -> pd.DataFrame:
        """Each rule's return in each calendar year; the first and last may be partial."""
        return (1 + self.returns).groupby(self.returns.index.year.rename("year")).prod() - 1

    @property
    def by_regime(self) -> pd.DataFrame:
        """By the regime that was likeliest at the close before: share of bars, exposure, annual mean and volatility."""
        likeliest = self.regimes.idxmax(axis=1).shift().loc[self.returns.index]
        regime = pd.Categorical(likeliest, self.regimes.columns)
        groups = self.returns.groupby(regime, observed=False)
        columns = [
            (groups.size() / len(regime)).rename("share"),
            self.positions.groupby(regime, observed=False).mean().rename("exposure"),
            (groups.mean() * self.bars_per_year).add_suffix("_return"),
            (groups.std() * np.sqrt(self.bars_per_year)).add_suffix("_volatility"),
        ]
        return pd.concat(columns, axis=1).set_axis(self.regimes.columns.rename("regime"))

    @cached_property
    def hindsight(self) -> Hindsight:
        """What trading on smoothed regimes would have claimed. See `Hindsight`."""
        finder = clone(self._finder).set_params(model=clone(self.model).set_params(n_states=self.regimes.shape[1]))
        with held_warnings():
            smoothed = finder.fit(self.prices).regimes(self.prices, hindsight=True)
        order = turbulence_order(finder.model_, smoothed, returns_of(self.prices))
        regimes = smoothed.loc[self.regimes.index].iloc[:, order].set_axis(self.regimes.columns, axis=1)
        name, book = "hindsight_not_tradable", self._market.trade(self._positions(regimes))
        return Hindsight(regimes, book["return"].rename(name), self._measure({name: book}))

    def to_html(self, path: str | os.PathLike[str]) -> None:
        """Write the report: one page that works offline."""
        from hmmfin.report import write_backtest

        write_backtest(self, path)

    def to_csv(self, folder: str | os.PathLike[str]) -> list[Path]:
        """Write each table into `folder`, which is made if need be, and return the files' paths."""
        tables = {Path(folder).expanduser() / f"{name}.csv": getattr(self, name).to_csv() for name in TABLES}
        Path(folder).expanduser().mkdir(parents=True, exist_ok=True)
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
        dates, market = self.returns.index, self._market
        return (
            f"Backtest, {dates[0]:%Y-%m-%d} to {dates[-1]:%Y-%m-%d}: {len(dates):,} bars at {self.bars_per_year:,g} a "
            f"year, {market.cost_bps:g} bp a trade, delay {market.delay}"
        )

    @property
    def _notes(self) -> list[str]:
        difference, low, high = self.sharpe_interval
        verdict = "within chance" if low <= 0 <= high else "more than chance"
        return [
            f"Sharpe less buy and hold's: {difference:+.2f} (95% interval {low:+.2f} to {high:+.2f}), {verdict}.",
            "constant_hindsight is a fixed position, sized in hindsight to match the strategy's volatility.",
        ]

    @cached_property
    def _walk(self) -> tuple[pd.DataFrame, Any]:
        return run_forecaster(self.prices, self._forecaster, self._schedule)

    @cached_property
    def _constant(self) -> pd.DataFrame:
        risk = self.returns.sub(self._market.cash, axis=0).std()
        return self._market.trade(risk["strategy"] / risk["buy_and_hold"] if risk["buy_and_hold"] else 0.0)

    def _positions(self, regimes: pd.DataFrame) -> pd.Series:
        extras = {
            "prices": lambda: self.prices,
            "volatility": lambda: self.forecasts["volatility"].shift(-1) * np.sqrt(self._early_bars_per_year),
        }
        return self._market.positions(targets(self.strategy, regimes, extras))

    def _measure(self, books: dict[str, pd.DataFrame]) -> pd.DataFrame:
        returns, traded, held = (
            pd.DataFrame({name: book[column] for name, book in books.items()})
            for column in ("return", "traded", "position")
        )
        table = measure_performance(returns, self.bars_per_year, self._market.cash)
        return table.assign(turnover=traded.mean() * self.bars_per_year, exposure=held.mean())


def _describe(setting: Any) -> Any:
    """A setting as a number or one line of text."""
    if isinstance(setting, pd.Series | pd.DataFrame):
        return f"{', '.join(map(str, pd.DataFrame(setting)))} ({len(setting):,} dated values)"
    if setting is None or isinstance(setting, str | int | float):
        return setting
    return getattr(setting, "__name__", None) or " ".join(repr(setting).split())
