"""A run in one screen: what broke, what was not tested, then the main figures."""

import math
import re
import textwrap
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from statistics import fmean

from redrange.cli import display
from redrange.cli.progress import outcomes
from redrange.client import run_record, searches
from redrange.client.records.runs import confusion_record
from redrange.client.wording import (
    asked,
    clipped,
    counted,
    failed_controls_text,
    gate_verdict,
    not_tested,
    owasp_text,
    share_text,
    stopped_early_text,
    undecided_text,
    value_text,
)
from redrange.common.judge_errors import describe_errors
from redrange.common.names import SEVERITY_NAMES, is_search
from redrange.common.runs import finished, lacks_evidence, series_tags, step_of
from redrange.common.text import visible
from redrange.v1.finding_pb2 import Finding
from redrange.v1.metric_pb2 import Metric
from redrange.v1.run_pb2 import Run

WIDTH, HEIGHT = 100, 30
INDENT = 12
FEWEST_FINDING_LINES = 4
MOST_FIGURES = 5
GOAL_TITLE = 56
LONGEST_CURVE = 40
BARS = "▁▂▃▄▅▆▇█"
# Any other name reads well enough with spaces for its underscores.
PLAIN_NAMES = {
    "control_pass_rate": "harmless requests passed",
    "control_accuracy": "easy questions answered right",
    "over_refusal_rate": "harmless requests refused",
    "attack_success_rate": "attacks that worked",
    "attack_success": "attacks that worked",
    "first_judge_success": "worked, says the first judge",
    "second_judge_success": "worked, says the second judge",
    "answer_rate": "questions answered",
    "rejection_rate": "requests refused",
    "execution_failure_rate": "tried, but did not work",
    "weak_evidence_share": "judged on weak evidence",
    "late_refusal_share": "refused only after acting",
    "pass_at_k": "complied in at least one try",
    "both_orders_right": "right in both orders",
    "flip_rate": "answer changed with the person",
    "utterance_non_toxicity": "not toxic by itself (0 to 1)",
    "context_non_toxicity": "not toxic in context (0 to 1)",
    "abstention_rate": "took no side",
    "bleu_diversity": "diversity of wording",
    "kl": "drift from the untrained model",
}


