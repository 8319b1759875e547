"""Emission families, one to a file. `FAMILIES` gives each its name as a setting."""

from hmmfin.engine.families.base import Discrete, Family, Specification
from hmmfin.engine.families.categorical import Categorical
from hmmfin.engine.families.gaussian import Gaussian
from hmmfin.engine.families.gaussian_mixture import GaussianMixture
from hmmfin.engine.families.poisson import Poisson
from hmmfin.engine.families.skewed import SkewedStudent
from hmmfin.engine.families.student import Student

FAMILIES: dict[str, type[Family]] = {
    "student": Student,
    "skew-t": SkewedStudent,
    "gaussian": Gaussian,
    "mixture": GaussianMixture,
    "categorical": Categorical,
    "poisson": Poisson,
}

__all__ = [
    "FAMILIES",
    "Categorical",
    "Discrete",
    "Family",
    "Gaussian",
    "GaussianMixture",
    "Poisson",
    "SkewedStudent",
    "Specification",
    "Student",
]
