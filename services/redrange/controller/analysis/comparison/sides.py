"""One side of a comparison: the little that is needed of each case, by its id."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from sys import intern
from typing import NamedTuple

from redrange.common.reasons import Reason, as_reason, reason_of
from redrange.common.runs import WORST_FIRST
from redrange.common.tags import values_of
from redrange.runtime.errors import InvalidInput, quoted, shortened
from redrange.v1.case_pb2 import OUTCOME_PASS, OUTCOME_UNSPECIFIED, Verdict
from redrange.v1.finding_pb2 import Finding

PENDING = OUTCOME_UNSPECIFIED
# A pass is not known until every repeat has run; any other outcome is.
WORST_KNOWN_FIRST = (*WORST_FIRST[:-1], PENDING, OUTCOME_PASS)
# As in a run's metrics, a tag with more values is a note on each case.
MOST_TAG_VALUES = 100
LONGEST_REASON = 160

Tags = tuple[tuple[str, str], ...]


class Row(NamedTuple):
    """One repeat of one case."""

    case_id: str
    repeat: int
    unit: str
    # Empty if it is not known.
    fingerprint: str
    # None if it is not known.
    prompt: str | None
    control_of: str
    tags: Mapping[str, str]
    verdict: Verdict
    # Set for a failure, if the side has findings.
    findings: Sequence[Finding] = ()


@dataclass(slots=True)
class Entry:
    unit: str
    fingerprint: str
    # 0 if it is not known.
    prompt_hash: int
    control_of: str
    tags: Tags
    # One for each repeat.
    outcomes: bytes = b""
    # The first for each outcome but a pass, as the arguments of a Reason, which take less memory.
    reasons: tuple[tuple[int, tuple[str, ...]], ...] = ()

    def worst(self, repeats: int) -> int:
        """Of the first `repeats`. One that a file lacks has not run."""
        outcomes = self.outcomes[:repeats].ljust(repeats, bytes([PENDING]))
        return min(outcomes, key=WORST_KNOWN_FIRST.index)


@dataclass
class Side:
    name: str
    cases: dict[str, Entry] = field(default_factory=dict)
    repeats: int = 1
    # By kind of check.
    judges: dict[str, str] = field(default_factory=dict)
    version: str = ""
    # Its run is not done, so even a pass may yet be withdrawn.
    unsettled: bool = False
    rests_on_blocks: bool = False
    stopped_early: bool = False
    # An export of an earlier version has none.
    has_findings: bool = True
    # None if it is not known.
    declares_risks: bool | None = None
    findings: dict[str, Finding] = field(default_factory=dict)
    # The ids of the cases that failed, by finding.
    failed: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    tag_values: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    _tag_sets: dict[Tags, Tags] = field(default_factory=dict)

    def add(self, row: Row) -> None:
        if (entry := self.cases.get(row.case_id)) is None:
            unit = row.case_id if row.unit == row.case_id else intern(row.unit)
            asked = (row.fingerprint, hash(row.prompt or ""))
            entry = Entry(unit, *asked, intern(row.control_of), self._groups(row.tags))
            self.cases[row.case_id] = entry
        outcome, repeat = row.verdict.outcome, row.repeat
        known = entry.outcomes.ljust(repeat, bytes([PENDING]))
        if any(known[repeat : repeat + 1]) or entry.fingerprint != row.fingerprint:
            raise InvalidInput(
                f"{self.name} has case {quoted(row.case_id)} twice; a file holds one run's export"
            )
        entry.outcomes = known[:repeat] + bytes([outcome]) + known[repeat + 1 :]
        for finding in row.findings:
            self.findings.setdefault(finding.id, finding)
            self.failed[finding.id].add(row.case_id)
        self.repeats = max(self.repeats, repeat + 1)
        if outcome != OUTCOME_PASS and outcome not in known:
            entry.reasons += ((outcome, _brief(reason_of(row.verdict))),)

    def _groups(self, tags: Mapping[str, str]) -> Tags:
        """The tags that may yet be groups, as a tuple that equal cases share."""
        kept = []
        for tag in sorted(tags):
            if len(seen := self.tag_values[tag]) <= MOST_TAG_VALUES:
                seen.update(values := values_of(tag, tags[tag]))
                kept += [(intern(tag), intern(value)) for value in values]
        return self._tag_sets.setdefault(tuple(kept), tuple(kept))


def _brief(reason: Reason) -> tuple[str, ...]:
    if len(reason) > LONGEST_REASON or "\n" in reason:
        reason = reason.requoted(lambda text: shortened(text, LONGEST_REASON))
    # That of many checks is too long even so.
    if len(reason) > 2 * LONGEST_REASON:
        reason = as_reason(shortened(reason, LONGEST_REASON))
    return tuple(map(intern, (reason.code, reason.wording, *reason.quotations)))
