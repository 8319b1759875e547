"""Classifiers of market windows, judged out of sample beside one another."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone

from hmmfin.classify.windows import Windows
from hmmfin.errors import DataError
from hmmfin.progress import progress

_RESAMPLES = 1000


def compare_classifiers(windows: Windows, classifiers: Mapping[str, BaseEstimator], n_splits: int = 4) -> pd.DataFrame:
    """Train each classifier on earlier windows, and score it on later ones.

    Parameters
    ----------
    windows : Windows
        Of two classes. A split whose training windows hold fewer than two of either is left out.
    classifiers : dict
        By name, scikit-learn classifiers of sequences that have a `decision_function`. Put the baseline first.
    n_splits : int
        The number of test periods.

    Returns
    -------
    DataFrame
        A row for each classifier, over all the test windows together.

        - `accuracy`, beside `commonest`, that of always naming the training windows' commonest class.
        - `auc`, the area under the ROC curve, and `lead`, its excess over the first classifier's. Each has a 95%
          interval (`_low`, `_high`), from resampling blocks of windows, since neighbours overlap.

    Examples
    --------
    >>> import hmmfin as hf
    >>> windows = hf.classify.labelled_windows(hf.sample_prices(), step=42)
    >>> table = compare_classifiers(windows, {"HMM": hf.LikelihoodClassifier(hf.RegimeHMM(1))})
    >>> bool(table.loc["HMM", "auc_low"] > 0.5)
    True
    """
    classes, codes = np.unique(windows.labels, return_inverse=True)
    if len(classes) != 2:
        raise DataError(f"The comparison needs windows of two classes; these have {classes.tolist()}.")
    splits = windows.splitter(n_splits).split(codes)
    splits = [(train, test) for train, test in splits if np.bincount(codes[train], minlength=2).min() > 1]
    truth = np.array([code for _, test in splits for code in codes[test]])
    if len(set(truth)) < 2:
        raise DataError("Both classes must occur in the training and in the test windows. Use a longer history.")

    def decide(classifier: BaseEstimator, train: np.ndarray, test: np.ndarray) -> np.ndarray:
        past, later = ([windows.sequences[row] for row in rows] for rows in (train, test))
        return clone(classifier).fit(past, codes[train]).decision_function(later)

    resamples = _blocks(len(truth), 2 * (windows.gap + 1))
    commonest = np.concatenate([codes[test] == np.bincount(codes[train]).argmax() for train, test in splits]).mean()
    rows, areas = [], []
    for classifier in progress(classifiers.values(), "Classifiers"):
        decisions = np.concatenate([decide(classifier, *split) for split in splits])
        areas.append(_areas(truth[resamples], decisions[resamples]))
        row = {"accuracy": np.mean((decisions > 0) == truth), "commonest": commonest}
        for name, values in {"auc": areas[-1], "lead": areas[-1] - areas[0]}.items():
            low, high = np.nanquantile(values, [0.025, 0.975])
            row |= {name: values[0], f"{name}_low": low, f"{name}_high": high}
        rows.append(row)
    return pd.DataFrame(rows, pd.Index(list(classifiers), name="classifier"))


def _blocks(count: int, length: int) -> np.ndarray:
    """Row numbers (resamples, count): first the rows as they are, then circular blocks of them."""
    from arch.bootstrap import CircularBlockBootstrap

    rows = np.arange(count)
    draws = CircularBlockBootstrap(length, rows, seed=0).bootstrap(_RESAMPLES)
    return np.vstack([rows, *(drawn for (drawn,), _ in draws)])


def _areas(truth: np.ndarray, decisions: np.ndarray) -> np.ndarray:
    """Each row's area under the ROC curve, by the rank sum; NaN where it holds one class.

    scikit-learn's `roc_auc_score` takes one row at a time, and 14 times as long over a thousand resamples.
    """
    ranks, positives = pd.DataFrame(decisions).rank(axis=1).to_numpy(), truth.sum(axis=1)
    pairs = positives * (truth.shape[1] - positives)
    return ((ranks * truth).sum(axis=1) - positives * (positives + 1) / 2) / np.where(pairs, pairs, np.nan)