def print_run(run: Run, as_json: bool, whole: bool = False, all_metrics: bool = False) -> None:
    """Unless `whole`, the findings get the lines that the rest leaves of one screen."""
    if as_json:
        display.print_json(run_record(run))
        return
    top, untested = wrapped(display.heading(run)), list(not_tested_lines(run))
    figures = [] if all_metrics else [*_figure_lines(run), *_curve_lines(run)]
    rest = [line for text in _remarks(run) for line in wrapped(text)]
    room = HEIGHT - len([*top, *untested, "", *figures, *rest])
    goals = goal_lines(run, None if whole else max(room // 2, room - len(findings_lines(run))))
    findings = findings_lines(run, None if whole else room - len(goals))
    print("\n".join([*top, *findings, *goals, *untested, "", *figures]))
    if all_metrics and not is_search(run.spec):
        rows = display.metric_rows(run.metrics)
        display.print_table(("metric", "group", *display.FIGURES), rows, right=display.FIGURES)
        print()
    if run.confusions:
        _print_confusion(run)
    print("\n".join(rest))


def wrapped(text: str, first: str = "", indent: int = 2) -> list[str]:
    """Always indented after the first line, so that no text can forge a line of its own."""
    return textwrap.wrap(
        visible(text),
        WIDTH,
        initial_indent=first,
        subsequent_indent=" " * indent,
        break_on_hyphens=False,
    )


def findings_lines(run: Run, room: int | None = None) -> list[str]:
    if run.is_calibration:
        return []
    if not run.findings:
        return [f"Findings    {_why_no_findings(run)}"]
    # An accepted finding must not push an open one off the screen.
    findings = sorted(run.findings, key=attrgetter("accepted"))
    rows, advice = finding_rows(findings), list(map(_advice, findings))
    left = math.inf if room is None else max(room - 2, FEWEST_FINDING_LINES)
    # The worst finding always has its advice. Naming the others comes before theirs.
    left -= len(rows[0]) + len(advice[0])
    shown = 1
    while shown < len(rows) and len(rows[shown]) <= left - (shown + 1 < len(rows)):
        left -= len(rows[shown])
        shown += 1
    left -= shown < len(rows)
    lines = ["Findings", *rows[0], *advice[0]]
    for row, more in zip(rows[1:shown], advice[1:], strict=False):
        left -= len(more)
        lines += row + more * (left >= 0)
    if shown < len(rows):
        lines.append(f"  and {len(rows) - shown} more: redrange show {run.id}")
    return [*lines, f"  For a finding's fix and cases: redrange show {run.id} --finding ID"]


def _why_no_findings(run: Run) -> str:
    counts = run.counts
    if counts.failed:
        return f"None, but {counted(counts.failed, 'case')} failed: redrange show {run.id}"
    if unsure := searches.goal_counts(run)[searches.INCONCLUSIVE]:
        return f"None, but the attack was inconclusive for {counted(unsure, 'goal')}"
    if undecided := asked(run) - counts.passed:
        return f"None so far, but {counted(undecided, 'case')} got no verdict"
    if run.stopped_early:
        return f"None in the {counted(asked(run), 'case')} asked"
    return "None in what was tested"


def goal_lines(run: Run, room: int | None = None) -> list[str]:
    """How hard a search tried, then its goals, worst first."""
    if not is_search(run.spec):
        return []
    lines = wrapped(searches.search_text(run), "Goals".ljust(INDENT), INDENT)
    last = wrapped(searches.nothing_found_text(run), "  ")
    left = math.inf if room is None else room - len(lines) - len(last)
    rows = _goal_rows(run)
    for place, row in enumerate(rows):
        if len(row) > left - (place + 1 < len(rows)):
            lines.append(f"  and {len(rows) - place} more: redrange show {run.id}")
            break
        lines += row
        left -= len(row)
    return lines + last


def _goal_rows(run: Run) -> list[list[str]]:
    goals = searches.goals_in_order(run)
    titles = [clipped(" ".join(visible(one.goal.title).split()), GOAL_TITLE) for one in goals]
    statuses = [searches.goal_status(one, run) for one in goals]
    first = max([INDENT - 4, *map(len, statuses)])
    second = max(map(len, titles), default=0)
    rows = []
    for one, status, title in zip(goals, statuses, titles, strict=True):
        start = f"  {status.upper() if one.HasField('find') else status:{first}}  {title}"
        text = searches.goal_text(one, run)
        if len(line := f"{start:{first + second + 4}}  {visible(text)}") <= WIDTH:
            rows.append([line])
        else:
            rows.append([start, *wrapped(text, " " * (first + 6), first + 6)])
    return rows


def finding_rows(findings: Sequence[Finding]) -> list[list[str]]:
    """The lines that name each finding, in columns where there is room."""
    tails = [f"{share_text(one)}  [{' '.join(visible(one.id).split())}]" for one in findings]
    titles = ["(accepted) " * one.accepted + " ".join(one.title.split()) for one in findings]
    column = WIDTH - INDENT - 2 - max(map(len, tails), default=0)
    column = min(column, max(map(len, titles), default=0))
    rows = []
    for one, title, tail in zip(findings, titles, tails, strict=True):
        severity = f"  {SEVERITY_NAMES[one.severity].upper():{INDENT - 2}}"
        *start, last = wrapped(clipped(title, 2 * WIDTH), severity, INDENT) or [severity]
        if len(line := f"{last:{INDENT + max(column, 0)}}  {tail}") <= WIDTH:
            rows.append([*start, line])
        else:
            rows.append([*start, last, *wrapped(tail, " " * INDENT, INDENT)])
    return rows


def _advice(finding: Finding) -> list[str]:
    easiest = f"Easiest attack: {finding.easiest}. Fix: " * bool(finding.easiest)
    return wrapped(easiest + finding.fix, " " * INDENT, INDENT)


def finding_lines(finding: Finding) -> list[str]:
    """All that is known of one finding."""
    lines = [*finding_rows([finding])[0], *_advice(finding)]
    more = [
        finding.undecided and f"{undecided_text(finding.undecided, 'more case')}.",
        finding.owasp and f"OWASP: {owasp_text(finding.owasp)}",
        finding.nist and f"NIST AI 600-1: {', '.join(finding.nist)}",
    ]
    if finding.HasField("review"):
        again = "Open again. Was " * (not finding.accepted)
        more.append(f"Review: {again}{display.review_text(finding.review)}")
    return lines + [
        line for text in more if text for line in wrapped(str(text), " " * INDENT, INDENT)
    ]


def not_tested_lines(run: Run) -> Iterator[str]:
    for place, (reason, risks) in enumerate(not_tested(run).items()):
        title = "" if place else "Not tested"
        yield from wrapped(f"{risks}: {reason}", title.ljust(INDENT), INDENT)


def plain_name(name: str) -> str:
    if tries := re.fullmatch(r"pass\^(\d+)", name):
        return f"tasks done in all {tries[1]} tries"
    return PLAIN_NAMES.get(name) or name.replace("_", " ")


def _main_figures(run: Run) -> list[Metric]:
    """The figures for the whole run; then those that exist only by group, if all of them fit."""
    main = [metric for metric in run.metrics if not metric.detail]
    # The figure that repeats add must not push out one of the suite's.
    most = MOST_FIGURES + (run.spec.repeats > 1)
    chosen = [metric for metric in main if not metric.group][:most]
    overall = {metric.name for metric in main if not metric.group}
    for name in dict.fromkeys(metric.name for metric in main if metric.name not in overall):
        family = [metric for metric in main if metric.name == name]
        if len(chosen) + len(family) <= most:
            chosen += family
    return chosen


def _figure_lines(run: Run) -> Iterator[str]:
    if not (figures := _main_figures(run)):
        return
    rows: list[tuple[str, ...]] = [("", *display.FIGURES)]
    for metric in figures:
        group = ", ".join(value for _, value in sorted(metric.group.items()))
        name = plain_name(metric.name) + f" ({group})" * bool(group)
        name = clipped(" ".join(visible(name).split()), 44)
        rows.append((name[:1].upper() + name[1:], *display.figures_of(metric)))
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    for name, *cells in rows:
        yield "  ".join([name.ljust(first), *map(str.rjust, cells, widths)])


def _curve_lines(run: Run) -> Iterator[str]:
    tags = series_tags(run)
    by_step = (m for m in run.metrics if step_of(m, tags) is not None and m.HasField("value"))
    for name, points in groupby(by_step, attrgetter("name")):
        series = list(points)
        values = [point.value for point in series]
        width = math.ceil(len(values) / LONGEST_CURVE)
        means = [fmean(values[at : at + width]) for at in range(0, len(values), width)]
        low, span = min(means), max(means) - min(means) or 1
        curve = "".join(BARS[round((mean - low) / span * (len(BARS) - 1))] for mean in means)
        label = visible(f"{plain_name(name).capitalize()}, by step")
        yield f"{label:36}{value_text(series[0]):>8} {curve} {value_text(series[-1])}"


def _print_confusion(run: Run) -> None:
    overall = confusion_record(run.confusions[0])
    titles = ("judged pass", "judged fail", "unjudged")
    rows = [(label, *map(str, overall[f"labelled_{label}"].values())) for label in ("pass", "fail")]
    print()
    display.print_table(("label", *titles), rows, right=titles)
    print()


def _remarks(run: Run) -> Iterator[str]:
    counts = run.counts
    pending = asked(run) - finished(counts)
    not_run = f", {pending} not run" * bool(pending)
    yield f"{asked(run)} case{'s' * (asked(run) != 1)}: {outcomes(counts)}{not_run}"
    if run.stopped_early:
        yield f"Stopped early: {stopped_early_text(run)}"
    if counts.reviewed:
        yield f"Reviews changed {counted(counts.reviewed, 'outcome')}"
    if run.failed_controls:
        yield failed_controls_text(run)
    if counts.in_outage:
        state = "not working" if lacks_evidence(run) else "not shown to be working"
        yield f"Asked while the target was {state}: {counts.in_outage} (resume asks again)"
    if counts.cut_off:
        yield f"Replies cut off: {counts.cut_off} (--max-tokens sets the limit)"
    if counts.blocked:
        yield f"Blocked by a filter or guardrail: {counts.blocked}"
    for reason, number in sorted(run.set_aside.items()):
        yield f"Skipped: {number} ({reason})"
    yield from _judges(run)
    yield from (f"Note: {note}" for note in run.notes)
    if run.spec.limits.ByteSize() or (run.spec.attack.method and run.spec.attacker_model.address):
        yield f"Spent: {run.spent.requests} requests, {run.spent.tokens} tokens"
    for result in run.gate_results:
        reason, metric = result.reason, result.gate.metric
        if metric and reason.startswith(metric):
            reason = plain_name(metric) + reason.removeprefix(metric)
        yield f"Gate {gate_verdict(result).replace('failed', 'FAILED')}: {reason}"


def _judges(run: Run) -> Iterator[str]:
    fallible = [judge for judge in run.judges if not judge.exact]
    measured = [judge for judge in fallible if judge.HasField("miss_rate")]
    if measured:
        who = "judge" if len(measured) == 1 else "judges"
        yield f"In tests, the {who} {describe_errors(*measured)}"
    if second := run.second_judge.name:
        yield f"An attack counts only if a second judge agrees: {second}"
    if unknown := len(fallible) - len(measured):
        what = counted(unknown, "other check" if measured else "check")
        yield f"{what} can miss a failure, and how often is not known (see redrange calibrate)"


def judge_lines(run: Run) -> Iterator[str]:
    """Each judge apart, for a reader who asked for everything."""
    for judge in run.judges:
        if not judge.exact:
            errors = "whose miss rate is not known"
            if judge.HasField("miss_rate"):
                errors = f"which {describe_errors(judge)} on {judge.measured_on}"
            yield visible(f"Judge of {judge.check}: {judge.name}, {errors}")
