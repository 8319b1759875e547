"""What the report adds for a portfolio: whose risk it is, and how its assets move together."""

from functools import cached_property, partial

import numpy as np
import pandas as pd

from hmmfin import figures
from hmmfin.backtesting import Status
from hmmfin.errors import DataError
from hmmfin.report import tables, wording
from hmmfin.report.answers import Answer
from hmmfin.report.facts import Facts
from hmmfin.report.sections import Section
from hmmfin.report.wording import number, percent, share, some

_MOST_CORRELATED = 6  # assets whose correlations fit in a table
_MOVES = {"hedging": "hedge each other", "unrelated": "move independently", "together": "rise and fall together"}


class BasketParts:
    """The extra answers, and the section with their figures."""

    def __init__(self, facts: Facts) -> None:
        self.facts, self.status = facts, facts.status

    @cached_property
    def contributions(self) -> pd.DataFrame | None:
        """Each asset's part of the next bar's simple losses, and its correlations. None without a joint forecast."""
        try:
            joint = self.status.joint_forecast()
        except DataError:
            return None
        parts = joint.contributions(self.status.portfolio.weights, self.facts.level)
        shares = parts[["var", "es"]] / parts[["var", "es"]].sum()
        losses = shares * self.facts.risk[1].loc[self.facts.level].to_numpy()
        volatility = joint.volatility * np.sqrt(self.status.bars_per_year)
        table = losses.assign(weight=parts["weight"], share=shares["es"], volatility=volatility)
        return table.join(joint.correlation.add_prefix("correlation_with_"))

    @cached_property
    def correlation(self) -> Status | None:
        result = self.facts.result
        return result.correlation_regimes if result and len(self.status.portfolio.assets) > 1 else None

    @property
    def sides(self) -> str:
        """The two groups of assets that the correlation regimes are about."""
        assert self.correlation is not None
        sides = sorted(self.correlation.model.sides_, key=len, reverse=True)
        return " and ".join(side[0] if len(side) == 1 else f"({some(side, 3)})" for side in sides)

    def answers(self) -> dict[str, Answer]:
        found = {}
        if (parts := self.contributions) is not None:
            largest = parts["share"].idxmax()
            verdict = (
                f"{largest} is {share(parts.at[largest, 'weight'])} of the portfolio and "
                f"{share(parts.at[largest, 'share'])} of its risk."
            )
            hedges = [str(asset) for asset in parts.index[parts["share"] < 0]]
            found["Sources"] = Answer(verdict, f"The risk is lowered by {some(hedges)}." if hedges else "")
        if (called := self.correlation) is not None:
            chance = wording.probability(called.probabilities[called.regime])
            since = called.call.since_in_words
            detail = f"The correlation regime has been “{called.regime}” {since}. Its probability is {chance}."
            found["Correlation"] = Answer(f"{self.sides} {_MOVES[called.regime]}.", detail)
        return found

    def section(self) -> Section:
        parts, called = self.contributions, self.correlation
        section: Section = {"contributions": None, "chart": None, "by_regime": _assets_table(self.status)}
        if parts is not None:
            section["contributions"] = self._contribution_table(parts)
        if called is not None:
            value = called.prices["Close"].loc[called.labels.index].rename("Portfolio's value")
            section |= {
                "chart": figures.regime_chart(value, called.regimes, called.labels),
                "sides": self.sides,
                "names": called.regimes.columns,
                "by_correlation": _assets_table(called),
            }
        result = self.facts.result
        return section | {"positions": result and figures.positions_chart(result.positions)}

    def _contribution_table(self, parts: pd.DataFrame) -> pd.DataFrame:
        spell, level = partial(tables.with_money, notional=self.facts.notional), wording.level(self.facts.level)
        total = parts[["weight", "var", "es", "share"]].sum().to_frame("Portfolio").T
        columns: tables.Headings = {
            "weight": ("Weight", percent),
            "volatility": ("Volatility a year", percent),
            "var": (f"Part of {level} VaR", spell),
            "es": ("Part of shortfall", spell),
            "share": ("Share of risk", share),
        }
        whole = pd.concat([parts, total.assign(volatility=self.facts.volatility)])
        return tables.spelled(whole, {**columns, **_correlation_columns(parts.index)}, "Asset")


def _assets_table(status: Status) -> pd.DataFrame:
    """A row for each regime and asset."""
    summary = status.asset_summary.reset_index("asset")
    columns: tables.Headings = {
        "asset": ("Asset", str),
        "annual_return": ("Return a year", percent),
        "annual_volatility": ("Volatility a year", percent),
    }
    return tables.spelled(summary, {**columns, **_correlation_columns(status.portfolio.weights.index)}, "Regime")


def _correlation_columns(assets: pd.Index) -> tables.Headings:
    shown = assets if len(assets) <= _MOST_CORRELATED else ()
    return {f"correlation_with_{asset}": (f"Correlation with {asset}", number) for asset in shown}
