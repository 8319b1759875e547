"""From wanted positions to net returns: delay, costs and interest on cash."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from hmmfin.errors import DataError
from hmmfin.prices.outside import known_at


@dataclass(frozen=True)
class Market:
    """The simple returns of the asset and of cash on the bars traded, and the terms of trading."""

    asset: pd.Series
    cash: pd.Series
    cost_bps: float
    delay: int

    @classmethod
    def of(cls, closes: pd.Series, cash: Any, cost_bps: float, delay: int) -> "Market":
        """From the closes at which signals are given. The first bar traded is the one after the first is filled."""
        closes = closes.iloc[delay:]
        return cls(closes.pct_change().iloc[1:], _interest(cash, closes.index), cost_bps, delay)

    def positions(self, targets: pd.Series) -> pd.Series:
        """Targets dated by their signal, as positions dated by the bar whose return they earn."""
        return targets.shift(1 + self.delay).loc[self.asset.index[0] :].rename("position")

    def trade(self, positions: pd.Series | float) -> pd.DataFrame:
        """Each bar's `position`, the share of wealth `traded` to reach it, and the net `return`.

        Every rule starts at its first position free of charge, as buy and hold does.
        """
        held = np.broadcast_to(np.asarray(positions, dtype=float), len(self.asset))
        asset = self.asset.to_numpy()
        gross = held * asset + (1 - held) * self.cash.to_numpy()
        # A partial position drifts with the price, and putting it back is a trade too.
        drifted = held * (1 + asset) / np.where(gross > -1, 1 + gross, np.inf)
        traded = np.abs(held - np.concatenate([held[:1], drifted[:-1]]))
        net = np.maximum(gross - traded * self.cost_bps / 1e4, -1)
        solvent = np.concatenate([[True], np.logical_and.accumulate(net > -1)[:-1]])
        return pd.DataFrame({"position": held, "traded": traded, "return": net}, self.asset.index).mul(solvent, axis=0)


def _interest(cash: Any, closes: pd.DatetimeIndex) -> pd.Series:
    """What cash earns from each close to the next, at the annual rate known at the first of the two."""
    if isinstance(cash, pd.DataFrame) and cash.shape[1] == 1:
        cash = cash.iloc[:, 0]
    if isinstance(cash, pd.Series):
        rates = known_at(cash, closes[:-1], "cash").to_numpy(dtype=float)
        if np.isnan(rates[0]):
            raise DataError(f"cash has no rate on or before {closes[0]:%Y-%m-%d}, when trading starts.")
    else:
        rates = np.full(len(closes) - 1, 0.0 if cash is None else float(cash))
    if not (np.abs(rates) < 1).all():
        raise DataError(
            f"cash is an annual rate as a decimal, 0.05 for 5%; got {np.abs(rates).max():g}. Divide by 100."
        )
    years = (closes[1:] - closes[:-1]) / pd.Timedelta(days=365.25)
    return pd.Series((1 + rates) ** years.to_numpy() - 1, closes[1:], name="cash")


def above_average(closes: pd.Series, bars_per_year: float) -> pd.Series:
    """1 while the close is at or above its mean of 200 days (or of all so far), else 0."""
    daily = 200 < bars_per_year < 400
    window = 200 if daily else max(2, round(200 / 252 * bars_per_year))
    return (closes >= closes.rolling(window, min_periods=1).mean()).astype(float)
