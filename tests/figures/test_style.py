import html
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from plotly.colors import hex_to_rgb

from hmmfin.figures import style


@given(st.integers(1, 3000), st.integers(2, 200), st.integers(0, 99))
def test_thinning_keeps_whole_rows_with_the_ends_and_the_extremes(length, most, seed):
    table = pd.DataFrame(np.random.default_rng(seed).standard_t(2, (length, 2)))
    table.iloc[1:-1:7, 0] = np.nan
    thinned = style.thin(table, most, kept=most)
    assert len(thinned) <= most + 3
    assert {0, length - 1, table[0].idxmin(), table[0].idxmax()} <= set(thinned.index)
    pd.testing.assert_frame_equal(thinned, table[table.index.isin(thinned.index)], check_index_type=False)


@given(st.text(alphabet='<>&$%{}ab/"'))
def test_a_name_is_no_markup_and_reads_the_same(name):
    text = style.as_text(name)
    assert not any(mark in text for mark in ("<", ">", "$", "%{"))
    assert html.unescape(text) == name


@given(st.floats(1e-4, 1e5), st.floats(2.6, 999))
def test_a_log_axis_has_labels_near_both_its_ends(low, ratio):
    high = low * ratio
    ticks = [tick for tick in style.log_axis(pd.Series([low, high]))["tickvals"] if low <= tick <= high]
    bare = np.log([ticks[0] / low, high / ticks[-1]]) / np.log(ratio)
    assert bare.max() < 0.45


def test_dates_keep_their_own_clock():
    assert list(style.along(pd.date_range("2024-03-01", periods=1, tz="Asia/Tokyo"))) == ["2024-03-01"]
    assert list(style.along(pd.DatetimeIndex(["2024-03-01 09:30"], tz="America/New_York"))) == ["2024-03-01T09:30"]


# Viénot, Brettel and Mollon's projections of linear RGB.
@pytest.mark.parametrize(
    "sight",
    [
        np.eye(3),
        [[0.11238, 0.88762, 0], [0.11238, 0.88762, 0], [0.00401, -0.00401, 1]],
        [[0.29275, 0.70725, 0], [0.29275, 0.70725, 0], [-0.02234, 0.02234, 1]],
    ],
    ids=["usual", "protanopia", "deuteranopia"],
)
def test_the_palette_survives_colour_blindness(sight):
    linear = (np.array([hex_to_rgb(colour) for colour in style.regime_colours(5)]) / 255) ** 2.2
    seen = 255 * (linear @ np.transpose(sight)).clip(0, 1) ** (1 / 2.2)
    assert min(np.linalg.norm(one - other) for one, other in combinations(seen, 2)) > 40


def test_calm_and_turbulent_keep_their_colours_at_any_count():
    palettes = [style.regime_colours(count) for count in range(2, 12)]
    assert len({(colours[0], colours[-1]) for colours in palettes}) == 1
    assert [len(set(colours)) for colours in palettes] == list(range(2, 12))
