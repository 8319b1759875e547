import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import hmmfin as hf
from tests.simulation import simulate


@pytest.fixture(scope="module")
def basket():
    """Four near-copies and two independent series, with different spans and holidays."""
    rng, dates = np.random.default_rng(0), pd.bdate_range("2010", periods=600)
    series = {f"bank {k}": simulate("two", 600)[0] + 0.1 * rng.normal(size=600) for k in range(4)}
    series |= {f"other {k}": simulate("two", 600, seed=k)[0] for k in (1, 2)}
    return {
        name: pd.Series(values, dates)[10 * k :].drop(dates[100 + k]) for k, (name, values) in enumerate(series.items())
    }


def test_near_copies_count_about_once(basket):
    model = hf.RegimeHMM(max_states=3).fit(basket, weighting="correlation")
    assert model.n_states_ == 2
    assert model.sequence_weights_.filter(like="bank").sum() == pytest.approx(1 / 3, abs=0.02)
    assert model.effective_sequences_ == pytest.approx(4, abs=0.1)


def test_a_weight_of_two_is_a_second_copy(basket):
    first, second = basket["bank 0"], basket["other 1"]
    weighted = hf.RegimeHMM(2, tol=1e-7).fit({"a": first, "b": second}, weighting={"b": 2, "a": 1})
    copied = hf.RegimeHMM(2, tol=1e-7).fit([first, second, second])
    assert_allclose(weighted.covars_, copied.covars_, rtol=1e-3)
    assert_allclose(weighted.selection_["bic"], copied.selection_["bic"], atol=1e-3)


def test_uniform_dependence_collapses_and_says_so(basket):
    with pytest.warns(hf.DataWarning, match="collapsed"):
        assert hf.RegimeHMM(2).fit(basket, weighting="uniform").effective_sequences_ < 1.5


def test_each_group_counts_once(basket):
    model = hf.RegimeHMM(2).fit(basket, weighting="grouped", groups=["bank"] * 4 + ["x", "y"])
    assert_allclose(model.sequence_weights_[-2:], 1 / 3)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"weighting": [1, 2]}, "each of the 6"),
        ({"weighting": [1, 1, 1, 1, 1, -1]}, "negative"),
        ({"weighting": {"bank 0": 1}}, "no entry"),
        ({"weighting": "grouped"}, "groups"),
        ({"weighting": "equal"}, "must be one of"),
    ],
)
def test_bad_weightings_are_refused(basket, options, cause):
    with pytest.raises(ValueError, match=cause):
        hf.RegimeHMM(2).fit(basket, **options)


@pytest.mark.filterwarnings("ignore:The weights have collapsed")
@pytest.mark.parametrize(("weights", "driven"), [([3, 1], True), ([1, 0], False)])
def test_the_summary_counts_weights_as_copies(weights, driven):
    X = [hf.log_returns(hf.sample_prices(name))[:1500] for name in ("sp500", "nasdaq")]
    listed = [one for one, count in zip(X, weights) for _ in range(count)]
    model = hf.RegimeHMM(2, tol=1e-7, point_mass=False)
    found = model.fit(X, weighting=weights, transition_exog=[one.shift(1) for one in X] if driven else None).summary()
    wanted = model.fit(listed, transition_exog=[one.shift(1) for one in listed] if driven else None).summary()
    assert_allclose(found["return"], wanted["return"], atol=1e-5)
    assert_allclose(found[["share", "duration"]], wanted[["share", "duration"]], rtol=0.01)


@pytest.mark.filterwarnings("ignore:The weights have collapsed")
def test_a_level_of_no_weight_does_not_change_the_forecast():
    rng = np.random.default_rng(0)
    slow, noise = 5 + rng.normal(0, 0.1, 400).cumsum(), rng.normal(5, 1, 400)
    model = hf.RegimeHMM(1, emission="gaussian", values="levels").fit([slow, noise], weighting=[1, 0])
    forecast = model.forecast(slow)
    assert forecast.mean == pytest.approx(slow[-1])
    assert forecast.volatility == pytest.approx(np.sqrt(np.mean(np.diff(slow) ** 2)), rel=0.01)


def test_correlations_match_days_whatever_their_times_and_zones(basket):
    zones = ["America/New_York", "Europe/London", None] * 2
    stamped = [one.shift(k, "h").tz_localize(zones[k]) for k, one in enumerate(basket.values())]
    wanted = 1 / (pd.DataFrame(basket).corr() ** 2).sum()
    assert_allclose(hf.RegimeHMM(1).fit(stamped, weighting="correlation").sequence_weights_, wanted / wanted.sum())
