import gc
import pickle

import numba
import pytest
from numba.core.serialize import dumps

from hmmfin.engine import recursions


def test_a_users_own_generated_function_still_compiles():
    made = {}
    exec("def double(x): return 2 * x", made)
    assert numba.njit(made["double"])(4) == 8
    assert gc.isenabled()


@pytest.mark.parametrize("recursion", [recursions.forward, recursions.backward])
@pytest.mark.parametrize("in_logs", [False, True])
def test_a_recursion_is_cached_under_names_and_not_under_code(recursion, in_logs):
    """The pickle of code differs between the run that reads its source and the later ones that read its bytecode."""
    closure = tuple(cell.cell_contents for cell in recursion(2, 2, in_logs, False).py_func.__closure__)
    assert any(map(callable, closure))
    assert pickle.loads(dumps(closure)) == closure  # code that is pickled comes back as another function
