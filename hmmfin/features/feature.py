"""What every feature of one history shares: its prices are checked once, and described in the same words."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Concatenate, ParamSpec, Protocol, TypeVar

import pandas as pd

from hmmfin.prices import Prices, as_prices

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result", covariant=True)

_PARAMETERS = {
    "prices": "prices : DataFrame or Series\n    One history, as for `hmmfin.prices.as_prices`.",
    "window": "window : int\n    The number of bars, the current one included.",
    "n_symbols": "n_symbols : int\n    The number of quantiles.",
}


class Feature(Protocol[Arguments, Result]):
    def __call__(self, prices: Prices, *settings: Arguments.args, **named: Arguments.kwargs) -> Result: ...


def feature(compute: Callable[Concatenate[pd.DataFrame, Arguments], Result]) -> Feature[Arguments, Result]:
    """Open a function of checked prices to prices in any form. `inspect.unwrap` gives it back."""

    @wraps(compute)
    def checked(prices: Prices, *settings: Arguments.args, **named: Arguments.kwargs) -> Result:
        return compute(as_prices(prices), *settings, **named)

    signature = inspect.signature(compute)
    parameters = "\n".join(_PARAMETERS[name] for name in signature.parameters)
    result = (
        f"{signature.return_annotation.__name__}\n    On the index of `log_returns`, NaN until a window has filled."
    )
    sections = f"Parameters\n----------\n{parameters}\n\nReturns\n-------\n{result}\n\nExamples"
    checked.__doc__ = (inspect.getdoc(compute) or "").replace("Examples", sections)
    return checked
