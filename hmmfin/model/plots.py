"""A fitted model's figures."""

from hmmfin.model.inference import Inference


class Plots(Inference):
    pass
