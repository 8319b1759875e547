"""A fitted model's figures."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from hmmfin.engine import Problem
from hmmfin.errors import DataError
from hmmfin.model.fitted import Fitted
from hmmfin.model.inputs.rows import Rows
from hmmfin.prices import Prices, as_prices

if TYPE_CHECKING:
    from plotly.graph_objects import Figure


def regimes(fitted: Fitted, rows: Rows, problem: Problem, prices: Prices | None, sequence: Hashable) -> "Figure":
    from hmmfin.figures import regime_chart

    keys: list[Any] = rows.keys or list(range(len(rows.sources)))
    if sequence is not None and sequence not in keys:
        raise DataError(f"X has no sequence {sequence!r}. Choose from {keys[:10]}.")
    number = 0 if sequence is None else keys.index(sequence)
    index = rows.indices[number]
    filtered, smoothed = (
        pd.DataFrame(rows.split(infer(fitted.model))[number], index, fitted.columns)
        for infer in (problem.filtered, problem.smoothed)
    )
    labels = pd.Series(rows.split(fitted.labels(rows, problem))[number], index)
    scaling = fitted.encoding.values
    values = pd.Series(rows.split(scaling.select(rows, "X"))[number][:, 0], index, name=scaling.names[0] or None)
    log = prices is not None or (values.name == "log_return" and fitted.encoding.holds[0] == "returns")
    if prices is not None:
        values = closes_over(index, prices)
    elif log:
        values = np.exp(values.cumsum()).rename("Growth of 1")
    elif fitted.encoding.alphabet is not None:
        values = pd.Series(rows.split(problem.data.values[:, 0])[number], index, name="Symbol's number")
    views = {"Filtered: given the rows up to each": filtered, "Hindsight: given all rows": smoothed}
    return regime_chart(values, views, labels, log=log, title=str(keys[number]) if rows.keys else None)


def closes_over(index: pd.Index | None, prices: Prices) -> pd.Series:
    """The closes to draw in the place of rows with these labels."""
    if not isinstance(index, pd.DatetimeIndex):
        raise DataError("To be drawn over prices, X needs dates: pass a Series or DataFrame.")
    return as_prices(prices, check=False)["Close"].loc[index[0] : index[-1]]


def fitness(history: pd.DataFrame, n_states: int | None, chosen: int) -> "Figure":
    from hmmfin.figures import fitness_chart

    wanted = history[history["n_states"] == (n_states or chosen)]
    if n_states and wanted.empty:
        raise ValueError(f"n_states must be a count that was searched: {history['n_states'].unique().tolist()}.")
    # In one run over all counts, the leader's count changes along the way.
    one_run = n_states is None and history["generation"].is_unique and len(wanted) < len(history)
    return fitness_chart({"All counts": history} if one_run else wanted)
