import copy
import pickle

import numpy as np
import pandas as pd
import pytest

import hmmfin as hf
from hmmfin.forecasting import LivePool
from hmmfin.prices import as_prices

PRICES = as_prices(hf.sample_prices("sp500"), check=False)
BASKET = {"sp500": PRICES[-700:], "nasdaq": as_prices(hf.sample_prices("nasdaq"), check=False)[-700:]}


@pytest.fixture(scope="module")
def pool():
    return hf.ScaledPool().fit(PRICES[-820:-63])


def test_one_answer_wherever_it_is_asked_and_wherever_the_prices_start(pool, tmp_path):
    pool.save(tmp_path / "pool.json")
    walked = hf.walk_forward(PRICES[-820:]).iloc[-1]
    live = pool.live(PRICES[-2000:-30])
    live.update(PRICES[-30:-2])
    live.save(tmp_path / "live.json")
    answers = [
        pool.forecast(PRICES[-820:-1]),
        pool.forecast(PRICES[-3000:-1]),
        hf.load_model(tmp_path / "pool.json").forecast(PRICES[-1000:-1]),
        live.update(PRICES.iloc[-2]),
        hf.load_model(tmp_path / "live.json").update(PRICES.iloc[-2]),
    ]
    for forecast in answers:
        found = forecast.to_frame().iloc[0]
        assert found.to_numpy() == pytest.approx(walked[found.index].to_numpy(), rel=1e-10)


def test_a_long_history_is_not_kept_and_changes_nothing(closes_of):
    dates = pd.date_range("2020", periods=20_001, freq="h", tz="Asia/Tokyo")
    closes = closes_of(np.random.default_rng(0).standard_t(5, 20_000) / 1000, dates)
    pool = hf.ScaledPool().fit(closes[:1000])
    live = LivePool.from_dict(pool.live(closes[:-1]).to_dict())
    assert live.update(closes[-1:].tz_convert("UTC")).value_at_risk() == pool.forecast(closes).value_at_risk()
    assert live.date == closes.index[-1]
    assert len(pickle.dumps(pool.live(closes))) < 1.01 * len(pickle.dumps(pool.live(closes[:6000])))


def test_a_bad_tick_drives_nothing_once_the_next_bar_reveals_it(pool):
    live, closes = pool.live(PRICES[-820:-2]), PRICES[-2:].copy()
    closes.iloc[0, :4] /= 10
    with pytest.warns(hf.DataWarning, match="2018-12-28"):
        live.update(closes[:1])
    with pytest.warns(hf.DataWarning, match="2018-12-28"):
        found = live.update(closes[1:])
    assert found.value_at_risk() == pytest.approx(pool.forecast(PRICES[-820:]).value_at_risk(), rel=0.2)


def test_a_gap_is_warned_of_and_an_absurd_bar_changes_nothing(pool):
    live = pool.live(PRICES[-820:-45])
    before = live.forecast().value_at_risk()
    with pytest.raises(hf.DataError, match="another series or unit"):
        live.update(PRICES[-45:-44] / 100)
    with pytest.raises(hf.DataError, match="bars of 1 day"):
        live.update(PRICES[-46:-45].shift(freq="5min"))
    with pytest.raises(hf.DataError, match="dates"):
        live.update(681.5)
    assert live.forecast().value_at_risk() == before
    with pytest.warns(hf.DataWarning, match="gap of 2 months"):
        live.update(PRICES[-1:])


def test_a_saved_pool_knows_its_series(pool):
    loaded = hf.ScaledPool.from_dict(pool.to_dict())
    with pytest.raises(hf.DataError, match="bars of 1 day"):
        loaded.forecast(PRICES["Close"].resample("ME").last())
    with pytest.warns(hf.DataWarning, match="another series"):
        loaded.live(BASKET["nasdaq"])


