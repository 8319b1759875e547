"""Compiled recursions that find the extreme model within intervals, one step at a time.

A `chain` is four arrays. The lower and upper log densities are (T, N). The lower and upper moves are (steps, N, N):
matrix t leads into day t, the last one serves all later days, and every row of the first is the start distribution.
Weights are held as logarithms, because the extreme model often has a zero transition, across which they part without
limit.
"""

import numpy as np
from numba import njit

Limits = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
TOLERANCE = 1e-9


@njit(cache=True)
def possible_states(moves: np.ndarray, emits: np.ndarray) -> np.ndarray:
    """Where (T, N) some model can be, given the possible `moves` and emissions (T, N) so far."""
    possible = emits.copy()
    for t in range(len(emits)):
        for j in range(emits.shape[1]):
            reached = False
            for i in range(emits.shape[1]):
                reached = reached or (moves[min(t, len(moves) - 1), i, j] and (t == 0 or possible[t - 1, i]))
            possible[t, j] = emits[t, j] and reached
    return possible


@njit(cache=True)
def sweep(chain: Limits, day: int, payoffs: np.ndarray, price: float, hurry: bool | np.bool_) -> tuple[float, float]:
    """Going back from `day`, choose the model that minimises P(observations) * (expected payoff - price).

    `payoffs`, from 0 to 1, depend on the state on `day`. Returns that model's log-likelihood and expected payoff,
    which is 1 if it makes the observations impossible.
    With `hurry` it stops where earlier days no longer matter, and returns only an upper limit on the payoff.
    """
    lower, upper, least_density, most_density = chain
    n = len(payoffs)
    work, order = np.zeros((6, n)), np.arange(n)
    weight, payoff, next_weight, next_payoff, scaled, scratch = work[0], work[1], work[2], work[3], work[4], work[5]
    for j in range(n):
        next_payoff[j] = payoffs[j]
    log_scale = 0.0
    for t in range(day, -1, -1):
        top, low, high = -np.inf, np.inf, -np.inf
        for j in range(n):
            payoff[j] = next_payoff[j]
            weight[j] = next_weight[j] + (least_density[t, j] if payoff[j] > price else most_density[t, j])
            if weight[j] > -np.inf:
                top, low, high = max(top, weight[j]), min(low, payoff[j]), max(high, payoff[j])
        if top == -np.inf:
            return top, 1.0
        # Whatever came before, the payoff is an average of the states' payoffs here.
        if hurry and (low >= price or (high < price and high - low < max((price - high) ** 2, TOLERANCE) / 2)):
            return np.nan, high
        log_scale += top

        for j in range(n):
            weight[j] -= top
            scaled[j] = np.exp(weight[j])
            # Ordered like exp(weight) * gain, but it cannot underflow.
            gain = payoff[j] - price
            scratch[j] = np.sign(gain) / (2 - weight[j] - np.log(abs(gain))) if gain else 0.0
        for j in range(1, n):
            while j > 0 and scratch[order[j]] < scratch[order[j - 1]]:
                order[j], order[j - 1] = order[j - 1], order[j]
                j -= 1

        step = min(t, len(lower) - 1)
        for i in range(n):
            spare, top = 1.0, -np.inf
            for j in range(n):
                spare -= lower[step, i, j]
            for rank in range(n):
                j = order[rank]
                # What rounding leaves over must not open a transition that the extreme model keeps shut.
                extra = min(spare, upper[step, i, j] - lower[step, i, j]) if spare > 1e-15 else 0.0
                scratch[j], spare = lower[step, i, j] + extra, spare - extra
                if scratch[j] > 0:
                    top = max(top, weight[j])
            total = paid = 0.0
            for j in range(n):
                if scratch[j] > 0 and weight[j] > -np.inf:
                    mass = scratch[j] * (scaled[j] if top == 0 else np.exp(weight[j] - top))
                    total, paid = total + mass, paid + mass * payoff[j]
            next_weight[i], next_payoff[i] = (top + np.log(total), paid / total) if total else (-np.inf, 1.0)
    return log_scale + next_weight[0], next_payoff[0]


@njit(cache=True)
def least_payoffs(chain: Limits, days: np.ndarray, payoffs: np.ndarray) -> np.ndarray:
    """The least expected value (days, K) of each of K payoffs, given the observations up to each day."""
    least = np.ones((len(days), len(payoffs)))
    for d in range(len(days)):
        for k in range(len(payoffs)):
            # Dinkelbach's method: ask for a model that pays less than the best so far, until there is none.
            while least[d, k] > TOLERANCE:
                price = least[d, k] - TOLERANCE
                payoff = sweep(chain, days[d], payoffs[k], price, np.bool_(True))[1]  # a literal would compile twice
                least[d, k] = min(least[d, k], payoff)
                if payoff >= price:
                    break
            else:
                least[d, k] = 0.0
    return least


@njit(cache=True)
def least_of_two(chain: Limits) -> np.ndarray:
    """The least filtered probability (T, 2) of each of two states, in one pass: an interval has only two ends."""
    lower, upper, least_density, most_density = chain
    log_lower, log_upper = np.log(lower), np.log(upper)
    least = np.empty((len(least_density), 2))
    ends = np.full((2, 2, 2), np.log(0.5))  # [parity of t, the state made least likely, state]: log probabilities
    for t in range(len(least)):
        now, before, step = t % 2, 1 - t % 2, min(t, len(lower) - 1)
        for k in range(2):
            other = 1 - k
            end = k if lower[step, k, k] >= lower[step, other, k] else other
            first, second = ends[before, end, 0], ends[before, end, 1]
            own = np.logaddexp(first + log_lower[step, 0, k], second + log_lower[step, 1, k])
            rest = np.logaddexp(first + log_upper[step, 0, other], second + log_upper[step, 1, other])
            own, rest = own + least_density[t, k], rest + most_density[t, other]
            if rest == -np.inf:  # the other state is impossible, so this one is certain
                own = 0.0
            total = np.logaddexp(own, rest)
            ends[now, k, k], ends[now, k, other] = own - total, rest - total
            least[t, k] = np.exp(own - total)
    return least
