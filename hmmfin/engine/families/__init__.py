"""Emission families, one to a file."""

from hmmfin.engine.families.base import Family
from hmmfin.engine.families.categorical import Categorical
from hmmfin.engine.families.gaussian import Gaussian
from hmmfin.engine.families.mixture import Mixture
from hmmfin.engine.families.poisson import Poisson
from hmmfin.engine.families.student import Student

__all__ = ["Categorical", "Family", "Gaussian", "Mixture", "Poisson", "Student"]
