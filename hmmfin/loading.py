"""Reading a model file."""

import json
import os
from pathlib import Path
from typing import Any, NoReturn

from hmmfin.errors import DataError
from hmmfin.model import files


def load_model(path: str | os.PathLike[str]) -> Any:
    """Read what `RegimeHMM.save` or `ScaledPool.save` wrote. The file is JSON, and loading it runs no code.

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
        content = file.read(files.MAX_BYTES + 1)
    if len(content) > files.MAX_BYTES:
        raise DataError(f"{path} is not a model file: it is over the limit of {files.MAX_BYTES:,} bytes.")
    with files.checking(f"{path} is not a model file, or is cut short. Use one that save() wrote. It is not JSON:"):
        document = json.loads(content, parse_constant=_refuse)
    if not isinstance(document, dict) or document.get("format") != files.FORMAT:
        raise DataError(f"{path} is JSON, but not an hmmfin model file. Use one that save() wrote.")
    with files.checking(f"{path} cannot be loaded."):
        version = document["version"]
        if type(version) is not int or version < 1:
            raise DataError(f"Its version is {version!r}, not a whole number from 1.")
        if version > files.VERSION:
            raise DataError(f"Its version, {version}, is newer than this hmmfin's {files.VERSION}. Upgrade hmmfin.")
    with files.checking(f"{path} is damaged or inconsistent; fit and save the model again."):
        if (kind := document["kind"]) == "RegimeHMM":
            return files.model_from_dict(document["model"])
        if kind == "ScaledPool":
            from hmmfin.forecasting import ScaledPool

            return ScaledPool.from_dict(document["model"])
        raise DataError(f"Its kind is {kind!r}, not RegimeHMM or ScaledPool.")


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not a JSON number")
