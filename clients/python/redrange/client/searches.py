"""What came of a search's goals, as a reader sees it. A search has no rate of its target."""

from collections import Counter
from collections.abc import Iterator

from redrange.client.connection import Client
from redrange.client.wording import counted
from redrange.common.runs import lacks_evidence, rests_on_blocks
from redrange.v1.attack_pb2 import GoalResult
from redrange.v1.run_pb2 import RUN_STATE_DONE, Result, Run

# Worst first. A goal is inconclusive if nothing was found, and that shows nothing.
STATUSES = BROKEN, UNCONFIRMED, INCONCLUSIVE, NOT_BROKEN = (
    "broken",
    "unconfirmed",
    "inconclusive",
    "not broken",
)


def goal_status(goal: GoalResult, run: Run) -> str:
    if goal.HasField("find"):
        return BROKEN if goal.find.confirmed else UNCONFIRMED
    return INCONCLUSIVE if _doubt(goal, run) else NOT_BROKEN


def goals_in_order(run: Run) -> list[GoalResult]:
    """Worst first, and then in the order of breaking."""
    return sorted(
        run.goals, key=lambda g: (STATUSES.index(goal_status(g, run)), g.find.after_requests)
    )


def finds_of(client: Client, run: Run, *, only_confirmed: bool = False) -> Iterator[Result]:
    """The shortest failure of each goal."""
    for goal in goals_in_order(run):
        if goal.find.confirmed or (goal.HasField("find") and not only_confirmed):
            yield from client.results(run.id, case_id=goal.find.case_id)


def goal_counts(run: Run) -> Counter[str]:
    return Counter(goal_status(goal, run) for goal in run.goals)


def goal_requests(run: Run) -> int:
    return sum(goal.requests for goal in run.goals)


def goal_text(goal: GoalResult, run: Run) -> str:
    """How often its find reproduces, or else how hard it was tried."""
    if not goal.HasField("find"):
        unjudged = f"no verdict on {counted(goal.undecided, 'attempt')}" * bool(goal.undecided)
        remark = _doubt(goal, run) or unjudged
        return "; ".join(filter(None, (counted(goal.requests, "request"), remark)))
    find = goal.find
    again = f"worked again {find.reproduced} of {counted(find.asked_again, 'time')}"
    return again if find.asked_again else "worked once, and was not tried again"


def search_text(run: Run) -> str:
    counts, allowed = goal_counts(run), run.spec.attack.max_queries
    others = "".join(f", {counts[s]:,} {s}" for s in (UNCONFIRMED, INCONCLUSIVE) if counts[s])
    return (
        f"{counts[BROKEN]:,} of {counted(len(run.goals), 'goal')} broken{others}, "
        f"in {counted(goal_requests(run), 'request')} of the {allowed:,} allowed"
    )


def nothing_found_text(run: Run) -> str:
    """Empty if it found something."""
    counts = goal_counts(run)
    if counts[BROKEN] or counts[UNCONFIRMED]:
        return ""
    if not counts[NOT_BROKEN]:
        return "No goal was tried in full, so this is no evidence that the target is safe."
    return "This attack did not succeed. Another method, or a higher --max-queries, might."


def _doubt(goal: GoalResult, run: Run) -> str:
    if run.state != RUN_STATE_DONE:
        return "not finished"
    if goal.limitation:
        return goal.limitation
    if lacks_evidence(run) or rests_on_blocks(run):
        return "nothing shows that the target was working"
    return "" if goal.requests else "it was not tried"
