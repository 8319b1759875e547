"""The core of KGO, on arrays: many k-means clusters, merged pair by pair as Gaussians."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import cut_tree, ward
from scipy.cluster.vq import vq

DISTANCES = ("bhattacharyya", "hellinger", "euclidean")
JUMPS = ("ratio", "difference")
_TINY = 1e-300


class Mixture(NamedTuple):
    """A Gaussian mixture: weights (k), means (k, D) and covariances (k, D, D)."""

    weights: np.ndarray
    means: np.ndarray
    covariances: np.ndarray

    def responsibilities(self, X: np.ndarray) -> np.ndarray:
        """Each component's probability (T, k) of having produced each row."""
        roots = np.linalg.cholesky(self.covariances)
        whitened = (X - self.means[:, None]) @ np.linalg.inv(roots).mT
        log_heights = np.log(self.weights) - np.log(roots.diagonal(axis1=1, axis2=2)).sum(axis=1)
        logs = log_heights[:, None] - 0.5 * (whitened**2).sum(axis=2)
        shares = np.exp(logs - logs.max(axis=0))
        return (shares / shares.sum(axis=0)).T


@dataclass(frozen=True)
class MergeLevels:
    """Every stage of the merging, keyed by the number of clusters left."""

    n_initial: int
    n_clusters: int
    distances: dict[int, float]
    _initial_labels: np.ndarray
    _owners: dict[int, np.ndarray]
    _mixtures: dict[int, Mixture]

    def mixture(self, k: int) -> Mixture:
        """The mixture of k clusters, for k from 1 to `n_initial`."""
        return self._mixtures[k]

    def labels(self, k: int) -> np.ndarray:
        """Each row's cluster when k are left."""
        return self._owners[k][self._initial_labels]


def merge_levels(
    X: np.ndarray,
    rng: np.random.Generator,
    n_initial: int = 12,
    n_starts: int = 1,
    distance: str = "bhattacharyya",
    jump: str = "ratio",
    max_iter: int = 10,
) -> MergeLevels:
    """Cluster the finite rows of X (T, D) by k-means and merge down to one cluster.

    With few distinct rows the result's `n_initial` is smaller than asked.
    """
    _, labels = min((_kmeans(X, n_initial, max_iter, rng) for _ in range(n_starts)), key=lambda run: run[0])
    return merge_clusters(X, labels, distance, jump)


def merge_clusters(X: np.ndarray, labels: np.ndarray, distance: str, jump: str) -> MergeLevels:
    """Merge the two closest clusters again and again. `labels` uses every number from 0 to its largest."""
    counts = np.bincount(labels).astype(float)
    n_initial, n_features = len(counts), X.shape[1]
    members = labels == np.arange(n_initial)[:, None]
    means = members @ X / counts[:, None]
    residuals = X - means[labels]
    scatters = np.stack([residuals[rows].T @ residuals[rows] for rows in members])

    # A few imagined rows of the pooled spread keep small clusters from being singular.
    imagined = n_features + 2
    pooled = scatters.sum(axis=0) / len(X)
    variances = X.var(axis=0)
    ridge = np.diag(1e-6 * np.where(variances > 0, variances, 1.0))

    owners, mixtures, distances = {n_initial: np.arange(n_initial)}, {}, {}
    later, earlier = np.tril_indices(n_initial, -1)  # the pairs among k clusters are the first k(k-1)/2 of these
    for k in range(n_initial, 0, -1):
        covariances = (scatters + imagined * pooled) / (counts + imagined)[:, None, None] + ridge
        mixtures[k] = Mixture(counts / len(X), means, covariances)
        if k == 1:
            break
        n_pairs = k * (k - 1) // 2
        gaps = pair_distances(mixtures[k], earlier[:n_pairs], later[:n_pairs], distance)
        closest = gaps.argmin()
        i, j, distances[k] = earlier[closest], later[closest], float(gaps[closest])

        total, step = counts[i] + counts[j], means[j] - means[i]
        mean = means[i] + step * counts[j] / total
        scatter = scatters[i] + scatters[j] + step[:, None] * step * (counts[i] * counts[j] / total)
        kept = np.arange(k) != j
        counts, means, scatters = counts[kept], means[kept], scatters[kept]
        counts[i], means[i], scatters[i] = total, mean, scatter
        owners[k - 1] = np.where(owners[k] == j, i, owners[k] - (owners[k] > j))

    if distance == "hellinger":
        # Converted only now: it saturates at 1, where it could no longer tell which pair is closest.
        distances = {k: float(np.sqrt(-np.expm1(-gap))) for k, gap in distances.items()}
    return MergeLevels(n_initial, _largest_jump(distances, jump), distances, labels, owners, mixtures)


