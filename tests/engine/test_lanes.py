import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose

from hmmfin.engine.lanes import exp, log, log_add, view


@pytest.mark.parametrize("width", [1, 8])
def test_elementary_functions_equal_numpys(width):
    @numba.njit
    def apply(x, exps, logs, sums):
        values = view(x, width)
        for k in range(len(x) // width):
            view(exps, width)[k] = exp(values[k])
            view(logs, width)[k] = log(exp(values[k]))
            view(sums, width)[k] = log_add(values[k], 1.5)

    x = np.concatenate([np.linspace(-199, 650, 4000), np.linspace(-2, 2, 4000)])
    exps, logs, sums = np.empty((3, len(x)))
    apply(x, exps, logs, sums)
    assert_allclose(exps, np.exp(x), rtol=1e-13)
    assert_allclose(logs, x, rtol=1e-15, atol=1e-13)
    assert_allclose(sums, np.logaddexp(x, 1.5), rtol=1e-15, atol=1e-13)
