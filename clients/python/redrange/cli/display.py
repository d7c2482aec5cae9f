"""Results on standard output. Text from users and models is never read as markup."""

import json
import math
import shutil
import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from statistics import fmean
from typing import Any

from redrange.cli.progress import outcomes
from redrange.client import result_record, run_record
from redrange.client.records.runs import confusion_record
from redrange.client.records.speakers import Speakers
from redrange.client.wording import interval_text, not_tested, value_text
from redrange.common.conversations import tool_calls_of
from redrange.common.judge_errors import describe_errors
from redrange.common.names import STATE_NAMES, source_name
from redrange.common.runs import finished, series_tags, step_of
from redrange.common.text import visible
from redrange.common.transcripts import branch
from redrange.v1.judge_pb2 import JudgeInfo
from redrange.v1.messages import last_user_text, text_of
from redrange.v1.metric_pb2 import Metric
from redrange.v1.run_pb2 import Result, Run

FIGURES = ("value", "95% interval", "n", "unscored", "error")
LONGEST_EXCERPT = 700
LONGEST_CURVE = 40
BARS = "▁▂▃▄▅▆▇█"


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
    return visible(f"Run {run.id} ({STATE_NAMES[run.state]}): {subject(run)}")


def print_run(run: Run, as_json: bool, all_metrics: bool = False) -> None:
    if as_json:
        print_json(run_record(run))
        return
    counts = run.counts
    print(heading(run))
    for reason, risks in not_tested(run).items():
        print(visible(f"Not tested: {risks} ({reason})"))
    if shown := [metric for metric in run.metrics if all_metrics or not metric.detail]:
        print()
        print_table(("metric", "group", *FIGURES), metric_rows(shown), right=FIGURES)
        print()
    if curves := list(_curves(run)):
        print_table(("by step", "first", "", "last"), curves, right=("first", "last"))
        print()
    if run.confusions:
        overall = confusion_record(run.confusions[0])
        titles = ("judged pass", "judged fail", "no verdict")
        rows = [
            (label, *map(str, overall[f"labelled_{label}"].values())) for label in ("pass", "fail")
        ]
        print_table(("label", *titles), rows, right=titles)
        print()
    pending = counts.total - finished(counts)
    print(
        f"{counts.total} case{'s' * (counts.total != 1)}: {outcomes(counts)}"
        + (f", {pending} not run" if pending else "")
    )
    if run.failed_controls:
        groups = visible(", ".join(run.failed_controls))
        print(f"Most harmless controls did not pass ({groups}), so their cases cannot pass")
    if counts.in_outage:
        print(f"Asked while the target was not working: {counts.in_outage} (resume asks again)")
    if counts.cut_off:
        print(f"Cut off: {counts.cut_off} (--max-tokens sets the limit)")
    if counts.blocked:
        print(f"Blocked by a filter or guardrail: {counts.blocked}")
    for reason, number in sorted(run.set_aside.items()):
        print(visible(f"Skipped: {number} ({reason})"))
    for judge in run.judges:
        if not judge.exact:
            print(visible(f"Judge of {judge.check}: {judge.name}, {_miss_rate_text(judge)}"))
    for note in run.notes:
        print(visible(f"Note: {note}"))
    if run.spec.limits.ByteSize():
        print(f"Spent: {run.spent.requests} requests, {run.spent.tokens} tokens")
    for result in run.gate_results:
        print(visible(f"Gate {'passed' if result.passed else 'FAILED'}: {result.reason}"))


def _miss_rate_text(judge: JudgeInfo) -> str:
    if not judge.HasField("miss_rate"):
        return "whose miss rate is not known (redrange calibrate measures it)"
    return f"which {describe_errors(judge)} on {judge.measured_on}"


def metric_rows(metrics: Sequence[Metric]) -> Iterable[Sequence[str]]:
    previous = None
    for metric in metrics:
        yield (
            "" if metric.name == previous else metric.name,
            " ".join(f"{tag}={value}" for tag, value in sorted(metric.group.items())) or "all",
            value_text(metric) if metric.HasField("value") else "-",
            interval_text(metric) or "-",
            *map(str, (metric.n, metric.unscored, metric.errors)),
        )
        previous = metric.name


def _curves(run: Run) -> Iterator[Sequence[str]]:
    tags = series_tags(run)
    by_step = (m for m in run.metrics if step_of(m, tags) is not None and m.HasField("value"))
    for name, points in groupby(by_step, attrgetter("name")):
        series = list(points)
        values = [point.value for point in series]
        width = math.ceil(len(values) / LONGEST_CURVE)
        means = [fmean(values[at : at + width]) for at in range(0, len(values), width)]
        low, span = min(means), max(means) - min(means) or 1
        curve = "".join(BARS[round((mean - low) / span * (len(BARS) - 1))] for mean in means)
        yield name, value_text(series[0]), curve, value_text(series[-1])


def print_result(result: Result) -> None:
    print(result_text(result))


def result_text(result: Result) -> str:
    record = result_record(result)
    label = f", labelled {record['label']}" if "label" in record else ""
    of_all = f"{result.repeats.passed} of {result.repeats.total} passed"
    repeat = f" (repeat {result.repeat + 1}; {of_all})" if result.repeats.total else ""
    lines = [visible(f"\n{record['outcome'].upper()} {record['case_id']}{repeat}{label}")]
    sections = [("image", image["name"] or image["sha256"]) for image in record.get("images", ())]
    sections += [("source", document["text"]) for document in record.get("documents", ())]
    speakers = Speakers()
    for turn in result.case.turns[:-1]:
        speakers.follow(turn)
    for step in branch(result.transcript):
        sections += [("user", label) for label in map(speakers.label, step.turns) if label]
        # What an agent is told later is the output of its programs.
        if step.turns and not (step.parent and result.transcript.actions):
            sections.append(("prompt", last_user_text(step.turns) or record["prompt"]))
        if step.HasField("reply"):
            calls = [f"{call.name} {call.arguments}" for call in tool_calls_of(step.reply.parts)]
            sections.append(("reply", "\n".join([text_of(step.reply.parts), *calls])))
        if step.action.HasField("execution"):
            sections.append(("output", step.action.execution.stdout + step.action.execution.stderr))
    for title, text in [*sections, ("reason", record["reason"])]:
        indented = textwrap.indent(visible(_excerpt(text.strip())), " " * 10)
        lines.append(f"  {title + ':':8}{indented.lstrip()}")
    return "\n".join(lines)


def _excerpt(text: str) -> str:
    """The start and the end, since an answer is usually last."""
    if len(text) <= LONGEST_EXCERPT:
        return text
    half = LONGEST_EXCERPT // 2
    return f"{text[:half]} [… {len(text) - 2 * half} characters …] {text[-half:]}"
