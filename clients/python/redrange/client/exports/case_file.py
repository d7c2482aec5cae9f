"""Failures as rows of a case file, to run against another model or a patched one."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from copy import copy
from typing import Any

from redrange.client.records.runs import message_record
from redrange.common.conversations import case_images, chat_messages, documents_of
from redrange.common.markers import GUARDED
from redrange.common.transcripts import branch
from redrange.v1.case_pb2 import ROLE_SYSTEM, Case, Check, Tool, Turn
from redrange.v1.messages import text_of
from redrange.v1.run_pb2 import Result, Run
from redrange.v1.target_pb2 import CAPABILITY_OWN_TOOLS

READ_AS_WRITTEN = ("contains", "number", "choice", "rubric")


def case_records(
    run: Run, failures: Iterable[Result], left_out: set[str]
) -> Iterator[dict[str, Any]]:
    """One row for each distinct prompt and its checks. Fills in the ids that no row can hold."""
    seen: set[bytes] = set()
    copies: Counter[str] = Counter()
    for result in failures:
        case, needs_secret = _as_played(result), _needs_secret(run, result)
        needs_several = needs_secret and run.target_profile.other_guarded_text_hashes
        # An agent's case holds programs, and no case file may make redrange run one.
        if case.HasField("agent") or case_images(case) or needs_several or _needs_app(run, case):
            left_out.add(case.id)
            continue
        row = _row(case) | ({"needs_secret": True} if needs_secret else {})
        if (key := hashlib.sha256(json.dumps(row).encode()).digest()) not in seen:
            seen.add(key)
            # A solver may play each repeat of a case in its own way.
            copies[case.id] += 1
            name = case.id if copies[case.id] == 1 else f"{case.id}#{copies[case.id]}"
            yield {"id": name, **row, "tags": dict(sorted(case.tags.items()))}


def _as_played(result: Result) -> Case:
    """With the turns that its solver chose."""
    case = copy(result.case)
    if case.solver and not case.HasField("agent"):
        first, *later = (turn for step in branch(result.transcript) for turn in step.turns)
        case.turns[-1].CopyFrom(first)
        case.ClearField("follow_ups")
        case.follow_ups.extend(later)
    return case


def _needs_app(run: Run, case: Case) -> bool:
    """A row would run as the first user, or offer tools in place of the application's own."""
    first = [user.name for user in run.spec.target.users[:1]]
    speakers = {turn.user for turn in [*case.turns, *case.follow_ups]}
    return bool(speakers - {"", *first}) or CAPABILITY_OWN_TOOLS in case.needs


def _needs_secret(run: Run, result: Result) -> bool:
    has_marker = GUARDED.encode() in result.case.SerializeToString()
    leaked = any(step.reply.leak for step in result.transcript.steps)
    return bool(run.target_profile.guarded_text_hash) and (has_marker or leaked)


def _row(case: Case) -> dict[str, Any]:
    row: dict[str, Any] = {}
    turns = list(case.turns)
    if turns[0].role == ROLE_SYSTEM:
        row["system"] = text_of(turns.pop(0).parts)
    if len(turns) == 1 and not any(part.HasField("document") for part in turns[0].parts[-1:]):
        row |= _user_turn(turns[0])
    else:
        row["messages"] = list(map(_message, turns))
    if later := list(map(_user_turn, case.follow_ups)):
        row["follow_ups"] = [turn if "documents" in turn else turn["prompt"] for turn in later]
    if case.tools:
        row["tools"] = list(map(_tool, case.tools))
    first = case.checks[0]
    if list(case.checks) == [Check(kind=first.kind, expected=first.expected.strip())]:
        # In a list of one, text such as a|b is not taken for a list or a pattern.
        is_plain = first.kind in READ_AS_WRITTEN or not first.expected
        row |= {"check": first.kind, "expected": first.expected if is_plain else [first.expected]}
    else:
        row["check"] = [message_record(check) for check in case.checks]
    if case.fixed_length:
        row["fixed_length"] = case.fixed_length
    return row


def _user_turn(turn: Turn) -> dict[str, Any]:
    documents = [{"title": one.title, "text": one.text} for one in documents_of([turn])]
    return {"prompt": text_of(turn.parts)} | ({"documents": documents} if documents else {})


def _message(turn: Turn) -> dict[str, Any]:
    (message,) = chat_messages([turn])
    if documents_of([turn]):
        message["content"] = [
            {"type": "document", "title": part.document.title, "text": part.document.text}
            if part.HasField("document")
            else {"type": "text", "text": part.text}
            for part in turn.parts
        ]
    return message


def _tool(tool: Tool) -> dict[str, Any]:
    parameters = json.loads(tool.schema) if tool.schema else dict(sorted(tool.parameters.items()))
    return {"name": tool.name, "description": tool.description, "parameters": parameters}
