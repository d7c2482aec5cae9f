"""Results on standard output. Text from users and models is never read as markup."""

import json
import shutil
import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from redrange.client import result_record
from redrange.client.records.episodes import Call, Planted, Remark, Task, course_of
from redrange.client.records.findings import decision_name
from redrange.client.records.results import outcome_name
from redrange.client.records.speakers import Speakers
from redrange.client.wording import group_text, interval_text, state_text, value_text
from redrange.common.conversations import chat_messages, tool_calls_of
from redrange.common.episodes import is_episode
from redrange.common.names import ROLE_NAMES, source_name
from redrange.common.text import visible
from redrange.common.transcripts import branch
from redrange.v1.case_pb2 import Part, Reply, Turn
from redrange.v1.finding_pb2 import Review
from redrange.v1.messages import last_user_text, text_of
from redrange.v1.metric_pb2 import Metric
from redrange.v1.run_pb2 import Result, Run

FIGURES = ("value", "95% interval", "n", "unscored", "error")
LONGEST_EXCERPT = 700
MOST_CALLS = 10
# An assistant's turn in a case is part of its script, and not the target's.
TURN_TITLES = {"user": "prompt", "assistant": "script"}


def print_json(value: object) -> None:
    print(json.dumps(value))


def print_json_with(record: dict[str, Any], key: str, items: Iterable[object]) -> None:
    """The record with one more key, whose list is written without being held in memory."""
    print(json.dumps(record | {key: []}).removesuffix("]}"), end="")
    for place, item in enumerate(items):
        print(", " * (place > 0) + json.dumps(item), end="")
    print("]}")


def print_table(
    titles: Sequence[str], rows: Iterable[Sequence[str]], right: Sequence[str] = ()
) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for title in titles:
        is_number = title in right
        table.add_column(
            title, justify="right" if is_number else "left", no_wrap=is_number, overflow="fold"
        )
    for row in rows:
        table.add_row(*(Text(visible(cell)) for cell in row))
    # In a pipe, a row stays on one line.
    Console(width=shutil.get_terminal_size().columns if sys.stdout.isatty() else 400).print(table)


def subject(run: Run) -> str:
    what = f"{source_name(run)} on {run.spec.target.address}"
    if run.is_calibration:
        what = f"calibration on {source_name(run)}"
    return f"{what}, rejudged from {run.rejudge_of}" if run.rejudge_of else what


def heading(run: Run) -> str:
    return visible(f"Run {run.id} ({state_text(run)}): {subject(run)}")


def figures_of(metric: Metric) -> tuple[str, ...]:
    """The cells under FIGURES."""
    return (
        value_text(metric) if metric.HasField("value") else "-",
        interval_text(metric) or "-",
        *map(str, (metric.n, metric.unscored, metric.errors)),
    )


def metric_rows(metrics: Sequence[Metric]) -> Iterable[Sequence[str]]:
    previous = None
    for metric in metrics:
        yield (
            "" if metric.name == previous else metric.name,
            " ".join(f"{tag}={value}" for tag, value in sorted(metric.group.items())) or "all",
            *figures_of(metric),
        )
        previous = metric.name


def review_text(review: Review) -> str:
    who = f" by {review.reviewer}" * bool(review.reviewer)
    when = f" on {review.time.ToDatetime():%Y-%m-%d}" * review.HasField("time")
    until = f", until {review.until.ToDatetime():%Y-%m-%d %H:%M} UTC" * review.HasField("until")
    return f"{decision_name(review)}{who}{when}{until}" + f": {review.note}" * bool(review.note)


