"""Gaussian emissions, whose mean may be a regression.

Parameters: `mean` (states, components, 1 + regressors, columns), the intercept first, and `cov`
(states, components, columns, columns). There is one component, except in a mixture.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hmmfin.engine.blocks import Arrays
from hmmfin.engine.design import TILE, Design, pair_products
from hmmfin.engine.families.base import Draws, Family
from hmmfin.engine.population import Population
from hmmfin.engine.sequences import Sequences

_NO_MASS = 1e-100


@dataclass(frozen=True, eq=False)
class Gaussian(Family):
    """No covariance falls below `floor` (columns, columns) in any direction."""

    covariance: str
    floor: np.ndarray
    n_regressors: int = 0

    @cached_property
    def _diagonal(self) -> bool:
        return self.covariance in ("diag", "spherical") or len(self.floor) == 1

    @cached_property
    def _pairs(self) -> np.ndarray:
        """Which products of (1, regressors, values) the density needs."""
        left, right = pairs = np.array(np.triu_indices(1 + self.n_regressors + len(self.floor)))
        return pairs[:, (left <= self.n_regressors) | (left == right)] if self._diagonal else pairs

    @cached_property
    def _feature_of(self) -> np.ndarray:
        feature = np.zeros((1 + self._pairs.max(),) * 2, dtype=int)
        feature[*self._pairs] = feature[*self._pairs[::-1]] = np.arange(self._pairs.shape[1])
        return feature

    @cached_property
    def _multiplicity(self) -> np.ndarray:
        return np.where(self._pairs[0] == self._pairs[1], 1.0, 2.0)

    @cached_property
    def _identity(self) -> np.ndarray:
        return np.eye(len(self.floor))

    @property
    def n_features(self) -> int:
        return self._pairs.shape[1]

    def encode(self, data: Sequences) -> Design:
        size, regressors = 1 + self.n_regressors, () if data.regressors is None else data.regressors.T
        columns = [*regressors, *data.values.T]
        if not any(np.isnan(column).any() for column in columns):
            return Design.of(pair_products(columns, self._pairs))
        missing = np.isnan(columns)
        absent = missing[size - 1 :].all(0) | missing[: size - 1].any(0)
        features = pair_products(np.where(missing | absent, 0.0, columns), self._pairs)
        features[0, :-TILE] = ~absent
        partial = missing[size - 1 :] & ~absent
        if not partial.any():
            return Design.of(features)
        codes = 2 ** np.arange(len(partial), dtype=np.uint64) @ partial
        _, example, pattern = np.unique(codes, return_index=True, return_inverse=True)
        return Design.of(features, pattern, len(example), observed=~partial.T[example])

    def blank(self, count: int, n_states: int, n_components: int) -> Arrays:
        shape = count, n_states, n_components
        mean = np.zeros((*shape, 1 + self.n_regressors, len(self.floor)))
        return {"mean": mean, "cov": np.tile(self._identity, (*shape, 1, 1))}

    def _precision(self, cov: np.ndarray, observed: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """The inverse and log determinant of each pattern's observed part, with patterns as second axis."""
        cov, seen = cov[:, None], self._identity
        if observed is not None:
            both = (observed[:, :, None] & observed[:, None, :])[:, None, None]
            cov, seen = np.where(both, cov, self._identity), both * self._identity
        if self._diagonal:
            variances = cov.diagonal(0, -2, -1)
            return seen / variances[..., None], np.log(variances).sum(-1)
        inverse = np.linalg.inv(cov)
        return inverse if observed is None else inverse * both, np.linalg.slogdet(cov)[1]

    def _distances(self, models: Population, design: Design) -> tuple[np.ndarray, np.ndarray]:
        """Coefficients of the squared Mahalanobis distance, and the log determinants."""
        precision, log_det = self._precision(models.cov, design.observed)
        mean, size = models.mean, 1 + self.n_regressors
        residual = np.empty((len(mean), 1, *mean.shape[1:3], *self._feature_of.shape[1:], len(self.floor)))
        residual[:, 0, ..., :size, :], residual[..., size:, :] = -mean, self._identity
        form = residual @ precision @ residual.mT
        return form[..., *self._pairs] * self._multiplicity, log_det

    def _dimensions(self, design: Design) -> np.ndarray:
        """Observed columns by pattern, shaped (patterns, 1, 1)."""
        return np.reshape(len(self.floor) if design.observed is None else design.observed.sum(1), (-1, 1, 1))

    def tables(self, models: Population, design: Design) -> Arrays:
        distance, log_det = self._distances(models, design)
        distance[..., 0] += log_det + self._dimensions(design) * np.log(2 * np.pi)
        return {"coefficients": -0.5 * distance.reshape(*distance.shape[:2], -1, self.n_features)}

    def _products(self, models: Population, sums: np.ndarray, design: Design, mass: np.ndarray | None) -> np.ndarray:
        """Each component's expected cross products of (1, regressors, values), with missing values filled in."""
        products = sums.reshape(*sums.shape[:2], models.n_states, -1, self.n_features)[..., self._feature_of]
        if design.observed is None:
            return products[:, 0]
        size, cov = 1 + self.n_regressors, models.cov[:, None]
        gain = cov @ self._precision(models.cov, design.observed)[0]
        fill = np.tile(np.eye(products.shape[-1]), (*gain.shape[:-2], 1, 1))
        fill[..., size:, :size], fill[..., size:, size:] = (self._identity - gain) @ models.mean[:, None].mT, gain
        filled = fill @ products @ fill.mT
        mass = products[..., 0, 0] if mass is None else mass
        filled[..., size:, size:] += mass[..., None, None] * (cov - gain @ cov)
        return filled.sum(1)

    def estimate(self, models: Population, sums: np.ndarray, design: Design, mass: np.ndarray | None = None) -> Arrays:
        products, size = self._products(models, sums, design, mass), 1 + self.n_regressors
        cross, weight = products[..., :size, size:], products[..., :1, :1] + _NO_MASS
        if size == 1:
            mean = cross / weight
        else:
            mean = np.linalg.solve(products[..., :size, :size] + 1e-12 * weight * np.eye(size), cross)
        scatter = products[..., size:, size:] - cross.mT @ mean
        return {"mean": mean, "cov": self._constrained(scatter, weight)}

    @property
    def _tied_axis(self) -> int:
        return 1

    def _constrained(self, scatter: np.ndarray, weight: np.ndarray | float = 1.0) -> np.ndarray:
        """The likeliest covariances of this type above the floor."""
        cov = scatter / weight
        if self.covariance == "tied":
            weight = np.broadcast_to(weight, cov.shape)
            cov[...] = scatter.sum(self._tied_axis, keepdims=True) / weight.sum(self._tied_axis, keepdims=True)
        if self._diagonal:
            variances, lowest = cov.diagonal(0, -2, -1), self.floor.diagonal()
            if self.covariance == "spherical":
                variances, lowest = variances.mean(-1, keepdims=True), lowest.min()
            return np.maximum(variances, lowest)[..., None] * self._identity
        cov = (cov + cov.mT) / 2
        try:
            np.linalg.cholesky(cov - self.floor)  # far cheaper than the eigenvalues, and nearly always enough
        except np.linalg.LinAlgError:
            root = np.linalg.cholesky(self.floor)
            values, vectors = np.linalg.eigh(self._whitened(cov))
            lift = root @ vectors * np.sqrt(np.maximum(1 - values, 0))[..., None, :]
            cov += lift @ lift.mT
        return cov

    def _whitened(self, cov: np.ndarray) -> np.ndarray:
        inverse_root = np.linalg.inv(np.linalg.cholesky(self.floor))
        return inverse_root @ cov @ inverse_root.T

    def gradient(self, models: Population, stats: Arrays, design: Design, mass: np.ndarray | None = None) -> Arrays:
        products, size = self._products(models, stats["sums"], design, mass), 1 + self.n_regressors
        mean, precision = models.mean, self._precision(models.cov, None)[0][:, 0]
        cross = products[..., :size, size:] - products[..., :size, :size] @ mean
        scatter = products[..., size:, size:] - mean.mT @ cross - products[..., size:, :size] @ mean
        rows = products[..., :1, :1] if mass is None else mass.sum(1)[..., None, None]
        by_cov = (precision @ scatter @ precision - rows * precision) / 2
        return {"mean": cross @ precision, "cov": by_cov * self._identity if self._diagonal else by_cov}

    def repair(self, models: Population) -> None:
        models.cov[...] = self._constrained(models.cov)

    def collapsed(self, models: Population, occupancy: np.ndarray) -> np.ndarray:
        if self._diagonal:
            lowest = self.floor.diagonal().min() if self.covariance == "spherical" else self.floor.diagonal()
            headroom = models.cov.diagonal(0, -2, -1) / lowest
        else:
            headroom = np.linalg.eigvalsh(self._whitened(models.cov))
        return (headroom < 1.01).any((2, 3))

    def nudge(self, model: Population, state: int, noise: np.ndarray) -> None:
        mean, cov = model.mean[0, state], model.cov[0, state]
        deviations = np.sqrt(cov.diagonal(0, -2, -1))
        shift = noise[: mean.size].reshape(mean.shape) * deviations[:, None]
        mean += 0.5 * shift / np.sqrt(1 + self.n_regressors)
        stretch = np.exp(0.2 * noise[-deviations.size :].reshape(deviations.shape))
        cov *= stretch[:, :, None] * stretch[:, None, :]

    def n_parameters(self, models: Population) -> int:
        columns, shape = len(self.floor), models.cov.shape
        each = {"diag": columns, "spherical": 1}.get(self.covariance, columns * (columns + 1) // 2)
        matrices = shape[1] * shape[2] // (shape[self._tied_axis] if self.covariance == "tied" else 1)
        return models.mean[0].size + each * matrices

    def moments(self, model: Population) -> tuple[np.ndarray, np.ndarray]:
        return model.mean[0, :, 0, 0], model.cov[0, :, 0]

    def _deviations(self, cov: np.ndarray, chosen: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A centred normal draw from each `chosen` one of the covariances."""
        draws = rng.standard_normal((len(chosen), len(self.floor)))
        for number, root in enumerate(np.linalg.cholesky(cov.reshape(-1, *self.floor.shape))):
            draws[chosen == number] @= root.T
        return draws

    def sample(self, model: Population, states: np.ndarray, rng: np.random.Generator) -> Draws:
        return model.mean[0, states, 0, 0] + self._deviations(model.cov, states, rng), np.zeros_like(states)
