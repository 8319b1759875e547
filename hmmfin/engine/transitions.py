"""The Markov chain: fixed transitions, or ones driven by inputs.

Driven, the move from i to j at row t has probability proportional to `trans[i, j] * exp(slope[i, j] @ inputs[t])`:
a multinomial logit whose intercepts are `log(trans)`, with the slopes of staying held at zero.
"""

import numpy as np

from hmmfin.engine.blocks import Arrays, Workspace
from hmmfin.engine.design import Design, pair_products, softmax
from hmmfin.engine.population import Population, logarithm, normalised
from hmmfin.engine.recursions import SAFE

SLOPE_PRECISION = 0.01  # of a normal prior on slopes of standardised inputs; keeps them finite when a move is rare
_LARGEST_STEP = 2.0  # in a logit, at inputs two deviations out


class Drivers:
    """The inputs of driven transitions, encoded for the logits and for their Newton step."""

    def __init__(self, inputs: np.ndarray) -> None:
        size = 1 + inputs.shape[1]
        self.pairs = np.array(np.triu_indices(size))
        self.quadratic = Design.of(pair_products(inputs.T, self.pairs))
        self.linear = Design.of(self.quadratic.features[:size])

    @staticmethod
    def coefficients(models: Population) -> np.ndarray:
        logits = np.concatenate([logarithm(models.trans)[..., None], models.slope], axis=-1)
        return logits.reshape(len(models), 1, models.n_states**2, -1)

    def moves(self, coefficients: np.ndarray, n_states: int, work: Workspace) -> np.ndarray:
        """Transition probabilities (rows, states x states, lanes) for one block."""
        moves, width = self.linear.project(coefficients, work, "moves"), coefficients.shape[-1]
        groups = self.linear.n_rows * n_states
        softmax(width)(moves, groups, n_states, SAFE, work.buffer("totals", groups, width))
        return moves

    def statistics(self, work: Workspace, apart: np.ndarray | None) -> Arrays:
        """Sums of what `backward` left, for each sequence if their bounds are given as `apart`."""
        linear, quadratic = (d if apart is None else d.by_sequence(apart) for d in (self.linear, self.quadratic))
        return {
            "logits": linear.accumulate(work["flows"], work, "logits"),
            "curvature": quadratic.accumulate(work["moves"], work, "curvature"),
        }

    def maximise(self, models: Population, stats: Arrays) -> Arrays:
        """One Newton step on each move's logit. Twice these blocks bound the whole Hessian, so they ascend together."""
        size, shape = len(self.linear.features), models.trans.shape
        free = (models.trans > 0) & ~np.eye(models.n_states, dtype=bool)
        gradient = stats["logits"].reshape(*shape, size).copy()
        gradient[..., 1:] -= SLOPE_PRECISION * models.slope
        curvature = np.empty((*shape, size, size))
        curvature[..., *self.pairs] = curvature[..., *self.pairs[::-1]] = stats["curvature"].reshape(*shape, -1)
        curvature += np.diag([1e-9] + [SLOPE_PRECISION] * (size - 1))
        step = np.linalg.solve(curvature, gradient[..., None])[..., 0] * free[..., None]
        reach = np.abs(step[..., :1]) + 2 * np.linalg.norm(step[..., 1:], axis=-1, keepdims=True)
        step /= np.maximum(reach / _LARGEST_STEP, 1.0)
        trans = normalised(models.trans * np.exp(step[..., 0]), models.trans > 0)
        return {"trans": trans, "slope": models.slope + step[..., 1:]}


def matrices(model: Population, inputs: np.ndarray) -> np.ndarray:
    """One driven model's transition matrices (rows, states, states) at `inputs` (rows, inputs)."""
    n = model.n_states
    moves = Drivers(inputs).moves(Drivers.coefficients(model)[0, ..., None], n, Workspace())
    return moves[: len(inputs)].reshape(-1, n, n) * (model.trans[0] > 0)


def is_irreducible(trans: np.ndarray) -> bool:
    """Whether every state leads to every other."""
    return bool(np.linalg.matrix_power((trans > 0) + np.eye(len(trans)), len(trans)).all())


def stationary(trans: np.ndarray) -> np.ndarray:
    """The long-run distribution of an irreducible chain (or of each of several)."""
    n = trans.shape[-1]
    return normalised(np.linalg.solve(np.swapaxes(np.eye(n) - trans + 1, -1, -2), np.ones(n)))
