"""What the benchmarks share: data, timing and table output."""

import logging
import os
import platform
import time
from pathlib import Path

import pandas as pd

logging.getLogger("hmmlearn").setLevel(logging.ERROR)


def reference(name):
    """A path inside the folder that HMMFIN_REFERENCE_DATA names."""
    folder = os.environ.get("HMMFIN_REFERENCE_DATA")
    if not folder:
        raise SystemExit("Set HMMFIN_REFERENCE_DATA to the folder of reference data (see docs/benchmarks.md).")
    return Path(folder) / name


def processor():
    info = Path("/proc/cpuinfo")
    if not info.exists():
        return platform.processor()
    text = info.read_text()
    name = next((line.split(":")[1].strip() for line in text.splitlines() if "model name" in line), platform.machine())
    return f"{name}, {os.cpu_count()} cores, {'with' if 'avx512f' in text else 'no'} AVX-512"


def timed(call, repeat=1):
    """The shortest wall time in seconds of `repeat` calls, and the last result."""
    best = float("inf")
    for _ in range(repeat):
        began = time.perf_counter()
        result = call()
        best = min(best, time.perf_counter() - began)
    return best, result


def in_turns(measures, rounds):
    """The least of each measure over some rounds. They take turns, so that a busy spell falls on all of them."""
    found = [{name: measure() for name, measure in measures.items()} for _ in range(rounds)]
    return {name: min(one[name] for one in found) for name in measures}


def show(title, rows):
    """Print a list of dicts as a table, under the processor's name."""
    print(f"\n{title} ({processor()})")
    print(pd.DataFrame(rows).to_string(index=False, float_format=lambda value: f"{value:.4g}"), flush=True)
