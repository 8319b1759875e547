"""Arguments in hmmlearn's spelling, each refused with hmmfin's."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

import numpy as np

from hmmfin.errors import DataError
from hmmfin.model.inputs.rows import Rows

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_AS_A_LIST = "Pass several sequences as a list: np.split(X, np.cumsum(lengths)[:-1])."
_ADVICE = {
    "lengths": _AS_A_LIST,
    "covariance_type": "Write covariance=.",
    "n_iter": "Write max_iter=.",
    "n_mix": "Write emission='mixture' and n_components=.",
    "n_features": "Write n_symbols=.",
}


def refusing_hmmlearn_keywords(method: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """The method with the same signature, whose `TypeError` for such a keyword says what to write."""

    @wraps(method)
    def checked(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        if foreign := [f"{name}= is hmmlearn's. {_ADVICE[name]}" for name in keywords if name in _ADVICE]:
            raise TypeError(" ".join(foreign))
        return method(*arguments, **keywords)

    return checked


def refuse_lengths(y: object, rows: Rows) -> None:
    """scikit-learn passes a target, which is ignored. In the same place, hmmlearn takes the sequences' lengths."""
    if y is not None and not rows.several and np.asarray(y).shape[:1] != (len(rows.values),):
        advice = f"{_AS_A_LIST} Pass regressors by name, as exog=."
        raise DataError(f"The second argument is not hmmlearn's lengths. {advice}")
