import numpy as np
import pandas as pd
import pytest

from hmmfin.figures.comparisons import bounds_chart, closes_chart, dot_chart

BETAS = pd.DataFrame({"calm": [0.5, 1.0], "turbulent": [1.5, 2.0]}, ["IBM", "<b>A&B</b>"])


def test_dots_stand_on_their_rows_without_overlapping():
    figure = dot_chart(BETAS)
    calm, turbulent = figure.data
    assert (calm.name, calm.x.tolist(), turbulent.x.tolist()) == ("calm", [0.5, 1.0], [1.5, 2.0])
    assert np.round(calm.y).tolist() == np.round(turbulent.y).tolist() == [0, 1]
    assert (calm.y < turbulent.y).all()
    assert figure.layout.yaxis.ticktext == ("IBM", "&lt;b&gt;A&amp;B&lt;/b&gt;")


def test_intervals_are_matched_by_label():
    low, high = (BETAS * 0.5).iloc[::-1, ::-1], (BETAS * 3).iloc[::-1]
    whiskers = dot_chart(BETAS, low, high).data[1].error_x
    assert (whiskers.arrayminus.tolist(), whiskers.array.tolist()) == ([0.75, 1.0], [3.0, 4.0])


def test_half_an_interval_is_refused():
    with pytest.raises(ValueError, match="both low and high"):
        dot_chart(BETAS, low=BETAS)


def test_errors_are_of_the_dates_forecast():
    closes = pd.Series([50.0, 100.0, 200.0], pd.date_range("2024-01-02", periods=3))
    actual, _, errors = closes_chart(closes, pd.DataFrame({"guess": [75.0, 350.0]}, closes.index[1:])).data
    assert actual.y.tolist() == [100, 200]
    assert errors.y.tolist() == [0.25, 0.5]


def test_the_band_fills_between_the_bounds():
    fitted = pd.Series([0.25, 0.5])
    figure = bounds_chart(fitted, fitted / 2, fitted * 2, threshold=0.75)
    upper, lower, middle = figure.data
    assert [trace.y.tolist() for trace in (lower, middle, upper)] == [[0.125, 0.25], [0.25, 0.5], [0.5, 1.0]]
    assert (lower.fill, figure.layout.shapes[0].y0) == ("tonexty", 0.75)
