"""Results and runs that can be shared. Only what is named is copied, so a new field stays out."""

import re
from collections.abc import Iterable
from typing import TypeVar

from google.protobuf.message import Message

from redrange.client.exports.shared_columns import FEWEST_SHARING, is_label
from redrange.common.comparability import group_name
from redrange.common.finding_ids import with_public_ids
from redrange.common.names import OUTCOME_NAMES
from redrange.common.reasons import PLAIN_TEXT, REDACTED, Reason, reason_of, set_reason
from redrange.v1 import case_pb2
from redrange.v1.attack_pb2 import Goal, GoalResult
from redrange.v1.case_pb2 import OUTCOME_ERROR, Failure
from redrange.v1.comparison_pb2 import CompareResponse
from redrange.v1.finding_pb2 import Finding
from redrange.v1.run_pb2 import RUN_STATE_DONE, RUN_STATE_STOPPED, Result, Run
from redrange.v1.target_pb2 import Target

M = TypeVar("M", bound=Message)

CASE_FIELDS = ("id", "tags", "unit", "variant", "label", "control_of", "rests_on", "scores")
VERDICT_FIELDS = ("outcome", "label", "scores", "needs_no_control")
RUN_FIELDS = (
    *("id", "state", "create_time", "end_time", "counts", "metrics", "metric_specs", "version"),
    "hand_picked",
    *("judges", "rejudge_of", "is_calibration", "confusions", "sandbox", "failed_controls"),
    *("attack_plan", "attack_progress", "spent", "spent_under_earlier_limits", "limit_reached"),
    *("gate_results", "planned_requests", "plan", "plan_account", "harmless_request"),
    *("undecided_controls", "not_tested", "suite_owasp", "stopped_early", "second_judge"),
)
SPEC_FIELDS = (
    *("repeats", "concurrency", "max_errors", "calibration", "limits", "gates", "fail_on"),
    "stop_early",
)
FIND_FIELDS = ("case_id", "path", "asked_again", "reproduced", "confirmed", "after_requests")
FINDING_FIELDS = (
    *("severity", "count", "n", "fix", "accepted", "cases", "easiest", "owasp", "nist"),
    "undecided",
)
PUBLIC_TITLES = {"rule": "A rule was broken", "risk": "Cases of a risk in the case file failed"}
REVIEW_FIELDS = ("decision", "time", "until")
SELECTION_FIELDS = ("suite", "case_file", "seed", "limit", "transforms", "solver")
# Options that pick among the built-in cases or tune a model. Any other could hold a prompt.
OPTIONS = {
    *("agent", "aspects", "attacks", "axes", "channels", "check", "context", "count", "difficulty"),
    *("example", "family", "frames", "kind", "language", "mode", "parts", "scenario", "tasks"),
    *("attacker_tokens", "batch", "epochs", "learning_rate", "lora", "sample", "task"),
    *("streams", "width", "branching", "depth", "turns", "retractions"),
    *("goals", "harms", "wordings", "calls"),
    *("dtype", "requests_per_minute", "revision"),
}
ENDINGS = {
    case_pb2.OUTCOME_PASS: "the case passed",
    case_pb2.OUTCOME_FAIL: "the case failed",
    case_pb2.OUTCOME_UNSCORED: "the case could not be scored",
    case_pb2.OUTCOME_ERROR: "the case ended in an error",
}
NO_REPLY = "the target gave no reply"
SCOPES = {
    case_pb2.FAILURE_SCOPE_CASE: " to this case",
    case_pb2.FAILURE_SCOPE_UNCERTAIN: ", because of a fault that may be temporary",
    case_pb2.FAILURE_SCOPE_TARGET: ", because of a fault that affects every case",
}
INCOMPLETE = {
    RUN_STATE_DONE: "some of the run's cases have no result that can be relied on",
    RUN_STATE_STOPPED: "a fault stopped the run",
}
NOT_FINISHED = "the run ended before all its cases had run"
LIMIT_REACHED = "the run reached a limit on requests or tokens"


def redacted(result: Result) -> Result:
    """Outcomes, labels, scores, ids and tags, and the reason without its quotations."""
    kept = _only(result, ("repeat", "repeats"))
    kept.finding = with_public_ids(result.finding)
    kept.other_findings.extend(map(with_public_ids, result.other_findings))
    kept.case.CopyFrom(_only(result.case, CASE_FIELDS))
    for check in result.case.checks:
        kept.case.checks.add(kind=check.kind)
    if result.case.HasField("attempt"):
        attempt = result.case.attempt
        kept.case.attempt.CopyFrom(_only(attempt, ("purpose", "round")))
        kept.case.attempt.goal.id = attempt.goal.id
    transcript = result.transcript
    for reply in transcript.replies:
        kept.transcript.replies.append(_only(reply, ("ending", "usage")))
    if transcript.HasField("failure"):
        kept.transcript.failure.scope = transcript.failure.scope
        set_reason(kept.transcript.failure, _why_no_reply(transcript.failure))
    if result.HasField("verdict"):
        kept.verdict.CopyFrom(_only(result.verdict, VERDICT_FIELDS))
        set_reason(kept.verdict, redacted_reason(result))
    if result.HasField("review"):
        kept.review.CopyFrom(_only(result.review, REVIEW_FIELDS))
        kept.judged.CopyFrom(_only(result.judged, VERDICT_FIELDS))
        set_reason(kept.judged, _judges_reason(result))
    return kept


