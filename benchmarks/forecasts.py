"""Forecast accuracy against GJR-GARCH-t.

python benchmarks/forecasts.py {day,closes,ten-day,tails,tripling,next-close} [--held-out]
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from common import reference, show
from scipy import stats

import hmmfin as hf
from hmmfin.backtesting import score_forecasts
from hmmfin.forecasting import BASELINES, GJRGarch, NoChange, RegimeForecaster

# The recipe was chosen on the first six. Each starts where its highs and lows become usable.
CHOSEN_ON = {"sp500": "1985", "dax": "1994", "aapl": "2001-04", "ibm": "2001-04", "gld": None, "btc": None}
HELD_OUT = {"spy": None, "tlt": None, "sse_composite": "1997-07", "goog": None}
FOLDS = {"min_train": 1260, "window": 2520, "refit_every": 252}


def markets(starts):
    warnings.simplefilter("ignore", hf.DataWarning)
    for name, start in starts.items():
        prices = hf.sample_prices(name) if name == "goog" else hf.read_prices(reference(f"market/{name}.csv"))
        yield name, prices.loc[start:]


def compare(title, starts, forecasters, horizon=1, closes=False):
    rows = []
    for name, prices in markets(starts):
        prices = prices.filter(like="Close") if closes else prices
        contenders = {"gjr_garch": GJRGarch(), "pool": hf.ScaledPool(), **forecasters}
        scores = score_forecasts(
            {label: hf.walk_forward(prices, one, horizon=horizon, **FOLDS) for label, one in contenders.items()}
        )
        gains, breaches = -scores["lead"].iloc[1:], 100 * scores["breaches_99"]
        row = {"series": name, **gains.round(1), "pool_p": scores.loc["pool", "lead_p"]}
        kupiec = scores.loc["pool", ["kupiec_p_99", "kupiec_p_95"]]
        rows.append(row | {"pool_breaches_%": breaches["pool"], "gjr_breaches_%": breaches["gjr_garch"], **kupiec})
    mean = pd.DataFrame(rows).drop(columns=["series", "pool_p", *kupiec.index]).mean()
    show(f"{title}: log-score gain over GJR-GARCH-t, millinats", [*rows, {"series": "mean", **mean}])


def tails():
    """Where a VaR is hardest to get right, on the default folds."""
    warnings.simplefilter("ignore", hf.DataWarning)
    yuan, euro = (hf.read_prices(reference(f"market/{name}.csv")) for name in ("usdcny", "intraday_eurusd_1h"))
    cases = {
        "sample S&P 500": hf.sample_prices("sp500"),
        "usdcny": yuan,
        "usdcny, closes": yuan["Close"],
        "eurusd": euro,
    }
    rows = []
    for name, prices in cases.items():
        folds = {"refit_every": 504, "min_train": 756, "window": 2520} if prices is euro else {}
        for label, forecaster in {"pool": hf.ScaledPool(), "gjr_garch": GJRGarch()}.items():
            run = hf.walk_forward(prices, forecaster, **folds)
            breached = 100 * (run["observed"] < -run["var_99"])
            row = {"series": name, "model": label, "breaches_%": breached.mean(), "last_250_%": breached[-250:].mean()}
            row["after_weekend_%"] = breached[run.index.diff() > pd.Timedelta("30h")].mean()
            rows.append(row | dict(score_forecasts(run).iloc[0][["log_score", "kupiec_p_99", "kupiec_p_95"]]))
    show("The 99% VaR", rows)


def tripling():
    """Student-t returns of constant volatility, which then triples for ten days."""
    warnings.simplefilter("ignore", hf.DataWarning)
    scales, rows = np.repeat([0.005, 0.015], [1151, 10]), []
    for seed in range(300):
        returns = scales * np.random.default_rng(seed).standard_t(5, len(scales))
        closes = pd.Series(100 * np.exp(returns.cumsum()), pd.bdate_range("2010", periods=len(scales)))
        pools = {"saved": hf.ScaledPool().fit(closes[:-10]), "refitted": hf.ScaledPool().fit(closes)}
        rows.append({name: pool.forecast(closes).value_at_risk() for name, pool in pools.items()})
    shares = pd.DataFrame(rows) / stats.t.ppf(0.99, 5, scale=scales[-1])
    table = [{"pool": name, "median": one.median(), "under 0.6": (one < 0.6).mean()} for name, one in shares.items()]
    show("The 99% VaR over the true one", table)


def next_close():
    contenders = {
        "no_change": NoChange(),
        "one_match": hf.LikelihoodMatching(),
        "ten_matches": hf.LikelihoodMatching(n_matches=10),
        "fusion": hf.FusionForecaster(),
    }
    rows = []
    for name in ("aapl", "ibm", "dell"):
        prices = hf.read_prices(reference(f"market/hassan2007/{name}.csv"))
        runs = {label: hf.walk_forward(prices, one, min_train=399, refit_every=92) for label, one in contenders.items()}
        rows.append({"series": name, **score_forecasts(runs)["mape"]})
    show("MAPE of the next close, %, 2004-09-13 to 2005-01-21", rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    tables = ["day", "closes", "ten-day", "tails", "tripling", "next-close"]
    parser.add_argument("table", nargs="?", default="day", choices=tables)
    parser.add_argument("--held-out", action="store_true", help="the four series that played no part in the choice")
    arguments = parser.parse_args()
    series = HELD_OUT if arguments.held_out else CHOSEN_ON
    if arguments.table == "day":
        plain = {"hmm": hf.RegimeHMM(2), "driven_hmm": RegimeForecaster(hf.RegimeHMM(2), drivers="log_return")}
        compare("One day", series, {name: make() for name, make in BASELINES.items() if name != "gjr_garch"} | plain)
    elif arguments.table == "closes":
        compare("One day, closes alone", series, {"no_regimes": hf.ScaledPool.without_regimes()}, closes=True)
    elif arguments.table == "ten-day":
        compare("Ten days", series, {}, horizon=10)
    elif arguments.table == "tails":
        tails()
    elif arguments.table == "tripling":
        tripling()
    else:
        next_close()
