"""Bounds on the likelihood and on the current state of an HMM whose parameters lie within intervals."""

from collections.abc import Sequence
from numbers import Integral

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import check_scalar

from hmmfin.abn.extremes import least_of_two, least_payoffs, possible_states, sweep
from hmmfin.abn.intervals import Interval, Probabilities, distributions, log_emissions
from hmmfin.errors import DataError
from hmmfin.progress import progress

UNDECIDED = "undecided"
_DAYS_PER_CALL = 200  # compiled code cannot be interrupted, nor move a progress bar


class IntervalChain:
    """An observed sequence under every HMM within some limits, for any number of states and any kind of emission.

    The bounds are exact if each parameter may move within its limits from step to step. So they also hold for any
    one fixed model within the limits, though for that question they are wider than need be.

    Parameters
    ----------
    startprob, transmat : array or Interval, of shapes (N,) and (N, N)
        Transitions that vary are (T, N, N), where matrix t leads into step t.
    log_densities : Interval of arrays of shape (T, N)
        Limits on the log density of each observation in each state.

    Examples
    --------
    >>> densities = np.log([[0.3, 0.9], [0.7, 0.1]])
    >>> chain = IntervalChain([0.6, 0.4], [[0.7, 0.3], [0.2, 0.8]], Interval(densities - 0.1, densities))
    >>> np.round(chain.log_likelihood(), 3)
    array([-1.956, -1.756])
    """

    def __init__(self, startprob: Probabilities, transmat: Probabilities, log_densities: Interval) -> None:
        least, most = (np.asarray(limit, dtype=float) for limit in log_densities)
        if (
            least.ndim != 2
            or not least.size
            or least.shape != most.shape
            or not ((least <= most) & (most < np.inf)).all()
        ):
            raise DataError("log_densities needs two arrays (T, N) without NaN or +inf, the lower not above the upper.")
        n_days, n_states = least.shape
        start = distributions(startprob, "startprob", (n_states,))
        moves = distributions(transmat, "transmat", (n_states, n_states), (n_days, n_states, n_states))
        lower, upper = (
            np.concatenate([np.tile(first, (1, n_states, 1)), later[1:] if later.ndim == 3 else later[None]])
            for first, later in zip(start, moves)
        )
        # With unreachable states struck out, a pass may stop early and trust that the past can lead there.
        self._possible = possible_states(upper > 0, np.ascontiguousarray(most > -np.inf))
        densities = (np.ascontiguousarray(np.where(self._possible, limit, -np.inf)) for limit in (least, most))
        self._chain = (lower, upper, next(densities), next(densities))

    def log_likelihood(self) -> Interval:
        """The least and the greatest log-likelihood of the whole sequence.

        Returns
        -------
        Interval of two floats
        """
        n_days, n_states = self._possible.shape
        least = sweep(self._chain, n_days - 1, np.ones(n_states), 0.0, False)[0]
        return Interval(least, sweep(self._chain, n_days - 1, np.zeros(n_states), 1.0, False)[0])

    def filter(self, last: int | None = None) -> Interval:
        """Limits (T, N) on each state's probability, row t from observations up to t; or only the `last` rows.

        Models under which the observations are impossible are left out.

        Parameters
        ----------
        last : int, optional
            Work out only this many final rows.

        Returns
        -------
        Interval of two arrays of shape (T, N)
        """
        n_days, n_states = self._possible.shape
        if last is not None:
            check_scalar(last, "last", Integral, min_val=1)
        if not self._possible[-1].any():
            at = self._possible.any(axis=1).argmin()
            raise DataError(f"The observation at position {at} is impossible under every model within the limits.")
        first = max(n_days - (last or n_days), 0)
        if n_states == 2:
            least = least_of_two(self._chain)[first:]
            return Interval(least, np.maximum(1 - least[:, ::-1], least))
        payoffs = np.vstack([np.eye(n_states), 1 - np.eye(n_states)])
        blocks = np.split(np.arange(first, n_days), range(_DAYS_PER_CALL, n_days - first, _DAYS_PER_CALL))
        found = [least_payoffs(self._chain, days, payoffs) for days in progress(blocks, "Bounding", len(blocks))]
        inside, outside = np.hsplit(np.vstack(found), 2)
        return Interval(np.minimum(inside, 1 - outside), np.maximum(inside, 1 - outside))


