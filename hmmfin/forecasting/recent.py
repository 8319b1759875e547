"""The latest prices of one asset or a basket, which a live model keeps in the place of its whole history."""

import datetime
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from hmmfin.errors import DataError, warn
from hmmfin.forecasting.base import Checked, dates_of
from hmmfin.forecasting.zones import zone_name
from hmmfin.prices import TAIL_BARS, Basket, Prices, as_basket, as_prices, is_basket, split_tickers
from hmmfin.prices.bars import FIELDS
from hmmfin.prices.boundary import tidy, usable_prices
from hmmfin.prices.checks import warn_of
from hmmfin.spelling import spell_date
from hmmfin.storage import SeriesMemory, numbers, require
from hmmfin.storage.fields import read_label, write_gappy, write_label

MEMORY = 5000  # bars before a close that a forecast reads; every average has forgotten the rest
_SAME_CLOSE = 1e-3  # vendors adjust backwards, so their latest Adj Close is the Close, but for rounding
_ABSURD = 20  # times the last close, or that much less


@dataclass(frozen=True, eq=False)
class RecentPrices:
    """Bars as they were reported, so that a bad tick is mended once a later bar reveals it."""

    histories: dict[Hashable, pd.DataFrame]
    several: bool

    @classmethod
    def of(cls, prices: Prices | Basket) -> "RecentPrices":
        """The end of a history that has already been checked."""
        several = is_basket(prices)
        given = split_tickers(prices) if several else {"": prices}
        return cls({name: _as_reported(one) for name, one in given.items()}, several)._trimmed()

    @property
    def reported(self) -> Checked:
        """Neither adjusted nor mended."""
        return self.histories if self.several else self.histories[""]

    @cached_property
    def prices(self) -> Checked:
        """As `as_prices` or `as_basket` gives them."""
        return as_basket(self.histories, check=False) if self.several else as_prices(self.reported, check=False)

    def extended(self, bars: Prices | Basket) -> "RecentPrices":
        """With later bars, which may be a row. A refusal changes nothing, and what is doubtful in them is warned of."""
        given = self._by_asset(_as_table(bars))
        joined = {name: _joined(self.histories[name], _as_table(one), name) for name, one in given.items()}
        extended = RecentPrices(self.histories | joined, self.several)._trimmed()
        dates = dates_of(extended.prices)
        if dates[-1] == dates_of(self.prices)[-1]:
            whose = " that all the assets share" if self.several else ""
            warn(f"The new bars bring no close{whose}, so the last is still that of {spell_date(dates[-1])}.")
        return extended

    def to_dict(self) -> dict[str, Any]:
        histories = [{"name": write_label(name), **_describe(one)} for name, one in self.histories.items()]
        return {"basket": self.several, "histories": histories}

    @classmethod
    def from_dict(cls, entry: dict[str, Any]) -> "RecentPrices":
        require(isinstance(entry["basket"], bool), "basket must be true or false")
        recent = cls({read_label(one["name"]): _restore(one) for one in entry["histories"]}, entry["basket"])
        require(len(dates_of(recent.prices)) > 1, "A live model holds at least two closes")
        return recent

    def _by_asset(self, bars: Prices | Basket) -> Mapping[Hashable, Any]:
        if not self.several or (len(self.histories) == 1 and not isinstance(bars, Mapping)):
            return dict.fromkeys(self.histories, bars)
        known = {str(name): name for name in self.histories}
        if isinstance(bars, pd.DataFrame) and set(map(str, bars.columns)) <= set(known):
            bars = {name: closes.dropna() for name, closes in bars.items() if closes.notna().any()}
        given = split_tickers(bars)
        if unknown := [str(name) for name in given if str(name) not in known]:
            raise DataError(f"The new bars are of {', '.join(unknown)}, but the basket holds {', '.join(known)}.")
        return {known[str(name)]: one for name, one in given.items()}

    def _trimmed(self) -> "RecentPrices":
        dates = dates_of(self.prices)
        if len(dates) <= MEMORY + 2 * TAIL_BARS:
            return self
        first = dates[-MEMORY - TAIL_BARS].tz_localize(None)
        kept = {name: one[one.index.tz_localize(None) >= first] for name, one in self.histories.items()}
        return RecentPrices(kept, self.several)


