"""How good forecasts were, and whether one forecaster's lead is more than chance."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import special

from hmmfin.backtesting.risk_tests import FEWEST_TO_TEST, backtest_risk, levels_of
from hmmfin.errors import DataError


def score_forecasts(forecasts: pd.DataFrame | Mapping[str, pd.DataFrame], horizon: int | None = None) -> pd.DataFrame:
    """Score the output of `walk_forward`, or a dict of several on the dates that they share.

    Parameters
    ----------
    forecasts : DataFrame, or dict of them by name
    horizon : int, optional
        Needed only for a frame that has lost `attrs["horizon"]`, as it does in a CSV file.

    Returns
    -------
    DataFrame
        A row for each forecaster. A name that ends in `_p` is a p-value, NaN if there are too few forecasts.

        - `log_score` (higher is better); `lead`, the first forecaster's lead over this one in millinats a forecast,
          with Diebold and Mariano's `lead_p`. For baskets, `joint_log_score` and so on are of all the assets.
        - `qlike`, `quantile_loss_99`, `quantile_loss_95` (lower is better).
        - `breaches_99`, the share of losses beyond the VaR, with `kupiec_p_99` for their number and
          `christoffersen_p_99` for their independence; the same at each level. `calibration_p` tests that `pit` is
          uniform, allowing for unchanged closes. These tests use forecasts that do not overlap.
        - `direction`, the share of moves whose sign was right, beside `always_up`, with Pesaran and Timmermann's
          `direction_p`; `mape`, the percentage error of the forecast close, beside `no_change_mape`.

    Examples
    --------
    >>> import hmmfin as hf
    >>> prices = hf.sample_prices("sp500")[-1500:]
    >>> forecasts = {"pool": hf.walk_forward(prices), "ewma": hf.walk_forward(prices, hf.forecasting.EWMA())}
    >>> bool(score_forecasts(forecasts).loc["ewma", "lead"] > 0)
    True
    """
    frames = {"forecaster": forecasts} if isinstance(forecasts, pd.DataFrame) else dict(forecasts)
    horizons = {horizon or frame.attrs.get("horizon", 1) for frame in frames.values()}
    if len(horizons) != 1:
        raise DataError(f"Forecasts are compared at one horizon; these have {sorted(horizons)}.")
    shared = pd.concat([frame["observed"] for frame in frames.values()], axis=1, join="inner").index
    if shared.empty:
        raise DataError("These forecasts have no date in common.")
    aligned, horizon = [frame.loc[shared] for frame in frames.values()], horizons.pop()
    rows = [_density(frame, aligned[0], horizon) | _tails(frame, horizon) | _point(frame, horizon) for frame in aligned]
    return pd.DataFrame(rows, pd.Index(list(frames), name="forecaster"))


def lead_p_value(scores: np.ndarray, rival: np.ndarray, horizon: int = 1) -> float:
    """The two-sided Diebold-Mariano p-value for equal mean scores."""
    from statsmodels.tsa.stattools import diebold_mariano_test

    # Overlapping forecasts are correlated for horizon - 1 bars. Bartlett's weights need several times that many lags.
    lags = max(4 * (horizon - 1), int(np.ceil(len(scores) ** (1 / 3))))
    difference = scores - rival
    if len(scores) < max(FEWEST_TO_TEST, 2 * lags) or not np.isfinite(difference).all() or not np.ptp(difference):
        return np.nan
    test = diebold_mariano_test(
        scores, scores, rival, lags=lags, criterion=lambda _, score: -score, harvey_adj=True, horizon=horizon
    )
    return float(test.pvalue)


def _density(frame: pd.DataFrame, first: pd.DataFrame, horizon: int) -> dict[str, float]:
    row, variance = {}, frame["volatility"] ** 2
    for prefix in ("", "joint_") if "joint_log_score" in frame else ("",):
        scores = frame[f"{prefix}log_score"].to_numpy()
        compared = frame is not first and f"{prefix}log_score" in first
        leading = first[f"{prefix}log_score"].to_numpy() if compared else scores * np.nan
        row[f"{prefix}log_score"] = scores.mean()
        row[f"{prefix}lead"] = 1000 * (leading - scores).mean()
        row[f"{prefix}lead_p"] = lead_p_value(leading, scores, horizon)
    return row | {"qlike": (np.log(variance) + (frame["observed"] - frame["mean"]) ** 2 / variance).mean()}


def _tails(frame: pd.DataFrame, horizon: int) -> dict[str, float]:
    tests, row = backtest_risk(frame, horizon), {}
    for ending, level in levels_of(frame).items():
        margin = frame["observed"] + frame[f"var_{ending}"]
        row[f"quantile_loss_{ending}"] = (margin * (1 - level - (margin < 0))).mean()
        row[f"breaches_{ending}"] = (margin < 0).mean()
        row |= {f"{test}_{ending}": tests.loc[level, test] for test in ("kupiec_p", "christoffersen_p")}
    apart = frame.iloc[::horizon]
    return row | {"calibration_p": _calibration_p(apart) if len(apart) >= FEWEST_TO_TEST else np.nan}


def _calibration_p(frame: pd.DataFrame) -> float:
    """Kolmogorov and Smirnov's test, less the distance that unchanged closes explain.

    Whether stale or rounded, they all rank near the middle. So a share s of them can shift the share of ranks
    below u by s * min(u, 1 - u), however right the forecasts are.
    """
    ranks, steps = np.sort(frame["pit"]), np.linspace(0, 1, len(frame) + 1)
    distances = np.maximum(steps[1:] - ranks, ranks - steps[:-1])
    explained = (frame["observed"] == 0).mean() * np.minimum(ranks, 1 - ranks)
    return float(special.kolmogorov(np.sqrt(len(ranks)) * (distances - explained).max()))


def _point(frame: pd.DataFrame, horizon: int) -> dict[str, float]:
    from statsmodels.stats.diagnostic import pesaran_timmermann

    observed, mean = frame["observed"], frame["mean"]
    apart = frame.iloc[::horizon].loc[lambda rows: rows["observed"] != 0]
    testable = len(apart) >= FEWEST_TO_TEST and (apart[["observed", "mean"]] > 0).nunique().min() == 2
    return {
        "direction": ((mean > 0) == (observed > 0))[observed != 0].mean() if mean.any() else np.nan,
        "always_up": (observed > 0)[observed != 0].mean(),
        "direction_p": pesaran_timmermann(apart["observed"], apart["mean"], "larger").pvalue if testable else np.nan,
        "mape": 100 * np.abs(np.expm1(mean - observed)).mean(),
        "no_change_mape": 100 * np.abs(np.expm1(-observed)).mean(),
    }
