"""The next bar of several assets: a mixture of multivariate Student-t densities for each date."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hmmfin.engine.student_t import student_logpdf, unit_variance
from hmmfin.predictive.mixture import Mixture, Tail, log_mean

_RUIN = -1 + 1e-9  # the worst simple return that still has a log
# A chord through these two points of a component is exact at its 1% loss, and leaves its mean as it is.
_CHORD = -2.5, 0.4
_STEEP = -0.6  # a simple return below which the log is too far from straight for a chord
_WATCHED = 0.01  # the chance of the usual VaR


def growth_by_asset(returns: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each asset's part (last axis) of `log(1 + sum(weights * simple returns))`, given its log return."""
    gains = _gains(returns, weights)
    total = gains.sum(axis=-1, keepdims=True)
    ratio = np.divide(np.log1p(np.maximum(total, _RUIN)), total, out=np.ones_like(total), where=total != 0)
    return gains * ratio


def _gains(returns: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return weights * np.expm1(np.minimum(returns, 50))


def _as_logs(gains: np.ndarray, floors: np.ndarray) -> np.ndarray:
    """The same from parts of the simple return. Below each date's floor, the log goes on along its chord from zero."""
    total = np.maximum(gains.sum(axis=-1, keepdims=True), floors[:, None, None])
    return gains * np.divide(np.log1p(total), total, out=np.ones_like(total), where=total != 0)


class Parts(NamedTuple):
    """A portfolio's distribution, and each asset's part (last axis) of every component's location and scale."""

    distribution: Mixture
    locations: np.ndarray
    scales: np.ndarray

    def contributions(self, level: float) -> tuple[np.ndarray, np.ndarray]:
        """Each asset's mean loss (dates, assets) when the portfolio loses its VaR, and when it loses more."""
        whole = self.distribution
        z = (-whole.tail_risk(level)[0][:, None] - whole.locations) / whole.scales
        tail = Tail.of_student(z, whole.df)

        def mean_loss(chances: np.ndarray, sums_of_z: np.ndarray) -> np.ndarray:
            gains = chances[..., None] * self.locations + sums_of_z[..., None] * self.scales
            return -gains.sum(axis=1) / chances.sum(axis=1, keepdims=True)

        at, beyond = whole.weights * tail.density / whole.scales, whole.weights * tail.mass
        return mean_loss(at, at * z), mean_loss(beyond, beyond * z - whole.weights * tail.depth)


@dataclass(frozen=True)
class JointMixture:
    """In component k, a date's log returns are `centres + loadings @ x`, where x is Student-t.

    Attributes
    ----------
    weights : ndarray of shape (dates, components)
    centres : ndarray of shape (dates, assets)
    loadings : ndarray of shape (dates, assets, assets)
    locations : ndarray of shape (dates or 1, components, assets)
    scatters : ndarray of shape (components, assets, assets)
    df : ndarray of shape (components,)
    """

    weights: np.ndarray
    centres: np.ndarray
    loadings: np.ndarray
    locations: np.ndarray
    scatters: np.ndarray
    df: np.ndarray

    def mean(self) -> np.ndarray:
        """(dates, assets)."""
        return (self.weights[..., None] * self._means()).sum(axis=1)

    def covariance(self) -> np.ndarray:
        """(dates, assets, assets)."""
        within = ((self.weights * unit_variance(self.df))[..., None, None] * self.scatters).sum(axis=1)
        apart = self._means() - self.mean()[:, None]
        return (
            self.loadings @ within @ self.loadings.swapaxes(1, 2)
            + (self.weights[..., None] * apart).swapaxes(1, 2) @ apart
        )

    def logpdf(self, returns: np.ndarray) -> np.ndarray:
        """The log density of each date's returns (dates, assets)."""
        x = np.linalg.solve(self.loadings, (returns - self.centres)[..., None])[:, None] - self.locations[..., None]
        squares = (x * (np.linalg.inv(self.scatters) @ x)).sum(axis=(2, 3))
        terms = student_logpdf(squares, self.df, returns.shape[1]) - np.linalg.slogdet(self.scatters)[1] / 2
        return log_mean(terms, self.weights) - np.linalg.slogdet(self.loadings)[1]

    def exposures(self, weights: np.ndarray) -> np.ndarray:
        """How the weighted sum of log returns depends on x (dates, assets)."""
        return (weights[:, None] * self.loadings).sum(axis=1)

    def weighted_sum(self, weights: np.ndarray) -> Mixture:
        """The exact distribution of the weighted sum of log returns."""
        exposures = self.exposures(weights)
        locations = (self.centres * weights).sum(axis=1, keepdims=True) + np.einsum(
            "dka,da->dk", self.locations, exposures
        )
        return Mixture(self.weights, locations, np.sqrt(self._pulls(exposures)[1]), self.df)

    def portfolio(self, weights: np.ndarray) -> Parts:
        """The portfolio's log return, which is slightly curved in the assets'. Each component takes a chord of it."""
        pulls, squares = self._pulls(self.exposures(weights))
        means, deviation = self._means(), np.sqrt(np.minimum(unit_variance(self.df), 3))[:, None]
        # Each asset's move when the portfolio moves by one deviation, and the variance that this leaves it.
        moves = pulls @ self.loadings.swapaxes(1, 2) / np.sqrt(squares)[..., None] * deviation
        variances = np.stack([(self.loadings @ one * self.loadings).sum(axis=2) for one in self.scatters], axis=1)
        means = means + (variances * deviation**2 - moves**2) / 2
        low, high = (_gains(means + point * moves, weights) for point in _CHORD)
        # Near ruin the log plunges, and a rare wide component's chord would carry most of its mass down with it. So the
        # log is followed only down to `_STEEP`, or to the whole portfolio's 1% loss if that is worse.
        floors = np.full(len(low), _STEEP)
        if (steep := np.minimum(low.sum(axis=2), high.sum(axis=2)).min(axis=1) < _STEEP).any():
            simple = self._chords(low, high, deviation).distribution
            floors[steep] = simple[steep].quantile(_WATCHED).clip(_RUIN, _STEEP)
        return self._chords(_as_logs(low, floors), _as_logs(high, floors), deviation)

    def _chords(self, low: np.ndarray, high: np.ndarray, deviation: np.ndarray) -> Parts:
        """The straight lines through each asset's parts at the two points of `_CHORD`."""
        slopes = (high - low) / (_CHORD[1] - _CHORD[0])
        locations = high - _CHORD[1] * slopes
        scales = slopes / deviation * np.sign(slopes.sum(axis=2, keepdims=True))
        return Parts(Mixture(self.weights, locations.sum(axis=2), scales.sum(axis=2), self.df), locations, scales)

    def _means(self) -> np.ndarray:
        return self.centres[:, None] + self.locations @ self.loadings.swapaxes(1, 2)

    def _pulls(self, exposures: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each component's scatter times the exposures (dates, components, assets), and the sum's squared scale."""
        pulls = np.einsum("kab,db->dka", self.scatters, exposures)
        return pulls, np.einsum("dka,da->dk", pulls, exposures)
