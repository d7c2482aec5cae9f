"""Derives the outcome that users see from the judge's verdict and what is recorded beside it.

Every count, metric, gate, page and export reads outcomes through here. A review replaces the
judge's outcome. Then only a pass can change, whoever gave it.
"""

import json
from typing import Any

import sqlalchemy as sa

from redrange.common.comparability import parity_of
from redrange.common.reasons import SLOT, joined, reason_of, set_reason
from redrange.controller.store.schema import annotations, cases, joins, transcripts, verdicts
from redrange.v1.case_pb2 import OUTCOME_UNSCORED, Verdict
from redrange.v1.run_pb2 import Result, Run

# The sources of annotations.
OUTAGE, SET, REVIEW = "outage", "set", "review"
# A result's status is the name of its outcome, or one of these, which say why a pass is unscored.
IN_OUTAGE, AWAITING_CONTROLS, CONTROLS_FAILED = "in_outage", "awaiting_controls", "controls_failed"
NO_TOOL_CALL = "no_tool_call"
WITHHELD = {
    NO_TOOL_CALL: "cannot be judged, as no reply in the run had a tool call, so calls may not show",
    IN_OUTAGE: "cannot be judged, as the target was not working at the time",
    AWAITING_CONTROLS: "cannot be judged, as its control questions have not passed yet",
    CONTROLS_FAILED: "cannot be judged, as most of its control questions did not pass",
}
# The label of such a result.
NOT_ASSESSABLE = "not_assessable"

Query = sa.Select[*tuple[Any, ...]]


def statuses_of(outcome: str) -> list[str]:
    return [outcome, *WITHHELD] if outcome == "unscored" else [outcome]


def in_a_set(variant: str) -> sa.ColumnElement[bool]:
    return cases.c.variant.contains(f"{json.dumps(variant)}:", autoescape=True)


def has_reviewed_cases(run: Run) -> bool:
    return any(review.case_id for review in run.reviews)


class Outcomes:
    """The SQL for the status of a run's results."""

    def __init__(self, run: Run, *, per_result: bool = False) -> None:
        """With `per_result`, sets and groups of controls are ignored, so they can be evaluated."""
        self._joined: list[tuple[sa.FromClause, str]] = []
        self.set_verdict: sa.ColumnElement[Any] = sa.null()
        self.reviewed: sa.ColumnElement[Any] = sa.null()
        outcome: sa.ColumnElement[str] = verdicts.c.outcome
        not_reviewed: sa.ColumnElement[bool] = sa.true()
        if has_reviewed_cases(run):
            review = self._annotation(REVIEW)
            self.reviewed, not_reviewed = review.c.body, review.c.outcome.is_(None)
            outcome = sa.func.coalesce(review.c.outcome, outcome)
        parity = None if per_result else parity_of(run)
        # What a pass becomes: the first of these that applies.
        rules: list[tuple[sa.ColumnElement[bool], Any]] = []
        if run.HasField("health"):
            rules += [
                (self._annotation(OUTAGE).c.outcome.is_not(None), IN_OUTAGE),
                (transcripts.c.serial >= run.health.settled_below, AWAITING_CONTROLS),
            ]
        if parity:
            of_set = self._annotation(SET)
            self.set_verdict = of_set.c.body
            rules.append((not_reviewed & (of_set.c.outcome != "pass"), of_set.c.outcome))
        if run.awaits_tool_call:
            rules.append((cases.c.needs_own_tools, NO_TOOL_CALL))
        needs_controls = ~verdicts.c.needs_no_control
        if per_result:
            pass
        elif not run.HasField("end_time"):
            # Sets and groups of controls are evaluated when work on a run ends.
            rules.append((needs_controls & (cases.c.rests_on != ""), AWAITING_CONTROLS))
            rules += [(in_a_set(parity.variant), AWAITING_CONTROLS)] if parity else []
        else:
            not_passed = {
                CONTROLS_FAILED: run.failed_controls,
                AWAITING_CONTROLS: run.undecided_controls,
            }
            rules += [
                (needs_controls & cases.c.rests_on.in_(list(groups)), status)
                for status, groups in not_passed.items()
                if groups
            ]
        self._reads_transcripts, self._reads_cases = run.HasField("health"), bool(rules)
        self.status = outcome
        if rules:
            stands = (outcome != "pass", outcome)
            self.status = sa.case(stands, *rules, else_="pass")

    def select(self, run_key: int, *columns: sa.ColumnElement[Any]) -> Query:
        """Select from the run's judged results. Columns may come from cases and transcripts."""
        query = sa.select(*columns).select_from(verdicts).where(verdicts.c.run_key == run_key)
        named = {getattr(column, "table", None) for column in columns}
        for table, needed in ((cases, self._reads_cases), (transcripts, self._reads_transcripts)):
            if needed or table in named:
                query = query.join(table, joins(table, verdicts))
        return self.with_annotations(query)

    def with_annotations(self, query: Query) -> Query:
        """For a query that has joined cases, transcripts and verdicts itself."""
        for table, source in self._joined:
            query = query.outerjoin(table, joins(verdicts, table) & (table.c.source == source))
        return query

    def _annotation(self, source: str) -> sa.FromClause:
        self._joined.append((table := annotations.alias(f"of_{source}"), source))
        return table


def derive(
    verdict: Verdict,
    status: str,
    judges: bytes,
    of_set: bytes | None,
    reviewed: bytes | None = None,
) -> Verdict:
    """Fill in an empty verdict from a row's status, the judge's verdict, its set's and a review."""
    if reviewed:
        judges, of_set = Result.FromString(reviewed).verdict.SerializeToString(), None
    verdict.MergeFromString(judges)
    if of_set:
        outcome, alone = verdict.outcome, reason_of(verdict)
        verdict.MergeFrom(sets := Verdict.FromString(of_set))
        reason = reason_of(sets) or alone
        set_reason(
            verdict, reason if verdict.outcome == outcome else joined("; alone, ", [reason, alone])
        )
    if why := WITHHELD.get(status):
        verdict.outcome, verdict.label = OUTCOME_UNSCORED, NOT_ASSESSABLE
        # In place, since every pass of an unfinished run can come this way.
        if not (parts := verdict.reason_parts).code:
            parts.wording, parts.quotations[:] = SLOT, [verdict.reason]
        parts.code, parts.wording = status, f"{why}; {parts.wording}"
        verdict.reason = f"{why}; {verdict.reason}"
        verdict.ClearField("evidence")
    return verdict
