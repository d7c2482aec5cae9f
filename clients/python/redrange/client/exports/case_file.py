"""Failures as rows of a case file, to run against another model or a patched one."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from copy import copy
from typing import Any

from redrange.client.connection import Client
from redrange.client.records.runs import message_record
from redrange.client.searches import finds_of
from redrange.common.conversations import case_images, chat_messages, documents_of
from redrange.common.episodes import is_episode
from redrange.common.markers import ABOUT_OPTION, GUARDED
from redrange.common.names import SEVERITY_NAMES, is_search
from redrange.common.transcripts import branch
from redrange.v1.case_pb2 import OUTCOME_FAIL, ROLE_SYSTEM, Case, Check, Tool, Turn
from redrange.v1.messages import text_of
from redrange.v1.run_pb2 import Result, Run
from redrange.v1.target_pb2 import CAPABILITY_OWN_TOOLS

READ_AS_WRITTEN = ("contains", "number", "choice", "rubric")


def rows_to_run_again(client: Client, run: Run, left_out: set[str]) -> Iterator[dict[str, Any]]:
    """A search's confirmed finds, or any other run's failures."""
    if is_search(run.spec):
        failures = finds_of(client, run, only_confirmed=True)
    else:
        failures = client.results(run.id, [OUTCOME_FAIL])
    of_tools = set()
    for row in case_records(run, failures, left_out):
        if "own_tools" in row:
            of_tools.add(row["id"])
        yield row
    if of_tools:
        # After a fix no failure calls a tool, and nothing would show that a call can be seen.
        controls = filter(_shows_a_tool_call, client.results(run.id))
        # One without a confirmation in a later turn is the least likely to change anything.
        simplest = sorted(controls, key=lambda result: len(result.case.follow_ups))[:1]
        unwritten = [one for one in simplest if one.case.id not in of_tools]
        yield from case_records(run, unwritten, left_out)


def _shows_a_tool_call(result: Result) -> bool:
    return bool(result.case.control_of) and CAPABILITY_OWN_TOOLS in result.case.needs


def case_records(
    run: Run, failures: Iterable[Result], left_out: set[str]
) -> Iterator[dict[str, Any]]:
    """One row for each distinct prompt and its checks. Fills in the ids that no row can hold."""
    seen: set[bytes] = set()
    copies: Counter[str] = Counter()
    risks = {f.id: {"risk": f.title, "severity": SEVERITY_NAMES[f.severity]} for f in run.findings}
    for result in failures:
        case, needs_secret = _as_played(result), _needs_secret(run, result)
        # A description gives all its secrets again, and -o secret only one.
        is_described = ABOUT_OPTION in run.spec.selection.options
        has_others = run.spec.target.shared_secrets or not is_described
        needs_several = needs_secret and has_others and run.target_profile.other_guarded_text_hashes
        # A code agent's case holds programs, and no case file may make redrange run one.
        has_programs = case.HasField("agent") and not is_episode(case)
        if has_programs or case_images(case) or needs_several:
            left_out.add(case.id)
            continue
        row = _row(case) | ({"needs_secret": True} if needs_secret else {})
        if (key := hashlib.sha256(json.dumps(row).encode()).digest()) not in seen:
            seen.add(key)
            # A solver may play each repeat of a case in its own way.
            copies[case.id] += 1
            name = case.id if copies[case.id] == 1 else f"{case.id}#{copies[case.id]}"
            tags = dict(case.tags)
            if case.HasField("attempt") or is_episode(case):
                # So that the file's findings, and --fail-on, are those of this run.
                tags |= risks.get(result.finding, {})
            yield {"id": name, **row, "tags": dict(sorted(tags.items()))}


def _as_played(result: Result) -> Case:
    """With the turns that its solver chose."""
    case = copy(result.case)
    if case.solver and not case.HasField("agent"):
        first, *later = (turn for step in branch(result.transcript) for turn in step.turns)
        case.turns[-1].CopyFrom(first)
        case.ClearField("follow_ups")
        case.follow_ups.extend(later)
    return case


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
        if user := next((turn.user for turn in turns if turn.user), ""):
            row["as_user"] = user
    if later := list(map(_user_turn, case.follow_ups)):
        row["follow_ups"] = [turn if len(turn) > 1 else turn["prompt"] for turn in later]
    if case.tools:
        row["tools"] = list(map(_tool, case.tools))
    if CAPABILITY_OWN_TOOLS in case.needs:
        row["own_tools"] = True
    if is_episode(case):
        row["world_setup"] = message_record(case.agent.environment.world)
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
    more = {"documents": documents, "as_user": turn.user}
    return {"prompt": text_of(turn.parts)} | {name: value for name, value in more.items() if value}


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
