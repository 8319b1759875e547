"""One history under one set of terms. `status` and `backtest` both read their answers from here, so they agree."""

from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from hmmfin.backtesting.rules import inputs_of, is_built_in, targets
from hmmfin.backtesting.terms import Terms
from hmmfin.backtesting.walk import Walk
from hmmfin.calls import NO_REGIMES, Calls
from hmmfin.errors import DataError, held_warnings
from hmmfin.forecasting import BASELINES, RegimeForecaster
from hmmfin.model import RegimeHMM
from hmmfin.prices import Basket, Prices, bars_per_year
from hmmfin.prices.outside import known_at, on_one_clock
from hmmfin.refits import Portfolio, Refits, Schedule
from hmmfin.regimes import MarketRegimes
from hmmfin.regimes.market import in_force
from hmmfin.regimes.real_time import RealTime
from hmmfin.spelling import spell_date, spell_setting


@dataclass(frozen=True, eq=False)
class Run:
    """Nothing is fitted until an answer needs it."""

    terms: Terms
    portfolio: Portfolio
    schedule: Schedule
    real_time: RealTime
    walk: Walk
    _baselines: dict[str, Walk] = field(default_factory=dict)

    @classmethod
    def of(cls, prices: Prices | Basket, terms: Terms, as_fitted: bool = False) -> Self:
        """With `as_fitted`, a model or forecaster that is already fitted answers as it is."""
        weights = terms.given["weights"]
        if as_fitted and weights is None and isinstance(terms.model, MarketRegimes) and is_fitted(terms.model):
            portfolio = terms.model.portfolio_of(prices)
        else:
            portfolio = Portfolio.of(prices, weights)
        other = terms.given["regimes_from"]
        source = portfolio if other is None else _ending_with(Portfolio.of(other), portfolio)
        if as_fitted and is_fitted(terms.model):
            regimes = _as_it_is(terms.regime_model, source)
        else:
            regimes = Refits(terms.regime_model, source, terms.schedule(source.dates))
        schedule = terms.schedule(portfolio.dates)
        forecasts = Refits(terms.forecaster, portfolio, schedule)
        if as_fitted and is_fitted(forecaster := terms.given["forecaster"]):
            if isinstance(forecaster, RegimeHMM):
                forecaster = RegimeForecaster.around(forecaster, portfolio.prices)
            forecasts = Refits.fixed(forecaster, portfolio)
        return cls(terms, portfolio, schedule, RealTime(regimes), Walk(forecasts, 1, terms.given["levels"]))

    def with_model(self, model: MarketRegimes) -> Self:
        """The same forecasts, beside another model's regimes."""
        given: Any = self.terms.given | {"model": model}
        terms = Terms.of(given | dict.fromkeys(["features", "drivers", "regimes_from"]))
        return replace(self, terms=terms, real_time=RealTime(Refits(model, self.portfolio, self.schedule)))

    def baseline(self, name: str) -> Walk:
        """One of `BASELINES`, on the same folds."""
        if name not in BASELINES:
            raise ValueError(f"A baseline is one of {', '.join(BASELINES)}; got {name!r}.")
        if name not in self._baselines:
            self._baselines[name] = Walk(Refits(BASELINES[name](), self.portfolio, self.schedule), 1, self.walk.levels)
        return self._baselines[name]

    @cached_property
    def calls(self) -> Calls:
        """At every close that has one."""
        return self.on_traded_dates(self.real_time.calls)

    @cached_property
    def bars_per_year(self) -> float:
        """Counted on the whole history, for annual figures."""
        return self.terms.given["bars_per_year"] or bars_per_year(self.portfolio.dates)

    @cached_property
    def early_bars_per_year(self) -> float:
        """Counted on the first training window, for whatever drives a position."""
        return self.terms.given["bars_per_year"] or bars_per_year(self.portfolio.dates[: self.schedule.min_train + 1])

    @cached_property
    def recent_calls(self) -> Calls:
        """Enough of the last calls to tell the latest, and when it began."""
        return self.real_time.recent if self.terms.given["regimes_from"] is None else self.calls

    @cached_property
    def model(self) -> Any:
        """The regime model in force at the last close, as something that reads prices."""
        return in_force(self.real_time)

    @property
    def caveats(self) -> list[str]:
        """What looks wrong in the prices, and what the regime model doubts."""
        refits, _ = self.real_time.refits, self.model
        others = [] if self.terms.given["regimes_from"] is None else refits.portfolio.caveats
        return [*self.portfolio.caveats, *(f"regimes_from: {caveat}" for caveat in others), *refits.doubts]

    @property
    def explanation(self) -> str:
        """What the strategy does, in a sentence."""
        strategy: Any = self.terms.strategy
        if is_built_in(strategy):
            return strategy.explain(self.real_time.model.names)
        return f"It follows your own rule, {spell_setting(strategy)}."

    @property
    def settings(self) -> dict[str, Any]:
        """As text and numbers, with the defaults filled in."""
        terms, given = self.terms, dict(self.terms.given)
        given |= {"model": terms.model, "forecaster": terms.forecaster, "strategy": terms.strategy}
        if isinstance(terms.regime_model, RegimeForecaster) and given["features"] is None:
            given["features"] = "log_return"
        shares = ", ".join(f"{asset} {share:.4g}" for asset, share in self.portfolio.weights.items())
        given["weights"] = shares if self.portfolio.is_basket else None
        return {name: spell_setting(value) for name, value in given.items()} | asdict(self.schedule)

    def on_traded_dates(self, calls: Calls) -> Calls:
        """Calls that were made on other prices, as they were known at each close of those traded."""
        if self.terms.given["regimes_from"] is None:
            return calls
        dates, first = self.portfolio.dates, self.schedule.min_train + 1
        dates = dates[first:] if len(dates) > first else dates[1:]  # The first close has no return.
        rows = pd.Series(np.arange(len(calls.labels)), calls.labels.index)
        return calls.taken(known_at(rows, dates, "regimes_from").dropna().astype(int))

    def targets(self, regimes: pd.DataFrame, labels: pd.Series, walk: Walk | None = None) -> pd.DataFrame:
        """Each asset's share of wealth as the strategy wants it, at the last closes, whose calls are given."""
        names, dates, walk = list(self.real_time.model.names), regimes.index, walk or self.walk
        if NO_REGIMES in regimes and NO_REGIMES not in names:  # For a strategy, no regimes means no danger.
            unnamed, regimes = regimes[NO_REGIMES], regimes.reindex(columns=names, fill_value=0.0)
            regimes[names[0]] += unnamed
            labels = labels.replace(NO_REGIMES, names[0])
        makers = {
            "labels": lambda: labels,
            "prices": lambda: self.portfolio.prices,
            "volatility": lambda: self._volatility(walk, dates),
            "covariance": lambda: self._covariance(walk, dates),
            "closes": lambda: self.portfolio.closes,
        }
        if self.portfolio.is_basket:
            makers["weights"] = lambda: self.portfolio.weights
        inputs = {name: makers[name]() for name in inputs_of(self.terms.strategy) if name in makers}
        wanted = targets(self.terms.strategy, regimes, inputs, self.portfolio.weights)
        # At a bad tick's own close, a rule that reads the prices saw it as it was reported.
        for row in self.portfolio.tick_rows if inputs.keys() & {"prices", "closes"} else ():
            if (date := self.portfolio.dates[row]) in dates:
                known = self.portfolio.known(0, row)
                then = inputs | {name: getattr(known, name) for name in inputs.keys() & {"prices", "closes"}}
                wanted.loc[date] = targets(self.terms.strategy, regimes[:date], then, self.portfolio.weights).iloc[-1]
        return wanted

    def _volatility(self, walk: Walk, dates: pd.DatetimeIndex) -> pd.Series:
        volatility = walk.known("volatility", len(dates)) * np.sqrt(self.early_bars_per_year)
        return pd.Series(volatility, dates, name="volatility")

    def _covariance(self, walk: Walk, dates: pd.DatetimeIndex) -> pd.DataFrame:
        if not self.portfolio.is_joint_for(walk.refits.estimator):
            raise DataError(
                "This strategy shares wealth among assets by their covariance. It needs a basket, and a forecaster "
                "that takes one, such as ScaledPool()."
            )
        assets = self.portfolio.weights.index
        matrices = walk.known("covariance", len(dates)) * self.early_bars_per_year
        return pd.DataFrame(matrices.reshape(-1, len(assets)), pd.MultiIndex.from_product([dates, assets]), assets)


def _ending_with(source: Portfolio, traded: Portfolio) -> Portfolio:
    own, others = on_one_clock(source.dates, traded.dates, "regimes_from")
    if (n_known := int(np.count_nonzero(own <= others[-1]))) < 2:
        raise DataError("regimes_from has no prices before the last of those traded.")
    return source.up_to(n_known - 1)


def _as_it_is(model: MarketRegimes | RegimeForecaster, source: Portfolio) -> Refits:
    """A fitted regime model, with its doubts about these prices."""
    with held_warnings() as doubts:
        if isinstance(model, RegimeForecaster):
            model = RegimeForecaster.around(model.model, source.prices, model.features, model.drivers)
        else:
            model.check(source.shown_to(model))
    seen = getattr(model, "trained_on_", source.dates)[-1]
    if seen.tz_localize(None) > source.dates[-1].tz_localize(None):
        doubts.append(f"The model has seen later prices than these: it was fitted up to {spell_date(seen)}.")
    return Refits.fixed(model, source, list(dict.fromkeys(doubts)))


def is_fitted(estimator: object) -> bool:
    """By scikit-learn's convention, which the package's own estimators follow."""
    return any(name.endswith("_") and not name.startswith("_") for name in getattr(estimator, "__dict__", ()))
