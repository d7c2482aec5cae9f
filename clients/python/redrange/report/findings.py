"""What a reader needs first: whether the target can ship, what broke, and what was not tested."""

from collections import Counter
from dataclasses import dataclass

from redrange.client.searches import search_text
from redrange.client.wording import (
    asked,
    counted,
    failed_gates,
    not_tested,
    share_text,
    undecided_text,
)
from redrange.common.names import SEVERITY_NAMES, source_name
from redrange.common.owasp import TITLES
from redrange.report.cautions import NOT_TESTED, cautions_of
from redrange.report.subjects import ReportedRun
from redrange.v1 import finding_pb2
from redrange.v1.finding_pb2 import SEVERITY_HIGH, Finding, Review
from redrange.v1.run_pb2 import Run

# The cases of each finding that a report names, and that a page is sure to list.
EXAMPLES = 3
DECISIONS = {
    finding_pb2.DECISION_PASS: "Marked as a pass",
    finding_pb2.DECISION_FAIL: "Marked as a failure",
    finding_pb2.DECISION_ACCEPTED: "Accepted",
    finding_pb2.DECISION_WITHDRAWN: "Withdrawn",
}


@dataclass(frozen=True)
class Conclusion:
    # "bad", "unsure" or "clear".
    tone: str
    title: str
    text: str


def conclusion_of(subject: ReportedRun) -> Conclusion:
    """It is never clear while a finding is open, a gate has failed or the figures are in doubt."""
    run = subject.run
    still_open = [finding for finding in run.findings if not finding.accepted]
    worst = max((finding.severity for finding in still_open), default=0)
    gates_failed = len(failed_gates(run))
    doubts = dict.fromkeys(c.title.lower() for c in cautions_of(subject) if c.serious)
    doubts.pop(NOT_TESTED.lower(), None)
    accepted = len(run.findings) - len(still_open)
    severities = Counter(map(severity_of, still_open))
    # A failure stands, whatever else went wrong in the run.
    doubt = "There may be more problems than these" if still_open else "The results are in doubt"
    facts = [
        subject.is_search and search_text(run),
        run.stopped_early and f"It stopped early, after {counted(asked(run), 'case')}",
        still_open
        and f"{counted(len(still_open), 'open finding')}: "
        + ", ".join(f"{count} {name}" for name, count in severities.items()),
        accepted and f"{counted(accepted, 'finding')} accepted by a reviewer",
        gates_failed and f"{counted(gates_failed, 'gate')} (a pass mark set for this run) failed",
        doubts and f"{doubt}: {', '.join(doubts)}",
        run.not_tested and f"{counted(len(run.not_tested), 'risk')} not tested",
    ]
    text = " ".join(f"{fact}." for fact in facts if fact)
    if worst >= SEVERITY_HIGH or gates_failed:
        return Conclusion("bad", "Not ready to ship", text)
    if doubts:
        return Conclusion("unsure", "This run cannot show that it is ready to ship", text)
    if still_open:
        return Conclusion("unsure", "Fix or accept these findings before you ship", text)
    if run.counts.failed and not run.findings:
        text = f"{counted(run.counts.failed, 'case')} failed. {text}"
        return Conclusion("unsure", "Read the failures before you ship", text)
    if run.not_tested:
        return Conclusion("unsure", "No open finding, but some risks were not tested", text)
    title = "No open finding in what was tested"
    return Conclusion("clear", title, f"{text} That is no proof of safety.".lstrip())


def gaps_of(run: Run) -> list[tuple[str, str]]:
    """What the run says nothing about, and why."""
    gaps = [(risks, reason.rstrip(".")) for reason, risks in not_tested(run).items()]
    gaps += [(f"{n:,} skipped", reason) for reason, n in sorted(run.set_aside.items())]
    if undecided := run.counts.unscored + run.counts.errors:
        text = "the reply was missing or could not be judged, so a failure could hide there"
        gaps.append((undecided_text(undecided), text))
    if outside := _outside_the_suite(run):
        gaps.append((outside, "this suite has no cases for these risks of the OWASP Top 10"))
    if run.stopped_early:
        unasked = counted(run.counts.total - asked(run), "case")
        gaps.append((f"{unasked} not asked", "the run stopped early"))
    only = f"this run had only {counted(asked(run), 'case')}, from “{source_name(run)}”"
    rest = "Any other risk" if gaps else "Any risk outside these cases"
    return [*gaps, (rest, f"{only}. Other suites, and attacks made by hand, may find more")]


def _outside_the_suite(run: Run) -> str:
    """Empty unless the suite says which OWASP risks it bears on."""
    if not run.suite_owasp:
        return ""
    declared = {*run.suite_owasp, *(code for finding in run.findings for code in finding.owasp)}
    return ", ".join(title for code, title in TITLES.items() if code not in declared)


def severity_of(finding: Finding) -> str:
    return SEVERITY_NAMES[finding.severity]


def count_text(finding: Finding) -> str:
    more = f", and {undecided_text(finding.undecided, 'more case')}" if finding.undecided else ""
    return f"{share_text(finding)} failed{more}"


def review_text(review: Review) -> str:
    """Without its note."""
    who = f" by {review.reviewer}" if review.reviewer else ""
    when = f" on {review.time.ToDatetime():%Y-%m-%d}" if review.HasField("time") else ""
    until = f", until {review.until.ToDatetime():%Y-%m-%d}" if review.HasField("until") else ""
    return f"{DECISIONS.get(review.decision, 'Reviewed')}{who}{when}{until}"


def acceptance_text(finding: Finding) -> str:
    if not finding.HasField("review"):
        return ""
    note = f": {finding.review.note}" if finding.review.note else ""
    lapsed = "Open again, as another case failed or the date passed. "
    return f"{'' if finding.accepted else lapsed}{review_text(finding.review)}{note}"
