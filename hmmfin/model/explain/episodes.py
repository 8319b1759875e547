"""The runs of a model's labels, with what the data did during each."""

import numpy as np
import pandas as pd

from hmmfin import calls
from hmmfin.model.inputs.encoding import RETURNS


def episodes(labels: pd.Series, values: np.ndarray, holds: str) -> pd.DataFrame:
    """Returns get their return and drawdown, levels and counts their mean and range, and symbols nothing more."""
    if holds in RETURNS:
        return calls.episodes(labels, values / RETURNS[holds])
    table = calls.episodes(labels)
    if holds == "symbols":
        return table
    runs = pd.Series(values).groupby(table.index.repeat(table["length"]))
    return table.join(runs.agg(mean="mean", lowest="min", highest="max"))
