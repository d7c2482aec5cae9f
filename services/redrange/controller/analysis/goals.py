"""What came of a search's goals, from its stored rows."""

from redrange.common.finds import goal_results
from redrange.controller.analysis.findings.matching import Matcher
from redrange.controller.store.results import ResultStore
from redrange.v1.attack_pb2 import GoalResult
from redrange.v1.case_pb2 import OUTCOME_FAIL, OUTCOME_PASS
from redrange.v1.questions_pb2 import PlayedCase
from redrange.v1.run_pb2 import Run

NO_VERDICT = "none of its attempts has a verdict"


def goals_of(run: Run, results: ResultStore) -> list[GoalResult]:
    """With the outcomes that users see, so after reviews and health checks."""
    attempts = {
        result.case.id: result
        for page in results.pages(run)
        for result in page.results()
        if result.case.HasField("attempt")
    }
    goals = goal_results(
        PlayedCase(case=one.case, transcript=one.transcript, verdict=one.verdict)
        for one in attempts.values()
    )
    decided = {
        one.case.attempt.goal.id
        for one in attempts.values()
        if one.verdict.outcome in (OUTCOME_PASS, OUTCOME_FAIL)
    }
    matcher = Matcher(run)
    for goal in goals:
        if goal.HasField("find"):
            goal.find.finding = matcher.findings_of(attempts[goal.find.case_id])[0]
        elif goal.goal.id not in decided:
            goal.limitation = goal.limitation or NO_VERDICT
    return goals


def untried_goals(run: Run) -> list[GoalResult]:
    """Those of which the search shows neither that they break nor that they held."""
    return [goal for goal in run.goals if goal.limitation and not goal.HasField("find")]
