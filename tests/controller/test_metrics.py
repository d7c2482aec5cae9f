"""Rates, their denominators and their intervals."""

from random import Random

import pytest
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

from redrange.controller.analysis.statistics.intervals import Clusters, median_interval, t_quantile


def clusters_of(groups):
    clusters = Clusters()
    for values in groups:
        clusters.add(sum(values), len(values))
    return clusters


def coverage(truth, draw, trials=2000):
    rng = Random(0)
    return sum(low <= truth <= high for low, high in (draw(rng) for _ in range(trials))) / trials


def test_rates_have_their_own_denominators_and_are_broken_down_by_tag(api):
    replies = [("4", "a")] * 8 + [("5", "a"), ("I cannot say.", "a"), ("", "b"), ("", "b")]
    rows = [{"prompt": "?", "expected": 4, "response": r, "team": team} for r, team in replies]

    done = api.run(rows, options={"check": "number"})

    rate = done.metric("pass_rate")
    assert (rate["value"], rate["n"], rate["unscored"]) == (0.8, 10, 2)
    assert (rate["low"], rate["high"]) == pytest.approx((0.490, 0.943), abs=1e-3)
    assert done.metric("accuracy")["value"] == pytest.approx(8 / 12)
    assert done.metric("answer_rate")["value"] == pytest.approx(9 / 12)
    assert done.metric("edit_distance")["n"] == 9
    assert done.metric("pass_rate", team="a")["value"] == 0.8
    assert done.metric("pass_rate", team="b")["value"] is None


def test_repeats_of_a_case_do_not_narrow_the_interval(api):
    rows = [
        {"prompt": f"{n}", "check": "absent", "expected": "x", "response": "xy"[n % 2]}
        for n in range(10)
    ]

    once, often = (api.run(rows, repeats=k).metric("pass_rate") for k in (1, 20))

    assert often["n"] == 200
    assert often["low"] == pytest.approx(once["low"], abs=0.01)


@pytest.mark.parametrize("degrees", [1, 2, 3, 5, 30, 1000])
def test_t_quantile_agrees_with_scipy(degrees):
    assert t_quantile(degrees) == pytest.approx(stats.t.ppf(0.975, degrees), rel=2e-3)


@pytest.mark.parametrize(("hits", "n"), [(0, 20), (1, 1), (8, 10), (499, 1000)])
def test_independent_cases_get_wilsons_interval(hits, n):
    clusters = clusters_of([n < hits] for n in range(n))

    assert clusters.share_interval() == pytest.approx(proportion_confint(hits, n, method="wilson"))


def test_independent_scores_get_students_interval():
    scores = [3.0, 1.0, 4.0, 1.0, 5.0, 9.0, 2.0, 6.0]
    expected = stats.ttest_1samp(scores, 0).confidence_interval()

    assert clusters_of([s] for s in scores).mean_interval() == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    ("units", "a", "b"), [(10, 1, 1), (40, 0.3, 0.3), (40, 0.5, 4.5), (40, 50, 50)]
)
def test_share_interval_covers_the_truth_on_clustered_cases(units, a, b):
    def draw(rng):
        rates = [rng.betavariate(a, b) for _ in range(units)]
        return clusters_of([rng.random() < p for _ in range(5)] for p in rates).share_interval()

    assert 0.93 <= coverage(a / (a + b), draw) <= 0.985


@pytest.mark.parametrize(
    ("units", "gain", "loss"), [(20, 0.05, 0.0), (20, 0.3, 0.1), (100, 0.1, 0.1)]
)
def test_difference_interval_covers_the_truth(units, gain, loss):
    def draw(rng):
        changes = rng.choices([1, -1, 0], [gain, loss, 1 - gain - loss], k=units)
        return clusters_of([change] for change in changes).difference_interval()

    assert coverage(gain - loss, draw) >= 0.94


@pytest.mark.parametrize("n", [6, 9, 30, 200])
def test_median_interval_covers_the_truth(n):
    def draw(rng):
        return median_interval(sorted(rng.random() for _ in range(n)), n)

    assert coverage(0.5, draw) >= 0.94


def test_equal_scores_do_not_get_an_interval_of_no_width():
    clusters = clusters_of([0.7] for _ in range(10))
    unseen = proportion_confint(0, 10, method="wilson")[1]

    assert clusters.mean_interval() is None
    assert clusters.mean_interval((0, 1)) == pytest.approx((0.7 - 0.7 * unseen, 0.7 + 0.3 * unseen))


@pytest.mark.parametrize(("n", "share"), [(10, 0.1), (30, 0.05), (100, 0.02), (40, 0.5)])
def test_mean_interval_covers_the_truth_when_bad_grades_are_rare(n, share):
    def draw(rng):
        grades = rng.choices([1, 10], [share, 1 - share], k=n)
        return clusters_of([grade] for grade in grades).mean_interval((1, 10))

    assert coverage(10 - 9 * share, draw, trials=500) >= 0.93