@pytest.mark.parametrize("wide", [False, True])
def test_a_basket_is_followed_saved_and_resumed(wide, tmp_path):
    whole = pd.DataFrame({name: prices["Close"] for name, prices in BASKET.items()}) if wide else BASKET

    def rows(part):
        return whole.iloc[part] if wide else {name: prices.iloc[part] for name, prices in whole.items()}

    pool = hf.ScaledPool().fit(rows(slice(-10)))
    live = pool.live(rows(slice(-10)))
    live.update(rows(slice(-10, -1)))
    live.save(tmp_path / "live.json")
    resumed = hf.load_model(tmp_path / "live.json")
    found, wanted = resumed.update(rows(-1)), pool.forecast(whole)
    assert found.covariance.equals(wanted.covariance)
    assert found.portfolio([0.3, 0.7]).value_at_risk() == wanted.portfolio([0.3, 0.7]).value_at_risk()
    assert resumed.forecast(start="calm").mean.equals(pool.forecast(whole, start="calm").mean)
    with pytest.raises(hf.DataError, match="basket holds"):
        live.update({"gold": PRICES[-1:]})
    with pytest.warns(hf.DataWarning, match="no close that all the assets share"):
        live.update({"sp500": PRICES["Close"][-1:]})


@pytest.mark.parametrize(
    "damage",
    [
        lambda recent: recent["histories"].clear(),
        lambda recent: recent["histories"][0]["times"].pop(),
        lambda recent: recent["histories"][0].update(zone="Nowhere/Land"),
        lambda recent: recent["histories"][0]["fields"].update(Close="text"),
        lambda recent: recent.update(basket="yes"),
    ],
)
def test_a_damaged_live_file_is_refused(pool, damage):
    saved = copy.deepcopy(pool.live(PRICES[-100:]).to_dict())
    damage(saved["recent"])
    with pytest.raises(hf.DataError):
        LivePool.from_dict(saved)


@pytest.mark.filterwarnings("ignore::hmmfin.DataWarning")
def test_a_quote_is_never_joined_to_closes_adjusted_otherwise():
    raw = hf.sample_prices("ibm")[:"2005"][-400:]
    pool, quotes = hf.ScaledPool().fit(raw[:-1]), raw.drop(columns="Adj Close")
    wanted = pool.forecast(raw).value_at_risk()
    resumed = LivePool.from_dict(pool.live(raw[:-1]).to_dict())
    with pytest.raises(hf.DataError, match="Only the history has an Adj Close"):
        resumed.update(quotes[-1:])
    assert resumed.update(raw[-1:]).value_at_risk() == wanted
    with pytest.raises(hf.DataError, match="Only the new bars have an Adj Close"):
        pool.live(quotes[:-1]).update(raw[-1:])

    # As a vendor would have given it on the day.
    current = raw.assign(**{"Adj Close": raw["Adj Close"] * (raw["Close"] / raw["Adj Close"]).iloc[-2]})
    assert pool.live(current[:-1]).update(quotes[-1:]).value_at_risk() == pytest.approx(wanted, rel=0.01)


@pytest.mark.filterwarnings("ignore::hmmfin.DataWarning")
@pytest.mark.parametrize("factor", [0.97, 0.5])
@pytest.mark.parametrize("one_by_one", [False, True])
def test_a_dividend_or_split_since_the_last_update_makes_no_false_return(pool, factor, one_by_one):
    true = PRICES[-820:].drop(columns="Volume")
    last_week = true[:-5].assign(**{"Adj Close": true["Close"]})
    # It takes effect two bars before the end, and the vendor scales every earlier Adj Close.
    today = true.mul(np.where(true.index < true.index[-2], 1, factor), axis=0)
    today["Adj Close"] = factor * true["Close"]
    live = pool.live(last_week)
    for bars in [today.iloc[row] for row in range(-5, 0)] if one_by_one else [today[-5:]]:
        found = live.update(bars)
    assert found.value_at_risk() == pytest.approx(pool.forecast(true).value_at_risk(), rel=1e-9)
