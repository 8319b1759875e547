import numpy as np
import pytest
from hmmlearn import hmm

import hmmfin as hf

COVARIANCES = ("full", "diag", "tied", "spherical")
FAMILIES = [(emission, covariance) for emission in ("gaussian", "mixture") for covariance in COVARIANCES]
FAMILIES += [("poisson", "full"), ("categorical", "full")]


def data_for(emission, market):
    values = market.to_numpy()[:400] * [100, 300]
    discrete = {"poisson": np.abs(values).astype(int), "categorical": np.digitize(values[:, :1], [-1, 0, 1])}
    return discrete.get(emission, values + np.array([0, 50]))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning", "ignore::hmmfin.DataWarning")
@pytest.mark.parametrize(("emission", "covariance"), FAMILIES)
def test_hmmlearn_agrees_with_an_exported_model(market, emission, covariance):
    X = data_for(emission, market)
    model = hf.RegimeHMM(2, emission=emission, covariance=covariance, search=hf.Restarts(60)).fit(X)
    other = model.to_hmmlearn()
    assert other.score(X) == pytest.approx(model.score(X), abs=1e-7)
    assert np.allclose(other.predict_proba(X), model.smooth(X))
    assert np.array_equal(other.predict(X), model.decode(X))
    assert hf.RegimeHMM.from_hmmlearn(other).score(X) == pytest.approx(model.score(X), abs=1e-7)


@pytest.mark.parametrize(("emission", "covariance"), FAMILIES)
def test_an_imported_model_keeps_every_parameter(market, emission, covariance, tmp_path):
    X, options = data_for(emission, market), {"n_components": 3, "random_state": 0, "n_iter": 3}
    other = {
        "gaussian": hmm.GaussianHMM(covariance_type=covariance, **options),
        "mixture": hmm.GMMHMM(n_mix=2, covariance_type=covariance, **options),
        "poisson": hmm.PoissonHMM(**options),
        "categorical": hmm.CategoricalHMM(**options),
    }[emission].fit(X)
    hf.RegimeHMM.from_hmmlearn(other).save(tmp_path / "model.json")
    model = hf.load_model(tmp_path / "model.json")
    assert model.score(X) == pytest.approx(other.score(X), abs=1e-7)
    back = model.to_hmmlearn()
    for name in ("startprob_", "transmat_", "means_", "weights_", "lambdas_", "emissionprob_"):
        assert np.array_equal(getattr(back, name, 0), getattr(other, name, 0))
    assert "given and not fitted" in repr(model.summary())


def given_model(**changes):
    other = hmm.GaussianHMM(2)
    other.startprob_, other.transmat_ = np.array([1.0, 0]), np.array([[0.9, 0.1], [0, 1]])
    other.means_, other.covars_ = np.array([[1e6], [1e6 + 0.01]]), np.array([[4e-4], [1e-6]])
    vars(other).update(changes)
    return other


def test_parameters_set_by_hand_keep_their_zeros_order_and_precision():
    other = given_model()
    model, X = hf.RegimeHMM.from_hmmlearn(other), given_model().sample(50, 0)[0]
    assert model.covars_.ravel().tolist() == [4e-4, 1e-6]
    assert model.score(X) == pytest.approx(other.score(X), abs=1e-6)
    assert model.forecast(X).volatility == pytest.approx(1e-3, rel=1e-3)


@pytest.mark.parametrize(
    ("other", "error", "message"),
    [
        (hmm.GaussianHMM(2), hf.DataError, "no startprob_"),
        (hmm.MultinomialHMM(2), TypeError, "not MultinomialHMM"),
        (given_model(transmat_=np.array([[0.9, 0.2], [0.5, 0.5]])), hf.DataError, "sum to 1"),
        (given_model(means_=np.zeros((3, 1))), hf.DataError, "not valid"),
        (given_model(means_=np.array([[np.nan], [0]])), hf.DataError, "not valid"),
    ],
    ids=["unfitted", "other class", "transitions", "shape", "NaN"],
)
def test_an_unusable_model_is_refused(other, error, message):
    with pytest.raises(error, match=message):
        hf.RegimeHMM.from_hmmlearn(other)


def test_what_hmmlearn_cannot_express_is_refused(cases):
    stale = hf.RegimeHMM(1, emission="gaussian", point_mass=True).fit(cases("stale").X)
    refused = {"Student-t": "student", "regression": "tied", "driven": "poisson"}
    for message, model in [*((message, cases(name).model) for message, name in refused.items()), ("point mass", stale)]:
        with pytest.raises(ValueError, match=message):
            model.to_hmmlearn()


def test_moves_too_rare_for_a_long_run_distribution_are_imported():
    other = hmm.GaussianHMM(2)
    other.startprob_, other.transmat_ = np.array([0.5, 0.5]), np.array([[1, 1e-30], [1e-30, 1]])
    other.means_, other.covars_ = np.array([[0.0], [3.0]]), np.ones((2, 1))
    X = np.array([[0.1], [-0.4], [2.0]])
    assert hf.RegimeHMM.from_hmmlearn(other).score(X) == pytest.approx(other.score(X))
