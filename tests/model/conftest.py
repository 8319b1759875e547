import pytest

import hmmfin as hf


@pytest.fixture(scope="session")
def history():
    return hf.log_returns(hf.sample_prices())


@pytest.fixture
def r(history):
    return history[-1000:].copy()


@pytest.fixture(scope="session")
def model(history):
    return hf.RegimeHMM(2).fit(history[-1000:])
