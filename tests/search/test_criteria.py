import numpy as np
import pytest
from hmmlearn.hmm import GaussianHMM

import hmmfin as hf
from hmmfin.search.criteria import choose
from tests.simulation import simulate


@pytest.mark.parametrize("dof", [None, 5])
@pytest.mark.parametrize(("name", "count"), [("noise", 1), ("two", 2), ("three", 3)])
def test_the_default_finds_the_true_count(name, count, dof):
    assert hf.RegimeHMM(max_states=4).fit(simulate(name, 3000, 1, dof)[0]).n_states_ == count


def test_distinct_states_may_be_brief():
    states = np.random.default_rng(0).integers(2, size=600)
    assert hf.RegimeHMM(max_states=3).fit(simulate("noise", 600)[0] + 12 * states - 6).n_states_ == 2


def test_the_criteria_agree_with_hmmlearn():
    X = 10 * simulate("apart", 1000)[0][:, None]
    model = hf.RegimeHMM(max_states=3, emission="gaussian", criterion="bic").fit(X)

    def fitted(rows):
        return max(
            (GaussianHMM(3, n_iter=200, random_state=s).fit(rows) for s in range(4)), key=lambda m: m.score(rows)
        )

    oracle, row = fitted(X), model.selection_.loc[3]
    assert row["bic"] == pytest.approx(oracle.bic(X), abs=0.1)
    assert row["aic"] == pytest.approx(oracle.aic(X), abs=0.1)
    assert row["icl"] == pytest.approx(-2 * oracle.decode(X)[0] + 14 * np.log(1000), abs=1)
    held_out = 0
    for seen, unseen in ((X[::2], X[1::2]), (X[1::2], X[::2])):
        half = fitted(seen)
        half.startprob_ = half.get_stationary_distribution()
        held_out -= half.score(unseen)
    assert row["oehs"] == pytest.approx(held_out, abs=2)
    assert model.selection_["chosen"].tolist() == [False, False, True]
    assert model.kgo_clusters_ >= 2


def test_how_oehs_is_tempered():
    def table(**changes):
        columns = {"oehs": [9, 8, 7, 6], "bic": [9, 8, 7, 8], "icl": [5, 6, 7, 8], "aic": [9, 8, 7, 7]}
        columns |= {"shortest_duration": [np.inf, 30, 20, 10], "degenerate": [False] * 4} | changes
        return {n + 1: {name: values[n] for name, values in columns.items()} for n in range(4)}

    assert [choose(table(), name) for name in ("oehs", "oehs-plain", "bic", "icl", "aic")] == [3, 4, 3, 1, 3]
    assert choose(table(oehs=[9, 5, 7, 6]), "oehs") == 2
    assert choose(table(shortest_duration=[np.inf, 30, 2, 2]), "oehs") == 2
    assert choose(table(degenerate=[False, False, True, True]), "bic") == 2


@pytest.mark.parametrize("kind", ["events", "quiet or lively throughout"])
def test_many_short_sequences_need_not_start_in_the_long_run_distribution(kind):
    rng = np.random.default_rng(0)
    lively_rows = rng.geometric(0.2, 100) if kind == "events" else rng.choice([0, 20], 100)
    X = [rng.standard_t(8, 20) * np.where(np.arange(20) < count, 0.03, 0.01) for count in lively_rows]
    assert hf.RegimeHMM(max_states=3).fit(X).n_states_ == 2


def test_a_series_with_every_other_row_missing_has_the_regimes_of_its_values():
    values = simulate("two", 1000)[0]
    spaced = np.column_stack([values, np.full(1000, np.nan)]).ravel()
    found, wanted = (hf.RegimeHMM(max_states=3).fit(X) for X in (spaced, values))
    assert found.n_states_ == wanted.n_states_ == 2
    assert found.selection_.loc[2, "oehs"] == pytest.approx(wanted.selection_.loc[2, "oehs"], abs=1)
