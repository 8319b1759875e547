"""A fitted model's figures."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from hmmfin import calls
from hmmfin.errors import DataError
from hmmfin.model.inference import Inference
from hmmfin.prices import as_prices

if TYPE_CHECKING:
    from plotly.graph_objects import Figure


class Plots(Inference):
    """The part of `RegimeHMM` that draws."""

    selection_: pd.DataFrame
    history_: pd.DataFrame
    kgo_clusters_: int | None

    def plot(
        self, X: Any, prices: Any = None, *, sequence: Hashable = None, exog: Any = None, transition_exog: Any = None
    ) -> "Figure":
        """The data shaded by `labels`, above the filtered probabilities and those of hindsight.

        Parameters
        ----------
        X
            Its first column is drawn; if that is named `log_return`, as the growth of one unit.
        prices : DataFrame or Series, optional
            Prices to draw in its place.
        sequence : key or position, optional
            Which of several sequences to draw. By default the first.

        Examples
        --------
        >>> import hmmfin as hf
        >>> returns = hf.log_returns(hf.sample_prices("sp500")[-750:])
        >>> hf.RegimeHMM(2).fit(returns).plot(returns).layout.yaxis.type
        'log'
        """
        from hmmfin.figures import regime_chart

        rows, problem = self._fit.prepare(X, exog, transition_exog)
        keys: list[Any] = rows.keys or list(range(len(rows.sources)))
        if sequence is not None and sequence not in keys:
            raise DataError(f"X has no sequence {sequence!r}. Choose from {keys[:10]}.")
        number = 0 if sequence is None else keys.index(sequence)
        source = rows.sources[number]
        index = source.index if isinstance(source, pd.Series | pd.DataFrame) else None
        filtered, smoothed = (
            pd.DataFrame(rows.split(infer(self._fit.model))[number], index, self._fit.columns)
            for infer in (problem.filtered, problem.smoothed)
        )
        labels = pd.Series(filtered.columns[calls.confirmed(filtered.to_numpy())], index)
        scaling = self._fit.encoding.values
        values = pd.Series(rows.split(scaling.select(rows, "X"))[number][:, 0], index, name=scaling.names[0] or None)
        log = prices is not None or values.name == "log_return"
        if prices is not None:
            if not isinstance(index, pd.DatetimeIndex):
                raise DataError("To be drawn over prices, X needs dates: pass a Series or DataFrame.")
            values = as_prices(prices, check=False)["Close"].loc[index[0] : index[-1]]
        elif log:
            values = np.exp(values.cumsum()).rename("Growth of 1")
        elif self._fit.encoding.alphabet is not None:
            values = pd.Series(rows.split(problem.data.values[:, 0])[number], index, name="Symbol's number")
        views = {"Filtered: given the rows up to each": filtered, "Hindsight: given all rows": smoothed}
        return regime_chart(values, views, labels, log=log, title=str(keys[number]) if rows.keys else None)

    def plot_selection(self) -> "Figure":
        """Every criterion by state count, with the count chosen and KGO's cluster count.

        Examples
        --------
        >>> import hmmfin as hf
        >>> model = hf.RegimeHMM(max_states=3).fit(hf.log_returns(hf.sample_prices("sp500")[-750:]))
        >>> [trace.name for trace in model.plot_selection().data]
        ['OEHS', 'BIC', 'ICL', 'AIC']
        """
        from hmmfin.figures import selection_chart

        return selection_chart(self._searched("selection_"), self.kgo_clusters_)

    def plot_history(self, n_states: int | None = None) -> "Figure":
        """The search's best and median fitness by generation, for one state count: by default the chosen one.

        Examples
        --------
        >>> import hmmfin as hf
        >>> model = hf.RegimeHMM(2).fit(hf.log_returns(hf.sample_prices("sp500")[-750:]))
        >>> model.plot_history().data[0].name
        '2 states, best'
        """
        from hmmfin.figures import fitness_chart

        history = self._searched("history_")
        wanted = history[history["n_states"] == (n_states or self.n_states_)]
        if n_states and wanted.empty:
            raise ValueError(f"n_states must be a count that was searched: {history['n_states'].unique().tolist()}.")
        # In one run over all counts, the leader's count changes along the way.
        one_run = n_states is None and history["generation"].is_unique and len(wanted) < len(history)
        return fitness_chart({"All counts": history} if one_run else wanted)

    def _searched(self, name: str) -> pd.DataFrame:
        if self._fit and not len(getattr(self, name, ())):
            raise ValueError("This model was converted from hmmlearn's, so it has no search to show. Fit it first.")
        return getattr(self, name)
