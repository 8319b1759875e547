"""Crossover and mutations. Each returns a new model of one individual, which the caller repairs."""

import numpy as np

from hmmfin.engine import Population
from hmmfin.search.space import Individual, Space


def exchange_states(first: Population, second: Population, rng: np.random.Generator) -> Population:
    """`first` with up to three states of `second`: their emissions and, if the counts agree, their transitions."""
    child, shared = first[0], min(first.n_states, second.n_states)
    if first.n_components == second.n_components:
        states = rng.choice(shared, min(3, max(1, shared - 1)), replace=False)
        for name, part in child.parts().items():
            other = getattr(second, name)
            if part.ndim > 1 and name != "start" and part.shape[2:] == other.shape[2:]:
                part[:, states] = other[:, states]
    return child


def multiply_genes(model: Population, rate: float, variance: float, rng: np.random.Generator) -> Population:
    """Each gene, with probability `rate`, times a normal draw of mean 1. Covariances are scaled axis by axis."""
    child = model[0]
    for name, part in child.parts().items():
        shape = part.shape[:-1] if name == "cov" else part.shape
        factor = np.where(rng.random(shape) < rate, rng.normal(1, np.sqrt(variance), shape), 1.0)
        factor = factor if name in ("mean", "slope") else np.abs(factor)
        part *= factor[..., None] * factor[..., None, :] if name == "cov" else factor
    return child


def _with_twins(space: Space, model: Population, order: list[int], state: int) -> Population:
    """The states in `order`, where the two copies of `state` share its arrivals and move apart."""
    child, twins = model.take_states(order), [k for k, source in enumerate(order) if source == state]
    child.trans[0][:, twins] /= 2
    if space.rng.random() < 0.5:  # twins may differ in what they emit now, or be two lasting regimes
        child.trans[0][np.ix_(twins, twins)] *= [[1.9, 0.1], [0.1, 1.9]]
    noise = space.rng.standard_normal(child.values.size)
    space.problem.family.nudge(child, twins[0], noise)
    space.problem.family.nudge(child, twins[1], -noise)
    return space.reopened(child)


def _pick(weights: np.ndarray, rng: np.random.Generator) -> int:
    return int(np.argmax(weights / rng.standard_exponential(len(weights))))


def _state_to_drop(parent: Individual, rng: np.random.Generator) -> int:
    return _pick(1.0 + 1e3 * parent.degenerate, rng)


def _state_to_split(parent: Individual, rng: np.random.Generator, but: int = -1) -> int:
    return _pick((np.sqrt(parent.occupancy) + 1e-9) * (np.arange(len(parent.occupancy)) != but), rng)


def split_state(space: Space, parent: Individual) -> Population:
    """One state more: a twin comes right after the state that it copies."""
    state = _state_to_split(parent, space.rng)
    return _with_twins(space, parent.model, sorted([*range(parent.model.n_states), state]), state)


def drop_state(space: Space, parent: Individual) -> Population:
    """One state fewer."""
    order = np.delete(np.arange(parent.model.n_states), _state_to_drop(parent, space.rng))
    return space.reopened(parent.model.take_states(order))


def relocate_state(space: Space, parent: Individual) -> Population:
    """The structural mutation: drop one state and split another. It jumps between the optima that trap EM."""
    dropped = _state_to_drop(parent, space.rng)
    state = _state_to_split(parent, space.rng, but=dropped)
    order = [state if k == dropped else k for k in range(parent.model.n_states)]
    return _with_twins(space, parent.model, sorted(order) if space.topology.ordered else order, state)


def split_component(space: Space, model: Population) -> Population:
    """One component more in every state."""
    split = int(space.rng.integers(model.n_components))
    child = _take_components(model, [*range(model.n_components), split])
    child.weight[:, :, [split, -1]] /= 2
    deviations = np.sqrt(child.cov[:, :, split].diagonal(0, -2, -1))
    shift = 0.5 * deviations * space.rng.standard_normal(deviations.shape)
    child.mean[:, :, split, 0] += shift
    child.mean[:, :, -1, 0] -= shift
    return child


def drop_component(space: Space, model: Population) -> Population:
    """One component fewer in every state."""
    dropped = space.rng.integers(model.n_components)
    return _take_components(model, [k for k in range(model.n_components) if k != dropped])


def relocate_component(space: Space, model: Population) -> Population:
    """The structural mutation, on a mixture's components."""
    return split_component(space, drop_component(space, model))


def _take_components(model: Population, order: list[int]) -> Population:
    return model.replace(**{name: getattr(model, name)[:, :, order] for name in ("weight", "mean", "cov")})
