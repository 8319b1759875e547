"""A grid of backtests, and whether its best is more than luck."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from html import escape
from itertools import product
from math import prod
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pandas as pd

from hmmfin.backtesting.luck import deflated_sharpe, superiority_p
from hmmfin.backtesting.performance import measure_performance
from hmmfin.backtesting.questions import terms_of
from hmmfin.backtesting.result import BacktestResult
from hmmfin.backtesting.run import Run
from hmmfin.backtesting.terms import Settings
from hmmfin.errors import DataError, held_warnings
from hmmfin.prices import Basket, Prices
from hmmfin.prices.calendars import yearly_pace
from hmmfin.progress import progress
from hmmfin.refits import Portfolio
from hmmfin.spelling import spell_setting

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

MAX_COMBINATIONS = 2000
_FEWEST_BARS = 30  # that all combinations must have traded, and that a choice on the past waits for
# The settings that each kind of fit depends on.
_FOLDS = ("weights", "min_train", "window", "refit_every")
_REGIMES, _FORECASTS = (*_FOLDS, "model", "features", "drivers", "regimes_from"), (*_FOLDS, "forecaster", "levels")


def sweep(prices: Prices | Basket, grid: Mapping[str, Sequence[Any]], **settings: Unpack[Settings]) -> "Sweep":
    """Backtest every combination of some settings, refitting only what a setting changes.

    Parameters
    ----------
    prices : DataFrame, Series or dict
    grid : dict
        From arguments of `backtest` to the values to try; at most 2,000 combinations.
    **settings
        The arguments of `backtest` that all combinations share.

    Returns
    -------
    Sweep

    Examples
    --------
    >>> import hmmfin as hf
    >>> grid = {"strategy": ["regime_exposure", "hysteresis"], "delay": [0, 1]}
    >>> found = hf.sweep(hf.sample_prices("sp500")[-1250:], grid)
    >>> len(found.table), found.spa_p > 0.05
    (4, True)
    """
    if not isinstance(grid, Mapping) or not grid:
        raise ValueError("grid maps arguments of backtest to lists of values, such as {'cost_bps': [0, 5, 10]}.")
    for name, values in grid.items():
        if name not in Settings.__annotations__ or name in settings:
            cause = "is also given outside it" if name in settings else "is no argument of backtest"
            raise ValueError(f"{name!r} is in the grid, but {cause}.")
        if not isinstance(values, list | tuple | range | np.ndarray) or not len(values):
            raise ValueError(f"The grid's {name!r} must be a list of one or more values; got {values!r}.")
    if (count := prod(map(len, grid.values()))) > MAX_COMBINATIONS:
        raise ValueError(f"The grid has {count:,} combinations; the limit is {MAX_COMBINATIONS:,}.")
    choices = [dict(zip(grid, places)) for places in product(*(range(len(values)) for values in grid.values()))]
    combinations = [{name: grid[name][place] for name, place in choice.items()} for choice in choices]
    terms = [terms_of({**settings, **combination}) for combination in combinations]
    Portfolio.of(prices, terms[0].given["weights"])  # Warns once for them all.

    def results() -> Iterator[BacktestResult]:
        fits: dict[tuple[Any, ...], Any] = {}
        for choice, own in zip(choices, terms):
            run = Run.of(prices, own)
            regimes = fits.setdefault(("regimes", *map(choice.get, _REGIMES)), run.real_time)
            forecasts = fits.setdefault(("forecasts", *map(choice.get, _FORECASTS)), run.walk)
            yield BacktestResult(replace(run, real_time=regimes, walk=forecasts))

    with held_warnings():
        return Sweep(combinations, list(progress(results(), "Sweeping", count)))


class Sweep:
    """The outcome of `sweep`. Every figure is of the bars on which all the combinations traded.

    Attributes
    ----------
    table : DataFrame
        A row for each combination, in the grid's order: its settings, then its annual figures.
    returns : DataFrame
        Each combination's net simple returns, in columns numbered like the rows of `table`.
    benchmark : Series
        Those of buy and hold, or of a basket's fixed weights, under the best combination's terms.
    best_hindsight : int
        The row with the highest Sharpe ratio. Nobody could have known it in advance.
    combinations : list of dict
        The settings themselves.
    results : list of BacktestResult
    """

    def __init__(self, combinations: list[dict[str, Any]], results: list[BacktestResult]) -> None:
        self.combinations, self.results = combinations, results
        self.returns = pd.concat([result.book.returns for result in results], axis=1, join="inner", ignore_index=True)
        dates = self.returns.index
        if len(dates) < _FEWEST_BARS:
            raise DataError(f"A sweep needs {_FEWEST_BARS} bars on which all combinations traded; it has {len(dates)}.")
        cash = pd.concat([result.cash.loc[dates] for result in results], axis=1, ignore_index=True)
        self._excess = self.returns - cash
        figures = [result.measure({"strategy": result.book}, dates) for result in results]
        settings = pd.DataFrame([{name: spell_setting(value) for name, value in one.items()} for one in combinations])
        self.table = settings.join(pd.concat(figures, ignore_index=True)).rename_axis("combination")
        self.best_hindsight = int(self.table["sharpe"].fillna(-np.inf).idxmax())
        self._best = results[self.best_hindsight]
        self._cash = cash[self.best_hindsight]
        self.benchmark = self._best.benchmark_book.returns.loc[dates].rename(self._best.benchmark)

    @cached_property
    def spa_p(self) -> float:
        """The chance that luck alone would put the best Sharpe ratio so far above the benchmark's: Hansen's test."""
        return superiority_p(self._excess.to_numpy(), (self.benchmark - self._cash).to_numpy())

    @cached_property
    def deflated_sharpe(self) -> float:
        """Bailey and López de Prado's probability that the best Sharpe ratio is above zero, given so many tries."""
        return deflated_sharpe(self._excess.to_numpy())

    @cached_property
    def choices(self) -> pd.Series:
        """For each bar, the combination whose Sharpe ratio was highest when the order was due; the first, to begin."""
        past = self._excess.expanding(_FEWEST_BARS)
        ratios = (past.mean() / past.std().where(lambda deviation: deviation > 1e-12)).fillna(-np.inf)
        delay = max(result.settings["delay"] for result in self.results)
        return ratios.idxmax(axis=1).shift(1 + delay, fill_value=0).rename("combination")

    @cached_property
    def chosen(self) -> pd.Series:
        """The returns of always using the combination that was best so far, less the cost of changing to it."""
        dates, choices = self.returns.index, self.choices.to_numpy()
        used = {choice: self.results[choice] for choice in np.unique(choices)}
        held, returns = np.empty((len(dates), self._best.book.positions.shape[1])), np.empty(len(dates))
        for choice, result in used.items():
            held[choices == choice] = result.book.positions.loc[dates[choices == choice]]
        for choice, result in used.items():  # Each bar is traded on the terms of its own combination.
            returns[choices == choice] = result.market.since(dates[0]).trade(held).returns[choices == choice]
        return pd.Series(returns, dates, name="chosen")

    @property
    def performance(self) -> pd.DataFrame:
        """Annual figures of `chosen`, of `best_hindsight` and of the benchmark."""
        pace = yearly_pace(self.returns.index, self._best.bars_per_year)
        return measure_performance(self._compared, pace, self._cash)

    def plot(self) -> "Figure":
        """Draw the growth of every combination, behind that of `chosen`, `best_hindsight` and the benchmark.

        Returns
        -------
        plotly.graph_objects.Figure
        """
        from hmmfin.figures.sweep_chart import sweep_chart

        return sweep_chart(self._compared, self.returns)

    def __repr__(self) -> str:
        return "\n".join([*self._verdict, self.performance.round(3).to_string()])

    def _repr_html_(self) -> str:
        shares = dict.fromkeys(["annual_return", "volatility", "max_drawdown"], "{:z.1%}".format)
        table = self.performance.to_html(formatters=shares, float_format="{:z.2f}".format)
        return f"<p>{'<br>'.join(map(escape, self._verdict))}</p>{table}"

    @property
    def _compared(self) -> pd.DataFrame:
        best = self.returns[self.best_hindsight].rename("best_hindsight")
        return pd.concat([self.chosen, self.benchmark, best], axis=1)

    @property
    def _verdict(self) -> list[str]:
        best = self.combinations[self.best_hindsight]
        settings = ", ".join(f"{name}={spell_setting(value)}" for name, value in best.items())
        verdict = "beat it by more than luck" if self.spa_p < 0.05 else "did not beat it by more than luck"
        return [
            f"Best of {len(self.table)} in hindsight: {settings}.",
            f"Against {self.benchmark.name}, the best {verdict} (p = {self.spa_p:.2f}).",
            f"Its deflated Sharpe ratio, the chance that it beats cash at all, is {self.deflated_sharpe:.0%}.",
            "chosen is what using the best combination so far, at every bar, would have earned.",
            *self._best.caveats,
        ]
