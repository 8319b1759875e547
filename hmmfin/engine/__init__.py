"""Hidden Markov models on arrays, a population at a time."""

from hmmfin.engine.blocks import threads
from hmmfin.engine.em import EMResult, Rival, baum_welch
from hmmfin.engine.population import Population
from hmmfin.engine.problem import Problem
from hmmfin.engine.sequences import Sequences

__all__ = ["EMResult", "Population", "Problem", "Rival", "Sequences", "baum_welch", "threads"]
