"""The same model as one of hmmlearn's, in both directions."""

from typing import Any

import numpy as np
from hmmlearn import hmm

from hmmfin.engine import Population
from hmmfin.engine.transitions import is_irreducible, stationary
from hmmfin.errors import DataError
from hmmfin.model import files
from hmmfin.model.estimator import RegimeHMM
from hmmfin.model.fitted import Fitted
from hmmfin.model.inputs import training
from hmmfin.model.inputs.encoding import Encoding, Scaling

_CLASSES = {
    "gaussian": hmm.GaussianHMM,
    "mixture": hmm.GMMHMM,
    "categorical": hmm.CategoricalHMM,
    "poisson": hmm.PoissonHMM,
}
_NEEDED = {
    "gaussian": ("means_", "_covars_"),
    "mixture": ("means_", "covars_", "weights_"),
    "categorical": ("emissionprob_",),
    "poisson": ("lambdas_",),
}


def to_hmmlearn(model: RegimeHMM) -> Any:
    fitted, encoding, parts = model._fit, model._fit.encoding, model._fit.model.parts()
    for present, what in (
        ("dof" in parts, "Student-t emissions. Fit with emission='gaussian' or 'mixture'"),
        (encoding.n_regressors, "regression. Fit without exog and ar_order"),
        (encoding.transition_exog, "driven transitions. Fit without transition_exog"),
        (encoding.zero_share.any(), "point mass for the exact zeros in this data. Fit with point_mass=False"),
    ):
        if present:
            raise ValueError(f"hmmlearn has no {what}.")
    other = _CLASSES[model.emission](n_components=model.n_states_, init_params="")
    other.startprob_, other.transmat_, other.n_features = model.startprob_, model.transmat_, model.n_features_in_
    if model.emission == "categorical":
        other.emissionprob_, other.n_features = model.emissionprob_, parts["symbols"].shape[-1]
    elif model.emission == "poisson":
        other.lambdas_ = model.means_
    else:
        mean, cov = fitted.regression()[:, :, 0], parts["cov"][0] * np.outer(*[encoding.values.scale] * 2)
        if model.emission == "mixture":
            other.n_mix, other.weights_, tied = mean.shape[1], model.weights_, cov[:, 0]
        else:
            mean, cov, tied = mean[:, 0], cov[:, 0], cov[0, 0]
        compact = {"full": cov, "tied": tied, "diag": cov.diagonal(0, -2, -1), "spherical": cov[..., 0, 0]}
        other.covariance_type, other.means_ = model.covariance, mean
        other.covars_ = compact[model.covariance].copy()
    return other


def from_hmmlearn(other: Any) -> RegimeHMM:
    emission = next((name for name, kind in _CLASSES.items() if isinstance(other, kind)), None)
    if emission is None:
        known = ", ".join(kind.__name__ for kind in _CLASSES.values())
        raise TypeError(f"from_hmmlearn takes one of hmmlearn's {known}, not {type(other).__name__}.")
    if unset := [name for name in ("startprob_", "transmat_", *_NEEDED[emission]) if not hasattr(other, name)]:
        raise DataError(f"The hmmlearn model has no {unset[0].lstrip('_')}. Fit it, or set its parameters, first.")
    with files.checking("The hmmlearn model's parameters are not valid:"), np.errstate(all="ignore"):
        start, trans = np.array(other.startprob_, dtype=float), np.array(other.transmat_, dtype=float)
        model = RegimeHMM(len(start), emission=emission, topology="ergodic" if trans.all() else (trans != 0).tolist())
        encoding, floor, parts = _emissions(other, model)
        family = training.make_family(emission, model.covariance, encoding, floor)
        names = tuple(f"state {k}" for k in range(len(start)))
        share = stationary(trans) if is_irreducible(trans) else np.full(len(start), np.nan)
        model.fitted_ = Fitted(
            encoding, family, Population.single(start=start, trans=trans, **parts), names, share, trans
        )
        # Passing through a file's form puts the parameters to the checks that protect the engine.
        return files.model_from_dict(files.model_to_dict(model, check=False))


def _emissions(other: Any, model: RegimeHMM) -> tuple[Encoding, np.ndarray | None, dict[str, np.ndarray]]:
    """The encoding, floor and parameters; `model` is given the settings that go with them."""
    if model.emission == "categorical":
        symbols = np.array(other.emissionprob_, dtype=float)
        model.n_symbols = symbols.shape[1]
        return Encoding(Scaling.identity((0,)), np.zeros(1), tuple(range(symbols.shape[1]))), None, {"symbols": symbols}
    mean = np.array(other.lambdas_ if model.emission == "poisson" else other.means_, dtype=float)
    n, columns = len(mean), mean.shape[-1]
    if model.emission == "poisson":
        return Encoding(Scaling.identity(tuple(range(columns))), np.zeros(columns), counts=True), None, {"rate": mean}

    mean, parts, kind = mean.reshape(n, -1, columns), {}, other.covariance_type
    model.covariance, model.point_mass = kind, False
    if model.emission == "mixture":
        model.n_components, parts["weight"] = mean.shape[1], np.array(other.weights_, dtype=float)
    # GaussianHMM's public covars_ needs n_features, which is unset until a model has met data.
    cov = np.array(other.covars_ if parts else other._covars_, dtype=float)
    if kind in ("diag", "spherical"):
        cov = cov.reshape(*mean.shape[:2], -1, 1) * np.eye(columns)
    cov = np.broadcast_to(
        cov.reshape(-1, 1 if kind == "tied" else mean.shape[1], columns, columns), (*mean.shape, columns)
    )

    # Standardised only so far as that can be undone to the last bit: by powers of two, and by a centre that cancels.
    variances, middle = cov.diagonal(0, -2, -1).reshape(-1, columns), mean.mean((0, 1))
    scale = 2 ** np.round(np.log2(variances.mean(0)) / 2)
    centre = np.where((mean - middle + middle == mean).all((0, 1)), middle, 0.0)
    parts |= {"mean": ((mean - centre) / scale)[:, :, None], "cov": cov / np.outer(scale, scale)}
    encoding = Encoding(Scaling(tuple(range(columns)), False, centre, scale), np.zeros(columns))
    return encoding, 1e-30 * np.eye(columns), parts
