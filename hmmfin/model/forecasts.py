"""A fitted model's forecasts: of returns, of a level, or of symbols and counts."""

from collections.abc import Hashable, Mapping
from html import escape
from typing import TYPE_CHECKING, Any, TypeAlias, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hmmfin.engine.families import Discrete
from hmmfin.errors import DataError
from hmmfin.model.fitted import Fitted
from hmmfin.model.inputs.rows import Data, OneSeries
from hmmfin.model.standpoint import Standpoint
from hmmfin.predictive import DiscreteForecast, Forecast, Outlook, check_horizon
from hmmfin.predictive.forecast import count_paths
from hmmfin.predictive.outlook import steps_ahead

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

Target: TypeAlias = Hashable | Mapping[Hashable, float] | pd.Series | ArrayLike | None
_RECENT_ROWS = 120  # that a level's chart may show


def forecast(
    fitted: Fitted,
    X: Data,
    horizon: int,
    exog: Data | None,
    transition_exog: Data | None,
    target: Target,
    start: str | None,
) -> Any:
    """From the end of each sequence in `X`, in its container."""
    check_horizon(horizon)
    rows, forecasts = fitted.encoding.read(X), []
    inputs = rows.paired(exog, "exog"), rows.paired(transition_exog, "transition_exog")
    for sequence, index, *own in zip(rows.sources, rows.indices, *inputs):
        standpoint = Standpoint.at_end(fitted, sequence, 1, horizon, *own).typical_of(start)
        origin = f"row {len(sequence) - 1}" if index is None else index[-1]
        forecasts.append(forecast_from(standpoint, horizon, target, origin, None if start else index))
    return rows.gather(forecasts)


def forecast_from(
    standpoint: Standpoint, horizon: int, target: Target, origin: Hashable, index: pd.Index | None = None
) -> Forecast | DiscreteForecast:
    """Of the kind that suits what the target holds. `index` labels the standpoint's values."""
    fitted = standpoint.fitted
    weights = _weights(fitted, target)
    if fitted.family.support != "real":
        regimes = standpoint.regime_probabilities(horizon)
        values, chances = cast(Discrete, fitted.family).outcomes(fitted.model, weights != 0)
        labels = pd.Index(fitted.encoding.alphabet or values)
        return DiscreteForecast(regimes, pd.DataFrame(regimes.to_numpy() @ chances, regimes.index, labels))
    if not fitted.encoding.of_returns[weights != 0].all():
        recent = standpoint.values[-_RECENT_ROWS:, weights != 0] @ weights[weights != 0]
        history = pd.Series(recent, None if index is None else index[-_RECENT_ROWS:]).dropna()
        return LevelForecast(standpoint.for_levels(), weights, horizon, origin, history if len(history) else None)
    if fitted.encoding.holds[np.flatnonzero(weights)[0]] == "percent":
        return PercentForecast(standpoint, weights, horizon, origin)
    if len(weights) > 1:
        return TargetForecast(standpoint, weights, horizon, origin)
    return Forecast(standpoint.outlook(weights), horizon, origin)


def outlook(
    fitted: Fitted,
    X: OneSeries,
    n_dates: int,
    horizon: int = 1,
    transition_exog: Data | None = None,
    target: Target = None,
) -> Outlook:
    """The view from each of the last `n_dates` rows of one sequence of returns."""
    return Standpoint.at_end(fitted, X, n_dates, horizon, None, transition_exog).outlook(_weights(fitted, target))


class TargetForecast(Forecast):
    """A `Forecast` of one of a model's columns, or of their weighted sum, whose paths are part of a joint draw."""

    _of_levels = False

    def __init__(
        self, standpoint: Standpoint, weights: np.ndarray, horizon: int, origin: Hashable, past: pd.Series | None = None
    ) -> None:
        super().__init__(standpoint.outlook(weights, self._of_levels), horizon, origin)
        self._standpoint, self._target, self._past = standpoint, weights, past

    def paths(self, n: int = 1000, random_state: int = 0) -> pd.DataFrame:
        """Simulate the bars ahead. For one `n` and seed, different targets' paths belong to the same joint draws.

        Parameters
        ----------
        n : int
            The number of paths.
        random_state : int
            The seed.

        Returns
        -------
        DataFrame
            A column for each path and a row for each bar: the cumulative log return, or the level.
        """
        count_paths(self.horizon, n, len(self._target))
        values = self._standpoint.paths(n, self.horizon, np.random.default_rng(random_state)) @ self._target
        return pd.DataFrame((values if self._of_levels else values.cumsum(1)).T, steps_ahead(self.horizon))


class PercentForecast(TargetForecast):
    """A `Forecast` whose figures are in percent already, and must not be shown as if they were decimals."""

    def plot(self) -> "Figure":
        """The fan chart of the return."""
        from hmmfin.figures.fan import fan_chart

        return fan_chart(self.quantiles() / 100, None, self._title)

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"


class LevelForecast(TargetForecast):
    """A `Forecast` of a level, such as a rate or a spread: its value `horizon` bars ahead, and not a sum.

    A level that moves slowly goes on from its last value, also in a model without lags.

    Examples
    --------
    >>> import hmmfin as hf
    >>> spread = np.repeat([1.0, 4.0, 1.0, 4.0], 50) + np.random.default_rng(0).normal(0, 0.3, 200)
    >>> hf.RegimeHMM(2).fit(spread).forecast(spread, horizon=3).to_frame()["q50"].round().tolist()
    [4.0, 4.0, 4.0]
    """

    _of_levels = True

    def to_frame(self) -> pd.DataFrame:  # type: ignore[override]
        """The figures of the level on each bar ahead.

        Returns
        -------
        DataFrame
            `mean`, `volatility`, the quantiles `q05`, `q50` and `q95`, and the naive forecast: the `last_value`.
        """
        moments = pd.DataFrame([(step.mean()[0], step.std()[0]) for step in self._steps], steps_ahead(self.horizon))
        table = pd.concat([moments, self.quantiles((0.05, 0.5, 0.95))], axis=1)
        last = np.nan if self._past is None else self._past.iloc[-1]
        return table.set_axis(["mean", "volatility", "q05", "q50", "q95"], axis=1).assign(last_value=last)

    def plot(self) -> "Figure":
        """The fan chart of the level, after its recent history."""
        from hmmfin.figures.fan import fan_chart

        quantiles = self.quantiles()
        return fan_chart(quantiles, quantiles[0.5][:1] if self._past is None else self._past, self._title, levels=True)

    def __repr__(self) -> str:
        return f"{self._title}: the level\n{self.to_frame().to_string(float_format='{:.4g}'.format, max_rows=12)}"

    def _repr_html_(self) -> str:
        table = self.to_frame().reset_index().to_html(float_format="{:.4g}".format, max_rows=12, index=False)
        return f"<p><b>{escape(self._title)}</b>: the level</p>{table}"


def _weights(fitted: Fitted, target: Any) -> np.ndarray:
    names = list(fitted.encoding.values.names)
    if target is None or np.isscalar(target) or (isinstance(target, tuple) and target in names):
        target = {names[0] if target is None else target: 1.0}
    if isinstance(target, Mapping | pd.Series):
        target = [target.get(name, 0.0) for name in names] if set(target.keys()) <= set(names) else []
    if np.shape(target) != (len(names),) or not 0 < np.abs(target).sum() < np.inf:
        raise DataError(f"target is one of the columns {names}, or weights for them that are not all zero.")
    return np.asarray(target, dtype=float)
