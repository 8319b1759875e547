"""KGO's clustering as a scikit-learn estimator, with the two scores that its paper uses."""

from numbers import Integral
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.metrics import rand_score
from sklearn.metrics.cluster import contingency_matrix
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from hmmfin.errors import DataError
from hmmfin.search.merging import DISTANCES, JUMPS, Clusters, merge_clusters, thorough_labels


class KGO(ClusterMixin, BaseEstimator):
    """Find clusters and their number: run k-means with too many, then merge the closest Gaussians.

    Merging stops before the step at which the distance jumps most. That rule compares merges, so it does not answer
    "one cluster" for rows that differ. Standardise columns of different units first.

    Parameters
    ----------
    n_clusters : int or "auto"
        "auto" takes the largest jump; a number stops the merging there.
    n_initial : int
        How many k-means clusters to start from. The automatic count is below it.
    n_starts : int
        How many k-means runs to take the best of.
    distance : {"bhattacharyya", "hellinger", "euclidean"}
        Between two Gaussians; "euclidean" looks at their means only.
    jump : {"ratio", "difference"}
        How a merge's distance is compared with the one before. The paper takes the difference.
    random_state : int, numpy.random.Generator or None
        Seeds k-means.

    Attributes
    ----------
    n_clusters_ : int
    labels_ : ndarray of shape (rows,)
        The merged cluster of each row. `predict` asks the mixture, and may differ on a border.
    weights_, means_, covariances_ : ndarray
        The Gaussian mixture of the clusters.
    distances_ : pandas.Series
        The distance between the two closest clusters, by the number of clusters left.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> X, truth = make_blobs(300, centers=[(0, 0), (9, 0), (0, 9)], random_state=0)
    >>> found = KGO().fit(X)
    >>> found.n_clusters_, purity(truth, found.labels_)
    (3, 1.0)
    """

    def __init__(
        self,
        n_clusters: int | str = "auto",
        *,
        n_initial: int = 12,
        n_starts: int = 3,
        distance: str = "bhattacharyya",
        jump: str = "ratio",
        random_state: int | np.random.Generator | None = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_initial = n_initial
        self.n_starts = n_starts
        self.distance = distance
        self.jump = jump
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Cluster the rows.

        Parameters
        ----------
        X : array or DataFrame of shape (rows, features)
        y : ignored

        Returns
        -------
        self
        """
        self._check_options()
        rows = self._rows(X, reset=True)
        centre = rows.mean(axis=0)  # k-means expands its squares, which loses digits far from the origin
        labels = thorough_labels(rows - centre, np.random.default_rng(self.random_state), self.n_initial, self.n_starts)
        levels = merge_clusters(rows - centre, labels, self.distance, self.jump)
        count = levels.n_clusters if self.n_clusters == "auto" else int(self.n_clusters)
        if count > levels.n_initial:
            raise DataError(
                f"k-means found only {levels.n_initial} distinct clusters, so n_clusters cannot be {count}."
            )
        self.n_clusters_, self.labels_ = count, levels.labels(count)
        self.weights_, means, self.covariances_ = levels.clusters(count)
        self.means_ = means + centre
        self.distances_ = pd.Series(levels.distances, name=self.distance, dtype=float).rename_axis("clusters")
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Each cluster's probability for each row, under the fitted mixture.

        Parameters
        ----------
        X : array or DataFrame of shape (rows, features)

        Returns
        -------
        ndarray of shape (rows, clusters)
        """
        check_is_fitted(self)
        return Clusters(self.weights_, self.means_, self.covariances_).responsibilities(self._rows(X, reset=False))

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The most probable cluster of each row.

        Parameters
        ----------
        X : array or DataFrame of shape (rows, features)

        Returns
        -------
        ndarray of shape (rows,)
        """
        return self.predict_proba(X).argmax(axis=1)

    def _rows(self, X: ArrayLike, reset: bool) -> np.ndarray:
        try:
            return validate_data(self, X, dtype=np.float64, reset=reset)
        except ValueError as error:
            raise DataError(str(error)) from error

    def _check_options(self) -> None:
        for name, allowed in [("distance", DISTANCES), ("jump", JUMPS)]:
            if getattr(self, name) not in allowed:
                raise ValueError(f"{name} must be one of {allowed}, not {getattr(self, name)!r}.")
        check_scalar(self.n_initial, "n_initial", Integral, min_val=3)
        check_scalar(self.n_starts, "n_starts", Integral, min_val=1)
        if self.n_clusters not in ("auto", *range(1, self.n_initial + 1)):
            raise ValueError(f"n_clusters must be 'auto' or from 1 to n_initial, not {self.n_clusters!r}.")


def pair_accuracy(truth: ArrayLike, labels: ArrayLike) -> float:
    """The share of pairs of rows that both labelings put together, or both apart: the Rand index.

    Parameters
    ----------
    truth, labels : array of shape (rows,)
        Each row's class, and its cluster.

    Returns
    -------
    float
        From 0 to 1.

    Examples
    --------
    >>> round(pair_accuracy([0, 0, 0, 1, 1, 1], [0, 0, 1, 1, 2, 2]), 3)
    0.667
    """
    return float(rand_score(*_paired(truth, labels)))


def purity(truth: ArrayLike, labels: ArrayLike) -> float:
    """The share of rows that belong to their cluster's commonest class. More clusters flatter it.

    Parameters
    ----------
    truth, labels : array of shape (rows,)
        Each row's class, and its cluster.

    Returns
    -------
    float
        From 0 to 1.

    Examples
    --------
    >>> round(purity([0, 0, 0, 1, 1, 1], [0, 0, 1, 1, 2, 2]), 3)
    0.833
    """
    table = contingency_matrix(*_paired(truth, labels))
    return float(table.max(axis=0).sum() / table.sum())


def _paired(truth: ArrayLike, labels: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    truth, labels = np.asarray(truth), np.asarray(labels)
    if truth.ndim != 1 or truth.shape != labels.shape or not len(truth):
        raise DataError(
            f"Give one class and one cluster for each row; the shapes are {truth.shape} and {labels.shape}."
        )
    return truth, labels
