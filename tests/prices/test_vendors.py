import json
import warnings

import pandas as pd
import pytest

from hmmfin import DataWarning
from hmmfin.prices import as_prices, check_prices, read_many, read_prices, sound_bars


def test_every_vendor_export_is_read_without_options(reference_data):
    expected = json.loads((reference_data / "exports/expected.json").read_text(encoding="utf-8"))
    assert len(expected) >= 25
    warned = set()
    for name, right in expected.items():
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            prices = read_prices(reference_data / "exports" / name)
        warned |= {name for warning in caught if "left out" in str(warning.message)}
        assert len(prices) == right["rows"], name
        assert list(prices.index[[0, -1]]) == [pd.Timestamp(right["first_date"]), pd.Timestamp(right["last_date"])], (
            name
        )
        assert list(prices["Close"].iloc[[0, -1]]) == [right["first_close"], right["last_close"]], name
        if not name.startswith(("fred", "bloomberg")):
            assert sound_bars(prices).mean() > 0.9, name
            assert name.startswith("wsj") or prices["Volume"].max() > 0, name
    assert warned == {"nasdaq_com_legacy.csv"}


def test_a_wide_panel_keeps_tickers_that_look_like_column_names(reference_data):
    path = reference_data / "market/panel_sp500_close.csv"
    wide, read = pd.read_csv(path, index_col=0), read_many(path)
    assert list(read) == list(wide)
    assert read["LOW"]["Close"].tolist() == wide["LOW"].dropna().tolist()


def test_the_faults_of_a_dirty_history_are_found(reference_data):
    with pytest.warns(DataWarning) as caught:
        findings = check_prices(read_prices(reference_data / "market/usdcny.csv")).set_index("kind")
    assert len(caught) == 1
    assert findings.loc["suspect move", "first"] == pd.Timestamp("2011-07-18")
    assert findings.loc["stale prices", "bars"] == 697
    assert "216 days" in findings.loc["gap", "message"]
    assert {"flat bars", "inconsistent bars"} <= set(findings.index)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["spy", "gld", "tlt", "ibm"])
def test_clean_markets_raise_no_warning(reference_data, name):
    assert len(as_prices(read_prices(reference_data / f"market/{name}.csv"))) > 5000


@pytest.mark.filterwarnings("ignore::hmmfin.DataWarning")
@pytest.mark.parametrize(
    ("name", "options", "rows", "ends"),
    [
        ("split_date_vix.txt", {}, 400, [18.22, 11.83]),
        ("crsp_wrds_permno.csv", {"column": "Microsoft Corp"}, 300, [29.86, 28.63]),
        ("shiller_ie_data.csv", {}, 1767, [4.44, 2738.97]),
        ("euronext_cac40.csv", {}, 400, [1018.78, 1815.85]),
        ("nikkei_official_sjis.csv", {"encoding": "shift_jis"}, 842, [27258.38, 39134.79]),
        ("bse_reliance.csv", {"start": "2002"}, 505, [573]),
        ("crsp_ibm_returns.txt", {"values": "returns"}, 400, [0.035275]),
        ("french_factors.csv", {"values": "percent", "column": "Mkt-RF"}, 1136, [0.0296, 0.0279]),
    ],
)
def test_researchers_files(reference_data, name, options, rows, ends):
    close = read_prices(reference_data / "more_exports" / name, **options)["Close"]
    numbers = close / close.shift(fill_value=100) - 1 if "values" in options else close
    assert len(close) == rows
    assert numbers.iloc[[0, -1]].tolist()[-len(ends) :] == pytest.approx(ends)