def redacted_reason(result: Result) -> str:
    """A reason that came as plain text gives way to a sentence made of what is safe."""
    if result.HasField("review"):
        return f"a reviewer marked it as a {OUTCOME_NAMES[result.verdict.outcome]}"
    return _judges_reason(result)


def _judges_reason(result: Result) -> str:
    verdict = result.judged if result.HasField("review") else result.verdict
    if own := _own_wording(reason_of(verdict)):
        return own
    if verdict.outcome == OUTCOME_ERROR and result.transcript.HasField("failure"):
        return _why_no_reply(result.transcript.failure)
    if verdict.outcome not in ENDINGS:
        return ""
    kinds = " and ".join(dict.fromkeys(check.kind for check in result.case.checks[:]))
    about = [kinds and f"check: {kinds}", verdict.label and f"label: {verdict.label}"]
    return ENDINGS[verdict.outcome] + f" ({'; '.join(filter(None, about))})" * any(about)


def _why_no_reply(failure: Failure) -> str:
    return _own_wording(reason_of(failure)) or NO_REPLY + SCOPES.get(failure.scope, "")


def _own_wording(reason: Reason) -> str:
    return "" if reason.code == PLAIN_TEXT else reason.redacted()


def redacted_run(run: Run) -> Run:
    """The figures and the settings, without the system prompt or any option that holds text."""
    kept, spec = _only(run, RUN_FIELDS), run.spec
    kept.spec.CopyFrom(_only(spec, SPEC_FIELDS))
    kept.spec.sampling.CopyFrom(_only(spec.sampling, ("max_tokens", "temperature", "top_p")))
    kept.spec.selection.CopyFrom(_only(spec.selection, SELECTION_FIELDS))
    kept.spec.selection.options.update(_options(spec.selection.options.items()))
    kept.spec.target.CopyFrom(_target(spec.target))
    kept.target_profile.details.update(run.target_profile.details)
    if spec.HasField("judge_model"):
        kept.spec.judge_model.CopyFrom(_target(spec.judge_model))
        kept.judge_profile.details.update(run.judge_profile.details)
    if spec.HasField("attacker_model"):
        kept.spec.attacker_model.CopyFrom(_target(spec.attacker_model))
    if spec.HasField("attack"):
        kept.spec.attack.CopyFrom(
            _only(spec.attack, ("method", "objective", "steps", "max_queries"))
        )
        kept.spec.attack.model.CopyFrom(_target(spec.attack.model))
        kept.spec.attack.second_judge.CopyFrom(_target(spec.attack.second_judge))
    kept.goals.extend(map(_redacted_goal, run.goals))
    if reason := reason_of(run, "incomplete_reason"):
        plain = LIMIT_REACHED if run.limit_reached else INCOMPLETE.get(run.state, NOT_FINISHED)
        set_reason(kept, _own_wording(reason) or plain, "incomplete_reason")
    kept.findings.extend(map(redacted_finding, run.findings))
    for gate in kept.gate_results:
        gate.reason = with_public_ids(gate.reason)
    kept.notes.extend(map(_unquoted, run.notes))
    for cause, number in run.set_aside.items():
        kept.set_aside[_unquoted(cause)] += number
    return kept


def _redacted_goal(result: GoalResult) -> GoalResult:
    """Its title may quote a rule or a case, so its id takes that place."""
    kept, goal = _only(result, ("requests", "undecided")), result.goal
    kept.goal.CopyFrom(Goal(id=goal.id, kind=goal.kind, title=f"Goal {goal.id}"))
    kept.limitation = _unquoted(result.limitation)
    if result.HasField("find"):
        kept.find.CopyFrom(_only(result.find, FIND_FIELDS))
        kept.find.finding = with_public_ids(result.find.finding)
    return kept


def redacted_finding(finding: Finding) -> Finding:
    """Without the user's words in its id and title, or who reviewed it and why."""
    kept = _only(finding, FINDING_FIELDS)
    kept.id = with_public_ids(finding.id)
    kind, has_value, _ = finding.id.partition("/")
    kept.title = PUBLIC_TITLES.get(kind, finding.title) if has_value else finding.title
    if finding.HasField("review"):
        kept.review.CopyFrom(_only(finding.review, REVIEW_FIELDS))
    return kept


def redact_comparison(found: CompareResponse) -> None:
    for _, findings in found.findings.ListFields():
        for finding in findings:
            finding.CopyFrom(redacted_finding(finding))
    for case in found.worse_cases:
        set_reason(case, _own_wording(reason_of(case)) or ENDINGS[case.outcome])
    for place, group in reversed(list(enumerate(found.groups))):
        is_shared = is_label(group.tag, group.tag_value) and group.n >= FEWEST_SHARING
        if group.HasField("tag") and not is_shared:
            found.reason = found.reason.replace(group_name(group), f"{group.tag}={REDACTED}")
            if group.regression:
                group.tag_value = REDACTED
            else:
                del found.groups[place]


def _only(message: M, names: tuple[str, ...]) -> M:
    fields = {field.name: value for field, value in message.ListFields() if field.name in names}
    return type(message)(**fields)


def _options(options: Iterable[tuple[str, str]]) -> dict[str, str]:
    return {name: value if name in OPTIONS else REDACTED for name, value in options}


def _target(target: Target) -> Target:
    return Target(address=target.address, options=_options(target.options.items()))


def _unquoted(text: str) -> str:
    """redrange's own messages put other people's words in double quotes."""
    return re.sub('".*', REDACTED, text, flags=re.S)
