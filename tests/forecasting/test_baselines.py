import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from arch import arch_model

import hmmfin as hf
from hmmfin.forecasting import EWMA, HAR, GJRGarch, NoChange
from hmmfin.prices import as_basket

PRICES = hf.sample_prices("sp500")[-1001:]
RETURNS = hf.log_returns(PRICES)


def test_gjr_equals_archs_own_forecasts():
    fit = arch_model(100 * RETURNS, p=1, o=1, q=1, dist="t").fit(last_obs=800, disp="off")
    variances = fit.forecast(horizon=5, start=799).variance.to_numpy() / 1e4
    found = hf.walk_forward(PRICES, GJRGarch(), min_train=800, refit_every=200)
    assert found["volatility"].to_numpy() == pytest.approx(np.sqrt(variances[:-1, 0]), rel=2e-3)
    week = GJRGarch().fit(PRICES[:801]).forecast(PRICES, 5)
    assert week.volatility == pytest.approx(np.sqrt(variances[-1].sum()), rel=0.05)


def test_ewma_equals_pandas_and_no_change_is_the_plain_deviation():
    wanted = np.sqrt((RETURNS**2).ewm(alpha=0.06).mean().iloc[-1])
    assert EWMA().fit(PRICES).forecast(PRICES).volatility == pytest.approx(wanted)
    assert NoChange().fit(PRICES).forecast(PRICES).volatility == pytest.approx(np.sqrt((RETURNS**2).mean()))


def test_har_is_the_least_squares_regression():
    bars = PRICES[["High", "Low", "Close"]]
    size = np.log(np.log(bars["High"] / bars["Low"]))
    causes = pd.concat({days: size.rolling(days).mean().shift() for days in (1, 5, 22)}, axis=1)
    wanted = sm.OLS(size, sm.add_constant(causes), missing="drop").fit().params
    assert HAR().fit(bars).coefficients_[1:] == pytest.approx(wanted.to_numpy()[1:], abs=0.02)


BASKET = {name: hf.sample_prices(name)["2007":"2010"] for name in ("sp500", "ibm", "aapl")}


@pytest.mark.filterwarnings("ignore::hmmfin.DataWarning")
def test_dcc_equals_multiarchs():
    multiarch = pytest.importorskip("multiarch")
    returns = hf.log_returns(BASKET)
    peer = multiarch.DCC(returns, vol="gjr", dist="t").fit(se=None)
    fitted = GJRGarch().fit(BASKET)
    assert fitted.forecast(BASKET).covariance.to_numpy() == pytest.approx(peer.forecast(1)["covariance"][0], rel=0.005)
    past = {name: prices[:-1] for name, prices in as_basket(BASKET).items()}
    found = fitted.outlook(past, len(returns), 1).logpdf(returns.to_numpy()).sum()
    assert found == pytest.approx(peer.loglik, abs=0.5)


@pytest.mark.filterwarnings("ignore::hmmfin.DataWarning")
def test_a_baskets_ewma_and_no_change_are_averages_of_products():
    returns = hf.log_returns(BASKET).to_numpy()
    weights = 0.06 * 0.94 ** np.arange(len(returns))[::-1]
    assert EWMA().fit(BASKET).forecast(BASKET).covariance.to_numpy() == pytest.approx(
        returns.T * weights @ returns, rel=1e-4
    )
    plain = NoChange().fit(BASKET).forecast(BASKET).covariance.to_numpy()
    assert plain == pytest.approx(returns.T @ returns / len(returns))
