"""Records a review, and brings the runs that it bears on up to date."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import copy

from redrange.common.names import source_name
from redrange.common.reviews import fault_of_request, in_force, subject_of
from redrange.common.runs import STILL_RUNNING
from redrange.controller.analysis.acceptance import failures_of
from redrange.controller.analysis.conclusion import conclude
from redrange.controller.analysis.summary import collected
from redrange.controller.reviews.matching import (
    apply_reviews,
    digest_of,
    holds_only_for_its_run,
    known_reviews,
    why_not_reviewable,
)
from redrange.controller.runs.lifecycle import POLL_SECONDS, Runs
from redrange.controller.runs.secret_redaction import spells_a_secret
from redrange.controller.store.reviews import ReviewStore, no_such
from redrange.controller.store.runs import StoredRun
from redrange.controller.store.totals import Totals
from redrange.runtime.errors import InvalidInput, NotFound, WrongState, quoted
from redrange.runtime.rpc.context import current_caller
from redrange.v1.controller_pb2 import AddReviewRequest, AddReviewResponse
from redrange.v1.finding_pb2 import DECISION_ACCEPTED, DECISION_WITHDRAWN, Review
from redrange.v1.run_pb2 import RUN_STATE_RUNNING, Run

# Another review of the same run may hold its lock for a moment.
LOCK_WAIT_SECONDS = 10


async def add_review(runs: Runs, request: AddReviewRequest) -> AddReviewResponse:
    if fault := fault_of_request(request.review):
        raise InvalidInput(fault)
    stored = await asyncio.to_thread(runs.store.find, request.run)
    if stored.run.is_calibration:
        raise InvalidInput("a calibration takes no reviews; change the label in its file")
    if await asyncio.to_thread(spells_a_secret, request.review.note, stored.run.target_profile):
        raise InvalidInput("the note holds the run's secret, which is never stored; leave it out")
    async with runs.plan_lock(stored.run):
        added = await asyncio.to_thread(_add, runs, stored, request)
    await asyncio.to_thread(_update_other_runs, runs, stored, added)
    return AddReviewResponse(reviews=added, run=await runs.get(stored.run.id))


def _add(runs: Runs, stored: StoredRun, request: AddReviewRequest) -> list[Review]:
    with _updating(runs, stored) as run:
        totals, given = runs.totals(stored.key), request.review
        known = known_reviews(run, totals.reviews)
        review = Review(
            decision=given.decision,
            note=given.note,
            until=given.until if given.HasField("until") else None,
            reviewer=current_caller.get().name or given.reviewer or "operator",
            source=source_name(run),
            target=run.spec.target.address,
        )
        # It must come after those that it replaces, whatever their writers' clocks said.
        times = (
            one.time.ToMicroseconds() + 1
            for one in known
            if (one.case_id, one.finding) == (given.case_id, given.finding)
        )
        review.time.FromMicroseconds(max([time.time_ns() // 1000, *times]))
        if given.finding:
            review.finding = given.finding
            added = [_of_finding(run, totals, review, known)]
        else:
            review.case_id = given.case_id
            repeat = request.repeat if request.HasField("repeat") else None
            added = _of_case(run, totals.reviews, review, repeat, known)
        totals.reviews.append(run, added)
    return added


def _of_finding(run: Run, totals: Totals, review: Review, known: list[Review]) -> Review:
    holding = [one.finding for one in in_force(known) if one.finding]
    if review.decision == DECISION_WITHDRAWN and review.finding in holding:
        return review
    if not (failures := failures_of(run, totals, [review.finding]).get(review.finding)):
        # An unfinished run, or one of an earlier version, has no stored findings.
        names = [finding.id for finding in collected(run, totals).findings()]
        raise no_such("finding", review.finding, run, names)
    if review.decision != DECISION_ACCEPTED:
        raise InvalidInput(f"finding {quoted(review.finding)} has no review to withdraw")
    review.cases.extend(sorted(set(failures.values())))
    review.failures.extend(sorted(failures))
    return review


def _of_case(
    run: Run, store: ReviewStore, review: Review, repeat: int | None, known: list[Review]
) -> list[Review]:
    """One review for each different reply."""
    store.position_of(run, review.case_id)
    case = f"case {quoted(review.case_id)}"
    results = [one for one in store.results_of({review.case_id}) if repeat in (None, one.repeat)]
    if not results:
        which = "" if repeat is None else f" in repeat {repeat} (repeats count from 0)"
        raise InvalidInput(f"{case} has no judged reply{which}")
    first_run_id, by_digest = store.first_run_id(run), {}
    for result in results:
        one = copy(review)
        one.digest = digest_of(run, result, first_run_id)
        one.only_this_run = holds_only_for_its_run(run, result)
        by_digest[one.digest] = one
    if review.decision == DECISION_WITHDRAWN:
        holding = set(map(subject_of, in_force(known)))
        if not (found := [one for one in by_digest.values() if subject_of(one) in holding]):
            raise InvalidInput(f"{case} has no review to withdraw in this run")
        return found
    if len(by_digest) > 1:
        repeats = ", ".join(str(result.repeat) for result in results)
        raise InvalidInput(f"{case} got different replies; pick one with --repeat ({repeats})")
    if all(whys := [why_not_reviewable(run, result, review) for result in results]):
        raise InvalidInput(f"{case} cannot be given this review: {whys[0]}")
    return list(by_digest.values())


def _update_other_runs(runs: Runs, reviewed: StoredRun, added: list[Review]) -> None:
    """A review that is withdrawn or reversed must not live on in the runs that took it over."""
    for review in added:
        if review.decision == DECISION_ACCEPTED:
            continue
        for key, run in runs.store.mentioning(review.digest or review.finding).items():
            is_other = key != reviewed.key and run.owner == reviewed.run.owner
            if is_other and subject_of(review) in map(subject_of, run.reviews):
                # One that was resumed just now reads the reviews again when it ends.
                with suppress(WrongState, NotFound), _updating(runs, runs.store.find(run.id)):
                    pass


@contextmanager
def _updating(runs: Runs, stored: StoredRun) -> Iterator[Run]:
    """Holds the run's lock, and afterwards works out its outcomes and figures again."""
    give_up_at = time.monotonic() + LOCK_WAIT_SECONDS * (stored.run.state != RUN_STATE_RUNNING)
    while not (unlock := runs.database.lock(stored.key)):
        if time.monotonic() > give_up_at:
            raise WrongState(f"run {stored.run.id} {STILL_RUNNING}; review it once it has ended")
        time.sleep(POLL_SECONDS)
    try:
        yield (run := runs.store.load(stored.key))
        totals = runs.totals(stored.key)
        apply_reviews(run, totals.reviews)
        if run.HasField("end_time"):
            conclude(run, totals)
        runs.store.save(stored.key, run)
    finally:
        unlock()
