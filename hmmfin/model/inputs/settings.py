"""A `RegimeHMM`'s settings, checked against each other and against the amount of data."""

from collections.abc import Hashable, Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from hmmfin.engine import Problem
from hmmfin.engine.families import FAMILIES, Family, Specification
from hmmfin.engine.families.restrictions import Restrictions
from hmmfin.engine.recursions import MAX_STATES
from hmmfin.errors import DataError, warn
from hmmfin.model.inputs.encoding import MAX_SYMBOLS, RETURNS, Encoding
from hmmfin.model.inputs.habits import refusing_hmmlearn_keywords
from hmmfin.search.base import Search
from hmmfin.search.criteria import CRITERIA
from hmmfin.search.topology import Topology

Seed = int | np.random.Generator | np.random.RandomState | None

MAX_COMPONENTS, MAX_AR_ORDER = 16, 50
MAX_CELLS = 25_000_000  # rows x states x components, and a tenth of rows x products of columns
MAX_TIED_COEFFICIENTS = 500  # states x components x terms x columns, which are then all solved for at once
_MAX_PATTERN_CELLS = 100_000  # patterns of missing columns x products of columns
_VALUES_PER_PARAMETER = 4
_CHOICES: dict[str, Sequence[object]] = {
    "emission": tuple(FAMILIES),
    "covariance": ("full", "diag", "tied", "spherical"),
    "criterion": CRITERIA,
    "point_mass": ("auto", True, False),
    "values": ("auto", *RETURNS, "levels"),
    "order_by": (None, "volatility", "mean"),
    "ar_form": ("regression", "mean-adjusted"),
}
# Each count's least and greatest values, and what else it may be.
_COUNTS: dict[str, tuple[int, int, tuple[object, ...]]] = {
    "n_states": (1, MAX_STATES, ("auto",)),
    "max_states": (1, MAX_STATES, ()),
    "n_components": (1, MAX_COMPONENTS, ("auto",)),
    "n_symbols": (1, MAX_SYMBOLS, (None,)),
    "ar_order": (0, MAX_AR_ORDER, ()),
    "max_iter": (1, 1_000_000, ()),
}


@dataclass(eq=False, repr=False)
class ModelSettings:
    """The arguments of `RegimeHMM`, which describes them."""

    n_states: int | Literal["auto"] = "auto"
    _: KW_ONLY
    max_states: int = 5
    emission: str = "student"
    covariance: str = "full"
    topology: str | ArrayLike = "ergodic"
    criterion: str = "oehs"
    search: Search | None = None
    random_state: Seed = 0
    values: str = "auto"
    order_by: str | None = None
    names: Sequence[str] | None = None
    n_components: int | Literal["auto"] = "auto"
    n_symbols: int | None = None
    ar_order: int = 0
    ar_form: str = "regression"
    shared: Hashable | Sequence[Hashable] | None = None
    point_mass: bool | Literal["auto"] = "auto"
    max_iter: int = 500
    tol: float = 1e-3
    warm_start: bool = False


ModelSettings.__init__ = refusing_hmmlearn_keywords(ModelSettings.__init__)  # type: ignore[method-assign]


def check_settings(settings: ModelSettings, exog: object = None, transition_exog: object = None) -> None:
    """Raise `ValueError` for a setting that is wrong alone, beside another, or beside the inputs given."""
    for name, choices in _CHOICES.items():
        if (value := getattr(settings, name)) not in choices:
            raise ValueError(f"{name} must be one of {', '.join(map(str, choices))}, not {value!r}.")
    for name, (low, high, others) in _COUNTS.items():
        value = getattr(settings, name)
        if not (low <= int(value) <= high if isinstance(value, Integral) else value in others):
            either = "".join(f"{other!r} or " for other in others)
            raise ValueError(f"{name} must be {either}a whole number from {low} to {high:,}, not {value!r}.")
    if not isinstance(settings.tol, int | float) or not settings.tol > 0:
        raise ValueError(f"tol must be a positive number, not {settings.tol!r}.")
    if not isinstance(settings.search, Search | None):
        raise ValueError(f"search must be None, a GeneticSearch or a Restarts, not {settings.search!r}.")
    if settings.criterion == "kgo" and settings.emission not in ("student", "mixture"):
        raise ValueError(f"criterion='kgo' fits Gaussian mixtures, so leave out emission={settings.emission!r}.")
    if family_of(settings).support != "real" and (settings.ar_order or exog is not None or settings.values != "auto"):
        real = ", ".join(name for name, family in FAMILIES.items() if family.support == "real")
        raise ValueError(f"ar_order, exog and values need one of the emissions {real}.")
    _check_names(settings)
    ergodic = read_topology(settings.topology, settings.n_states).ergodic
    if settings.order_by and not ergodic:
        raise ValueError("order_by needs topology='ergodic': any other topology fixes the order of its states.")
    if lags_remembered(settings) and (not ergodic or exog is not None or transition_exog is not None):
        raise ValueError("ar_form='mean-adjusted' needs topology='ergodic', and takes no exog or transition_exog.")


