import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def closes_of():
    """Closes from 100 with these log returns, on business days unless dates are given."""

    def build(returns, dates=None):
        returns = np.asarray(returns)
        levels = 100 * np.exp(np.cumsum(np.insert(returns, 0, 0, axis=0), axis=0))
        dates = pd.bdate_range("2010", periods=len(levels)) if dates is None else dates
        return pd.Series(levels, dates) if levels.ndim == 1 else pd.DataFrame(levels, dates).add_prefix("asset ")

    return build
