import pytest

import hmmfin as hf
from hmmfin.refits import Portfolio


@pytest.mark.filterwarnings("ignore::hmmfin.DataWarning")
@pytest.mark.parametrize("as_dict", [False, True])
def test_caveats_are_of_the_prices_as_they_were_given(as_dict):
    closes = hf.sample_prices("sp500")["Close"][-300:].copy()
    closes.iloc[-100:] /= 2
    portfolio = Portfolio.of({"sp500": closes} if as_dict else closes)
    closes.iloc[-100:] *= 2
    assert "split" in portfolio.caveats[0]
