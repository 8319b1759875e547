"""Simulating from a fitted model: one long sample, or many joint paths."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from hmmfin.engine.compiling import Kernel, kernel
from hmmfin.engine.problem import chain_for
from hmmfin.model.fitted import Fitted
from hmmfin.model.inputs.rows import MAX_ROWS, Data, Rows


class Conditions(NamedTuple):
    """What the simulated rows follow from, in the engine's units and by unfolded state."""

    first: np.ndarray  # the probabilities of the first row's state
    moves: np.ndarray  # (steps, states, states): into the second row and later ones; the last is repeated
    lags: np.ndarray  # every column at lag 1, then at lag 2, ...
    exog: np.ndarray | None  # (rows, regressors)
    zero_share: np.ndarray  # by column


def sample(
    fitted: Fitted, n: int, rng: np.random.Generator, exog: Data | None, transition_exog: Data | None, start: str | None
) -> tuple[np.ndarray, np.ndarray]:
    """Observations (n, columns) and their regimes. Lags before the first row are average, or typical of `start`."""
    if not isinstance(n, Integral) or not 1 <= n <= MAX_ROWS:
        raise ValueError(f"n must be a whole number of rows from 1 to {MAX_ROWS:,}, not {n!r}.")
    encoding, hidden, placeholder = fitted.encoding, fitted.unfolded, Rows.read(np.zeros(n))
    first, before = (hidden.model.start[0], encoding.values.centre) if start is None else fitted.typical(start)
    chain = chain_for(fitted.family, encoding.inputs(placeholder, transition_exog, "transition_exog"))
    moves, lags = chain.matrices(hidden.model), np.tile(encoding.values.apply(before), encoding.ar_order)
    regressors = encoding.inputs(placeholder, exog, "exog")
    conditions = Conditions(first, moves[1:] if len(moves) > 1 else moves, lags, regressors, encoding.zero_share)
    values, states = simulate(hidden, conditions, 1, int(n), rng)
    return values[0], chain.regimes(len(fitted.names))[states[0]]


def simulate(
    hidden: Fitted, given: Conditions, n_paths: int, n_rows: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Observations (paths, rows, columns) in the data's units and their states, from an unfolded model."""
    encoding, model, states = hidden.encoding, hidden.model, np.empty((n_paths, n_rows), dtype=np.int64)
    _walk()(given.first.cumsum(), given.moves.cumsum(2), rng.random(states.shape), states)
    values, components = hidden.family.sample(model, states.ravel(), rng)
    values, components = values.reshape(n_paths, n_rows, -1), components.reshape(states.shape)
    if hidden.family.support != "real":
        return values if encoding.alphabet is None else np.array(encoding.alphabet)[values], states

    n_lags, unchanged = len(given.lags), rng.random(values.shape) < given.zero_share
    for number, regressor in enumerate(() if given.exog is None else given.exog.T):
        values += regressor[:, None] * model.mean[0, states, components, 1 + n_lags + number]
    if n_lags:
        slopes, zero = model.mean[0, :, :, 1 : 1 + n_lags].copy(), encoding.values.apply(np.zeros(values.shape[2]))
        _autoregress()(slopes, states, components, given.lags, unchanged, zero, values)
    return np.where(unchanged, 0.0, encoding.values.centre + encoding.values.scale * values), states


@kernel
def _walk() -> Kernel:
    """Fill `states` (paths, rows), from cumulative probabilities."""

    def run(first: Any, moves: Any, uniforms: Any, states: Any) -> None:
        for path in range(len(states)):
            chances = first
            for t in range(states.shape[1]):
                state = 0
                while state < len(chances) - 1 and chances[state] <= uniforms[path, t]:
                    state += 1
                states[path, t] = state
                chances = moves[min(t, len(moves) - 1), state]

    return run


@kernel
def _autoregress() -> Kernel:
    """Add the lags' part to `values` (paths, rows, columns). An `unchanged` value is `zero`, also as a later lag."""

    def run(slopes: Any, states: Any, components: Any, lags: Any, unchanged: Any, zero: Any, values: Any) -> None:
        n_paths, n_rows, n_columns = values.shape
        for path in range(n_paths):
            for t in range(n_rows):
                own = slopes[states[path, t], components[path, t]]
                for term in range(len(lags)):
                    back, source = 1 + term // n_columns, term % n_columns
                    earlier = values[path, t - back, source] if back <= t else lags[term - t * n_columns]
                    for column in range(n_columns):
                        values[path, t, column] += own[term, column] * earlier
                for column in range(n_columns):
                    if unchanged[path, t, column]:
                        values[path, t, column] = zero[column]

    return run
