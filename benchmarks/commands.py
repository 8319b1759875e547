"""The commands on the sample, each as a fresh process: wall time and peak memory.

`--cold` adds a report with nothing compiled yet, and `--large` reports on a century of days and a year of minutes.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from common import reference, show


def run(folder, name, *arguments, **environment):
    page = folder / "report.html"
    command = [sys.executable, "-m", "hmmfin", *map(str, arguments), *(["-o", page] * (arguments[0] == "report"))]
    began = time.perf_counter()
    peak = 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL, env=os.environ | environment) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.05)
    if process.returncode:
        raise SystemExit(f"{name} failed.")
    return {
        "command": name,
        "seconds": time.perf_counter() - began,
        "peak MB": peak / 1e6,
        "page MB": page.stat().st_size / 1e6 if arguments[0] == "report" else np.nan,
    }


def simulated_minutes(path):
    days = pd.bdate_range("2023-01-02", periods=252).to_numpy()
    times = pd.DatetimeIndex((days[:, None] + np.arange(571, 961).astype("timedelta64[m]")).ravel(), name="Date")
    rng = np.random.default_rng(0)
    volatility = np.where((rng.random(len(times)) < 0.002).cumsum() % 2, 9e-4, 3e-4)
    pd.Series(100 * np.exp((volatility * rng.standard_t(5, len(times))).cumsum()), times, name="Close").to_csv(path)
    return path


def main():
    with tempfile.TemporaryDirectory() as name:
        folder, sample = Path(name), ("--sample", "sp500")
        run(folder, "compiling", "report", *sample, "--start", "2015")
        rows = [run(folder, "--help", "--help")]
        rows += [run(folder, command, command, *sample) for command in ("status", "regimes", "forecast", "report")]
        rows.append(run(folder, "report, two assets", "report", "--sample", "sp500,nasdaq"))
        if "--cold" in sys.argv:
            rows.append(run(folder, "report, first ever", "report", *sample, NUMBA_CACHE_DIR=str(folder / "cache")))
        if "--large" in sys.argv:
            rows.append(run(folder, "report, 1927 to 2026", "report", reference("market/sp500.csv")))
            rows.append(run(folder, "report, 98,280 minutes", "report", simulated_minutes(folder / "minutes.csv")))
    show("Commands", rows)


if __name__ == "__main__":
    main()
