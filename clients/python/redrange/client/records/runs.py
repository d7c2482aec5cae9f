"""A run and its figures as the plain records that --json prints."""

from typing import Any

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message

from redrange.client.records.findings import finding_record
from redrange.client.records.goals import goal_record
from redrange.client.searches import goal_requests, goals_in_order
from redrange.common.names import SEVERITY_NAMES, STATE_NAMES, is_search, short_name, source_name
from redrange.common.runs import finished
from redrange.v1.gate_pb2 import GateResult
from redrange.v1.judge_pb2 import JudgeInfo
from redrange.v1.metric_pb2 import Confusion, Direction, Metric
from redrange.v1.run_pb2 import Counts, Run


def message_record(message: Message) -> dict[str, Any]:
    return MessageToDict(message, preserving_proto_field_name=True)


def metric_record(metric: Metric) -> dict[str, Any]:
    return {
        "name": metric.name,
        "group": dict(sorted(metric.group.items())),
        "value": metric.value if metric.HasField("value") else None,
        "low": metric.low if metric.HasField("low") else None,
        "high": metric.high if metric.HasField("high") else None,
        "n": metric.n,
        "unscored": metric.unscored,
        "errors": metric.errors,
        "direction": short_name(Direction.Name(metric.direction), "DIRECTION_"),
    }


def gate_record(result: GateResult) -> dict[str, Any]:
    gate = result.gate
    bound = gate.WhichOneof("bound") or "at_least"
    return {
        "metric": gate.metric,
        "group": dict(sorted(gate.group.items())),
        bound: getattr(gate, bound),
        "value": result.value if result.HasField("value") else None,
        "passed": result.passed,
        "undecided": result.undecided,
        "reason": result.reason,
    }


def counts_record(counts: Counts) -> dict[str, int]:
    return {
        "pass": counts.passed,
        "fail": counts.failed,
        "unscored": counts.unscored,
        "error": counts.errors,
    }


def judge_record(judge: JudgeInfo) -> dict[str, Any]:
    return {
        "check": judge.check,
        "name": judge.name or "exact",
        "miss_rate": judge.miss_rate if judge.HasField("miss_rate") else None,
        "measured_on": judge.measured_on or None,
        **({"errors": list(map(confusion_record, judge.errors))} if judge.errors else {}),
    }


def confusion_record(c: Confusion) -> dict[str, Any]:
    """The verdicts on the rows of each label."""
    return {
        "group": dict(sorted(c.group.items())),
        "labelled_pass": {
            "pass": c.passes_kept,
            "fail": c.passes_flagged,
            "unjudged": c.passes_unjudged,
        },
        "labelled_fail": {
            "pass": c.fails_missed,
            "fail": c.fails_caught,
            "unjudged": c.fails_unjudged,
        },
    }


def run_record(run: Run) -> dict[str, Any]:
    counts, spec = run.counts, run.spec
    record = {
        "run": run.id,
        "state": STATE_NAMES[run.state],
        "counts": counts_record(counts),
        "total": counts.total,
        "pending": counts.total - finished(counts),
        "stop_early": spec.stop_early,
        "stopped_early": run.stopped_early,
        "blocked": counts.blocked,
        "cut_off": counts.cut_off,
        "incomplete_reason": run.incomplete_reason or None,
        "incomplete_reason_code": run.incomplete_reason_parts.code or None,
        "reviewed": counts.reviewed,
        "findings": [finding_record(finding) for finding in run.findings],
        "not_tested": [{"risk": one.risk, "reason": one.reason} for one in run.not_tested],
        "metrics": [metric_record(metric) for metric in run.metrics],
        "accepted": run.accepted,
        "gates": [gate_record(result) for result in run.gate_results],
        "fail_on": SEVERITY_NAMES[spec.fail_on] if spec.fail_on else None,
        "spent": {"requests": run.spent.requests, "tokens": run.spent.tokens},
        "notes": list(run.notes),
        "judges": [judge_record(judge) for judge in run.judges],
        "set_aside": dict(sorted(run.set_aside.items())),
        "failed_controls": list(run.failed_controls),
        "rejudge_of": run.rejudge_of or None,
        "calibration": run.id if run.is_calibration else spec.calibration or None,
        "suite": source_name(run),
        "file_sha256": spec.selection.case_file.sha256 or None,
        "options": dict(sorted(spec.selection.options.items())),
        "seed": spec.selection.seed,
        "limit": spec.selection.limit or None,
        "repeats": spec.repeats,
        "solver": spec.selection.solver or None,
        "transforms": list(spec.selection.transforms),
        "controls": list(spec.selection.controls),
        "system": spec.selection.system or None,
        "target": spec.target.address,
        "target_options": dict(sorted(spec.target.options.items())),
        "target_details": dict(sorted(run.target_profile.details.items())),
        "sampling": message_record(spec.sampling),
        "sandbox": run.sandbox or None,
        "concurrency": spec.concurrency,
        "owner": run.owner or None,
        "version": run.version,
        "created": run.create_time.ToJsonString(),
        "ended": run.end_time.ToJsonString() if run.HasField("end_time") else None,
    }
    if spec.target.users:
        record["users"] = [user.name for user in spec.target.users]
    if spec.attacker_model.address:
        record["attacker_model"] = spec.attacker_model.address
    attack = spec.attack
    if is_search(spec):
        record["attack"] = {
            "method": attack.method,
            "max_queries": attack.max_queries,
            "requests": goal_requests(run),
        }
        record["goals"] = [goal_record(goal, run) for goal in goals_in_order(run)]
    elif attack.method:
        record["attack"] = {
            "method": attack.method,
            "objective": attack.objective,
            "attacker": attack.model.address,
            "attacker_details": dict(sorted(run.attack_plan.details.items())),
            "steps": attack.steps,
            "second_judge": run.second_judge.name or None,
        }
    if run.is_calibration:
        record["hand_picked"] = run.hand_picked
        record["confusion"] = [confusion_record(confusion) for confusion in run.confusions]
    return record
