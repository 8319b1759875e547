"""How much the regime calls said, beside a rule of three lines that says it without a model."""

import numpy as np
import pandas as pd

from hmmfin.backtesting.trading import long_average
from hmmfin.calls import NO_REGIMES
from hmmfin.refits import Schedule

_EWMA_DECAY, _EWMA_PERCENTILES, _EWMA_BAND = 0.94, (45, 88), 0.09
_AVERAGE_BAND, _BEAR_MARKET = 0.02, 0.2
_SHOCK_BARS, _SHOCK_DEVIATIONS = 3, 4


def score_volatility_calls(
    labels: pd.Series, closes: pd.Series, schedule: Schedule, bars_per_year: float
) -> pd.DataFrame:
    """A row for the calls and one for `banded_ewma`.

    `explained` is the R² on the call of the log volatility of the next `horizon` bars, less its mean over the last
    2,520 closes at which it was known. `calm_after_shock` is the share of calm calls at the `shocks`: closes whose
    last three returns make a loss of four of their standard deviations in the 252 bars before.
    """
    returns = np.log(closes).diff()
    horizon = int(np.clip(round(bars_per_year / 12), 3, 21))
    squares = (returns**2).rolling(horizon).mean()
    volatility = np.log(squares.where(squares > 0)) / 2
    surprise = (volatility.shift(-horizon) - volatility.rolling(2520, min_periods=1).mean()).loc[labels.index]
    deviation = returns.rolling(252, min_periods=30).std().shift(_SHOCK_BARS) * np.sqrt(_SHOCK_BARS)
    shocks = (returns.rolling(_SHOCK_BARS).sum() < -_SHOCK_DEVIATIONS * deviation).loc[labels.index]

    def scores(called: pd.Series) -> dict[str, float]:
        unexplained = (surprise - surprise.groupby(called).transform("mean")).var()
        return {
            "explained": 1 - unexplained / surprise.var() if surprise.var() > 0 else np.nan,
            "switches_a_year": _switches(called, bars_per_year),
            "calm_after_shock": called[shocks].isin(["calm", NO_REGIMES]).mean(),
            "shocks": shocks.sum(),
            "horizon": horizon,
        }

    baseline = banded_ewma(closes, schedule).loc[labels.index]
    return pd.DataFrame([scores(labels), scores(baseline)], pd.Index(["regimes", "banded_ewma"], name="call"))


def score_trend_calls(labels: pd.Series, closes: pd.Series, bars_per_year: float) -> pd.DataFrame:
    """A row for the calls and one for `banded_average`.

    `balanced_accuracy_hindsight` is the mean of the shares of bull and of bear closes, as `bear_markets_hindsight`
    dates them, that were called so. It is NaN unless there were both.
    """
    truth = bear_markets_hindsight(closes).loc[labels.index]

    def scores(called: pd.Series) -> dict[str, float]:
        right = ((called == "bear") == truth).groupby(truth).mean()
        accuracy = right.mean() if len(right) == 2 else np.nan
        return {"balanced_accuracy_hindsight": accuracy, "switches_a_year": _switches(called, bars_per_year)}

    baseline = banded_average(closes, bars_per_year).loc[labels.index]
    return pd.DataFrame([scores(labels), scores(baseline)], pd.Index(["regimes", "banded_average"], name="call"))


def banded_ewma(closes: pd.Series, schedule: Schedule) -> pd.Series:
    """Log EWMA volatility, cut at each training window's percentiles. A call changes only a little past a cut."""
    squares = np.log(closes).diff().fillna(0) ** 2
    level = np.log(squares.ewm(alpha=1 - _EWMA_DECAY).mean().to_numpy() + 1e-300) / 2
    cuts = np.full((len(level), 2), np.nan)
    for first, split, last in schedule.folds(len(level)):
        cuts[split : last + 1] = np.percentile(level[first + 1 : split + 1], _EWMA_PERCENTILES)
    above = sum(_banded(level - cut, _EWMA_BAND) for cut in cuts.T)
    return pd.Series(np.array(["calm", "unsettled", "turbulent"], dtype=object)[above], closes.index, name="regime")


def banded_average(closes: pd.Series, bars_per_year: float) -> pd.Series:
    """Bear once the close is 2% below its 200-day average, and bull once it is 2% above.

    Parameters
    ----------
    closes : Series
    bars_per_year : float
        Bars shorter than a day are averaged over 200 bars, as the trend model's are.

    Returns
    -------
    Series
        The call at each close.
    """
    average = long_average(closes, min(bars_per_year, 252))
    below = _banded(1 - (closes / average).to_numpy(), _AVERAGE_BAND)
    return pd.Series(np.array(["bull", "bear"], dtype=object)[below], closes.index, name="regime")


def bear_markets_hindsight(closes: pd.Series) -> pd.Series:
    """Date bear markets by the 20% rule. It takes hindsight: a peak is known for one only once the fall has come.

    Parameters
    ----------
    closes : Series

    Returns
    -------
    Series of bool
        True from the close after a peak to the trough. The fall is 20% or more, and so is the rise that follows.

    Examples
    --------
    >>> bear_markets_hindsight(pd.Series([90, 100, 90, 75, 80, 95])).tolist()
    [False, False, True, True, False, False]
    """
    prices, bear = closes.tolist(), np.zeros(len(closes), dtype=bool)
    falling, extreme = False, 0
    for row, price in enumerate(prices):
        change = price / prices[extreme] - 1
        turned = change >= _BEAR_MARKET if falling else change <= -_BEAR_MARKET
        if turned or (change <= 0 if falling else change >= 0):
            falling ^= turned
            bear[extreme + 1 : row + 1], extreme = falling, row
    bear[extreme + 1 :] = falling
    return pd.Series(bear, closes.index, name="bear_hindsight")


def _banded(excess: np.ndarray, band: float) -> np.ndarray:
    """1 from when the excess is above the band until it is below minus the band, and else 0."""
    decided = np.select([excess > band, excess < -band], [1.0, 0.0], np.nan)
    return pd.Series(decided).ffill().fillna(0).to_numpy(int)


def _switches(labels: pd.Series, bars_per_year: float) -> float:
    return np.count_nonzero(labels.to_numpy()[1:] != labels.to_numpy()[:-1]) / len(labels) * bars_per_year
