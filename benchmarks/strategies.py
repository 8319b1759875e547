"""The default strategy beside its baselines: python benchmarks/strategies.py [--all-rules]"""

import sys

import pandas as pd
from common import show
from forecasts import CHOSEN_ON, FOLDS, markets
from scipy.stats import ttest_rel

import hmmfin as hf
from hmmfin.backtesting import sharpe_interval

RULES = ("regime_exposure", "probability_weighted", "hysteresis", "volatility_target")
SHORT = {"buy_and_hold": "hold", "moving_average": "200_day", "constant_hindsight": "constant"}

rows, rules = [], {name: [] for name in RULES} if "--all-rules" in sys.argv else {}
gaps = []
for series, prices in markets(CHOSEN_ON):
    result = hf.backtest(prices, **FOLDS)
    table = pd.concat([result.performance, result.hindsight.performance]).rename(SHORT)
    plain = hf.backtest(prices, model=hf.RegimeHMM(2), strategy="hysteresis", **FOLDS)
    table.loc["two_states"] = plain.performance.loc["strategy"]
    gap = sharpe_interval(result.returns["strategy"], plain.returns["strategy"], result.bars_per_year)
    gaps.append({"series": series, **gap._asdict()})
    rows.append((series, table, result.sharpe_interval))
    for name, tables in rules.items():
        tables.append(hf.backtest(prices, strategy=name, **FOLDS).performance.loc["strategy"])

for measure in ("max_drawdown", "sharpe"):
    by_series = pd.DataFrame({series: table[measure] for series, table, _ in rows}).T
    by_series.loc["mean"] = by_series.mean()
    show(measure, by_series.round(2).reset_index(names="series"))
falls = pd.DataFrame([table["max_drawdown"] for _, table, _ in rows])
paired = ttest_rel(falls["strategy"], falls["two_states"])
print(f"\nPaired t-test of the drawdowns against two_states: p = {paired.pvalue:.2f}")
intervals = [{"series": series, **interval._asdict()} for series, _, interval in rows]
show("Sharpe ratio less buy and hold's, with its 95% interval", pd.DataFrame(intervals).round(2))
show("The same, less that of two states under hysteresis", pd.DataFrame(gaps).round(2))
if rules:
    show(
        "Means over the series",
        [{"rule": name, **pd.DataFrame(tables).mean().round(2)} for name, tables in rules.items()],
    )
