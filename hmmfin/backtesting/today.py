"""Where a history stands at its last close."""

import textwrap
from collections.abc import Sequence
from functools import cached_property
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from hmmfin import calls
from hmmfin.backtesting.rules import is_built_in
from hmmfin.backtesting.run import Run
from hmmfin.calls import Call, Calls
from hmmfin.errors import DataError, held_warnings, warn
from hmmfin.features.closes import returns_of
from hmmfin.predictive.frozen import as_distribution
from hmmfin.predictive.risk import check_notional
from hmmfin.prices import as_basket
from hmmfin.prices.calendars import without_gaps
from hmmfin.refits import Portfolio
from hmmfin.regimes import JumpModel
from hmmfin.spelling import bar_name, iso_date, simple_loss, spell_date, spell_setting

FAR = 10  # bars to the second horizon of a report and of a scan


class Status:
    """The regime, the risk ahead and the position at the last close. `status` makes it, and it prints in words.

    Attributes
    ----------
    regime : str
    probabilities : Series
        Each regime's. The call changes only on firm evidence, so it is not always the likeliest.
    since : Timestamp
        The close at which this regime was called; or the first with a call, if `previous` is None.
    bars : int
        The closes from `since` to `as_of`.
    previous : str or None
        The regime before it.
    changed : bool
        Whether the call changed at this close.
    as_of : Timestamp
        The last close.
    position : float or Series
        The share of wealth that the strategy wants at this close; for a basket, in each asset.
    var_99, es_975 : float
        The next bar's value at risk and expected shortfall, as positive log losses.
    model, forecaster
        The fitted models that answered.
    trained_on : tuple of Timestamp, or None
        The first and last close of the regime model's training window.
    real_time : bool
        Whether the earlier calls, `since` among them, came from models refitted on the past alone. They do unless
        the history is too short to backtest, or a fitted model was given.
    strategy : str
        What the strategy does, in a sentence.
    levels : tuple of float
        The confidences that risk is reported at.
    settings : dict
        As text and numbers, with the defaults filled in.
    """

    def __init__(self, run: Run, traded: Run | None = None) -> None:
        self._doubts: list[str] = []  # of a loaded forecaster
        self._traded = traded or run  # whose calls the strategy follows
        self._run, self.portfolio, self.levels = run, run.portfolio, run.walk.levels
        self.real_time = run.real_time.exists

    @cached_property
    def call(self) -> Call:
        return self._run.recent_calls.latest

    @cached_property
    def probabilities(self) -> pd.Series:
        latest, model = self._run.recent_calls.probabilities.iloc[-1], self._run.model
        return latest[(latest > 0) | latest.index.isin(getattr(model, "regime_names_", model.names))]

    @cached_property
    def position(self) -> float | pd.Series:
        run, strategy = self._traded, self._traded.terms.strategy
        if is_built_in(strategy) and not getattr(strategy, "remembers", True):
            wanted = run.targets(run.recent_calls.probabilities[-1:], run.recent_calls.labels[-1:])
        else:
            wanted = run.targets(run.calls.probabilities, run.calls.labels)
        return wanted.iloc[-1] if self.portfolio.is_basket else float(wanted.iat[-1, 0])

    @property
    def model(self) -> Any:
        return getattr(self._run.model, "model_", self._run.model)

    @property
    def forecaster(self) -> Any:
        return self._run.walk.refits.last

    @property
    def trained_on(self) -> tuple[pd.Timestamp, pd.Timestamp] | None:
        refits = self._run.real_time.refits
        if refits.is_fixed:
            return getattr(self.model, "trained_on_", None)
        first, split, _ = refits.folds[-1]
        return refits.portfolio.dates[first], refits.portfolio.dates[split]

    @property
    def refit_every(self) -> int:
        """The bars between the regime model's refits."""
        return self._run.real_time.refits.schedule.refit_every

    @property
    def strategy(self) -> str:
        return self._traded.explanation

    @property
    def settings(self) -> dict[str, Any]:
        return self._run.settings

    @property
    def regime(self) -> str:
        return self.call.regime

    @property
    def since(self) -> pd.Timestamp:
        return self.call.since

    @property
    def bars(self) -> int:
        return self.call.bars

    @property
    def previous(self) -> str | None:
        return self.call.previous

    @property
    def changed(self) -> bool:
        return self.call.changed

    @property
    def as_of(self) -> pd.Timestamp:
        return self.portfolio.dates[-1]

    @property
    def age(self) -> pd.Timedelta:
        """The time from the last close to now."""
        return pd.Timestamp.now(self.as_of.tz) - self.as_of

    @property
    def var_99(self) -> float:
        return float(self.next_bar.tail_risk(0.99)[0][0])

    @property
    def es_975(self) -> float:
        return float(self.next_bar.tail_risk(0.975)[1][0])

    @property
    def prices(self) -> pd.DataFrame:
        """The prices used, adjusted; for a basket, the portfolio's."""
        return self.portfolio.prices

    @property
    def bars_per_year(self) -> float:
        """As given, or counted from the dates."""
        return self._run.bars_per_year

    @cached_property
    def caveats(self) -> list[str]:
        """What looks wrong in the prices, or in the models, and can move these answers."""
        return list(dict.fromkeys([*self._run.caveats, *self.risk_caveats]))

    @cached_property
    def risk_caveats(self) -> list[str]:
        """Those of the caveats that bear on the forecast."""
        _ = self.next_bar
        return [*self.portfolio.caveats, *self._doubts]

    @property
    def regimes(self) -> pd.DataFrame:
        """The probabilities at every close with a call."""
        return self._run.calls.probabilities

    @property
    def labels(self) -> pd.Series:
        """The regime called at each of those closes."""
        return self._run.calls.labels

    @property
    def episodes(self) -> pd.DataFrame:
        """The runs of `labels`: regime, start, end, length, simple return and drawdown."""
        labels = self._run.calls.lasting_labels
        return calls.episodes(labels, returns_of(self.prices).loc[labels.index].to_numpy())

    @property
    def regime_summary(self) -> pd.DataFrame:
        """Each regime's share of `labels`, its mean stay, and the return and volatility of the bars that followed."""
        return calls.describe(self.labels, without_gaps(returns_of(self.prices)), self._called, self.bars_per_year)

    @property
    def asset_summary(self) -> pd.DataFrame:
        """By regime and asset, over the bars after each call: annual return and volatility, then the correlations."""
        returns, tables = without_gaps(np.log(self.portfolio.closes).diff()), {}
        after = returns.shift(-1).loc[self.labels.index]
        for regime in self._called:
            own = after[self.labels == regime]
            annual = {
                "annual_return": np.expm1(own.mean() * self.bars_per_year),
                "annual_volatility": own.std() * np.sqrt(self.bars_per_year),
            }
            tables[regime] = pd.concat([pd.DataFrame(annual), own.corr().add_prefix("correlation_with_")], axis=1)
        return pd.concat(tables, names=["regime", "asset"])

    def by_last_fit(self, smoothed: bool = False) -> Calls:
        """The model in force, run over the whole history. Its parameters have seen part of that: this is hindsight.

        Parameters
        ----------
        smoothed : bool
            Whether each close's probabilities are also given the bars after it.

        Returns
        -------
        Calls
            With `probabilities` and `labels`.
        """
        model = self._run.model
        prices = self._run.real_time.refits.portfolio.shown_to(model)
        made = Calls(model.regimes(prices, hindsight=True), model.confirmation) if smoothed else model.calls(prices)
        return self._run.on_traded_dates(made)

    def forecast(self, horizon: int = 1, *, start: str | None = None) -> Any:
        """The log return over the bars ahead; for a basket, the portfolio's.

        Parameters
        ----------
        horizon : int
        start : {"calm", "unsettled", "turbulent"}, optional
            A scenario: forecast as if today were typical of that regime.

        Returns
        -------
        Forecast
            Or whatever your own forecaster returns.
        """
        forecast = self._forecast(horizon, start)
        joint = self.recent.is_joint_for(self.forecaster)
        return forecast.portfolio(self.portfolio.weights) if joint else forecast

    def joint_forecast(self, horizon: int = 1, *, start: str | None = None) -> Any:
        """All of a basket's assets over the bars ahead.

        Parameters
        ----------
        horizon : int
        start : {"calm", "unsettled", "turbulent"}, optional
            A scenario: forecast as if today were typical of that regime.

        Returns
        -------
        JointForecast
        """
        if not self.recent.is_joint_for(self.forecaster):
            raise DataError("A joint forecast needs a basket, and a forecaster that takes one, such as ScaledPool().")
        return self._forecast(horizon, start)

    def risk(
        self, levels: Sequence[float] = (0.99, 0.975, 0.95), horizon: int = 1, notional: float = 1.0
    ) -> pd.DataFrame:
        """Value at risk and expected shortfall as simple losses: shares of wealth, or money.

        Parameters
        ----------
        levels : sequence of float
            Confidences, such as 0.99.
        horizon : int
            In bars.
        notional : float
            The amount held.

        Returns
        -------
        DataFrame
            `value_at_risk` and `expected_shortfall`, with a row for each level.
        """
        check_notional(notional)
        if horizon == 1:
            distribution = self.next_bar
        else:
            distribution = as_distribution((self.far_forecast if horizon == FAR else None) or self.forecast(horizon))
        losses = [simple_loss(np.ravel(distribution.tail_risk(level))) for level in levels]
        return notional * pd.DataFrame(losses, pd.Index(levels, name="level"), ["value_at_risk", "expected_shortfall"])

    def to_dict(self) -> dict[str, Any]:
        """The answers as JSON's types.

        Returns
        -------
        dict
            `regime`, `probabilities`, `since`, `changed`, `previous`, `as_of`, `age_days`, `position`, `var_99`,
            `es_975`, `model`, `trained_on`, `forecaster` and `caveats`. Dates are ISO text.
        """
        position, dates = self.position, self.portfolio.dates
        return {
            "regime": self.regime,
            "probabilities": self.probabilities.to_dict(),
            "since": iso_date(self.since, dates),
            "changed": self.changed,
            "previous": self.previous,
            "as_of": iso_date(self.as_of, dates),
            "age_days": self.age.days,
            "position": position.rename(str).to_dict() if isinstance(position, pd.Series) else position,
            "var_99": self.var_99,
            "es_975": self.es_975,
            "model": spell_setting(self.model),
            "trained_on": self.trained_on and [iso_date(date, dates) for date in self.trained_on],
            "forecaster": spell_setting(self.forecaster),
            "caveats": self.caveats,
        }

    def __repr__(self) -> str:
        lines = (f"{topic + ':':<10}{text}" for topic, text in self._lines())
        return "\n".join(textwrap.fill(line, 100, subsequent_indent=" " * 10) for line in lines)

    def _repr_html_(self) -> str:
        rows = "".join(f"<dt>{topic}</dt><dd>{escape(text)}</dd>" for topic, text in self._lines())
        return f"<dl>{rows}</dl>"

    @cached_property
    def recent(self) -> Portfolio:
        """The rows that the forecaster reads."""
        return self.portfolio.known(self._run.walk.refits.folds[-1].first, len(self.portfolio) - 1)

    @property
    def _called(self) -> pd.Index:
        return self.regimes.columns[self.regimes.columns.isin(self.labels)]

    @cached_property
    def next_bar(self) -> Any:
        """The distribution of the next bar's log return, which every one-bar figure is read from."""
        return as_distribution(self.forecast())

    @cached_property
    def far_forecast(self) -> Any:
        """The forecast over ten bars, or None if the forecaster sees only the next close."""
        try:
            return self.forecast(FAR)
        except ValueError:
            return None

    def _forecast(self, horizon: int, start: str | None) -> Any:
        forecaster, prices = self.forecaster, self.recent.shown_to(self.forecaster)
        with held_warnings() as told:
            forecast = forecaster.forecast(prices, horizon, **({"start": start} if start else {}))
        if not told:
            return forecast
        with held_warnings() as findings:  # These were told when the prices came in.
            as_basket(prices)
        for doubt in (one for one in told if one not in findings + self._doubts):
            self._doubts.append(doubt)
            warn(doubt)
        return forecast

    def _lines(self) -> list[tuple[str, str]]:
        var, shortfall = (f"{100 * simple_loss(loss):#.3g}".rstrip(".") for loss in (self.var_99, self.es_975))
        if isinstance(self.position, pd.Series):
            position = ", ".join(f"{share:z.0%} {asset}" for asset, share in self.position.items())
        else:
            position = f"{self.position:z.0%} invested"
        days = self.age.days
        age = f"{days:,} days ago" if days > 1 else "a day ago" if days == 1 else "today"
        window = " on {} to {}".format(*map(spell_date, self.trained_on)) if self.trained_on else " earlier"
        return [
            ("Regime", self._regime_in_words()),
            ("Risk", f"next {bar_name(self.portfolio.dates)}, 99% VaR {var}%, 97.5% expected shortfall {shortfall}%"),
            ("Position", position),
            ("Data", f"last close {spell_date(self.as_of)}, {age}"),
            ("Model", f"{spell_setting(self.model)}, fitted{window}"),
            *(("Caveat", caveat) for caveat in self.caveats),
        ]

    def _regime_in_words(self) -> str:
        if len(self.probabilities) == 1:
            return f"{self.regime}: the model found one state enough for its training window"
        chances = " ({})".format(", ".join(f"{name} {chance:.0%}" for name, chance in self.probabilities.items()))
        if isinstance(getattr(self.model, "states_", self.model), JumpModel):
            chances = ""  # Its 100% is a verdict, and no probability.
        if self.changed:
            return self.call.headline + chances
        if (likeliest := self.probabilities.idxmax()) != self.regime:
            names, rule = list(self.probabilities.index), self._run.model.confirmation
            needed = rule.easing if names.index(likeliest) < names.index(self.regime) else rule.rising
            chances += f". It may be ending, but stands until its probability is down to {1 - needed:.0%}"
        return f"{self.call.headline}, unchanged at this close{chances}"
