"""The same model as one of hmmlearn's, in both directions."""

import numpy as np
from hmmlearn.base import BaseHMM

from hmmfin.engine import Population
from hmmfin.engine.families import FAMILIES, Family
from hmmfin.engine.transitions import is_irreducible, stationary
from hmmfin.errors import DataError
from hmmfin.model.fitted import Fitted
from hmmfin.model.inputs.encoding import Encoding, Scaling
from hmmfin.model.inputs.settings import ModelSettings, make_family
from hmmfin.model.inputs.training import guess_holds
from hmmfin.model.saving.saved_model import SavedModel
from hmmfin.storage import checking


def to_hmmlearn(fitted: Fitted) -> BaseHMM:
    encoding, family = fitted.encoding, fitted.family
    for present, what in (
        (not family.hmmlearn_class, f"{family.title} emissions. Fit with emission='gaussian' or 'mixture'"),
        (encoding.n_regressors, "regression. Fit without exog and ar_order"),
        (encoding.transition_exog, "driven transitions. Fit without transition_exog"),
        (encoding.zero_share.any(), "point mass for the exact zeros in this data. Fit with point_mass=False"),
    ):
        if present:
            raise ValueError(f"hmmlearn has no {what}.")
    model = fitted.in_units()
    other = _classes()[type(family)](n_components=model.n_states, init_params="")
    other.startprob_, other.transmat_ = model.start[0], model.trans[0]
    for name, value in family.to_hmmlearn(model).items():
        setattr(other, name, value)
    return other


def from_hmmlearn(other: BaseHMM) -> SavedModel:
    classes = _classes()
    emission = next((name for name, family in FAMILIES.items() if isinstance(other, classes.get(family, ()))), None)
    if emission is None:
        known = ", ".join(kind.__name__ for kind in classes.values())
        raise TypeError(f"from_hmmlearn takes one of hmmlearn's {known}, not {type(other).__name__}.")
    with checking("The hmmlearn model's parameters are not valid:"), np.errstate(all="ignore"):
        try:
            start, trans = np.array(other.startprob_, dtype=float), np.array(other.transmat_, dtype=float)
            parts = FAMILIES[emission].from_hmmlearn(other)
        except AttributeError as unset:
            raise DataError(f"It has no {str(unset.name).lstrip('_')}. Fit it, or set them, first.") from None
        topology = "ergodic" if trans.all() else (trans != 0).tolist()
        settings = ModelSettings(len(start), emission=emission, topology=topology)
        encoding = _encoding(other, settings, parts)
        model = Population.single(start=start, trans=trans, **parts)
        family = make_family(settings, encoding, 1e-30 * np.eye(len(encoding.values.names)))
        if family.has_components:
            settings.n_components = model.n_components
        names = tuple(f"state {k}" for k in range(len(start)))
        share = stationary(trans) if is_irreducible(trans) else np.full(len(start), np.nan)
        unchecked = SavedModel(settings, Fitted(encoding, family, model, names, share, trans))
        # Passing through a file's form puts the parameters to the checks that protect the engine.
        return SavedModel.from_dict(unchecked.to_dict())


def _classes() -> dict[type[Family], type[BaseHMM]]:
    from hmmlearn import hmm  # slow to import, and no fit needs it

    return {family: getattr(hmm, family.hmmlearn_class) for family in FAMILIES.values() if family.hmmlearn_class}


def _encoding(other: BaseHMM, settings: ModelSettings, parts: dict[str, np.ndarray]) -> Encoding:
    """The parameters are put in the engine's units, and the settings are completed, in place."""
    support = FAMILIES[settings.emission].support
    if support != "real":
        width = next(iter(parts.values())).shape[1]
        if support == "counts":
            return Encoding(Scaling.identity(tuple(range(width))), np.zeros(width), (support,) * width)
        settings.n_symbols = width
        return Encoding(Scaling.identity((0,)), np.zeros(1), (support,), tuple(range(width)))

    settings.covariance, settings.point_mass = other.covariance_type, False
    mean, columns = parts["mean"], parts["mean"].shape[-1]
    # Standardised only so far as that can be undone to the last bit: by powers of two, and by a centre that cancels.
    deviation, middle = np.sqrt(parts["cov"].diagonal(0, -2, -1).mean((0, 1))), mean.mean((0, 1, 2))
    centre = np.where((mean - middle + middle == mean).all((0, 1, 2)), middle, 0.0)
    scaling = Scaling(tuple(range(columns)), False, centre, 2 ** np.round(np.log2(deviation)))
    parts["mean"], parts["cov"] = scaling.apply(mean), parts["cov"] / scaling.squares
    holds = tuple(map(guess_holds, scaling.names, np.abs(mean).max((0, 1, 2)), deviation))
    return Encoding(scaling, np.zeros(columns), holds)
