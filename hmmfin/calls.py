"""From state probabilities to regime calls and episodes."""

from typing import Any

import numpy as np
import pandas as pd

CONFIRMATION = 0.8


def confirmed(probabilities: np.ndarray, threshold: float = CONFIRMATION) -> np.ndarray:
    """Each row's state: the likeliest at first, and thereafter changed only to one that reaches `threshold`."""
    if not 0 <= threshold <= 1:
        raise ValueError(f"confirm must be a probability, such as {CONFIRMATION}, not {threshold!r}.")
    sure = probabilities.max(1) >= threshold
    return probabilities.argmax(1)[np.maximum.accumulate(sure * np.arange(len(sure)))]


def turbulence_order(model: Any, probabilities: pd.DataFrame, returns: pd.Series) -> np.ndarray:
    """The model's states from calm to turbulent: in its own order if that is by volatility, else by `returns`."""
    if model.fitted_.encoding.values.names[0] == "log_return" and model.regime_names_[-1] == "turbulent":
        return np.arange(model.n_states_)
    weights = probabilities.loc[probabilities.index.isin(returns.index)]
    return np.argsort((returns.loc[weights.index] ** 2 @ weights / weights.sum()).to_numpy(), kind="stable")


def by_turbulence(probabilities: pd.DataFrame, order: np.ndarray) -> pd.DataFrame:
    """The columns in that order, and named for it."""
    names = list(probabilities)
    if len(names) > 1 and names[-1] != "turbulent":
        names = ["calm", *(f"level {k}" for k in range(1, len(names) - 1)), "turbulent"]
    return pd.DataFrame(probabilities.to_numpy()[:, order], probabilities.index, pd.Index(names, name="regime"))


def episodes(labels: pd.Series, log_returns: np.ndarray) -> pd.DataFrame:
    """Each unbroken run of one label, with the simple return over it and its deepest fall from a peak."""
    names = labels.to_numpy()
    heads = np.flatnonzero(np.append(True, names[1:] != names[:-1]))
    lengths = np.diff(heads, append=len(names))
    run = np.repeat(np.arange(len(heads)), lengths)
    level = pd.Series(np.nan_to_num(log_returns)).groupby(run).cumsum()
    fall = level - level.groupby(run).cummax().clip(lower=0)
    return pd.DataFrame(
        {
            "regime": names[heads],
            "start": labels.index[heads],
            "end": labels.index[heads + lengths - 1],
            "length": lengths,
            "return": np.expm1(level.to_numpy()[heads + lengths - 1]),
            "drawdown": np.expm1(fall.groupby(run).min().to_numpy()),
        }
    )
