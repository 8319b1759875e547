"""Joint forecasts of baskets against DCC-GJR-t: python benchmarks/joint.py {accuracy,speed,size}"""

import argparse
import resource
import warnings

import numpy as np
import pandas as pd
from common import reference, show, timed
from forecasts import FOLDS

import hmmfin as hf
from hmmfin.forecasting import BASELINES
from hmmfin.prices import as_basket

NAMES = ["spy", "tlt", "gld", "dax", "aapl", "ibm"]


def basket_of(count):
    return as_basket({name: hf.read_prices(reference(f"market/{name}.csv")) for name in NAMES[:count]})


def stocks(count):
    """The first stocks of the panel that have every close."""
    closes = pd.read_csv(reference("market/panel_sp500_close.csv"), index_col=0, parse_dates=True)
    return closes.dropna(axis=1).iloc[:, :count]


def accuracy():
    cases = {", ".join(NAMES[:count]): (basket_of(count), FOLDS) for count in (2, 3, 6)}
    cases |= {f"{count} stocks": (stocks(count), FOLDS | {"min_train": 756}) for count in (10, 30)}
    rows = []
    for title, (basket, folds) in cases.items():
        contenders = {"pool": hf.ScaledPool()} | {
            name: BASELINES[name]() for name in ("no_regimes", "ewma", "gjr_garch")
        }
        runs = {name: hf.walk_forward(basket, one, **folds) for name, one in contenders.items()}
        scores = pd.DataFrame({name: run[["joint_log_score", "log_score"]].mean() for name, run in runs.items()})
        gains = 1000 * scores.sub(scores["gjr_garch"], axis=0)
        for name, run in runs.items():
            breaches = 100 * (run["observed"] < -run["var_99"]).mean()
            joint, portfolio = gains[name].round(1)
            rows.append(
                {"basket": title, "model": name, "joint": joint, "portfolio": portfolio, "breaches_%": breaches}
            )
    show("Log-score gain over DCC-GJR-t, millinats; the portfolio has equal weights", rows)


def with_multiarch(returns):
    """Its one-bar covariances on the same folds, without standard errors."""
    from multiarch import DCC

    for split in range(FOLDS["min_train"], len(returns), FOLDS["refit_every"]):
        first = max(0, split - FOLDS["window"])
        fitted = DCC(returns[first:split], vol="gjr", dist="t").fit(se=None)
        _ = fitted.apply(returns[first : split + FOLDS["refit_every"]]).conditional_covariance


def speed():
    basket = basket_of(3)
    returns = hf.log_returns(basket).to_numpy()
    jobs = {
        "multiarch DCC-GJR-t": lambda: with_multiarch(returns),
        "walk_forward": lambda: hf.walk_forward(basket, **FOLDS),
        "walk_forward, DCC-GJR-t": lambda: hf.walk_forward(basket, BASELINES["gjr_garch"](), **FOLDS),
    }
    show("Three assets", [{"job": name, "seconds": timed(job, repeat=3)[0]} for name, job in jobs.items()])


def size():
    rows = []
    for count in (3, 30, 50):
        # The panel has five years, so its returns are run through twice.
        returns = np.tile(hf.log_returns(stocks(count)).to_numpy(), (2, 1))
        closes = pd.DataFrame(np.exp(returns.cumsum(axis=0)), pd.bdate_range("2008", periods=len(returns)))
        basket = dict(closes.items())
        seconds, _ = timed(lambda one=basket: hf.ScaledPool().fit(one).forecast(one, 10).portfolio().to_frame())
        megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        rows.append({"assets": count, "seconds": seconds, "peak_megabytes": megabytes})
    show("A fit to ten years, and a portfolio's forecast of ten days; the first row includes the start-up", rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    tables = {"accuracy": accuracy, "speed": speed, "size": size}
    parser.add_argument("table", nargs="?", default="accuracy", choices=tables)
    warnings.simplefilter("ignore", hf.DataWarning)
    tables[parser.parse_args().table]()
