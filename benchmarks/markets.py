"""Daily features of real markets, for the fitting benchmarks."""

import numpy as np
import pandas as pd

import hmmfin as hf


def features(prices, columns=3):
    """The return, log range and log volume change, standardised: an array of the first `columns` of them."""
    table = pd.concat(
        [hf.log_returns(prices), np.log(np.log(prices["High"] / prices["Low"])), np.log(prices["Volume"]).diff()],
        axis=1,
        sort=True,
    )
    values = table.replace([np.inf, -np.inf], np.nan).dropna().to_numpy()[:, :columns]
    return np.ascontiguousarray((values - values.mean(0)) / values.std(0))


def sample(name="sp500", columns=3):
    with np.errstate(divide="ignore"):
        return features(hf.sample_prices(name), columns)
