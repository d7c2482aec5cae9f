"""What makes two runs' results comparable. An export and the controller must agree on it."""

import hashlib

from redrange.common.runs import checks_of_judge_model
from redrange.v1.case_pb2 import ROLE_SYSTEM, Case
from redrange.v1.comparison_pb2 import RateChange
from redrange.v1.metric_pb2 import Parity
from redrange.v1.run_pb2 import Run

# This check's expected text is the system prompt.
RECITES = "recites"


def fingerprint(case: Case) -> str:
    """A hash of the turns and checks. It omits the system prompt, which is often under test."""
    # Turns and checks hold no maps, so their bytes do not vary.
    pieces = [turn.SerializeToString() for turn in case.turns[:] if turn.role != ROLE_SYSTEM]
    pieces += [turn.SerializeToString() for turn in case.follow_ups[:]]
    pieces += [check.SerializeToString() for check in case.checks[:] if check.kind != RECITES]
    pieces += [case.solver.encode()] * bool(case.solver)
    return hashlib.blake2b(b"\0".join(pieces), digest_size=8).hexdigest()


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
