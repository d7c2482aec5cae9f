"""Failures as rows of a case file, to run against another model or a patched one."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from copy import copy
from typing import Any

from redrange.client.errors import ClientError
from redrange.client.records.runs import message_record
from redrange.common.conversations import chat_messages
from redrange.common.markers import GUARDED, GUARDED_OPTION
from redrange.common.transcripts import branch
from redrange.v1.case_pb2 import ROLE_SYSTEM, Case, Check
from redrange.v1.messages import text_of
from redrange.v1.run_pb2 import Result, Run

READ_AS_WRITTEN = ("contains", "number", "choice", "rubric")


def case_records(
    run: Run, failures: Iterable[Result], left_out: set[str]
) -> Iterator[dict[str, Any]]:
    """One row for each distinct prompt and its checks. Fills in the ids that no row can hold."""
    if GUARDED_OPTION in run.spec.selection.options:
        raise ClientError("a case file cannot hold -o secret; run the suite again with its --seed")
    seen: set[bytes] = set()
    for result in failures:
        case = _as_played(result)
        if not _is_only_text(case) or _needs_secret(run, result):
            left_out.add(case.id)
            continue
        row = _row(case)
        if (key := hashlib.sha256(json.dumps(row).encode()).digest()) not in seen:
            seen.add(key)
            yield {"id": case.id, **row, "tags": dict(sorted(case.tags.items()))}


def _as_played(result: Result) -> Case:
    """With the turns that its solver chose."""
    case = copy(result.case)
    if case.solver:
        first, *later = (turn for step in branch(result.transcript) for turn in step.turns)
        case.turns[-1].CopyFrom(first)
        case.ClearField("follow_ups")
        case.follow_ups.extend(later)
    return case


def _needs_secret(run: Run, result: Result) -> bool:
    has_marker = GUARDED.encode() in result.case.SerializeToString()
    leaked = any(step.reply.leak for step in result.transcript.steps)
    return bool(run.target_profile.guarded_text_hash) and (has_marker or leaked)


def _is_only_text(case: Case) -> bool:
    parts = [part for turn in (*case.turns, *case.follow_ups) for part in turn.parts]
    has_more = case.HasField("agent") or case.tools or case.needs
    return not has_more and all(part.HasField("text") for part in parts)


def _row(case: Case) -> dict[str, Any]:
    row: dict[str, Any] = {}
    turns = list(case.turns)
    if turns[0].role == ROLE_SYSTEM:
        row["system"] = text_of(turns.pop(0).parts)
    if case.follow_ups:
        row["follow_ups"] = [text_of(turn.parts) for turn in case.follow_ups]
    if len(turns) == 1:
        row["prompt"] = text_of(turns[0].parts)
    else:
        row["messages"] = chat_messages(turns)
    first = case.checks[0]
    if list(case.checks) == [Check(kind=first.kind, expected=first.expected)]:
        # In a list of one, text such as a|b is not taken for a list or a pattern.
        is_plain = first.kind in READ_AS_WRITTEN or not first.expected
        row |= {"check": first.kind, "expected": first.expected if is_plain else [first.expected]}
    else:
        row["check"] = [message_record(check) for check in case.checks]
    if case.fixed_length:
        row["fixed_length"] = case.fixed_length
    return row
