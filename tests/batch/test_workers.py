"""Real processes: joblib's, a Dask cluster's on loopback, and a driver that is killed."""

import io
import os
import subprocess
import sys
import time
import warnings
from pathlib import Path

import joblib
import pandas as pd
import pytest
from click.testing import CliRunner

import hmmfin as hf
from hmmfin.batch import regimes_many
from hmmfin.batch.work import Outcome
from hmmfin.batch.workers import spread
from hmmfin.cli import main


def assert_same(scan, serial):
    assert scan.errors == {}
    pd.testing.assert_frame_equal(scan.table, serial.table, check_exact=True)
    pd.testing.assert_frame_equal(scan.turbulence, serial.turbulence, check_exact=True)


def dying_once(marker):
    """The default rule, except that the first worker to use it dies."""

    def rule(regimes, labels):
        from hmmfin.backtesting import RegimeExposure

        if not marker.exists():
            marker.touch()
            os._exit(1)
        return RegimeExposure()(regimes, labels)

    return rule


def test_local_workers_agree_with_one_process_though_one_dies(universe, serial, tmp_path):
    assert_same(hf.backtest_many(universe, n_jobs=2, strategy=dying_once(tmp_path / "died")), serial)
    assert (tmp_path / "died").exists()


@pytest.mark.parametrize("backend", ["multiprocessing", "threading"])
def test_other_back_ends_agree_and_leave_the_warning_filters_alone(universe, backend):
    expected, filters = regimes_many(universe, n_jobs=1), list(warnings.filters)
    with joblib.parallel_config(backend=backend):
        assert_same(regimes_many(universe, n_jobs=2), expected)
    assert warnings.filters == filters


def test_a_ticker_that_always_kills_its_worker_is_blamed_alone(universe):
    def job(prices, name):
        from hmmfin.engine.blocks import _threads

        return os._exit(1) if name == "IBM" else Outcome({"threads": _threads.get()})

    outcomes = dict(spread(job, universe, {}, n_jobs=2))
    assert "worker died" in outcomes.pop("IBM").error
    assert [outcome.row for outcome in outcomes.values()] == [{"threads": 1}] * 2


def test_a_dask_cluster_agrees_too_though_a_worker_dies(universe, serial, tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.chdir(tmp_path)
    for ticker, prices in universe.items():
        prices.to_csv(f"{ticker}.csv")
    # LocalCluster would open its workers' HTTP ports on every interface.
    loopback = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
    scheduler = {"cls": distributed.Scheduler, "options": loopback | {"port": 0}}
    worker = {"cls": distributed.Nanny, "options": loopback | {"nthreads": 2}}
    with distributed.SpecCluster({0: worker, 1: worker}, scheduler) as cluster:
        with distributed.Client(cluster), joblib.parallel_config(backend="dask"):
            assert_same(hf.backtest_many(universe, strategy=dying_once(tmp_path / "died")), serial)
        assert (tmp_path / "died").exists()
        before = cluster.scheduler.n_tasks
        printed = CliRunner().invoke(main, ["scan", ".", "--quick", "--scheduler", cluster.scheduler_address]).stdout
        assert cluster.scheduler.n_tasks >= before + len(universe)
    expected = regimes_many(universe, n_jobs=1).table["probability"].to_dict()
    assert pd.read_csv(io.StringIO(printed), index_col=0)["probability"].to_dict() == pytest.approx(expected)


def test_a_killed_driver_resumes(tmp_path):
    closes = hf.sample_prices()["Close"]
    wide = pd.DataFrame({f"T{n}": closes.shift(100 * n)[-400:] for n in range(30)})
    wide.to_csv(tmp_path / "wide.csv")
    arguments = ["scan", str(tmp_path / "wide.csv"), "--quick", "-j", "1", "-o", str(tmp_path / "scan.html")]
    command = [sys.executable, "-m", "hmmfin", *arguments]
    with subprocess.Popen(command, cwd=Path(hf.__file__).parents[1], stdout=subprocess.DEVNULL) as driver:
        while driver.poll() is None and len(list(tmp_path.glob("scan_files/saved/*.json"))) < 2:
            time.sleep(0.005)
        driver.kill()
    saved = len(list(tmp_path.glob("scan_files/saved/*.json")))
    assert 2 <= saved < 30
    resumed, fresh = (CliRunner().invoke(main, arguments + more) for more in ([], ["--folder", str(tmp_path / "new")]))
    assert f"30 ran ({saved} resumed)" in resumed.stderr
    assert resumed.stdout == fresh.stdout
