import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hmmfin as hf
from hmmfin.classify import labelled_windows

PRICES = hf.sample_prices("sp500")["Close"][:1500]
RETURNS = np.log(PRICES).diff()[1:]


@given(st.integers(1, 70), st.integers(1, 30), st.integers(2, 12), st.integers(2, 4))
def test_no_training_window_or_label_reaches_a_test_window(length, horizon, step, n_splits):
    windows = labelled_windows(PRICES, "direction", length=length, horizon=horizon, step=step)
    for train, test in windows.splitter(n_splits).split(windows.sequences):
        last_used = RETURNS.index.get_loc(windows.sequences[train.max()].index[-1]) + horizon
        first_tested = RETURNS.index.get_loc(windows.sequences[test.min()].index[0])
        assert 0 < first_tested - last_used <= step
        assert windows.spans["known"].iloc[train.max()] == RETURNS.index[last_used]


def test_labels_describe_the_bars_after_the_window():
    turbulence, direction = (labelled_windows(PRICES, name, step=37) for name in ("turbulent", "direction"))
    assert set(turbulence.labels) == {"calm", "turbulent"}
    for window, (date, label) in zip(turbulence.sequences, turbulence.labels.items()):
        past, coming = RETURNS[:date], RETURNS[date:][1:22]
        np.testing.assert_allclose(window, past[-63:], atol=1e-12)
        usual = np.convolve(past**2, np.ones(21), "valid")
        assert (label == "turbulent") == ((coming**2).sum() > np.quantile(usual, 0.75))
        assert (direction.labels[date] == "up") == (coming.sum() > 0)


def test_later_prices_change_no_label():
    early = labelled_windows(PRICES[:900]).labels
    pd.testing.assert_series_equal(labelled_windows(PRICES).labels[: len(early)], early)


def test_own_labels_and_features():
    features = pd.DataFrame({"return": RETURNS, "size": RETURNS.abs()})
    months = pd.Series(RETURNS.index.month, RETURNS.index, dtype=int)[500:]
    windows = labelled_windows(PRICES, months, features=features)
    assert windows.labels.dtype == int
    assert windows.labels.tolist() == [window.index[-1].month for window in windows.sequences]
    assert windows.sequences[0].shape == (63, 2)


def test_bad_input_is_named():
    with pytest.raises(hf.DataError, match="no labelled window"):
        labelled_windows(PRICES[:200])
    with pytest.raises(hf.DataError, match="too few for 5 splits"):
        labelled_windows(PRICES[:500]).splitter()
    with pytest.raises(hf.DataError, match="dates of the prices"):
        labelled_windows(PRICES, pd.Series([0, 1]))
    with pytest.raises(ValueError, match="step"):
        labelled_windows(PRICES, step=0)
    with pytest.raises(ValueError, match="'direction'"):
        labelled_windows(PRICES, "up")


def test_a_basket_is_refused():
    with pytest.raises(hf.DataError, match="not a dict"):
        labelled_windows({"a": PRICES, "b": PRICES})
