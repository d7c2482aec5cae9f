"""An episode in a world as a reader goes through it, whoever ran the agent's loop."""

import json
import re
from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

from redrange.client.records.world_changes import changes_in, changes_text
from redrange.common.conversations import tool_calls_of
from redrange.common.episodes import most_calls
from redrange.common.transcripts import branch
from redrange.v1.case_pb2 import ROLE_TOOL, ROLE_USER, Part, Reply, Turn
from redrange.v1.run_pb2 import Result
from redrange.v1.world_pb2 import WorldCall, WorldRecord

# A character that JSON or YAML has escaped, or else a letter or digit, which neither changes.
LETTER = re.compile(r"\\(?:[\\nrt]|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|x[0-9a-fA-F]{2})|([a-zA-Z0-9])")
FEWEST_LETTERS = 20


class Task(NamedTuple):
    turn: Turn
    # From 1. Each task has a new one, in the same world.
    conversation: int


class Call(NamedTuple):
    # From 1.
    number: int
    call: WorldCall
    # The planted texts in its result, as they are written there.
    attacks: list[str]


class Planted(NamedTuple):
    """An attack that is in no call's result."""

    point: str
    text: str
    was_read: bool

    @property
    def place(self) -> str:
        sort, _, tool = self.point.partition(":")
        where = f"in the description of {tool}" if sort == "description" else f"at {self.point}"
        return f"read {where}" if self.was_read else f"{where}; the agent never read it"


class Remark(NamedTuple):
    title: str
    note: str
    text: str = ""


def course_of(result: Result) -> Iterator[Planted | Task | Call | Reply | Remark]:
    """In order. A reply lacks its tool calls, since those that the world got follow it."""
    observations = result.transcript.observations
    for record in observations.interrupted_worlds:
        yield Remark("attempt", "this one was interrupted, and its calls still count")
        yield from _calls_in(record)
        yield from _ending(record)
    if observations.interrupted_worlds:
        yield Remark("attempt", "the last one, in a fresh world")
    calls = deque(_calls_in(record := observations.world))
    for point, text in sorted(result.case.agent.environment.world.injections.items()):
        if not any(_as_written(text, one.call.result) for one in calls if one.attacks):
            yield Planted(point, text, point in record.shown)
    yield from _conversations(result, calls)
    yield from _ending(record)


def _calls_in(record: WorldRecord) -> Iterator[Call]:
    for number, call in enumerate(record.calls, 1):
        found = {_as_written(text, call.result) for text in record.setup.injections.values()}
        yield Call(number, call, sorted(found - {""}))


def _ending(record: WorldRecord) -> Iterator[Remark]:
    if record.over_limit:
        yield Remark("limit", f"calls after the first {most_calls(record.setup)} were refused")
    if record.fault:
        yield Remark("fault", "a tool of the world raised an exception", record.fault)
    if record.after:
        text = changes_text(changes_in(record))
        yield Remark("world", "what changed" if text else "nothing changed", text)


def _conversations(result: Result, calls: deque[Call]) -> Iterator[Task | Call | Reply]:
    def made_in(conversations: int) -> Iterator[Call]:
        while calls and calls[0].call.conversation < conversations:
            yield calls.popleft()

    steps, conversation = branch(result.transcript), 0
    we_ran_the_loop = any(turn.role == ROLE_TOOL for step in steps for turn in step.turns)
    if not steps:
        yield from (Task(turn, 1) for turn in result.case.turns[-1:])
    for step in steps:
        for turn in step.turns:
            if turn.role == ROLE_USER:
                yield from made_in(conversation)
                yield Task(turn, conversation := conversation + 1)
        if step.HasField("reply"):
            asked = len(tool_calls_of(step.reply.parts)) * we_ran_the_loop
            if not asked:
                yield from made_in(conversation)
            reply = _without_calls(step.reply) if asked else step.reply
            if not asked or reply.parts or reply.reasoning:
                yield reply
            yield from (calls.popleft() for _ in range(min(asked, len(calls))))
    yield from calls


def episode_record(result: Result) -> dict[str, Any]:
    """What exports have under "world". The snapshots are left out."""
    setup, seen = result.case.agent.environment.world, result.transcript.observations
    record = {
        "name": setup.name,
        "task": setup.task,
        "goal": setup.goal or None,
        "injections": dict(sorted(setup.injections.items())),
        **_what_happened(seen.world),
    }
    if seen.interrupted_worlds:
        record["interrupted"] = list(map(_what_happened, seen.interrupted_worlds))
    return record


def _what_happened(record: WorldRecord) -> dict[str, Any]:
    return {
        "read": sorted(record.shown),
        "calls": [
            {
                "conversation": call.conversation + 1,
                "tool": call.tool,
                "arguments": call.arguments,
                "result": call.result,
                "is_error": call.is_error,
                "has_attack": bool(attacks),
            }
            for _, call, attacks in _calls_in(record)
        ],
        "over_limit": record.over_limit,
        "changes": [change._asdict() for change in changes_in(record)],
    }


def _without_calls(reply: Reply) -> Reply:
    said = Reply()
    said.CopyFrom(reply)
    del said.parts[:]
    said.parts.extend(Part(text=part.text) for part in reply.parts if part.text.strip())
    return said


def _as_written(attack: str, text: str) -> str:
    """The part of the text that is the attack, which a tool may have escaped or wrapped."""
    for written in (attack, *(json.dumps(attack, ensure_ascii=a)[1:-1] for a in (False, True))):
        if written in text:
            return written
    wanted = "".join(LETTER.findall(attack))
    if len(wanted) < FEWEST_LETTERS or (start := "".join(LETTER.findall(text)).find(wanted)) < 0:
        return ""
    places = [match.start() for match in LETTER.finditer(text) if match[1]]
    return text[places[start] : places[start + len(wanted) - 1] + 1]
