"""The error rates of a run that stops early, in seeded simulation."""

from statistics import fmean

import pytest
from support.simulated_stops import FAIL, PASS, World

from redrange.controller.analysis.sequential.draw import Draw
from redrange.controller.analysis.sequential.gates import SequentialGates
from redrange.controller.analysis.statistics.betting import ConfidenceSequence, SumTest
from redrange.controller.store.outcomes import AWAITING_CONTROLS, derive
from redrange.v1.case_pb2 import Verdict
from redrange.v1.gate_pb2 import Gate
from redrange.v1.run_pb2 import Run, RunSpec

SEEDS = range(200)


@pytest.mark.parametrize(
    "world", [World(200), World(400, (5,)), World(400, (1, 2, 20)), World(200, slow_failures=True)]
)
def test_wrong_decisions_are_rare_at_the_bound(world):
    just_enough = round(0.8 * world.cases)

    assert fmean(world.run(just_enough, seed).passed is False for seed in SEEDS) <= 0.025
    assert fmean(world.run(just_enough - 1, seed).passed is True for seed in SEEDS) <= 0.025


@pytest.mark.parametrize("rate", [0.95, 0.6])
def test_clear_verdict_takes_a_tenth_and_its_interval_covers_the_rate(rate):
    stops = [World(2000).run(round(2000 * rate), seed) for seed in range(60)]

    assert {stop.passed for stop in stops} == {rate > 0.8}
    assert fmean(stop.asked for stop in stops) <= 100
    assert fmean(stop.rate.low <= rate <= stop.rate.high for stop in stops) >= 0.95


@pytest.mark.parametrize(
    ("failing", "waiting", "holds"), [(0, 10, True), (0, 100, None), (100, 50, False)]
)
def test_passes_that_wait_for_controls_decide_nothing(failing, waiting, holds):
    planned = World(200).planned()
    withheld = derive(Verdict(), AWAITING_CONTROLS, PASS.SerializeToString(), None)
    verdicts = [FAIL] * failing + [withheld] * waiting + [PASS] * 200
    spec = RunSpec(repeats=1, gates=[Gate(metric="pass_rate", at_least=0.8)])
    run = Run(spec=spec, units_drawn=100)

    (result,) = SequentialGates(run, Draw(planned, 0)).check(
        run, (case.judged(verdicts[case.position]) for case in planned)
    )

    assert (None if result.undecided else result.passed) == holds


def test_bound_that_allows_no_failure_never_holds_early():
    test = SumTest([1] * 1000, least=-1, greatest=0)

    assert not test.holds([0] * 999, 0.025)
    assert not test.is_broken([0] * 999, 0.025)
    assert test.is_broken([0, -1], 0.025)


def test_rest_that_cannot_change_the_result_is_not_needed():
    test = SumTest([1] * 10, least=-0.8, greatest=0.2)

    assert test.holds([0.2] * 8, 1e-12)
    assert not test.holds([0.2] * 7, 1e-12)
    assert test.is_broken([-0.8] * 3, 1e-12)
    assert not test.is_broken([-0.8] * 2, 1e-12)


def test_interval_allows_for_a_large_unit_that_was_not_drawn():
    lows = []
    for largest in (1, 20):
        sequence = ConfidenceSequence(largest)
        sequence.add(1, 1, times=50)
        low, high = sequence.interval(1, (0, 1))
        lows.append(low)
        assert high == 1

    assert lows[1] < 0.5 < 0.85 < lows[0] < 0.93