def _as_table(bars: Any) -> Any:
    """A row, as `prices.iloc[-1]` gives it, becomes a frame."""
    return pd.DataFrame([bars]) if isinstance(bars, pd.Series) and isinstance(bars.name, pd.Timestamp) else bars


def _as_reported(prices: Prices) -> pd.DataFrame:
    history = tidy(prices)[0]
    return history if "Close" in history else history.rename(columns={"Adj Close": "Close"})


def _adjusted_alike(new: pd.DataFrame, history: pd.DataFrame, whose: str) -> pd.DataFrame:
    """With an `Adj Close` just if the history has one. A lone close may be of either kind, so the two must agree."""
    if ("Adj Close" in new) == ("Adj Close" in history):
        return new
    having = new if "Adj Close" in new else history
    factors = (having["Adj Close"] / having["Close"]).dropna()
    factor = 1.0 if factors.empty else factors.iloc[0 if having is new else -1]
    if abs(factor - 1) > _SAME_CLOSE:
        side = f"new bars{whose} have" if having is new else f"history{whose} has"
        raise DataError(
            f"Only the {side} an Adj Close, and it is {factor:.3f} times the Close. Give both the same columns, or "
            "the join would make a false return."
        )
    return new.drop(columns="Adj Close") if having is new else new.assign(**{"Adj Close": factor * new["Close"]})


def _readjusted(history: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    """The history as its vendor would now give it.

    Its last `Adj Close` was its `Close`. If the next is below its own, a dividend or a split has since moved them all.
    """
    if "Adj Close" not in history:
        return history
    before, after = ((one["Adj Close"] / one["Close"]).dropna() for one in (history, new))
    if before.empty or after.empty or abs(before.iloc[-1] - 1) > _SAME_CLOSE:
        return history
    change = after.iloc[0] / before.iloc[-1]
    return history.assign(**{"Adj Close": change * history["Adj Close"]}) if change < 1 - _SAME_CLOSE else history


def _joined(history: pd.DataFrame, bars: Prices, name: Hashable) -> pd.DataFrame:
    new, whose = _as_reported(bars), f" of {name}" if name != "" else ""
    latest, first = history.index[-1], new.index[0]
    if (latest.tz is None) != (first.tz is None):
        raise DataError(f"The new bars{whose} and the history must both have a time zone, or neither.")
    if first <= latest:
        raise DataError(
            f"The new bars{whose} start at {spell_date(first)}, but the model has already taken {spell_date(latest)}."
        )
    new = _adjusted_alike(new, history, whose)
    joined = pd.concat([_readjusted(history, new), new.tz_convert(latest.tz) if latest.tz else new])
    joined = joined[[field for field in FIELDS if field in joined]]

    tail, findings = usable_prices(joined.iloc[-TAIL_BARS - len(new) :])
    closes = tail["Close"][tail.index.searchsorted(latest, "right") - 1 :]
    if (absurd := np.abs(np.diff(np.log(closes))) > np.log(_ABSURD)).any():
        row = absurd.argmax()
        raise DataError(
            f"The close{whose} goes from {closes.iloc[row]:g} to {closes.iloc[row + 1]:g} on "
            f"{spell_date(closes.index[row + 1])}, which looks like another series or unit. If it is real, start again "
            "from the whole history."
        )
    series = SeriesMemory.of(history.index)
    for previous, date in zip(closes.index, closes.index[1:]):
        series.check_step(previous, date)
    # A bad tick is found only at the bar after it.
    warn_of(
        one
        for one in findings
        if one.kind != "gap" and (one.last > latest or (one.last, one.kind) == (latest, "suspect move"))
    )
    return joined


def _describe(history: pd.DataFrame) -> dict[str, Any]:
    last = history.index[-1]
    zone = last.tz and (zone_name(history.index) or datetime.timezone(last.utcoffset()))
    fields = {name: write_gappy(history[name]) for name in history}
    return {"times": history.index.as_unit("ns").asi8.tolist(), "zone": zone and str(zone), "fields": fields}


def _restore(entry: dict[str, Any]) -> pd.DataFrame:
    numbers(entry["times"], "times", (None,))
    dates = pd.DatetimeIndex(np.array(entry["times"], dtype="datetime64[ns]"), tz="UTC").tz_convert(entry["zone"])
    return _as_reported(pd.DataFrame(entry["fields"], dates, dtype=float))