def pair_distances(mixture: Mixture, first: np.ndarray, second: np.ndarray, distance: str) -> np.ndarray:
    """Between the given pairs of components: the Euclidean distance of the means, or else Bhattacharyya's."""
    _, means, covariances = mixture
    steps = means[first] - means[second]
    if distance == "euclidean":
        return np.linalg.norm(steps, axis=1)
    middles = (covariances[first] + covariances[second]) / 2
    log_volumes = np.linalg.slogdet(covariances)[1]
    apart = (steps * np.linalg.solve(middles, steps[..., None])[..., 0]).sum(axis=1) / 8
    unlike = np.linalg.slogdet(middles)[1] / 2 - (log_volumes[first] + log_volumes[second]) / 4
    return np.maximum(apart + unlike, 0.0)


def temporal_groups(X: np.ndarray, mixture: Mixture, n_states: int) -> tuple[np.ndarray, np.ndarray]:
    """Give components that precede and follow the same components to one state.

    Returns each state's weights (N, k) and the transitions (N, N). The mixture needs at least N components.
    """
    shares = Mixture(*mixture).responsibilities(X)
    flows = shares[:-1].T @ shares[1:] + _TINY
    if n_states == 1:
        groups = np.zeros(len(flows), dtype=int)
    else:
        profiles = np.sqrt(np.hstack([_rows_to_one(flows), _rows_to_one(flows.T)]))
        groups = cut_tree(ward(profiles), n_states)[:, 0]
    inside = groups == np.arange(n_states)[:, None]
    # Outsiders keep a little weight, since EM can never raise a zero.
    weights = mixture[0] * np.where(inside, 1.0, 0.01)
    return _rows_to_one(weights), _rows_to_one(inside @ flows @ inside.T + 1)


def _rows_to_one(matrix: np.ndarray) -> np.ndarray:
    return matrix / matrix.sum(axis=1, keepdims=True)


def _largest_jump(distances: dict[int, float], jump: str) -> int:
    """The count just before the merge that costs most beside the one before it."""
    rises = {
        k: gap / max(distances[k + 1], _TINY) if jump == "ratio" else gap - distances[k + 1]
        for k, gap in distances.items()
        if k + 1 in distances
    }
    return max(rises, key=rises.__getitem__, default=len(distances) + 1)


def _kmeans(X: np.ndarray, n_clusters: int, max_iter: int, rng: np.random.Generator) -> tuple[float, np.ndarray]:
    """Lloyd's algorithm from k-means++ seeds: the squared error, and labels with no cluster empty."""
    seeds = [int(rng.integers(len(X)))]
    nearest = np.full(len(X), np.inf)
    for draw in rng.random(n_clusters - 1):
        nearest = np.minimum(nearest, np.square(X - X[seeds[-1]]).sum(axis=1))
        running = nearest.cumsum()
        if running[-1] == 0:
            break
        seeds.append(int(running.searchsorted(draw * running[-1], side="right")))

    centres, error = X[seeds], np.inf
    for _ in range(max_iter):
        labels, gaps = vq(X, centres, check_finite=False)
        previous, error = error, float(gaps @ gaps)
        counts = np.bincount(labels)
        if error >= previous * (1 - 1e-6):
            break
        sums = np.column_stack([np.bincount(labels, column) for column in X.T])
        centres = sums[counts > 0] / counts[counts > 0, None]
    return error, (np.cumsum(counts > 0) - 1)[labels]
