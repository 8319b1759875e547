"""`MarketRegimes`, the default regime model of prices."""

import copy
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from hmmfin import calls, storage
from hmmfin.calls import Call, Calls, Confirmation
from hmmfin.errors import DataError
from hmmfin.features.closes import returns_of
from hmmfin.forecasting import ScaledPool
from hmmfin.forecasting.base import Checked, dates_of
from hmmfin.forecasting.recent import RecentPrices
from hmmfin.forecasting.zones import in_zone, read_zone, zone_to_keep
from hmmfin.model import RegimeHMM
from hmmfin.prices import Basket, Prices, Weights, bars_per_year, is_basket, portfolio_prices
from hmmfin.prices.calendars import without_gaps
from hmmfin.refits import Portfolio, Refits, Schedule
from hmmfin.regimes.correlation import CorrelationRegimes
from hmmfin.regimes.jump import JumpModel
from hmmfin.regimes.real_time import RealTime
from hmmfin.regimes.trend import TrendRegimes
from hmmfin.regimes.volatility import VolatilityRegimes
from hmmfin.spelling import spell_date
from hmmfin.storage.fields import read_gappy, read_label, write_gappy, write_label

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

    from hmmfin.backtesting import LiveRegimes

KINDS = {"volatility": VolatilityRegimes, "trend": TrendRegimes, "correlation": CorrelationRegimes}
_SUMMARY = ("share", "duration", "annual_return", "annual_volatility")


