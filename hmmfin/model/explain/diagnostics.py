"""Forecast pseudo-residuals: each value's place in the distribution forecast for it, as a normal score.

If the model is right, they are independent standard normal draws.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from numbers import Integral
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd
from scipy import special

from hmmfin.engine import Problem, Sequences
from hmmfin.engine.families import Discrete
from hmmfin.errors import DataError
from hmmfin.model.explain.printing import TitledTable
from hmmfin.model.fitted import Fitted
from hmmfin.model.inputs.rows import Rows
from hmmfin.predictive import Mixture

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

MAX_LAGS = 1000
PANELS = ("qq", "autocorrelation", "squares", "density", "transitions", "durations")
_DENSITY_ROWS = 500  # forecasts averaged into a regression's density


@dataclass(frozen=True, eq=False, repr=False)
class Diagnostics:
    """How well a model describes one column of some data. `RegimeHMM.diagnose` makes it; it prints as `tests`."""

    _fitted: Fitted
    _rows: Rows
    _problem: Problem  # of the unfolded model
    _column: int
    _lags: int

    @classmethod
    def of(cls, fitted: Fitted, rows: Rows, problem: Problem, column: Any, lags: int) -> "Diagnostics":
        names = list(fitted.encoding.values.names)
        if column is not None and column not in names:
            raise DataError(f"column must be one of {names}, not {column!r}.")
        if not isinstance(lags, Integral) or not 1 <= lags <= MAX_LAGS:
            raise ValueError(f"lags must be a whole number from 1 to {MAX_LAGS:,}, not {lags!r}.")
        return cls(fitted, rows, problem, 0 if column is None else names.index(column), int(lags))

    @property
    def residuals(self) -> Any:
        """The pseudo-residuals, in the form of `X`. Row t uses the rows up to t only."""
        return self._rows.wrap(self._scores.copy(), name="residual")

    @property
    def autocorrelations(self) -> pd.DataFrame:
        """Of the residuals and of their squares, by lag. No pair spans two sequences."""
        self._require_rows()
        series = {"residuals": self._scores, "squares": self._scores**2}
        found = {name: _autocorrelation(one, self._problem.data, self._lags)[0] for name, one in series.items()}
        return pd.DataFrame(found, pd.RangeIndex(1, self._lags + 1, name="lag"))

    @property
    def tests(self) -> pd.DataFrame:
        """Four tests of the residuals, beside the same tests of the values themselves as independent normal draws."""
        self._require_rows()
        plain = (self._values - np.nanmean(self._values)) / np.nanstd(self._values)
        ours, naive = (_tests(one, self._problem.data, self._lags) for one in (self._scores, plain))
        table = TitledTable(ours.join(naive.add_prefix("naive_")))
        table.title = f"Tests of {np.isfinite(self._scores).sum():,} pseudo-residuals, with {self._lags} lags."
        table.notes = (
            "A small p-value shows something that the model misses. The naive columns test one normal distribution "
            "without regimes. On the training rows all p-values are too kind.",
        )
        return table

    def plot(self, panel: str | None = None) -> "Figure":
        """Draw the checks.

        Parameters
        ----------
        panel : {"qq", "autocorrelation", "squares", "density", "transitions", "durations"}, optional
            By default all six.

        Returns
        -------
        plotly Figure
        """
        from hmmfin.figures import diagnostic_panels as draw

        if panel is not None and panel not in PANELS:
            raise ValueError(f"panel must be None or one of {', '.join(PANELS)}, not {panel!r}.")
        fitted, scores, correlations = self._fitted, self._scores[np.isfinite(self._scores)], self.autocorrelations
        makers = {
            "qq": lambda: draw.quantiles(scores),
            "autocorrelation": lambda: draw.autocorrelation(correlations["residuals"], len(scores)),
            "squares": lambda: draw.autocorrelation(correlations["squares"], len(scores)),
            "density": lambda: draw.density(*self._density()),
            "transitions": lambda: draw.transitions(pd.DataFrame(fitted.transitions, fitted.names, fitted.names)),
            "durations": lambda: draw.durations(self._stays(), fitted.transitions.diagonal()),
        }
        return draw.arrange([makers[name]() for name in ([panel] if panel else PANELS)])

    def __repr__(self) -> str:
        return repr(self.tests)

    def _repr_html_(self) -> str:
        return self.tests._repr_html_()

    def _require_rows(self) -> None:
        seen = self._values[~np.isnan(self._values)]
        if len(seen) <= 2 * self._lags or not np.ptp(seen):
            need = f"over {2 * self._lags} observed values that are not all equal, and X has {len(seen)}"
            raise DataError(f"Diagnostics at {self._lags} lags need {need}. Pass more rows or fewer lags.")

    @property
    def _values(self) -> np.ndarray:
        return self._problem.data.values[:, self._column]

    @property
    def _moves(self) -> np.ndarray:
        return self._problem.chain.matrices(self._fitted.unfolded.model)

    @cached_property
    def _expected(self) -> np.ndarray:
        """(rows, unfolded states): each row's state probabilities given the rows before it."""
        model, data = self._fitted.unfolded.model, self._problem.data
        expected = (np.roll(self._problem.filtered(model), 1, axis=0)[:, :, None] * self._moves).sum(1)
        expected[data.bounds[:-1]] = model.start[0]
        return expected

    @cached_property
    def _forecasts(self) -> Mixture:
        """Each row's forecast in the engine's units, with a component for each state's each component."""
        hidden, regressors, column = self._fitted.unfolded, self._problem.data.regressors, self._column
        parts = hidden.continuous.components(hidden.model)
        weights = (self._expected[:, :, None] * parts.weights).reshape(len(self._expected), -1)
        locations, *slopes = parts.mean[..., column].reshape(weights.shape[1], -1).T
        for slope, regressor in zip(slopes, () if regressors is None else np.nan_to_num(regressors).T):
            locations = locations + slope * regressor[:, None]
        return Mixture(weights, locations, np.sqrt(parts.scale[..., column, column]).ravel(), parts.dof)

    @cached_property
    def _scores(self) -> np.ndarray:
        values = np.nan_to_num(self._values)
        if self._fitted.family.support == "real":
            forecasts = self._forecasts
            mirrored = Mixture(forecasts.weights, -forecasts.locations, forecasts.scales, forecasts.df)
            below, above = forecasts.cdf(values), mirrored.cdf(-values)
        else:
            # A whole number takes a random place within its own step of the distribution function.
            under, at, over = ((self._expected * part).sum(1) for part in self._steps(values.astype(int)))
            place = np.random.default_rng(0).random(len(values))
            below, above = under + place * at, over + (1 - place) * at
        # The nearer tail keeps its precision where the other has rounded to one.
        scores = special.ndtri(np.maximum(np.minimum(below, above), 1e-300)) * np.where(below < above, 1, -1)
        return np.where(np.isnan(self._values), np.nan, scores)

    def _steps(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return cast(Discrete, self._fitted.family).steps(self._fitted.model, self._column, values)

    def _density(self) -> tuple[pd.Series, pd.DataFrame]:
        """The histogram, and each regime's part of the forecast density averaged over the rows."""
        encoding, seen = self._fitted.encoding, np.flatnonzero(~np.isnan(self._values))
        values, names, shares = self._values[seen], list(self._fitted.names), self._expected[seen].mean(0)
        shares = shares.reshape(len(names), -1).sum(1)
        low, high = np.quantile(values, [0.001, 0.999], method="nearest")
        if self._fitted.family.support != "real":
            step = 1 if encoding.alphabet else int(high - low) // 200 + 1
            grid = np.arange(len(encoding.alphabet)) if encoding.alphabet else np.arange(low, high + 1, step)
            heights = np.histogram(values, np.append(grid, grid[-1] + step) - step / 2)[0] / len(values) / step
            labels = list(map(str, encoding.alphabet)) if encoding.alphabet else grid
            return pd.Series(heights, labels), pd.DataFrame(self._steps(grid.astype(int))[1] * shares, labels, names)
        counts, edges = np.histogram(values, int(np.clip(len(values) ** 0.5, 10, 100)), (low, high))
        grid, middles = np.linspace(low, high, 300), (edges[1:] + edges[:-1]) / 2
        forecasts = self._forecasts[seen[:: len(seen) // _DENSITY_ROWS + 1] if encoding.n_regressors else seen[:1]]
        size, curves = forecasts.weights.shape[1] // len(names), {}
        for state, name in enumerate(names):
            own = np.s_[:, state * size : (state + 1) * size]
            weights = forecasts.weights[own] + 1e-300 if encoding.n_regressors else self._forecasts.weights[own].mean(0)
            parts = weights / weights.sum(), forecasts.locations[own], forecasts.scales[own], forecasts.df[own]
            pooled = Mixture(*(np.broadcast_to(part.ravel(), (len(grid), part.size)) for part in parts))
            curves[name] = shares[state] * np.exp(pooled.logpdf(grid))
        centre, scale = encoding.values.centre[self._column], encoding.values.scale[self._column]
        histogram = pd.Series(counts / len(values) / np.diff(edges), centre + scale * middles)
        return histogram / scale, pd.DataFrame(curves, centre + scale * grid) / scale

    def _stays(self) -> dict[str, np.ndarray]:
        """The lengths of each regime's runs along a path drawn backwards given the data.

        The likeliest path would not do: it skips short stays, so even a true model would look wrong.
        """
        filtered, bounds = self._problem.filtered(self._fitted.unfolded.model), self._problem.data.bounds
        chances = filtered[:, :, None] * np.roll(self._moves, -1, axis=0)
        chances[bounds[1:] - 1] = filtered[bounds[1:] - 1, :, None]
        chances, draws = chances.cumsum(1), np.random.default_rng(0).random((len(chances), 1, 1))
        before = (chances[:, :-1] < draws * chances[:, -1:]).sum(1).tolist()
        path = np.array(list(accumulate(before[::-1], lambda state, row: row[state], initial=0))[:0:-1])
        path //= filtered.shape[1] // len(self._fitted.names)  # each regime's unfolded states are neighbours
        firsts = np.union1d(np.flatnonzero(np.diff(path)) + 1, bounds)
        return {name: np.diff(firsts)[path[firsts[:-1]] == state] for state, name in enumerate(self._fitted.names)}


def _autocorrelation(values: np.ndarray, data: Sequences, lags: int) -> tuple[np.ndarray, np.ndarray]:
    """At each lag from 1, with the number of pairs behind it."""
    centred, found = values - np.nanmean(values), []
    for lag in range(1, lags + 1):
        products = (centred[lag:] * centred[:-lag])[data.positions[lag:] >= lag]
        found.append((np.nansum(products), np.isfinite(products).sum()))
    sums, pairs = np.transpose(found)
    return sums / max(np.nansum(centred**2), 1e-300), pairs


def _tests(values: np.ndarray, data: Sequences, lags: int) -> pd.DataFrame:
    from scipy import stats

    seen = values[~np.isnan(values)]
    found = {
        "shape (Kolmogorov-Smirnov)": stats.kstest(seen, "norm")[:2],
        "tails (Jarque-Bera)": stats.jarque_bera(seen),
    }
    for name, series in (("memory (Ljung-Box)", values), ("clustering (of squares)", values**2)):
        correlations, pairs = _autocorrelation(series, data, lags)
        statistic = len(seen) * (len(seen) + 2) * (correlations**2 / np.maximum(pairs, 1)).sum()
        found[name] = statistic, stats.chi2.sf(statistic, np.count_nonzero(pairs))
    return pd.DataFrame([tuple(row) for row in found.values()], list(found), ["statistic", "p_value"])
