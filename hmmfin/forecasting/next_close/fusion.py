"""Hassan, Nath and Kirley's fusion of a neural transform, a genetic search and likelihood matching."""

from itertools import islice
from numbers import Integral

import numpy as np
from sklearn.utils import check_scalar

from hmmfin.engine import Population, Problem, Sequences, baum_welch
from hmmfin.engine.families import Gaussian
from hmmfin.forecasting.next_close.matching import LikelihoodMatching
from hmmfin.search.genetic_loop import Scored, generations, minimising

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
    population_size : int
        Chromosomes in a generation.
    generations : int
        Of the search. A warm refit continues the last population, for a quarter of the generations.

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
        check_scalar(self.population_size, "population_size", Integral, min_val=2)
        check_scalar(self.generations, "generations", Integral, min_val=0)
        rng, size = np.random.default_rng(self.random_state), observed.shape[1]
        self.centre_, self.spread_ = observed.mean(axis=0), observed.std(axis=0) + 1e-12 * np.abs(observed).max()
        self.family_ = Gaussian("full", 1e-6 * np.eye(size))

        def mape(genes: np.ndarray) -> float:
            values = self._transform(genes, observed)
            likelihoods = self._window_likelihoods(self.family_, self._train(genes, values[:-n_checked]), values)
            return 100 * np.abs(np.expm1(self._errors(likelihoods, close, n_checked))).mean()

        def evaluate(chromosomes: list[np.ndarray]) -> list[Scored[np.ndarray]]:
            return [Scored(genes, float(mape(genes))) for genes in chromosomes]

        toolbox = minimising(evaluate, self.population_size, rng)
        toolbox.register("mate", _uniform_crossover, rng=rng)
        toolbox.register("mutate", _gaussian_mutation, rng=rng)

        if founders := self._resumed(size):
            n_generations = self.generations // 4
        else:  # the rows of a chromosome: weights, biases, then a mean for each state
            founders = list(rng.normal(0, 0.5, (self.population_size, size + 1 + self.n_states, size)))
            n_generations = self.generations
        lineage = list(islice(generations(toolbox, founders), 1 + n_generations))
        self.history_ = [population[0].loss for population in lineage]
        self.genes_ = lineage[-1][0].genes
        self._keep_for_refit([one.genes for one in lineage[-1]], size)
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


def _uniform_crossover(first: np.ndarray, second: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.where(rng.random(first.shape) < 0.5, first, second)


def _gaussian_mutation(genes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return genes + (rng.random(genes.shape) < _MUTATION_RATE) * rng.normal(0, _MUTATION_SIZE, genes.shape)
