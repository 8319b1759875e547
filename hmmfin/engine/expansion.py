"""Hamilton's mean-adjusted autoregression, as a chain whose hidden states are the last few regimes.

With regimes s, `y[t] - mean[s[t]]` is a regression on `y[t - k] - mean[s[t - k]]`. Once a hidden state records the
regimes at every lag, that is an ordinary regression on the lags, whose intercept depends on all of them.
"""

from functools import cache

import numpy as np

from hmmfin.engine.population import Population
from hmmfin.engine.script import Arrays
from hmmfin.engine.transitions import Chain, stationary, through_start


@cache
def histories(n_states: int, memory: int) -> np.ndarray:
    """(hidden states, 1 + memory): the regime now, and at each lag."""
    return np.indices((n_states,) * (1 + memory)).reshape(1 + memory, -1).T


@cache
def unchanged(n_states: int, memory: int) -> np.ndarray:
    """For each regime, the hidden state that has been in it all along."""
    return np.flatnonzero(np.ptp(histories(n_states, memory), axis=1) == 0)


def adjusted(mean: np.ndarray, memory: int) -> np.ndarray:
    """Each hidden state's regression, from the regimes' means and lags (..., regimes, 1, 1 + lags, columns)."""
    past = histories(mean.shape[-4], memory)
    hidden = mean[..., past[:, 0], :, :, :]
    earlier_means = mean[..., 0, 0, :][..., past[:, 1:], :].reshape(*hidden.shape[:-2], -1, 1)
    hidden[..., 0, :] -= (earlier_means * hidden[..., 1:, :]).sum(-2)
    return hidden


class Expanded(Chain):
    """Every sequence starts in the long-run distribution, as Hamilton's does, so `start` is no parameter."""

    plain = False

    def __init__(self, memory: int) -> None:
        self.memory = memory

    def repair(self, models: Population) -> None:
        models.start[...] = stationary(models.trans)

    def unfold(self, models: Population) -> Population:
        past = histories(models.n_states, self.memory)
        hidden = models.take_states(past[:, 0])
        hidden.mean[...] = adjusted(models.mean, self.memory)
        hidden.trans[...] *= (past[:, None, :-1] == past[None, :, 1:]).all(-1)
        # The first rows only fill the lags, and by their end every history has its long-run probability.
        hidden.start[...] = 0.0
        hidden.start[:, unchanged(models.n_states, self.memory)] = stationary(models.trans)
        return hidden

    def fold(self, weights: np.ndarray) -> np.ndarray:
        n_states = round(weights.shape[-1] ** (1 / (1 + self.memory)))
        return weights.reshape(*weights.shape[:-1], n_states, -1).sum(-1)

    def regimes(self, n_states: int) -> np.ndarray:
        return histories(n_states, self.memory)[:, 0]

    def maximise(self, models: Population, stats: Arrays, into: Population) -> None:
        """Each move grows with its derivative, as in any chain. Here that includes its effect on the start."""
        into.trans[...] = models.trans * self.gradient(models, stats)["trans"]
        into.normalise("trans", models)
        self.repair(into)

    def gradient(self, models: Population, stats: Arrays) -> Arrays:
        flows = self.fold(self.fold(stats["flows"]).mT).mT
        by_start = self.fold(stats["first"]) / stationary(models.trans)
        through = through_start(models.trans, by_start)
        # A row's sum is fixed, so only the differences within it count.
        through -= through.min(-1, keepdims=True)
        return {"start": np.zeros_like(by_start), "trans": flows + through}
