"""The usual volatility forecasts, which any other has to beat."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from hmmfin.forecasting.bars import Bars, decaying_sum
from hmmfin.forecasting.base import Forecaster
from hmmfin.model import RegimeHMM
from hmmfin.model.forecasts import outlook
from hmmfin.predictive import Outlook
from hmmfin.predictive.mixture import unit_variance


@dataclass(frozen=True)
class _Garch:
    """The recursion `variance = omega + (alpha + gamma * fell) * shock**2 + beta * variance`, as a feedback."""

    mean: float
    omega: float
    alpha: float
    gamma: float
    beta: float
    variance: np.ndarray

    def through(self, returns: np.ndarray, n_dates: int) -> "_Garch":
        variances = decaying_sum(self._impact(returns), self.beta, float(self.variance))
        return replace(self, variance=variances[-n_dates:, None])

    def adjust(self, states: np.ndarray, locations: np.ndarray, scales: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return locations + self.mean, scales * np.sqrt(self.variance)

    def after(self, states: np.ndarray, returns: np.ndarray) -> "_Garch":
        return replace(self, variance=self._impact(returns) + self.beta * self.variance)

    def _impact(self, returns: np.ndarray) -> np.ndarray:
        shocks = returns - self.mean
        return self.omega + np.maximum(self.alpha + self.gamma * (shocks < 0), 0) * shocks**2


class _GarchForecaster(Forecaster):
    recursion_: _Garch
    df_: float

    def outlook(self, prices: pd.DataFrame, n_dates: int, horizon: int) -> Outlook:
        feedback = self.recursion_.through(Bars.of(prices[["Close"]]).returns, n_dates)
        return Outlook.independent(n_dates, 0.0, unit_variance(self.df_) ** -0.5, self.df_, feedback)


class EWMA(_GarchForecaster):
    """RiskMetrics: normal returns of mean zero, whose variance is a moving average that keeps `decay` a bar.

    Examples
    --------
    >>> from hmmfin import sample_prices
    >>> prices = sample_prices("sp500")
    >>> round(EWMA().fit(prices).forecast(prices).volatility, 3)
    0.018
    """

    def __init__(self, decay: float = 0.94) -> None:
        self.decay = decay

    def learn(self, prices: pd.DataFrame) -> None:
        if not 0 < self.decay <= 1:
            raise ValueError(f"decay must be above 0 and at most 1; got {self.decay}.")
        variance, weight = np.mean(Bars.for_training(prices[["Close"]]).returns ** 2), 1 - self.decay
        # The tiny constant keeps the variance above zero through a halt.
        self.recursion_, self.df_ = _Garch(0.0, 1e-6 * weight * variance, weight, 0.0, self.decay, variance), np.inf


class NoChange(EWMA):
    """Tomorrow equals today: normal returns of mean zero, with the training window's variance.

    Examples
    --------
    >>> from hmmfin import sample_prices
    >>> NoChange().fit(sample_prices()).forecast(sample_prices()).mean
    0.0
    """

    def __init__(self) -> None:
        super().__init__(decay=1.0)


class GJRGarch(_GarchForecaster):
    """GJR-GARCH(1,1) with a constant mean and Student-t errors, fitted by `arch`.

    With `warm_start`, a refit starts from the last parameters.

    Examples
    --------
    >>> from hmmfin import sample_prices
    >>> prices = sample_prices("sp500")
    >>> round(GJRGarch().fit(prices).forecast(prices).volatility, 2)
    0.02
    """

    def __init__(self, warm_start: bool = False) -> None:
        self.warm_start = warm_start

    def learn(self, prices: pd.DataFrame) -> None:
        from arch import arch_model

        returns = Bars.for_training(prices[["Close"]]).returns
        unit = returns.std()  # arch's optimiser is tuned for data near 1
        model = arch_model(returns / unit, p=1, o=1, q=1, dist="t", rescale=False)
        start = getattr(self, "start_", None) if self.warm_start else None
        fit = model.fit(disp="off", show_warning=False, starting_values=start)
        if fit.convergence_flag and start is not None:
            fit = model.fit(disp="off", show_warning=False)
        mean, omega, alpha, gamma, beta, df = fit.params
        # Drawn a little inside the constraints, since arch refuses a start on or beyond them.
        inside = 0.99 * fit.params.to_numpy() + 0.01 * np.array([0.0, 0.05, 0.05, 0.05, 0.85, 8.0])
        self.start_ = None if fit.convergence_flag else inside
        first = (fit.conditional_volatility[0] * unit) ** 2
        self.recursion_, self.df_ = _Garch(mean * unit, omega * unit**2, alpha, gamma, beta, first), df


@dataclass(frozen=True)
class _HarPath:
    """The last 22 log sizes (last axis). Beyond the next bar, each forecast stands in for the size it forecasts."""

    coefficients: np.ndarray
    recent: np.ndarray

    @property
    def causes(self) -> np.ndarray:
        means = [self.recent[..., -days:].mean(axis=-1) for days in (1, 5, 22)]
        return np.stack([np.ones_like(means[0]), *means], axis=-1)

    @property
    def log_size(self) -> np.ndarray:
        return (self.causes * self.coefficients).sum(axis=-1, keepdims=True)

    def adjust(self, states: np.ndarray, locations: np.ndarray, scales: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        size = np.exp(self.log_size)
        return locations * size, scales * size

    def after(self, states: np.ndarray, returns: np.ndarray) -> "_HarPath":
        return replace(self, recent=np.hstack([self.recent[:, 1:], self.log_size]))


class HAR(Forecaster):
    """Corsi's regression of the log range on its means over 1, 5 and 22 bars, with Student-t returns.

    An unsound bar gives the size of its return. With `warm_start`, a refit continues from the last Student-t.

    Examples
    --------
    >>> from hmmfin import sample_prices
    >>> prices = sample_prices("sp500")
    >>> round(HAR().fit(prices).forecast(prices).volatility, 2)
    0.02
    """

    def __init__(self, warm_start: bool = False) -> None:
        self.warm_start = warm_start

    def learn(self, prices: pd.DataFrame) -> None:
        bars = Bars.for_training(prices)
        self.typical_ = bars.sizes[bars.active].mean()
        recent = self._recent(bars)
        causes = _HarPath(np.zeros(4), recent[:-1][bars.active]).causes
        self.coefficients_ = np.linalg.lstsq(causes, recent[1:, -1][bars.active])[0]
        sizes = np.exp(_HarPath(self.coefficients_, recent[:-1]).log_size[:, 0])
        errors = (
            self.errors_ if self.warm_start and hasattr(self, "errors_") else RegimeHMM(1, tol=0.1, warm_start=True)
        )
        self.errors_: RegimeHMM = errors.fit(bars.unrounded() / sizes)

    def outlook(self, prices: pd.DataFrame, n_dates: int, horizon: int) -> Outlook:
        path = _HarPath(self.coefficients_, self._recent(Bars.of(prices))[-n_dates:])
        return replace(outlook(self.errors_, np.zeros(n_dates), n_dates), feedback=path)

    def _recent(self, bars: Bars) -> np.ndarray:
        sizes = np.concatenate([np.full(22, self.typical_), np.maximum(bars.sizes[bars.active], self.typical_ / 10)])
        return np.lib.stride_tricks.sliding_window_view(np.log(sizes), 22)[bars.active_before]
