import numpy as np
import pytest


@pytest.fixture(scope="session")
def simulate():
    """Makes sequences of two classes with the same two volatilities, one sticky and one restless."""

    def make(count, seed=0, columns=1, stays=(0.95, 0.5)):
        rng, sequences = np.random.default_rng(seed), []
        for number in range(count):
            length = rng.integers(60, 100)
            states = (rng.integers(2) + np.cumsum(rng.random(length) > stays[number % 2])) % 2
            noise = rng.normal(size=(length, columns)).cumsum(axis=1)
            sequences.append(0.01 * (noise * (1 + 4 * states[:, None]) + states[:, None]))
        return sequences, np.array(["sticky", "restless"] * (count // 2))

    return make
