"""Knowledge patterns: the probabilities of every conjunction of a few true-or-false atoms."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike

from hmmfin.abn.intervals import SLACK
from hmmfin.errors import DataError

MAX_ATOMS = 10  # the matrices between conjuncts and quanta have 4 ** atoms cells


class KnowledgePattern:
    """The probabilities of all conjuncts over some atoms.

    Atom i is bit i of a number. Conjunct n says that the atoms in n are true, and leaves the others open.
    Quantum n says that the atoms in n are true and the others false.

    Parameters
    ----------
    atoms : sequence of str
        Up to ten names.
    conjuncts : array of shape (2 ** len(atoms),)
        For atoms (u, v): 1, P(u), P(v), P(u and v).

    Examples
    --------
    >>> pattern = KnowledgePattern(["up", "calm"], [1, 0.54, 0.4, 0.36])
    >>> pattern.quanta, pattern.is_consistent
    (array([0.42, 0.18, 0.04, 0.36]), True)
    >>> round(pattern.revise("up", 1).probability("calm"), 3)
    0.667
    """

    def __init__(self, atoms: Sequence[str], conjuncts: ArrayLike) -> None:
        self.atoms, self.conjuncts = tuple(atoms), _one_per_number(atoms, conjuncts)

    @classmethod
    def from_quanta(cls, atoms: Sequence[str], quanta: ArrayLike) -> "KnowledgePattern":
        """The pattern whose joint distribution is `quanta`.

        Parameters
        ----------
        atoms : sequence of str
            Up to ten names.
        quanta : array of shape (2 ** len(atoms),)
            In the order of their numbers.

        Returns
        -------
        KnowledgePattern
        """
        checked = _one_per_number(atoms, quanta)
        return cls(atoms, _kronecker_power(1, len(atoms)) @ checked)

    @property
    def quanta(self) -> np.ndarray:
        """The probability of each way that the atoms can all be true or false."""
        return _kronecker_power(-1, len(self.atoms)) @ self.conjuncts

    @property
    def is_consistent(self) -> bool:
        """Whether some distribution has these conjuncts."""
        return bool(abs(self.conjuncts[0] - 1) <= SLACK and (self.quanta >= -SLACK).all())

    def probability(self, *atoms: str) -> float:
        """The probability that all the named atoms are true.

        Parameters
        ----------
        *atoms : str
            Some of the pattern's atoms.

        Returns
        -------
        float
        """
        return float(self.conjuncts[sum({self._bit(atom) for atom in atoms})])

    def revise(self, atom: str, probability: float) -> "KnowledgePattern":
        """The pattern after evidence has moved one atom to `probability`; 1 or 0 observes it.

        Parameters
        ----------
        atom : str
            One of the pattern's atoms.
        probability : float
            That it is true, given the evidence.

        Returns
        -------
        KnowledgePattern
        """
        if not self.is_consistent:
            raise DataError(f"The pattern over {self.atoms} is inconsistent: its quanta are {self.quanta}.")
        if not 0 <= probability <= 1:
            raise DataError(f"The probability of {atom} must be from 0 to 1, not {probability}.")
        quanta = np.maximum(self.quanta, 0)
        true = np.arange(len(quanta)) & self._bit(atom) > 0
        for side, share in [(true, probability), (~true, 1 - probability)]:
            before = quanta[side].sum()
            if before > 0:
                quanta[side] *= share / before
            elif share > SLACK:
                raise DataError(f"Impossible evidence: {atom} is certain to be {self.probability(atom) > 0.5}.")
        return self.from_quanta(self.atoms, quanta)

    def __repr__(self) -> str:
        return f"KnowledgePattern({list(self.atoms)}, {self.conjuncts.round(6).tolist()})"

    def _bit(self, atom: str) -> int:
        if atom not in self.atoms:
            raise DataError(f"The pattern has the atoms {self.atoms}, not {atom!r}.")
        return 1 << self.atoms.index(atom)


def is_consistent(patterns: Sequence[KnowledgePattern]) -> bool:
    """Whether each pattern is consistent, and patterns agree on every conjunct that they share.

    For patterns linked without a cycle, as an HMM's are, one joint distribution then has them all.

    Parameters
    ----------
    patterns : list of KnowledgePattern

    Returns
    -------
    bool

    Examples
    --------
    >>> first = KnowledgePattern(["a", "b"], [1, 0.5, 0.4, 0.2])
    >>> is_consistent([first, KnowledgePattern(["b", "c"], [1, 0.7, 0.5, 0.3])])
    False
    """
    stated: dict[frozenset[str], float] = {}
    for pattern in patterns:
        for number, probability in enumerate(pattern.conjuncts):
            conjunct = frozenset(atom for bit, atom in enumerate(pattern.atoms) if number >> bit & 1)
            if abs(stated.setdefault(conjunct, probability) - probability) > SLACK:
                return False
    return all(pattern.is_consistent for pattern in patterns)


def _kronecker_power(sign: int, n_atoms: int) -> np.ndarray:
    return reduce(np.kron, [np.array([[1, sign], [0, 1]])] * n_atoms)


def _one_per_number(atoms: Sequence[str], probabilities: ArrayLike) -> np.ndarray:
    values = np.array(probabilities, dtype=float)
    if not 1 <= len(set(atoms)) == len(atoms) <= MAX_ATOMS:
        raise DataError(f"A pattern has from 1 to {MAX_ATOMS} atoms, all different; got {list(atoms)}.")
    if values.shape != (2 ** len(atoms),):
        raise DataError(f"{len(atoms)} atoms need {2 ** len(atoms)} probabilities; got the shape {values.shape}.")
    return values
