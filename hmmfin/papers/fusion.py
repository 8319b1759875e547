"""Hassan, Nath and Kirley's fusion of a neural transform, a genetic search and likelihood matching."""

import numpy as np

from hmmfin.engine import Population, Problem, Sequences, baum_welch
from hmmfin.engine.families import Gaussian
from hmmfin.papers.matching import LikelihoodMatching

_BAUM_WELCH_PASSES = 10
_MUTATION_RATE, _MUTATION_SIZE = 0.2, 0.3


class FusionForecaster(LikelihoodMatching):
    """Likelihood matching on prices that pass through a layer of tanh units, with a genetic search over both.

    A chromosome holds the layer's weights and the HMM's starting means; Baum-Welch follows. Its fitness is the MAPE
    on the last fifth of the training bars (at most 250), which that HMM has not seen. The likelihood would not do,
    since a transform can inflate it by shrinking the data. Expect this too to lose to "tomorrow equals today".

    Parameters
    ----------
    n_states, n_matches, inputs, window, random_state, warm_start
        As in `LikelihoodMatching`.
    population_size, generations : int
        A warm refit continues the last population, for a quarter of the generations.

    Attributes
    ----------
    history_ : list of float
        The best MAPE in each generation of the last fit.

    Examples
    --------
    >>> import hmmfin as hf
    >>> prices = hf.sample_prices("ibm")[-400:]
    >>> fusion = hf.FusionForecaster(generations=3).fit(prices)
    >>> fusion.history_ == sorted(fusion.history_, reverse=True)
    True
    """

    def __init__(
        self,
        n_states: int = 4,
        *,
        n_matches: int = 10,
        inputs: str = "prices",
        window: int = 1,
        population_size: int = 12,
        generations: int = 8,
        random_state: int = 0,
        warm_start: bool = False,
    ) -> None:
        super().__init__(
            n_states,
            n_matches=n_matches,
            inputs=inputs,
            window=window,
            random_state=random_state,
            warm_start=warm_start,
        )
        self.population_size = population_size
        self.generations = generations

    def _train_model(self, observed: np.ndarray, close: np.ndarray, n_checked: int) -> None:
        if self.population_size < 2 or self.generations < 0:
            raise ValueError("population_size must be 2 or more, and generations 0 or more.")
        rng, size = np.random.default_rng(self.random_state), observed.shape[1]
        self.centre_, self.spread_ = observed.mean(axis=0), observed.std(axis=0) + 1e-12 * np.abs(observed).max()
        self.family_ = Gaussian("full", 1e-6 * np.eye(size))

        def mape(genes: np.ndarray) -> float:
            values = self._transform(genes, observed)
            likelihoods = self._window_likelihoods(self.family_, self._train(genes, values[:-n_checked]), values)
            return 100 * np.abs(np.expm1(self._errors(likelihoods, close, n_checked))).mean()

        # The rows of a chromosome: weights, biases, then a mean for each state.
        shape = self.population_size, size + 1 + self.n_states, size
        continued = self.warm_start and hasattr(self, "population_") and self.population_.shape == shape
        population = self.population_ if continued else rng.normal(0, 0.5, shape)
        errors = np.array([mape(genes) for genes in population])
        self.history_ = [float(errors.min())]
        for _ in range(self.generations // 4 if continued else self.generations):
            children = _breed(population, errors, rng)
            errors = np.append(errors, [mape(genes) for genes in children])
            fittest = np.argsort(errors, kind="stable")[: len(children)]
            population, errors = np.concatenate([population, children])[fittest], errors[fittest]
            self.history_.append(float(errors[0]))
        self.population_: np.ndarray = population
        self.genes_ = population[errors.argmin()]
        self.hmm_ = self._train(self.genes_, self._transform(self.genes_, observed))

    def _likelihoods(self, observed: np.ndarray) -> np.ndarray:
        return self._window_likelihoods(self.family_, self.hmm_, self._transform(self.genes_, observed))

    def _transform(self, genes: np.ndarray, observed: np.ndarray) -> np.ndarray:
        size = observed.shape[1]
        standard = (observed - self.centre_) / self.spread_
        return np.tanh((standard[:, :, None] * genes[:size]).sum(axis=1) / np.sqrt(size) + genes[size])

    def _train(self, genes: np.ndarray, values: np.ndarray) -> Population:
        n, spread = self.n_states, values.std(axis=0) + 1e-3
        start = Population.single(
            start=np.full(n, 1 / n),
            trans=0.8 * np.eye(n) + 0.2 / n,
            mean=(values.mean(axis=0) + 2 * spread * genes[-n:])[:, None, None],
            cov=np.tile(np.diag(spread**2), (n, 1, 1, 1)),
        )
        return baum_welch(Problem(self.family_, Sequences.single(values)), start, _BAUM_WELCH_PASSES).models


def _breed(population: np.ndarray, errors: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Binary tournaments, uniform crossover and Gaussian mutation."""
    first, second = rng.integers(len(population), size=(2, 2, len(population)))
    mothers, fathers = population[np.where(errors[first] <= errors[second], first, second)]
    children = np.where(rng.random(population.shape) < 0.5, mothers, fathers)
    return children + (rng.random(population.shape) < _MUTATION_RATE) * rng.normal(0, _MUTATION_SIZE, population.shape)