class MarketRegimes(storage.Saveable, BaseEstimator):
    """The regimes of a price history: `calm`, `unsettled` and `turbulent`, or `bull` and `bear`.

    A `RegimeHMM` observes the volatility level that the risk forecast uses, from ranges, gaps and falls, with the
    time of day taken out. Its states are grouped by where they lie in the training window: the quieter half or so is
    calm, and the wildest tenth turbulent. Where volatility does not cluster, the one regime is `no regimes`.

    Parameters
    ----------
    kind : {"volatility", "trend", "correlation"}
        "trend" is a `JumpModel` of the close's place in its 200-day range (200 bars, intraday), and of its drift.
        "correlation" splits a basket into two sides, and calls them `hedging`, `unrelated` or `together`.
    n_states : int or "auto"
        The hidden states. There are at most three regimes, however many states there are.
    max_states : int
        The largest count that "auto" tries. BIC chooses.
    renewal : float
        The share of a full training window that must be new before a backtest refits this model, whose boundaries
        move slowly. On daily bars the default is a year. With 0 it is refitted whenever the forecaster is.
    random_state : int
        Seeds the search.

    Attributes
    ----------
    regime_names_ : list of str
        From the safest to the most dangerous.
    n_states_ : int
        The number of hidden states.
    states_ : RegimeHMM, JumpModel or None
        The model of the hidden states, with the record of its search. None where there are no regimes.
    trained_on_ : tuple of Timestamp
        The first and last close of the training window.

    Examples
    --------
    >>> import hmmfin as hf
    >>> prices = hf.sample_prices("sp500")
    >>> hf.MarketRegimes().fit(prices).labels(prices)[["2017-06-30", "2018-12-24"]].tolist()
    ['calm', 'turbulent']
    """

    def __init__(
        self,
        kind: Literal["volatility", "trend", "correlation"] = "volatility",
        *,
        n_states: int | Literal["auto"] = "auto",
        max_states: int = 8,
        renewal: float = 0.1,
        random_state: int = 0,
    ) -> None:
        self.kind = kind
        self.n_states = n_states
        self.max_states = max_states
        self.renewal = renewal
        self.random_state = random_state

    def fit(self, prices: Prices | Basket, weights: Weights | None = None) -> Self:
        """Fit the model that `status` and `backtest` have in force at the last close, so that all three agree.

        On daily bars that is a fit to at most ten years, which end at the latest yearly refit.

        Parameters
        ----------
        prices : DataFrame, Series or dict
            Bars, or closes alone. A basket stands for its portfolio.
        weights : dict or Series, optional
            That portfolio's shares of wealth; equal by default. They hold for any basket that it is given later.

        Returns
        -------
        MarketRegimes
            Itself.
        """
        portfolio = Portfolio.of(prices, weights)
        real_time = RealTime(Refits(self, portfolio, Schedule.of(portfolio.dates)))
        self.__dict__ = vars(in_force(real_time))
        return self

    def learn(self, prices: Checked) -> None:
        """Fit to exactly these rows of checked prices, as each refit of a backtest does."""
        settings = {"n_states": self.n_states, "max_states": self.max_states, "random_state": self.random_state}
        self.window_fit_ = self._kind.fit(prices, settings)
        self.trained_on_: tuple[pd.Timestamp, pd.Timestamp] = tuple(dates_of(prices)[[0, -1]])
        self.standing_: Call | None = None
        self.weights_: dict[str, float] | None = None
        self._training, self._zone = prices, zone_to_keep(dates_of(prices))
        for name in ("_summary", "memory"):
            self.__dict__.pop(name, None)

    def predict_proba(self, prices: Prices | Basket) -> pd.DataFrame:
        """Each regime's probability at each close, from the bars up to it.

        The parameters have seen the training window. For calls free of all hindsight, see `backtest(prices).regimes`.

        Parameters
        ----------
        prices : DataFrame, Series or dict
            They may be newer than the fit.

        Returns
        -------
        DataFrame
            A column for each regime, and a row for each close but the first.
        """
        return self.regimes(self._checked(prices))

    def smooth(self, prices: Prices | Basket) -> pd.DataFrame:
        """The probabilities in hindsight, each given all the bars. Never trade on these.

        Parameters
        ----------
        prices : DataFrame, Series or dict

        Returns
        -------
        DataFrame
            Like that of `predict_proba`.
        """
        return self.regimes(self._checked(prices), hindsight=True)

    def labels(self, prices: Prices | Basket) -> pd.Series:
        """The regime called at each close. A call gives way to a more dangerous one sooner than to a safer one.

        Parameters
        ----------
        prices : DataFrame, Series or dict

        Returns
        -------
        Series
            The regimes' names, on the dates of `predict_proba`.
        """
        return self.calls(self._checked(prices)).labels

    def episodes(self, prices: Prices | Basket) -> pd.DataFrame:
        """The unbroken runs of `labels`.

        Parameters
        ----------
        prices : DataFrame, Series or dict

        Returns
        -------
        DataFrame
            Each run's `regime`, `start`, `end` and `length`, its simple `return` and its deepest `drawdown`.
        """
        checked = self._checked(prices)
        return calls.episodes(self.calls(checked).labels, _returns(checked, self.weights_).to_numpy())

    def summary(self) -> pd.DataFrame:
        """What each regime was like in the training window.

        Returns
        -------
        DataFrame
            A row for each regime: its `share` of the closes, its mean `duration` in bars, and the compounded
            `annual_return` and `annual_volatility` of the bars that followed its calls.
        """
        check_is_fitted(self)
        first, last = map(spell_date, self.trained_on_)
        return self._summary.rename_axis(columns=f"in training, {first} to {last}")

    def plot(self, prices: Prices | Basket) -> "Figure":
        """Draw the close, shaded by `labels`, above the probabilities.

        Parameters
        ----------
        prices : DataFrame, Series or dict

        Returns
        -------
        plotly.graph_objects.Figure
        """
        from hmmfin.figures import regime_chart

        checked = self._checked(prices)
        found = self.calls(checked)
        closes = _whole(checked, self.weights_)["Close"]
        return regime_chart(closes.iloc[1:].rename("Price"), found.probabilities, found.labels)

    def live(self, prices: Prices | Basket, forecaster: ScaledPool | None = None) -> "LiveRegimes":
        """Follow a history one bar at a time, without refitting.

        Parameters
        ----------
        prices : DataFrame, Series or dict
            The history so far.
        forecaster : ScaledPool, optional
            A fitted one, for the risk. By default, the one that `status(prices)` has in force.

        Returns
        -------
        LiveRegimes
        """
        from hmmfin.backtesting import LiveRegimes

        portfolio = self.portfolio_of(prices)
        self.check(portfolio.shown_to(self))
        if not isinstance(forecaster, ScaledPool | None):
            raise TypeError(f"A live forecaster is a fitted ScaledPool; got {forecaster!r}.")
        if forecaster is None:
            forecaster = Refits(ScaledPool(), portfolio, Schedule.of(portfolio.dates)).last
        check_is_fitted(forecaster)
        return LiveRegimes(self, forecaster, RecentPrices.of(prices))

    @property
    def regime_names_(self) -> list[str]:
        check_is_fitted(self)
        return list(self.window_fit_.found)

    @property
    def n_states_(self) -> int:
        return 1 if self.states_ is None else len(self.states_.regime_names_)

    @property
    def states_(self) -> RegimeHMM | JumpModel | None:
        check_is_fitted(self)
        return self.window_fit_.states

    @property
    def names(self) -> tuple[str, ...]:
        """All the regimes of this kind, whether or not this fit found them."""
        return self._kind.names

    @property
    def takes_baskets(self) -> bool:
        """Whether it reads a basket's assets themselves, and not their portfolio's prices."""
        return self._kind is CorrelationRegimes

    @property
    def sides_(self) -> tuple[list[str], list[str]]:
        """The two groups of assets whose correlation the regimes are of."""
        return copy.deepcopy(self.window_fit_.sides)

    @property
    def confirmation(self) -> Confirmation:
        """How sure a change of call must be."""
        return self._kind.confirmation

    def regimes(self, prices: Checked, hindsight: bool = False) -> pd.DataFrame:
        """`predict_proba`, or with `hindsight` `smooth`, on checked prices."""
        if len(given := dates_of(prices)) < 2:
            raise DataError(f"A regime is called from at least two closes; got {len(given)}.")
        prices = in_zone(prices, self._zone)
        dates = dates_of(prices)
        found = self.window_fit_.probabilities(prices, hindsight)
        # After the training window it reads from that window's first close, as a backtest does, so that the slowest
        # averages do not depend on where the prices start.
        first, split = dates.tz_localize(None).searchsorted([date.tz_localize(None) for date in self.trained_on_])
        if 0 < first < split < len(dates) and not hindsight:
            later = self.window_fit_.probabilities(_from_row(prices, first))
            found = pd.concat([found[: split - 1], later[split - first - 1 :]]).fillna(0.0)
        return found.set_axis(given[1:]).rename_axis(columns="regime")

    def calls(self, prices: Checked) -> Calls:
        """The calls on checked prices. They carry on from the real-time call that stood when this fit took over."""
        probabilities, standing = self.regimes(prices), self.standing_
        if standing is None or standing.regime not in probabilities or not self.memory.matches(*self._digest(prices)):
            return Calls(probabilities, self.confirmation)
        if self._zone and standing.as_of.tz and (zone := probabilities.index.tz):
            standing = standing._replace(since=standing.since.tz_convert(zone), as_of=standing.as_of.tz_convert(zone))
        return Calls(probabilities, self.confirmation, standing)

    def portfolio_of(self, prices: Prices | Basket) -> Portfolio:
        """The prices checked, with the fit's weights. One history takes a lone asset's, or else is the portfolio."""
        check_is_fitted(self)
        if self.weights_ is None or is_basket(prices):
            return Portfolio.of(prices, self.weights_)
        shares = list(self.weights_.values())
        return Portfolio.of(prices, shares if len(shares) == 1 and shares != [1] else None)

    def check(self, prices: Checked) -> None:
        """Refuse bars of another length than the fit's. A loaded model also warns of another series."""
        check_is_fitted(self)
        self.memory.check(*self._digest(prices))

    def standing_at(self, call: Call | None) -> Self:
        """A copy whose calls carry on from this one."""
        model = copy.copy(self)
        model.standing_ = call
        return model

    @cached_property
    def memory(self) -> storage.SeriesMemory:
        """What tells the series that it was fitted on from another."""
        return storage.SeriesMemory.of(*self._digest(self._training))

    def to_dict(self) -> dict[str, Any]:
        check_is_fitted(self)
        return {
            "settings": {name: write_label(value) for name, value in self.get_params().items()},
            "fit": self.window_fit_.to_dict(),
            "trained_on": write_label(self.trained_on_),
            "zone": self._zone,
            "standing": write_label(self.standing_),
            "weights": self.weights_,
            "memory": self.memory.to_dict(),
            "summary": write_gappy(self._summary),
        }

    @classmethod
    def from_dict(cls, payload: dict[str, Any]) -> Self:
        with storage.checking():
            model = cls(**payload["settings"])
            model.window_fit_ = model._kind.from_dict(payload["fit"])
            first, last = map(pd.Timestamp, read_label(payload["trained_on"]))
            model.trained_on_, model.standing_ = (first, last), None
            model._zone = read_zone(payload.get("zone"))
            if payload["standing"] is not None:
                regime, since, as_of, bars, previous = read_label(payload["standing"])
                model.standing_ = Call(regime, pd.Timestamp(since), pd.Timestamp(as_of), int(bars), previous)
            model.weights_ = payload["weights"] and {name: float(share) for name, share in payload["weights"].items()}
            model.memory = storage.SeriesMemory.from_dict(payload["memory"])
            regimes = pd.Index(model.regime_names_, name="regime")
            table = read_gappy(payload["summary"], "summary", (len(regimes), len(_SUMMARY)))
            model._summary = pd.DataFrame(table, regimes, _SUMMARY)
        return model

    @property
    def _kind(self) -> Any:
        if self.kind not in KINDS:
            raise ValueError(f"kind must be one of {', '.join(KINDS)}, not {self.kind!r}.")
        return KINDS[self.kind]

    @cached_property
    def _summary(self) -> pd.DataFrame:
        labels = Calls(self.regimes(self._training), self.confirmation).labels
        returns = _returns(self._training, self.weights_)
        names = pd.Index(self.regime_names_)
        return calls.describe(labels, without_gaps(returns), names, bars_per_year(returns.index))

    def _checked(self, prices: Prices | Basket) -> Checked:
        checked = self.portfolio_of(prices).shown_to(self)
        self.check(checked)
        return checked

    def _digest(self, prices: Checked) -> tuple[pd.Index, np.ndarray]:
        returns = _returns(in_zone(prices, self._zone))
        return returns.index, returns.to_numpy()


def _whole(prices: Checked, weights: Weights | None) -> pd.DataFrame:
    """A basket is described by its portfolio."""
    return portfolio_prices(prices, weights) if isinstance(prices, dict) else prices


def _from_row(prices: Checked, row: int) -> Checked:
    return {name: one.iloc[row:] for name, one in prices.items()} if isinstance(prices, dict) else prices.iloc[row:]


def _returns(prices: Checked, weights: Weights | None = None) -> pd.Series:
    return returns_of(_whole(prices, weights))


def in_force(real_time: RealTime) -> Any:
    """The last fit. A `MarketRegimes` also knows the call that stood when it took over, so it agrees on `since`."""
    model = real_time.model
    if not isinstance(model, MarketRegimes) or real_time.refits.is_fixed:
        return model
    model, portfolio = model.standing_at(real_time.standing if real_time.exists else None), real_time.refits.portfolio
    model.weights_ = portfolio.weights.rename(str).to_dict() if portfolio.is_basket else None
    return model
