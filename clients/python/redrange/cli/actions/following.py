"""Follows a run to its end, and turns how it ended into the command's exit code."""

import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from redrange.cli import display, summary
from redrange.cli.actions.viewing import print_with_cases
from redrange.cli.exits import GATE_FAILED, INCOMPLETE, Failure
from redrange.cli.progress import progress_bar, say
from redrange.client import Client, ClientError
from redrange.client.wording import failed_gates
from redrange.common.names import is_search, source_of
from redrange.common.runs import finished, lacks_evidence, rests_on_blocks, shares_plans_limit
from redrange.v1.case_pb2 import OUTCOME_ERROR
from redrange.v1.run_pb2 import RUN_STATE_DONE, Run


def follow(client: Client, run: Run, server: str, as_json: bool) -> None:
    with stopping_on_interrupt(client, [run], server):
        run = watch(client, run)
    if run.is_calibration:
        print_with_cases(client, run, sys.maxsize if as_json else 10, False, as_json)
    else:
        summary.print_run(run, as_json)
    # In a log that takes both streams, the result must come before the messages about it.
    sys.stdout.flush()
    if fault := failure_of(client, run, server):
        raise fault
    named = _named(run, server)
    if run.is_calibration:
        if not run.hand_picked:
            say(f"To correct a run's pass rate for these errors: --calibration {run.id}")
    elif not as_json and _has_finds(run):
        say(f"To keep what it found: redrange export {named} --format cases > found.jsonl")
    elif not as_json and finished(run.counts) > run.counts.passed:
        say(f"To read the failures: redrange show {named}")


def _has_finds(run: Run) -> bool:
    if is_search(run.spec):
        return any(goal.find.confirmed for goal in run.goals)
    return bool(source_of(run).method and run.counts.failed)


def watch(client: Client, run: Run) -> Run:
    say(f"Run {run.id}, {display.subject(run)}: {_work_left(run)}")
    with progress_bar(run) as advance:
        for run in client.watch(run.id):  # noqa: B020 - the latest state replaces the last
            advance(run)
    return run


@contextmanager
def stopping_on_interrupt(client: Client, runs: Sequence[Run], server: str) -> Iterator[None]:
    resume_commands = "; ".join(f"redrange resume {_named(run, server)}" for run in runs)
    try:
        yield
    except KeyboardInterrupt:
        # An embedded stack stops with this command; a server would go on spending.
        for run in reversed(runs) if server else ():
            with suppress(ClientError):
                client.cancel(run.id)
        say(f"Interrupted; finished results are kept. To go on: {resume_commands}")
        raise
    except ClientError as error:
        raise Failure(f"{error}. To go on: {resume_commands}", INCOMPLETE) from None


def failure_of(client: Client, run: Run, server: str) -> Failure | None:
    named, why = _named(run, server), run.incomplete_reason
    if run.state != RUN_STATE_DONE:
        together = " for all the plan's runs together" * shares_plans_limit(run)
        again = f", with the same budget again{together}" if run.limit_reached else ""
        return Failure(f"{why}. To go on{again}: redrange resume {named}", INCOMPLETE)
    if lacks_evidence(run) or (run.counts.awaiting_controls and not run.stopped_early):
        original = f"{run.rejudge_of}, then rejudge it" if run.rejudge_of else named
        return Failure(f"{why}. To ask them again: redrange resume {original}", INCOMPLETE)
    if (run.spec.gates or run.spec.fail_on) and rests_on_blocks(run):
        return Failure(why, INCOMPLETE)
    if run.counts.errors > run.spec.max_errors:
        first = next(client.results(run.id, [OUTCOME_ERROR], page_size=1)).verdict.reason
        advice = f"To redo them: redrange resume {named} --retry-errors"
        if run.rejudge_of and run.rejudge_of in first:
            advice = f"Finish run {run.rejudge_of} with redrange resume, then rejudge it"
        return Failure(f"{why}; the first: {first}. {advice}", INCOMPLETE)
    if failed := [result.reason for result in failed_gates(run)]:
        return Failure(
            f"a gate failed: {failed[0]}. To see why: redrange show {named}", GATE_FAILED
        )
    return Failure(f"{why}. To see why: redrange show {named}", INCOMPLETE) if why else None


def _named(run: Run, server: str) -> str:
    return f"{run.id} --server {shlex.quote(server)}" if server else run.id


def _work_left(run: Run) -> str:
    left = run.counts.total - finished(run.counts)
    if run.rejudge_of or run.is_calibration:
        work = f"{left} replies to judge"
    elif is_search(run.spec):
        work = f"at most {run.spec.attack.max_queries} requests to the target"
    elif run.sandbox or run.worlds:
        work = f"{left} episodes planned"
    else:
        work = f"{round(left * max(1, run.planned_requests / run.counts.total))} requests planned"
        work = f"at most {work}" if run.spec.stop_early else work
    return work + ", and requests to the judge model for them" * bool(run.spec.judge_model.address)
