"""The genetic search's settings and presets."""

from numbers import Integral, Real
from typing import Any, Literal, Self

from sklearn.utils import check_scalar

from hmmfin.search.base import Search, SearchOutcome, SearchTask
from hmmfin.search.evolution import SELECTIONS, Evolution

_SURVEY = {"population_size": 20, "structural_rate": 0.0, "patience": None, "budget": 2000}
_PRESETS: dict[str, dict[str, Any]] = {
    "kwong2001": _SURVEY
    | {
        "selection": "roulette",
        "crossover_rate": 0.8,
        "mutation_rate": 0.1,
        "baum_welch_every": 5,
        "baum_welch_steps": 5,
    },
    "figielska2008": _SURVEY | {"mutation_rate": (0.3, 0.02), "baum_welch_every": None},
    "hybrid": _SURVEY
    | {"crossover_rate": 0.8, "mutation_rate": (0.3, 0.02), "baum_welch_every": 5, "baum_welch_steps": 5},
}


class GeneticSearch(Search):
    """Evolve starting models with DEAP.

    By default every child has one state dropped and another split, and then settles by Baum-Welch. The other
    settings are the operators of the evolutionary-training literature; `preset` names its combinations.

    Parameters
    ----------
    budget : int, optional
        The most passes over the data for one state count, final refinement included. By default 100 times the
        squared state count, within 1,000 and 20,000; small models stall long before.
    population_size : int, optional
        Parents, and children in a generation. By default 4, 8 or 16, growing with the model.
    selection : {"tournament", "roulette"}
        How parents are picked: the fitter of two, or with chances that grow with their lead over the worst.
    structural_rate : float
        A child's chance of the drop-and-split mutation.
    crossover_rate : float
        Its chance of taking up to three states from a second parent.
    mutation_rate : float or (float, float)
        Each gene's chance of being multiplied by a normal draw of mean 1. A pair decays from the first rate to the
        second as the budget is spent.
    mutation_variance : float
        The variance of that draw.
    state_count_rate, component_count_rate : float
        A child's chance of one state, or one mixture component, more or fewer. They act where that count is "auto",
        and one run then covers all the counts.
    penalise : bool
        Whether fitness pays BIC's price per parameter when counts vary. Without it the largest model wins.
    baum_welch_every : int or None
        Baum-Welch runs every this many generations, or never.
    baum_welch_steps : int, optional
        The most passes that it then gives a model. By default 12 to 27, growing with the model.
    patience : int, "auto" or None
        Stop after this many generations without progress; "auto" allows larger models more, None never stops early.

    Examples
    --------
    >>> import hmmfin as hf
    >>> search = hf.GeneticSearch.preset("kwong2001", budget=300)
    >>> hf.RegimeHMM(2, search=search).fit(hf.log_returns(hf.sample_prices())).n_passes_ <= 300
    True
    """

    def __init__(
        self,
        budget: int | None = None,
        *,
        population_size: int | None = None,
        selection: str = "tournament",
        structural_rate: float = 1.0,
        crossover_rate: float = 0.0,
        mutation_rate: float | tuple[float, float] = 0.0,
        mutation_variance: float = 0.04,
        state_count_rate: float = 0.0,
        component_count_rate: float = 0.0,
        penalise: bool = True,
        baum_welch_every: int | None = 1,
        baum_welch_steps: int | None = None,
        patience: int | Literal["auto"] | None = "auto",
    ) -> None:
        self.budget = budget
        self.population_size = population_size
        self.selection = selection
        self.structural_rate = structural_rate
        self.crossover_rate = crossover_rate
        self.mutation_rate = mutation_rate
        self.mutation_variance = mutation_variance
        self.state_count_rate = state_count_rate
        self.component_count_rate = component_count_rate
        self.penalise = penalise
        self.baum_welch_every = baum_welch_every
        self.baum_welch_steps = baum_welch_steps
        self.patience = patience

    @classmethod
    def preset(cls, name: str, **changes: object) -> Self:
        """A published combination of operators.

        Parameters
        ----------
        name : {"kwong2001", "figielska2008", "hybrid"}
            "kwong2001" has roulette, crossover and Baum-Welch every five generations; "figielska2008" has a tournament
            and decaying mutation alone; "hybrid" has the tournament, crossover, decay and Baum-Welch.
        **changes
            Settings to change in it.

        Returns
        -------
        GeneticSearch
        """
        if name not in _PRESETS:
            raise ValueError(f"The preset must be one of {', '.join(_PRESETS)}, not {name!r}.")
        return cls(**_PRESETS[name]).set_params(**changes)

    @property
    def varies_states(self) -> bool:
        return self.state_count_rate > 0

    @property
    def varies_components(self) -> bool:
        return self.component_count_rate > 0

    @property
    def penalises(self) -> bool:
        return self.penalise and (self.varies_states or self.varies_components)

    def run(self, task: SearchTask) -> SearchOutcome:
        self._check()
        return Evolution(self, task).run()

    def _check(self) -> None:
        if self.selection not in SELECTIONS:
            raise ValueError(f"selection must be 'tournament' or 'roulette', not {self.selection!r}.")
        for name, value in vars(self).items():
            if name.endswith("_rate"):
                rates = value if name == "mutation_rate" and isinstance(value, tuple) and len(value) == 2 else [value]
                if not all(isinstance(rate, Real) and 0 <= float(rate) <= 1 for rate in rates):
                    raise ValueError(f"{name} must lie between 0 and 1, not {value!r}.")
        for name in ("population_size", "baum_welch_every", "baum_welch_steps", "patience"):
            value = getattr(self, name)
            if value is not None and (name, value) != ("patience", "auto"):
                check_scalar(value, name, Integral, min_val=1)
        check_scalar(self.mutation_variance, "mutation_variance", Real, min_val=0)