def check_components(settings: ModelSettings) -> None:
    """hmmlearn's `n_components` counts states. Without a count of states, that is what the user must have meant."""
    if settings.n_components in ("auto", 1) or family_of(settings).has_components:
        return
    cause = "n_components counts the Gaussians in a state of emission='mixture'"
    if settings.n_states == "auto":
        raise ValueError(f"{cause}. For hmmlearn's n_components, write RegimeHMM(n_states={settings.n_components}).")
    warn(f"{cause}, so emission={settings.emission!r} has no use for it.")


def family_of(settings: ModelSettings) -> type[Family]:
    """The kind of emission. KGO's method is one of mixtures."""
    return FAMILIES["mixture" if settings.criterion == "kgo" else settings.emission]


def make_family(settings: ModelSettings, encoding: Encoding, floor: np.ndarray) -> Family:
    """The emission family for rows in this encoding."""
    shape = len(encoding.values.names), len(encoding.alphabet or ())
    restrictions = _restrictions(settings, encoding)
    wanted = Specification(*shape, settings.covariance, floor, encoding.n_regressors, restrictions)
    return family_of(settings).build(wanted)


def generator(random_state: Seed) -> np.random.Generator:
    """From a seed, None, or either kind of NumPy generator."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    return np.random.default_rng(random_state)


def read_topology(topology: str | ArrayLike, n_states: int | str) -> Topology:
    if isinstance(topology, str):
        if topology not in ("ergodic", "left-right"):
            raise ValueError(f"topology must be 'ergodic', 'left-right' or a mask of allowed moves, not {topology!r}.")
        return Topology(left_right=topology == "left-right")
    mask = np.asarray(topology, dtype=bool)
    if mask.ndim != 2 or mask.shape[0] != mask.shape[1] or not 0 < len(mask) <= MAX_STATES:
        raise ValueError(f"A topology mask must be square, for up to {MAX_STATES} states, not of shape {mask.shape}.")
    if n_states not in ("auto", len(mask)):
        raise ValueError(f"The topology mask is for {len(mask)} states, but n_states is {n_states}.")
    if not mask.any(1).all():
        raise ValueError(f"The topology mask allows no move from state {mask.any(1).argmin()}, not even staying.")
    return Topology() if mask.all() else Topology(mask=mask)


def state_counts(settings: ModelSettings) -> range:
    """The counts that the settings allow."""
    count, memory = _fixed_count(settings), lags_remembered(settings)
    counts = range(1, settings.max_states + 1) if count is None else range(count, count + 1)
    fitting = [n for n in counts if n ** (1 + memory) <= MAX_STATES]
    if len(fitting) < min(len(counts), 2):
        n = counts[len(fitting)]
        raise ValueError(
            f"With ar_form='mean-adjusted', {n} states and ar_order={memory} make {n ** (1 + memory):,} histories of "
            f"regimes; the limit is {MAX_STATES}. Use fewer of either, or ar_form='regression'."
        )
    return counts[: len(fitting)]


def refuse_oversize(settings: ModelSettings, encoding: Encoding, rows: int, n_states: int, n_components: int) -> None:
    """Before any memory is taken for it."""
    columns, terms = len(encoding.values.names), 1 + encoding.n_regressors
    memory = lags_remembered(settings)
    if (settings.shared or memory) and n_states * n_components * terms * columns > MAX_TIED_COEFFICIENTS:
        raise DataError(
            f"With shared or mean-adjusted terms, the states may have {MAX_TIED_COEFFICIENTS} coefficients in all. "
            "Use fewer states, columns or regressors."
        )
    products = (terms + columns) ** 2 / 2 - (columns**2 / 2 if settings.covariance in ("diag", "spherical") else 0)
    most = int(MAX_CELLS / max(n_states ** (1 + memory) * n_components, products / 10))
    if rows > most:
        raise DataError(
            f"X has {rows:,} rows; with these states and columns the limit is {most:,}. Use fewer of either."
        )


def supported(counts: range, components: int, topology: Topology, problem: Problem) -> range:
    """The state counts for which there are enough observations."""
    family, design, columns = problem.family, problem.design, problem.data.values.shape[1]
    most = _MAX_PATTERN_CELLS // len(design.features)
    if design.observed is not None and design.n_patterns > most:  # each pattern has matrices of its own
        raise DataError(
            f"X has {design.n_patterns:,} different patterns of missing columns; with this many columns the limit is "
            f"{most:,}. Use fewer columns, or drop the incomplete rows."
        )

    def needed(n: int) -> int:
        emissions = family.n_parameters(n, components)
        if n == 1:
            return max(emissions // columns, columns + 2 if family.support == "real" else 1)
        size = emissions + topology.n_parameters(n, problem.chain.n_inputs)
        return max(_VALUES_PER_PARAMETER * size // columns, n * (columns + 4))

    rows = design.n_rows - len(design.missing_rows)
    largest = next((n for n in reversed(counts) if needed(n) <= rows), None)
    if largest is None:
        wish = f"{counts[0]} states need" if counts[0] > 1 else "even one state needs"
        raise DataError(
            f"X has {rows} usable rows, but {wish} {needed(counts[0])}. Pass more rows or fit a smaller model."
        )
    return range(counts[0], largest + 1)


def lags_remembered(settings: ModelSettings) -> int:
    """How many earlier regimes a row's density depends on."""
    return int(settings.ar_order) if settings.ar_form == "mean-adjusted" else 0


