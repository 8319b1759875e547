"""Inputs that break other tools, under default settings."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

import hmmfin as hf
from hmmfin.model.explain.uncertainty import _delta_method
from tests.simulation import simulate


def volatility(model):
    return model.covars_[:, 0, 0] ** 0.5


def test_clean_returns_raise_no_warning(history):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert hf.RegimeHMM().fit(history).converged_


@pytest.mark.parametrize("factor", [100, 0.01, 1e-9])
def test_units_change_nothing_but_the_units(r, factor):
    r = r[-250:]
    plain, scaled = hf.RegimeHMM().fit(r), hf.RegimeHMM().fit(factor * r)
    assert plain.n_states_ > 1
    assert_array_equal(plain.predict(r), scaled.predict(factor * r))
    assert_allclose(volatility(scaled), factor * volatility(plain), rtol=1e-4)
    assert scaled.score(factor * r) == pytest.approx(plain.score(r) - 250 * np.log(factor), abs=1e-3)


@pytest.mark.parametrize("options", [{}, {"n_states": 3, "emission": "gaussian"}], ids=str)
@pytest.mark.parametrize("percent", [10, 30])
def test_stale_prices_make_no_spike_state(r, percent, options):
    r.iloc[np.random.default_rng(0).choice(1000, 10 * percent, replace=False)] = 0
    with pytest.warns(hf.DataWarning, match=rf"{percent}\.\d% .* unchanged"):
        model = hf.RegimeHMM(**options).fit(r)
    assert volatility(model).min() > 0.15 * r.std()
    zeros = (r == 0).mean()
    shared = 1000 * (zeros * np.log(zeros) + (1 - zeros) * np.log(1 - zeros))
    assert model.score(r) == pytest.approx(
        model.score(r.mask(r == 0)) + shared - 1000 * (1 - zeros) * np.log(1 - zeros)
    )


@pytest.mark.parametrize("name", ["usdcny", "sse_composite"])
def test_stale_markets_make_no_spike_state(reference_data, name):
    returns = np.log(pd.read_csv(reference_data / "market" / f"{name}.csv")["Close"]).diff().dropna()
    with pytest.warns(hf.DataWarning, match="unchanged"):
        model = hf.RegimeHMM().fit(returns)
    assert model.n_states_ > 1
    assert volatility(model).min() > 0.15 * returns.std()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("day", [500, -1])
@pytest.mark.parametrize("emission", ["student", "gaussian", "mixture"])
def test_one_crash_leaves_a_valid_model(r, emission, day):
    r.iloc[day] = -0.2
    model = hf.RegimeHMM(emission=emission, max_states=3).fit(r)
    assert np.isfinite([model.score(r), *model.means_.ravel(), *volatility(model)]).all()
    assert_allclose(model.transmat_.sum(1), 1)
    assert model.smooth(r).sum().min() > (50 if emission == "student" else 10)


@pytest.mark.parametrize("emission", ["student", "gaussian"])
@pytest.mark.parametrize("n_states", [2, 3])
def test_a_crash_after_training_is_turbulent(history, emission, n_states):
    calm = history.loc["2017"].to_numpy()
    probabilities = hf.RegimeHMM(n_states, emission=emission).fit(calm).predict_proba(np.append(calm, -0.2))
    assert np.isfinite(probabilities).all()
    assert probabilities[-1].argmax() == n_states - 1


@pytest.mark.parametrize("options", [{"max_iter": 2, "search": hf.Restarts(12)}, {"search": hf.GeneticSearch(8)}])
def test_a_low_cap_is_not_convergence(r, options):
    with pytest.warns(ConvergenceWarning):
        assert not hf.RegimeHMM(3, **options).fit(r).converged_


def test_states_keep_their_order_over_refits(history):
    model = hf.RegimeHMM(2, warm_start=True)
    for first in range(0, 4000, 400):
        assert np.diff(volatility(model.fit(history[first : first + 1000])))[0] > 0


def test_the_start_is_stationary(model):
    assert_allclose(model.startprob_ @ model.transmat_, model.startprob_)
    assert model.predict_proba(np.array([-0.03]))[0, 1] > 0.9


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("columns", ["Close", ["Open", "High", "Low", "Close"]])
def test_prices_in_place_of_returns_are_noticed(columns):
    with pytest.warns(hf.DataWarning, match="log_returns"):
        hf.RegimeHMM(2).fit(hf.sample_prices()[columns][-250:])


def test_prices_given_to_a_model_of_returns_are_noticed(model):
    with pytest.raises(hf.DataError, match="log_returns"):
        model.predict_proba(hf.sample_prices()["Close"])


def test_degenerate_columns_are_named(r):
    with pytest.raises(hf.DataError, match=r"constant in columns \['flat'\]"):
        hf.RegimeHMM().fit(pd.DataFrame({"r": r, "flat": 0.1}))
    with pytest.raises(hf.DataError, match=r"\['Close', 'Adj Close'\] of X are collinear"):
        hf.RegimeHMM().fit(pd.DataFrame({"Close": r, "other": r.abs(), "Adj Close": r}))


def test_little_data_gets_fewer_states(r):
    assert hf.RegimeHMM().fit(r[:10]).n_states_ == 1
    assert hf.RegimeHMM().fit(r[:60]).selection_.index.max() < 4
    with pytest.raises(hf.DataError, match=r"60 usable rows, but 4 states need \d+"):
        hf.RegimeHMM(4).fit(r[:60])


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda r: r[:0], "no rows"),
        (lambda r: [], "no sequences"),
        (lambda r: [r, r[:0]], r"X\[1\] has no rows"),
        (lambda r: r[:2], "needs 3 rows"),
        (lambda r: r * np.nan, "all are NaN"),
        (lambda r: r.mask(r.index == "2016-06-24", -np.inf), "infinite at 2016-06-24"),
        (lambda r: r[::-1], "ascending"),
        (lambda r: r.to_period("D")[::-1], "ascending"),
        (lambda r: r.set_axis(r.index.date)[::-1], "ascending"),
        (lambda r: r.set_axis(r.index.strftime("%Y-%m-%d"))[::-1], "ascending"),
        (lambda r: r.reset_index(), "'Date' of X is not numeric"),
        (lambda r: "returns.csv", "must be a Series"),
        (lambda r: {"a": r.to_frame("x"), "b": r.to_frame("y")}, r"X\['b'\] has the columns"),
        (lambda r: [np.ones((9, 2)), np.ones((9, 3))], "3 columns"),
        (lambda r: np.ones((100, 51)), "limits"),
        (lambda r: pd.DataFrame(np.random.default_rng(0).random((900, 40))).mask(lambda X: X < 0.1), "patterns"),
        (lambda r: np.broadcast_to(0.0, 5_000_001), "limits"),
    ],
)
def test_unusable_input_names_its_cause(r, spoil, cause):
    with pytest.raises(hf.DataError, match=cause):
        hf.RegimeHMM().fit(spoil(r))


@pytest.mark.parametrize("dof", [None, 4])
def test_noise_has_no_regimes(dof):
    model = hf.RegimeHMM().fit(simulate("noise", 1500, dof=dof)[0])
    assert model.n_states_ == 1
    assert "no regimes" in str(model.summary()).lower()


def test_missing_values_are_missing(r):
    X = pd.DataFrame({"r": r, "twin": r + 0.005 * np.random.default_rng(0).normal(size=1000)})
    holed = X.copy()
    holed.iloc[::7, 0] = holed.iloc[::5, 1] = np.nan
    model = hf.RegimeHMM(2).fit(holed)
    assert_allclose(model.covars_, hf.RegimeHMM(2).fit(X).covars_, rtol=0.2)
    probabilities = model.predict_proba(holed).to_numpy()
    assert_allclose(probabilities.sum(1), 1)
    assert_allclose(probabilities[35], probabilities[34] @ model.transmat_)


def test_joins_are_not_transitions():
    rng = np.random.default_rng(0)
    pieces = [rng.normal(0, (1, 5)[k % 2], 50) for k in range(20)]
    assert hf.RegimeHMM(2).fit(pieces).transmat_.diagonal().min() > 0.997
    assert hf.RegimeHMM(2).fit(np.concatenate(pieces)).transmat_.diagonal().max() < 0.985


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_unseen_symbols(r):
    symbols = (r.abs() > 0.006).astype(int)
    for known in ({"n_symbols": 3}, {}):
        X = symbols if known else symbols.astype(pd.CategoricalDtype([0, 1, 2]))
        assert np.isfinite(hf.RegimeHMM(2, emission="categorical", **known).fit(X).score(np.array([0, 2, 1])))
    model = hf.RegimeHMM(2, emission="categorical").fit(symbols)
    for symbol in (2, -1, 0.5):
        with pytest.raises(hf.DataError, match=f"symbol {symbol}"):
            model.predict_proba(np.array([0, symbol]))
    with pytest.raises(hf.DataError, match="-1"):
        model.fit(symbols - 1)


def test_float32_gets_the_float64_answer(r):
    X = (10_000 + 100 * r).astype("float32")
    assert_array_equal(hf.RegimeHMM(2).fit(X).covars_, hf.RegimeHMM(2).fit(X.astype(float)).covars_)
    assert_allclose(volatility(hf.RegimeHMM(2).fit(X)), 100 * volatility(hf.RegimeHMM(2).fit(r)), rtol=1e-3)


def test_distant_regimes_keep_their_own_small_variance():
    noise, states = simulate("two", 1000)
    model = hf.RegimeHMM(2, emission="gaussian").fit(noise + 500 * states - 100)
    assert_allclose(volatility(model), [0.7, 2], rtol=0.1)


@pytest.mark.parametrize(
    ("factor", "cause"), [(1e200, "too large to compute with.* at 2016-06-24"), (1e-200, "too small")]
)
def test_overflow_is_refused(r, factor, cause):
    with pytest.raises(hf.DataError, match=cause):
        hf.RegimeHMM(2).fit(r.mask(r.index == "2016-06-24", factor) if factor > 1 else r * factor)


def test_hmmlearns_habits_get_hmmfins_spelling(r, model):
    for call in (hf.RegimeHMM(2).fit, model.score):
        with pytest.raises(hf.DataError, match=r"np\.split"):
            call(r.to_numpy()[:, None], [400, 600])
    with pytest.raises(ValueError, match=r"RegimeHMM\(n_states=2\)"):
        hf.RegimeHMM(n_components=2).fit(r)
    with pytest.warns(hf.DataWarning, match="no use for it"):
        hf.RegimeHMM(1, n_components=2).fit(r)


def test_a_count_at_its_cap_is_said_to_be():
    X = np.random.default_rng(0).normal(np.tile(np.repeat(np.arange(7) * 8, 40), 3))
    with pytest.warns(hf.DataWarning, match="chosen, 5, is the most that was tried"):
        hf.RegimeHMM(values="levels").fit(X)
    assert "No more than 2 states were tried" in str(hf.RegimeHMM(max_states=2, values="levels").fit(X).summary())


def test_a_saved_model_knows_its_series(history, model, tmp_path):
    model.save(tmp_path / "model.json")
    loaded, nasdaq = hf.load_model(tmp_path / "model.json"), hf.log_returns(hf.sample_prices("nasdaq"))
    for one in (model, loaded):
        with pytest.raises(hf.DataError, match="bars of 1 day, but these are 1 month apart"):
            one.labels(history.resample("ME").sum())
    with pytest.warns(hf.DataWarning, match="another series"):
        loaded.forecast(nasdaq)
    with warnings.catch_warnings(action="error"):
        assert loaded.score(history) == model.score(history) > model.score(nasdaq)


def test_the_average_of_driven_moves_leaves_out_the_joins_and_can_be_saved():
    rng = np.random.default_rng(0)
    drivers = list(rng.normal(size=(150, 4, 1)))
    X = [rng.normal(size=4) + 8 * np.r_[0, np.cumsum(one[1:, 0] + rng.logistic(size=3) > 1) > 0] for one in drivers]
    for count in range(141, 151):  # rounding decides whether the last state's certain move is over 1
        model = hf.RegimeHMM(2, emission="gaussian", topology="left-right")
        model.fit(X[:count], transition_exog=drivers[:count])
        assert hf.RegimeHMM.from_dict(model.to_dict()).transmat_[1].tolist() == [0, 1]
    intercept, slope = model.transition_coef_[0, 1]
    chances = 1 / (1 + np.exp(-intercept - slope * np.array(drivers)[:, 1:, 0]))
    visits = np.array(model.smooth(X, transition_exog=drivers))[:, :-1, 0]
    assert model.transmat_[0, 1] == pytest.approx(np.average(chances, weights=visits))


def test_changing_an_input_or_a_result_changes_nothing_else(market):
    X = market.to_numpy().copy()
    model = hf.RegimeHMM(2, ar_order=1).fit(X)
    forecast, saved = model.forecast(X, 2), model.to_dict()
    paths = forecast.paths(5)
    X[-1] = 0.2
    for table in (model.selection_, model.history_):
        table["note"] = "mine"
    assert_array_equal(forecast.paths(5), paths)
    assert model.to_dict() == saved


def test_a_zero_that_lacks_its_lag_is_not_scored(cases):
    assert cases("stale").model.score([0.0, np.nan, 0.0]) == pytest.approx(0)
    assert cases("stale").model.score([0.01, 0.0]) == pytest.approx(np.log((cases("stale").X == 0).mean()))


def test_nan_in_a_list_of_text_is_missing_and_no_symbol():
    model = hf.RegimeHMM(1, emission="categorical").fit(["up", "up", np.nan, "up", "down"] * 100)
    assert_allclose(model.emissionprob_, [[0.25, 0.75]], atol=1e-3)


def test_a_model_is_not_saved_as_another_form_of_autoregression(r):
    model = hf.RegimeHMM(2, ar_order=1).fit(r).set_params(ar_form="mean-adjusted", shared=[])
    with pytest.raises(hf.DataError, match="settings changed"):
        model.to_dict()


def test_a_target_may_be_a_column_with_two_levels_of_names(market):
    X = pd.concat({"Close": market}, axis=1)
    model = hf.RegimeHMM(2).fit(X)
    assert model.forecast(X, target=("Close", "nasdaq")).volatility == model.forecast(X, target=[0, 1]).volatility


def test_a_daily_input_s_next_days_are_not_taken_for_the_weeks_ahead(history):
    daily = history.abs().asfreq("D").ffill()
    weekly = history.resample("W-FRI").sum()[:300]
    model = hf.RegimeHMM(1).fit(weekly, exog=daily)
    with pytest.raises(hf.DataError, match=r"exog after the last of X.* 1 day apart"):
        model.forecast(weekly, exog=daily)
    expected = model.intercept_ + model.coef_[0] * daily[weekly.index[-1] + pd.Timedelta(weeks=1)]
    assert model.forecast(weekly, exog=daily.asfreq("W-FRI")).mean == pytest.approx(expected.item())


def test_rounding_along_flat_directions_spoils_no_other_standard_error():
    information = np.diag([4.0, 25.0, 0.0, 0.0]) + 1e-13 * (1 - np.eye(4))
    assert_allclose(_delta_method(information, {"each": np.eye(4)})["each"], [0.5, 0.2, np.nan, np.nan])
