"""A guard against volatility that the training window never showed.

A hidden chain of two states says who is in charge: the fitted scale, or a fast average of the bars' sizes that has
nothing fitted in it. The fast one takes over as far as it has lately explained the returns better, and at once after
moves that the scale neither foresaw nor followed.
"""

import numpy as np

from hmmfin.engine.compiling import Kernel, kernel

_HAND_OVER, _HAND_BACK = 0.0005, 0.05  # the chain's chances of a move, each bar
FAST_RATE = 0.15
_DF = 5.0  # of the densities by which the two are compared
_MEAN_SIZE = 1.1  # a bar's, in fitted scales
_LEVERAGE = 0.3  # a fall counts for this much more, and a rise for this much less
# A jump says little of how much larger later moves will be, so a size counts up to the greater of these: a log
# return, and a multiple of the level.
_LARGE_IN_ANY_MARKET, _LARGE_OF_LATE = 0.1, 10
# When returns have run at this multiple of the scale, the chance of a hand-over is even. It rises steeply.
_ALARM, _STEEPNESS = 2.0, 12


def guard(levels: np.ndarray, sizes: np.ndarray, returns: np.ndarray, typical: float) -> np.ndarray:
    """What to add to the log of each level: its gap to the fast one, times the chance that that is in charge.

    `levels` is the fitted scale at each close, and `sizes` and `returns` are those of the bars between them, all
    in `typical` sizes.
    """
    fast, in_charge = np.empty((2, len(levels)))
    _filter()(levels, sizes, returns, _LARGE_IN_ANY_MARKET / typical, fast, in_charge)
    return in_charge * np.log(fast / levels)


@kernel
def _filter() -> Kernel:
    def run(
        levels: np.ndarray,
        sizes: np.ndarray,
        returns: np.ndarray,
        large: float,
        fast: np.ndarray,
        in_charge: np.ndarray,
    ) -> None:
        fast[0], in_charge[0], surprise = levels[0], _HAND_OVER, 1.0
        for t, move in enumerate(returns):
            if move == 0:  # An unchanged close may only be stale.
                fast[t + 1], in_charge[t + 1] = fast[t], in_charge[t]
                continue
            tails = (_DF + (move / levels[t]) ** 2) / (_DF + (move / fast[t]) ** 2)
            support = in_charge[t] * levels[t] / fast[t] * tails ** int((_DF + 1) / 2)
            chance = support / (support + 1 - in_charge[t])

            size = min(sizes[t], max(large, _LARGE_OF_LATE * max(levels[t], fast[t])))
            size *= (1 + _LEVERAGE if move < 0 else 1 - _LEVERAGE) / _MEAN_SIZE
            fast[t + 1] = fast[t] + FAST_RATE * (size - fast[t])
            surprise += FAST_RATE * (size / levels[t] - surprise)
            alarm = (min(surprise, fast[t + 1] / levels[t + 1]) / _ALARM) ** _STEEPNESS
            in_charge[t + 1] = chance * (1 - _HAND_BACK) + (1 - chance) * (_HAND_OVER + alarm) / (1 + alarm)

    return run
