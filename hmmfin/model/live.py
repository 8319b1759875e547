"""Filtering one observation at a time."""

import copy
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hmmfin.engine import Problem
from hmmfin.engine.population import logarithm
from hmmfin.engine.problem import needs_logs
from hmmfin.engine.transitions import matrices
from hmmfin.errors import DataError
from hmmfin.model.forecasts import forecast, outlook
from hmmfin.model.inputs.encoding import read_inputs
from hmmfin.model.inputs.rows import Rows
from hmmfin.predictive import Forecast, Outlook

_INPUTS = ("exog", "transition_exog")


class Update(NamedTuple):
    """The regime probabilities after an observation, and the next one's forecast (None if it lacks its inputs)."""

    probabilities: pd.Series
    forecast: Any


class Live:
    """A model's filter at the end of a history. `RegimeHMM.live` makes it.

    It keeps the state probabilities and as many rows as the model has lags, so an update's cost is constant. A later
    refit of the model does not change it.

    Attributes
    ----------
    date
        The label of the latest row, if it had one.
    """

    def __init__(self, model: Any, X: Any, exog: Any = None, transition_exog: Any = None) -> None:
        self._model, self._fit = copy.copy(model), model._fit
        vars(self._model).update(_training=None, _dates=None, _gathered=(None, None))
        rows, problem = self._fit.prepare(X, exog, transition_exog)
        if rows.several:
            raise DataError(f"A live filter follows one sequence, but X holds {len(rows.sources)}. Make one for each.")
        self.date = X.index[-1] if isinstance(X, pd.Series | pd.DataFrame) else None
        self._weights = logarithm(problem.filtered(self._fit.model)[-1])
        if needs_logs(self._fit.model):  # a state that has underflowed may still be the only way to explain a later row
            self._weights = self._advance(logarithm(self._fit.model.start[0]), problem, 0)
        recent = {"values": self._fit.encoding.values.select(rows, "X")}
        for name, given in zip(_INPUTS, (exog, transition_exog)):
            if given is not None:
                recent[name] = getattr(self._fit.encoding, name).select(read_inputs(rows, given, name), name)
        self._keep(recent)

    @property
    def probabilities(self) -> pd.Series:
        """Each regime's probability at the latest row, as the last row of `predict_proba` gives it."""
        return pd.Series(np.exp(self._weights), self._fit.columns.view(), name=self.date)

    def update(self, x: Any, *, exog: Any = None, transition_exog: Any = None, date: Any = None) -> Update:
        """Take the next observation. One that is refused changes nothing.

        Parameters
        ----------
        x : number, symbol, or one row as an array, dict, Series or DataFrame
            NaN is a missing observation.
        exog, transition_exog : optional
            This row's inputs. With a second row, the next bar's, the result has a forecast.
        date : optional
            The row's label; a pandas row brings its own. Dates must ascend, so that no bar counts twice.
        """
        new = {name: self._table(one, name) for name, one in zip(_INPUTS, (exog, transition_exog)) if one is not None}
        new["values"] = self._table(x, "values")
        if len(new["values"]) != 1:
            raise DataError(f"update takes one observation, but got {len(new['values'])}. Call it for each in turn.")
        if date is None and isinstance(x, pd.Series | pd.DataFrame):
            date = self._frame(x, "values").index[0]
        if isinstance(self.date, pd.Timestamp) and date is not None:
            date = pd.Timestamp(date)
            date = date if date.tz and self.date.tz else date.tz_localize(None).tz_localize(self.date.tz)
            if date <= self.date:
                raise DataError(f"The observation is dated {date}, but the filter has already taken {self.date}.")

        window = {name: np.vstack([self._recent[name], one[:1]]) for name, one in new.items()}
        problem = self._fit.prepare(window["values"], *map(window.get, _INPUTS))[1]
        self._weights, self.date = self._advance(self._weights, problem, len(window["values"]) - 1), date
        self._keep(window)
        ahead = {name: new[name][1:] for name in _INPUTS if name in new}
        known = all(len(one) and not np.isnan(one[0]).any() for one in ahead.values())
        return Update(self.probabilities, self.forecast(1, **ahead) if known else None)

    def forecast(self, horizon: int = 1, *, exog: Any = None, transition_exog: Any = None, target: Any = None) -> Any:
        """What `RegimeHMM.forecast` gives on the whole history. The inputs are those of the bars ahead alone."""
        inputs = [self._recent.get(name) for name in _INPUTS]
        for number, (name, given) in enumerate(zip(_INPUTS, (exog, transition_exog))):
            if given is not None:
                ahead = self._table(given, name)
                inputs[number] = np.vstack([self._recent[name], ahead])
        filtered = np.exp(self._weights)[None]
        result = forecast(self._model, self._recent["values"], horizon, inputs[0], inputs[1], target, filtered=filtered)
        if isinstance(result, Forecast):
            result.origin = "the latest row" if self.date is None else self.date
        return result

    def outlook(self) -> Outlook:
        """The view ahead of a model without inputs, in the form that forecasters pool."""
        return outlook(self._model, self._recent["values"], 1, filtered=np.exp(self._weights)[None])

    def __repr__(self) -> str:
        return f"Live({', '.join(f'{name} {chance:.1%}' for name, chance in self.probabilities.items())})"

    def _advance(self, weights: np.ndarray, problem: Problem, first: int) -> np.ndarray:
        """Log probabilities, carried through the rows from `first` on."""
        model, inputs = self._fit.model, problem.data.inputs
        moves, densities = (
            logarithm(model.trans if inputs is None else matrices(model, inputs)),
            problem.log_densities(model),
        )
        for t in range(first, len(densities)):
            if t:
                weights = np.logaddexp.reduce(weights[:, None] + moves[0 if inputs is None else t])
            weights = weights + densities[t]
            weights -= weights.max()
            weights -= np.logaddexp.reduce(weights)
        return weights

    def _keep(self, tables: dict[str, np.ndarray]) -> None:
        self._recent = {name: one[-max(self._fit.encoding.ar_order, 1) :].copy() for name, one in tables.items()}

    def _frame(self, given: pd.Series | pd.DataFrame, name: str) -> pd.DataFrame:
        """A Series is a row, unless it runs down a lone column."""
        names = list(getattr(self._fit.encoding, name).names)
        if isinstance(given, pd.DataFrame):
            return given
        if len(names) > 1 or list(given.index) == names:
            return pd.DataFrame([given.to_numpy()], [given.name], given.index)
        return given.to_frame(names[0])

    def _table(self, given: Any, name: str) -> np.ndarray:
        """(rows, columns), in the order of training."""
        scaling, label = getattr(self._fit.encoding, name), "x" if name == "values" else name
        if scaling is None:
            raise DataError(f"The model was fitted without {name}: leave it out.")
        symbols = name == "values" and self._fit.encoding.alphabet is not None
        if isinstance(given, Mapping | pd.Series | pd.DataFrame):
            given = self._frame(pd.Series(given) if isinstance(given, Mapping) else given, name)
        elif (given := np.asarray(given)).ndim < 2:
            given = given.reshape((-1, 1) if len(scaling.names) == 1 else (1, -1))
        return scaling.select(Rows.read(given, label, symbols), label)
