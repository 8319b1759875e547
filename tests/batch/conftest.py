import pytest

import hmmfin as hf


@pytest.fixture(scope="package")
def universe():
    return {name.upper(): hf.sample_prices(name)["2004-09":"2007-12"] for name in ("sp500", "ibm", "goog")}


@pytest.fixture(scope="package")
def serial(universe):
    return hf.backtest_many(universe, n_jobs=1)
