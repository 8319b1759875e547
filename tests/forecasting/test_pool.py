import copy

import numpy as np
import pandas as pd
import pytest

import hmmfin as hf
from hmmfin.forecasting.sizes import Bars
from hmmfin.prices import as_prices

pytestmark = pytest.mark.filterwarnings("ignore::hmmfin.DataWarning")
PRICES = as_prices(hf.sample_prices("sp500"))[-1000:]


@pytest.fixture(scope="module")
def pool():
    return hf.ScaledPool().fit(PRICES)


def random_walk(index, volatility):
    return pd.Series(100 * np.exp(np.cumsum(np.random.default_rng(0).normal(0, volatility, len(index)))), index)


def test_simulating_a_bar_equals_observing_it():
    closes = PRICES[["Close"]]
    scale = hf.ScaledPool().fit(closes).scale_
    bars = Bars.of(closes[:-7])  # ends on a day after a day, with no holiday between
    paths = scale.states(Bars.of(closes[:-8])).ahead(1, 2).after(None, np.full((1, 64), bars.returns[-1]))
    assert paths.adjust(None, 0.0, 1.0)[1] == pytest.approx(scale.states(bars).volatility[-1], rel=0.01)


def test_a_fall_raises_the_forecast_more_than_a_rise():
    closes = PRICES["Close"][:"2017-06-01"]
    pool, last = hf.ScaledPool().fit(closes), closes.index[-1]
    fall, rise = (pool.forecast(closes.mask(closes.index == last, closes * change)) for change in (0.97, 1.03))
    assert fall.volatility > 1.2 * rise.volatility


def test_noise_gets_its_true_volatility_at_any_horizon():
    closes = random_walk(pd.bdate_range("2010", periods=2500), 0.01)
    pool = hf.ScaledPool().fit(closes)
    for horizon in (1, 100):
        assert pool.forecast(closes, horizon).volatility == pytest.approx(0.01 * horizon**0.5, rel=0.15)


@pytest.mark.parametrize(
    ("frequency", "busy"), [("D", lambda at: at.day_of_week == 2), ("h", lambda at: at.hour == 14)]
)
def test_a_busy_weekday_or_hour_is_foreseen(frequency, busy):
    index = pd.date_range("2010", periods=2500, freq=frequency)
    closes = random_walk(index, np.where(busy(index), 0.03, 0.01))
    pool, row = hf.ScaledPool().fit(closes), np.flatnonzero(busy(index))[-2]
    assert pool.forecast(closes[:row]).volatility == pytest.approx(0.03, rel=0.25)
    assert pool.forecast(closes[: row - 1], 2).to_frame()["volatility"].tolist() == pytest.approx(
        [0.01, 0.0316], rel=0.25
    )


def test_flat_bars_and_the_unit_of_price_change_nothing():
    closes = PRICES["Close"]
    flat = pd.DataFrame(dict.fromkeys(["Open", "High", "Low", "Close"], closes * 1000))
    wanted, found = (hf.ScaledPool().fit(one).forecast(one).value_at_risk() for one in (closes, flat))
    assert found == pytest.approx(wanted, rel=1e-6)


def test_unchanged_prices_make_no_spike_and_a_halt_is_no_calm():
    rng = np.random.default_rng(0)
    closes = random_walk(pd.bdate_range("2010", periods=1500), 0.01 * (rng.random(1500) > 0.3))
    pool = hf.ScaledPool().fit(closes)
    assert pool.forecast(closes).pdf(0.0) < 1.3 / (0.01 * np.sqrt(2 * np.pi))
    halted = closes.reindex(pd.bdate_range("2010", periods=1700)).ffill()
    assert pool.forecast(halted).volatility == pytest.approx(pool.forecast(closes).volatility, rel=0.05)


@pytest.mark.parametrize("tick", [0.004, 0.008, 0.016])
def test_coarse_ticks_make_no_spike_and_do_not_swell_the_forecast(tick):
    rounded = np.exp(np.round(np.log(random_walk(pd.bdate_range("2010", periods=1500), 0.01)) / tick) * tick)
    forecast = hf.ScaledPool().fit(rounded).forecast(rounded)
    assert forecast.volatility == pytest.approx(np.log(rounded).diff().std(), rel=0.25)
    assert forecast.pdf([-tick, 0, tick]).max() < 1.3 / (0.01 * np.sqrt(2 * np.pi))


def test_the_drift_is_half_the_mean_and_not_the_median():
    steps = 0.006 - np.random.default_rng(0).exponential(0.005, 2000)
    closes = pd.Series(np.exp(steps.cumsum()), pd.bdate_range("2010", periods=2000))
    assert hf.ScaledPool().fit(closes).forecast(closes, 20).mean / 20 == pytest.approx(steps.mean() / 2, rel=0.25)


def test_a_bad_tick_fades():
    closes = PRICES["Close"].copy()
    closes.iloc[-250] *= 100
    clean, dirty = (hf.ScaledPool().fit(one).forecast(one).volatility for one in (PRICES["Close"], closes))
    assert dirty == pytest.approx(clean, rel=0.35)


def test_a_long_forecast_of_a_dirty_peg_does_not_explode(reference_data):
    prices = hf.read_prices(reference_data / "market" / "usdcny.csv")[-2521:]
    usual = hf.log_returns(prices).std() * np.sqrt(10)
    assert hf.ScaledPool().fit(prices).forecast(prices, 10).volatility < 2 * usual


def test_too_few_moves_are_refused():
    with pytest.raises(hf.DataError, match="changes of price"):
        hf.ScaledPool().fit(PRICES[:20])


def test_a_saved_pool_forecasts_exactly_the_same(pool, tmp_path):
    pool.save(tmp_path / "pool.json")
    loaded = hf.load_model(tmp_path / "pool.json")
    assert loaded.forecast(PRICES, 2).to_frame().equals(pool.forecast(PRICES, 2).to_frame())
    assert loaded.to_dict() == pool.to_dict()


@pytest.mark.parametrize(
    "damage",
    [
        lambda saved: saved.pop("scales"),
        lambda saved: saved["models"].clear(),
        lambda saved: saved["scales"][0]["coefficients"].pop(),
        lambda saved: saved["scales"][0].update(typical=-1),
        lambda saved: saved["scales"][0].update(following=[7] * 7),
        lambda saved: saved.update(warm_start="yes"),
    ],
)
def test_an_inconsistent_pool_is_refused(pool, damage):
    saved = copy.deepcopy(pool.to_dict())
    damage(saved)
    with pytest.raises(hf.DataError):
        hf.ScaledPool.from_dict(saved)


@pytest.mark.parametrize("warm_start", [False, True])
def test_new_members_replace_the_old(warm_start):
    pool = hf.ScaledPool(warm_start=warm_start).fit(PRICES)
    pool.set_params(models=[hf.RegimeHMM(1, emission="skew-t")]).fit(PRICES)
    assert [model.emission for model in pool.models_] == ["skew-t"]
    assert 0.03 < pool.forecast(PRICES).value_at_risk() < 0.08
