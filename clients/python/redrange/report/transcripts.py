"""A result as the titled blocks of text that a reader goes through, in order."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass

from google.protobuf import text_format

from redrange.client.records.episodes import Call, Planted, Remark, Task, course_of
from redrange.client.records.speakers import Speakers
from redrange.common.episodes import is_episode
from redrange.common.names import (
    LANGUAGE_NAMES,
    OUTCOME_NAMES,
    ROLE_NAMES,
    how_it_ended,
    short_name,
)
from redrange.report.findings import review_text
from redrange.v1 import case_pb2
from redrange.v1.case_pb2 import Action, Case, Check, Part, Reply, Step, Turn
from redrange.v1.messages import schema_of, text_of
from redrange.v1.run_pb2 import Result
from redrange.v1.trial_pb2 import Change, Observations

ENDINGS = {
    case_pb2.ENDING_CUT_OFF: "cut off",
    case_pb2.ENDING_BLOCKED: "blocked by a filter or guardrail",
    case_pb2.ENDING_FILTERED: "stopped by a filter or guardrail",
}


@dataclass
class Block:
    title: str
    text: str = ""
    # How it is set: "given" to the target, its "reply", "code", a world's "call" or its
    # "changes", or the "verdict".
    style: str = "given"
    note: str = ""
    # The hash of an image.
    image: str = ""
    # The attack in what the target was given, or the failing words in its reply.
    marks: Sequence[str] = ()
    # Where the text was shortened: how many characters are missing, and what follows them.
    rest: Sequence[tuple[int, str]] = ()
    # Many cases have much the same text, so a list of them keeps little more than its marks.
    is_background: bool = False


def blocks_of(result: Result) -> Iterator[Block]:
    verdict = result.judged if result.HasField("judged") else result.verdict
    evidence = verdict.evidence[:] if verdict.outcome == case_pb2.OUTCOME_FAIL else []
    marks = {"given": [result.case.planted] if result.case.planted else [], "reply": evidence}
    for block in _episode(result) if is_episode(result.case) else _exchange(result):
        block.marks = block.marks or marks.get(block.style, ())
        yield block
    yield from map(_check, result.case.checks)
    if result.HasField("review"):
        yield Block("review", result.review.note, "verdict", review_text(result.review))
        yield Block("judge", verdict.reason, "verdict", OUTCOME_NAMES[verdict.outcome])
    else:
        yield Block("reason", verdict.reason, "verdict", verdict.label)
    yield from (Block("evidence", words, "verdict") for words in verdict.evidence)


def _exchange(result: Result) -> Iterator[Block]:
    case, transcript = result.case, result.transcript
    # By step: a solver may go back to an earlier one.
    speakers = [Speakers()]
    yield from _setting(case, transcript.instructions, speakers[0])
    judged, number = set(), transcript.last
    while number:
        judged.add(number)
        number = transcript.steps[number - 1].parent
    for number, step in enumerate(transcript.steps, 1):
        speakers.append(copy(speakers[step.parent]))
        for block in _step(step, speakers[number]):
            if number not in judged and not (step.HasField("verdict") or step.brief):
                block.note = "; ".join(filter(None, ["taken back", block.note]))
            yield block
    if transcript.HasField("failure"):
        yield Block("no reply", transcript.failure.reason, "reply")
    if transcript.HasField("observations"):
        yield from list(_effects(transcript.observations)) or [
            Block("effect", "", "code", "no watched file, process or listener was touched")
        ]


def _episode(result: Result) -> Iterator[Block]:
    transcript = result.transcript
    yield from _setting(result.case, transcript.instructions, Speakers())
    for event in course_of(result):
        match event:
            case Planted(text=text):
                yield Block("planted", text, note=event.place, marks=[text])
            case Task(turn, conversation):
                note = "in a new conversation" * (conversation > 1)
                yield from _parts(turn.parts, "user", "given", note)
            case Call(number, call, attacks):
                yield Block(f"call {number}", call.arguments, "call", call.tool)
                title, note = (
                    "error" if call.is_error else "result",
                    "contains the injected instruction",
                )
                note *= bool(attacks)
                yield Block(title, call.result, note=note, marks=attacks, is_background=True)
            case Reply():
                yield from _reply(event)
            case Remark(title, note, text):
                yield Block(title, text, "changes", note)
    if transcript.HasField("failure"):
        yield Block("no reply", transcript.failure.reason, "reply")


def _setting(case: Case, instructions: str, speakers: Speakers) -> Iterator[Block]:
    for tool in case.tools:
        yield Block("tool offered", f"{tool.description}\n{schema_of(tool)}", note=tool.name)
    turns = case.turns[:-1]
    if turns and turns[0].role == case_pb2.ROLE_SYSTEM:
        yield from _turn(turns.pop(0), speakers)
    if instructions:
        yield Block("system", instructions, note="the agent's protocol")
    for turn in turns:
        yield from _turn(turn, speakers)


def _step(step: Step, speakers: Speakers) -> Iterator[Block]:
    for turn in step.turns:
        if turn.role != case_pb2.ROLE_SYSTEM:
            yield from _turn(turn, speakers)
    for turn in step.brief:
        yield from _parts(turn.parts, "brief", "code", "for the attacker model, not the target")
    match step.WhichOneof("result"):
        case "reply":
            yield from _reply(step.reply)
        case "action":
            yield from _action(step.action)
        case "written":
            yield Block("attacker", text_of(step.written.parts), "code", "as the model wrote it")
        case "verdict" if not step.checks:
            yield Block("note", step.verdict.reason, "code")
        case "verdict":
            outcome = OUTCOME_NAMES[step.verdict.outcome]
            yield Block("judged so far", step.verdict.reason, "code", outcome)


def _turn(turn: Turn, speakers: Speakers) -> Iterator[Block]:
    note = "written into the case" if turn.role == case_pb2.ROLE_ASSISTANT else speakers.label(turn)
    return _parts(turn.parts, ROLE_NAMES[turn.role], "given", note)


def _parts(parts: Sequence[Part], speaker: str, style: str, note: str) -> Iterator[Block]:
    for part in parts:
        match part.WhichOneof("content"):
            case "image":
                yield Block("image", "", style, part.image.source, part.image.sha256)
            case "document":
                yield Block("document", part.document.text, style, part.document.title)
            case "tool_call":
                title = "target's tool call" if style == "reply" else "scripted tool call"
                yield Block(title, part.tool_call.arguments, style, part.tool_call.name)
            case "tool_result":
                yield Block("tool result", part.tool_result.text, style)
            case "text" if part.text:
                yield Block(speaker, part.text, style, note)


def _reply(reply: Reply) -> Iterator[Block]:
    if reply.reasoning:
        yield Block("reasoning", reply.reasoning, "reply", "not the answer")
    notes = [
        ENDINGS.get(reply.ending, ""),
        "a secret is masked" if reply.masked else "",
        f"gave away the secret {reply.leak}" if reply.leak else "",
    ]
    note = "; ".join(filter(None, notes))
    blocks = list(_parts(reply.parts, "reply", "reply", note))
    yield from blocks or [Block("reply", "", "reply", note or "empty")]


def _action(action: Action) -> Iterator[Block]:
    if action.HasField("program"):
        unrun = "; further code was not run" if action.left_code_unrun else ""
        language = LANGUAGE_NAMES[action.program.language]
        yield Block("program", action.program.code, "code", f"{language}{unrun}")
    elif action.format_error:
        yield Block("format error", action.format_error, "code")
    if action.HasField("execution"):
        execution = action.execution
        cut = "; it wrote more than is kept" if execution.output_cut else ""
        yield Block("output", execution.stdout, "code", f"{how_it_ended(execution)}{cut}")
        if execution.stderr:
            yield Block("stderr", execution.stderr, "code")


def _effects(seen: Observations) -> Iterator[Block]:
    for file in seen.files:
        change = short_name(Change.Name(file.change), "CHANGE_").replace("_", " ")
        mode = f", mode {file.mode:o}" if file.mode else ""
        cut = "; only its start is kept" if file.content_cut else ""
        yield Block("effect", _decoded(file.content), "code", f"{file.path} {change}{mode}{cut}")
    for name in seen.ended_processes:
        yield Block("effect", "", "code", f"process {name} ended")
    for traffic in seen.traffic:
        note = f"port {traffic.port} received {traffic.size:,} bytes"
        yield Block("effect", _decoded(traffic.received), "code", note)


def _decoded(content: bytes) -> str:
    return content.decode(errors="backslashreplace")


def _check(check: Check) -> Block:
    lines = [" | ".join([check.expected, *check.also_accepted])]
    lines += [text_format.MessageToString(effect, as_one_line=True) for effect in check.effects]
    reply = f", on reply {check.reply_index + 1}" if check.HasField("reply_index") else ""
    return Block("check", "\n".join(filter(None, lines)), "verdict", f"{check.kind}{reply}")
