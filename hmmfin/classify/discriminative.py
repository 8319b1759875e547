"""Minimum classification error: a genetic search in which one chromosome holds every class's model.

The count of errors is flat almost everywhere, so it has no gradient, and Baum-Welch would climb something else.
"""

from dataclasses import replace
from itertools import islice

import numpy as np
from scipy.special import expit

from hmmfin.classify.class_models import problems_and_offsets
from hmmfin.engine import Population
from hmmfin.model import RegimeHMM
from hmmfin.model.inputs.rows import Rows
from hmmfin.model.inputs.settings import read_topology
from hmmfin.progress import progress
from hmmfin.search import genetic_loop
from hmmfin.search.operators import multiply_genes
from hmmfin.search.space import Space

_SIZE, _MUTATION_RATE, _MUTATION_VARIANCE = 16, 0.1, 0.0025

Chromosome = list[Population]  # a model for each class


def minimise_errors(
    models: list[RegimeHMM],
    rows: Rows,
    codes: np.ndarray,
    log_priors: np.ndarray,
    generations: int,
    rng: np.random.Generator,
) -> list[float]:
    """Give the models the best parameters found, in place, and return the training error by generation."""
    problems, offsets = zip(*problems_and_offsets(models, rows))
    spaces = [Space(problem, read_topology(one.topology, one.n_states_), rng) for problem, one in zip(problems, models)]
    own = codes == np.arange(len(models))[:, None, None]
    shifts = (np.array(offsets) + log_priors[:, None])[:, None]
    # An error counts as its class's prior over its class's size, which for empirical priors is the plain error rate.
    costs = (np.exp(log_priors) / np.bincount(codes))[codes]

    def evaluate(chromosomes: list[Chromosome]) -> list[genetic_loop.Scored[Chromosome]]:
        """Each one's error, and a smooth version of it that breaks ties."""
        by_class = [Population.join(genes) for genes in zip(*chromosomes)]
        scores = np.array([problem.log_likelihood(genes) for problem, genes in zip(problems, by_class)]) + shifts
        deficits = np.where(own, -np.inf, scores).max(axis=0) - np.where(own, scores, 0).sum(axis=0)
        errors, smooth = ((deficits >= 0) @ costs).round(12), expit(deficits) @ costs
        return list(map(genetic_loop.Scored, chromosomes, errors.tolist(), smooth.tolist()))

    def mate(first: Chromosome, second: Chromosome) -> Chromosome:
        """Each class's model from one parent or the other."""
        return [mine if rng.random() < 0.5 else theirs for mine, theirs in zip(first, second)]

    def mutate(chromosome: Chromosome) -> Chromosome:
        mutants = (multiply_genes(genes, _MUTATION_RATE, _MUTATION_VARIANCE, rng) for genes in chromosome)
        return [space.repaired(mutant) for space, mutant in zip(spaces, mutants)]

    toolbox = genetic_loop.minimising(evaluate, _SIZE, rng)
    toolbox.register("mate", mate)
    toolbox.register("mutate", mutate)
    lineage = islice(genetic_loop.generations(toolbox, [[model.fitted_.model for model in models]]), 1 + generations)
    leaders = [population[0] for population in progress(lineage, "Refining classes", 1 + generations)]

    for model, genes in zip(models, leaders[-1].genes):
        model.fitted_ = replace(model.fitted_, model=genes, transitions=genes.trans[0])
    return [leader.loss for leader in leaders]
