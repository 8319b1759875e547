"""The one ledger: from wanted positions to net returns, with delay, drift, costs and interest on cash."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd

from hmmfin.errors import DataError
from hmmfin.prices.outside import known_at
from hmmfin.spelling import spell_date

Cash: TypeAlias = float | pd.Series | None
CashUnit = Literal["decimal", "percent"] | None

# Few rates pass this as decimals, and none usually moves by a whole point. Quoted in percent, low rates do both.
_HIGHEST_PLAIN_RATE, _LARGEST_USUAL_STEP = 0.25, 0.0099


class Book(NamedTuple):
    """For each bar: the shares of wealth held in each asset, the share traded to reach them, and the net return."""

    positions: pd.DataFrame
    traded: pd.Series
    returns: pd.Series


@dataclass(frozen=True)
class Market:
    """The simple returns of the assets and of cash on the bars traded, and the terms of trading."""

    assets: pd.DataFrame
    rates: pd.Series  # of cash: annual decimals, as known when each bar began
    cash: pd.Series
    cost_bps: float
    delay: int

    @classmethod
    def of(cls, closes: pd.DataFrame, rates: float | pd.Series, cost_bps: float, delay: int) -> Self:
        """From the closes at which signals are given. The first bar traded is the one after the first is filled."""
        closes = closes.iloc[delay:]
        starts, ends = closes.index[:-1], closes.index[1:]
        known = (
            known_at(rates, starts, "cash", in_advance=True).to_numpy(float) if isinstance(rates, pd.Series) else rates
        )
        annual = pd.Series(known, ends, dtype=float)
        if annual.hasnans:
            raise DataError(f"cash has no rate on or before {spell_date(starts[0])}, when trading starts.")
        years = ((ends - starts) / pd.Timedelta(days=365.25)).to_numpy()
        return cls(closes.pct_change().iloc[1:], annual, (1 + annual) ** years - 1, cost_bps, delay)

    def since(self, date: pd.Timestamp) -> Self:
        """Only the bars from this date on."""
        return replace(self, assets=self.assets.loc[date:], rates=self.rates.loc[date:], cash=self.cash.loc[date:])

    def trade(self, targets: pd.DataFrame | np.ndarray) -> Book:
        """Follow targets that are dated by their signal, or hold an array of positions: fixed, or one for each bar.

        Every rule starts at its first position free of charge, as buy and hold does.
        """
        dates, returns = self.assets.index, self.assets.to_numpy()
        if isinstance(targets, pd.DataFrame):
            targets = targets.shift(1 + self.delay).loc[dates[0] :].to_numpy()
        held = np.broadcast_to(targets, returns.shape)
        gross = (held * returns).sum(1) + (1 - held.sum(1)) * self.cash.to_numpy()
        # Positions drift with the prices, and putting them back is a trade too.
        drifted = held * (1 + returns) / np.where(gross > -1, 1 + gross, np.inf)[:, None]
        traded = np.abs(held - np.vstack([held[:1], drifted[:-1]])).sum(1)
        net = np.maximum(gross - traded * self.cost_bps / 1e4, -1)
        solvent = np.append(True, np.logical_and.accumulate(net > -1)[:-1])
        positions = pd.DataFrame(held * solvent[:, None], dates, self.assets.columns)
        return Book(positions, pd.Series(traded * solvent, dates), pd.Series(net * solvent, dates))


def decimal_rates(cash: Cash, unit: CashUnit) -> float | pd.Series:
    """Annual rates as decimals. Without a stated unit, those that look like percentages are refused."""
    if unit not in (None, "decimal", "percent"):
        raise ValueError(f"cash_unit must be 'decimal' or 'percent', not {unit!r}.")
    if isinstance(cash, pd.DataFrame) and cash.shape[1] == 1:
        cash = cash.iloc[:, 0]
    rates = cash.astype(float) if isinstance(cash, pd.Series) else float(cash or 0)
    rates = rates / 100 if unit == "percent" else rates
    values = pd.Series(rates).dropna().to_numpy()
    steps = np.abs(np.diff(values))
    jumpy = np.count_nonzero(steps) >= 20 and np.median(steps[steps > 0]) > _LARGEST_USUAL_STEP
    if not len(values) or (not ((values > -1) & (values < 10)).all() and unit):
        raise DataError("cash must hold annual rates above -100% and below 1,000%.")
    if unit is None and (jumpy or np.abs(values).max() > _HIGHEST_PLAIN_RATE):
        raise DataError(
            f"cash is an annual rate as a decimal, 0.05 for 5%, but it reaches {np.abs(values).max():g} and looks like "
            "percent. Pass cash_unit='percent', or cash_unit='decimal' if it is meant."
        )
    return rates


def above_average(closes: pd.Series, bars_per_year: float) -> pd.Series:
    """1 while the close is at or above its mean of 200 days (or of all so far), else 0."""
    return (closes >= long_average(closes, bars_per_year)).astype(float)


def long_average(closes: pd.Series, bars_per_year: float) -> pd.Series:
    """The mean close of 200 trading days, or of all so far."""
    daily = 200 < bars_per_year < 400
    return closes.rolling(200 if daily else max(2, round(200 / 252 * bars_per_year)), min_periods=1).mean()
