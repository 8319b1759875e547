"""Closes that no market made: bad ticks, and gaps filled by interpolation. Each function takes positive closes."""

import numpy as np
import pandas as pd

from hmmfin.prices.bars import bar_fields

TAIL_BARS = 70  # The last bars of a history that are enough to judge its next bar as the whole would.
_SMALLEST_TICK = 0.02
_SMALLEST_LONG_TICK = np.log(1.8)  # Over two or three bars markets do fall and recover, but not by a change of units.
_LONGEST_TICK = 3
_EXACT_STEPS, _ROUGH_STEPS = 12, 10  # Even steps in a row that chance does not explain.


def usual_moves(close: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Before each row, the mean size of the log returns that are not zero: over 20 bars or 60, whichever is more."""
    if not len(rows):
        return np.empty(0)
    sizes = np.abs(np.diff(np.log(close), prepend=np.log(close[:1])))
    totals, n_moved = sizes.cumsum(), np.cumsum(sizes > 0)
    last, earlier = np.maximum(rows - 1, 0), np.maximum(rows - 1 - np.array([[20], [60]]), 0)
    counts = n_moved[last] - n_moved[earlier]
    means = (totals[last] - totals[earlier]) / np.maximum(counts, 1)
    # With next to no history, take the market to be a wild one.
    return np.maximum(means.max(axis=0), np.where(counts[1] < 5, 0.03, 0))


def without_ticks(prices: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
    """The prices with each bad tick given the close before it and no range, and a mark on those rows."""
    _, high, low, close = bar_fields(prices)
    mended, ticks = close.copy(), np.zeros(len(close), dtype=bool)
    # One tick makes the moves after it look usual, so the search goes on until it finds no more.
    while runs := [(first, stop) for first, stop in _tick_runs(mended, high, low) if not ticks[first:stop].all()]:
        for first, stop in runs:
            mended[first:stop], ticks[first:stop] = mended[first - 1], True
    if ticks.any():
        ranges = {name: prices[name].mask(ticks) for name in ("Open", "High", "Low") if name in prices}
        prices = prices.assign(**ranges, Close=mended)
    return prices, ticks


def _tick_runs(close: np.ndarray, high: np.ndarray, low: np.ndarray) -> list[tuple[int, int]]:
    """The first row of each tick, and the row that comes back and so reveals it. No later row has a say."""
    level = np.log(close)
    leaps = np.flatnonzero(np.abs(np.diff(level)) > _SMALLEST_TICK) + 1
    usual = usual_moves(close, leaps)
    ahead = np.append(level, np.full(_LONGEST_TICK, np.nan))[leaps[:, None] + np.arange(_LONGEST_TICK + 1)]
    distances = np.abs(ahead - level[leaps - 1, None])
    # A close far outside its own high and low needs less proof.
    outside = np.maximum(close[leaps] - high[leaps], low[leaps] - close[leaps]) / close[leaps - 1]
    # The last close needs no more at all, if it is off by a change of units while its range stayed where prices were.
    range_stayed = np.abs((high[leaps] + low[leaps]) / 2 / close[leaps - 1] - 1) < 0.2
    plainly_wrong = (leaps == len(close) - 1) & (distances[:, 0] > _SMALLEST_LONG_TICK) & range_stayed
    disowned = (outside > 4 * usual) & ((distances[:, 1] < distances[:, 0] / 2) | plainly_wrong)
    lengths = disowned.astype(int)
    for length in range(1, _LONGEST_TICK + 1):
        away, left_over = distances[:, :length].min(axis=1), distances[:, length]
        comes_back = (away > 12 * usual + 5 * left_over) & ((length == 1) | (away > _SMALLEST_LONG_TICK))
        lengths[comes_back & (lengths == 0)] = length
    runs = [(0, 0)]
    for first, length in zip(leaps[lengths > 0], lengths[lengths > 0]):
        if first > runs[-1][1]:  # The way back from one tick is not the start of another.
            runs.append((first, first + length))
    return runs[1:]


def interpolated_rows(prices: pd.DataFrame) -> np.ndarray:
    """Mark the closes that go on along a straight line, by the bar or by the clock, in a history that was not one.

    A row is judged on itself and earlier ones, so the first few of a line pass. Rounded steps are only roughly even,
    as a real trend's can be, so they must also be far smaller than the moves before them.
    """
    close = prices["Close"].to_numpy()
    steps = np.diff(close, prepend=np.nan)
    moved = np.flatnonzero(steps != 0)  # Rounding turns a slow line into a staircase.
    marks = np.zeros(len(close), dtype=bool)
    for slopes in (steps, steps / np.diff(prices.index.asi8, prepend=prices.index.asi8[:1] - 1)):
        ratios = np.full(len(close), np.nan)
        ratios[moved[1:]] = slopes[moved[1:]] / slopes[moved[:-1]]
        exact, rough = np.abs(ratios - 1) < 1e-3, (ratios > 0.49) & (ratios < 2.01)  # One cent, then two.
        lines = [(first, first + _EXACT_STEPS - 1, stop) for first, stop in true_runs(exact, _EXACT_STEPS)]
        runs = true_runs(rough[moved], _ROUGH_STEPS)
        for (start, end), usual in zip(runs, usual_moves(close, moved[runs[:, 0] - 1])):
            rows = moved[start : start + _ROUGH_STEPS]
            if np.abs(steps[rows] / close[rows]).mean() < usual / 4:
                lines.append((rows[0], rows[-1], moved[end] if end < len(moved) else len(close)))
        for first, proven, stop in lines:
            if first > 20 and rough[:first].mean() < 0.5:
                marks[proven:stop] = True
    return marks


def true_runs(marks: np.ndarray, shortest: int) -> np.ndarray:
    """The first row, and the row after the last, of each stretch of marks that is at least so long."""
    edges = np.flatnonzero(np.diff(marks, prepend=False, append=False)).reshape(-1, 2)
    return edges[edges[:, 1] - edges[:, 0] >= shortest]
