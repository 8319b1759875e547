"""Mixtures of normal and Student-t densities, one mixture for each date."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

RISK_LEVELS = (99, 95)
_SIMULATED = 512  # components; only a simulation makes so many
_GRID = np.linspace(-12, 12, 4097)


def unit_variance(df: Any) -> Any:
    """The variance of a Student-t of scale one; infinite `df` is the normal."""
    return 1 + 2 / (df - 2)


def _by_df(function: Callable[[np.ndarray, float], np.ndarray], z: np.ndarray, df: np.ndarray) -> np.ndarray:
    """Thousands of simulated components share a few degrees of freedom."""
    result = np.empty(z.shape)
    for value in pd.unique(df.ravel()):
        chosen = df == value
        result[chosen] = function(z[chosen], float(value))
    return result


def _logpdf(z: np.ndarray, df: float) -> np.ndarray:
    if df == np.inf:
        return -0.5 * (z * z + np.log(2 * np.pi))
    return -special.betaln(df / 2, 0.5) - 0.5 * np.log(df) - (df + 1) / 2 * np.log1p(z * z / df)


def _cdf(z: np.ndarray, df: float) -> np.ndarray:
    return special.ndtr(z) if df == np.inf else special.stdtr(df, z)


def _tabulated_cdf(z: np.ndarray, df: float) -> np.ndarray:
    """Many times faster than `_cdf`, and far closer to it than a simulation is to the truth."""
    if df == np.inf:
        return special.ndtr(z)
    place = (np.clip(np.nan_to_num(np.arcsinh(z)), _GRID[0], _GRID[-2]) - _GRID[0]) / (_GRID[1] - _GRID[0])
    cell, table = place.astype(int), _log_cdf_table(df)
    return np.exp(table[cell] + (place - cell) * np.diff(table, append=0)[cell])


@lru_cache(maxsize=16)
def _log_cdf_table(df: float) -> np.ndarray:
    return np.log(np.maximum(special.stdtr(df, np.sinh(_GRID)), 1e-300))


class Mixture:
    """A batch of one-dimensional mixtures: row i is the distribution forecast for date i.

    Every method takes one value, or one for each row, and returns one for each row.

    Parameters
    ----------
    weights, locations, scales, df : array_like
        Broadcast together to (dates, components). Each row of `weights` sums to one. `df` is the Student-t
        degrees of freedom, above 2; infinity gives a normal component.

    Examples
    --------
    >>> mixture = Mixture([0.9, 0.1], 0.0, [0.01, 0.03])
    >>> mixture.quantile(0.01).round(4)
    array([-0.0385])
    """

    def __init__(self, weights: ArrayLike, locations: ArrayLike, scales: ArrayLike, df: ArrayLike = np.inf) -> None:
        parts = (np.atleast_2d(np.asarray(part, dtype=float)) for part in (weights, locations, scales, df))
        self.weights, self.locations, self.scales, self.df = np.broadcast_arrays(*parts)

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, rows: Any) -> "Mixture":
        return Mixture(self.weights[rows], self.locations[rows], self.scales[rows], self.df[rows])

    def mean(self) -> np.ndarray:
        """The expected value."""
        return self._average(self.locations)

    def std(self) -> np.ndarray:
        """The standard deviation."""
        between = (self.locations - self.mean()[:, None]) ** 2
        return np.sqrt(self._average(self.scales**2 * unit_variance(self.df) + between))

    def logpdf(self, x: ArrayLike) -> np.ndarray:
        """The natural log of the density at `x`."""
        with np.errstate(divide="ignore"):
            terms = _by_df(_logpdf, self._standardise(x), self.df) + np.log(self.weights / self.scales)
            largest = np.nan_to_num(terms.max(axis=1))
            return largest + np.log(np.exp(terms - largest[:, None]).sum(axis=1))

    def cdf(self, x: ArrayLike) -> np.ndarray:
        """The probability of `x` or less."""
        return np.minimum(self._average(self._cdfs(self._standardise(x))), 1)

    def quantile(self, probability: float) -> np.ndarray:
        """The value at which `cdf` reaches `probability`."""
        if not 0 < probability < 1:
            raise ValueError(f"A probability must lie strictly between 0 and 1, such as 0.99; got {probability}.")
        if probability > 0.5:
            return -Mixture(self.weights, -self.locations, self.scales, self.df).quantile(1 - probability)
        mean, std = self.mean(), self.std()
        # Cantelli's inequality brackets the root. Newton's steps on the log of the cdf give way to halving.
        odds = np.sqrt((1 - probability) / probability)
        low, high = mean - std * odds, mean + std / odds
        x = mean + std * special.ndtri(probability)
        rows, tolerance = np.arange(len(self)), 1e-2 if self.df.shape[1] > _SIMULATED else 1e-6
        for _ in range(200):
            part, at = self[rows], x[rows]
            with np.errstate(all="ignore"):
                log_mass = np.log(part.cdf(at))
                excess = log_mass - np.log(probability)
                newton = at - excess * np.exp(log_mass - part.logpdf(at))
            low[rows], high[rows] = np.where(excess < 0, at, low[rows]), np.where(excess > 0, at, high[rows])
            inside = (newton >= low[rows]) & (newton <= high[rows])
            x[rows] = np.where(inside, newton, (low[rows] + high[rows]) / 2)
            # A row stops by its own test, so its answer does not depend on the others. The last step squares the error.
            rows = rows[np.abs(excess) > np.where(inside, tolerance, 1e-13)]
            if not len(rows):
                break
        return x

    def tail_risk(self, level: float) -> tuple[np.ndarray, np.ndarray]:
        """Value at risk and expected shortfall at a confidence `level` such as 0.99, as positive losses."""
        if not 0.5 <= level < 1:
            raise ValueError(f"level is a confidence from 0.5 up to 1, such as 0.99; got {level}.")
        threshold = self.quantile(1 - level)
        z = self._standardise(threshold)
        partial_mean = (1 + (1 + z * z) / (self.df - 1)) * np.exp(_by_df(_logpdf, z, self.df))
        beyond = self._average(self.scales * (partial_mean + z * self._cdfs(z)))
        return -threshold, beyond / (1 - level) - threshold

    def _cdfs(self, z: np.ndarray) -> np.ndarray:
        return _by_df(_tabulated_cdf if z.shape[1] > _SIMULATED else _cdf, z, self.df)

    def _standardise(self, x: ArrayLike) -> np.ndarray:
        return (np.asarray(x, dtype=float).reshape(-1, 1) - self.locations) / self.scales

    def _average(self, values: np.ndarray) -> np.ndarray:
        return (self.weights * values).sum(axis=1)


def risk_columns(distribution: Any) -> dict[str, np.ndarray]:
    """The columns var_99, var_95, es_99 and es_95 of a distribution that has `tail_risk`."""
    risks = {level: distribution.tail_risk(level / 100) for level in RISK_LEVELS}
    return {f"{name}_{level}": risks[level][i] for i, name in enumerate(("var", "es")) for level in RISK_LEVELS}
