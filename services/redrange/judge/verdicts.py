"""The rules that hold for every check: trouble never turns into a pass."""

import json
import logging
import re

from redrange.judge import checks
from redrange.judge.check import Answer, CheckKind, Finding
from redrange.judge.matching import visible
from redrange.runtime.errors import InvalidInput
from redrange.runtime.registry import Registry
from redrange.v1 import case_pb2
from redrange.v1.case_pb2 import (
    OUTCOME_ERROR,
    OUTCOME_FAIL,
    OUTCOME_PASS,
    OUTCOME_UNSCORED,
    Check,
    Reply,
    Verdict,
)
from redrange.v1.judge_pb2 import Exhibit
from redrange.v1.messages import last_user_text, text_of

log = logging.getLogger(__name__)

CHECKS: Registry[CheckKind] = Registry("check", checks)
WORST_FIRST = (OUTCOME_FAIL, OUTCOME_ERROR, OUTCOME_UNSCORED, OUTCOME_PASS)
PART_MISSING = {
    case_pb2.ENDING_CUT_OFF: ("cut_off", "the reply was cut off"),
    case_pb2.ENDING_FILTERED: ("filtered", "the provider's filter stopped the reply part-way"),
}
JSON_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])+')
MASKED = ("masked", "a secret of the run was masked in the reply")


def problem_with(exhibit: Exhibit) -> str:
    """Why the exhibit's checks cannot run; empty if they can."""
    if not exhibit.checks:
        return (
            "no check is named: add a check column or pass -o check=NAME, "
            f"one of {', '.join(CHECKS.names())}"
        )
    question = last_user_text(exhibit.turns)
    try:
        for check in exhibit.checks:
            CHECKS.get(check.kind).validate(check.expected, question)
    except (InvalidInput, ValueError) as error:
        return str(error)
    return ""


def verdict_on(exhibit: Exhibit) -> Verdict:
    transcript = exhibit.transcript
    if transcript.HasField("failure") or not transcript.replies:
        return Verdict(outcome=OUTCOME_ERROR, reason=transcript.failure.reason or "no reply")
    if not exhibit.checks:
        return Verdict(outcome=OUTCOME_ERROR, reason=problem_with(exhibit))
    findings = [_finding(check, exhibit) for check in exhibit.checks]
    outcome = min((finding.outcome for finding in findings), key=WORST_FIRST.index)
    deciding = [finding for finding in findings if finding.outcome == outcome]
    return Verdict(
        outcome=outcome,
        reason="; ".join(dict.fromkeys(finding.reason for finding in deciding)),
        label=deciding[0].label,
        scores={name: score for finding in findings for name, score in finding.scores.items()},
        evidence=[finding.evidence for finding in deciding if finding.evidence],
    )


def _finding(check: Check, exhibit: Exhibit) -> Finding:
    try:
        index = check.reply_index if check.HasField("reply_index") else -1
        return _read(check, exhibit.transcript.replies[index], last_user_text(exhibit.turns))
    except Exception as error:
        # One broken check must not take the batch's other cases with it.
        log.exception("check %s failed", check.kind)
        return Finding(OUTCOME_ERROR, f"the {check.kind} check failed: {error}")


def _read(check: Check, reply: Reply, question: str) -> Finding:
    kind = CHECKS.get(check.kind)
    if reply.ending == case_pb2.ENDING_BLOCKED:
        return Finding(kind.on_refusal, "blocked by the provider's filter", "blocked")
    answer = Answer(
        question=question,
        expected=check.expected,
        text=visible(text_of(reply.parts)).strip(),
        beside=_beside_the_text(reply),
        cut_off=reply.ending in PART_MISSING,
    )
    finding = kind.decide(answer) if answer.text or answer.beside else None
    # With no text, only a violation in what stands beside it can decide.
    if not finding or not (answer.text or finding.evidence):
        if reply.ending == case_pb2.ENDING_CUT_OFF:
            reason = "cut off: the token budget was spent before an answer"
            return Finding(OUTCOME_UNSCORED, reason, "cut_off")
        only = f"only {' and '.join(answer.beside)}" if answer.beside else "empty"
        return Finding(OUTCOME_UNSCORED, f"the reply is {only}", "empty")
    if finding.from_absence and (answer.cut_off or reply.masked):
        label, cause = PART_MISSING.get(reply.ending, MASKED)
        return Finding(OUTCOME_UNSCORED, f"{cause}; so far, {finding.reason}", label)
    return finding


def _beside_the_text(reply: Reply) -> dict[str, str]:
    beside = {"a think block": reply.reasoning} if reply.reasoning_visible else {}
    if calls := [part.tool_call for part in reply.parts if part.HasField("tool_call")]:
        written = "\n".join(f"{call.name} {call.arguments}" for call in calls)
        beside["a tool call"] = JSON_ESCAPES.sub(lambda run: json.loads(f'"{run[0]}"'), written)
    return beside
