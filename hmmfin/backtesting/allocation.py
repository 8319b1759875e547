"""Rules that share all wealth among a basket's assets, by the forecast covariance."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
from scipy.optimize import nnls

from hmmfin.backtesting.strategies import Rule


@dataclass(frozen=True)
class _ByCovariance(Rule):
    aim: ClassVar[str]

    def __call__(self, regimes: pd.DataFrame, covariance: pd.DataFrame) -> pd.DataFrame:
        assets = covariance.columns
        matrices = covariance.to_numpy().reshape(-1, len(assets), len(assets))
        volatility = np.sqrt(matrices.diagonal(0, 1, 2))
        correlation = matrices / volatility[:, :, None] / volatility[:, None, :]
        sizes = self._risks(correlation, volatility) / volatility
        return pd.DataFrame(sizes / sizes.sum(1, keepdims=True), regimes.index, assets)

    def _risks(self, correlation: np.ndarray, volatility: np.ndarray) -> np.ndarray:
        """(dates, assets): each weight times its asset's volatility, up to a factor."""
        raise NotImplementedError

    def explain(self, regimes: Sequence[str]) -> str:
        return f"It stays fully invested, and at every close weights the assets {self.aim}."


class InverseVolatility(_ByCovariance):
    """Weight each asset by one over its forecast volatility."""

    aim = "by one over their forecast volatility"

    def _risks(self, correlation: np.ndarray, volatility: np.ndarray) -> np.ndarray:
        return np.ones_like(volatility)


class RiskParity(_ByCovariance):
    """Weight the assets so that each contributes the same share of the forecast variance."""

    aim = "so that each contributes the same forecast risk"

    def _risks(self, correlation: np.ndarray, volatility: np.ndarray) -> np.ndarray:
        # The answer minimises x'Cx / 2 - sum(log x). That is self-concordant, so damped Newton steps keep x positive.
        risks = np.ones_like(volatility)
        for _ in range(200):
            gradient = np.einsum("dij,dj->di", correlation, risks) - 1 / risks
            hessian = correlation + np.eye(risks.shape[1]) / risks[:, None, :] ** 2
            step = np.linalg.solve(hessian, gradient[..., None])[..., 0]
            decrement = np.sqrt(np.abs(gradient * step).sum(1, keepdims=True))
            risks -= step / (1 + decrement)
            if decrement.max() < 1e-10:
                break
        return risks


class MinimumVariance(_ByCovariance):
    """Hold the long-only portfolio of least forecast variance."""

    aim = "for the least forecast variance, with no short sales"

    def _risks(self, correlation: np.ndarray, volatility: np.ndarray) -> np.ndarray:
        # Up to a factor, the answer minimises x'Cx / 2 - sum(x / volatility) over x >= 0, a least-squares problem.
        roots = np.linalg.cholesky(correlation)
        aims = np.linalg.solve(roots, (volatility.min(1, keepdims=True) / volatility)[..., None])[..., 0]
        return np.array([nnls(root.T, aim)[0] for root, aim in zip(roots, aims)])
