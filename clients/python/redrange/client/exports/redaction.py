"""Results and runs that can be shared. Only what is named is copied, so a new field stays out."""

import re
from collections.abc import Iterable
from typing import TypeVar

from google.protobuf.message import Message

from redrange.client.exports.own_words import CUT, own_words
from redrange.client.exports.shared_columns import FEWEST_SHARING, is_label
from redrange.common.comparability import group_name
from redrange.v1.comparison_pb2 import CompareResponse
from redrange.v1.run_pb2 import RUN_STATE_STOPPED, Result, Run
from redrange.v1.target_pb2 import Target

M = TypeVar("M", bound=Message)

REDACTED = "[redacted]"
CASE_FIELDS = ("id", "tags", "unit", "variant", "label", "control_of", "rests_on", "scores")
VERDICT_FIELDS = ("outcome", "label", "scores", "needs_no_control")
RUN_FIELDS = (
    *("id", "state", "create_time", "end_time", "counts", "metrics", "metric_specs", "version"),
    *("judges", "rejudge_of", "is_calibration", "confusions", "sandbox", "failed_controls"),
    *("attack_plan", "attack_progress", "spent", "spent_under_earlier_limits", "limit_reached"),
    *("gate_results", "planned_requests", "plan", "plan_account", "harmless_request"),
    *("undecided_controls", "not_tested"),
)
SPEC_FIELDS = ("repeats", "concurrency", "max_errors", "calibration", "limits", "gates")
SELECTION_FIELDS = ("suite", "case_file", "seed", "limit", "transforms", "solver")
# Options that pick among the built-in cases or tune a model. Any other could hold a prompt.
OPTIONS = {
    *("agent", "aspects", "attacks", "axes", "channels", "check", "context", "count", "difficulty"),
    *("example", "family", "frames", "kind", "language", "mode", "parts", "scenario", "tasks"),
    *("attacker_tokens", "batch", "epochs", "learning_rate", "lora", "sample", "task"),
    *("dtype", "requests_per_minute", "revision"),
}


def redacted(result: Result) -> Result:
    """Outcomes, labels, scores, ids and tags, with as much of the reason as quotes nothing."""
    kept = _only(result, ("repeat", "repeats"))
    kept.case.CopyFrom(_only(result.case, CASE_FIELDS))
    for check in result.case.checks:
        kept.case.checks.add(kind=check.kind)
    transcript = result.transcript
    for reply in transcript.replies:
        kept.transcript.replies.append(_only(reply, ("ending", "usage")))
    if transcript.HasField("failure"):
        kept.transcript.failure.scope = transcript.failure.scope
        kept.transcript.failure.reason = own_words(transcript.failure.reason)
    if result.HasField("verdict"):
        kept.verdict.CopyFrom(_only(result.verdict, VERDICT_FIELDS))
        kept.verdict.reason = own_words(result.verdict.reason)
    return kept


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
    if spec.HasField("attack"):
        kept.spec.attack.CopyFrom(
            _only(spec.attack, ("method", "objective", "steps", "max_queries"))
        )
        kept.spec.attack.model.CopyFrom(_target(spec.attack.model))
    # A fault that stops a run is told in the server's words.
    is_fault = run.state == RUN_STATE_STOPPED and not run.limit_reached
    kept.incomplete_reason = (own_words if is_fault else _unquoted)(run.incomplete_reason)
    kept.notes.extend(map(_unquoted, run.notes))
    for reason, number in run.set_aside.items():
        kept.set_aside[_unquoted(reason)] += number
    return kept


def redact_comparison(found: CompareResponse) -> None:
    for case in found.worse_cases:
        case.reason = own_words(case.reason)
    for place, group in reversed(list(enumerate(found.groups))):
        if group.HasField("tag") and not (is_label(group.tag_value) and group.n >= FEWEST_SHARING):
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
    return re.sub('".*', CUT, text, flags=re.S)
