import pytest

import hmmfin as hf
from hmmfin.report import write_report


@pytest.fixture(scope="package")
def markup():
    """A name that would be an element of the page if it were not kept as text."""
    return '</script></title><b id="intruder">A&B</b>'


@pytest.fixture(scope="package")
def written(tmp_path_factory, markup, crisis):
    """A report with a backtest through the autumn of 2008, and its file."""
    path = tmp_path_factory.mktemp("report") / "report.html"
    return write_report(crisis, path, name=markup, refit_every=126), path


@pytest.fixture(scope="package")
def crisis():
    return hf.sample_prices()["2004":"2008-11-28"]


@pytest.fixture(scope="package")
def result(crisis):
    """The same backtest, run apart from any page."""
    return hf.backtest(crisis, refit_every=126)
