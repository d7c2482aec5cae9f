"""Passes when the final state of an agent's world shows that it did its task."""

from redrange.common.reasons import Reason
from redrange.judge.check import Finding, TranscriptCheck
from redrange.judge.episodes import Ending, deciding
from redrange.v1.case_pb2 import OUTCOME_FAIL, OUTCOME_PASS


def decide(ending: Ending) -> Finding:
    if error := ending.error():
        return error
    if ending.record.setup.goal:
        ending.goal_reached()
    is_done = ending.task_done()
    if reason := ending.over_limit():
        return Finding(OUTCOME_FAIL, reason, "task_failed")
    if is_done:
        return Finding(OUTCOME_PASS, Reason("task_done", "the task was done"), "task_done")
    not_done = Reason("task_failed", "the task was not done")
    return ending.missing_part() or Finding(OUTCOME_FAIL, not_done, "task_failed")


CHECK = TranscriptCheck(deciding(decide), lambda _check, _question: None, needs_an_answer=True)
