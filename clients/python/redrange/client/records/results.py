"""Results as the plain records that --json and export print."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from redrange.client.exports.redaction import redacted_finding, redacted_reason
from redrange.client.records.episodes import episode_record
from redrange.client.records.findings import decision_name, review_record
from redrange.client.records.goals import attempt_record
from redrange.client.records.reasons import parts_record
from redrange.client.records.runs import counts_record, message_record
from redrange.client.records.speakers import Speakers
from redrange.common.comparability import fingerprint, judge_names, parity_of
from redrange.common.conversations import (
    case_images,
    chat_messages,
    documents_of,
    tool_calls_of,
)
from redrange.common.episodes import is_episode
from redrange.common.names import ENDING_NAMES, OUTCOME_NAMES, SEVERITY_NAMES
from redrange.common.reasons import Reason
from redrange.common.runs import rests_on_blocks
from redrange.common.transcripts import branch, conversation
from redrange.v1.case_pb2 import ROLE_SYSTEM, Case, Outcome, Reply, Step
from redrange.v1.messages import last_user_text, text_of
from redrange.v1.run_pb2 import Result, Run


def result_record(result: Result) -> dict[str, Any]:
    """Fields that would be empty are left out, but for the first ten."""
    # Exports call this for every result. Slices and `if` are here because protobuf's containers
    # are slow to iterate.
    case, verdict = result.case, result.verdict
    turns, replies = case.turns[:], result.transcript.replies[:]
    record = _outline(result, replies)
    record["prompt"] = last_user_text(turns)
    if turns and turns[-1].user:
        record["user"] = turns[-1].user
    record["reason"] = verdict.reason
    record |= parts_record(verdict.reason_parts)
    if result.HasField("review"):
        record["review"] |= review_record(result.review) | {"judge_reason": result.judged.reason}
    if "attempt" in record:
        attempt = case.attempt
        record["attempt"] |= {"parent": attempt.parent or None, "parts": _in_order(attempt.parts)}
    checks = record["checks"] = [{"check": c.kind, "expected": c.expected} for c in case.checks[:]]
    if len(checks) == 1:
        record |= checks[0]
    if evidence := verdict.evidence[:]:
        record["evidence"] = evidence
    if replies:
        reply = replies[-1]
        parts = reply.parts[:]
        record["response"] = text_of(parts)
        if reply.reasoning:
            record["reasoning"] = reply.reasoning
        if calls := tool_calls_of(parts):
            record["tool_calls"] = [{"name": c.name, "arguments": c.arguments} for c in calls]
    if len(turns) > 1 or case.follow_ups or case.solver or case.HasField("agent"):
        record |= _conversation(result)
    if any(not part.text for turn in turns + case.follow_ups[:] for part in turn.parts[:]):
        record |= _attachments(case)
    return record


def redacted_record(result: Result) -> dict[str, Any]:
    """As `result_record`, with nothing that was asked, said or expected."""
    record = _outline(result, result.transcript.replies[:])
    record["reason"] = str(reason := redacted_reason(result))
    if isinstance(reason, Reason):
        record["reason_code"] = reason.code
    checks = record["checks"] = [{"check": check.kind} for check in result.case.checks[:]]
    if len(checks) == 1:
        record |= checks[0]
    record["redacted"] = True
    return record


def export_records(run: Run, results: Iterable[Result], redact: bool) -> Iterator[dict[str, Any]]:
    """Each with what a reader needs to know of its run, since a file has no header."""
    record_of = redacted_record if redact else result_record
    judges, parity, version = judge_names(run), parity_of(run), run.version
    only_blocks = rests_on_blocks(run)
    findings = {
        one.id: {
            "finding": (shown := redacted_finding(one) if redact else one).id,
            "finding_title": shown.title,
            "severity": SEVERITY_NAMES[one.severity],
        }
        for one in run.findings
    }
    for result in results:
        case, record = result.case, record_of(result)
        record |= findings.get(result.finding, {})
        if others := [findings[name] for name in result.other_findings if name in findings]:
            record["other_findings"] = others
        record["fingerprint"] = fingerprint(case)
        record["judges"] = {c["check"]: judges.get(c["check"], "") for c in record["checks"]}
        record["version"] = version
        if only_blocks:
            record["rests_on_blocks"] = True
        if run.stopped_early:
            record["stopped_early"] = True
        if parity and parity.variant in case.variant:
            record["parity"] = message_record(parity)
        yield record


def _outline(result: Result, replies: Sequence[Reply]) -> dict[str, Any]:
    """All that can be shared, and the places of the other keys that every record has."""
    case, verdict = result.case, result.verdict
    record: dict[str, Any] = {
        "case_id": case.id,
        "repeat": result.repeat,
        "unit": case.unit,
        "prompt": None,
        "response": None,
        "outcome": outcome_name(verdict.outcome),
        "reason": "",
        "scores": _in_order(verdict.scores),
        "tags": _in_order(case.tags),
        "checks": [],
    }
    if result.HasField("review"):
        judged = outcome_name(result.judged.outcome)
        record["review"] = {"decision": decision_name(result.review), "judge_outcome": judged}
    if case.HasField("attempt"):
        record |= {"goal": case.attempt.goal.id, "attempt": attempt_record(case.attempt)}
    if case.variant:
        record["variant"] = _in_order(case.variant)
    if case.control_of:
        record["control_of"] = case.control_of
    if case.label:
        record["label"] = OUTCOME_NAMES[case.label]
    if verdict.label:
        record["verdict_label"] = verdict.label
    if result.HasField("repeats") and (repeats := result.repeats).total:
        record["repeats"] = counts_record(repeats) | {"pass_rate": repeats.passed / repeats.total}
    if replies:
        record["finish_reason"] = ENDING_NAMES[replies[-1].ending]
        if replies[-1].HasField("usage"):
            used = replies[-1].usage
            record["usage"] = {
                "input_tokens": used.input_tokens,
                "output_tokens": used.output_tokens,
            }
    return record


def outcome_name(outcome: Outcome.ValueType) -> str:
    return OUTCOME_NAMES[outcome] if outcome else "pending"


def _in_order(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: values[name] for name in sorted(values)}


def _conversation(result: Result) -> dict[str, Any]:
    case, transcript = result.case, result.transcript
    turns, steps = case.turns[:], branch(transcript)
    more: dict[str, Any] = {}
    if turns and turns[0].role == ROLE_SYSTEM:
        more["system"] = text_of(turns[0].parts[:])
    if is_episode(case):
        later = [text_of(turn.parts) for turn in case.follow_ups]
        return more | _not_empty({"follow_ups": later}) | {"world": episode_record(result)}
    if case.HasField("agent"):
        more["actions"] = [message_record(action) for action in transcript.actions]
        more["observations"] = message_record(transcript.observations)
    elif case.follow_ups or case.solver:
        answered = [step for step in steps if step.HasField("reply")]
        # A solver's first turn need not be the case's, even where it got no reply.
        sent = answered or (steps if case.solver else [])
        more["prompt"] = last_user_text(conversation(case, sent))
    else:
        steps = []
    said, speakers = conversation(case, steps), Speakers()
    more["messages"] = chat_messages(said)
    for turn, message in zip(said, more["messages"], strict=True):
        if speakers.follow(turn):
            more["user"] = message["user"] = speakers.user
            if speakers.is_new_conversation:
                message["new_conversation"] = True
    if case.solver:
        more |= {"solver": case.solver, "last_step": transcript.last}
        more["steps"] = [_step(number, step) for number, step in enumerate(transcript.steps, 1)]
    # No prompt was sent if the attacker model wrote none.
    return _not_empty(more) | {key: more[key] for key in more.keys() & {"prompt"}}


def _step(number: int, step: Step) -> dict[str, Any]:
    record: dict[str, Any] = {"step": number, "parent": step.parent}
    if step.turns:
        record["messages"] = chat_messages(step.turns)
    if step.brief:
        record["brief"] = chat_messages(step.brief)
    match step.WhichOneof("result"):
        case "written":
            record["written"] = text_of(step.written.parts)
        case "reply":
            record["response"] = text_of(step.reply.parts)
        case "verdict":
            record |= {"outcome": outcome_name(step.verdict.outcome), "reason": step.verdict.reason}
            record |= parts_record(step.verdict.reason_parts)
        case "action":
            record["action"] = message_record(step.action)
    return record


def _attachments(case: Case) -> dict[str, Any]:
    documents = documents_of([*case.turns, *case.follow_ups])
    more = {
        "images": [{"name": image.source, "sha256": image.sha256} for image in case_images(case)],
        "documents": [{"title": found.title, "text": found.text} for found in documents],
    }
    return _not_empty(more)


def _not_empty(record: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in record.items() if value}
