"""A binary HMM as a chain of knowledge patterns, and evidence passed along it from right to left."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from hmmfin.abn.intervals import Interval, distributions, log, log_emissions
from hmmfin.abn.patterns import KnowledgePattern
from hmmfin.errors import DataError


class Propagation(NamedTuple):
    """What one pass from right to left finds. Entry t of both arrays uses later symbols, so it is hindsight.

    Attributes
    ----------
    log_likelihood : float
        The sum of `log_factors`.
    log_factors : ndarray of shape (T,)
        log P(o_t | the symbols after t). Left of an impossible symbol, whose factor is -inf, it is NaN.
    hindsight : ndarray of shape (T,)
        P(x_t = 1 | o_t and the symbols after it); NaN where those are impossible.
    """

    log_likelihood: float
    log_factors: np.ndarray
    hindsight: np.ndarray


class Network:
    """The algebraic Bayesian network of an HMM whose states x_t and symbols o_t are 0 or 1.

    Parameters
    ----------
    startprob : array of shape (2,)
        The first state's probabilities.
    transmat : array of shape (2, 2)
        Row i holds the next state's probabilities after state i.
    emissionprob : array of shape (2, 2)
        Row i holds P(o = 0) and P(o = 1) in state i.

    Examples
    --------
    >>> network = Network([0.6, 0.4], [[0.7, 0.3], [0.2, 0.8]], [[0.7, 0.3], [0.1, 0.9]])
    >>> network.patterns(2)[:2]
    [KnowledgePattern(['o0', 'x0'], [1.0, 0.54, 0.4, 0.36]), KnowledgePattern(['x0', 'x1'], [1.0, 0.4, 0.5, 0.32])]
    >>> np.exp(network.propagate([1, 0, 1, 1]).log_factors).round(3)
    array([0.457, 0.307, 0.699, 0.645])
    """

    def __init__(self, startprob: ArrayLike, transmat: ArrayLike, emissionprob: ArrayLike) -> None:
        if any(isinstance(given, Interval) for given in (startprob, transmat, emissionprob)):
            raise DataError("Intervals give no single likelihood: use log_likelihood_bounds.")
        self.startprob = distributions(startprob, "startprob", (2,)).lower
        self.transmat = distributions(transmat, "transmat", (2, 2)).lower
        self.emissionprob = distributions(emissionprob, "emissionprob", (2, 2)).lower

    def patterns(self, length: int) -> list[KnowledgePattern]:
        """The patterns of `length` steps, left to right: {o0, x0}, {x0, x1}, {o1, x1}, ...

        Parameters
        ----------
        length : int
            The number of steps.

        Returns
        -------
        list of KnowledgePattern
        """
        if length < 1:
            raise DataError(f"A network has at least one step, not {length}.")
        chain = []
        for t, prior in enumerate(np.exp(_log_priors(log(self.startprob), log(self.transmat), length))):
            chain.append(KnowledgePattern.from_quanta([f"o{t}", f"x{t}"], (self.emissionprob.T * prior).ravel("F")))
            chain.append(KnowledgePattern.from_quanta([f"x{t}", f"x{t + 1}"], (self.transmat.T * prior).ravel()))
        return chain[:-1]

    def propagate(self, observations: ArrayLike) -> Propagation:
        """Enter the symbols from last to first, in linear time. NaN is a missing symbol.

        Parameters
        ----------
        observations : array or Series of shape (T,)
            Symbols 0 and 1.

        Returns
        -------
        Propagation
        """
        emissions, transitions = log_emissions(self.emissionprob, observations), log(self.transmat)
        priors = _log_priors(log(self.startprob), transitions, len(emissions))
        log_factors, log_hindsight = _propagate(priors, transitions, emissions)
        return Propagation(float(np.nansum(log_factors)), log_factors, np.exp(log_hindsight))


def log_likelihood(
    startprob: ArrayLike, transmat: ArrayLike, emissionprob: ArrayLike, observations: ArrayLike
) -> float:
    """The log probability of a binary sequence, by propagation through the HMM's `Network`.

    It equals the forward algorithm's, and is -inf for a sequence that the model cannot produce.

    Parameters
    ----------
    startprob, transmat, emissionprob
        As in `Network`.
    observations : array or Series of shape (T,)
        Symbols 0 and 1.

    Returns
    -------
    float

    Examples
    --------
    >>> round(log_likelihood([0.6, 0.4], [[0.7, 0.3], [0.2, 0.8]], [[0.7, 0.3], [0.1, 0.9]], [1, 0, 1, 1]), 6)
    -2.759053
    """
    return Network(startprob, transmat, emissionprob).propagate(observations).log_likelihood


# The kernels hold logarithms of quanta, not conjuncts: beside an absorbing state 1 - P(x_t) would round to 0
# within a few hundred steps, and a sequence that stays in the other state would seem impossible.


@njit(cache=True)
def _log_priors(start: np.ndarray, transitions: np.ndarray, length: int) -> np.ndarray:
    priors = np.empty((length, 2))
    false, true = start[0], start[1]
    settled = False
    for t in range(length):
        priors[t, 0], priors[t, 1] = false, true
        if not settled:
            false, true = (
                np.logaddexp(false + transitions[0, 0], true + transitions[1, 0]),
                np.logaddexp(false + transitions[0, 1], true + transitions[1, 1]),
            )
            settled = false == priors[t, 0] and true == priors[t, 1]
    return priors


@njit(cache=True)
def _propagate(priors: np.ndarray, transitions: np.ndarray, emissions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    factors, hindsight = np.full(len(priors), np.nan), np.full(len(priors), np.nan)
    false, true = priors[-1, 0], priors[-1, 1]
    for t in range(len(priors) - 1, -1, -1):
        # Revise {o_t, x_t} on x_t, and keep the two quanta that agree with the symbol.
        false, true = false + emissions[t, 0], true + emissions[t, 1]
        factors[t] = np.logaddexp(false, true)
        if factors[t] == -np.inf:
            break
        false, true = false - factors[t], true - factors[t]
        hindsight[t] = true
        if t > 0:
            # Revise {x_t-1, x_t} on x_t, with 0/0 = 0, and sum its quanta by x_t-1.
            if_false = false - priors[t, 0] if false > -np.inf else false
            if_true = true - priors[t, 1] if true > -np.inf else true
            false = priors[t - 1, 0] + np.logaddexp(transitions[0, 0] + if_false, transitions[0, 1] + if_true)
            true = priors[t - 1, 1] + np.logaddexp(transitions[1, 0] + if_false, transitions[1, 1] + if_true)
    return factors, hindsight
