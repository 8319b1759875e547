import functools
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import hmmfin as hf


@functools.cache
def _market():
    return pd.DataFrame({name: hf.log_returns(hf.sample_prices(name)) for name in ("sp500", "nasdaq")})["2007":"2010"]


@functools.cache
def _case(name):
    both = _market()
    market, stock = both["sp500"], both["nasdaq"]
    drivers = {"transition_exog": market.abs().rolling(5, min_periods=1).mean().shift(1)}
    gappy = both.mask(np.random.default_rng(0).random(both.shape) < 0.05)
    counts = (both.abs() * 200).round()
    settings, X, inputs = {
        "student": ({}, market, {}),
        "gappy": ({"emission": "gaussian"}, gappy, {}),
        "tied": ({"emission": "gaussian", "covariance": "tied", "ar_order": 1}, both.abs(), {}),
        "spherical": ({"emission": "gaussian", "covariance": "spherical"}, both, {}),
        "mixture": ({"emission": "mixture", "n_components": 2, "covariance": "tied"}, stock, {}),
        "regression": ({"ar_order": 2}, gappy["nasdaq"], {"exog": market}),
        "driven": ({"emission": "gaussian", "ar_order": 1}, stock, {"exog": market} | drivers),
        "left-right": ({"emission": "gaussian", "topology": "left-right"}, market[:"2009-03"], {}),
        "stale": ({"point_mass": True, "ar_order": 1}, market.mask(np.arange(len(market)) % 9 == 0, 0.0), {}),
        "skew-t": ({"emission": "skew-t"}, stock, {"exog": market.shift(1).fillna(0)}),
        "shared": ({"ar_order": 1, "shared": ["intercept", "lags"]}, stock, {"exog": market}),
        "hamilton": ({"ar_order": 2, "ar_form": "mean-adjusted"}, both.abs().mean(axis=1) + 0.01, {}),
        "poisson": ({"emission": "poisson"}, counts, drivers),
        "categorical": ({"emission": "categorical"}, pd.cut(market, [-np.inf, -0.01, 0, 0.01, np.inf]), {}),
    }[name]
    return SimpleNamespace(model=hf.RegimeHMM(2, **settings).fit(X, **inputs), X=X, inputs=inputs)


@pytest.fixture(scope="session")
def market():
    """Four years of S&P 500 and NASDAQ returns."""
    return _market()


@pytest.fixture(scope="session")
def cases():
    """A fitted two-state model by name, with its `X` and `inputs`. Tests must not change it."""
    return _case


@pytest.fixture(
    params=[
        *("student", "gappy", "tied", "spherical", "mixture", "regression"),
        *("driven", "left-right", "stale", "poisson", "categorical", "skew-t", "shared", "hamilton"),
    ]
)
def case(request):
    return _case(request.param)


@pytest.fixture(scope="session")
def history():
    return hf.log_returns(hf.sample_prices())


@pytest.fixture
def r(history):
    return history[-1000:].copy()


@pytest.fixture(scope="session")
def model(history):
    return hf.RegimeHMM(2).fit(history[-1000:])
