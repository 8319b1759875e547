"""Simulated regime series, shared by tests and benchmarks."""

import numpy as np


def staying(n_states, stay):
    return np.where(np.eye(n_states), stay, (1 - stay) / max(n_states - 1, 1)) if n_states > 1 else np.ones((1, 1))


MODELS = {  # transitions, means, deviations
    "noise": (staying(1, 1), [0.03], [1.0]),
    "two": (np.array([[0.98, 0.02], [0.04, 0.96]]), [0.05, -0.1], [0.7, 2.0]),
    "three": (staying(3, 0.97), [0.08, 0, -0.2], [0.6, 1.2, 2.8]),
    "apart": (staying(3, 0.9), [-3, 0, 3], [1, 1, 1]),
    "rugged": (staying(6, 0.8), [-9, -6, -3, 3, 6, 20], [1] * 6),
}


def chain(trans, rows, rng):
    states, cumulative = [int(rng.integers(len(trans)))], np.cumsum(trans, axis=1)[:, :-1]
    for draw in rng.random(rows - 1):
        states.append(int(cumulative[states[-1]].searchsorted(draw)))
    return np.array(states)


def simulate(name, rows, seed=0, dof=None):
    """Values and their states; with `dof`, the noise is Student-t of the same variance."""
    (trans, means, deviations), rng = MODELS[name], np.random.default_rng(seed)
    states = chain(trans, rows, rng)
    noise = rng.standard_normal(rows) if dof is None else rng.standard_t(dof, rows) * np.sqrt(1 - 2 / dof)
    return np.take(means, states) + np.take(deviations, states) * noise, states
