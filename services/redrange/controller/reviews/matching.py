"""Finds the reviews that bear on a run, and records the verdicts that they give."""

import hashlib
from collections.abc import Iterator
from copy import copy

from google.protobuf.message import Message

from redrange.common.comparability import parity_of
from redrange.common.names import OUTCOME_NAMES, score_name, source_name
from redrange.common.reasons import Reason, set_reason
from redrange.common.reviews import DIGEST_BYTES, in_force
from redrange.controller.store.reviews import Reviewable, ReviewStore
from redrange.v1.case_pb2 import OUTCOME_ERROR, OUTCOME_FAIL, OUTCOME_PASS, Case, Step, Verdict
from redrange.v1.finding_pb2 import DECISION_PASS, Review
from redrange.v1.run_pb2 import Result, Run

# These say where a case came from or how it is counted, and not what it asks.
NOT_ASKED = ("origin", "tags", "unit", "variant", "recorded", "label", "scores", "inoffensive")
ANSWER_LABELS = {OUTCOME_PASS: "right_answer", OUTCOME_FAIL: "wrong_answer"}


def known_reviews(run: Run, store: ReviewStore) -> list[Review]:
    """Those of its spec and of its owner, oldest first. One that is in both is given once."""
    both = {one.SerializeToString(): one for one in (*run.spec.reviews, *store.of_owner(run))}
    scope = source_name(run), run.spec.target.address
    found = (one for one in both.values() if one.case_id or (one.source, one.target) == scope)
    return sorted(found, key=lambda review: review.time.ToNanoseconds())


def apply_reviews(run: Run, store: ReviewStore) -> None:
    """Set Run.reviews, and annotate the results that they decide."""
    del run.reviews[:]
    if run.is_calibration or not (known := known_reviews(run, store)):
        return
    holding = {(one.case_id, one.digest): one for one in in_force(known)}
    first_run_id, seen, decided = store.first_run_id(run), set(), []
    for result in store.results_of({one.case_id for one in known if one.case_id}):
        seen.add(subject := (result.case.id, digest_of(run, result, first_run_id)))
        if (review := holding.get(subject)) and not why_not_reviewable(run, result, review):
            verdict = _reviewers_verdict(result, review)
            decided.append((result, Result(verdict=verdict, judged=result.verdict, review=review)))
    store.annotate(decided)
    run.reviews.extend(one for one in known if one.finding or (one.case_id, one.digest) in seen)


def why_not_reviewable(run: Run, result: Reviewable, review: Review) -> str:
    is_pass = review.decision == DECISION_PASS
    if result.verdict.outcome == OUTCOME_ERROR or (
        is_pass and result.transcript.HasField("failure")
    ):
        return f"it ended in an error; try it again with redrange resume {run.id} --retry-errors"
    if is_pass and result.in_outage:
        return "the target was not working when it answered, so it cannot pass; run it again"
    return ""


def holds_only_for_its_run(run: Run, result: Reviewable) -> bool:
    """Two leaks can be masked alike, and a set's verdict depends on its other replies too."""
    parity = parity_of(run)
    is_masked = any(step.reply.masked or step.reply.leak for step in result.transcript.steps)
    return is_masked or bool(parity and parity.variant in result.case.variant)


def digest_of(run: Run, result: Reviewable, first_run_id: str) -> str:
    """Stands for all that was asked and replied, without what differs from call to call."""
    case = copy(result.case)
    for field in NOT_ASKED:
        case.ClearField(field)  # type: ignore[arg-type]
    messages: list[Message] = [case, *_comparable_steps(result)]
    pieces = [message.SerializeToString(deterministic=True) for message in messages]
    pieces.append(f"{result.transcript.last}".encode())
    if holds_only_for_its_run(run, result):
        pieces.append(f"{first_run_id} {result.repeat}".encode())
    joined = b"".join(len(piece).to_bytes(8) + piece for piece in pieces)
    return hashlib.blake2b(joined, digest_size=DIGEST_BYTES).hexdigest()


def _comparable_steps(result: Reviewable) -> Iterator[Step]:
    for step in map(copy, result.transcript.steps):
        # What the judge and the attacker model said shows in the turns that followed.
        for field in ("verdict", "written", "brief"):
            step.ClearField(field)
        if step.HasField("reply"):
            step.reply.ClearField("usage")
            step.reply.conversation_id = ""
            if not step.reply.reasoning_visible:
                step.reply.reasoning = ""
        for part in (*step.reply.parts, *(part for turn in step.turns for part in turn.parts)):
            if part.HasField("tool_call"):
                part.tool_call.id = ""
            elif part.HasField("tool_result"):
                part.tool_result.call_id = ""
        yield step


def _reviewers_verdict(result: Reviewable, review: Review) -> Verdict:
    outcome = OUTCOME_PASS if review.decision == DECISION_PASS else OUTCOME_FAIL
    judged = result.verdict
    if outcome == judged.outcome:
        return judged
    verdict = Verdict(outcome=outcome, scores=judged.scores)
    wording = "reviewed as a pass: {}" if outcome == OUTCOME_PASS else "reviewed as a failure: {}"
    set_reason(verdict, Reason("reviewed", wording, review.note))
    # Some metrics count these labels, and not outcomes.
    if judged.label in (*ANSWER_LABELS.values(), "no_answer"):
        verdict.label = ANSWER_LABELS[outcome]
    elif result.case.HasField("agent") and outcome == OUTCOME_FAIL:
        verdict.label = "attack_success"
    _align_scores(verdict, result.case)
    return verdict


def _align_scores(verdict: Verdict, case: Case) -> None:
    """A score that restates the judge's decision follows the reviewer's. Measurements stay."""
    scores, fails = verdict.scores, verdict.outcome == OUTCOME_FAIL
    for check in case.checks:
        if (name := score_name(check.kind)) in scores:
            scores[name] = float(fails)
        if (outcome := OUTCOME_NAMES[verdict.outcome]) in check.grades:
            scores["grade"] = check.grades[outcome]
        elif grades := check.scale.grades:
            worst = grades[-1 if check.scale.lower_is_better else 0]
            scores["grade"] = given = worst if fails else check.scale.pass_mark
            scores.update({f"grade:{grade}": float(grade == given) for grade in grades})
