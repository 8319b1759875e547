"""Files of returns, in the place of prices."""

from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from hmmfin.errors import DataError
from hmmfin.prices.checks import listing

Values: TypeAlias = Literal["prices", "returns", "percent", "levels"]
RETURN_UNITS = {"returns": 1, "percent": 100}
_MISSING_CODES = (-99.99, -999)  # As Kenneth French's library writes them.
NOT_PRICES = (
    "The numbers keep changing sign, so they are no prices. Say what they are with values='returns' (simple, as "
    "decimals), values='percent' or values='levels' (--values)."
)


def looks_like_returns(history: pd.DataFrame) -> bool:
    """Rates and spreads may be negative too, but they seldom change sign."""
    close = history.filter(like="Close").iloc[:, 0].to_numpy()
    signs = np.sign(close[close != 0])
    return int(np.sum(signs[1:] * signs[:-1] < 0)) > max(len(signs) / 5, 1)


def compounded(history: pd.DataFrame, values: Values) -> pd.DataFrame:
    """What 100, held before the first row, has grown to by the end of each."""
    numbers = history.filter(like="Close").iloc[:, 0].dropna()
    returns = numbers[~numbers.isin(_MISSING_CODES)] / RETURN_UNITS[values]
    advice = f"Check that values={values!r} (--values) is right: 'returns' reads 1% as 0.01, and 'percent' as 1."
    if (ruined := returns <= -1).any():
        raise DataError(f"A return loses everything or more on {listing(returns.index[ruined])}. {advice}")
    if not returns.abs().median() <= 0.25:
        raise DataError(f"Most returns are missing, or over 25% a bar. {advice}")
    return (100 * (1 + returns).cumprod()).to_frame("Close")
