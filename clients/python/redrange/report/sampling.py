"""Which of a run's results a page lists, when it cannot hold them all."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from random import Random

from redrange.client import Client
from redrange.common.runs import finished
from redrange.common.transport import MOST_CASE_IDS
from redrange.report.subjects import ReportedRun
from redrange.v1.case_pb2 import (
    OUTCOME_ERROR,
    OUTCOME_FAIL,
    OUTCOME_PASS,
    OUTCOME_UNSCORED,
    OUTCOME_UNSPECIFIED,
    Outcome,
)
from redrange.v1.metric_pb2 import Confusion
from redrange.v1.run_pb2 import Result

MOST_CASES = 3000
# In place of an outcome: a calibration's results whose verdict is not their label.
DISAGREEMENT = OUTCOME_UNSPECIFIED
NOUNS = {
    DISAGREEMENT: "disagreements",
    OUTCOME_FAIL: "failures",
    OUTCOME_ERROR: "errors",
    OUTCOME_UNSCORED: "unscored cases",
    OUTCOME_PASS: "passes",
}


@dataclass(frozen=True)
class Sample:
    """`size` of the `total` results that have one outcome in one run."""

    subject: ReportedRun
    outcome: Outcome.ValueType
    total: int
    size: int = 0

    @property
    def noun(self) -> str:
        return NOUNS[self.outcome]

    def results(self, client: Client, wanted: Sequence[str] = ()) -> Iterator[Result]:
        """The wanted cases, as far as there is room, and others at random."""
        run = self.subject.run
        if not self.size:
            return iter(())
        if run.is_calibration and self.outcome == OUTCOME_PASS:
            kept = [
                r for r in client.results(run.id, [OUTCOME_PASS]) if r.case.label == self.outcome
            ]
            return iter(Random(0).sample(kept, min(self.size, len(kept))))
        disagree = self.outcome == DISAGREEMENT
        found = client.results(
            run.id,
            [] if disagree else [self.outcome],
            only_disagreements=disagree,
            sample=self.size,
            sample_first=list(dict.fromkeys(wanted))[: min(self.size, MOST_CASE_IDS)],
        )
        # A run that is still at work gains results between pages.
        return islice(found, self.size)


def fair_share(wants: Sequence[int], budget: int) -> int:
    """The largest cap on each that keeps their sum within the budget."""
    for served, want in enumerate(sorted(wants)):
        if want * (len(wants) - served) > budget:
            return budget // (len(wants) - served)
        budget -= want
    return max(wants, default=0)


def plan_samples(subjects: Sequence[ReportedRun], most: int, passes: int) -> list[Sample]:
    """The runs and bad outcomes share `most`, so that rare ones are listed whole."""
    every = [Sample(s, outcome, total) for s in subjects for outcome, total in _totals(s).items()]
    cap = fair_share([draw.total for draw in every if draw.outcome != OUTCOME_PASS], most)
    return [
        replace(draw, size=min(draw.total, passes if draw.outcome == OUTCOME_PASS else cap))
        for draw in every
        if draw.total and (passes or draw.outcome != OUTCOME_PASS)
    ]


def _totals(subject: ReportedRun) -> dict[Outcome.ValueType, int]:
    run, counts = subject.run, subject.run.counts
    if run.is_calibration:
        overall = next(iter(run.confusions), Confusion())
        wrong = finished(counts) - overall.fails_caught - overall.passes_kept
        return {DISAGREEMENT: wrong, OUTCOME_PASS: overall.passes_kept}
    return {
        OUTCOME_FAIL: counts.failed,
        OUTCOME_ERROR: counts.errors,
        OUTCOME_UNSCORED: counts.unscored,
        OUTCOME_PASS: counts.passed,
    }
