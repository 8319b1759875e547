"""Regressions whose coefficients are tied across states, so that no state's can be fitted alone."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from hmmfin.engine.expansion import adjusted


@dataclass(frozen=True)
class Restrictions:
    """The terms are the intercept and then the regressors. All arrays of them have the shape of `mean`."""

    shared: tuple[bool, ...]  # by term: whether it is the same in every state
    origin: tuple[float, ...]  # by regressor: where a shared intercept is measured
    memory: int = 0  # the lags of a mean-adjusted autoregression, whose intercepts are the regimes' means

    def basis(self, shape: tuple[int, ...]) -> np.ndarray:
        """(free coefficients, states, components, terms, columns), with the intercepts' first."""
        return _basis(self, shape)[0]

    def nearest(self, mean: np.ndarray) -> np.ndarray:
        """The closest coefficients that obey the restrictions."""
        basis, inverse = _basis(self, mean.shape[1:])
        return np.tensordot(mean.reshape(len(mean), -1) @ inverse, basis, 1)

    def hidden(self, mean: np.ndarray) -> np.ndarray:
        """Each hidden state's ordinary regression."""
        return adjusted(mean, self.memory) if self.memory else mean

    def changes(self, mean: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """(models, directions, ...): the derivatives of `hidden`, exact for a direction of means or of lags alone."""
        return self.hidden(mean[:, None] + directions) - self.hidden(mean)[:, None]

    def fit(self, mean: np.ndarray, products: np.ndarray, precision: np.ndarray) -> np.ndarray:
        """Generalised least squares, from each hidden state's cross products of (1, regressors, values).

        Means and lags multiply each other in a mean-adjusted autoregression, so each are fitted given the others.
        """
        size, basis = mean.shape[-2], self.basis(mean.shape[1:])
        squares, cross = products[..., :size, :size], products[..., :size, size:]
        slopes = basis[..., 1:, :].any((1, 2, 3, 4))
        for directions in (basis[~slopes], basis[slopes]) if self.memory else (basis,):
            changes = self.changes(mean, directions)
            flat = changes.reshape(len(mean), len(directions), -1)
            gradient = flat @ ((cross - squares @ self.hidden(mean)) @ precision).reshape(len(mean), -1, 1)
            curvature = flat @ (squares[:, None] @ changes @ precision[:, None]).reshape(flat.shape).mT
            curvature += (1e-10 * curvature + 1e-9) * np.eye(len(directions))
            mean = mean + np.tensordot(np.linalg.solve(curvature, gradient)[..., 0], directions, 1)
        return mean


@lru_cache(maxsize=16)
def _basis(restrictions: Restrictions, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The basis, and the matrix that gives flattened coefficients' coordinates in it."""
    n_states, n_components, n_terms, n_columns = shape
    directions = []
    for term, shared in enumerate(restrictions.shared):
        for owners in [slice(None)] if shared else range(n_states * n_components):
            for column in range(n_columns):
                direction = np.zeros((n_states * n_components, n_terms, n_columns))
                direction[owners, term, column] = 1.0
                if term and restrictions.shared[0]:  # the line then turns about the origin
                    direction[owners, 0, column] = -restrictions.origin[term - 1]
                directions.append(direction.ravel())
    return np.reshape(directions, (-1, *shape)), np.linalg.pinv(directions)
