"""What a run's stored rows add up to."""

from collections.abc import Iterable, Iterator
from copy import copy

from redrange.common.names import OUTCOME_NAMES, is_search
from redrange.common.reasons import Reason
from redrange.common.runs import finished, lacks_evidence
from redrange.controller.analysis.acceptance import accept_findings
from redrange.controller.analysis.calibration import NO_CORRECTION, agreement, why_unlike
from redrange.controller.analysis.findings.collector import Collector
from redrange.controller.analysis.goals import goals_of, untried_goals
from redrange.controller.analysis.metrics import compute_metrics
from redrange.controller.analysis.sequential.coverage import name_unreached_risks
from redrange.controller.store.totals import OUTCOME_COUNTS, Judged, Totals
from redrange.v1.case_pb2 import OUTCOME_PASS, Outcome, Verdict
from redrange.v1.run_pb2 import RUN_STATE_DONE, Run


def summarise(run: Run, totals: Totals) -> None:
    """Rebuild the run's counts, metrics and findings."""
    run.counts.CopyFrom(totals.counts(run))
    has_unasked = finished(run.counts) < run.counts.total
    run.stopped_early = run.spec.stop_early and run.state == RUN_STATE_DONE and has_unasked
    if run.stopped_early and not run.counts.awaiting_controls:
        # No case that was asked rests on them.
        del run.undecided_controls[:]
    name_unreached_risks(run, totals)
    if run.is_calibration:
        confusions, metrics = agreement(run.metric_specs, totals.against_labels(run))
        del run.confusions[:]
        run.confusions.extend(confusions)
    else:
        _drop_unfit_correction(run, totals)
        collector = Collector(run)
        planned = _planned_results(run, totals) if run.stopped_early else ()
        metrics = compute_metrics(run.metric_specs, collector.reading(totals.judged(run)), planned)
        _set_findings(run, collector)
        accept_findings(run, totals)
        if is_search(run.spec):
            del run.goals[:]
            run.goals.extend(goals_of(run, totals.results))
    del run.metrics[:]
    run.metrics.extend(metrics)


def _planned_results(run: Run, totals: Totals) -> Iterator[Judged]:
    passed = Verdict(outcome=OUTCOME_PASS)
    for case in totals.planned():
        yield from [case.judged(passed)] * (run.spec.repeats if case.position >= 0 else 0)


def complete_findings(run: Run, totals: Totals) -> None:
    """None are stored for a run that is unfinished, or that an earlier version finished."""
    if run.counts.failed and not run.findings and not run.is_calibration:
        as_read = copy(run)
        _set_findings(run, collected(run, totals))
        if run.state == RUN_STATE_DONE:
            totals.store_if_unchanged(as_read, run)


def collected(run: Run, totals: Totals) -> Collector:
    collector = Collector(run)
    for _ in collector.reading(totals.judged(run)):
        pass
    return collector


def _set_findings(run: Run, collector: Collector) -> None:
    del run.findings[:], run.undecided_risks[:]
    run.findings.extend(collector.findings())
    run.undecided_risks.extend(collector.gaps())


def _drop_unfit_correction(run: Run, totals: Totals) -> None:
    for spec in run.metric_specs:
        if spec.corrected_by.ByteSize():
            ours, theirs = map(totals.sample_replies, (run.id, run.spec.calibration))
            if why := why_unlike(ours, theirs, run.counts, spec.corrected_by):
                spec.corrected_by.Clear()
                run.notes.append(
                    f"{NO_CORRECTION}this run is unlike calibration {run.spec.calibration}, as "
                    f"{why}; label some of this run's replies, and calibrate on those"
                )


def has_none_of(run: Run, outcomes: Iterable[Outcome.ValueType]) -> bool:
    """Whether a finished run's counts rule these out, so that its rows need not be searched."""
    fields = (OUTCOME_COUNTS.get(OUTCOME_NAMES.get(outcome, "")) for outcome in outcomes)
    return run.state == RUN_STATE_DONE and not any(
        getattr(run.counts, field) for field in fields if field
    )


def why_incomplete(run: Run) -> str:
    """Why a run with no work left is still incomplete; empty if it is complete."""
    counts = run.counts
    if (missing := counts.total - finished(counts)) and not run.stopped_early:
        return Reason("no_result", "{} of {} cases have no result", missing, counts.total)
    if lacks_evidence(run):
        cases = "{} cases" if counts.in_outage > 1 else "{} case"
        wording = cases + " cannot pass, as the target was not working: {}"
        return Reason("in_outage", wording, counts.in_outage, run.health.outage)
    if counts.errors > run.spec.max_errors:
        return Reason("errors", "{} of {} cases ended in an error", counts.errors, finished(counts))
    # The gates of a run that stopped early are decided whatever becomes of such cases.
    if counts.awaiting_controls and not run.stopped_early:
        wording = (
            "{} cases cannot pass, as the control questions that show whether the target works "
            "have no result"
        )
        return Reason("awaiting_controls", wording, counts.awaiting_controls)
    if not counts.passed + counts.failed:
        return Reason("nothing_scored", "no case could be scored")
    if is_search(run.spec):
        if len(untried := untried_goals(run)) < len(run.goals):
            return ""
        return Reason("nothing_scored", "no goal was tried in full: {}", untried[0].limitation)
    headline = next((m for m in run.metrics if m.name == run.metric_specs[0].name), None)
    if run.is_calibration or run.stopped_early or (headline and headline.n):
        return ""
    if group := run.metric_specs[0].filter:
        named = " ".join(f"{tag}={value}" for tag, value in sorted(group.items()))
        return Reason("nothing_scored", "no case with {} could be scored", named)
    return Reason("nothing_scored", "only the control questions could be scored")
