"""Running a notebook in a real kernel, on its own sample or on generated prices."""

import re

import nbformat
import numpy as np
import pandas as pd
import pytest
from jupyter_client.manager import AsyncKernelManager
from jupyter_core.utils import run_sync
from nbclient import NotebookClient

CALENDARS = {
    "seven-day": pd.date_range("2020-01-01", periods=950),
    "hourly": pd.date_range("2024-01-01", periods=1000, freq="h"),
    "monthly": pd.date_range("2004-01-31", periods=240, freq="ME"),
    "short": pd.bdate_range("2023-01-02", periods=300),
}


def generated_basket(dates):
    """Three correlated assets that pass through quiet, middling and wild spells together."""
    rng, n_bars = np.random.default_rng(0), len(dates)
    spells = np.resize(np.repeat([0.5, 1, 3, 1], [60, 25, 20, 25]), n_bars)
    scale = 0.01 * spells * np.sqrt((dates[-1] - dates[0]) / pd.Timedelta(days=n_bars))
    common, basket = rng.normal(size=n_bars), {}
    for name in ("ash", "elm", "oak"):
        close = 100 * np.exp(np.cumsum(scale * (common + rng.normal(size=n_bars)) / np.sqrt(2)))
        previous = np.append(100, close[:-1])
        up, down = np.exp(scale * rng.exponential(0.4, (2, n_bars)))
        bars = {"High": np.maximum(previous, close) * up, "Low": np.minimum(previous, close) / down, "Close": close}
        basket[name] = pd.DataFrame(bars, dates.rename("Date"))
    return basket


@pytest.fixture(scope="session")
def histories(tmp_path_factory):
    """For each calendar, a folder with a file of prices for each asset."""
    folders = {history: tmp_path_factory.mktemp(history) for history in CALENDARS}
    for history, folder in folders.items():
        for name, prices in generated_basket(CALENDARS[history]).items():
            prices.to_csv(folder / f"{name}.csv")
    return folders


@pytest.fixture(scope="session")
def working_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("work")


@pytest.fixture(scope="module")
def kernel(tmp_path_factory, working_folder):
    """One for all the runs, since importing the package takes longer than most of them."""
    manager = AsyncKernelManager(kernel_name="python3")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("IPYTHONDIR", str(tmp_path_factory.mktemp("ipython")))
        patch.delenv("PLOTLY_RENDERER", raising=False)
        run_sync(manager.start_kernel)(cwd=str(working_folder))
    yield manager
    run_sync(manager.shutdown_kernel)(now=True)


@pytest.fixture(scope="module")
def run(kernel, histories):
    """A function from a notebook's path and a history's name to the executed notebook."""

    def executed(path, history):
        notebook = nbformat.read(path, as_version=4)
        first = next(cell for cell in notebook.cells if cell.cell_type == "code")
        if history != "sample":
            first.source = with_own_data(first.source, histories[history])
        first.source = f"%reset -f\n{first.source}"
        client = NotebookClient(notebook, kernel, timeout=900, startup_timeout=300)
        try:
            return client.execute()
        finally:
            client.kc.stop_channels()

    return executed


def with_own_data(source, folder):
    """Change the one line that the notebook tells its reader to."""
    line = re.search(r"^(\w+) = .*sample_prices\(.*$", source, re.MULTILINE)
    reader = f"read_prices({str(folder / 'ash.csv')!r})" if line[1] == "prices" else f"read_many({str(folder)!r})"
    return source.replace(line[0], f"{line[1]} = hf.{reader}")
