from pathlib import Path

import click
import pytest

from hmmfin import DataError, sample_prices
from hmmfin.cli import sources

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def files(tmp_path):
    for name in ("aapl", "ibm"):
        sample_prices(name)["Adj Close"].rename("Fixing")[:300].to_csv(tmp_path / f"{name}.csv")
    return tmp_path / "aapl.csv", tmp_path / "ibm.csv"


def given(**options):
    return dict.fromkeys(["ticker", "sample", "start", "end", "column"]) | options


def test_several_files_a_folder_or_several_samples_are_a_basket(files):
    for source in ({"files": files}, {"files": [files[0].parent]}, {"sample": "aapl,ibm"}):
        basket = sources.history(given(**source, start="2001", end="2001-01")).prices
        assert {name: len(prices) for name, prices in basket.items()} == {"aapl": 21, "ibm": 21}
    with pytest.raises(DataError, match="2 price series"):
        sources.one_history(given(files=files))


def test_a_split_is_applied_to_the_ticker_that_it_names(files):
    plain = sources.history(given(files=files)).prices
    told = sources.history(given(files=files, splits=["AAPL@2000-09-29=2"])).prices
    assert (plain["aapl"] / told["aapl"])["Close"]["2000-09-28":"2000-09-29"].tolist() == [2, 1]
    assert told["ibm"].equals(plain["ibm"])
    for text in ("2000-09-29=2", "aapl@2000-09-29", "aapl@2000-09-29=two"):
        with pytest.raises(click.UsageError):
            sources.history(given(files=files, splits=[text]))


def test_an_unreadable_history_is_one_error_with_its_name(tmp_path):
    (path := Path(tmp_path, "odd.csv")).write_text("Date,Close\n2024-01-30,10\n2024-01-31,1O")
    with pytest.raises(DataError, match=r"odd.*'1O' in row 3"):
        sources.history(given(files=[path]))
