"""Finished tickers on disk, each under a fingerprint of everything that its result depends on."""

import dataclasses
import functools
import hashlib
import json
import os
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

import hmmfin
from hmmfin.atomic import write_atomically
from hmmfin.backtesting.run import is_fitted
from hmmfin.batch.work import Outcome
from hmmfin.prices.checks import REAL_MOVES


class Opaque(Exception):
    """An object, such as a user's function, whose behaviour can change with no sign of it here."""


def fingerprint(value: Any) -> str:
    """A digest that changes whenever data or settings do."""
    return hashlib.sha256(repr(_contents(value)).encode(errors="backslashreplace")).hexdigest()


def _contents(value: Any) -> Any:
    if value is None or isinstance(value, str | int | float | np.generic):
        return value
    if isinstance(value, pd.Series | pd.DataFrame):
        frame = pd.DataFrame(value)
        cells = hashlib.sha256(pd.util.hash_pandas_object(frame).to_numpy().tobytes()).hexdigest()
        types = list(map(str, [frame.index.dtype, *frame.dtypes]))
        return cells, list(frame.columns), types, _contents(value.attrs.get(REAL_MOVES))
    if isinstance(value, np.ndarray):
        return _contents(value.tolist())
    if isinstance(value, list | tuple):
        return [_contents(item) for item in value]
    if isinstance(value, dict):
        return [(_contents(key), _contents(value[key])) for key in sorted(value, key=repr)]
    if type(value).__module__.startswith("hmmfin."):
        if hasattr(value, "to_dict") and is_fitted(value):  # A fit may answer as it is.
            return type(value).__name__, _contents(value.to_dict())
        if isinstance(value, BaseEstimator):
            return type(value).__name__, _contents(value.get_params(deep=False))
        if dataclasses.is_dataclass(value):
            return type(value).__name__, _contents(vars(value))
    raise Opaque(getattr(value, "__name__", type(value).__name__))


@functools.cache
def code_version() -> str:
    """Of the package's source, which in a checkout changes more often than its version number."""
    files = sorted(Path(hmmfin.__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def file_stem(ticker: Any) -> str:
    """The ticker itself if that is safe on any file system, even one blind to case; else made so, with a digest."""
    name = str(ticker)
    reserved = re.match(r"(CON|PRN|AUX|NUL|COM\d|LPT\d)(\.|$)", name)
    if isinstance(ticker, str) and re.fullmatch(r"[A-Z0-9][A-Z0-9.\-]{0,39}", name) and not reserved:
        return name
    return f"{re.sub(r'[^A-Za-z0-9-]', '_', name)[:40].lstrip('-')}_{fingerprint(repr(ticker))[:8]}"


class Store:
    """A folder with a JSON file for each ticker under `saved`, and any reports beside that."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder).expanduser()
        (self.folder / "saved").mkdir(parents=True, exist_ok=True)

    def report_path(self, ticker: Any) -> Path:
        return self.folder / f"{file_stem(ticker)}.html"

    def save(self, ticker: Any, key: str | None, outcome: Outcome) -> None:
        assert outcome.history is not None
        if outcome.report is not None:
            write_atomically(self.report_path(ticker), outcome.report)
        record = {
            "key": key,
            "report": outcome.report and hashlib.sha256(outcome.report.encode()).hexdigest(),
            "row": outcome.row,
            "findings": outcome.findings,
            "danger": outcome.danger,
            "dates": outcome.history.index.asi8.tolist(),
            "history": outcome.history.to_dict("list"),
        }
        write_atomically(self._path(ticker), json.dumps(record))

    def load(self, ticker: Any, key: str | None) -> Outcome | None:
        """The saved outcome, unless it is missing, damaged, or of other prices or settings."""
        try:
            record = json.loads(self._path(ticker).read_bytes())
            if key is None or record["key"] != key:
                return None
            if record["report"] and record["report"] != _digest(self.report_path(ticker)):
                return None
            dates = pd.DatetimeIndex(np.array(record["dates"], "datetime64[us]"))
            history = pd.DataFrame(record["history"], dates)[["regime", "turbulence"]]
            return Outcome(dict(record["row"]), history, record["danger"], record["findings"])
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def _path(self, ticker: Any) -> Path:
        return self.folder / "saved" / f"{file_stem(ticker)}.json"


def _digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()
