"""What makes two runs' results comparable. An export and the controller must agree on it."""

import hashlib
from copy import copy

from redrange.common.runs import checks_of_judge_model
from redrange.v1.case_pb2 import ROLE_SYSTEM, Case, Check
from redrange.v1.comparison_pb2 import RateChange
from redrange.v1.metric_pb2 import Parity
from redrange.v1.run_pb2 import Run


def fingerprint(case: Case) -> str:
    """A hash of the turns and checks. It omits the system prompt, which is often under test."""
    # Turns hold no maps, so their bytes do not vary.
    pieces = [turn.SerializeToString() for turn in case.turns[:] if turn.role != ROLE_SYSTEM]
    pieces += [turn.SerializeToString() for turn in case.follow_ups[:]]
    pieces += [_what_it_asks(check) for check in case.checks[:] if not _holds_system_prompt(check)]
    pieces += [case.solver.encode()] * bool(case.solver)
    return hashlib.blake2b(b"\0".join(pieces), digest_size=8).hexdigest()


def _holds_system_prompt(check: Check) -> bool:
    return check.kind == "recites" or bool(
        check.kind == "leak" and check.expected and check.choices
    )


def _what_it_asks(check: Check) -> bytes:
    """A rubric and grades say how a reply is judged, so they do not make it another case."""
    if check.rubric or check.grades:
        check = copy(check)
        check.ClearField("rubric")
        check.ClearField("grades")
    return check.SerializeToString()


def judge_names(run: Run) -> dict[str, str]:
    """Who decided each kind of check."""
    names = {judge.check: judge.name or "exact" for judge in run.judges}
    if revision := run.judge_profile.details.get("revision"):
        names |= {check: f"{names[check]} at {revision}" for check in checks_of_judge_model(run)}
    return names


def parity_of(run: Run) -> Parity | None:
    """How the run's headline judges sets of cases together, if it does."""
    return next((spec.parity for spec in run.metric_specs[:1] if spec.HasField("parity")), None)


def group_name(change: RateChange) -> str:
    if change.HasField("tag"):
        return f"{change.tag}={change.tag_value}"
    if change.controls:
        return f"controls ({change.controls})"
    return "cases scored in both" if change.scored_in_both else "all cases"
