import numpy as np
import pandas as pd
import pytest

import hmmfin as hf
from hmmfin import figures


@pytest.fixture(scope="module")
def prices():
    return hf.sample_prices()["2007":"2009"]


@pytest.fixture(scope="module")
def returns(prices):
    return hf.log_returns(prices)


@pytest.fixture(scope="module")
def model(returns):
    return hf.RegimeHMM(max_states=3).fit(returns)


def traces(figure, axis):
    return {trace.name: trace for trace in figure.data if (trace.yaxis or "y") == axis}


def test_plot_shows_the_models_own_probabilities_and_calls(model, prices, returns):
    figure = model.plot(returns, prices)
    np.testing.assert_allclose(traces(figure, "y")["Close"].y, prices["Close"][1:], rtol=1e-6)
    for axis, table in (("y2", model.predict_proba(returns)), ("y3", model.smooth(returns))):
        np.testing.assert_allclose(traces(figure, axis)["calm"].y, table["calm"], atol=1e-6)
    for name, band in traces(figure, "y4").items():
        shaded = pd.Series(band.y, pd.to_datetime(band.x)).reindex(returns.index, method="ffill")
        assert (shaded == (model.labels(returns) == name)).all()


def test_log_returns_are_drawn_as_growth(model, prices, returns):
    growth = traces(model.plot(returns), "y")["Growth of 1"].y
    np.testing.assert_allclose(growth, prices["Close"][1:] / prices["Close"].iloc[0], rtol=1e-6)


@pytest.mark.parametrize(
    ("options", "make"),
    [
        ({}, lambda r: r.to_numpy()),
        ({}, lambda r: r.mask(r.index.day == 3).to_frame("<b>")),
        ({}, lambda r: [r.to_numpy()[:300], r.to_numpy()[300:]]),
        ({"ar_order": 1}, lambda r: r),
        ({"emission": "categorical"}, lambda r: pd.Series(np.where(r.abs() > 0.01, "large", "small"))),
        ({"emission": "categorical"}, lambda r: (r.abs() > 0.01).astype(int).to_numpy()),
        ({"emission": "poisson"}, lambda r: (r.abs() * 200).round()),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_plot_takes_any_model_and_input(returns, options, make):
    X = make(returns)
    figure = hf.RegimeHMM(2, **options).fit(X).plot(X)
    assert [len(trace.y) for trace in traces(figure, "y").values()] == [300 if isinstance(X, list) else len(returns)]
    assert "<b>" not in [figure.layout.yaxis.title.text, *(trace.name for trace in figure.data)]


def test_plot_picks_a_sequence(model, returns):
    pieces = {"early": returns[:100], "late": returns[100:]}
    assert traces(model.plot(pieces, sequence="late"), "y2")["calm"].x[-1] == "2009-12-31"
    with pytest.raises(hf.DataError, match="no sequence 'other'"):
        model.plot(pieces, sequence="other")


def test_selection_and_history(model):
    figure = model.plot_selection()
    bic = model.selection_["bic"]
    np.testing.assert_allclose(traces(figure, "y")["BIC"].y, bic - bic.min(), rtol=1e-6)
    chosen, kgo = figure.layout.shapes
    assert chosen.x0 < model.n_states_ < chosen.x1
    assert kgo.x0 == model.kgo_clusters_
    np.testing.assert_allclose(model.plot_history(3).data[0].y, model.history_.query("n_states == 3")["best"], 1e-6)
    with pytest.raises(ValueError, match="was searched"):
        model.plot_history(7)


def test_a_million_minutes_stay_small_and_keep_their_crash():
    index = pd.date_range("2020-01-01", periods=1_000_000, freq="min")
    turbulent = np.random.default_rng(0).random(len(index))
    price = pd.Series(100.0, index).mask(index == index[123_457], 50.0)
    figure = figures.regime_chart(price, pd.DataFrame({"calm": 1 - turbulent, "turbulent": turbulent}, index))
    assert len(figure.to_json()) < 1_000_000
    assert figure.data[2].y.min() == 50


def test_a_century_of_days_keeps_every_date_with_its_own_values_and_regime():
    index = pd.bdate_range("1927", periods=26_000)
    turbulent = pd.Series(np.random.default_rng(0).random(len(index)), index)
    figure = figures.regime_chart(turbulent + 1, pd.DataFrame({"calm": 1 - turbulent, "turbulent": turbulent}))
    price, strip = traces(figure, "y")[""], traces(figure, "y2")["turbulent"]
    assert list(price.x) == list(strip.x) == list(index.strftime("%Y-%m-%d"))
    np.testing.assert_allclose(strip.y, turbulent, atol=1e-6)
    assert list(price.text) == list(np.where(turbulent > 0.5, "turbulent", "calm"))
    np.testing.assert_allclose(figures.regime_heatmap(turbulent.to_frame()).data[1].z[0], turbulent, atol=1e-6)


def test_a_log_loss_is_drawn_as_the_fall_that_it_is():
    halved = pd.DataFrame({"observed": [np.log(0.5)], "var_99": -np.log(0.75)})
    assert [trace.y[0] for trace in figures.breach_chart(halved).data] == [-0.5, -0.25, -0.5]


def test_the_share_in_turbulence_counts_only_listed_tickers():
    turbulence = pd.DataFrame({"old": [0.9, np.nan, 0.9, np.nan], "new": [np.nan, 0.1, 0.6, 0.1]})
    assert figures.regime_heatmap(turbulence).data[0].y.tolist() == [1, 0.5, 1, 0]


def test_calibration_counts_overlapping_forecasts_once():
    forecasts = pd.DataFrame({"pit": [0.01, 0.5] * 50})
    forecasts.attrs["horizon"] = 2
    assert figures.calibration_chart(forecasts).data[0].y[0] == 1
