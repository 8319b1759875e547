import numpy as np
import pytest
from scipy import special, stats

from hmmfin.engine.student_t import student_pdf_and_cdf

SIZES = np.concatenate([np.geomspace(1e-6, 1e4, 500), np.linspace(1, 3, 500)])  # the two expansions meet in the second


@pytest.mark.parametrize("df", [2.000001, 2.1, 3, 4, 7.3, 15, 40, 500, 1e9, np.inf])
def test_it_agrees_with_scipy_from_the_centre_to_the_far_tails(df):
    z = np.concatenate([-SIZES, [0], SIZES])
    density, mass = student_pdf_and_cdf(z, df)
    np.testing.assert_allclose(mass, special.stdtr(df, z), rtol=1e-11, atol=1e-280)
    np.testing.assert_allclose(density, stats.t.pdf(z, df), rtol=1e-9, atol=1e-280)


def test_a_value_does_not_depend_on_its_neighbours():
    rng = np.random.default_rng(0)
    z, df = 3 * rng.normal(size=(41, 3)), rng.uniform(2, 30, 3)
    _, together = student_pdf_and_cdf(z, df)
    alone = [[student_pdf_and_cdf(row[[k]], df[[k]])[1][0] for k in range(3)] for row in z]
    np.testing.assert_array_equal(together, alone)


@pytest.mark.parametrize("df", [4, np.inf])
def test_the_ends_of_the_line_and_a_missing_value(df):
    _, mass = student_pdf_and_cdf(np.array([-np.inf, -1e200, np.nan, 1e200, np.inf]), df)
    np.testing.assert_array_equal(mass, [0, 0, np.nan, 1, 1])
