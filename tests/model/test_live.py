import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hmmfin as hf


@pytest.mark.parametrize("first", [1, 440])
def test_updates_equal_the_batch_answer(case, first):
    model, X, inputs = case.model, case.X, case.inputs
    batch, live = model.predict_proba(X, **inputs), model.live(X[:first], **inputs)
    for t in range(first, first + 12):
        probabilities, ahead = live.update(X.iloc[t], **{name: one[t : t + 2] for name, one in inputs.items()})
        assert np.allclose(probabilities, batch.iloc[t], rtol=1e-9, atol=1e-14)
    assert np.allclose(ahead.to_frame(), model.forecast(X[: t + 1], **inputs).to_frame())
    later = live.forecast(3, **{name: one[t + 1 :] for name, one in inputs.items()})
    assert np.allclose(later.to_frame(), model.forecast(X[: t + 1], 3, **inputs).to_frame())


@given(st.lists(st.floats(-0.5, 0.5) | st.sampled_from([np.nan, 0.0]), min_size=1, max_size=8))
def test_gaps_zeros_and_crashes_match_too(cases, values):
    model, live = cases("stale").model, cases("stale").model.live([0.01])
    found = [live.update(value).probabilities for value in values]
    assert np.allclose(found, model.predict_proba([0.01, *values])[1:])


def test_a_state_that_underflowed_can_come_back():
    rng = np.random.default_rng(0)
    model = hf.RegimeHMM(2, emission="gaussian", topology="left-right").fit(rng.normal(np.repeat([-5, 5], 100)))
    X = np.repeat([-5.0, 5, -5], [5, 40, 60])
    live = model.live(X[:45])
    assert live.probabilities.iloc[0] == 0
    found = [live.update(value).probabilities for value in X[45:]]
    assert np.allclose(found, model.predict_proba(X)[45:])
    assert found[-1].iloc[0] > 0.99


def test_it_keeps_no_history(cases):
    model, X = cases("student").model, cases("student").X
    assert len(pickle.dumps(model.live(X))) < len(pickle.dumps(model.live(X[:5]))) + 50 < X.nbytes


def test_a_row_may_come_in_any_form(cases, market):
    live, row = cases("gappy").model.live(market[:-1]), market.iloc[-1]
    for form in (row, row[::-1], row.to_dict(), row.tolist(), row.to_numpy(), market[-1:]):
        assert np.allclose(copy.copy(live).update(form)[0], cases("gappy").model.predict_proba(market).iloc[-1])
    assert live.update(row).forecast.origin == live.date == market.index[-1]


def test_a_forecast_waits_for_its_inputs(cases):
    case = cases("driven")
    live = case.model.live(case.X, **case.inputs)
    assert live.update(0.01, exog=0.01, transition_exog=0.02).forecast is None
    with pytest.raises(hf.DataError, match="exog needs"):
        live.forecast()


def test_a_refused_observation_changes_nothing(cases):
    case = cases("regression")
    live = case.model.live(case.X, **case.inputs)
    before = live.probabilities
    for x, more, message in [
        (np.inf, {}, "infinite"),
        ("up", {}, "not numeric"),
        ([0.01, 0.02], {}, "one observation"),
        (0.01, {"exog": None}, "fitted with exog"),
        (0.01, {"exog": np.nan}, "exog is missing"),
        (0.01, {"transition_exog": 1}, "without transition_exog"),
        (case.X[-1:], {}, "already taken 2010-12-31"),
        (0.01, {"date": "2010-12-30"}, "already taken"),
    ]:
        with pytest.raises(hf.DataError, match=message):
            live.update(x, **{"exog": 0.0} | more)
    pd.testing.assert_series_equal(live.probabilities, before)
    with pytest.raises(hf.DataError, match="one sequence"):
        case.model.live([case.X] * 2, **case.inputs)


def test_a_refit_does_not_reach_it(market):
    model = hf.RegimeHMM(2).fit(market["sp500"])
    live, expected = model.live(market["sp500"]), model.forecast(market["sp500"]).volatility
    model.set_params(n_states=1).fit(market)
    assert live.forecast().volatility == pytest.approx(expected)


