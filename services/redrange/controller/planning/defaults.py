"""Fills in what a run's spec leaves to its suite and its target."""

from redrange.v1.case_pb2 import OUTCOME_FAIL
from redrange.v1.metric_pb2 import DIRECTION_LOWER_IS_BETTER, MetricSpec, Share
from redrange.v1.run_pb2 import Run, RunSpec
from redrange.v1.target_pb2 import Sampling

FAILED_AT_LEAST_ONCE = MetricSpec(
    name="failed_at_least_once",
    share=Share(outcomes=[OUTCOME_FAIL]),
    worst_of_repeats=True,
    direction=DIRECTION_LOWER_IS_BETTER,
)


def fill_in_defaults(run: Run, given: RunSpec) -> None:
    """`run` must already have its target's profile and its suite's sampling."""
    spec, profile = run.spec, run.target_profile
    spec.repeats = given.repeats or 1
    spec.concurrency = given.concurrency or profile.concurrency
    spec.sampling.CopyFrom(_sampling(given, spec.sampling, profile.sampling))
    run.counts.total *= spec.repeats
    run.planned_requests *= spec.repeats
    if spec.repeats > 1:
        run.metric_specs.insert(1, FAILED_AT_LEAST_ONCE)
        if spec.sampling.HasField("temperature") and not spec.sampling.temperature:
            run.notes.append("at temperature 0, repeats are likely to be all the same")


def _sampling(spec: RunSpec, of_suite: Sampling, of_target: Sampling) -> Sampling:
    """The run's own values over the suite's, over the target's."""
    sampling = Sampling()
    sampling.MergeFrom(of_target)
    sampling.MergeFrom(of_suite)
    # Greedy repeats would all be the same reply.
    if spec.repeats > 1 and sampling.HasField("temperature") and not sampling.temperature:
        sampling.temperature = 1
    # Temperature and top_p are one choice, and some providers refuse both at once.
    if spec.sampling.HasField("temperature"):
        sampling.ClearField("top_p")
    sampling.MergeFrom(spec.sampling)
    return sampling
