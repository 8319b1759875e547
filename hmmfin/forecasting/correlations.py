"""Correlations that move: those of a blend of the training window's products of shocks and of their moving averages.

With one average this is Engle's DCC(1,1). Fits maximise the likelihood of a multivariate Student-t.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from hmmfin.engine.compiling import Kernel, kernel
from hmmfin.engine.student_t import student_logpdf, unit_variance
from hmmfin.forecasting.breaks import FAST_RATE
from hmmfin.forecasting.sizes import decaying_sum
from hmmfin.predictive.joint_outlook import Roots, matrix_power
from hmmfin.storage import numbers, require

_RIDGE = 1e-6  # keeps the correlations of an asset and its copy invertible
_FAST_AND_SLOW = np.array([1 / 20, 1 / 125])
_MOST = 0.999  # of the blend that may move

_Blend = Callable[[float, float], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Correlations:
    """Each moving average has one of the `rates` and one of the `shares`, and `target` has the share that is left."""

    target: np.ndarray
    shares: np.ndarray
    rates: np.ndarray

    @classmethod
    def alone(cls) -> "Correlations":
        """Of one asset."""
        return cls(np.ones((1, 1)), np.zeros(1), np.zeros(1))

    @classmethod
    def fit_dcc(cls, shocks: np.ndarray) -> tuple["Correlations", float]:
        """One average of any rate, from shocks (bars, assets) of variance about one; and their degrees of freedom."""

        def blend(share: float, speed: float) -> tuple[np.ndarray, np.ndarray]:
            return np.array([share]), np.array([speed**3])  # The cube spreads the usual rates over the range.

        return cls._fit(shocks, blend, [(share, speed) for share in (0.4, 0.9) for speed in (0.2, 0.35)])

    @classmethod
    def fit_fast_and_slow(cls, shocks: np.ndarray) -> "Correlations":
        """Two averages of set rates, which follow a drift and a jolt better than one of a fitted rate."""

        def blend(slow: float, fast: float) -> tuple[np.ndarray, np.ndarray]:
            return np.array([fast * (1 - slow), slow]), _FAST_AND_SLOW

        deviations = np.sqrt(np.mean(shocks**2, axis=0))
        fitted = cls._fit(shocks / deviations, blend, [(0.4, 0.3)])[0]
        return cls(fitted.target * np.outer(deviations, deviations), fitted.shares, fitted.rates)

    @classmethod
    def _fit(cls, shocks: np.ndarray, blend: _Blend, starts: list[tuple[float, float]]) -> tuple["Correlations", float]:
        """`blend` turns two numbers from 0 to 1 into shares and rates."""
        from scipy.optimize import minimize

        shocks = np.ascontiguousarray(shocks)
        target, (n_bars, n_assets) = shocks.T @ shocks / len(shocks), shocks.shape
        squares, determinants = np.empty((2, n_bars))

        def loss(point: np.ndarray) -> float:
            (shares, rates), df = blend(*point[:2]), 1 / point[2]
            room = np.zeros((*target.shape, len(rates))), np.empty(target.shape), np.empty(n_assets)
            _whiten()(shocks, target, shares, rates, squares, determinants, *room)
            densities = student_logpdf(squares * unit_variance(df), df, n_assets)
            return (determinants.mean() - n_assets * np.log(unit_variance(df))) / 2 - densities.mean()

        start = min((np.array([*start, 1 / 8]) for start in starts), key=loss)
        limits = [(0, _MOST), (0, _MOST), (1 / 200, 1 / 2.05)]
        first, second, tail = minimize(loss, start, method="SLSQP", bounds=limits, options={"ftol": 1e-6}).x.tolist()
        return cls(target, *blend(first, second)), 1 / tail

    def roots(self, shocks: np.ndarray, n_dates: int, guarded: bool = False) -> Roots:
        """The symmetric roots after each of the last `n_dates` closes, the first of which precedes `shocks`.

        If `guarded`, a relation that the latest bars plainly contradict gives way to them.
        """
        if len(self.target) == 1:
            return Roots(np.ones((n_dates, 1, 1)), np.ones((1, 1)), 0.0)
        departures = shocks[:, :, None] * shocks[:, None] - self.target

        def moved(rate: float) -> np.ndarray:
            return rate * decaying_sum(departures, 1 - rate, 0 * self.target)[-n_dates:]

        latest = _root(self.target + sum(share * moved(rate) for share, rate in zip(self.shares, self.rates)))
        if guarded:
            latest = _loosened(latest, _normalised(self.target + moved(FAST_RATE)))
        # Later shocks echo the blend, so only the target's share pulls it back.
        rate = np.average(self.rates, weights=self.shares + 1e-12)
        return Roots(latest, _root(self.target), 1 - rate * (1 - self.shares.sum()))

    def to_dict(self) -> dict[str, Any]:
        return {name: values.tolist() for name, values in vars(self).items()}

    @classmethod
    def from_dict(cls, entry: dict[str, Any], n_assets: int) -> "Correlations":
        target = numbers(entry["target"], "target", (n_assets, n_assets), -1e6, 1e6)
        shares = numbers(entry["shares"], "shares", (None,), 0, 1)
        require(len(shares) <= 2 and shares.sum() <= 1, "shares must be one or two, and add up to 1 or less")
        covariance = np.allclose(target, target.T) and np.linalg.eigvalsh(target)[0] > -1e-9
        require(covariance and target.diagonal().min() > 0, "target must be a covariance matrix")
        return cls(target, shares, numbers(entry["rates"], "rates", shares.shape, 0, 1))


def _normalised(products: np.ndarray) -> np.ndarray:
    deviations = np.sqrt(np.maximum(products.diagonal(0, -2, -1), 1e-300))
    return products / deviations[..., None] / deviations[..., None, :]


def _root(products: np.ndarray) -> np.ndarray:
    return matrix_power(_normalised(products), 0.5, _RIDGE)


def _loosened(roots: np.ndarray, recent: np.ndarray) -> np.ndarray:
    """Where a mix of the assets has lately varied far more than `roots` allow, as when a hedge fails, let it."""
    inverses = np.linalg.inv(roots)
    surprises = inverses @ recent @ inverses
    # By chance, the largest eigenvalue of normal shocks reaches Marchenko and Pastur's edge. Fat tails go further.
    edge = (1 + np.sqrt(roots.shape[1] * FAST_RATE / 2)) ** 2
    alarm = edge**1.5
    rows = np.flatnonzero(np.linalg.norm(surprises, axis=(1, 2)) > alarm)  # The norm bounds the eigenvalues.
    ratios, directions = np.linalg.eigh(surprises[rows])
    # A direction's variance begins to give way at the alarm, and has done so wholly at twice that. The excess is
    # doubled, since restoring the unit diagonal takes up to half of it back.
    excess = 2 * (ratios - 1) * np.clip(ratios / alarm - 1, 0, 1)
    widened = np.eye(roots.shape[1]) + directions * excess[:, None] @ directions.swapaxes(1, 2)
    loosened = roots.copy()
    loosened[rows] = _root(roots[rows] @ widened @ roots[rows])
    return loosened


@kernel
def _whiten() -> Kernel:
    """Each bar's squared Mahalanobis distance, and the log determinant of its correlations, by Cholesky's factor."""

    def run(
        shocks: np.ndarray,
        target: np.ndarray,
        shares: np.ndarray,
        rates: np.ndarray,
        squares: np.ndarray,
        log_determinants: np.ndarray,
        departures: np.ndarray,
        factor: np.ndarray,
        white: np.ndarray,
    ) -> None:
        n = len(target)
        for t in range(len(shocks)):
            square, determinant = 0.0, 1.0
            for i in range(n):
                for j in range(i + 1):
                    blended, news = target[i, j], shocks[t, i] * shocks[t, j] - target[i, j]
                    for k in range(len(rates)):
                        blended += shares[k] * departures[i, j, k]
                        departures[i, j, k] += rates[k] * (news - departures[i, j, k])
                    factor[i, j] = blended
                variance = factor[i, i]
                rest, left = shocks[t, i] * np.sqrt(variance), variance
                for j in range(i):
                    entry = factor[i, j]
                    for k in range(j):
                        entry -= factor[i, k] * factor[j, k]
                    factor[i, j] = entry / factor[j, j]
                    rest -= factor[i, j] * white[j]
                    left -= factor[i, j] ** 2
                left = max(left, _RIDGE * variance)
                factor[i, i] = np.sqrt(left)
                white[i] = rest / factor[i, i]
                square += white[i] ** 2
                determinant *= left / variance
            squares[t], log_determinants[t] = square, np.log(determinant)

    return run
