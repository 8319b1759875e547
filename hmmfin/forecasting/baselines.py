"""The usual volatility forecasts, which any other has to beat."""

from dataclasses import dataclass, replace
from numbers import Real

import numpy as np
import pandas as pd
from sklearn.utils import check_scalar

from hmmfin.engine.student_t import unit_variance
from hmmfin.forecasting.base import BasketForecaster, Forecaster
from hmmfin.forecasting.correlations import Correlations
from hmmfin.forecasting.sizes import Bars, decaying_sum
from hmmfin.model import RegimeHMM
from hmmfin.model.forecasts import outlook
from hmmfin.predictive import JointOutlook, Outlook
from hmmfin.search import refitting
from hmmfin.search.warm import WarmStart


@dataclass(frozen=True)
class _Garch:
    """The recursion `variance = omega + (alpha + gamma * fell) * shock**2 + beta * variance`, as a feedback."""

    mean: float
    omega: float
    alpha: float
    gamma: float
    beta: float
    variance: np.ndarray

    def through(self, returns: np.ndarray) -> np.ndarray:
        """The variance before the first of these returns, and after each."""
        return decaying_sum(self._impact(returns), self.beta, self.variance)

    def standardised(self, returns: np.ndarray) -> np.ndarray:
        return (returns - self.mean) / np.sqrt(self.through(returns)[:-1])

    def adjust(self, states: np.ndarray, locations: np.ndarray, scales: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return locations + self.mean, scales * np.sqrt(self.variance)

    def after(self, states: np.ndarray, returns: np.ndarray) -> "_Garch":
        return replace(self, variance=self._impact(returns) + self.beta * self.variance)

    def _impact(self, returns: np.ndarray) -> np.ndarray:
        shocks = returns - self.mean
        return self.omega + np.maximum(self.alpha + self.gamma * (shocks < 0), 0) * shocks**2


class _GarchForecaster(BasketForecaster):
    """A recursion for each asset's variance, one for their correlations, and Student-t or normal errors."""

    recursions_: list[_Garch]
    correlations_: Correlations
    df_: float

    def _joint_outlook(self, assets: list[pd.DataFrame], n_dates: int, horizon: int) -> JointOutlook:
        returns = np.column_stack([Bars.of(prices, read_ranges=False).returns for prices in assets])
        feedbacks = [
            replace(recursion, variance=recursion.through(own)[-n_dates:, None])
            for recursion, own in zip(self.recursions_, returns.T)
        ]
        chain, roots = (
            Outlook.independent(n_dates, 0.0, 1.0, self.df_),
            self.correlations_.roots(self._shocks(returns), n_dates),
        )
        scatters = np.eye(len(assets))[None] / unit_variance(self.df_)
        return JointOutlook(chain, np.zeros((1, 1, len(assets))), scatters, roots, feedbacks)

    def _shocks(self, returns: np.ndarray) -> np.ndarray:
        """What moves the correlations."""
        return returns


def _training_returns(assets: dict[str, pd.DataFrame]) -> np.ndarray:
    bars = [Bars.for_training(prices, name, read_ranges=False) for name, prices in assets.items()]
    return np.column_stack([one.returns for one in bars])


class EWMA(_GarchForecaster):
    """RiskMetrics: normal returns of mean zero, whose variance, or a basket's covariance, is a moving average.

    Parameters
    ----------
    decay : float
        The share of the average that each bar keeps, above 0 and at most 1.

    Examples
    --------
    >>> from hmmfin import sample_prices
    >>> prices = sample_prices("sp500")
    >>> round(EWMA().fit(prices).forecast(prices).volatility, 3)
    0.018
    """

    def __init__(self, decay: float = 0.94) -> None:
        self.decay = decay

    def _learn_jointly(self, assets: dict[str, pd.DataFrame]) -> None:
        check_scalar(self.decay, "decay", Real, min_val=0, max_val=1, include_boundaries="right")
        returns, weight = _training_returns(assets), 1 - self.decay
        products = returns.T @ returns / len(returns)
        # The tiny constant keeps the variance above zero through a halt.
        self.recursions_ = [
            _Garch(0.0, 1e-6 * weight * one, weight, 0.0, self.decay, one) for one in products.diagonal()
        ]
        self.correlations_, self.df_ = Correlations(products, np.ones(1), np.array([weight])), np.inf


class NoChange(EWMA):
    """Tomorrow equals today: normal returns of mean zero, with the training window's variance or covariance.

    Examples
    --------
    >>> from hmmfin import sample_prices
    >>> NoChange().fit(sample_prices()).forecast(sample_prices()).mean
    0.0
    """

    def __init__(self) -> None:
        super().__init__(decay=1.0)


class GJRGarch(WarmStart, _GarchForecaster):
    """GJR-GARCH(1,1) with a constant mean and Student-t errors, fitted by `arch`. Of a basket, DCC(1,1) on those.

    Parameters
    ----------
    warm_start : bool
        Whether a refit starts from the last parameters, which is faster.

    Examples
    --------
    >>> from hmmfin import sample_prices
    >>> prices = sample_prices("sp500")
    >>> round(GJRGarch().fit(prices).forecast(prices).volatility, 2)
    0.02
    """

    def __init__(self, warm_start: bool = False) -> None:
        self.warm_start = warm_start

    def _learn_jointly(self, assets: dict[str, pd.DataFrame]) -> None:
        returns, starts = _training_returns(assets), self._resumed(list(assets)) or [None] * len(assets)
        recursions, dfs, starts = zip(*map(_fit_gjr, returns.T, starts))
        self.recursions_ = list(recursions)
        alone = Correlations.alone(), dfs[0]
        self.correlations_, self.df_ = Correlations.fit_dcc(self._shocks(returns)) if len(assets) > 1 else alone
        self._keep_for_refit(starts, list(assets))

    def _shocks(self, returns: np.ndarray) -> np.ndarray:
        return np.column_stack([recursion.standardised(own) for recursion, own in zip(self.recursions_, returns.T)])


def _fit_gjr(returns: np.ndarray, start: np.ndarray | None) -> tuple[_Garch, float, np.ndarray | None]:
    """The recursion, its degrees of freedom, and a start for the next fit."""
    from arch import arch_model

    unit = returns.std()  # arch's optimiser is tuned for data near 1
    model = arch_model(returns / unit, p=1, o=1, q=1, dist="t", rescale=False)
    if start is not None:  # arch would try its grid of 64 starts, only to discard the best.
        model.volatility.starting_values = lambda resids: start[1:-1]  # type: ignore[method-assign]
    fit = model.fit(disp="off", show_warning=False, starting_values=start)
    if fit.convergence_flag and start is not None:
        return _fit_gjr(returns, None)
    mean, omega, alpha, gamma, beta, df = fit.params
    first = (fit.conditional_volatility[0] * unit) ** 2
    # Drawn a little inside the constraints, since arch refuses a start on or beyond them.
    inside = 0.99 * fit.params.to_numpy() + 0.01 * np.array([0.0, 0.05, 0.05, 0.05, 0.85, 8.0])
    return _Garch(mean * unit, omega * unit**2, alpha, gamma, beta, first), df, None if fit.convergence_flag else inside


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


class HAR(WarmStart, Forecaster):
    """Corsi's regression of the log range on its means over 1, 5 and 22 bars, with Student-t returns.

    An unsound bar gives the size of its return.

    Parameters
    ----------
    warm_start : bool
        Whether a refit continues from the last Student-t.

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
        errors = self._resumed() or RegimeHMM(1, tol=0.1, warm_start=self.warm_start)
        with refitting():
            self.errors_: RegimeHMM = errors.fit(bars.unrounded() / sizes)
        self._keep_for_refit(self.errors_)

    def outlook(self, prices: pd.DataFrame, n_dates: int, horizon: int) -> Outlook:
        path = _HarPath(self.coefficients_, self._recent(Bars.of(prices))[-n_dates:])
        return replace(outlook(self.errors_.fitted_, np.zeros(n_dates), n_dates), feedback=path)

    def _recent(self, bars: Bars) -> np.ndarray:
        sizes = np.concatenate([np.full(22, self.typical_), np.maximum(bars.sizes[bars.active], self.typical_ / 10)])
        return np.lib.stride_tricks.sliding_window_view(np.log(sizes), 22)[bars.active_before]
