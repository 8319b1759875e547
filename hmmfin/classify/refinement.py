"""Minimum classification error: a genetic search in which one chromosome holds every class's model.

The count of errors is flat almost everywhere, so it has no gradient, and Baum-Welch would climb something else.
"""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from hmmfin.classify.class_models import pose
from hmmfin.engine import Population
from hmmfin.model import RegimeHMM
from hmmfin.model.inputs.rows import Rows
from hmmfin.model.inputs.settings import read_topology
from hmmfin.progress import progress
from hmmfin.search.operators import multiply_genes
from hmmfin.search.space import Space

_SIZE, _MUTATION_RATE, _MUTATION_VARIANCE = 16, 0.1, 0.0025


def minimise_errors(
    models: list[RegimeHMM],
    rows: Rows,
    codes: np.ndarray,
    log_priors: np.ndarray,
    generations: int,
    rng: np.random.Generator,
) -> list[float]:
    """Give the models the best parameters found, in place, and return the training error by generation."""
    problems, offsets = zip(*(pose(model, rows) for model in models))
    spaces = [Space(problem, read_topology(one.topology, one.n_states_), rng) for problem, one in zip(problems, models)]
    own = codes == np.arange(len(models))[:, None, None]
    shifts = (np.array(offsets) + log_priors[:, None])[:, None]
    # An error counts as its class's prior over its class's size, which for empirical priors is the plain error rate.
    costs = (np.exp(log_priors) / np.bincount(codes))[codes]

    def judge(chromosomes: list[Population]) -> np.ndarray:
        """(individuals, 2): the error, and a smooth version of it that breaks ties."""
        scores = np.array([problem.log_likelihood(genes) for problem, genes in zip(problems, chromosomes)]) + shifts
        deficits = np.where(own, -np.inf, scores).max(axis=0) - np.where(own, scores, 0).sum(axis=0)
        return np.column_stack([((deficits >= 0) @ costs).round(12), expit(deficits) @ costs])

    parents = [model.fitted_.model for model in models]  # for each class, its model in every individual, fittest first
    losses = judge(parents)
    history = [float(losses[0, 0])]
    for _ in progress(range(generations), "Refining classes", generations):
        # Two binary tournaments for each child, which takes each class's model from one winner or the other.
        winners = rng.integers(len(losses), size=(2, _SIZE, 2)).min(axis=2)
        children = []
        for space, genes in zip(spaces, parents):
            inherited = np.where(rng.random(_SIZE) < 0.5, *winners)
            mutants = [multiply_genes(genes[k], _MUTATION_RATE, _MUTATION_VARIANCE, rng) for k in inherited]
            children.append(space.repaired(Population.join(mutants)))
        losses = np.vstack([losses, judge(children)])
        fittest = np.lexsort(losses.T[::-1])[:_SIZE]
        parents, losses = [Population.join(both)[fittest] for both in zip(parents, children)], losses[fittest]
        history.append(float(losses[0, 0]))

    for model, genes in zip(models, parents):
        model.fitted_ = replace(model.fitted_, model=genes[0], transitions=genes[0].trans[0])
    return history
