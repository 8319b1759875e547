"""Filtering one observation at a time."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hmmfin import calls
from hmmfin.engine import Problem, Sequences
from hmmfin.errors import DataError
from hmmfin.model.fitted import Fitted
from hmmfin.model.forecasts import Target, forecast_from
from hmmfin.model.inputs.rows import MAX_ROWS, Data, Rows, moment
from hmmfin.model.inputs.settings import ModelSettings
from hmmfin.model.persistence import last_values
from hmmfin.model.saving.saved_model import SavedModel
from hmmfin.model.standpoint import Standpoint, complete_rows
from hmmfin.predictive import DiscreteForecast, Forecast, check_horizon
from hmmfin.spelling import spell_date
from hmmfin.storage import Saveable, checking, fields, numbers, require

Row: TypeAlias = Hashable | ArrayLike | Mapping[Hashable, float] | pd.Series | pd.DataFrame


@dataclass(frozen=True, eq=False)
class Update:
    """The answer after an observation. It unpacks as `probabilities, forecast`.

    Attributes
    ----------
    probabilities, regime, since, changed
        As `Live` has them.
    forecast : Forecast, DiscreteForecast or None
        Of the next observation; None if the model needs that bar's inputs and was not given them.
    """

    probabilities: pd.Series
    forecast: Any
    regime: str
    since: Hashable
    changed: bool

    def __iter__(self) -> Iterator[Any]:
        return iter((self.probabilities, self.forecast))

    def __getitem__(self, number: int) -> Any:
        return tuple(self)[number]


@dataclass(eq=False, repr=False)
class Live(Saveable):
    """A model's filter at the end of a history. `RegimeHMM.live` makes it, and `load_model` resumes a saved one.

    It keeps the state probabilities and as many rows as the model has lags, so an update's cost is constant. A later
    refit of the model does not change it.

    Attributes
    ----------
    date
        The label of the latest row, if it had one.
    regime : str
        The confirmed label, as the last of `RegimeHMM.labels` gives it.
    since
        The label of the row at which that call began, or the row's number if it had none.
    changed : bool
        Whether the call changed at the latest row.
    """

    _settings: ModelSettings
    _fitted: Fitted
    _confirm: float
    _weights: np.ndarray  # log probabilities, by unfolded state
    _recent: np.ndarray  # the rows that the next one's lags reach; without lags, the last values
    _n_rows: int
    date: Hashable
    regime: str
    since: Hashable
    changed: bool

    @classmethod
    def after(
        cls, settings: ModelSettings, fitted: Fitted, X: Data, confirm: float, exog: Data | None, drivers: Data | None
    ) -> Self:
        """At the end of the history `X`."""
        rows, problem = fitted.prepare(X, exog, drivers)
        if rows.several:
            raise DataError(f"A live filter follows one sequence, but X holds {len(rows.sources)}. Make one for each.")
        labels = fitted.labels(rows, problem, confirm)
        began = int(np.flatnonzero(labels[1:] != labels[:-1]).max(initial=-1)) + 1
        date, since = (None, began) if rows.index is None else (rows.index[-1], rows.index[began])
        recent = _extended(fitted, _no_rows(fitted), fitted.encoding.values.select(rows, "X"))
        call = labels[-1], since, 0 < began == len(labels) - 1
        return cls(settings, fitted, confirm, problem.carried(fitted.model), recent, len(labels), date, *call)

    @property
    def probabilities(self) -> pd.Series:
        """Each regime's probability at the latest row, as the last row of `predict_proba` gives it."""
        return pd.Series(self._by_regime(), self._fitted.columns.view(), name=self.date)

    def update(
        self, x: Row, *, exog: Row | None = None, transition_exog: Row | None = None, date: Hashable = None
    ) -> Update:
        """Take the next observation. One that is refused changes nothing.

        Parameters
        ----------
        x : number, symbol, or one row as an array, dict, Series or DataFrame
            NaN is a missing observation.
        exog, transition_exog : optional
            This row's inputs. With a second row, the next bar's, the result has a forecast.
        date : optional
            The row's label; a pandas row brings its own. Dates must ascend, so that no bar counts twice, and a gap
            since the last gets a `DataWarning`.

        Returns
        -------
        Update
            The probabilities, the confirmed regime, and the next observation's forecast.
        """
        given = {"exog": exog, "transition_exog": transition_exog}
        inputs = {name: self._table(one, name) for name, one in given.items() if one is not None}
        row = self._table(x, "values")
        if len(row) != 1:
            raise DataError(f"update takes one observation, but got {len(row)}. Call it for each in turn.")
        self._fitted.encoding.check_returns(row, dated=self._fitted.series.bar is not None)
        if date is None and isinstance(x, pd.Series | pd.DataFrame):
            date = self._frame(x, "values").index[0]
        date = self._next_date(date)

        window = np.vstack([self._recent, row])
        self._weights = self._advanced(window, {name: one[[0] * len(window)] for name, one in inputs.items()})
        self._recent = _extended(self._fitted, self._recent, row)
        standing = self._fitted.names.index(self.regime)
        state = int(calls.confirmed(self._by_regime()[None], self._confirm, standing)[0])
        self.date, self.regime, self.changed = date, self._fitted.names[state], state != standing
        if self.changed:
            self.since = self._n_rows if date is None else date
        self._n_rows += 1

        ahead = {name: one[1:] for name, one in inputs.items()}
        known = all(len(one) and not np.isnan(one[0]).any() for one in ahead.values())
        forecast = self.forecast(1, **ahead) if known else None  # type: ignore[arg-type]
        return Update(self.probabilities, forecast, self.regime, self.since, self.changed)

    def forecast(
        self,
        horizon: int = 1,
        *,
        exog: Row | None = None,
        transition_exog: Row | None = None,
        target: Target = None,
        start: str | None = None,
    ) -> Forecast | DiscreteForecast:
        """What `RegimeHMM.forecast` gives on the whole history.

        Parameters
        ----------
        horizon, target, start
            As there.
        exog, transition_exog : optional
            The inputs of the bars ahead alone.

        Returns
        -------
        Forecast or DiscreteForecast
        """
        check_horizon(horizon)
        standpoint = self._standpoint(horizon, exog, transition_exog).typical_of(start)
        return forecast_from(standpoint, horizon, target, "the latest row" if self.date is None else self.date)

    def to_dict(self) -> dict[str, Any]:
        return {
            "model": SavedModel(self._settings, self._fitted).to_dict(),
            "confirm": float(self._confirm),
            "log_probabilities": self._weights.tolist(),
            "recent": fields.write_gappy(self._recent),
            "n_rows": self._n_rows,
            "date": fields.write_label(self.date),
            "regime": self.regime,
            "since": fields.write_label(self.since),
            "changed": self.changed,
        }

    @classmethod
    def from_dict(cls, payload: dict[str, Any]) -> Self:
        with checking():
            settings, fitted, *_ = SavedModel.from_dict(payload["model"])
            confirm = float(numbers(payload["confirm"], "confirm", (), 0, 1))
            weights = numbers(payload["log_probabilities"], "log_probabilities", (len(fitted.unfolded.names),))
            require(abs(np.logaddexp.reduce(weights)) < 1e-6, "The probabilities must sum to 1")
            recent = fields.read_gappy(payload["recent"], "recent", _no_rows(fitted).shape)
            n_rows = int(numbers(payload["n_rows"], "n_rows", (), 1, 1000 * MAX_ROWS))
            require(payload["regime"] in fitted.names, "regime must be one of the model's")
            date, since = fields.read_label(payload["date"]), fields.read_label(payload["since"])
            call = payload["regime"], since, bool(payload["changed"])
            return cls(settings, fitted, confirm, weights, recent, n_rows, date, *call)

    def __repr__(self) -> str:
        chances = ", ".join(f"{name} {chance:.1%}" for name, chance in self.probabilities.items())
        return f"Live({self.regime} since {spell_date(self.since)}; {chances})"

    def _by_regime(self) -> np.ndarray:
        return np.exp(self._weights).reshape(len(self._fitted.names), -1).sum(1)

    def _advanced(self, window: np.ndarray, inputs: dict[str, np.ndarray]) -> np.ndarray:
        """The weights after the window's last row: the forward pass on it, after a missing row that holds the old."""
        fitted = self._fitted
        data = fitted.encoding.encode(fitted.encoding.read(window), **inputs)
        regressors, drivers = (part if part is None else part[-2:] for part in (data.regressors, data.inputs))
        data.values[-2] = np.nan
        step = Sequences(data.values[-2:], np.array([0, 2]), regressors, drivers)
        return Problem(fitted.family, step, fitted.memo).carried(fitted.model, self._weights)

    def _next_date(self, date: Any) -> Hashable:
        """The new row's label, once it is known to follow the last. After a Timestamp it becomes one."""
        stamped = isinstance(self.date, pd.Timestamp) and date is not None
        last, now = moment(self.date), pd.Timestamp(date) if stamped else moment(date)
        if last is None or now is None:
            return date
        now = now if now.tz and last.tz else now.tz_localize(None).tz_localize(last.tz)
        if now <= last:
            taken = spell_date(last)
            raise DataError(f"The observation is dated {spell_date(now)}, but the filter has already taken {taken}.")
        self._fitted.series.check_step(last, now)
        return now if stamped else date

    def _standpoint(self, horizon: int, exog: Row | None, transition_exog: Row | None) -> Standpoint:
        def ahead(given: Row | None, name: str, needed: int) -> np.ndarray:
            if given is None and getattr(self._fitted.encoding, name) is None:
                return np.empty((needed, 0))
            return complete_rows(np.empty((0, 1)) if given is None else self._table(given, name), name, needed)

        inputs = ahead(exog, "exog", horizon), ahead(transition_exog, "transition_exog", 1)
        return Standpoint(self._fitted, np.exp(self._weights)[None], self._recent, *inputs)

    def _frame(self, given: pd.Series | pd.DataFrame, name: str) -> pd.DataFrame:
        """A Series is a row, unless it runs down a lone column."""
        names = list(getattr(self._fitted.encoding, name).names)
        if isinstance(given, pd.DataFrame):
            return given
        if len(names) > 1 or list(given.index) == names:
            return pd.DataFrame([given.to_numpy()], [given.name], given.index)
        return given.to_frame(names[0])

    def _table(self, given: Any, name: str) -> np.ndarray:
        """(rows, columns), in the order of training."""
        scaling, label = getattr(self._fitted.encoding, name), "x" if name == "values" else name
        if scaling is None:
            raise DataError(f"The model was fitted without {name}: leave it out.")
        symbols = name == "values" and self._fitted.encoding.alphabet is not None
        if isinstance(given, Mapping | pd.Series | pd.DataFrame):
            given = self._frame(pd.Series(given) if isinstance(given, Mapping) else given, name)
        elif (given := np.asarray(given)).ndim < 2:
            given = given.reshape((-1, 1) if len(scaling.names) == 1 else (1, -1))
        return scaling.select(Rows.read(given, label, symbols), label)


def _no_rows(fitted: Fitted) -> np.ndarray:
    return np.full((max(fitted.encoding.ar_order, 1), len(fitted.encoding.values.names)), np.nan)


def _extended(fitted: Fitted, recent: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """What a forecast needs of the recent rows and those that follow them. Of symbols and counts, nothing."""
    if fitted.family.support != "real":
        return recent
    rows = np.vstack([recent, rows])
    return rows[-len(recent) :].copy() if fitted.encoding.ar_order else last_values(rows)
