"""A user's forecast, in the form that scores and risk tables read."""

from typing import Any

import numpy as np

from hmmfin.predictive.forecast import Forecast


def as_distribution(forecast: Any) -> Any:
    """The distribution of what `forecast(prices, horizon)` returned."""
    if isinstance(forecast, Forecast):
        return forecast.distribution
    if not all(hasattr(forecast, name) for name in ("mean", "std", "logpdf", "cdf", "ppf")):
        raise TypeError(
            "forecast(prices, horizon) must return a Forecast or a frozen scipy.stats distribution of the log "
            f"return, such as scipy.stats.norm(0, 0.01); got {type(forecast).__name__}."
        )
    return _Frozen(forecast)


class _Frozen:
    """A scipy distribution, given the `tail_risk` that a `Mixture` has."""

    _NODES, _WEIGHTS = np.polynomial.legendre.leggauss(24)

    def __init__(self, distribution: Any) -> None:
        self.mean, self.std, self.ppf = distribution.mean, distribution.std, distribution.ppf
        self.logpdf, self.cdf = distribution.logpdf, distribution.cdf

    def tail_risk(self, level: float) -> tuple[np.ndarray, np.ndarray]:
        # The mean quantile over the tail. Substituting u**4 removes the singularity at its far end.
        u = (self._NODES + 1) / 2
        quantiles = self.ppf((1 - level) * np.append(u**4, 1))
        return -quantiles[-1:], -quantiles[None, :-1] @ (2 * u**3 * self._WEIGHTS)

    def tail_risks(self, levels: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
        value_at_risk, shortfall = zip(*map(self.tail_risk, levels))
        return np.array(value_at_risk), np.array(shortfall)
