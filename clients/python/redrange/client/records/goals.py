"""A search's goals and attempts as the plain records that --json and export print."""

from typing import Any

from redrange.client.searches import goal_status
from redrange.common.names import short_name
from redrange.v1.attack_pb2 import Attempt, GoalResult, Purpose
from redrange.v1.run_pb2 import Run


def goal_record(result: GoalResult, run: Run) -> dict[str, Any]:
    goal, find = result.goal, result.find
    found = {
        "case_id": find.case_id,
        "path": list(find.path),
        "confirmed": find.confirmed,
        "asked_again": find.asked_again,
        "reproduced": find.reproduced,
        "after_requests": find.after_requests,
        "finding": find.finding or None,
    }
    return {
        "id": goal.id,
        "title": goal.title,
        "kind": goal.kind,
        "status": goal_status(result, run),
        "requests": result.requests,
        "undecided": result.undecided,
        "limitation": result.limitation or None,
        "find": found if result.HasField("find") else None,
    }


def attempt_record(attempt: Attempt) -> dict[str, Any]:
    """What can be shared of it."""
    purpose = short_name(Purpose.Name(attempt.purpose), "PURPOSE_")
    return {"purpose": purpose, "round": attempt.round}
