"""Classifying whole sequences with hidden Markov models."""

from hmmfin.classify.windows import Windows, labelled_windows

__all__ = ["Windows", "labelled_windows"]
