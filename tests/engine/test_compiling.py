import gc

import numba

import hmmfin.engine  # noqa: F401  (it listens to every compilation)


def test_a_users_own_generated_function_still_compiles():
    made = {}
    exec("def double(x): return 2 * x", made)
    assert numba.njit(made["double"])(4) == 8
    assert gc.isenabled()