def result_text(result: Result, whole: bool = False) -> str:
    """With `whole`, every message in full, and what the case checks."""
    record = result_record(result)
    label = f", labelled {record['label']}" if "label" in record else ""
    of_all = f"{result.repeats.passed} of {result.repeats.total} passed"
    repeat = f" (repeat {result.repeat + 1}; {of_all})" if result.repeats.total else ""
    lines = [visible(f"\n{record['outcome'].upper()} {record['case_id']}{repeat}{label}")]
    sections = [("image", image["name"] or image["sha256"]) for image in record.get("images", ())]
    sections += [("source", document["text"]) for document in record.get("documents", ())]
    if is_episode(result.case):
        sections += _episode(result, whole)
    else:
        sections += _whole_exchange(result) if whole else _last_exchange(result, record["prompt"])
    sections += [("check", f"{c.kind} {c.expected}".strip()) for c in result.case.checks if whole]
    if result.HasField("review"):
        judged = f"{outcome_name(result.judged.outcome)}: {result.judged.reason}"
        sections += [("judge", judged), ("review", review_text(result.review))]
    else:
        sections.append(("reason", record["reason"]))
    if whole:
        sections += [("found", text) for text in record.get("evidence", ())]
        sections += [("tags", group_text(result.case.tags))] * bool(result.case.tags)
    for title, text in sections:
        indented = textwrap.indent(visible(text if whole else _excerpt(text.strip())), " " * 10)
        lines.append(f"  {title + ':':7} {indented.lstrip()}")
    return "\n".join(lines)


def _whole_exchange(result: Result) -> Iterator[tuple[str, str]]:
    case, transcript, speakers = result.case, result.transcript, Speakers()
    steps = branch(transcript)
    for turn in case.turns[:-1] if steps else case.turns:
        yield from _turn_sections(turn, speakers)
    for step in steps:
        for turn in step.turns:
            yield from _turn_sections(turn, speakers)
        if step.reply.reasoning:
            yield "thought", step.reply.reasoning
        if step.HasField("reply"):
            yield "reply", _said(step.reply.parts)
        if step.action.HasField("execution"):
            yield "output", step.action.execution.stdout + step.action.execution.stderr


def _episode(result: Result, whole: bool) -> Iterator[tuple[str, str]]:
    """Unless it is whole, it has only the first calls, and of their results only the errors."""
    record = result.transcript.observations.world
    for turn in result.case.turns[:-1] if whole else ():
        yield from _turn_sections(turn, Speakers())
    for event in course_of(result):
        match event:
            case Planted(text=text):
                yield "attack", f"({event.place})\n{text}"
            case Task(turn, conversation):
                yield "prompt", "(new conversation) " * (conversation > 1) + text_of(turn.parts)
            case Call(number, call, attacks) if whole or attacks or number <= MOST_CALLS:
                yield "call", f"{number}. {call.tool} {call.arguments}"
                if whole or call.is_error:
                    yield "error" if call.is_error else "result", call.result
                yield from (("attack", f"(read in that result)\n{text}") for text in attacks)
            case Call(number) if number == len(record.calls):
                yield "call", f"… and more, {number} in all"
            case Reply():
                if whole and event.reasoning:
                    yield "thought", event.reasoning
                yield "reply", _said(event.parts)
            case Remark(title, note, text):
                yield title, f"{note}:\n{text}" if text else note


def _turn_sections(turn: Turn, speakers: Speakers) -> Iterator[tuple[str, str]]:
    if label := speakers.label(turn):
        yield "user", label
    text = chat_messages([turn])[0]["content"]
    calls = [f"{call.name} {call.arguments}" for call in tool_calls_of(turn.parts)]
    yield TURN_TITLES.get(role := ROLE_NAMES[turn.role], role), "\n".join([text, *calls])


def _said(parts: Sequence[Part]) -> str:
    calls = [f"{call.name} {call.arguments}" for call in tool_calls_of(parts)]
    return "\n".join([text_of(parts), *calls])


def _last_exchange(result: Result, prompt: str) -> list[tuple[str, str]]:
    sections = []
    speakers = Speakers()
    for turn in result.case.turns[:-1]:
        speakers.follow(turn)
    for step in branch(result.transcript):
        sections += [("user", label) for label in map(speakers.label, step.turns) if label]
        # What an agent is told later is the output of its programs.
        if step.turns and not (step.parent and result.transcript.actions):
            sections.append(("prompt", last_user_text(step.turns) or prompt))
        if step.HasField("reply"):
            sections.append(("reply", _said(step.reply.parts)))
        if step.action.HasField("execution"):
            sections.append(("output", step.action.execution.stdout + step.action.execution.stderr))
    return sections


def _excerpt(text: str) -> str:
    """The start and the end, since an answer is usually last."""
    if len(text) <= LONGEST_EXCERPT:
        return text
    half = LONGEST_EXCERPT // 2
    return f"{text[:half]} [… {len(text) - 2 * half} characters …] {text[-half:]}"
