"""Mixtures of normal and Student-t densities, one mixture for each date."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from hmmfin.engine.compiling import Kernel, kernel
from hmmfin.engine.student_t import student_logpdf, student_pdf_and_cdf, unit_variance
from hmmfin.predictive.risk import check_levels

_CELLS = 2048  # of a table, evenly spaced in z / (1 + |z|)


def log_mean(log_terms: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The log of each row's weighted sum of `exp(log_terms)`."""
    with np.errstate(divide="ignore"):
        terms = log_terms + np.log(weights)
        largest = np.fmax(terms.max(axis=1), np.finfo(float).min)
        return largest + np.log(np.exp(terms - largest[:, None]).sum(axis=1))


class Tail(NamedTuple):
    """What a distribution has at and below a point."""

    density: np.ndarray
    mass: np.ndarray
    depth: np.ndarray  # the mean distance below the point, counting zero for what lies above it
    bend: np.ndarray | float = 0.0  # if known, the second derivative of the mass's log, over the square of the first

    @classmethod
    def of_student(cls, z: np.ndarray, df: np.ndarray) -> "Tail":
        density, mass = student_pdf_and_cdf(z, df)
        return cls(density, mass, (1 + (1 + z * z) / (df - 1)) * density + z * mass)


class Mixture:
    """A batch of one-dimensional mixtures: row i is the distribution forecast for date i.

    Every method takes one value, or one for each row, and returns one for each row.

    Parameters
    ----------
    weights, locations, scales, df : array_like
        Broadcast together to (dates, components). Each row of `weights` sums to one. `df` is the Student-t
        degrees of freedom, above 2; infinity gives a normal component.

    Examples
    --------
    >>> mixture = Mixture([0.9, 0.1], 0.0, [0.01, 0.03])
    >>> mixture.quantile(0.01).round(4)
    array([-0.0385])
    """

    _tolerance = 3e-4  # in the log of a quantile's probability, before a last step that cubes the error

    def __init__(self, weights: ArrayLike, locations: ArrayLike, scales: ArrayLike, df: ArrayLike = np.inf) -> None:
        parts = [np.atleast_2d(np.asarray(part, dtype=float)) for part in (weights, locations, scales, df)]
        self.weights, self.locations, self.scales, self.df = np.broadcast_arrays(*parts)

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, rows: slice | np.ndarray) -> "Mixture":
        return Mixture(self.weights[rows], self.locations[rows], self.scales[rows], self._df_of(rows))

    def mean(self) -> np.ndarray:
        """The expected value."""
        return self._moments[0]

    def std(self) -> np.ndarray:
        """The standard deviation."""
        return self._moments[1]

    def logpdf(self, x: ArrayLike) -> np.ndarray:
        """The natural log of the density at `x`."""
        return log_mean(
            student_logpdf(self._standardised(x) ** 2, self._df_of(slice(None))), self.weights / self.scales
        )

    def cdf(self, x: ArrayLike) -> np.ndarray:
        """The probability of `x` or less."""
        _, masses = student_pdf_and_cdf(self._standardised(x), self._df_of(slice(None)))
        return np.minimum((self.weights * masses).sum(axis=1), 1)

    def quantile(self, probability: float) -> np.ndarray:
        """The value at which `cdf` reaches `probability`."""
        if not 0 < probability < 1:
            raise ValueError(f"A probability must lie strictly between 0 and 1, such as 0.99; got {probability}.")
        if probability > 0.5:
            return -self._mirrored().quantile(1 - probability)
        return self._solve(np.array([probability]))[0][0]

    def tail_risk(self, level: float) -> tuple[np.ndarray, np.ndarray]:
        """Value at risk and expected shortfall at a confidence `level` such as 0.99, as positive losses."""
        (var,), (shortfall,) = self.tail_risks([level])
        return var, shortfall

    def tail_risks(self, levels: Sequence[float]) -> tuple[np.ndarray, np.ndarray]:
        """The same at several levels, each of shape (levels, dates)."""
        check_levels(levels)
        chances = 1 - np.asarray(levels, dtype=float)
        thresholds, depths = self._solve(chances)
        return -thresholds, depths / chances[:, None] - thresholds

    @cached_property
    def _moments(self) -> tuple[np.ndarray, np.ndarray]:
        mean = (self.weights * self.locations).sum(axis=1)
        squares = self.scales**2 * self._unit_variances() + (self.locations - mean[:, None]) ** 2
        return mean, np.sqrt((self.weights * squares).sum(axis=1))

    def _solve(self, chances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The quantiles (chances, dates) at these probabilities of one half or less, and the tail's depth at each."""
        rows, chance = np.tile(np.arange(len(self)), len(chances)), chances.repeat(len(self))
        mean, std = self.mean()[rows], self.std()[rows]
        # Cantelli's inequality brackets the root. Halley's steps on the log of the cdf give way to halving.
        odds = np.sqrt((1 - chance) / chance)
        low, high = mean - std * odds, mean + std / odds
        x = mean + std * 0.55 * special.logit(chance)  # exact for a logistic distribution
        if self.scales.shape[1] == 1:  # A lone component's is known, so one step finds the depth.
            x = (self.locations + self.scales * special.stdtrit(self._df_of(slice(None)), chances)).T.ravel()
        depth, open_ = np.empty(len(x)), np.arange(len(x))
        for turn in range(200):
            at, wanted = x[open_], chance[open_]
            with np.errstate(all="ignore"):
                tail = self._tail(rows[open_], at)
                excess = np.log(tail.mass / wanted)
                guess = at - excess * tail.mass / tail.density / (1 - excess * tail.bend / 2)
                is_close = np.abs(excess) * (1 + np.abs(tail.bend)) <= self._tolerance
            below, above = np.where(excess < 0, at, low[open_]), np.where(excess > 0, at, high[open_])
            must_halve = turn > 4 and turn % 2 == 1  # Between far modes, steps can go round in circles.
            inside, is_exact = (guess >= below) & (guess <= above) & (not must_halve), np.abs(excess) <= 1e-13
            moved = np.where(is_exact, at, np.where(inside, guess, (below + above) / 2))
            x[open_], low[open_], high[open_] = moved, below, above
            depth[open_] = tail.depth + (moved - at) * (tail.mass + wanted) / 2
            # A row stops by its own test, so its answer does not depend on the others.
            open_ = open_[~(is_exact | inside & is_close | np.isnan(excess))]
            if not len(open_):
                break
        return x.reshape(len(chances), -1), depth.reshape(len(chances), -1)

    def _tail(self, rows: np.ndarray, x: np.ndarray) -> Tail:
        scales, df = self.scales[rows], self._df_of(rows)
        z = (x[:, None] - self.locations[rows]) / scales
        each = Tail.of_student(z, df)
        densities = each.density / scales
        slopes = densities * z * (-1 - 1 / df) / (1 + z * z / df) / scales
        parts = [densities, each.mass, each.depth * scales, slopes]
        density, mass, depth, slope = np.einsum("dk,pdk->pd", self.weights[rows], parts)
        return Tail(density, mass, depth, mass * slope / density**2 - 1)

    def _standardised(self, x: ArrayLike) -> np.ndarray:
        return (np.asarray(x, dtype=float).reshape(-1, 1) - self.locations) / self.scales

    def _df_of(self, rows: slice | np.ndarray) -> np.ndarray:
        """One row of them if all dates share it, which spares most of the gamma functions."""
        return self.df[rows] if self.df.strides[0] else self.df[:1]

    def _unit_variances(self) -> np.ndarray:
        return unit_variance(self._df_of(slice(None)))

    def _mirrored(self) -> "Mixture":
        return Mixture(self.weights, -self.locations, self.scales, self.df)


class PathMixture(Mixture):
    """An equal mixture with a component for each simulated path, of which there are thousands.

    It reads tables, which is many times faster than the exact functions and far closer to them than a simulation is
    to the truth.

    Parameters
    ----------
    locations, scales, states : ndarray of shape (dates, paths)
    state_df : ndarray of shape (states,)
    """

    _tolerance = 3e-3  # The last step only squares it, which is still far inside the simulation's error.

    def __init__(self, locations: np.ndarray, scales: np.ndarray, states: np.ndarray, state_df: np.ndarray) -> None:
        self.locations, self.scales, self._states, self._state_df = locations, scales, states, state_df
        self.weights = np.broadcast_to(1 / states.shape[1], states.shape)

    @cached_property
    def df(self) -> np.ndarray:  # type: ignore[override]
        return self._state_df[self._states]

    def logpdf(self, x: ArrayLike) -> np.ndarray:
        x = np.broadcast_to(np.ravel(x), len(self))
        tail = self._tail_of_each_row(x)
        result = np.log(np.maximum(tail.density, 1e-300))
        # Far out the tables are coarse.
        if len(far := np.flatnonzero(np.minimum(tail.mass, 1 - tail.mass) < 1e-4)):
            result[far] = self[far].logpdf(x[far])
        return result

    def cdf(self, x: ArrayLike) -> np.ndarray:
        return np.minimum(self._tail_of_each_row(x).mass, 1)

    def _tail_of_each_row(self, x: ArrayLike) -> Tail:
        rows, x = np.broadcast_arrays(np.arange(len(self)), np.asarray(x, dtype=float).ravel())
        return self._tail(rows.copy(), x.copy())

    def _tail(self, rows: np.ndarray, x: np.ndarray) -> Tail:
        sums, room = np.empty((3, len(x))), np.empty((2, self._states.shape[1]))
        _sum_tables()(*self._tables, self._states, self.locations, self.scales, rows, x, sums, *room)
        return Tail(*sums)

    @cached_property
    def _tables(self) -> tuple[np.ndarray, np.ndarray]:
        """One for each distinct df, and each state's place among them."""
        distinct, places = np.unique(self._state_df, return_inverse=True)
        return np.array([_table(df) for df in distinct.tolist()]), places

    def _unit_variances(self) -> np.ndarray:
        return unit_variance(self._state_df).take(self._states)

    def _mirrored(self) -> "Mixture":
        return PathMixture(-self.locations, self.scales, self._states, self._state_df)


@lru_cache(maxsize=16)
def _table(df: float) -> np.ndarray:
    """Rows of density, mass, and depth less the positive part of z. The upper half mirrors the lower."""
    squeezed = np.linspace(-1, 0, _CELLS // 2 + 1)[1:]
    tail = Tail.of_student(squeezed / (1 + squeezed), np.array(df))
    lower = np.vstack([np.zeros(3), np.column_stack([tail.density, tail.mass, tail.depth])])
    return np.vstack([lower, lower[-2::-1] * (1, -1, 1) + (0, 1, 0)])


@kernel
def _sum_tables() -> Kernel:
    def run(
        tables: np.ndarray,
        places: np.ndarray,
        states: np.ndarray,
        locations: np.ndarray,
        scales: np.ndarray,
        rows: np.ndarray,
        x: np.ndarray,
        sums: np.ndarray,
        positions: np.ndarray,
        inverses: np.ndarray,
    ) -> None:
        n_paths = states.shape[1]
        for i, row in enumerate(rows):
            for path in range(n_paths):  # apart from the look-ups, so that the divisions are vectorised
                gap, scale = x[i] - locations[row, path], scales[row, path]
                reach = 0.999999999 * (1 - scale / (scale + abs(gap)))
                positions[path] = _CELLS / 2 * (1 + (reach if gap > 0 else -reach)) if reach > 0 else _CELLS / 2
                inverses[path] = 1 / scale
            density = mass = depth = 0.0
            for path in range(n_paths):
                kind, cell = np.uint64(places[states[row, path]]), np.uint64(positions[path])
                upper, next_cell = positions[path] - cell, cell + np.uint64(1)
                lower = 1 - upper
                density += (lower * tables[kind, cell, 0] + upper * tables[kind, next_cell, 0]) * inverses[path]
                mass += lower * tables[kind, cell, 1] + upper * tables[kind, next_cell, 1]
                beyond = lower * tables[kind, cell, 2] + upper * tables[kind, next_cell, 2]
                depth += beyond * scales[row, path] + max(x[i] - locations[row, path], 0.0)
            divisor = np.nan if np.isnan(x[i]) else n_paths
            sums[0, i], sums[1, i], sums[2, i] = density / divisor, mass / divisor, depth / divisor

    return run
