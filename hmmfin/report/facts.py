"""What a report reads off a status and a backtest. Each figure is taken once, so no two places can disagree."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from hmmfin.backtesting import BacktestResult, Status
from hmmfin.backtesting.today import FAR
from hmmfin.errors import held_warnings
from hmmfin.prices import as_basket, check_prices, quoted_closes, split_tickers
from hmmfin.spelling import bar_name


@dataclass(frozen=True, eq=False)
class Facts:
    """`result` is None where there could be no backtest. `notional` is the amount held, if losses are also in money."""

    status: Status
    result: BacktestResult | None
    notional: float | None = None

    @property
    def is_basket(self) -> bool:
        return self.status.portfolio.is_basket

    @cached_property
    def bar(self) -> str:
        """What one row is called in a sentence."""
        return bar_name(self.status.prices.index)

    @property
    def unit(self) -> str:
        """The same, where there is little room."""
        return self.bar.removeprefix("trading ")

    @property
    def level(self) -> float:
        """The confidence of the opening lines."""
        return 0.99 if 0.99 in self.status.levels else max(self.status.levels)

    @property
    def horizons(self) -> tuple[int, ...]:
        return (1,) if self.status.far_forecast is None else (1, FAR)

    @cached_property
    def risk(self) -> dict[int, pd.DataFrame]:
        """By horizon, the simple losses at each level."""
        return {bars: self.status.risk(sorted(self.status.levels, reverse=True), bars) for bars in self.horizons}

    def value_at_risk(self, bars: int) -> float:
        return self.risk[bars].at[self.level, "value_at_risk"]

    @cached_property
    def volatility(self) -> float:
        """The next bar's, at an annual rate."""
        return np.ravel(self.status.next_bar.std())[0] * np.sqrt(self.status.bars_per_year)

    @cached_property
    def has_probabilities(self) -> bool:
        """A jump model's calls are all or nothing, which must not be shown as certainty."""
        return not self.status.regimes.isin([0, 1]).all(axis=None)

    @cached_property
    def summary(self) -> pd.DataFrame:
        return self.status.regime_summary

    @cached_property
    def episodes(self) -> pd.DataFrame:
        """Latest first."""
        return self.status.episodes[::-1]

    @cached_property
    def quoted(self) -> pd.Series:
        """The closes as the source gives them, on the dates used."""
        used = self.status.prices["Close"]
        if self.is_basket:
            return used
        with held_warnings():
            return quoted_closes(*self._given.values()).reindex(used.index).fillna(used)

    @cached_property
    def is_adjusted(self) -> bool:
        """Whether the closes used differ from those quoted on more than a few bars, which would be mended ticks."""
        return bool((~np.isclose(self.quoted, self.status.prices["Close"], rtol=1e-6)).mean() > 0.02)

    @cached_property
    def findings(self) -> pd.DataFrame:
        """Those of `check_prices`. With several assets, each message names its asset."""
        with held_warnings():
            found = {asset: check_prices(prices) for asset, prices in self._given.items()}
        for asset, table in found.items():
            table["last"] = [date.tz_localize(None) for date in table["last"]]
            if len(found) > 1:
                table["message"] = [f"{asset}: {message}" for message in table["message"]]
        return pd.concat(found.values())

    @property
    def alignment(self) -> list[str]:
        """What bringing a basket's assets onto common dates warns of."""
        with held_warnings() as messages:
            if self.is_basket:
                as_basket(self.status.portfolio.given)
        return messages

    @cached_property
    def doubtful_lately(self) -> bool:
        """Whether a price that can move an answer lies among the rows that today's forecast reads."""
        first, caveats = self.status.recent.dates[0].tz_localize(None), " ".join(self.status.caveats)
        return any(row.last >= first and row.message in caveats for row in self.findings.itertuples())

    @cached_property
    def _given(self) -> dict[Hashable, pd.DataFrame]:
        with held_warnings():
            return split_tickers(self.status.portfolio.given)
