"""The backtests of value at risk and expected shortfall that a risk desk reports."""

import numpy as np
import pandas as pd
from scipy import special

FEWEST_TO_TEST, _BASEL_BARS = 10, 250


def levels_of(forecasts: pd.DataFrame) -> dict[str, float]:
    """The confidences of a frame of forecasts, by the ending of their columns: "975" for 0.975."""
    endings = [name.removeprefix("var_") for name in forecasts if name.startswith("var_")]
    return {ending: float(f"0.{ending}") for ending in endings}


def backtest_risk(forecasts: pd.DataFrame, horizon: int | None = None) -> pd.DataFrame:
    """Test value at risk and expected shortfall, on those of `walk_forward`'s forecasts that do not overlap.

    Parameters
    ----------
    forecasts : DataFrame
    horizon : int, optional
        Needed only for a frame that has lost `attrs["horizon"]`, as it does in a CSV file.

    Returns
    -------
    DataFrame
        A row for each level. A name that ends in `_p` is a p-value, NaN if there are too few forecasts.

        - `breaches` of the VaR and the number `expected`, with `kupiec_p` for their number and `christoffersen_p`
          for their independence.
        - `recent_breaches`, in the last 250 forecasts, and Basel's `traffic_light` for them: "yellow" once a right
          model would have had more less than 5% of the time, and "red" from 0.01%. At 99% that is from 5 and 10.
        - `shortfall_ratio`, the losses beyond the VaR over their forecast shortfalls, and `shortfall_p`, from Du and
          Escanciano's test of the whole tail.

    Examples
    --------
    >>> import hmmfin as hf
    >>> forecasts = hf.walk_forward(hf.sample_prices("sp500")[:"2008"], hf.forecasting.NoChange())
    >>> backtest_risk(forecasts).loc[0.99, "traffic_light"]
    'red'
    """
    from arch.univariate.backtest import christoffersen_independence, kupiec_pof

    apart, rows = forecasts.iloc[:: horizon or forecasts.attrs.get("horizon", 1)], {}
    observed, testable = apart["observed"].to_numpy(), len(apart) >= FEWEST_TO_TEST
    for ending, level in levels_of(forecasts).items():
        tail, value_at_risk = round(1 - level, 12), apart[f"var_{ending}"].to_numpy()
        breached = observed < -value_at_risk
        recent, shortfalls = breached[-_BASEL_BARS:], apart.reindex(columns=[f"es_{ending}"]).to_numpy()[breached]
        rows[level] = {
            "breaches": int(breached.sum()),
            "expected": tail * len(apart),
            "kupiec_p": kupiec_pof(observed, value_at_risk, p=tail).pval if testable else np.nan,
            "christoffersen_p": christoffersen_independence(observed, value_at_risk).pval if testable else np.nan,
            "recent_breaches": int(recent.sum()),
            "traffic_light": _traffic_light(int(recent.sum()), len(recent), tail),
            "shortfall_ratio": -observed[breached].sum() / shortfalls.sum() if breached.any() else np.nan,
            "shortfall_p": _shortfall_p(apart["pit"].to_numpy(), tail) if testable else np.nan,
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("level").sort_index(ascending=False)


def _traffic_light(breaches: int, n_forecasts: int, tail: float) -> str:
    # In a few forecasts even no breach at all is the likeliest outcome by far, and that is no cause for alarm.
    at_most = special.bdtr(breaches, n_forecasts, tail) if breaches else 0.0
    return "green" if at_most < 0.95 else "yellow" if at_most < 0.9999 else "red"


def _shortfall_p(pit: np.ndarray, tail: float) -> float:
    """Each outcome scores from 0 at the VaR to 1 at the tail's far end. A right model gives a mean of tail / 2."""
    depth = np.maximum(1 - pit / tail, 0)
    statistic = (depth.mean() - tail / 2) / np.sqrt(tail * (1 / 3 - tail / 4) / len(pit))
    return float(2 * special.ndtr(-abs(statistic)))
