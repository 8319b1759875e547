"""From state probabilities to regime calls and episodes."""

from typing import Any

import numpy as np
import pandas as pd

CONFIRMATION = 0.8
NO_REGIMES = "no regimes"

_NAMES = {
    "volatility": [
        ("calm", "turbulent"),
        ("calm", "unsettled", "turbulent"),
        ("calm", "normal", "unsettled", "turbulent"),
        ("calm", "mild", "normal", "unsettled", "turbulent"),
    ],
    "mean": [("low", "high"), ("low", "middle", "high")],
}


def names(n_states: int, by: str = "volatility") -> tuple[str, ...]:
    """What states are called once they are in rising order of "volatility" or of "mean".

    Examples
    --------
    >>> names(3), names(4, by="mean")
    (('calm', 'unsettled', 'turbulent'), ('low', 'level 1', 'level 2', 'high'))
    """
    if n_states == 1:
        return (NO_REGIMES,)
    if n_states - 2 < len(_NAMES[by]):
        return _NAMES[by][n_states - 2]
    first, last = _NAMES[by][0]
    return (first, *(f"level {k}" for k in range(1, n_states - 1)), last)


def confirmed(probabilities: np.ndarray, threshold: float = CONFIRMATION, standing: int | None = None) -> np.ndarray:
    """Each row's state. A call stands until the other states together reach `threshold`; then the likeliest takes over.

    `standing` is the call before the first row. Without one, the first call is the likeliest state.

    Examples
    --------
    >>> confirmed(np.array([[0.9, 0.1, 0.0], [0.3, 0.6, 0.1], [0.0, 0.45, 0.55]]))
    array([0, 0, 2])
    """
    if not 0 <= threshold <= 1:
        raise ValueError(f"confirm must be a probability, such as {CONFIRMATION}, not {threshold!r}.")
    likeliest, n_rows = probabilities.argmax(1), len(probabilities)
    endings = [
        np.append(np.flatnonzero((1 - own >= threshold) & (likeliest != state)), n_rows)
        for state, own in enumerate(probabilities.T)
    ]
    states = np.empty(n_rows, dtype=int)
    row, state = 0, likeliest[0] if standing is None else standing
    while (end := endings[state][endings[state].searchsorted(row)]) < n_rows:
        states[row:end] = state
        row, state = end, likeliest[end]
    states[row:] = state
    return states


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
