"""Forecast accuracy against GJR-GARCH-t: python benchmarks/forecasts.py {day,closes,ten-day,next-close} [--held-out]"""

import argparse
import warnings

import pandas as pd
from common import reference, show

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
        rows.append(row | {"pool_breaches_%": breaches["pool"], "gjr_breaches_%": breaches["gjr_garch"]})
    mean = pd.DataFrame(rows).drop(columns=["series", "pool_p"]).mean()
    show(f"{title}: log-score gain over GJR-GARCH-t, millinats", [*rows, {"series": "mean", **mean}])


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
    parser.add_argument("table", nargs="?", default="day", choices=["day", "closes", "ten-day", "next-close"])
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
    else:
        next_close()
