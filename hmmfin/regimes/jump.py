"""The statistical jump model: clusters of rows that are made to last."""

from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_scalar
from sklearn.utils.validation import check_is_fitted

from hmmfin import calls, storage
from hmmfin.engine.recursions import MAX_STATES
from hmmfin.errors import DataError, warn
from hmmfin.model.docstrings import described
from hmmfin.model.explain.plots import closes_over
from hmmfin.model.inputs.encoding import Scaling
from hmmfin.model.inputs.habits import refuse_lengths, refusing_hmmlearn_keywords
from hmmfin.model.inputs.rows import LARGEST, Data, Rows
from hmmfin.model.inputs.settings import Seed, generator
from hmmfin.search.centres import JumpProblem, best_centres, validate_penalties

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

_FEWEST_TO_VALIDATE = 150  # rows
_takes_rows = described("""
    X : Series, DataFrame or array, or a list or dict of them
        Rows in time order. A NaN is at no distance from any centre.
    y : ignored
""")


class JumpModel(storage.Saveable, BaseEstimator):
    """The statistical jump model of Bemporad and others (2018) and Nystrup, Lindström and Madsen (2020).

    It minimises half the squared distance from each row to its state's centre, plus `penalty` for each switch of
    state. Columns are taken as given, so standardise those of different units. States are in rising order of the
    first column's centre.

    Parameters
    ----------
    n_states : int
        The number of centres.
    penalty : float or "auto"
        The price of a switch; 0 gives k-means. "auto" fits the first two thirds of the training rows, and takes the
        largest penalty whose real-time states foretell the last third within a standard error of the best.
    random_state : int, generator or None
        Seeds the genetic search for the centres.

    Attributes
    ----------
    centers_ : ndarray of shape (states, columns)
    objective_ : float
        What was minimised, on the training rows.
    penalty_ : float
        The penalty in use.
    selection_ : DataFrame or None
        After a fit with "auto", each candidate's held-out `error`, and the `std_error` of its excess over the least.
    regime_names_ : list of str
        From "low" to "high".

    Examples
    --------
    >>> import hmmfin as hf
    >>> model = hf.JumpModel(2, penalty=1).fit([0.0, 0, 2, 0, 0, 3, 3, 3, 3])
    >>> model.centers_.ravel(), model.decode([0.0, 2, 0, 3, 3])
    (array([0.4, 3. ]), array([0, 0, 0, 1, 1]))
    """

    def __init__(
        self,
        n_states: int = 2,
        penalty: float | Literal["auto"] = 50,
        *,
        random_state: Seed = 0,
    ) -> None:
        self.n_states = n_states
        self.penalty = penalty
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @_takes_rows
    @refusing_hmmlearn_keywords
    def fit(self, X: Data, y: object = None) -> Self:
        """Find the centres.

        Returns
        -------
        self
        """
        self._check_settings()
        rows, rng = Rows.read(X), generator(self.random_state)
        refuse_lengths(y, rows)
        values = rows.values
        if (n_rows := int((~np.isnan(values)).sum(axis=0).min())) < self.n_states:
            raise DataError(f"A column of X has {n_rows} sample(s), too few for {self.n_states} states.")
        penalty, selection = self._penalty(rows, rng)
        problem = JumpProblem(values, rows.bounds, penalty, np.nanmean(values, axis=0))
        centres = best_centres(problem, self.n_states, rng)
        centres = centres[np.argsort(centres[:, 0], kind="stable")]
        path, objective = problem.decode(centres)
        counts = np.bincount(path, minlength=self.n_states)
        if not counts.all():
            warn(
                f"Only {np.count_nonzero(counts)} of {self.n_states} states are worth a penalty of {penalty:g}, so the "
                "others are dropped. Lower the penalty, or standardise the columns."
            )
        entered = np.diff(path, prepend=-1) != 0
        entered[rows.bounds[:-1]] = True
        self._columns = Scaling.identity(tuple(rows.names), rows.columns is not None)
        self._bars = storage.SeriesMemory.of(rows.indices[0])
        self._usage = np.column_stack([counts, np.bincount(path[entered], minlength=self.n_states)])[counts > 0]
        self.centers_, self.objective_, self.penalty_ = centres[counts > 0], float(objective), penalty
        self.selection_ = selection
        return self

    def _check_settings(self) -> None:
        check_scalar(self.n_states, "n_states", Integral, min_val=1, max_val=MAX_STATES)
        if self.penalty != "auto" and not (isinstance(self.penalty, Real) and 0 <= float(self.penalty) < LARGEST):
            raise ValueError(f"penalty must be 'auto' or a number from 0, not {self.penalty!r}.")

    def _penalty(self, rows: Rows, rng: np.random.Generator) -> tuple[float, pd.DataFrame | None]:
        if self.penalty != "auto":
            return float(self.penalty), None
        if len(rows.values) < _FEWEST_TO_VALIDATE:
            raise DataError(f"Choosing a penalty needs {_FEWEST_TO_VALIDATE} rows; X has {len(rows.values)}. Give one.")
        penalties, errors, std_errors = validate_penalties(rows.values, rows.bounds, self.n_states, rng)
        table = pd.DataFrame({"error": errors, "std_error": std_errors}, pd.Index(penalties, name="penalty"))
        return float(penalties[errors <= errors.min() + std_errors].max()), table

    @property
    def n_features_in_(self) -> int:
        """The number of columns of `X`."""
        return self.centers_.shape[1]

    @property
    def regime_names_(self) -> list[str]:
        """The states' names, in rising order of the first column's centre."""
        return list(calls.names(len(self.centers_), by="mean"))

    def _prepare(self, X: Data) -> tuple[Rows, JumpProblem]:
        check_is_fitted(self)
        rows = Rows.read(X)
        self._bars.check(rows.indices[0])
        values = self._columns.select(rows, "X")
        return rows, JumpProblem(values, rows.bounds, self.penalty_, self.centers_.mean(axis=0))

    @_takes_rows
    def predict(self, X: Data) -> pd.Series | np.ndarray:
        """Each row's state in real time: the last of the best path through the rows up to it.

        Returns
        -------
        Series or array of int, or a list or dict of them
        """
        rows, problem = self._prepare(X)
        return rows.wrap(problem.online(self.centers_), name="state")

    @_takes_rows
    def decode(self, X: Data) -> pd.Series | np.ndarray:
        """The best path of states in hindsight. Never trade on it.

        Returns
        -------
        Series or array of int, or a list or dict of them
        """
        rows, problem = self._prepare(X)
        return rows.wrap(problem.decode(self.centers_)[0], name="state")

    @_takes_rows
    @refusing_hmmlearn_keywords
    def score(self, X: Data, y: object = None) -> float:
        """Minus the objective of the best path, so that higher is better.

        Returns
        -------
        float
        """
        rows, problem = self._prepare(X)
        refuse_lengths(y, rows)
        return -float(problem.decode(self.centers_)[1])

    @_takes_rows
    def labels(self, X: Data) -> pd.Series | np.ndarray:
        """The states of `predict`, by name.

        Returns
        -------
        Series or array of str, or a list or dict of them
        """
        rows, problem = self._prepare(X)
        return rows.wrap(np.array(self.regime_names_, dtype=object)[problem.online(self.centers_)], name="regime")

    @_takes_rows
    def predict_proba(self, X: Data) -> pd.DataFrame | np.ndarray:
        """1 for the state of `predict` and 0 for the others, since the model has no probabilities.

        Returns
        -------
        DataFrame or array of shape (rows, states), or a list or dict of them
        """
        rows, problem = self._prepare(X)
        shares = np.eye(len(self.centers_))[problem.online(self.centers_)]
        return rows.wrap(shares, pd.Index(self.regime_names_, name="regime"))

    def episodes(self, X: Data, returns: pd.Series | None = None) -> pd.DataFrame:
        """The unbroken runs of `labels`.

        Parameters
        ----------
        X : Series, DataFrame or array
        returns : Series, optional
            Log returns on the dates of `X`.

        Returns
        -------
        DataFrame
            `regime`, `start`, `end` and `length`; with `returns`, each run's simple `return` and `drawdown` too.
        """
        labels = pd.Series(self.labels(_one_sequence(X)))
        moves = None if returns is None else Rows.read(X).companion(returns, "returns").values[:, 0]
        return calls.episodes(labels, moves)

    def summary(self) -> pd.DataFrame:
        """The states of the training rows, in hindsight.

        Returns
        -------
        DataFrame
            A row for each regime: its centre in each column, its mean `duration` in rows, and its `share` of them.
        """
        check_is_fitted(self)
        held, entered = self._usage.T
        table = pd.DataFrame(self.centers_, pd.Index(self.regime_names_, name="regime"), list(self._columns.names))
        table = table.rename(columns={"duration": "duration_centre", "share": "share_centre"})
        return table.assign(duration=held / entered, share=held / held.sum())

    def plot(self, X: Data, prices: pd.DataFrame | pd.Series | None = None) -> "Figure":
        """The first column shaded by `labels`, above the states of real time and of hindsight.

        Parameters
        ----------
        X : Series, DataFrame or array
        prices : DataFrame or Series, optional
            Prices to draw in place of the first column.

        Returns
        -------
        plotly Figure
        """
        from hmmfin.figures import regime_chart

        rows, problem = self._prepare(_one_sequence(X))
        line = pd.Series(rows.wrap(problem.values[:, 0]), name=self._columns.names[0] or None)
        paths = {"Real time": problem.online(self.centers_), "Hindsight": problem.decode(self.centers_)[0]}
        one_hot = np.eye(len(self.centers_))
        views = {name: pd.DataFrame(one_hot[path], line.index, self.regime_names_) for name, path in paths.items()}
        if prices is not None:
            line = closes_over(line.index, prices)
        return regime_chart(line, views, log=prices is not None)

    def to_dict(self) -> dict[str, Any]:
        check_is_fitted(self)
        settings = {
            "n_states": int(self.n_states),
            "penalty": "auto" if self.penalty == "auto" else float(self.penalty),
            "random_state": int(self.random_state) if isinstance(self.random_state, Integral) else None,
        }
        return {
            "settings": settings,
            "columns": self._columns.to_dict(),
            "centers": self.centers_.tolist(),
            "penalty": self.penalty_,
            "objective": self.objective_,
            "usage": self._usage.tolist(),
            "series": self._bars.to_dict(),
        }

    @classmethod
    def from_dict(cls, payload: dict[str, Any]) -> Self:
        with storage.checking():
            model = cls(**payload["settings"])
            model._check_settings()
            model._columns = Scaling.from_dict(payload["columns"])
            model._bars = storage.SeriesMemory.from_dict(payload["series"])
            shape = None, len(model._columns.names)
            model.centers_ = storage.numbers(payload["centers"], "centers", shape, -LARGEST, LARGEST)
            storage.require(len(model.centers_) <= model.n_states, "There are more centers than states")
            model._usage = storage.numbers(payload["usage"], "usage", (len(model.centers_), 2), low=1)
            model.penalty_ = float(storage.numbers(payload["penalty"], "penalty", (), 0, LARGEST))
            model.objective_ = float(storage.numbers(payload["objective"], "objective", ()))
        model.selection_ = None
        return model


def _one_sequence(X: Data) -> Data:
    if Rows.read(X).several:
        raise DataError("X holds several sequences. Pass one of them.")
    return X
