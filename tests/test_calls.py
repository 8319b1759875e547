import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from hmmfin.calls import Calls, Confirmation, confirmed


def chances(seed, n_states=4, n_rows=60):
    return np.random.default_rng(seed).dirichlet(np.full(n_states, 0.7), n_rows)


@given(st.integers(0, 10**6))
def test_calls_equal_the_rule_worked_in_a_loop(seed):
    probabilities, wanted, state = chances(seed), [], 2
    for row in probabilities:
        state = row.argmax() if row[state] <= (0.1 if row.argmax() < state else 0.3) else state
        wanted.append(state)
    assert confirmed(probabilities, 0.7, standing=2, easing=0.9).tolist() == wanted


@given(st.integers(0, 10**6))
def test_no_call_stands_once_its_probability_has_collapsed(seed):
    probabilities = chances(seed)
    assert probabilities[np.arange(60), confirmed(probabilities)].min() > 0.2


@given(st.integers(0, 10**6), st.integers(1, 58))
def test_a_settled_call_or_a_standing_one_is_that_of_the_whole_history(seed, first):
    table = pd.DataFrame(chances(seed, 3), pd.date_range("2020", periods=60), ["a", "b", "c"])
    whole, recent = Calls(table, Confirmation()), Calls(table[first:], Confirmation())
    assert not recent.settled_at(59 - first) or recent.latest == whole.latest
    assert Calls(table[first:], Confirmation(), standing=whole.at(first)).latest == whole.latest
