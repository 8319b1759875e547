"""Which moves between states are allowed."""

from dataclasses import dataclass

import numpy as np

LARGEST_JUMP = 2  # of a left-right model


@dataclass(frozen=True, eq=False)
class Topology:
    """Ergodic by default; else `left_right` (Bakis), or a `mask` for one state count."""

    left_right: bool = False
    mask: np.ndarray | None = None

    @property
    def ergodic(self) -> bool:
        return not self.left_right and self.mask is None

    @property
    def ordered(self) -> bool:
        """Whether states are visited in the order of their numbers."""
        return self.left_right if self.mask is None else not np.tril(self.mask, -1).any()

    def starts(self, n_states: int) -> np.ndarray:
        return np.arange(n_states) < (1 if self.left_right else n_states)

    def moves(self, n_states: int) -> np.ndarray:
        if self.left_right:
            return np.tri(n_states, k=LARGEST_JUMP, dtype=bool) & ~np.tri(n_states, k=-1, dtype=bool)
        return np.ones((n_states, n_states), dtype=bool) if self.mask is None else self.mask

    def n_parameters(self, n_states: int, n_inputs: int) -> int:
        """Free parameters of the chain; forbidden moves do not count."""
        starts, moves = np.count_nonzero(self.starts(n_states)), np.count_nonzero(self.moves(n_states))
        return int(starts - 1 + (moves - n_states) * (1 + n_inputs))
