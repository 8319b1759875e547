"""Classifying whole sequences with hidden Markov models."""

from hmmfin.classify.comparison import compare_classifiers
from hmmfin.classify.fisher import FisherScores
from hmmfin.classify.likelihood import LikelihoodClassifier
from hmmfin.classify.windows import Windows, labelled_windows

__all__ = ["FisherScores", "LikelihoodClassifier", "Windows", "compare_classifiers", "labelled_windows"]
