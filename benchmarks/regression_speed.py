"""Switching regressions on real returns beside statsmodels' MarkovRegression: likelihood and time to fit.

Both fit Gaussian states with their own intercept, slope and variance, at their default settings. statsmodels is told
to skip its standard errors, since `fit` here leaves them until they are asked for.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from common import reference, show, timed
from statsmodels.tsa.regime_switching.markov_regression import MarkovRegression

import hmmfin as hf

ROWS = int(sys.argv[1]) if len(sys.argv) > 1 else 2520


def closes(name):
    return hf.read_prices(reference(f"market/{name}.csv"))


def cases():
    """In percent, the unit that suits statsmodels' optimiser."""
    returns = {name: 100 * hf.log_returns(closes(name)) for name in ("aapl", "ibm", "sp500")}
    fear = np.log(closes("vix")["Close"]).reindex(returns["sp500"].index).ffill().shift(1)
    table = pd.DataFrame(returns | {"vix": fear - 3}).dropna()[-ROWS:]
    yield "AAPL on the S&P 500", table["aapl"], table[["sp500"]], None
    yield "IBM on the S&P 500", table["ibm"], table[["sp500"]], None
    yield "S&P 500, moves driven by the VIX", table["sp500"], None, table[["vix"]]


def theirs(y, exog, drivers, n_states):
    model = MarkovRegression(
        y.to_numpy(),
        n_states,
        exog=None if exog is None else exog.to_numpy(),
        exog_tvtp=None if drivers is None else np.column_stack([np.ones(len(y)), drivers]),
        switching_variance=True,
    )
    with warnings.catch_warnings(action="ignore"):
        return model.fit(cov_type="none").llf


def ours(y, exog, drivers, n_states):
    model = hf.RegimeHMM(n_states, emission="gaussian", point_mass=False)
    return model.fit(y, exog=exog, transition_exog=drivers).score(y, exog=exog, transition_exog=drivers)


def main():
    warnings.simplefilter("ignore", hf.DataWarning)  # about bars long before the ones used
    rows = []
    for name, *data in cases():
        for n_states in (2, 3):
            ours(*data, n_states)  # compiles
            our_time, our_score = timed(lambda: ours(*data, n_states), repeat=3)  # noqa: B023
            their_time, their_score = timed(lambda: theirs(*data, n_states))  # noqa: B023
            times = {"statsmodels s": their_time, "hmmfin s": our_time, "times sooner": their_time / our_time}
            rows.append({"case": name, "states": n_states, "gain in nats": our_score - their_score} | times)
    show(f"Switching regressions on {ROWS:,} days", rows)


if __name__ == "__main__":
    main()
