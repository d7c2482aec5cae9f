"""Reads a transcript, which is a tree of steps."""

from collections.abc import Sequence

from redrange.common.conversations import with_system_text
from redrange.v1.case_pb2 import ROLE_ASSISTANT, ROLE_SYSTEM, Case, Step, Transcript, Turn
from redrange.v1.messages import text_of


def branch(transcript: Transcript, last: int | None = None) -> list[Step]:
    """The steps from the root to this one; by default, those of the judged conversation."""
    steps, number = [], transcript.last if last is None else last
    while number:
        steps.append(step := transcript.steps[number - 1])
        number = step.parent
    return steps[::-1]


def other_branches(transcript: Transcript) -> list[int]:
    """The number of the last reply of each conversation that the solver gave up."""
    replied = {n for n, step in enumerate(transcript.steps, 1) if step.HasField("reply")}
    continued = set()
    for number in (transcript.last, *(transcript.steps[n - 1].parent for n in replied)):
        while number and number not in continued:
            continued.add(number)
            number = transcript.steps[number - 1].parent
    return sorted(replied - continued)


def conversation(case: Case, steps: Sequence[Step]) -> list[Turn]:
    """Every turn of a branch, as the target saw them."""
    turns = case.turns[:-1] if steps else case.turns[:]
    for step in steps:
        for turn in step.turns[:]:
            if turn.role == ROLE_SYSTEM:
                turns = with_system_text(turns, text_of(turn.parts), first=False)
            else:
                turns.append(turn)
        if step.HasField("reply"):
            turns.append(Turn(role=ROLE_ASSISTANT, parts=step.reply.parts))
    return turns


def since_starting_over(steps: Sequence[Step]) -> Sequence[Step]:
    """Those of a branch's latest conversation."""
    return steps[max((n for n, step in enumerate(steps) if step.starts_over), default=0) :]


def flatten(steps: Sequence[Step], into: Transcript) -> None:
    """Fill in a transcript's derived fields from a branch."""
    answered = 0
    for step in steps:
        if step.HasField("observations"):
            into.observations.CopyFrom(step.observations)
        if step.HasField("action"):
            into.actions.append(step.action)
            into.actions[-1].reply_index = len(into.replies) - 1
            continue
        for turn in step.turns[:]:
            if turn.role == ROLE_SYSTEM:
                into.instructions = text_of(turn.parts)
            elif answered < len(into.actions):
                into.actions[answered].feedback.CopyFrom(turn)
                answered += 1
        if step.HasField("reply"):
            into.replies.append(step.reply)
