"""Baum-Welch on a population, per model and iteration, beside hmmlearn and (if installed) dynamax."""

import os
from importlib.util import find_spec

import markets
import numpy as np
from common import show, timed
from hmmlearn import hmm
from threadpoolctl import threadpool_limits

from hmmfin.engine import Population, Problem, Sequences, threads
from hmmfin.engine.families import Gaussian, GaussianMixture, Student
from hmmfin.engine.script import Script

SIZES = [(2, 1), (3, 1), (4, 3), (8, 3)]
POPULATION, ITERATIONS = 128, 20


def population(family, n_states, count=POPULATION, components=1):
    rng, parts = np.random.default_rng(0), family.blank(count, n_states, components)
    parts["mean"] = rng.normal(0, 0.3, parts["mean"].shape)
    parts["cov"] = parts["cov"] * np.exp(rng.normal(0, 1, (*parts["cov"].shape[:-1], 1)))
    trans = 0.2 * rng.dirichlet(np.ones(n_states), (count, n_states)) + 0.8 * np.eye(n_states)
    return Population.of(start=np.full((count, n_states), 1 / n_states), trans=trans, **parts)


def ours(kind, covariance, X, n_states, n_threads=1, count=POPULATION, components=1):
    family = kind(covariance, 1e-4 * np.eye(X.shape[1]))
    problem, starts = Problem(family, Sequences.single(X)), population(family, n_states, count, components)

    def iterate():
        models, script = starts.copy(), Script()
        objective, successors, _ = problem.step(models, script)
        for _ in range(1, ITERATIONS):
            models.values[...] = successors.values
            script.again()
        return objective[0]

    with threads(n_threads):
        seconds, loglik = timed(iterate, 5)
    return seconds / ITERATIONS / count, loglik


def stock(X, n_states, implementation):
    model = population(Gaussian("diag", np.eye(X.shape[1])), n_states)[0]

    def iterate():
        options = {"n_iter": ITERATIONS, "tol": -np.inf, "init_params": "", "implementation": implementation}
        learner = hmm.GaussianHMM(n_states, covars_prior=0, **options)
        learner.startprob_, learner.transmat_ = model.start[0], model.trans[0]
        learner.means_, learner.covars_ = model.mean[0, :, 0, 0], model.cov[0, :, 0].diagonal(0, 1, 2)
        return learner.fit(X).monitor_.history[-1]

    seconds, loglik = timed(iterate, 5)
    return seconds / ITERATIONS, loglik


def stock_mixture(X, n_states, components, implementation):
    """By the difference between two runs, which leaves out the k-means that GMMHMM always begins with."""

    def fit(n_iter):
        options = {"n_iter": n_iter, "tol": -np.inf, "random_state": 0, "implementation": implementation}
        return hmm.GMMHMM(n_states, components, **options).fit(X)

    return (timed(lambda: fit(11), 2)[0] - timed(lambda: fit(1), 2)[0]) / 10


def dynamax(X, n_states):
    """Its E-step alone (densities, smoother and expected transitions) in float64, under jit and vmap."""
    import jax
    from dynamax.hidden_markov_model import hmm_smoother

    jax.config.update("jax_enable_x64", True)
    models = population(Gaussian("diag", np.eye(X.shape[1])), n_states, 32)

    def expect(start, trans, mean, variance):
        density = jax.scipy.stats.norm.logpdf(X[:, None], mean, variance**0.5).sum(-1)
        posterior = hmm_smoother(start, trans, density)
        return posterior.marginal_loglik, posterior.trans_probs, posterior.smoothed_probs.T @ X

    run = jax.jit(jax.vmap(expect))
    parts = models.start, models.trans, models.mean[:, :, 0, 0], models.cov[:, :, 0].diagonal(0, 2, 3)
    return timed(lambda: jax.block_until_ready(run(*parts)), 4)[0] / len(models)


def on_one_core():
    rows, mixtures = [], []
    for n_states, columns in SIZES:
        X = markets.sample(columns=columns)
        seconds, loglik = ours(Gaussian, "diag", X, n_states)
        row = {"states": n_states, "features": columns, "us": seconds * 1e6}
        for implementation in ("log", "scaling"):
            theirs, wanted = stock(X, n_states, implementation)
            np.testing.assert_allclose(loglik, wanted, rtol=1e-9)
            row[f"x hmmlearn {implementation}"] = theirs / seconds
        if find_spec("dynamax"):
            row["x dynamax"] = dynamax(X, n_states) / seconds
        for name, kind, covariance in [("t", Student, "diag"), ("full", Gaussian, "full"), ("full t", Student, "full")]:
            row[f"cost of {name}"] = ours(kind, covariance, X, n_states)[0] / seconds
        rows.append(row)
        seconds = ours(GaussianMixture, "diag", X, n_states, count=32, components=2)[0]
        ratios = {f"x GMMHMM {mode}": stock_mixture(X, n_states, 2, mode) / seconds for mode in ("log", "scaling")}
        mixtures.append({"states": n_states, "features": columns, "us": seconds * 1e6} | ratios)
    show("Diagonal Gaussian EM on one core, 5,030 days", rows)
    show("Mixture EM with two components on one core", mixtures)


def on_two_threads():
    rows = []
    for n_states, columns in SIZES:
        one, two = (ours(Gaussian, "diag", markets.sample(columns=columns), n_states, n, 256)[0] for n in (1, 2))
        rows.append({"states": n_states, "features": columns, "speed-up": one / two})
    show("Two threads, 256 models", rows)


if __name__ == "__main__":
    on_two_threads()
    if hasattr(os, "sched_setaffinity"):  # JAX has no setting that holds it to one core
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    with threadpool_limits(1):
        on_one_core()
