"""Starting models. Most sort the rows into states in some plausible way, and take one M-step from those labels."""

from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.ndimage import uniform_filter1d

from hmmfin.engine import Population
from hmmfin.engine.design import TILE
from hmmfin.search.merging import MergeLevels, merge_clusters, quick_labels, temporal_groups, thorough_labels
from hmmfin.search.space import Space

_KGO_ROWS = 1000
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
        fixed = [] if varied else [self._by_volatility, self._by_level, self._by_clusters]
        if self.space.topology.ordered:
            fixed = [] if varied else [lambda n: self._by_time(n, 0.0)]
        kinds = [*fixed, *[self._at_random] * count][:count]
        from_kgo = self.from_kgo(n_states, n_components)[: count // 2] if count > 1 and not varied else []
        states = np.array([kind(n_states) for kind in kinds[: count - len(from_kgo)]])
        return Population.join([self._from_labels(states, n_states, n_components), *from_kgo])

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
            values = np.column_stack([values, self.rng.normal(size=(self.design.n_patterns, 3))[self.design.pattern]])
        values = np.nan_to_num(values - np.nanmean(values, axis=0))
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

    def _cut(self, signal: np.ndarray, shares: np.ndarray, window: int) -> np.ndarray:
        """Classes of a smoothed signal that hold the given shares of the rows."""
        signal = uniform_filter1d(signal, max(1, min(window, len(signal) // 20)))
        ranked = np.sort(signal[:: -(-len(signal) // 1000)])
        return ranked[(np.cumsum(shares[:-1]) / shares.sum() * len(ranked)).astype(int)].searchsorted(signal, "right")

    def _by_volatility(self, n: int) -> np.ndarray:
        return self._cut(np.abs(self._values).sum(1), np.linspace(2, 1, n), 20)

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
        if self.space.topology.ordered:
            return self._by_time(n, 0.6)
        signals, window = self._signals, int(self.rng.choice(_WINDOWS))
        weights = self.rng.normal(size=len(signals))
        if self.rng.random() < 1 / (n - 1 or 1):
            return self.rng.permutation(n)[self._cut(weights @ signals, self.rng.dirichlet(np.full(n, 3.0)), window)]
        points = uniform_filter1d(weights[:, None] * signals, max(1, min(window, signals.shape[1] // 20)))
        centres = points[:, self.rng.integers(points.shape[1], size=n)]
        return (points.T @ centres - (centres**2).sum(0) / 2).argmax(1)

    def blank(self, count: int, n_states: int, n_components: int) -> Population:
        """Models of this shape that have seen no data."""
        chain = self.space.problem.chain.blank(count, n_states)
        return Population.of(**chain, **self.family.blank(count, n_states, n_components))

    def _from_labels(self, states: np.ndarray, n_states: int, n_components: int) -> Population:
        """The M-step on hard labels (models, rows)."""
        (count, rows), outputs, patterns = states.shape, n_states * n_components, self.design.n_patterns
        labels, owner = states * n_components, np.arange(count)[:, None]
        if n_components > 1:
            mixes = self.rng.normal(size=(count, len(self._signals))) @ self._signals
            labels += [self._cut(mix, np.ones(n_components), 1) for mix in mixes]
        slots = ((owner * patterns + self.design.pattern) * outputs + labels).T.ravel()
        chosen = np.ones(slots.size), slots, np.arange(rows + 1) * count
        sums = sparse.csc_array(chosen, (count * patterns * outputs, rows)) @ self.design.features[:, :-TILE].T
        sums = sums.reshape(count, patterns, outputs, -1)
        sums += sums.sum(2, keepdims=True) * 2 / rows  # two average rows, so that no class is empty

        blank = self.blank(count, n_states, n_components)
        steps = (owner * n_states + states[:, :-1]) * n_states + states[:, 1:]
        moves = np.bincount(steps.ravel(), minlength=blank.trans.size).reshape(blank.trans.shape) + 0.1
        trans = 0.98 * moves / moves.sum(-1, keepdims=True) + 0.02 / n_states
        return self.space.repaired(blank.replace(trans=trans, **self.family.estimate(blank, sums, self.design)))
