"""Scoring, fitting and propagating beside hmmlearn, on one thread: `python benchmarks/classification_speed.py`.

The targets are 20 times for scoring short sequences, and 10 times for fitting the digits. hmmlearn needs minutes to
fit them to convergence, so that row takes `--converged`.
"""

import sys
import warnings

import numpy as np
from classification import spoken_digits
from common import show, timed
from hmmlearn.hmm import CategoricalHMM, GaussianHMM
from threadpoolctl import threadpool_limits

import hmmfin as hf
from hmmfin import abn
from hmmfin.classify import labelled_windows
from hmmfin.engine import threads


def scoring():
    windows = labelled_windows(hf.sample_prices(), length=21, step=2)
    fitted = hf.LikelihoodClassifier(hf.RegimeHMM(3, emission="gaussian")).fit(
        windows.sequences[::10], windows.labels[::10]
    )
    arrays = [window.to_numpy()[:, None] for window in windows.sequences]
    peers = [model.to_hmmlearn() for model in fitted.models_]
    theirs, expected = timed(lambda: [[peer.score(one) for peer in peers] for one in arrays])
    for kind, sequences in [("arrays", arrays), ("Series", windows.sequences)]:
        ours, found = timed(lambda sequences=sequences: fitted.log_likelihoods(sequences), 5)
        np.testing.assert_allclose(found, expected, atol=1e-6)
        yield {"input": f"{len(arrays)} {kind}", "hmmlearn": theirs, "hmmfin": ours, "times": theirs / ours}


def fit_peer(sequences, **options):
    """The same left-right model, from hmmlearn's own start for the emissions."""
    peer = GaussianHMM(5, "full", init_params="mc", random_state=0, **options)
    moves = np.tri(5, k=2) - np.tri(5, k=-1)
    peer.startprob_, peer.transmat_ = np.eye(5)[0], moves / moves.sum(axis=1, keepdims=True)
    return peer.fit(np.vstack(sequences), [len(one) for one in sequences])


def fitting():
    train, test, known, hidden = spoken_digits(0)
    classifier = hf.LikelihoodClassifier(hf.RegimeHMM(5, emission="gaussian", topology="left-right"))
    ours, _ = timed(lambda: classifier.fit(train, known), 2)
    yield {"fit": "hmmfin, converged", "seconds": ours, "times": 1, "accuracy": classifier.score(test, hidden)}
    settings = {"hmmlearn, its default 10 iterations": {}}
    if "--converged" in sys.argv:
        settings["hmmlearn, converged"] = {"n_iter": 500}
    groups = [[one for one, label in zip(train, known) if label == digit] for digit in range(10)]
    for name, options in settings.items():
        theirs, peers = timed(lambda options=options: [fit_peer(group, **options) for group in groups])
        accuracy = np.mean(np.argmax([[peer.score(one) for peer in peers] for one in test], axis=1) == hidden)
        yield {"fit": name, "seconds": theirs, "times": theirs / ours, "accuracy": accuracy}


def propagating():
    model = [np.array(part) for part in ([0.6, 0.4], [[0.7, 0.3], [0.2, 0.8]], [[0.7, 0.3], [0.1, 0.9]])]
    symbols, limits = np.random.default_rng(0).integers(2, size=10**6), [abn.Interval.around(p, 0.01) for p in model]
    peer = CategoricalHMM(2)
    peer.startprob_, peer.transmat_, peer.emissionprob_ = model
    for name, call in {
        "hmmlearn's score": lambda: peer.score(symbols[:, None]),
        "log_likelihood": lambda: abn.log_likelihood(*model, symbols),
        "log_likelihood_bounds": lambda: abn.log_likelihood_bounds(*limits, symbols),
        "state_bounds": lambda: abn.state_bounds(*limits, symbols),
    }.items():
        yield {"call": name, "seconds": timed(call, 2)[0]}


if __name__ == "__main__":
    warnings.simplefilter("ignore", hf.DataWarning)
    with threads(1), threadpool_limits(1):
        show("Seconds to score 21-day windows under two class models", list(scoring()))
        show("Fitting ten digits to 2,400 recordings", list(fitting()))
        show("A million symbols", list(propagating()))
