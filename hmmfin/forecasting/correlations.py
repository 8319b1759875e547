"""Correlations that move: Engle's DCC(1,1), fitted by the likelihood of a multivariate Student-t."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hmmfin.engine.compiling import Kernel, kernel
from hmmfin.forecasting.bars import decaying_sum
from hmmfin.predictive.joint_outlook import Roots, matrix_power
from hmmfin.predictive.mixture import student_logpdf, unit_variance
from hmmfin.storage import numbers, require

_RIDGE = 1e-6  # keeps the correlations of an asset and its copy invertible
_STARTS = [(news, memory, 1 / 8) for news in (0.003, 0.03) for memory in (0.95, 0.99)]


@dataclass(frozen=True)
class Correlations:
    """The correlations of `Q = (1 - news - memory) * target + news * outer(shocks, shocks) + memory * Q`."""

    target: np.ndarray
    news: float = 0.0
    memory: float = 0.0

    @classmethod
    def fit(cls, shocks: np.ndarray) -> tuple["Correlations", float]:
        """From shocks (bars, assets) of variance about one. Also their degrees of freedom."""
        from scipy.optimize import minimize

        shocks = np.ascontiguousarray(shocks)
        target, (n_bars, n_assets) = shocks.T @ shocks / len(shocks), shocks.shape
        squares, determinants = np.empty((2, n_bars))

        def loss(point: np.ndarray) -> float:
            news, df = point[0], 1 / point[2]
            _whiten()(shocks, target, news, point[1] * (1 - news), squares, determinants)
            densities = student_logpdf(squares * unit_variance(df), np.array(df), n_assets)
            return (determinants.mean() - n_assets * np.log(unit_variance(df))) / 2 - densities.mean()

        # The memory is sought as a share of what the news leaves, so that the limits make a box.
        start, limits = min(np.array(_STARTS), key=loss), [(0, 0.5), (0, 0.9995), (1 / 200, 1 / 2.05)]
        news, kept, tail = minimize(loss, start, method="SLSQP", bounds=limits, options={"ftol": 1e-7}).x.tolist()
        return cls(target, news, kept * (1 - news)), 1 / tail

    def roots(self, shocks: np.ndarray, n_dates: int) -> Roots:
        """The symmetric roots after each of the last `n_dates` closes, the first of which precedes `shocks`."""
        if len(self.target) == 1:
            return Roots(np.ones((n_dates, 1, 1)), np.ones((1, 1)), 0.0)
        inflow = self.news * shocks[:, :, None] * shocks[:, None]
        inflow += (1 - self.news - self.memory) * self.target
        latest = decaying_sum(inflow, self.memory, self.target)[-n_dates:]
        return Roots(_root(latest), _root(self.target), self.news + self.memory)

    def to_dict(self) -> dict[str, Any]:
        return {"target": self.target.tolist(), "news": self.news, "memory": self.memory}

    @classmethod
    def from_dict(cls, entry: dict[str, Any], n_assets: int) -> "Correlations":
        target = numbers(entry["target"], "target", (n_assets, n_assets), -1e6, 1e6)
        news, memory = numbers([entry["news"], entry["memory"]], "news and memory", (2,), 0, 1).tolist()
        require(news + memory < 1, "news and memory must add up to less than 1")
        covariance = np.allclose(target, target.T) and np.linalg.eigvalsh(target)[0] > -1e-9
        require(covariance and target.diagonal().min() > 0, "target must be a covariance matrix")
        return cls(target, news, memory)


def _root(products: np.ndarray) -> np.ndarray:
    deviations = np.sqrt(np.maximum(products.diagonal(0, -2, -1), 1e-300))
    correlations = products / deviations[..., None] / deviations[..., None, :]
    return matrix_power(correlations, 0.5, _RIDGE)


@kernel
def _whiten() -> Kernel:
    """Each bar's squared Mahalanobis distance, and the log determinant of its correlations, by Cholesky's factor."""

    def run(
        shocks: np.ndarray, target: np.ndarray, news: float, memory: float, squares: np.ndarray, logs: np.ndarray
    ) -> None:
        n = len(target)
        products, factor, white = target.copy(), np.empty((n, n)), np.empty(n)
        for t in range(len(shocks)):
            square, determinant = 0.0, 1.0
            for i in range(n):
                rest, left = shocks[t, i] * np.sqrt(products[i, i]), products[i, i]
                for j in range(i):
                    entry = products[i, j]
                    for k in range(j):
                        entry -= factor[i, k] * factor[j, k]
                    factor[i, j] = entry / factor[j, j]
                    rest -= factor[i, j] * white[j]
                    left -= factor[i, j] ** 2
                left = max(left, _RIDGE * products[i, i])
                factor[i, i] = np.sqrt(left)
                white[i] = rest / factor[i, i]
                square += white[i] ** 2
                determinant *= left / products[i, i]
            squares[t], logs[t] = square, np.log(determinant)
            for i in range(n):
                for j in range(i + 1):
                    moved = news * (shocks[t, i] * shocks[t, j] - target[i, j])
                    products[i, j] = target[i, j] + moved + memory * (products[i, j] - target[i, j])

    return run
