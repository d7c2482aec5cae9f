"""Models by metrics, as Markdown tables or CSV."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import TextIO

from redrange.client.exports.spreadsheet import safe_cell
from redrange.client.records.runs import counts_record, metric_record
from redrange.client.searches import goal_status, goal_text, goals_in_order, search_text
from redrange.client.wording import failed_gates, interval_text, metric_text, value_text
from redrange.common.names import STATE_NAMES
from redrange.common.text import visible
from redrange.report.cautions import cautions_of
from redrange.report.subjects import ReportedRun, Section
from redrange.v1.metric_pb2 import Metric

OUTCOMES = ("pass", "fail", "unscored", "error")
FIGURES = {"value": "", "low": " low", "high": " high", "n": " n"}
# What Markdown or GitHub would act on, bare links and mentions included. An underscore between
# letters is plain, as is < before a digit.
MARKUP = re.compile(r"[\\`*\[\]|&~$#@]|<(?!0\.1%)|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.")
LEGEND = "Each cell is a value, its 95% interval, and n."


def markdown_tables(section: Section) -> Iterator[str]:
    """A table of the whole run's figures, then one for each breakdown."""
    if all(subject.is_search for subject in section.subjects):
        yield from (*_goal_tables(section), _remarks(section))
        return
    figures = {subject: _figures(subject) for subject in section.subjects}
    tables: dict[str, dict[object, str]] = defaultdict(dict, {"": {}})
    for key, metric in (item for own in figures.values() for item in own.items()):
        group = dict(sorted(metric.group.items()))
        caption = f"{metric.name} by {' and '.join(group)}" if group else ""
        tables[caption][key] = " · ".join(group.values()) if group else metric.name
    for caption, columns in tables.items():
        rows = [["model", *columns.values(), *(() if caption else OUTCOMES)]]
        for subject, own in figures.items():
            counts = () if caption else counts_record(subject.run.counts).values()
            cells = (_cell(own.get(key)) for key in columns)
            rows.append([subject.label, *cells, *map(str, counts)])
        yield from (f"### {escaped(caption or 'Figures')}", _markdown_table(rows))
        if not caption:
            yield from (LEGEND, _remarks(section))


def _goal_tables(section: Section) -> Iterator[str]:
    for subject in section.subjects:
        run = subject.run
        rows = [["goal", "result", "evidence", "case"]]
        for one in goals_in_order(run):
            status = goal_status(one, run)
            rows.append([one.goal.title, status, goal_text(one, run), one.find.case_id])
        yield from (f"### Goals for {escaped(subject.label)}", _markdown_table(rows, "---"))


def write_csv(sections: Sequence[Section], file: TextIO) -> None:
    """One row a run. Figures are plain numbers, four to a metric."""
    figures = {(s.title, subject): _figures(subject) for s in sections for subject in s.subjects}
    columns = {key: metric_text(metric) for own in figures.values() for key, metric in own.items()}
    titles = [f"{title}{ending}" for title in columns.values() for ending in FIGURES.values()]
    # In quotes, or an importer that also splits at tabs or semicolons could start a formula there.
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(
        map(safe_cell, ["model", "suite", "run", "state", *OUTCOMES, *titles, "cautions"])
    )
    for (suite, subject), own in figures.items():
        run = subject.run
        records = [metric_record(own[key]) if key in own else {} for key in columns]
        writer.writerow(
            [
                *map(safe_cell, (subject.label, suite, run.id, STATE_NAMES[run.state])),
                *counts_record(run.counts).values(),
                *(_rounded(record.get(name)) for record in records for name in FIGURES),
                safe_cell(" ".join(_warnings(subject))),
            ]
        )


def _figures(subject: ReportedRun) -> dict[object, Metric]:
    if subject.is_search:
        return {}
    shown = [subject.headline, *(metric for metric in subject.run.metrics if not metric.detail)]
    return {(metric.name, frozenset(metric.group.items())): metric for metric in shown}


def _warnings(subject: ReportedRun) -> list[str]:
    gates = [f"Gate failed: {gate.reason}." for gate in failed_gates(subject.run)]
    goals = [f"{search_text(subject.run)}."] * subject.is_search
    return [
        *goals,
        *gates,
        *(f"{caution.title}: {caution.text}" for caution in cautions_of(subject)),
    ]


def _remarks(section: Section) -> str:
    lines = [
        f"Run {subject.run.id}, {subject.label}. {' '.join(_warnings(subject))}".rstrip()
        for subject in section.subjects
    ]
    if section.differences:
        lines.append(f"These runs differ in {', '.join(section.differences)}.")
    return "\n".join(f"- {escaped(line)}" for line in lines)


def _rounded(figure: float | None) -> float | None:
    return float(f"{figure:.6g}") if isinstance(figure, float) else figure


def _cell(metric: Metric | None) -> str:
    if metric is None:
        return "–"
    interval = f" ({interval_text(metric)})" if metric.HasField("low") else ""
    return f"{value_text(metric)}{interval}, n={metric.n}"


def _markdown_table(rows: Iterable[Sequence[str]], alignment: str = "---:") -> str:
    titles, *body = [[escaped(cell) for cell in row] for row in rows]
    rule = ["---", *[alignment] * (len(titles) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (titles, rule, *body))


def escaped(text: str) -> str:
    return MARKUP.sub(r"\\\g<0>", " ".join(visible(text).split()))
