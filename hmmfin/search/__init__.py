"""Finding the best model: starts, KGO, evolution, and the choice of a state count."""

from hmmfin.search.genetic import GeneticSearch
from hmmfin.search.pipeline import refitting
from hmmfin.search.restarts import Restarts

__all__ = ["GeneticSearch", "Restarts", "refitting"]
