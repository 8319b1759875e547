"""The real-time calls beside their baselines: python benchmarks/regimes.py [TABLE] [--held-out]"""

import argparse

import pandas as pd
from common import show
from forecasts import CHOSEN_ON, FOLDS, HELD_OUT, markets

import hmmfin as hf

INDICES = {"sp500": "1950", "dax": None, "sse_composite": "1997-07"}
NEVER_CALM = ["1987-10-16", "2008-09-15", "2018-02-05", "2020-02-25"]


def volatility(series):
    rows = []
    for name, prices in markets(series):
        scores = hf.backtest(prices, **FOLDS).call_scores.rename({"regimes": "MarketRegimes"})
        plain = hf.backtest(prices, model=hf.RegimeHMM(2), **FOLDS).call_scores.rename({"regimes": "RegimeHMM(2)"})
        rows.append(pd.concat([scores, plain[:1]]).drop(columns="horizon").assign(series=name))
    table = pd.concat(rows).reset_index()
    show("By series", table.sort_values("call", kind="stable").round(3))
    calm = (table["calm_after_shock"] * table["shocks"]).groupby(table["call"]).sum()
    means = table.groupby("call").mean(numeric_only=True).drop(columns="shocks")
    means["of_all_shocks"] = calm / table.groupby("call")["shocks"].sum()
    show("Means", means.round(3).reset_index())


def crises():
    ((_, prices),) = markets({"sp500": None})
    show("The S&P 500 in real time", [{"close": day, "regime": hf.status(prices[:day]).regime} for day in NEVER_CALM])


def steadiness(series):
    """How much the calls owe to the search's seed, and to the first date, from which the refits are counted."""
    rows = []
    for name, prices in markets(series):
        usual = hf.backtest(prices, **FOLDS).labels
        for number in range(1, 5):
            changes = {"seed": (prices, number), "first date": (prices[50 * number :], 0)}
            for change, (history, seed) in changes.items():
                result = hf.backtest(history, model=hf.MarketRegimes(random_state=seed), **FOLDS)
                differ = (result.labels != usual[result.labels.index]).mean()
                explained = result.call_scores.loc["regimes", "explained"]
                rows.append({"change": change, "try": number, "series": name, "differ": differ, "explained": explained})
    table = pd.DataFrame(rows)
    show("Share of calls that differ", table.pivot_table("differ", "series", "change").round(3).reset_index())
    show("Mean explained", table.pivot_table("explained", "try", "change").round(3).reset_index())


def trend():
    rows = []
    for name, prices in markets(INDICES):
        result = hf.backtest(prices, model=hf.MarketRegimes(kind="trend"), cost_bps=10, **FOLDS)
        average = hf.backtesting.banded_average(result.prices["Close"], result.bars_per_year) == "bull"
        rival = hf.backtest(prices, model=result.model, strategy=lambda _, held=average: held, cost_bps=10, **FOLDS)
        traded = pd.DataFrame([one.performance.loc["strategy"] for one in (result, rival)], result.call_scores.index)
        table = result.call_scores.join(traded[["sharpe", "max_drawdown"]])
        table.loc["always_bull"] = [0.5, 0, *result.performance.loc["buy_and_hold", ["sharpe", "max_drawdown"]]]
        rows.append(table.assign(series=name))
    table = pd.concat(rows).reset_index()
    show("By series", table.sort_values("call", kind="stable").round(3))
    show("Means", table.groupby("call").mean(numeric_only=True).round(3).reset_index())


def correlation():
    found = hf.backtest(dict(markets({"spy": None, "tlt": None})), **FOLDS).correlation_regimes
    table = found.asset_summary.xs("spy", level="asset")[["correlation_with_tlt"]].join(found.regime_summary["share"])
    table["days_of_2022"] = found.labels["2022"].value_counts().reindex(table.index, fill_value=0)
    show("SPY and TLT, after each real-time call", table.round(2).reset_index())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    tables = ["volatility", "steadiness", "trend", "correlation"]
    parser.add_argument("table", nargs="?", default="volatility", choices=tables)
    parser.add_argument("--held-out", action="store_true", help="the four series that played no part in the choice")
    arguments = parser.parse_args()
    series = HELD_OUT if arguments.held_out else CHOSEN_ON
    if arguments.table == "trend":
        trend()
    elif arguments.table == "correlation":
        correlation()
    elif arguments.table == "steadiness":
        steadiness(series)
    else:
        volatility(series)
        crises()
