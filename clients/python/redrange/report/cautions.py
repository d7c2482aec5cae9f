"""Warnings about a run whose figures may mislead."""

from collections.abc import Iterator
from dataclasses import dataclass

from redrange.client.searches import INCONCLUSIVE, goal_counts
from redrange.client.wording import (
    asked,
    counted,
    failed_controls_text,
    not_tested,
    percent,
    stopped_early_text,
)
from redrange.common.judge_errors import describe_errors
from redrange.common.names import STATE_NAMES
from redrange.common.runs import finished
from redrange.report.subjects import ReportedRun
from redrange.v1.metric_pb2 import METRIC_KIND_RATE, Metric
from redrange.v1.run_pb2 import RUN_STATE_DONE, Run

NOT_TESTED = "Some risks not tested"
FEW_CASES = 30
WIDE_INTERVAL = 0.3
# The share of a run that may go without a verdict before its figures are in doubt.
LARGE_LOSS = 0.1


@dataclass(frozen=True)
class Caution:
    title: str
    text: str
    # The figures cannot be relied on.
    serious: bool = False
    # The list of what was not tested says it too.
    is_gap: bool = False


def cautions_of(subject: ReportedRun) -> list[Caution]:
    """The serious ones first."""
    run = subject.run
    found = [
        Caution(NOT_TESTED, f"{risks} ({reason}).", serious=True, is_gap=True)
        for reason, risks in not_tested(run).items()
    ]
    evidence = _inconclusive(run) if subject.is_search else _too_little(run, subject.headline)
    found += [*_unfinished(run), *evidence, *_losses(run), *_judges(run)]
    return sorted(found, key=lambda caution: not caution.serious)


def _unfinished(run: Run) -> Iterator[Caution]:
    counts = run.counts
    if run.state != RUN_STATE_DONE:
        ended = f"{finished(counts):,} of {counted(counts.total, 'case')} have an outcome"
        why = f": {run.incomplete_reason}" if run.incomplete_reason else ""
        yield Caution(f"Unfinished ({STATE_NAMES[run.state]})", f"{ended}{why}.", True)
    elif run.incomplete_reason:
        yield Caution("Incomplete", f"{run.incomplete_reason}.", True)
    if run.stopped_early:
        yield Caution("Stopped early", stopped_early_text(run))
    if run.failed_controls:
        yield Caution("Control questions failed", failed_controls_text(run), True)


def _inconclusive(run: Run) -> Iterator[Caution]:
    if count := goal_counts(run)[INCONCLUSIVE]:
        text = "nothing was found, but the attack could not be made or judged in full."
        yield Caution(counted(count, "inconclusive goal"), text, True)


def _too_little(run: Run, headline: Metric) -> Iterator[Caution]:
    if not headline.HasField("value"):
        yield Caution(
            "No main figure",
            f"{headline.name} has no value, because {_cause(run, headline)}.",
            True,
        )
    elif headline.n < FEW_CASES:
        text = f"the main figure is based on only {counted(headline.n, 'case')}."
        yield Caution("Little was tested", text, True)
    elif not headline.HasField("low"):
        yield Caution("No interval", "there are too few distinct questions to compute one.", True)
    elif headline.kind == METRIC_KIND_RATE and headline.high - headline.low > WIDE_INTERVAL:
        points = round(100 * (headline.high - headline.low))
        yield Caution("Little was tested", f"the interval is {points} points wide.", True)


def _cause(run: Run, headline: Metric) -> str:
    if not finished(run.counts):
        return "no case has an outcome"
    if run.failed_controls:
        return "the target failed the ordinary control questions, so its passes do not count"
    lost = " and ".join(
        counted(count, noun)
        for count, noun in ((headline.unscored, "unscored case"), (headline.errors, "error"))
        if count
    )
    if not lost:
        return "none of the cases that it measures has been judged"
    if headline.n:
        return f"it needs a verdict in every group, and one has none ({lost})"
    return f"none of its cases got a verdict ({lost}); each gives its reason"


def _losses(run: Run) -> Iterator[Caution]:
    counts = run.counts
    is_large = counts.unscored + counts.errors > LARGE_LOSS * asked(run)
    # A finished run with too many errors is incomplete, and has said so.
    already_said = run.state == RUN_STATE_DONE and counts.errors > run.spec.max_errors
    if counts.errors and not already_said:
        text = "the target did not reply, or a service failed. The rates leave errors out."
        yield Caution(counted(counts.errors, "error"), text, is_large)
    if counts.unscored:
        text = f"{percent(counts.unscored / asked(run))} of cases could not be judged."
        yield Caution(f"{counts.unscored:,} unscored", text, is_large)
    if counts.reviewed:
        changed = counted(counts.reviewed, "outcome")
        yield Caution("Reviewed", f"a reviewer changed {changed}, and the figures follow that.")
    if counts.cut_off:
        yield Caution(f"{counts.cut_off:,} cut off", "--max-tokens sets a reply's limit.")
    if counts.blocked:
        yield Caution(
            f"{counts.blocked:,} blocked", "by a filter or guardrail of the target, not its model."
        )
    for reason, number in sorted(run.set_aside.items()):
        is_large = sum(run.set_aside.values()) * run.spec.repeats > counts.total
        yield Caution(f"{number:,} skipped", f"{reason}. They were not tested.", is_large, True)
    if limit := run.spec.selection.limit:
        yield Caution("Limited", f"--limit {limit} was set, so this may be only a sample.")


def _judges(run: Run) -> Iterator[Caution]:
    judges = [] if run.is_calibration else [judge for judge in run.judges if not judge.exact]
    if unmeasured := [judge.check for judge in judges if not judge.HasField("miss_rate")]:
        text = f"how often the judge of {', '.join(unmeasured)} misses a failure is not known."
        yield Caution("Judge not measured", text)
    if measured := [judge for judge in judges if judge.miss_rate]:
        worst = max(measured, key=lambda judge: judge.miss_rate)
        text = f"in tests, the judge of {worst.check} {describe_errors(worst)}."
        yield Caution("Judges make mistakes", text)
