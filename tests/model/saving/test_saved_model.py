import copy

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal, assert_series_equal
from sklearn.exceptions import NotFittedError

import hmmfin as hf


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


def reloaded(model, path):
    model.save(path)
    return hf.load_model(path)


def test_a_loaded_model_gives_exactly_the_same_results(case, path):
    model, X, inputs = case.model, case.X, case.inputs
    loaded = reloaded(model, path)
    assert loaded.get_params() == model.get_params()
    assert loaded.score(X, **inputs) == model.score(X, **inputs)
    assert_frame_equal(loaded.smooth(X, **inputs), model.smooth(X, **inputs), check_exact=True)
    assert_frame_equal(loaded.summary(), model.summary(), check_exact=True)
    assert repr(loaded.parameters()) == repr(model.parameters())
    ahead = [one.forecast(X[:-3], 3, **inputs).to_frame() for one in (loaded, model)]
    assert_frame_equal(*ahead, check_exact=True)
    arrays = {name: one[1:51].to_numpy() for name, one in inputs.items()}
    assert np.array_equal(loaded.sample(50, **arrays)[0], model.sample(50, **arrays)[0])
    first = path.read_bytes()
    loaded.save(path)
    assert path.read_bytes() == first


def test_settings_and_every_fitted_attribute_survive(market, path):
    pieces = {("a", 1): market[:500], ("b", 2): market[500:]}
    mask, search = np.array([[1, 1, 0], [1, 1, 1], [0, 1, 1]]) > 0, hf.GeneticSearch(900, mutation_rate=(0.2, 0.1))
    model = hf.RegimeHMM(topology=mask, search=search, random_state=np.int64(3)).fit(pieces, weighting=[1, 2])
    loaded = reloaded(model, path)
    assert np.array_equal(loaded.topology, mask)
    assert loaded.search.get_params() == search.get_params()
    for name in {*vars(model), *dir(model)} - {"fitted_", "search", "topology"}:
        if not name.startswith("_") and hasattr(model, name) and not callable(getattr(model, name)):
            check = {pd.DataFrame: assert_frame_equal, pd.Series: assert_series_equal}
            check.get(type(getattr(model, name)), np.testing.assert_equal)(getattr(loaded, name), getattr(model, name))
    assert loaded.score(market[["nasdaq", "sp500"]]) == model.score(market)


def test_a_loaded_model_refits_warm_and_forgets_its_old_errors(cases, market, path):
    loaded = reloaded(cases("student").model, path).set_params(warm_start=True).fit(market["sp500"][:-300])
    cold = hf.RegimeHMM(2).fit(market["sp500"][:-300])
    assert loaded.n_passes_ < cold.n_passes_
    assert np.allclose(loaded.summary()["volatility_se"], cold.summary()["volatility_se"], rtol=0.02)


def test_the_file_does_not_grow_with_the_data(cases, path):
    hf.RegimeHMM(2).fit(cases("student").model.sample(20_000)[0]).save(path)
    assert path.stat().st_size < 5000


def changed(payload, place, value):
    payload = entry = copy.deepcopy(payload)
    for key in place[:-1]:
        entry = entry[key]
    entry[place[-1]] = value
    return payload


@pytest.mark.parametrize(
    ("name", "place", "value", "message"),
    [
        ("student", ("parameters", "trans", 0), [0.9, 0.2], "sum to 1"),
        ("student", ("parameters", "trans", 0), [1.5, -0.5], "from 0 to 1"),
        ("student", ("parameters", "trans"), [[1.0]], "shape"),
        ("student", ("parameters", "dof"), 2, "dof must"),
        ("student", ("parameters", "dof"), "5", "dof must"),
        ("student", ("parameters", "mean", 0, 0, 0, 0), 10**400, "mean must"),
        ("student", ("regimes",), ["a", "b", "c"], "n_states is 2"),
        ("student", ("settings", "ar_order"), 3, "shape"),
        ("student", ("settings", "emission"), "gaussian", "parameters are"),
        ("student", ("settings", "topology"), "left-right", "forbids"),
        ("student", ("settings", "search"), {"kind": "os.system"}, "search must"),
        ("student", ("columns", "values", "scale"), [0], "scale must"),
        ("gappy", ("parameters", "cov", 0, 0), [[1, 2], [2, 1]], "positive definite"),
        ("gappy", ("parameters", "cov", 0, 0), [[1, 0.5], [0, 1]], "symmetric"),
        ("gappy", ("settings", "covariance"), "diag", "diagonal"),
        ("gappy", ("columns", "values", "names"), ["a"], "shape"),
        ("categorical", ("columns", "values", "centre"), [-1000], "centre 0"),
        ("categorical", ("alphabet",), list("abcde"), "shape"),
        ("categorical", ("alphabet",), list("aabc"), "repeats"),
        ("categorical", ("alphabet", 0, "interval", 1), 98, "repeats"),
        ("poisson", ("evidence", "bars_per_year"), 252, "Only returns"),
        ("student", ("outcome", "history", "passes"), [10**30], "too large"),
        ("driven", ("columns", "transition_exog"), None, "parameters are"),
    ],
)
def test_an_inconsistent_model_is_refused(cases, name, place, value, message):
    with pytest.raises(hf.DataError, match=message):
        hf.RegimeHMM.from_dict(changed(cases(name).model.to_dict(), place, value))


def places(entry, place=()):
    for key, inner in entry.items() if isinstance(entry, dict) else list(enumerate(entry))[:2]:
        yield (*place, key)
        if isinstance(inner, dict | list):
            yield from places(inner, (*place, key))


ODD = [
    None,
    True,
    0,
    1,
    -1,
    2,
    0.5,
    1e-300,
    1e29,
    1e300,
    10**30,
    "",
    "inf",
    "auto",
    [],
    {},
    [[]],
    [0],
    [None],
    {"a": 1},
]


@pytest.mark.filterwarnings("ignore:The saved model")
@settings(max_examples=150)
@given(st.sampled_from(["gappy", "mixture", "regression", "driven", "poisson", "categorical", "hamilton"]), st.data())
def test_a_damaged_model_is_refused_or_works(cases, name, data):
    case = cases(name)
    payload = case.model.to_dict()
    damaged = changed(payload, data.draw(st.sampled_from(list(places(payload)))), data.draw(st.sampled_from(ODD)))
    try:
        model = hf.RegimeHMM.from_dict(damaged)
        probabilities = model.predict_proba(case.X[:30], **case.inputs)
    except hf.DataError:
        return
    assert np.allclose(probabilities.sum(axis=1), 1)
    assert len(model.summary()) == 2


def test_a_save_that_cannot_be_read_back_leaves_the_old_file(cases, path):
    model = reloaded(cases("student").model, path)
    before = path.read_bytes()
    with pytest.raises(hf.DataError, match="settings changed"):
        model.set_params(emission="poisson").save(path)
    with pytest.raises(NotFittedError):
        hf.RegimeHMM().save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    "names", [[("Close", "é"), ("Close", "日")], [3, 7], pd.date_range("2020", periods=2)], ids=str
)
def test_column_names_keep_their_type(market, names, path):
    X = market.set_axis(pd.Index(names), axis=1)
    model = hf.RegimeHMM(1).fit(X)
    assert reloaded(model, path).score(X.iloc[:, ::-1]) == model.score(X)
