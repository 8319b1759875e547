"""Checked prices, as they were known at any close. One asset is a basket of one."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from hmmfin.prices import (
    Basket,
    Prices,
    Weights,
    as_basket,
    caveats,
    is_basket,
    portfolio_prices,
    portfolio_weights,
    reported_ticks,
    split_tickers,
)
from hmmfin.prices.baskets import stamp_slack
from hmmfin.prices.outside import on_one_clock
from hmmfin.spelling import usual_step


@dataclass(frozen=True, eq=False)
class Portfolio:
    """The `assets` on their common dates, the `weights` held, and the `prices` of holding them."""

    assets: dict[Hashable, pd.DataFrame]
    weights: pd.Series
    prices: pd.DataFrame
    is_basket: bool
    given: Basket | Prices  # as the user passed them, where the findings can still be seen
    ticks: dict[Hashable, pd.DataFrame] = field(default_factory=dict)  # as reported, indexed by row

    @classmethod
    def of(cls, given: Basket | Prices, weights: Weights | None = None) -> Self:
        """Check the prices once, with one warning for all that is doubtful."""
        assets = {name: one.copy() for name, one in as_basket(given).items()}  # A copy is one block, quick to slice.
        shares = portfolio_weights(weights, assets)
        several = is_basket(given) or weights is not None
        prices, ticks = portfolio_prices(assets, shares) if several else next(iter(assets.values())), {}
        for name, history in split_tickers(given).items():
            if len(reported := reported_ticks(history)):
                own, common = on_one_clock(reported.index, prices.index, str(name))
                rows = common.get_indexer(own, "bfill", tolerance=stamp_slack(usual_step(common)))
                ticks[name] = reported.set_axis(rows)[rows >= 0]
        whole = cls(assets, shares, prices, several, _copied(given), ticks)
        return whole.up_to(len(whole) - 1)

    def __len__(self) -> int:
        return len(self.prices)

    @property
    def dates(self) -> pd.DatetimeIndex:
        return self.prices.index

    @property
    def closes(self) -> pd.DataFrame:
        """A column for each asset."""
        columns = np.column_stack([prices["Close"] for prices in self.assets.values()])
        return pd.DataFrame(columns, self.dates, self.weights.index)

    @cached_property
    def caveats(self) -> list[str]:
        """The findings that can move an answer."""
        return caveats(self.given)

    @property
    def tick_rows(self) -> list[int]:
        return [row for reported in self.ticks.values() for row in reported.index]

    def is_joint_for(self, estimator: object) -> bool:
        """Whether the estimator models the assets themselves. Any other is shown the portfolio's own prices."""
        return self.is_basket and getattr(estimator, "takes_baskets", False)

    def shown_to(self, estimator: object) -> dict[Hashable, pd.DataFrame] | pd.DataFrame:
        return self.assets if self.is_joint_for(estimator) else self.prices

    def up_to(self, last: int) -> Self:
        """The history as it stood at the close of `last`, with the ticks that had been revealed by then."""
        ticks = {name: one[one.index <= last].drop(_run_to(last, one.index)) for name, one in self.ticks.items()}
        return replace(self.known(0, last), ticks=ticks)

    def known(self, first: int, last: int) -> Self:
        """The rows `first` to `last` as they stood at the close of `last`, when a tick there was not yet revealed."""
        assets = {name: prices.iloc[first : last + 1] for name, prices in self.assets.items()}
        unrevealed = {name: reported for name, reported in self.ticks.items() if last in reported.index}
        for name, reported in unrevealed.items():
            run = _run_to(last, reported.index)
            assets[name] = assets[name].copy()
            assets[name].iloc[run - first] = reported.loc[run, assets[name].columns].to_numpy()
        prices = self.prices.iloc[first : last + 1] if self.is_basket else next(iter(assets.values()))
        if unrevealed:  # Checked again, since a tick that its own bar disowns is known for one at once.
            assets = as_basket(assets, check=False)
            prices = portfolio_prices(assets, self.weights)
        return replace(self, assets=assets, prices=prices, ticks={})


def _copied(given: Any) -> Any:
    """The findings are read later, by when the caller may have changed the prices."""
    return {name: one.copy() for name, one in given.items()} if isinstance(given, Mapping) else given.copy()


def _run_to(last: int, rows: pd.Index) -> pd.Index:
    """Those of the ascending rows that run without a gap up to `last`."""
    rows = rows[rows <= last]
    return rows[last - rows == np.arange(len(rows))[::-1]]