def _fixed_count(settings: ModelSettings) -> int | None:
    if not isinstance(settings.topology, str):
        return len(np.asarray(settings.topology))
    if settings.n_states != "auto":
        return int(settings.n_states)
    return None if settings.names is None else len(settings.names)


def _check_names(settings: ModelSettings) -> None:
    if (names := settings.names) is None:
        return
    text = isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)
    if not text or not 0 < len(set(names)) == len(names) <= MAX_STATES:
        raise ValueError(f"names must be a list of up to {MAX_STATES} different words, one a state, not {names!r}.")
    if len(names) != _fixed_count(settings):
        raise ValueError(f"names has {len(names)} entries, but there are {_fixed_count(settings)} states.")


def _restrictions(settings: ModelSettings, encoding: Encoding) -> Restrictions | None:
    """From `shared`, which names terms as the summary does, or one of their groups."""
    memory, columns = lags_remembered(settings), len(encoding.values.names)
    given = ["lags"] if settings.shared is None and memory else settings.shared
    if given is None:
        return None
    exog = encoding.exog.names if encoding.exog else ()
    spellings: list[tuple[Hashable, ...]] = [("intercept", "mean")]
    spellings += [(f"lag {lag + 1}", "lags") for lag in range(encoding.ar_order) for _ in range(columns)]
    spellings += [(name, "exog", f"slope on {name}") for name in exog]
    wanted = list(given) if isinstance(given, list | tuple) else [given]
    if wanted and family_of(settings).support != "real":
        raise ValueError(f"shared names coefficients of a regression, and emission={settings.emission!r} has none.")
    if unknown := [name for name in wanted if not any(name in term for term in spellings)]:
        known = list(dict.fromkeys(name for term in spellings for name in term[:2]))
        raise ValueError(f"shared names {unknown}, but the terms are {known}. For one variance, use covariance='tied'.")
    if not wanted and not memory:
        return None
    centre, scale = encoding.regressor_units()
    origin = np.zeros(len(centre)) if memory else -centre / scale
    return Restrictions(tuple(any(name in term for name in wanted) for term in spellings), tuple(origin), memory)
