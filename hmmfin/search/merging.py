"""The core of KGO, on arrays: many k-means clusters, merged pair by pair as Gaussians."""

import threading
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import cut_tree, ward
from scipy.cluster.vq import kmeans, vq

DISTANCES = ("bhattacharyya", "hellinger", "euclidean")
JUMPS = ("ratio", "difference")
_TINY = 1e-300
_one_at_a_time = threading.Lock()


class Clusters(NamedTuple):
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
    _stages: dict[int, Clusters]

    def clusters(self, k: int) -> Clusters:
        """The k clusters, for k from 1 to `n_initial`."""
        return self._stages[k]

    def labels(self, k: int) -> np.ndarray:
        """Each row's cluster when k are left."""
        return self._owners[k][self._initial_labels]


def thorough_labels(X: np.ndarray, rng: np.random.Generator, n_clusters: int = 12, n_starts: int = 3) -> np.ndarray:
    """Each row's cluster in the best of several runs of k-means. With few distinct rows there are fewer clusters."""
    from sklearn.cluster import KMeans

    learner = KMeans(min(n_clusters, len(np.unique(X, axis=0))), n_init=n_starts, random_state=rng.integers(2**31))
    with _one_at_a_time:  # it limits the process's BLAS threads, and overlapping runs would not restore them
        return np.unique(learner.fit_predict(X), return_inverse=True)[1]


def quick_labels(X: np.ndarray, rng: np.random.Generator, n_clusters: int = 12) -> np.ndarray:
    """Each row's cluster after a short run of SciPy's k-means from k-means++ seeds: enough for a starting model.

    On 1,000 rows scikit-learn's takes twice as long, and importing it adds 0.1 s to every command.
    """
    seeds = [int(rng.integers(len(X)))]
    nearest = np.full(len(X), np.inf)
    for draw in rng.random(n_clusters - 1):
        nearest = np.minimum(nearest, np.square(X - X[seeds[-1]]).sum(axis=1))
        running = nearest.cumsum()
        if running[-1] == 0:
            break
        seeds.append(int(running.searchsorted(draw * running[-1], side="right")))
    centres, _ = kmeans(X, X[seeds], thresh=1e-3, check_finite=False) if len(seeds) > 1 else (X[seeds], 0)
    return np.unique(vq(X, centres, check_finite=False)[0], return_inverse=True)[1]


def merge_clusters(
    X: np.ndarray, labels: np.ndarray, distance: str = "bhattacharyya", jump: str = "ratio"
) -> MergeLevels:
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

    owners, stages, distances = {n_initial: np.arange(n_initial)}, {}, {}
    later, earlier = np.tril_indices(n_initial, -1)  # the pairs among k clusters are the first k(k-1)/2 of these
    for k in range(n_initial, 0, -1):
        covariances = (scatters + imagined * pooled) / (counts + imagined)[:, None, None] + ridge
        stages[k] = Clusters(counts / len(X), means, covariances)
        if k == 1:
            break
        n_pairs = k * (k - 1) // 2
        gaps = pair_distances(stages[k], earlier[:n_pairs], later[:n_pairs], distance)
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
    return MergeLevels(n_initial, _largest_jump(distances, jump), distances, labels, owners, stages)


def pair_distances(clusters: Clusters, first: np.ndarray, second: np.ndarray, distance: str) -> np.ndarray:
    """Between the given pairs of components: the Euclidean distance of the means, or else Bhattacharyya's."""
    _, means, covariances = clusters
    steps = means[first] - means[second]
    if distance == "euclidean":
        return np.linalg.norm(steps, axis=1)
    middles = (covariances[first] + covariances[second]) / 2
    log_volumes = np.linalg.slogdet(covariances)[1]
    apart = (steps * np.linalg.solve(middles, steps[..., None])[..., 0]).sum(axis=1) / 8
    unlike = np.linalg.slogdet(middles)[1] / 2 - (log_volumes[first] + log_volumes[second]) / 4
    return np.maximum(apart + unlike, 0.0)


def temporal_groups(X: np.ndarray, clusters: Clusters, n_states: int) -> tuple[np.ndarray, np.ndarray]:
    """Give components that precede and follow the same components to one state.

    Returns each state's weights (N, k) and the transitions (N, N). There must be at least N clusters.
    """
    shares = clusters.responsibilities(X)
    flows = shares[:-1].T @ shares[1:] + _TINY
    if n_states == 1:
        groups = np.zeros(len(flows), dtype=int)
    else:
        profiles = np.sqrt(np.hstack([_rows_to_one(flows), _rows_to_one(flows.T)]))
        groups = cut_tree(ward(profiles), n_states)[:, 0]
    inside = groups == np.arange(n_states)[:, None]
    # Outsiders keep a little weight, since EM can never raise a zero.
    weights = clusters.weights * np.where(inside, 1.0, 0.01)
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
