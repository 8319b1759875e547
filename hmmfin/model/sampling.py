"""Simulating from a fitted model."""

from typing import Any

import numpy as np

from hmmfin.engine.families.base import draw
from hmmfin.engine.transitions import matrices
from hmmfin.model.fitted import Fitted
from hmmfin.model.inputs.rows import Rows


def simulate(
    fitted: Fitted, n: int, rng: np.random.Generator, exog: Any, transition_exog: Any
) -> tuple[np.ndarray, np.ndarray]:
    """Observations (n, columns) in the data's units, and their states. Lags before the first row are average."""
    encoding, model, n_columns = fitted.encoding, fitted.model, len(fitted.encoding.values.names)
    placeholder = Rows.read(np.zeros(n))
    regressors = encoding.inputs(placeholder, exog, "exog")
    drivers = encoding.inputs(placeholder, transition_exog, "transition_exog")

    moves = model.trans if drivers is None else matrices(model, drivers)
    uniforms, state, path = rng.random(n), int(draw(model.start, np.zeros(1), rng)[0]), []
    successors = [(row[:, :-1] <= uniforms[:, None]).sum(1).tolist() for row in moves.cumsum(2).swapaxes(0, 1)]
    for t in range(n):
        state = successors[state][t] if t else state
        path.append(state)
    states = np.array(path)

    values, components = fitted.family.sample(model, states, rng)
    lags = encoding.ar_order * n_columns
    if regressors is not None:
        values += np.einsum("tr,trc->tc", regressors, model.mean[0, states, components, 1 + lags :])
    unchanged = rng.random(values.shape) < encoding.zero_share
    if lags:
        recent, slopes = np.zeros(lags), model.mean[0, :, :, 1 : 1 + lags]
        zero = encoding.values.apply(np.zeros(n_columns))
        for t in range(n):
            values[t] = np.where(unchanged[t], zero, values[t] + recent @ slopes[states[t], components[t]])
            recent = np.concatenate([values[t], recent[:-n_columns]])
    if encoding.alphabet is not None:
        return np.array(encoding.alphabet)[values], states
    if encoding.counts:
        return values, states
    return np.where(unchanged, 0.0, encoding.values.centre + encoding.values.scale * values), states
