"""A report as Markdown: for each suite, what changed, the findings, the gaps, then the figures."""

from collections.abc import Iterator, Sequence
from typing import TextIO

from redrange.client.wording import clipped, owasp_text
from redrange.report import findings
from redrange.report.changes import NEWLY_FAILING, Comparison
from redrange.report.subjects import ReportedRun, Section
from redrange.report.tables import escaped, markdown_tables
from redrange.v1.finding_pb2 import Finding

MOST_NEWLY_FAILING = 10


def write_markdown(
    sections: Sequence[Section], file: TextIO, comparisons: Sequence[Comparison] = ()
) -> None:
    parts = []
    for section in sections:
        parts.append(f"## {escaped(section.title)}")
        subjects = [subject for subject in section.subjects if not subject.run.is_calibration]
        for comparison in comparisons:
            if comparison.new in subjects:
                parts += _changes(comparison)
                subjects.reverse()
        for subject in subjects:
            parts += _findings(subject)
        parts += markdown_tables(section)
    file.write("\n\n".join(filter(None, parts)) + "\n")


def _changes(comparison: Comparison) -> Iterator[str]:
    base, new = escaped(comparison.base.label), escaped(comparison.new.label)
    yield f"### What changed from {base} to {new}"
    if comparison.problem:
        yield escaped(f"These runs cannot be compared: {comparison.problem}")
        return
    counts = ", ".join(f"{count:,} {name}" for name, count in comparison.counts.items())
    yield f"**Cases: {counts}.** {escaped(comparison.rate_text)}"
    yield escaped(comparison.newly_failing_text)
    lines = [
        f"{kind} findings: {'; '.join(finding.title for finding in found) or 'none'}"
        for kind, found in comparison.findings.items()
        if comparison.response.HasField("findings")
    ]
    if ids := comparison.ids(NEWLY_FAILING):
        more = ", …" if ids[MOST_NEWLY_FAILING:] else ""
        lines.append(f"Newly failing: {', '.join(map(clipped, ids[:MOST_NEWLY_FAILING]))}{more}")
    yield "\n".join(f"- {escaped(line)}" for line in (*lines, *comparison.response.notes))


def _findings(subject: ReportedRun) -> Iterator[str]:
    run, conclusion = subject.run, findings.conclusion_of(subject)
    yield f"### Findings for {escaped(subject.label)}"
    yield f"**{conclusion.title}.** {escaped(conclusion.text)}"
    for number, finding in enumerate(run.findings, 1):
        yield f"{number}. " + "\n    - ".join(_finding(finding))
    if run.findings:
        yield f"`redrange show {run.id} --case ID` shows a case."
    yield "**Not tested**"
    yield "\n".join(f"- {escaped(f'{what}: {why}.')}" for what, why in findings.gaps_of(run))


def _finding(finding: Finding) -> Iterator[str]:
    severity = findings.severity_of(finding).upper()
    yield f"**{severity}: {escaped(finding.title)}.** {findings.count_text(finding)}."
    facts = {
        "Easiest attack": finding.easiest,
        "Fix": finding.fix,
        "Review": findings.acceptance_text(finding),
        "Cases": ", ".join(map(clipped, finding.cases[: findings.EXAMPLES])),
        "OWASP": owasp_text(finding.owasp),
        "NIST AI 600-1": ", ".join(finding.nist),
        "Id": finding.id,
    }
    yield from (f"{name}: {escaped(text)}" for name, text in facts.items() if text)
