"""How a fit's search went."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

# How often each column holds the log-likelihood.
_LIKELIHOODS = {"log_likelihood": 1, "oehs": -1, "bic": -2, "icl": -2, "aic": -2, "best": 1, "median": 1}


@dataclass(frozen=True, eq=False)
class SearchRecord:
    """Plain values, which become tables when first read: most fits in a backtest are never looked at."""

    converged: bool
    n_passes: int
    kgo_clusters: int | None
    gains: dict[str, float]
    sequence_keys: list[Hashable] | None
    sequence_shares: np.ndarray
    selection_rows: list[dict[str, Any]]
    history_rows: list[dict[str, Any]]
    offset: float = 0.0  # what turns the rows' log-likelihoods into the data's units

    @cached_property
    def selection(self) -> pd.DataFrame:
        return self._table(self.selection_rows).set_index("n_states")

    @cached_property
    def history(self) -> pd.DataFrame:
        return self._table(self.history_rows)

    @property
    def effective_sequences(self) -> float:
        """How many equally weighted sequences the shares are worth."""
        return float(1 / (self.sequence_shares**2).sum())

    def _table(self, rows: list[dict[str, Any]]) -> pd.DataFrame:
        table = pd.DataFrame(rows)
        return table.assign(**{k: table[k] + times * self.offset for k, times in _LIKELIHOODS.items() if k in table})
