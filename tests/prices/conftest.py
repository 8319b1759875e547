import pytest

from hmmfin import sample_prices
from hmmfin.prices import as_prices


@pytest.fixture
def prices():
    """Three years of clean daily bars."""
    return as_prices(sample_prices("ibm")).loc["2004":"2006"].copy()
