from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator
from sklearn.metrics import roc_auc_score

import hmmfin as hf
from hmmfin.classify import labelled_windows
from hmmfin.classify.comparison import compare_classifiers


class Size(BaseEstimator):
    """Calls a window turbulent by its deviation, and insists that it was trained on earlier days."""

    def __init__(self, sign=1):
        self.sign = sign

    def fit(self, X, y):
        self.last_ = max(window.index[-1] for window in X)
        return self

    def decision_function(self, X):
        assert all(window.index[0] > self.last_ for window in X)
        return self.sign * (np.round([window.std() for window in X], 3) - 0.0155)  # rounded, so that some tie


@pytest.fixture(scope="module")
def windows():
    return labelled_windows(hf.sample_prices(), step=21)


def test_the_scores_agree_with_scikit_learn(windows):
    table = compare_classifiers(windows, {"size": Size(), "reversed": Size(-1)})
    tested = np.concatenate([test for _, test in windows.splitter(4).split(windows.labels)])
    truth = (windows.labels == "turbulent").to_numpy()[tested]
    decisions = Size().fit(windows.sequences[:1], None).decision_function([windows.sequences[row] for row in tested])
    area = roc_auc_score(truth, decisions)
    assert table["auc"].tolist() == pytest.approx([area, 1 - area])
    assert table["lead"].tolist() == pytest.approx([0, 1 - 2 * area])
    assert table.loc["size", ["accuracy", "commonest"]].tolist() == [np.mean((decisions > 0) == truth), np.mean(~truth)]
    assert 0.5 < table.loc["size", "auc_low"] < area < table.loc["size", "auc_high"]
    assert table.loc["reversed", "lead_high"] < 0


def test_intervals_mostly_cover_a_half_when_labels_are_noise(windows):
    rng, covered = np.random.default_rng(0), 0
    for _ in range(20):
        noise = replace(windows, labels=pd.Series(rng.integers(2, size=len(windows.labels))))
        row = compare_classifiers(noise, {"size": Size()}).iloc[0]
        covered += row["auc_low"] < 0.5 < row["auc_high"]
    assert covered >= 16


@pytest.mark.parametrize(
    ("rare", "message"), [(slice(0), "two classes"), (slice(5), "Both classes"), (slice(-5, None), "Both classes")]
)
def test_a_missing_class_is_refused(windows, rare, message):
    labels = pd.Series("calm", windows.labels.index)
    labels.iloc[rare] = "turbulent"
    with pytest.raises(hf.DataError, match=message):
        compare_classifiers(replace(windows, labels=labels), {"size": Size()})
