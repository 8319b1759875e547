"""A tail that corrects itself from its own breaches.

A fitted tail is too thin out of sample, and stays so for years at a time. So the distribution gets one more
component, far out among the portfolio's losses, whose weight follows the recent excess of breaches. Being a part of
the mixture, it moves the density, every quantile and the shortfall together.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from hmmfin.predictive.joint_mixture import JointMixture

RECORD_BARS = 1000  # bars, over which the weight of a breach falls evenly to nothing
DISTANCE, DF = 3.0, 4.0  # the component's centre in the portfolio's deviations, and its degrees of freedom
_CHANCE = 0.01  # of the breach that is watched
_USUAL_WEIGHT, _LARGEST_WEIGHT = 0.002, 0.1  # the first is for the error of any estimate


@dataclass(frozen=True)
class Record:
    """The uncorrected forecasts from a run of closes, and the returns (one row fewer) between those closes."""

    forecasts: JointMixture
    returns: np.ndarray
    spread: np.ndarray  # the usual covariance of the forecasts' shocks

    def reordered(self, order: np.ndarray) -> "Record":
        """With the assets in another order."""
        centres, loadings = self.forecasts.centres[:, order], self.forecasts.loadings[:, order]
        return Record(replace(self.forecasts, centres=centres, loadings=loadings), self.returns[:, order], self.spread)

    def tail_weights(self, weights: np.ndarray, n_dates: int) -> np.ndarray:
        """The weight of this portfolio's tail at each of the last closes."""
        forecasts, outcomes = self.forecasts.weighted_sum(weights)[:-1], (self.returns * weights).sum(axis=1)
        # Below a loss there is at least the mass that a normal has below its mean distance, which clears most rows.
        z = np.minimum((outcomes[:, None] - forecasts.locations) / forecasts.scales, 0)
        suspects = np.flatnonzero(np.einsum("dk,dk->d", forecasts.weights, z) < ndtri(_CHANCE))
        breached = np.zeros(len(outcomes))
        breached[suspects] = forecasts[suspects].cdf(outcomes[suspects]) < _CHANCE
        # An unchanged close may only be stale, so it tests nothing.
        excess = _fading_mean(breached, n_dates) - _CHANCE * _fading_mean(outcomes != 0, n_dates)
        return np.clip(_USUAL_WEIGHT + excess, 0, _LARGEST_WEIGHT)


def _fading_mean(events: np.ndarray, n_dates: int) -> np.ndarray:
    """Summed in whole numbers, so that no date's result depends on how many others there are."""
    ramp = np.arange(1.0, RECORD_BARS + 1)
    recent = np.concatenate([np.zeros(RECORD_BARS), events])[-(RECORD_BARS + n_dates - 1) :]
    return np.correlate(recent, ramp) / ramp.sum()
