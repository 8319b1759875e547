"""Measures of simple returns, a column for each rule."""

from functools import lru_cache
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd

Returns = TypeVar("Returns", pd.Series, pd.DataFrame)
_MOST_CHUNKS = 2000
FEWEST_TO_RESAMPLE = 20


class SharpeInterval(NamedTuple):
    """The difference between two annual Sharpe ratios, and its 95% interval, which is NaN for under 20 bars."""

    difference: float
    low: float
    high: float


def drawdowns(returns: Returns) -> Returns:
    """The loss since the highest wealth so far, which includes the wealth at the start.

    Examples
    --------
    >>> drawdowns(pd.Series([-0.5, 0.1])).round(2).tolist()
    [-0.5, -0.45]
    """
    wealth = (1 + returns).cumprod()
    return wealth / np.maximum(wealth.cummax(), 1) - 1


def measure_performance(
    returns: pd.Series | pd.DataFrame, bars_per_year: float, cash: pd.Series | float = 0.0
) -> pd.DataFrame:
    """Annual figures, a row for each column of `returns`.

    Sharpe and Sortino ratios are of returns in excess of `cash`, the return of cash on each bar.
    A ratio with nothing to divide by is NaN.

    Examples
    --------
    >>> table = measure_performance(pd.Series([0.1, -0.5, 0.2, 0.0], name="rule"), bars_per_year=4)
    >>> table.loc["rule", ["annual_return", "max_drawdown"]].round(2).tolist()
    [-0.34, -0.5]
    """
    returns = pd.DataFrame(returns)
    excess, root = returns.sub(cash, axis=0), np.sqrt(bars_per_year)
    with np.errstate(divide="ignore", over="ignore"):
        annual = np.expm1(np.log1p(returns).mean() * bars_per_year)
    worst, gain = drawdowns(returns).min(), excess.mean() * root
    return pd.DataFrame(
        {
            "annual_return": annual,
            "volatility": returns.std() * root,
            "sharpe": _ratio(gain, excess.std()),
            "sortino": _ratio(gain, np.sqrt((np.minimum(excess, 0) ** 2).mean())),
            "max_drawdown": worst,
            "calmar": _ratio(annual, -worst),
        }
    )


def sharpe_interval(excess: pd.Series, rival: pd.Series, bars_per_year: float) -> SharpeInterval:
    """How far the Sharpe ratio of `excess` returns is above a rival's, by a seeded, paired block bootstrap.

    Examples
    --------
    >>> noise = pd.DataFrame(np.random.default_rng(0).normal(0, 0.01, (1000, 2)))
    >>> interval = sharpe_interval(noise[0], noise[1], 252)
    >>> interval.low < 0 < interval.high
    True
    """
    pair = np.column_stack([excess, rival])
    sums = chunk_sums(np.column_stack([np.ones(len(pair)), pair, pair**2]), _MOST_CHUNKS)
    totals = np.vstack([sums.sum(axis=0), _times_drawn(len(sums)) @ sums])  # the history's, then each resample's
    count = totals[:, :1]
    mean, square = np.hsplit(totals[:, 1:] / count, 2)
    variance = (square - mean**2) * count / np.maximum(count - 1, 1)
    # A rule that stayed in cash has no edge.
    ratios = mean / np.sqrt(np.where(variance > 1e-24, variance, np.inf))
    differences = (ratios[:, 0] - ratios[:, 1]) * np.sqrt(bars_per_year)
    if len(pair) < FEWEST_TO_RESAMPLE:
        return SharpeInterval(float(differences[0]), np.nan, np.nan)
    return SharpeInterval(float(differences[0]), *np.quantile(differences[1:], [0.025, 0.975]).tolist())


def chunk_sums(rows: np.ndarray, most: int) -> np.ndarray:
    """Sums over at most so many runs of rows. Moments need only sums, so a long history is resampled in chunks."""
    return np.add.reduceat(rows, np.arange(0, len(rows), -(-len(rows) // most)))


@lru_cache(maxsize=2)
def _times_drawn(n_chunks: int) -> np.ndarray:
    """How often each resample (rows) holds each chunk. The tickers of a scan mostly share their length, and so this."""
    from arch.bootstrap import CircularBlockBootstrap

    # Blocks this long keep spells of volatility, and of being out of the market, in one piece.
    bootstrap = CircularBlockBootstrap(int(np.sqrt(n_chunks)), np.arange(n_chunks), seed=0)
    return np.array([np.bincount(drawn, minlength=n_chunks) for (drawn,), _ in bootstrap.bootstrap(1000)], dtype=float)


def _ratio(top: pd.Series, bottom: pd.Series) -> np.ndarray:
    return top.to_numpy() / np.where(bottom.to_numpy() > 1e-12, bottom, np.nan)
