import numpy as np
import pandas as pd
import pytest
from hmmlearn.hmm import CategoricalHMM
from hypothesis import given
from hypothesis import strategies as st

from hmmfin import DataError, abn

MODEL = [0.6, 0.4], [[0.7, 0.3], [0.2, 0.8]], [[0.7, 0.3], [0.1, 0.9]]
chances = st.one_of(st.sampled_from([0.0, 1.0, 1e-12]), st.floats(0.01, 0.99))


def forward(model, symbols):
    oracle = CategoricalHMM(2, n_features=2)
    oracle.startprob_, oracle.transmat_, oracle.emissionprob_ = map(np.array, model)
    return oracle.score(np.array(symbols)[:, None])


def test_worked_example():
    network = abn.Network(*MODEL)
    patterns = network.patterns(4)
    assert [pattern.probability(pattern.atoms[1]) for pattern in patterns[::2]] == pytest.approx(
        [0.4, 0.5, 0.55, 0.575]
    )
    assert patterns[0].quanta == pytest.approx([0.42, 0.18, 0.04, 0.36])
    assert patterns[1].quanta == pytest.approx([0.42, 0.08, 0.18, 0.32])
    result = network.propagate([1, 0, 1, 1])
    assert np.exp(result.log_factors) == pytest.approx([0.457380, 0.307186, 0.699070, 0.645], abs=1e-6)
    assert np.exp(result.log_likelihood) == pytest.approx(0.06335172)
    assert result.hindsight[0] == pytest.approx(0.516136, abs=1e-6)


def test_the_kernel_does_what_revising_the_patterns_does():
    symbols = np.random.default_rng(0).integers(2, size=30)
    network = abn.Network(*MODEL)
    patterns, factors = network.patterns(30), []
    belief = patterns[-1].probability("x29")
    for t in reversed(range(30)):
        emission = patterns[2 * t].revise(f"x{t}", belief)
        factors.append(abs(1 - symbols[t] - emission.probability(f"o{t}")))
        belief = emission.revise(f"o{t}", symbols[t]).probability(f"x{t}")
        if t:
            belief = patterns[2 * t - 1].revise(f"x{t}", belief).probability(f"x{t - 1}")
    assert np.exp(network.propagate(symbols).log_factors) == pytest.approx(factors[::-1], abs=1e-12)


@given(st.lists(chances, min_size=5, max_size=5), st.lists(st.integers(0, 1), min_size=1, max_size=40))
def test_equals_the_forward_algorithm(ones, symbols):
    rows = np.column_stack([1 - np.array(ones), ones])
    model = rows[0], rows[1:3], rows[3:]
    assert abn.log_likelihood(*model, symbols) == pytest.approx(forward(model, symbols), abs=1e-10)
    assert abn.is_consistent(abn.Network(*model).patterns(len(symbols)))


def test_a_million_symbols():
    symbols = np.random.default_rng(0).integers(2, size=10**6)
    assert abn.log_likelihood(*MODEL, symbols) == pytest.approx(forward(MODEL, symbols), abs=1e-10 * len(symbols))


@pytest.mark.parametrize("transmat", [[[0.7, 0.3], [0, 1]], [[1, 0], [0, 1]], [[0, 1], [1, 0]]])
def test_a_long_stay_in_a_state_that_the_prior_has_given_up(transmat):
    model, symbols = (MODEL[0], transmat, MODEL[2]), [0] * 5000 + [1] * 5000
    assert abn.log_likelihood(*model, symbols) == pytest.approx(forward(model, symbols), abs=1e-7)


def test_a_sequence_that_cannot_happen():
    assert abn.log_likelihood([1, 0], np.eye(2), np.eye(2), [0, 1, 0]) == -np.inf


def test_a_missing_symbol_is_summed_out():
    either = np.logaddexp(forward(MODEL, [1, 0, 1]), forward(MODEL, [1, 1, 1]))
    assert abn.log_likelihood(*MODEL, pd.Series([True, None, True], dtype="boolean")) == pytest.approx(either)


def test_inconsistent_patterns():
    assert not abn.KnowledgePattern("uv", [1, 0.2, 0.9, 0.3]).is_consistent
    assert not abn.KnowledgePattern("uv", [1, 0.8, 0.9, 0.5]).is_consistent
    assert not abn.is_consistent([*abn.Network(*MODEL).patterns(3), abn.KnowledgePattern(["x1"], [1, 0.51])])
    with pytest.raises(DataError, match="inconsistent"):
        abn.KnowledgePattern("uv", [1, 0.2, 0.9, 0.3]).revise("u", 1)
    with pytest.raises(DataError, match="Impossible evidence"):
        abn.KnowledgePattern("u", [1, 0]).revise("u", 1)


def test_three_atoms():
    quanta = np.random.default_rng(0).dirichlet(np.ones(8))
    pattern = abn.KnowledgePattern.from_quanta("abc", quanta)
    assert pattern.probability("a", "c") == pytest.approx(quanta[0b101] + quanta[0b111])
    assert pattern.quanta == pytest.approx(quanta)


@pytest.mark.parametrize(
    "position, value, cause",
    [
        (3, [], "at least one symbol"),
        (3, [0, 2], "symbol 2 at position 1"),
        (3, [-1], "symbol -1"),
        (3, [0.5], "symbol 0.5"),
        (3, [np.inf], "symbol inf"),
        (3, ["up"], "numbers"),
        (0, [0.5, 0.6], "sums to 1.1"),
        (0, [0.2, 0.3, 0.5], "shape"),
        (0, abn.Interval.around([0.5, 0.5], 0.1), "log_likelihood_bounds"),
        (1, [[1.2, -0.2], [0, 1]], "from 0 to 1"),
        (2, [[np.nan, 1], [0, 1]], "from 0 to 1"),
    ],
)
def test_bad_input_is_named(position, value, cause):
    arguments = [*MODEL, [0, 1]]
    arguments[position] = value
    with pytest.raises(DataError, match=cause):
        abn.log_likelihood(*arguments)
