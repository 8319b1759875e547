"""Scoring, fitting and propagating beside hmmlearn, on one thread: `python benchmarks/classification_speed.py`.

hmmlearn runs in its default mode and in its scaling mode, whose densities may underflow. It needs minutes to fit the
digits to convergence, so that row takes `--converged`.
"""

import sys
import warnings
from functools import partial

import numpy as np
from classification import spoken_digits
from common import show, timed
from hmmlearn.hmm import CategoricalHMM, GaussianHMM
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

import hmmfin as hf
from hmmfin import abn
from hmmfin.classify import labelled_windows
from hmmfin.engine import threads

MODES = {"default": "log", "scaling": "scaling"}


def scoring():
    windows = labelled_windows(hf.sample_prices(), length=21, step=2)
    fitted = hf.LikelihoodClassifier(hf.RegimeHMM(3, emission="gaussian")).fit(
        windows.sequences[::10], windows.labels[::10]
    )
    arrays = [window.to_numpy()[:, None] for window in windows.sequences]
    peers, theirs = [model.to_hmmlearn() for model in fitted.models_], {}
    for mode, implementation in MODES.items():
        for peer in peers:
            peer.implementation = implementation
        theirs[mode], expected = timed(lambda: [[peer.score(one) for peer in peers] for one in arrays], 2)
    for kind, sequences in [("arrays", arrays), ("Series", windows.sequences)]:
        ours, found = timed(partial(fitted.log_likelihoods, sequences), 2)
        np.testing.assert_allclose(found, expected, atol=1e-6)
        yield {"input": f"{len(arrays)} {kind}", "hmmfin": ours} | {f"x {mode}": theirs[mode] / ours for mode in MODES}


def fit_peer(sequences, n_iter, implementation):
    """The same left-right model from the same start, equal parts of each sequence. hmmlearn's own does worse."""
    peer = GaussianHMM(5, "full", init_params="", n_iter=n_iter, implementation=implementation)
    moves = np.tri(5, k=2) - np.tri(5, k=-1)
    peer.startprob_, peer.transmat_ = np.eye(5)[0], moves / moves.sum(axis=1, keepdims=True)
    parts = [np.vstack(part) for part in zip(*(np.array_split(one, 5) for one in sequences))]
    peer.means_, peer.covars_ = np.array([part.mean(axis=0) for part in parts]), np.array([np.cov(p.T) for p in parts])
    return peer.fit(np.vstack(sequences), [len(one) for one in sequences])


def time_peers(groups, n_iter, implementation, test, hidden):
    """Seconds and accuracy; NaN if the fit underflows."""
    try:
        seconds, peers = timed(lambda: [fit_peer(group, n_iter, implementation) for group in groups])
    except ValueError:
        return np.nan, np.nan
    for peer in peers:
        peer.implementation = "log"  # another digit's recordings would underflow
    return seconds, np.mean(np.argmax([[peer.score(one) for peer in peers] for one in test], axis=1) == hidden)


def fitting():
    train, test, known, hidden = spoken_digits(0)
    groups = [[one for one, label in zip(train, known) if label == digit] for digit in range(10)]
    for name, search, n_iter in [("10 passes", hf.Restarts(budget=10), 10), ("converged", None, 500)]:
        model = hf.LikelihoodClassifier(hf.RegimeHMM(5, emission="gaussian", topology="left-right", search=search))
        model.fit(train, known)  # compiles, or loads what was compiled
        ours, _ = timed(partial(model.fit, train, known))
        row = {"fit": name, "hmmfin": ours, "accuracy": model.score(test, hidden)}
        for mode, implementation in MODES.items() if search or "--converged" in sys.argv else ():
            theirs, accuracy = time_peers(groups, n_iter, implementation, test, hidden)
            row |= {f"x {mode}": theirs / ours, f"accuracy, {mode}": accuracy}
        yield row


def propagating():
    model = [np.array(part) for part in ([0.6, 0.4], [[0.7, 0.3], [0.2, 0.8]], [[0.7, 0.3], [0.1, 0.9]])]
    symbols, limits = np.random.default_rng(0).integers(2, size=10**6), [abn.Interval.around(p, 0.01) for p in model]
    peers = {mode: CategoricalHMM(2, implementation=implementation) for mode, implementation in MODES.items()}
    for peer in peers.values():
        peer.startprob_, peer.transmat_, peer.emissionprob_ = model
    for name, call in {
        **{f"hmmlearn's score, {mode}": partial(peer.score, symbols[:, None]) for mode, peer in peers.items()},
        "log_likelihood": lambda: abn.log_likelihood(*model, symbols),
        "log_likelihood_bounds": lambda: abn.log_likelihood_bounds(*limits, symbols),
        "state_bounds": lambda: abn.state_bounds(*limits, symbols),
    }.items():
        yield {"call": name, "seconds": timed(call, 2)[0]}


if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)  # ten passes, hmmlearn's default, do not converge
    with threads(1), threadpool_limits(1):
        show("Seconds to score 21-day windows under two class models", list(scoring()))
        show("Fitting ten digits to 2,400 recordings", list(fitting()))
        show("A million symbols", list(propagating()))
