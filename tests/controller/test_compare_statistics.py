"""The test and the interval behind `compare`."""

from collections import Counter
from random import Random
from statistics import fmean

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests
from support.simulated_pairs import World

from redrange.controller.analysis.comparison.significance import holm, sign_flip_p_value


@pytest.mark.parametrize(("worse", "better"), [(1, 0), (6, 0), (3, 9), (70, 2), (25_400, 24_601)])
def test_independent_pairs_get_mcnemars_exact_test(worse, better):
    expected = stats.binomtest(worse, worse + better).pvalue

    found = sign_flip_p_value({-1: worse, 1: better, 0: 50})

    assert found == pytest.approx(expected, rel=1e-9, abs=0)


@pytest.mark.parametrize("seed", range(8))
def test_clustered_pairs_get_the_p_value_of_every_sign_flip(seed):
    changes = Random(seed).choices([-9, -5, -3, -2, -1, 0, 1, 2, 4], k=11)
    exact = stats.permutation_test([changes], np.sum, permutation_type="samples", n_resamples=2**11)

    assert sign_flip_p_value(Counter(changes)) == pytest.approx(exact.pvalue)


def test_dropping_negligible_chances_leaves_a_large_clustered_p_value_as_it_is():
    chances = np.ones(1)
    for size, units in ((1, 900), (2, 501), (5, 400)):
        spaced = np.zeros(size * units + 1)
        spaced[::size] = stats.binom.pmf(range(units + 1), units, 0.5)
        chances = np.convolve(chances, spaced)

    found = sign_flip_p_value({-1: 500, 1: 400, -2: 301, 2: 200, -5: 230, 5: 170})

    assert found == pytest.approx(2 * chances[: 400 + 400 + 850 + 1].sum(), rel=1e-9, abs=0)


def test_holm_agrees_with_statsmodels():
    p_values = [0.04, 0.001, 0.3, 0.011, 0.01, 0.9, 0.01]

    assert holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])


@pytest.mark.parametrize("world", [World(100, errors=0.03), World(40, (1, 3, 8), together=0.8)])
def test_equal_runs_seldom_raise_an_alarm_and_a_real_fall_does(world):
    rng = Random(0)

    equal = [world.compare(rng) for _ in range(600)]
    fallen = [world.compare(rng, fall=0.35) for _ in range(300)]

    assert fmean(found.regression for found in equal) <= 0.05
    assert fmean(found.overall.low <= 0 <= found.overall.high for found in equal) >= 0.93
    assert fmean(found.overall.low <= -0.35 <= found.overall.high for found in fallen) >= 0.92
    assert fmean(found.regression for found in fallen) >= 0.8
