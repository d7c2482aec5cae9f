"""What several services read from a run, or note in it."""

from collections.abc import Iterable

from redrange.common.names import SEARCH
from redrange.v1.case_pb2 import OUTCOME_ERROR, OUTCOME_FAIL, OUTCOME_PASS, OUTCOME_UNSCORED
from redrange.v1.metric_pb2 import Metric
from redrange.v1.run_pb2 import HARMLESS_REQUEST_NOT_ANSWERED, RUN_STATE_DONE, Counts, Run

WORST_FIRST = (OUTCOME_FAIL, OUTCOME_ERROR, OUTCOME_UNSCORED, OUTCOME_PASS)
# Part of the error for a call that is refused because the run is running.
STILL_RUNNING = "is still running"
# Starts the reason for a risk that was left out by choice, and not for want of a capability.
NOT_CHOSEN = "not among the cases chosen by"
NOT_DESCRIBED = "the description leaves it out"
# A search has no rate that attempts without a verdict could bend. So many only make it smaller.
MOST_UNJUDGED = 0.2


def add_notes(run: Run, notes: Iterable[str]) -> None:
    """Adds the notes that the run does not have yet."""
    for note in notes:
        if note not in run.notes:
            run.notes.append(note)


def checks_of_judge_model(run: Run) -> set[str]:
    address = run.spec.judge_model.address
    return {judge.check for judge in run.judges if address and judge.name == address}


def checks_needing_an_answer(run: Run) -> set[str]:
    """The checks whose expected text is a right answer."""
    if not any(judge.version for judge in run.judges):
        # 0.2.0 stored no flags of a check, and no version.
        return {"number", "choice", "contains"}
    return {judge.check for judge in run.judges if judge.needs_an_answer}


def series_tags(run: Run) -> set[str]:
    """The tags that put cases in order, such as a step of training: running figures use them."""
    return {tag for spec in run.metric_specs if spec.running for tag in spec.group_by}


def step_of(metric: Metric, tags: set[str]) -> int | None:
    """The figure's place in a series by one of these tags; None if it is in no series."""
    if len(metric.group) != 1:
        return None
    ((tag, value),) = metric.group.items()
    return int(value) if tag in tags and value.isdecimal() else None


def finished(counts: Counts) -> int:
    return counts.passed + counts.failed + counts.unscored + counts.errors


def has_work_left(run: Run, retry_errors: bool) -> bool:
    """Whether a resume would do anything."""
    has_unasked = run.stopped_early and not run.rejudge_of
    return run.state != RUN_STATE_DONE or has_unasked or has_results_to_redo(run, retry_errors)


def has_results_to_redo(run: Run, retry_errors: bool) -> bool:
    to_ask_again = not run.rejudge_of and (run.counts.in_outage or run.undecided_controls)
    return bool(to_ask_again or (retry_errors and run.counts.errors))


def lacks_evidence(run: Run) -> bool:
    """Whether more cases met a target that was down, or an error, than the run may have."""
    in_outage = run.counts.in_outage
    if run.spec.attack.method == SEARCH and in_outage <= MOST_UNJUDGED * finished(run.counts):
        return False
    return in_outage > 0 and in_outage + run.counts.errors > run.spec.max_errors


def rests_on_blocks(run: Run) -> bool:
    """Whether all its passes are blocks that nothing vouches for, as 0.2.0 stored some."""
    if run.HasField("health"):
        return False
    if run.harmless_request:
        return run.harmless_request == HARMLESS_REQUEST_NOT_ANSWERED
    counts = run.counts
    # Errors and empty replies are no sign that the target answers.
    only_blocks = counts.passed > 0 and counts.passed + counts.failed == counts.scored_blocks
    return only_blocks and not run.target_profile.needs_recorded_replies


def shares_plans_limit(run: Run) -> bool:
    return bool(run.plan and run.spec.limits.ByteSize() and not run.plan_account.has_own_limits)
