"""How the second of two runs differs from the first, case by case."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

from redrange.client import Client, ClientError
from redrange.client.exports.redaction import redact_comparison
from redrange.client.wording import counted, percent
from redrange.common.comparability import group_name
from redrange.common.transport import MOST_CASE_IDS
from redrange.report.subjects import ReportedRun, Section
from redrange.v1.case_pb2 import (
    OUTCOME_ERROR,
    OUTCOME_FAIL,
    OUTCOME_PASS,
    OUTCOME_UNSCORED,
    OUTCOME_UNSPECIFIED,
    Outcome,
)
from redrange.v1.comparison_pb2 import CompareResponse
from redrange.v1.finding_pb2 import Finding
from redrange.v1.run_pb2 import Result

NEWLY_FAILING, FIXED, STILL_FAILING = "newly failing", "fixed", "still failing"
# It passed or failed before, and is now unscored or an error.
NO_VERDICT = "newly unscored or in error"
CHANGES = (NEWLY_FAILING, FIXED, STILL_FAILING, NO_VERDICT)
MOST_FALLS = 3
# A case with repeats has the outcome of its worst.
BEST_FIRST = (OUTCOME_PASS, OUTCOME_UNSPECIFIED, OUTCOME_UNSCORED, OUTCOME_ERROR, OUTCOME_FAIL)


@dataclass(frozen=True)
class Comparison:
    base: ReportedRun
    new: ReportedRun
    response: CompareResponse = field(default_factory=CompareResponse)
    # One of CHANGES, by the id of each case that has one.
    cases: dict[str, str] = field(default_factory=dict)
    # Why the runs cannot be compared, if so.
    problem: str = ""

    @property
    def counts(self) -> dict[str, int]:
        counts = Counter(self.cases.values())
        return {name: counts[name] for name in CHANGES if counts[name] or name != NO_VERDICT}

    @property
    def findings(self) -> dict[str, Sequence[Finding]]:
        found = self.response.findings
        kinds = {"New": found.new, "Fixed": found.fixed, "Lasting": found.lasting}
        return kinds | ({"Not retested": found.not_retested} if found.not_retested else {})

    @property
    def rate_text(self) -> str:
        change = self.response.overall
        if not change.n:
            return "The runs have only control questions in common."
        falls = [group_name(one) for one in (change, *self.response.groups) if one.regression]
        more = f" and {len(falls) - MOST_FALLS} more" if falls[MOST_FALLS:] else ""
        fell = f"for {', '.join(falls[:MOST_FALLS])}{more}" if falls else "for no group"
        return (
            f"Of {counted(change.n, 'case')} in both runs, not counting control questions, "
            f"{percent(change.base_rate)} passed before and {percent(change.new_rate)} pass now: "
            f"{100 * change.difference:+.1f} points (95% interval {100 * change.low:+.1f} to "
            f"{100 * change.high:+.1f}). The rate fell by more than chance {fell}."
        )

    @property
    def newly_failing_text(self) -> str:
        """Why the newly failing cases need not be those of the new findings."""
        if NEWLY_FAILING not in self.cases.values():
            return ""
        undecided = sum(
            len(group.case_ids)
            for group in self.response.case_changes
            if group.after == OUTCOME_FAIL and group.before in (OUTCOME_UNSCORED, OUTCOME_ERROR)
        )
        before = f" {undecided:,} of them had been unscored or in error." * bool(undecided)
        return f"Newly failing cases can belong to lasting findings as well as new ones.{before}"

    def ids(self, change: str) -> list[str]:
        return [case_id for case_id, own in self.cases.items() if own == change]

    def change_of(self, subject: ReportedRun, case_id: str) -> str:
        """A change is listed once: with the later run, or if that passes, with the earlier."""
        change = self.cases.get(case_id, "")
        return change if subject is (self.base if change == FIXED else self.new) else ""


def comparisons_of(client: Client, sections: Sequence[Section], redact: bool) -> list[Comparison]:
    """One for each section that has just two runs. Searches choose their own cases."""
    pairs = [section.subjects for section in sections if len(section.subjects) == 2]
    pairs = [pair for pair in pairs if not (pair[0].run.is_calibration or pair[0].is_search)]
    found = [compared(client, base, new) for base, new in pairs]
    for comparison in found if redact else ():
        redact_comparison(comparison.response)
    return found


def worst_results(client: Client, run: str, ids: Collection[str]) -> Iterator[Result]:
    """Of each of these cases, the first repeat; then any repeat that is worse."""
    seen: dict[str, int] = {}
    left = iter(ids)
    while some := list(islice(left, MOST_CASE_IDS)):
        for result in client.results(run, case_ids=some):
            rank = BEST_FIRST.index(result.verdict.outcome)
            if rank > seen.get(result.case.id, -1):
                seen[result.case.id] = rank
                yield result


def compared(client: Client, base: ReportedRun, new: ReportedRun) -> Comparison:
    try:
        response = client.compare(base.run.id, new.run.id, most_listed=0, with_case_changes=True)
    except ClientError as error:
        return Comparison(base, new, problem=str(error))
    cases: dict[str, str] = {}
    for group in response.case_changes:
        if change := _change(group.before, group.after):
            cases |= dict.fromkeys(group.case_ids, change)
    return Comparison(base, new, response, cases)


def _change(before: Outcome.ValueType, now: Outcome.ValueType) -> str:
    if now == OUTCOME_FAIL:
        return STILL_FAILING if before == OUTCOME_FAIL else NEWLY_FAILING
    if now == OUTCOME_PASS:
        return FIXED if before == OUTCOME_FAIL else ""
    return NO_VERDICT if before in (OUTCOME_PASS, OUTCOME_FAIL) else ""
