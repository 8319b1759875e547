"""Starting models. Most sort the rows into states in some plausible way, and take one M-step from those labels."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.ndimage import uniform_filter1d

from hmmfin.engine import Population
from hmmfin.search.merging import MergeLevels, merge_clusters, quick_labels, temporal_groups, thorough_labels
from hmmfin.search.space import Space

_KGO_ROWS = 1000
_LEVEL_MEMORY = 0.5  # the autocorrelation from which regimes are sought first in a column's level
_WINDOWS = (1, 5, 10, 20, 40, 80)


class Starts:
    """Varied starting models for one search space, the strongest kinds first.

    With `as_published`, KGO sees every row as it is, as in its paper.
    """

    def __init__(self, space: Space, as_published: bool = False) -> None:
        self.space, self.rng, self.as_published = space, space.rng, as_published
        self.family, self.design, self.data = space.problem.family, space.problem.design, space.problem.data

    def draw(self, count: int, n_states: int, n_components: int = 1, varied: bool = False) -> Population:
        """`count` models. With `varied`, skip the fixed kinds that an earlier draw has already given."""
        fixed = [] if varied or n_states == 1 else self._fixed_kinds(n_states)
        kinds = [*fixed, *[self._at_random] * count]
        wants_kgo = count > 1 and not varied and self._worth_clustering(n_states * n_components)
        from_kgo = self.from_kgo(n_states, n_components)[: count // 2] if wants_kgo else []
        states = np.array([kind(n_states) for kind in kinds[: count - len(from_kgo)]])
        labels = states * n_components
        if n_components > 1:
            labels += self._components(len(states), n_components, varied)
        return Population.join([self._from_labels(states, labels, n_states, n_components), *from_kgo])

    def _fixed_kinds(self, n_states: int) -> list[Callable[[int], np.ndarray]]:
        if self.space.topology.ordered:
            return [lambda n: self._by_time(n, 0.0)]
        first = self._values[:, 0]
        is_level = first[1:] @ first[:-1] > _LEVEL_MEMORY * len(first)
        kinds = [self._by_level, self._by_volatility] if is_level else [self._by_volatility, self._by_level]
        return [*kinds, self._by_clusters] if self._worth_clustering(n_states) else [*kinds]

    def _worth_clustering(self, n_clusters: int) -> bool:
        """In one column, KGO's clusters differ little from classes of its level, and cost much of a small fit."""
        return self._values.shape[1] > 1 or (n_clusters > 2 and not self.space.coarse)

    def _components(self, count: int, n_components: int, varied: bool) -> np.ndarray:
        """(models, rows): classes of the rows, by their size in a first model and by random signals in the rest."""
        mixes = [] if varied else [self._sizes]
        mixes += [self.rng.normal(size=len(self._signals)) @ self._signals for _ in range(count - len(mixes))]
        return np.array([self._cut(mix, np.ones(n_components), 1) for mix in mixes])

    @cached_property
    def kgo(self) -> MergeLevels:
        """KGO's clusters of evenly spaced rows."""
        if self.as_published:
            return merge_clusters(self._values, thorough_labels(self._values, self.rng))
        rows = self._clipped[:: -(-len(self._values) // _KGO_ROWS)]
        return merge_clusters(rows, quick_labels(rows, self.rng))

    @cached_property
    def _clipped(self) -> np.ndarray:
        """For KGO, whose merging would otherwise keep a few crash days as clusters to the last."""
        return self._values if self.as_published else np.clip(self._values, -2, 2)

    def from_kgo(self, n_states: int, n_components: int) -> list[Population]:
        """Mixture models in which every state has KGO's components: under random weights, and grouped by time."""
        if not self.family.has_components or not 1 < n_components <= self.kgo.n_initial:
            return []
        clusters, found = self.kgo.clusters(n_components), []
        choices = [
            (clusters.weights * self.rng.dirichlet(np.ones(n_components), n_states), 0.8 * np.eye(n_states) + 0.2)
        ]
        if n_states <= n_components:
            choices.append(temporal_groups(self._clipped, clusters, n_states))
        for weight, trans in choices:
            model = self.blank(1, n_states, n_components)
            model.weight[0], model.trans[0] = weight, trans
            model.mean[0, :, :, 0], model.cov[0] = clusters.means, clusters.covariances
            found.append(self.space.repaired(model))
        return found

    @cached_property
    def _values(self) -> np.ndarray:
        """Standardised rows, with what the regressors explain taken out and 0 for what is missing."""
        values = self.data.values
        if self.family.support == "symbols":
            codes = self.rng.normal(size=(self.design.n_patterns, 3))
            values = np.column_stack([values, codes[np.nan_to_num(values[:, 0]).astype(int)]])
        seen = ~np.isnan(values)
        values = np.where(seen, values, 0.0)
        values = (values - values.sum(axis=0) / np.maximum(seen.sum(axis=0), 1)) * seen
        if self.data.regressors is not None:
            regressors = np.nan_to_num(self.data.regressors)
            values = values - regressors @ np.linalg.lstsq(regressors, values)[0]
        return values / (values.std(axis=0) + 1e-300)

    @cached_property
    def _signals(self) -> np.ndarray:
        """(signals, rows): what may tell regimes apart. Levels, sizes, and comovement with regressors."""
        signals = [self._values.T, np.abs(self._values.T)]
        if self.data.regressors is not None:
            signals.append(np.nan_to_num(self.data.regressors).T * self._values[:, 0])
        return np.vstack(signals)

    @cached_property
    def _sizes(self) -> np.ndarray:
        return np.abs(self._values) @ np.ones(self._values.shape[1])

    def _cut(self, signal: np.ndarray, shares: np.ndarray, window: int) -> np.ndarray:
        """Classes of a smoothed signal that hold the given shares of the rows."""
        signal = _smoothed(signal, window)
        ranked = np.sort(signal[:: -(-len(signal) // 1000)])
        cuts = ranked[(shares[:-1].cumsum() / shares.sum() * len(ranked)).astype(int)]
        return np.add.reduce(signal >= cuts[:, None], dtype=np.int8).astype(int)

    def _by_volatility(self, n: int) -> np.ndarray:
        return self._cut(self._sizes, 2 - np.arange(n) / (n - 1), 20)

    def _by_level(self, n: int) -> np.ndarray:
        axis = np.linalg.eigh(self._values.T @ self._values)[1][:, -1]
        return self._cut(self._values @ axis, np.ones(n), 3)

    def _by_clusters(self, n: int) -> np.ndarray:
        if self.family.support != "real" or n > self.kgo.n_initial:
            return self._at_random(n)
        return self.kgo.clusters(n).responsibilities(self._clipped).argmax(1)

    def _by_time(self, n: int, disorder: float) -> np.ndarray:
        shares, lengths = np.exp(disorder * self.rng.normal(size=n)), np.diff(self.data.bounds)
        return (np.cumsum(shares[:-1]) / shares.sum()).searchsorted(
            (self.data.positions + 0.5) / lengths.repeat(lengths)
        )

    def _at_random(self, n: int) -> np.ndarray:
        if n == 1:
            return np.zeros(self.design.n_rows, dtype=int)
        if self.space.topology.ordered:
            return self._by_time(n, 0.6)
        signals, window = self._signals, int(self.rng.choice(_WINDOWS))
        weights = self.rng.normal(size=len(signals))
        if self.rng.random() < 1 / (n - 1):
            return self.rng.permutation(n)[self._cut(weights @ signals, self.rng.dirichlet(np.full(n, 3.0)), window)]
        points = _smoothed(weights[:, None] * signals, window)
        centres = points[:, self.rng.integers(points.shape[1], size=n)]
        return (centres.T @ points - (centres**2).sum(0)[:, None] / 2).argmax(0)

    def blank(self, count: int, n_states: int, n_components: int) -> Population:
        """Models of this shape that have seen no data."""
        chain = self.space.problem.chain.blank(count, n_states)
        return Population.of(**chain, **self.family.blank(count, n_states, n_components))

    def _from_labels(self, states: np.ndarray, labels: np.ndarray, n_states: int, n_components: int) -> Population:
        """The M-step on hard `states` (models, rows), and `labels` that number the states' components."""
        (count, rows), owner = states.shape, np.arange(len(states))[:, None]
        sums = self.design.sum_by_label(labels, n_states * n_components)
        sums += sums.sum(2, keepdims=True) * 2 / rows  # two average rows, so that no class is empty

        blank = self.blank(count, n_states, n_components)
        steps = (owner * n_states + states[:, :-1]) * n_states + states[:, 1:]
        moves = np.bincount(steps.ravel(), minlength=blank.trans.size).reshape(blank.trans.shape) + 0.1
        blank.trans[...] = 0.98 * moves / moves.sum(-1, keepdims=True) + 0.02 / n_states
        self.family.estimate(blank, sums, self.design, into=blank)
        return self.space.repaired(blank)


def _smoothed(signals: np.ndarray, window: int) -> np.ndarray:
    """Moving averages along the last axis, of at most a twentieth of its length."""
    window = min(window, signals.shape[-1] // 20)
    return uniform_filter1d(signals, window) if window > 1 else signals