@pytest.mark.parametrize("columns", [["Open", "High", "Low", "Close"], "Close"])
def test_the_default_forecaster_equals_its_batch_answer(columns):
    prices = hf.sample_prices()[-700:].copy()
    prices.iloc[-8] = prices["Close"].iloc[-9]  # a halt
    prices = prices[columns]
    pool = hf.ScaledPool().fit(prices[:-20])
    live = pool.live(prices[:-20])
    live.update(prices[-20:-10])
    for stop in range(691, 701):
        found = live.update(prices[stop - 1 : stop] if stop % 2 else pd.DataFrame(prices).iloc[stop - 1])
        assert np.allclose(found.to_frame(), pool.forecast(prices[:stop]).to_frame(), rtol=1e-9)
    assert np.allclose(live.forecast(4).to_frame(), pool.forecast(prices, 4).to_frame())
    with pytest.raises(hf.DataError, match="already taken"):
        live.update(prices[-1:])


@pytest.mark.parametrize("spell", [lambda up: up, lambda up: np.where(up, "large", "small")], ids=["bool", "text"])
def test_symbols_arrive_as_they_were_fitted(market, spell):
    X = spell(market["sp500"].abs().to_numpy() > 0.01)
    model = hf.RegimeHMM(2, emission="categorical").fit(X)
    assert np.allclose(model.live(X[:-1]).update(X[-1]).probabilities, model.predict_proba(X)[-1])


@pytest.mark.parametrize("dated", [True, False])
def test_the_live_call_is_the_last_of_the_labels_across_saves(r, model, dated, tmp_path):
    X = r[-260:] if dated else r[-260:].reset_index(drop=True)
    labels, live = model.labels(X), model.live(X[:1] if dated else X[:1].to_numpy())
    changes = labels.ne(labels.shift())
    assert changes.sum() > 3
    for t in range(1, len(X)):
        update = live.update(X.iloc[t], date=X.index[t] if dated else None)
        expected = labels.iloc[t], changes.index[: t + 1][changes[: t + 1]][-1], changes.iloc[t]
        assert (update.regime, update.since, update.changed) == expected
        if t % 40 == 0 or update.changed:
            live.save(tmp_path / "live.json")
            for live in (model.live(X[: t + 1]), hf.load_model(tmp_path / "live.json")):
                assert (live.regime, live.since, live.changed) == expected


def test_a_resumed_filter_goes_on_exactly(case, tmp_path):
    live, ahead = case.model.live(case.X[:50], **case.inputs), {name: one[50:52] for name, one in case.inputs.items()}
    live.save(tmp_path / "live.json")
    first, second = (one.update(case.X[50:51], **ahead) for one in (live, hf.load_model(tmp_path / "live.json")))
    assert first.probabilities.equals(second.probabilities)
    assert first.forecast.to_frame().equals(second.forecast.to_frame())


def test_a_price_is_refused_and_a_gap_is_noticed(r, model):
    live = model.live(r)
    with pytest.raises(hf.DataError, match=r"681\.5 cannot be one"):
        live.update(681.5)
    with pytest.warns(hf.DataWarning, match=r"1\.08 is a huge one"):
        copy.copy(live).update(1.08)
    with pytest.raises(hf.DataError, match="16 hours apart"):
        live.update(0.01, date="2018-12-31 16:00")
    with pytest.warns(hf.DataWarning, match="gap of 2 months"):
        assert live.update(-0.3, date="2019-03-01").regime == "turbulent"


@pytest.mark.parametrize(
    "spell",
    [pd.Timestamp.date, pd.Timestamp.to_pydatetime, pd.Timestamp.to_datetime64, str, lambda t: t.to_period("D")],
)
def test_a_job_that_runs_twice_is_refused_whatever_the_type_of_its_dates(r, model, spell, tmp_path):
    live, (yesterday, today) = model.live(r[:-2].to_numpy()), map(spell, r.index[-2:])
    live.update(r.iloc[-2], date=yesterday)
    live.save(tmp_path / "live.json")
    for one in (live, hf.load_model(tmp_path / "live.json")):
        assert one.date == yesterday
        with pytest.raises(hf.DataError, match="already taken"):
            one.update(r.iloc[-2], date=yesterday)
        assert np.allclose(one.update(r.iloc[-1], date=today).probabilities, model.predict_proba(r).iloc[-1])
