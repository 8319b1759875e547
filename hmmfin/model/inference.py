from hmmfin.model.inputs.settings import generator

__all__ = ["generator"]
