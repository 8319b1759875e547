"""Out-of-sample forecasts, date by date."""

from typing import Any

import numpy as np
import pandas as pd

from hmmfin.backtesting.refits import Fold, Schedule, refit
from hmmfin.forecasting import Forecaster, RegimeForecaster, ScaledPool
from hmmfin.model import RegimeHMM
from hmmfin.predictive import Forecast, check_horizon
from hmmfin.predictive.mixture import risk_columns
from hmmfin.prices import as_prices

_DATES_SIMULATED_TOGETHER = 64  # keeps the paths in the processor's cache


def walk_forward(
    prices: Any,
    forecaster: Any = None,
    *,
    horizon: int = 1,
    min_train: int = 756,
    window: int | None = 2520,
    refit_every: int = 63,
) -> pd.DataFrame:
    """Forecast every log return after the first `min_train`, each from earlier bars alone.

    Parameters
    ----------
    prices : DataFrame or Series
    forecaster : optional
        `ScaledPool()` by default. Any forecaster of `hmmfin.forecasting`, any `RegimeHMM`, or your own object with
        `fit(prices)` and `forecast(prices, horizon)`, which returns a `Forecast` or a frozen `scipy.stats`
        distribution of the log return. A copy is fitted, so yours is left as it was.
    horizon : int
        The number of bars over which the return is summed, up to 1,000.
    min_train, window, refit_every : int
        The returns in the first fit, the most in any fit (None for all), and the bars between fits.

    Returns
    -------
    DataFrame
        Indexed by the last date of the return: `observed`; the forecast's `mean` and `volatility` (not annualised);
        `log_score` and `pit`, its log density and distribution function at the observed return; and the positive
        losses `var_99, var_95, es_99, es_95`. `score_forecasts` sums it up.

    Examples
    --------
    >>> import hmmfin as hf
    >>> forecasts = hf.walk_forward(hf.sample_prices("sp500")[-1001:])
    >>> forecasts.shape
    (244, 9)
    """
    check_horizon(horizon)
    schedule = Schedule(min_train, window, refit_every)
    return run_forecaster(as_prices(prices), as_forecaster(forecaster), schedule, horizon)[0]


def as_forecaster(forecaster: Any) -> Any:
    """What the user named, as an object with `fit(prices)` and `forecast(prices, horizon)`."""
    if forecaster is None:
        return ScaledPool()
    if isinstance(forecaster, RegimeHMM):
        return RegimeForecaster(forecaster)
    if isinstance(forecaster, type) or not (hasattr(forecaster, "fit") and hasattr(forecaster, "forecast")):
        raise TypeError(
            "A forecaster is an object with fit(prices) and forecast(prices, horizon), such as ScaledPool(); "
            f"got {forecaster!r}."
        )
    return forecaster


def run_forecaster(
    prices: pd.DataFrame, forecaster: Any, schedule: Schedule, horizon: int = 1
) -> tuple[pd.DataFrame, Any]:
    """`walk_forward` on checked prices; also the forecaster as last fitted."""
    schedule.require(len(prices), horizon)
    close = prices["Close"].to_numpy()
    observed = np.log(close[horizon:] / close[:-horizon])

    def judge(fitted: Any, fold: Fold) -> list[dict[str, np.ndarray]]:
        origins = np.arange(fold.split, fold.last)
        if not isinstance(fitted, Forecaster):
            # Shown one date's past at a time, a user's forecaster cannot look ahead even by mistake.
            forecasts = ((row, fitted.forecast(prices.iloc[fold.first : row + 1], horizon)) for row in origins)
            return [_judged(_as_batch(forecast), observed[row : row + 1]) for row, forecast in forecasts]
        batches = [origins] if horizon == 1 else np.array_split(origins, -(-len(origins) // _DATES_SIMULATED_TOGETHER))
        judged = []
        for rows in batches:
            outlook = fitted.outlook(prices.iloc[fold.first : rows[-1] + 1], len(rows), horizon)
            # With a seed for each fold, the simulation's errors cancel in the scores.
            judged.append(_judged(outlook.distribution(horizon, seed=fold.split), observed[rows]))
        return judged

    # No forecast starts from the last bars, whose outcome is not yet known.
    folds, fitted = refit(forecaster, prices.iloc[: len(prices) - horizon + 1], schedule, judge)
    batches = [batch for fold in folds for batch in fold]
    columns = {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
    frame = pd.DataFrame(columns, prices.index[schedule.min_train + horizon :])
    frame.attrs["horizon"] = horizon
    return frame, fitted


def _judged(distribution: Any, observed: np.ndarray) -> dict[str, np.ndarray]:
    columns = {
        "observed": observed,
        "mean": distribution.mean(),
        "volatility": distribution.std(),
        "log_score": distribution.logpdf(observed),
        "pit": distribution.cdf(observed),
    }
    return {name: np.atleast_1d(values) for name, values in (columns | risk_columns(distribution)).items()}


def _as_batch(forecast: Any) -> Any:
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

    def tail_risk(self, level: float) -> tuple[float, float]:
        # The mean quantile over the tail. Substituting u**4 removes the singularity at its far end.
        u = (self._NODES + 1) / 2
        quantiles = self.ppf((1 - level) * np.append(u**4, 1))
        return -quantiles[-1], -quantiles[:-1] @ (2 * u**3 * self._WEIGHTS)
