"""Writing and opening a model file: strict JSON, with a version and the kind of model that it holds."""

import json
import os
from abc import ABC, abstractmethod
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn, Self

from hmmfin.atomic import write_atomically
from hmmfin.errors import DataError
from hmmfin.storage.fields import checking, require

FORMAT, VERSION = "hmmfin", 2
MAX_BYTES = 100_000_000
# Each kind is a `Saveable` class, in the module named here.
KINDS = {
    "RegimeHMM": "hmmfin.model",
    "Live": "hmmfin.model",
    "ScaledPool": "hmmfin.forecasting",
    "LivePool": "hmmfin.forecasting",
    "MarketRegimes": "hmmfin.regimes",
    "JumpModel": "hmmfin.regimes",
    "LiveRegimes": "hmmfin.backtesting",
}


class Saveable(ABC):
    """What a model file can hold. A subclass supplies `to_dict` and `from_dict`, and has a line in `KINDS`."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write this as JSON, whole or not at all, for `load_model` to read.

        Parameters
        ----------
        path : str or path
            The file to write or replace.
        """
        kind = next(base.__name__ for base in type(self).__mro__ if base.__name__ in KINDS)
        payload = self.to_dict()
        with checking("The model cannot be saved. Were its settings changed after the fit?"):
            self.from_dict(payload)
        document = {"format": FORMAT, "version": VERSION, "kind": kind, "model": payload}
        text = json.dumps(document, allow_nan=False) + "\n"
        require(len(text) <= MAX_BYTES, f"The model needs {len(text):,} bytes, and a file's limit is {MAX_BYTES:,}")
        write_atomically(path, text)

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """Describe this in JSON's types.

        Returns
        -------
        dict
            What `save` writes as the file's `model`.
        """

    @classmethod
    @abstractmethod
    def from_dict(cls, payload: dict[str, Any]) -> Self:
        """The inverse of `to_dict`.

        Parameters
        ----------
        payload : dict
            Whatever is missing or inconsistent in it raises `DataError`.

        Returns
        -------
        An instance of this class
            As it was saved.
        """


def load_model(path: str | os.PathLike[str]) -> Any:
    """Read what a model's or a live filter's `save` wrote. The file is JSON, and loading it runs no code.

    Parameters
    ----------
    path : str or path
        A file of this version of hmmfin, or of any earlier one.

    Returns
    -------
    object
        What was saved, such as a fitted `RegimeHMM`, `MarketRegimes` or `ScaledPool`.

    Raises
    ------
    DataError
        If the file is truncated, foreign, inconsistent, of a newer version, or over 100 MB.

    Examples
    --------
    >>> import tempfile
    >>> import hmmfin as hf
    >>> returns = hf.log_returns(hf.sample_prices())
    >>> model = hf.RegimeHMM(2).fit(returns)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     model.save(f"{folder}/model.json")
    ...     hf.load_model(f"{folder}/model.json").score(returns) == model.score(returns)
    True
    """
    with Path(path).expanduser().open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise DataError(f"{path} is not a model file: it is over the limit of {MAX_BYTES:,} bytes.")
    with checking(f"{path} is not a model file, or is cut short. Use one that save() wrote. It is not JSON:"):
        document = json.loads(content, parse_constant=_refuse)
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise DataError(f"{path} is JSON, but not an hmmfin model file. Use one that save() wrote.")
    version = document.get("version")
    if type(version) is not int or version < 1:
        raise DataError(f"{path} cannot be loaded. Its version is {version!r}, not a whole number from 1.")
    if version > VERSION:
        raise DataError(f"{path} has version {version}, which is newer than this hmmfin's {VERSION}. Upgrade hmmfin.")
    with checking(f"{path} is damaged or inconsistent; fit and save the model again."):
        kind = document["kind"]
        require(kind in KINDS, f"Its kind is {kind!r}, not one of {', '.join(KINDS)}")
        return getattr(import_module(KINDS[kind]), kind).from_dict(document["model"])


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not a JSON number")
