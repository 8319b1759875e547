"""Hassan and Nath's forecast of the next close: repeat what followed the days that were as likely as today."""

from dataclasses import dataclass
from numbers import Integral

import numpy as np
import pandas as pd
from sklearn.utils import check_scalar

from hmmfin.engine import Population, Problem, Sequences
from hmmfin.engine.families import Family
from hmmfin.engine.student_t import unit_variance
from hmmfin.errors import DataError, held_warnings
from hmmfin.features import fractional_ohlc
from hmmfin.forecasting.base import Forecaster
from hmmfin.forecasting.sizes import Bars
from hmmfin.model import RegimeHMM
from hmmfin.predictive import Outlook
from hmmfin.prices import sound_bars
from hmmfin.search import refitting
from hmmfin.search.warm import WarmStart

_DAYS_AT_ONCE, _ERROR_DF = 128, 5.0


class LikelihoodMatching(WarmStart, Forecaster):
    """Forecast the next close from the past days whose likelihood under a Gaussian HMM is nearest to today's.

    Expect it to lose to "tomorrow equals today": `score_forecasts` shows `mape` beside `no_change_mape`.
    The method gives a price, which is the last close times `exp(forecast.mean)`. Its own errors late in training
    set the width of a Student-t around that.

    Parameters
    ----------
    n_states : int
        Of the HMM.
    n_matches : int
        Days whose next changes are averaged; recent ones count a little more.
    inputs : {"prices", "returns"}
        Open, high, low and close, with the matched change added, as published; or the bar's fractional moves, with
        the matched return applied. Closes alone are used if most training bars are unsound.
    window : int
        The bars, up to and including a day, that make its likelihood.
    random_state : int
        Seeds the search for the HMM.
    warm_start : bool
        Whether a refit with the same settings continues from the last fit.

    Examples
    --------
    >>> import hmmfin as hf
    >>> forecasts = hf.walk_forward(hf.sample_prices("ibm")[-500:], hf.LikelihoodMatching(), min_train=400)
    >>> scores = hf.backtesting.score_forecasts(forecasts).iloc[0]
    >>> bool(scores["mape"] > scores["no_change_mape"])
    True
    """

    def __init__(
        self,
        n_states: int = 4,
        *,
        n_matches: int = 1,
        inputs: str = "prices",
        window: int = 1,
        random_state: int = 0,
        warm_start: bool = False,
    ) -> None:
        self.n_states = n_states
        self.n_matches = n_matches
        self.inputs = inputs
        self.window = window
        self.random_state = random_state
        self.warm_start = warm_start

    def outlook(self, prices: pd.DataFrame, n_dates: int, horizon: int) -> Outlook:
        if horizon != 1:
            raise ValueError(f"{type(self).__name__} forecasts only the next close, so horizon must be 1.")
        self._require(len(prices) - n_dates)
        returns = self._match(self._likelihoods(self._observe(prices)), prices["Close"].to_numpy(), n_dates)
        return Outlook.independent(n_dates, 0.0, self.error_scale_, _ERROR_DF, _Shift(returns[:, None]))

    def learn(self, prices: pd.DataFrame) -> None:
        if self.inputs not in ("prices", "returns"):
            raise ValueError(f"inputs must be 'prices' or 'returns'; got {self.inputs!r}.")
        for name in ("n_states", "n_matches", "window"):
            check_scalar(getattr(self, name), name, Integral, min_val=1)
        moves = Bars.for_training(prices).returns
        n_checked = min(len(prices) // 5, 250)
        self._require(len(prices) - n_checked - 1)
        self.whole_bars_ = "Open" in prices and sound_bars(prices).mean() > 0.5
        observed, close = self._observe(prices), prices["Close"].to_numpy()
        self._train_model(observed, close, n_checked)
        errors = self._errors(self._likelihoods(observed), close, n_checked)
        self.error_scale_ = np.sqrt(max(np.mean(errors**2), moves.var() / 100) / unit_variance(_ERROR_DF))

    def _require(self, n_earlier: int) -> None:
        if n_earlier < (needed := self.n_matches + self.window):
            raise DataError(f"Matching needs {needed} bars before the first day it forecasts from; got {n_earlier}.")

    def _observe(self, prices: pd.DataFrame) -> np.ndarray:
        """A row for every bar but the first."""
        if self.inputs == "returns" and self.whole_bars_:
            return fractional_ohlc(prices).to_numpy()
        close = prices[["Close"]].to_numpy()
        if not self.whole_bars_:
            return close[1:] if self.inputs == "prices" else close[1:] / close[:-1] - 1
        bars = prices.reindex(columns=["Close", "Open", "High", "Low"]).to_numpy()
        return np.where(sound_bars(prices).to_numpy()[:, None] & ~np.isnan(bars), bars, close)[1:]

    def _train_model(self, observed: np.ndarray, close: np.ndarray, n_checked: int) -> None:
        self.model_ = self._resumed() or RegimeHMM(
            self.n_states, emission="gaussian", point_mass=False, warm_start=True, random_state=self.random_state
        )
        with held_warnings(), refitting():  # The method does mean to model levels.
            self.model_.fit(observed)
        self._keep_for_refit(self.model_)

    def _likelihoods(self, observed: np.ndarray) -> np.ndarray:
        fitted = self.model_.fitted_
        return self._window_likelihoods(fitted.family, fitted.model, fitted.encoding.values.apply(observed))

    def _window_likelihoods(self, family: Family, model: Population, values: np.ndarray) -> np.ndarray:
        """Of the `window` rows up to each, from a uniform start, since a fitted one fits only the first day."""
        rows = np.lib.stride_tricks.sliding_window_view(np.arange(len(values)), self.window)
        windows = Sequences(values[rows.ravel()], np.arange(len(rows) + 1) * self.window)
        uniform = model.replace(start=np.full((1, model.n_states), 1 / model.n_states))
        return Problem(family, windows).log_likelihood(uniform)[0]

    def _match(self, likelihoods: np.ndarray, close: np.ndarray, n_dates: int) -> np.ndarray:
        """The log return forecast from each of the last `n_dates` days, using matches before that day."""
        close = close[-len(likelihoods) :]
        changes = np.diff(close) / (1 if self.inputs == "prices" else close[:-1])
        days, forecasts = np.arange(len(close) - n_dates, len(close)), []
        for today in np.array_split(days, -(-n_dates // _DAYS_AT_ONCE)):
            earlier = np.arange(today[-1])[::-1]  # latest first, so that it wins a tie
            gaps = np.abs(likelihoods[earlier] - likelihoods[today, None])
            gaps[earlier >= today[:, None]] = np.inf
            total, weights = np.zeros(len(today)), np.zeros(len(today))
            for _ in range(self.n_matches):
                nearest = gaps.argmin(axis=1)
                gaps[np.arange(len(today)), nearest] = np.inf
                weight = np.exp(1 / (today - earlier[nearest] + 1))
                total, weights = total + weight * changes[earlier[nearest]], weights + weight
            forecasts.append(total / weights / (close[today] if self.inputs == "prices" else 1))
        # A change from a time of much higher prices could take today's below zero.
        return np.log1p(np.maximum(np.concatenate(forecasts), -0.99))

    def _errors(self, likelihoods: np.ndarray, close: np.ndarray, n_checked: int) -> np.ndarray:
        """The log of forecast over actual close, on the last `n_checked` days."""
        return self._match(likelihoods[:-1], close[:-1], n_checked) - np.diff(np.log(close))[-n_checked:]


@dataclass(frozen=True)
class _Shift:
    by: np.ndarray

    def adjust(self, states: np.ndarray, locations: np.ndarray, scales: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return locations + self.by, scales

    def after(self, states: np.ndarray, returns: np.ndarray) -> "_Shift":
        return self