def log_likelihood_bounds(
    startprob: Probabilities, transmat: Probabilities, emissionprob: Probabilities, observations: ArrayLike
) -> Interval:
    """The least and the greatest log probability of a sequence of symbols; see `IntervalChain`.

    Parameters
    ----------
    startprob, transmat, emissionprob : array or Interval, of shapes (N,), (N, N) and (N, symbols)
        The model, or limits on it.
    observations : array or Series of shape (T,)
        Symbols counted from 0. NaN is a missing one.

    Returns
    -------
    Interval of two floats

    Examples
    --------
    >>> model = [0.6, 0.4], [[0.7, 0.3], [0.2, 0.8]], [[0.7, 0.3], [0.1, 0.9]]
    >>> limits = [Interval.around(part, 0.05) for part in model]
    >>> np.exp(log_likelihood_bounds(*limits, [1, 0, 1, 1])).round(6)
    array([0.02915 , 0.117929])
    """
    return _symbol_chain(startprob, transmat, emissionprob, observations).log_likelihood()


def state_bounds(
    startprob: Probabilities,
    transmat: Probabilities,
    emissionprob: Probabilities,
    observations: ArrayLike,
    *,
    last: int | None = None,
) -> Interval:
    """Limits (T, N) on each state's filtered probability: row t uses the symbols up to t only.

    Parameters
    ----------
    startprob, transmat, emissionprob, observations
        As in `log_likelihood_bounds`.
    last : int, optional
        Work out only this many final rows: 1 gives today's alone.

    Returns
    -------
    Interval of two arrays of shape (T, N), or of two frames for pandas observations

    Examples
    --------
    >>> model = [0.6, 0.4], [[0.7, 0.3], [0.2, 0.8]], [[0.7, 0.3], [0.1, 0.9]]
    >>> lower, upper = state_bounds(*[Interval.around(part, 0.05) for part in model], [1, 0, 1, 1])
    >>> print(lower[-1, 1].round(6), upper[-1, 1].round(6))
    0.705169 0.922795
    """
    bounds = _symbol_chain(startprob, transmat, emissionprob, observations).filter(last)
    if isinstance(observations, pd.Series | pd.DataFrame):
        return Interval(*(pd.DataFrame(limit, index=observations.index[-len(limit) :]) for limit in bounds))
    return bounds


def calls(bounds: Interval, names: Sequence[str], threshold: float = 0.5) -> pd.Series:
    """Name the state whose probability is above `threshold` under every model, or say "undecided".

    Parameters
    ----------
    bounds : Interval
        From `state_bounds` or `IntervalChain.filter`.
    names : list of str
        One for each state.
    threshold : float
        From 0.5 to below 1.

    Returns
    -------
    Series of categories

    Examples
    --------
    >>> bounds = Interval([[0.7, 0.1], [0.4, 0.3]], [[0.9, 0.3], [0.7, 0.6]])
    >>> calls(bounds, ["calm", "turbulent"]).tolist()
    ['calm', 'undecided']
    """
    if not 0.5 <= threshold < 1:
        raise ValueError(f"threshold must be at least 0.5 and below 1, not {threshold}.")
    lower = pd.DataFrame(bounds.lower)
    if len(names) != lower.shape[1]:
        raise DataError(f"There are {lower.shape[1]} states but {len(names)} names.")
    least = lower.to_numpy()
    codes = np.where(least.max(axis=1) > threshold, least.argmax(axis=1), len(names))
    return pd.Series(pd.Categorical.from_codes(codes, [*names, UNDECIDED]), index=lower.index, name="call")


def _symbol_chain(
    startprob: Probabilities, transmat: Probabilities, emissionprob: Probabilities, observations: ArrayLike
) -> IntervalChain:
    n_states = len(distributions(startprob, "startprob", (None,)).lower)
    limits = distributions(emissionprob, "emissionprob", (n_states, None))
    return IntervalChain(startprob, transmat, Interval(*(log_emissions(limit, observations) for limit in limits)))
