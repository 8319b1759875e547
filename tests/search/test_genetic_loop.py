from itertools import islice

import numpy as np

from hmmfin.search.genetic_loop import Scored, generations, minimising, tournament


def test_the_loop_runs_the_registered_operators_and_keeps_the_fittest():
    rng = np.random.default_rng(0)
    toolbox = minimising(lambda numbers: [Scored(number, abs(number - 10)) for number in numbers], 4, rng)
    toolbox.register("mate", max)
    toolbox.register("mutate", lambda number: number + 1)
    lineage = list(islice(generations(toolbox, [0, 1, 2, 3, 4]), 20))
    assert [one.genes for one in lineage[0]] == [4, 3, 2, 1]
    assert (np.diff([population[0].loss for population in lineage]) <= 0).all()
    assert [one.genes for one in lineage[-1]] == [10] * 4


def test_a_tournament_picks_the_fitter_of_two():
    shares = np.bincount(tournament([0, 1, 2], 9000, np.random.default_rng(0))) / 9000
    np.testing.assert_allclose(shares, [5 / 9, 3 / 9, 1 / 9], atol=0.02)
