import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from hmmfin import DataError, DataWarning, features, sample_prices
from hmmfin.features import NAMES, PriceFeatures, build

pytestmark = pytest.mark.filterwarnings("ignore::hmmfin.DataWarning", "error::RuntimeWarning")
PRICES = sample_prices("ibm").head(300)


def dirty():
    """Prices with flat, inconsistent, stale and untraded bars."""
    prices = PRICES.drop(columns="Adj Close")
    prices.iloc[:40, :3] = prices[["Close"] * 3].iloc[:40].to_numpy()
    prices.iloc[100:130] = prices.iloc[[100] * 30].to_numpy()
    prices.iloc[150, 2], prices.iloc[160, 0], prices.iloc[170, 4], prices.iloc[180, 1] = 0, 0, 0, np.nan
    return prices


def test_values_equal_their_formulas():
    open_, high, low, close = (PRICES.iloc[:, :4].mul(PRICES["Adj Close"] / PRICES["Close"], axis=0)).to_numpy().T
    returns, span, body = np.log(close[1:] / close[:-1]), np.log(high / low), np.log(close / open_)
    weights = (31 / 33) ** np.arange(len(returns))[::-1]
    right = {
        "log_return": returns[-1],
        "simple_return": close[-1] / close[-2] - 1,
        "realised_volatility_10": np.sqrt(np.mean(returns[-10:] ** 2)),
        "log_volatility": np.log(np.mean(returns[-21:] ** 2)) / 2,
        "ewma_volatility": np.sqrt(np.average(returns**2, weights=weights)),
        "downside_deviation": np.sqrt(np.mean(np.minimum(returns[-21:], 0) ** 2)),
        "momentum": returns[-63:].sum(),
        "drawdown": close[-1] / close.max() - 1,
        "parkinson_volatility": np.sqrt(np.mean(span[-21:] ** 2) / np.log(16)),
        "garman_klass_volatility": np.sqrt(np.mean((span**2 / 2 - np.log(4 / np.e) * body**2)[-21:])),
        "log_range": np.log(span[-1]),
        "overnight_gap": np.log(open_[-1] / close[-2]),
        "volume_change": np.log(PRICES["Volume"].iloc[-1] / PRICES["Volume"].iloc[-2]),
        "direction": returns[-1] > 0,
        "quantile_symbols": np.sum(returns[-1] > np.quantile(returns, [0.2, 0.4, 0.6, 0.8])),
    }
    triple = {"change": close - open_, "high": high - open_, "low": open_ - low}
    found = build(PRICES, [*right, "fractional_ohlc"]).iloc[-1].to_dict()
    right |= {f"fractional_{name}": move[-1] / open_[-1] for name, move in triple.items()}
    assert found == pytest.approx({name: float(value) for name, value in right.items()})


def test_range_estimators_recover_the_variance_of_a_random_walk():
    steps = np.random.default_rng(0).normal(0, 0.01 / np.sqrt(2000), (1500, 2000))
    path = np.exp(steps.cumsum()).reshape(steps.shape)
    bars = {"Open": path[:, 0], "High": path.max(axis=1), "Low": path.min(axis=1), "Close": path[:, -1]}
    prices = pd.DataFrame(bars, pd.bdate_range("2000-01-03", periods=len(path)))
    assert features.parkinson_variance(prices).mean() == pytest.approx(1e-4, rel=0.08)
    assert features.garman_klass_variance(prices).mean() == pytest.approx(1e-4, rel=0.08)
    assert features.log_range(prices[["Close"]]).mean() == pytest.approx(features.log_range(prices).mean(), abs=0.15)


@settings(max_examples=5)
@given(st.integers(2, 299), st.floats(0.01, 100))
def test_no_feature_depends_on_later_rows(cut, factor):
    prices, changed = dirty(), dirty()
    changed.iloc[cut:] = changed.iloc[cut:].to_numpy()[::-1] * factor
    earlier = build(prices.head(cut), NAMES)
    for whole in (prices, changed):
        pd.testing.assert_frame_equal(build(whole, NAMES).head(cut - 1), earlier, check_exact=True)


def test_unsound_bars_use_closes_and_never_give_infinities():
    prices = dirty()
    found = build(prices, NAMES)
    assert not np.isinf(found).any(axis=None)
    assert found.index.equals(features.log_returns(prices).index)
    flat = found.iloc[20:39]
    np.testing.assert_allclose(flat["garman_klass_volatility"], flat["realised_volatility"])
    np.testing.assert_allclose(flat["fractional_change"], flat["simple_return"])
    assert flat["log_range"].count() > 15 and flat["overnight_gap"].isna().all()
    assert features.garman_klass_variance(prices)[prices.index[[5, 150, 160, 180]]].isna().all()


def test_features_ignore_the_unit_of_prices():
    pd.testing.assert_frame_equal(build(PRICES * 128, NAMES), build(PRICES, NAMES))


def test_a_loss_on_the_first_bar_is_a_drawdown():
    close = pd.Series([100, 50, 55], pd.bdate_range("2024-01-02", periods=3))
    assert features.drawdown(close).tolist() == pytest.approx([-0.5, -0.45])


def test_many_features_warn_once():
    with pytest.warns(DataWarning) as caught:
        build(dirty(), "returns, volatility_5, garman_klass")
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ("rsi", "no feature named 'rsi'.*log_range"),
        ("drawdown_5", "no window"),
        ([], "at least one"),
        ("volume_change", "Volume"),
    ],
)
def test_a_feature_that_cannot_be_built_says_why(names, cause):
    with pytest.raises(DataError, match=cause):
        build(PRICES["Close"], names)


def test_a_window_cannot_reach_into_the_future():
    with pytest.raises(ValueError, match="whole number"):
        features.momentum(PRICES, -5)


def test_the_transformer_works_in_a_pipeline():
    pipeline = clone(make_pipeline(PriceFeatures(["log_return", "log_range"]), StandardScaler()))
    scaled = pipeline.set_output(transform="pandas").fit_transform(PRICES)
    assert scaled.index.equals(PRICES.index) and list(scaled) == ["log_return", "log_range"]
    assert scaled.std(ddof=0).tolist() == pytest.approx([1, 1])


def test_symbols_use_the_quantiles_of_the_training_data():
    symbols = PriceFeatures(n_symbols=4).fit(PRICES.head(101))
    assert symbols.transform(PRICES).head(101)["log_return"].value_counts().tolist() == [25] * 4
    wild = symbols.transform(PRICES["Adj Close"] ** 50)["log_return"]
    assert wild.isin([0, 3]).mean() > 0.9


def test_importing_features_does_not_load_the_heavy_libraries():
    code = "import sys, hmmfin.features; assert not {'sklearn', 'arch', 'yfinance'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
