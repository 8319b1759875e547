"""read_prices beside pandas.read_csv with dates parsed, on a million minute bars. The target is at most 3 times."""

import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import show, timed

import hmmfin as hf

ROWS = 1_000_000


def minute_bars():
    rng = np.random.default_rng(0)
    close = 100 * np.exp(np.cumsum(rng.normal(0, 5e-4, ROWS)))
    open_ = close * np.exp(rng.normal(0, 5e-4, ROWS))
    high, low = np.maximum(open_, close) + 0.01, np.minimum(open_, close) - 0.01
    bars = {"Open": open_, "High": high, "Low": low, "Close": close, "Volume": rng.integers(1, 10**6, ROWS)}
    return pd.DataFrame(bars).round(4)


def unix_times(path):
    bars = pd.read_csv(path, index_col=0)
    return bars.set_axis(pd.to_datetime(bars.index, unit="ms"))


def main():
    warnings.simplefilter("ignore", hf.DataWarning)
    bars, times = minute_bars(), pd.date_range("2020-01-01", periods=ROWS, freq="min", unit="ms")
    header, *lines = bars.to_csv(index=False).splitlines()
    iso = np.datetime_as_string(times.to_numpy(), "s").tolist()
    read_csv = partial(pd.read_csv, index_col=0, parse_dates=True)
    layouts = {
        "2020-01-31 09:30:00": ([f"{time[:10]} {time[11:]}" for time in iso], read_csv),
        "01/31/2020 09:30": ([f"{time[5:7]}/{time[8:10]}/{time[:4]} {time[11:16]}" for time in iso], read_csv),
        "Unix milliseconds": (times.asi8.tolist(), unix_times),
    }
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "minutes.csv"
        for layout, (stamps, peer) in layouts.items():
            path.write_text(f"Date,{header}\n" + "".join(f"{stamp},{line}\n" for stamp, line in zip(stamps, lines)))
            theirs, expected = timed(partial(peer, path), repeat=2)
            ours, prices = timed(partial(hf.read_prices, path), repeat=2)
            assert np.array_equal(prices, expected) and (prices.index.tz_localize(None) == expected.index).all()
            rows.append({"dates": layout, "read_csv s": theirs, "read_prices s": ours, "ratio": ours / theirs})
    show("Reading a million minute bars", rows)


if __name__ == "__main__":
    main()
