"""Gaussian emissions, whose mean may be a regression.

Parameters: `mean` (states, components, 1 + regressors, columns), the intercept first, and `cov`
(states, components, columns, columns). There is one component, except in a mixture.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from hmmfin.engine.design import Design, pair_products
from hmmfin.engine.expansion import Expanded, unchanged
from hmmfin.engine.families.base import HUGE, Draws, Family, Quantity, Ranges, Specification
from hmmfin.engine.families.restrictions import Restrictions
from hmmfin.engine.population import Population
from hmmfin.engine.quadratic import NO_MASS, exceeds, filled_products, quadratic_forms, regress
from hmmfin.engine.script import Arrays, Script
from hmmfin.engine.sequences import Sequences

_identity = cache(np.eye)
_HEADROOM = 1.01  # times the floor; a covariance below that rests on it


class Components(NamedTuple):
    """Each state's distribution as a mixture of Student-t regressions, which is what forecasts are made of."""

    weights: np.ndarray  # (states, components)
    mean: np.ndarray  # (states, components, 1 + regressors, columns)
    scale: np.ndarray  # (states, components, columns, columns)
    dof: float  # infinite for normal components


@dataclass(frozen=True, eq=False)
class Gaussian(Family):
    """No covariance falls below `floor` (columns, columns) in any direction."""

    covariance: str
    floor: np.ndarray
    n_regressors: int = 0
    restrictions: Restrictions | None = None

    title = "Gaussian"
    support = "real"
    ranges: ClassVar[Ranges] = {"mean": (-HUGE, HUGE), "cov": (-HUGE, HUGE)}
    reported: ClassVar[dict[str, Quantity]] = {}
    hmmlearn_class: ClassVar[str | None] = "GaussianHMM"
    _tied_axis: ClassVar[int] = 1  # of `cov`, along which covariance="tied" shares it

    @classmethod
    def build(cls, wanted: Specification) -> Self:
        return cls(wanted.covariance, wanted.floor, wanted.n_regressors, wanted.restrictions)

    @property
    def _diagonal(self) -> bool:
        return self.covariance in ("diag", "spherical") or len(self.floor) == 1

    @cached_property
    def _pairs(self) -> np.ndarray:
        """Which products of (1, regressors, values) the density needs."""
        return _needed_pairs(1 + self.n_regressors, len(self.floor), self._diagonal)

    @cached_property
    def _feature_of(self) -> np.ndarray:
        return _features_by_pair(1 + self.n_regressors, len(self.floor), self._diagonal)

    @property
    def _identity(self) -> np.ndarray:
        return _identity(len(self.floor))

    @property
    def n_features(self) -> int:
        return self._pairs.shape[1]

    def encode(self, data: Sequences) -> Design:
        size, regressors = 1 + self.n_regressors, () if data.regressors is None else data.regressors.T
        columns, rows = [*regressors, *data.values.T], len(data.values)
        if data.complete:
            return Design.of(pair_products(columns, self._pairs), rows)
        missing = np.isnan(columns)
        absent = missing[size - 1 :].all(0) | missing[: size - 1].any(0)
        features = pair_products(np.where(missing | absent, 0.0, columns), self._pairs)
        features[0, :rows] = ~absent
        partial = missing[size - 1 :] & ~absent
        if not partial.any():
            return Design.of(features, rows)
        codes = 2 ** np.arange(len(partial), dtype=np.uint64) @ partial
        _, example, pattern = np.unique(codes, return_index=True, return_inverse=True)
        observed = np.ascontiguousarray(~partial.T[example])
        return Design.of(features, rows, pattern, len(example), observed=observed)

    def blank(self, count: int, n_states: int, n_components: int) -> Arrays:
        shape = count, n_states, n_components
        mean = np.zeros((*shape, 1 + self.n_regressors, len(self.floor)))
        return {"mean": mean, "cov": np.full((*shape, *self.floor.shape), self._identity)}

    def tables(self, models: Population, design: Design, script: Script) -> Arrays:
        return {"coefficients": quadratic_forms(models, design.observed, self._pairs, script)[0]}

    def _products(self, models: Population, sums: np.ndarray, design: Design, mass: np.ndarray | None) -> np.ndarray:
        """Each hidden component's expected cross products of (1, regressors, values), missing values filled in."""
        if design.observed is None:
            products = sums[:, 0].take(self._feature_of, -1)
        else:
            hidden, rows = self._hidden(models), sums[..., 0] if mass is None else mass.reshape(sums.shape[:3])
            products = filled_products(hidden, design.observed, self._feature_of, sums, rows)
        return products.reshape(len(sums), -1, models.n_components, *self._feature_of.shape)

    def _hidden(self, models: Population) -> Population:
        return Expanded(self.memory).unfold(models) if self.memory else models

    def _by_regime(self, models: Population, sums: np.ndarray) -> np.ndarray:
        """Sums whose second axis is the hidden states, added up within each regime."""
        return sums.reshape(len(sums), models.n_states, -1, *sums.shape[2:]).sum(2) if self.memory else sums

    def estimate(
        self, models: Population, sums: np.ndarray, design: Design, into: Population, mass: np.ndarray | None = None
    ) -> None:
        if self.memory and sums.shape[2] == models.n_states:  # sums by regime count as rows long in that regime
            by_regime, sums = sums, np.zeros((*sums.shape[:2], models.n_states ** (1 + self.memory), self.n_features))
            sums[:, :, unchanged(models.n_states, self.memory)] = by_regime
        weight = self._regress(models, self._products(models, sums, design, mass), into)
        self._constrain(into.cov, weight)

    def _regress(self, models: Population, products: np.ndarray, into: Population) -> np.ndarray:
        """Set the regressions that fit the cross products best, and their residuals' `cov`; return its weight."""
        if not self.restrictions:
            return regress(products, into)
        precision = np.linalg.inv(models.cov).repeat(products.shape[1] // models.n_states, axis=1)
        into.mean[...] = self.restrictions.fit(models.mean, products, precision)
        scatter = self._by_regime(models, _residuals(products, self.restrictions.hidden(into.mean))[1])
        weight = self._by_regime(models, products[..., 0, 0]) + NO_MASS
        into.cov[...] = (scatter + scatter.mT) / (2 * weight[..., None, None])
        return weight

    def _constrain(self, cov: np.ndarray, weight: np.ndarray | None) -> None:
        """Make symmetric matrices, each of some `weight`, the likeliest covariances of this type above the floor."""
        if self.covariance == "tied":
            mass, axis = np.ones(cov.shape) if weight is None else weight[..., None, None], self._tied_axis
            cov[...] = np.add.reduce(cov * mass, axis, keepdims=True) / np.add.reduce(mass, axis, keepdims=True)
        if self._diagonal:
            if self.covariance == "spherical":
                cov[...] = cov.diagonal(0, -2, -1).mean(-1)[..., None, None]
            np.maximum(cov * self._identity if len(self.floor) > 1 else cov, self._lowest, out=cov)
        elif (low := ~exceeds(cov, self.floor)).any():  # far cheaper than the eigenvalues, which few matrices need
            root, inverse_root = self._floor_roots
            values, vectors = np.linalg.eigh(inverse_root @ cov[low] @ inverse_root.T)
            lift = root @ vectors * np.sqrt(np.maximum(1 - values, 0))[..., None, :]
            cov[low] += lift @ lift.mT

    @cached_property
    def _lowest(self) -> np.ndarray:
        """The floor of a diagonal covariance."""
        return self._identity * (self.floor.diagonal().min() if self.covariance == "spherical" else self.floor)

    @cached_property
    def _floor_roots(self) -> tuple[np.ndarray, np.ndarray]:
        root = np.linalg.cholesky(self.floor)
        return root, np.linalg.inv(root)

    def gradient(self, models: Population, stats: Arrays, design: Design) -> Arrays:
        return self._regression_gradient(models, stats["sums"], design, None)

    def _regression_gradient(
        self, models: Population, sums: np.ndarray, design: Design, mass: np.ndarray | None
    ) -> Arrays:
        hidden, products = self._hidden(models), self._products(models, sums, design, mass)
        precision = np.linalg.inv(hidden.cov)
        cross, scatter = _residuals(products, hidden.mean)
        rows = products[..., :1, :1] if mass is None else mass.sum(1)[..., None, None]
        by_mean = cross @ precision
        by_cov = self._by_regime(models, (precision @ scatter @ precision - rows * precision) / 2)
        if self.restrictions and self.memory:
            shape = models.mean.shape[1:]
            changes = self.restrictions.changes(models.mean, np.eye(models.mean[0].size).reshape(-1, *shape))
            by_mean = (changes * by_mean[:, None]).sum((2, 3, 4, 5)).reshape(-1, *shape)
        return {"mean": by_mean, "cov": by_cov * self._identity if self._diagonal else by_cov}

    def repair(self, models: Population) -> None:
        if not self._diagonal:
            models.cov[...] = (models.cov + models.cov.mT) / 2
        self._constrain(models.cov, None)
        if self.restrictions:
            models.mean[...] = self.restrictions.nearest(models.mean)

    def collapsed(self, models: Population, occupancy: np.ndarray) -> np.ndarray:
        if not self._diagonal:
            return np.logical_or.reduce(~exceeds(models.cov, _HEADROOM * self.floor), 2)
        return np.logical_or.reduce(models.cov.diagonal(0, -2, -1) < _HEADROOM * self._lowest.diagonal(), (2, 3))

    def nudge(self, model: Population, state: int, noise: np.ndarray) -> None:
        mean, cov = model.mean[0, state], model.cov[0, state]
        deviations = np.sqrt(cov.diagonal(0, -2, -1))
        shift = noise[: mean.size].reshape(mean.shape) * deviations[:, None]
        mean += 0.5 * shift / np.sqrt(1 + self.n_regressors)
        stretch = np.exp(0.2 * noise[-deviations.size :].reshape(deviations.shape))
        cov *= stretch[:, :, None] * stretch[:, None, :]

    def n_parameters(self, n_states: int, n_components: int) -> int:
        columns = len(self.floor)
        shape = n_states, n_components, 1 + self.n_regressors, columns
        each = {"diag": columns, "spherical": 1}.get(self.covariance, columns * (columns + 1) // 2)
        matrices = n_states * n_components // (shape[self._tied_axis - 1] if self.covariance == "tied" else 1)
        coefficients = len(self.restrictions.basis(shape)) if self.restrictions else math.prod(shape)
        return coefficients + each * matrices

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

    def components(self, model: Population) -> Components:
        """One model's states, in the form that forecasts and diagnostics take."""
        return Components(np.ones((model.n_states, 1)), model.mean[0], model.cov[0], np.inf)

    def spread(self, cov: np.ndarray, prefix: str = "") -> Arrays:
        """Covariances as volatilities and, where the family has any, correlations."""
        deviation = np.sqrt(cov.diagonal(0, -2, -1))
        if self._diagonal:
            return {f"{prefix}volatility": deviation}
        correlation = cov / deviation[..., None] / deviation[..., None, :]
        above = np.where(np.tri(len(self.floor), dtype=bool), np.nan, correlation)
        return {f"{prefix}volatility": deviation, f"{prefix}correlation": above}

    def faults(self, model: Population) -> Iterator[str]:
        for name, matrices in (("floor", self.floor), ("cov", model.cov)):
            if not _positive_definite(matrices):
                yield f"{name} must be symmetric and positive definite"
        if self._diagonal and model.cov[..., self._identity == 0].any():
            yield "cov must be diagonal"
        if self.restrictions and not np.allclose(self.restrictions.nearest(model.mean), model.mean):
            yield "A shared coefficient must be the same in every state"

    def held(self, model: Population, rows: np.ndarray) -> Arrays:
        return dict.fromkeys(("volatility", "correlation"), Gaussian.collapsed(self, model, rows.T)[0])

    def directions(self, model: Population, held: Arrays) -> Iterator[np.ndarray]:
        roots, identity = np.linalg.cholesky(model.cov[0]), self._identity
        if self.restrictions:
            size = roots.diagonal(0, -2, -1).min((0, 1))
            yield from (model.along("mean", ..., one * size) for one in self.restrictions.basis(model.mean.shape[1:]))
        else:
            for state, component, term, column in np.ndindex(model.mean.shape[1:]):
                yield model.along("mean", (state, component, term), roots[state, component, :, column])

        patterns = [identity] if self.covariance == "spherical" else list(map(np.diag, identity))
        for left, right in () if self._diagonal else zip(*np.triu_indices_from(identity, 1)):
            patterns.append(np.outer(identity[left], identity[right]) + np.outer(identity[right], identity[left]))
        place: np.ndarray
        for place in np.argwhere(~held["volatility"][:, None].repeat(model.n_components, 1)):
            tied = [axis == self._tied_axis and self.covariance == "tied" for axis in (1, 2)]
            if not place[tied].any():  # the first of those that share a covariance stands for them all
                root, sharers = roots[*place], tuple(slice(None) if whole else at for at, whole in zip(place, tied))
                yield from (model.along("cov", sharers, root @ pattern @ root.T) for pattern in patterns)

    def to_hmmlearn(self, model: Population) -> dict[str, Any]:
        mean, cov = model.mean[0, :, :, 0], model.cov[0]
        if not self.has_components:
            mean, cov = mean[:, 0], cov[:, 0]
        tied = cov[..., 0, :, :]
        compact = {"full": cov, "tied": tied, "diag": cov.diagonal(0, -2, -1), "spherical": cov[..., 0, 0]}
        shape = {"n_features": len(self.floor), "covariance_type": self.covariance}
        return shape | {"means_": mean, "covars_": compact[self.covariance].copy()}

    @classmethod
    def from_hmmlearn(cls, other: Any) -> Arrays:
        mean = np.array(other.means_, dtype=float)
        mean, columns = mean.reshape(len(mean), -1, mean.shape[-1]), mean.shape[-1]
        # GaussianHMM's public covars_ needs n_features, which is unset until a model has met data.
        cov = np.array(other.covars_ if cls.has_components else other._covars_, dtype=float)
        if other.covariance_type in ("diag", "spherical"):
            cov = cov.reshape(*mean.shape[:2], -1, 1) * np.eye(columns)
        cov = cov.reshape(-1, 1 if other.covariance_type == "tied" else mean.shape[1], columns, columns)
        return {"mean": mean[:, :, None], "cov": np.broadcast_to(cov, (*mean.shape, columns))}


@cache
def _needed_pairs(size: int, columns: int, diagonal: bool) -> np.ndarray:
    left, right = pairs = np.array(np.triu_indices(size + columns))
    return np.ascontiguousarray(pairs[:, (left < size) | (left == right)]) if diagonal else pairs


@cache
def _features_by_pair(size: int, columns: int, diagonal: bool) -> np.ndarray:
    pairs, feature = _needed_pairs(size, columns, diagonal), np.zeros((size + columns, size + columns), dtype=int)
    feature[*pairs] = feature[*pairs[::-1]] = np.arange(pairs.shape[1])
    return feature


def _residuals(products: np.ndarray, mean: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The residuals' cross products with (1, regressors), and with themselves."""
    size = mean.shape[-2]
    cross = products[..., :size, size:] - products[..., :size, :size] @ mean
    return cross, products[..., size:, size:] - mean.mT @ cross - products[..., size:, :size] @ mean


def _positive_definite(matrices: np.ndarray) -> bool:
    variances = matrices.diagonal(0, -2, -1)
    if variances.min() <= HUGE**-2:
        return False
    scaled = matrices / np.sqrt(variances[..., None] * variances[..., None, :])
    return bool(np.allclose(scaled, scaled.mT) and np.linalg.eigvalsh(scaled).min() > 1e-15)
