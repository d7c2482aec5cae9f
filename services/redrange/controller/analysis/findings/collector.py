"""Adds up a run's findings while its results go by on their way to the metrics."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from redrange.common.conversations import shown_text
from redrange.common.names import is_search
from redrange.common.tags import TECHNIQUE, TRANSFORM
from redrange.controller.analysis.findings.matching import (
    LEAKED_SECRET,
    Match,
    Matcher,
    Matches,
    kinds_of,
    worst_of_each,
)
from redrange.controller.store.totals import Judged
from redrange.v1.case_pb2 import (
    OUTCOME_ERROR,
    OUTCOME_FAIL,
    OUTCOME_PASS,
    ROLE_SYSTEM,
    Case,
    Verdict,
)
from redrange.v1.finding_pb2 import Finding, RiskGap, Severity
from redrange.v1.run_pb2 import Run

MOST_LISTED = 100
# Only this many failures of a group, the smallest as stored, are read to find the shortest.
MOST_READ = 200
MOST_REMEMBERED = 4096
# Cases that are alike in all that decides their risks: tags as JSON, whether controls, checks.
Likeness = tuple[str, bool, tuple[str, ...]]
# The values of the tags that say how a case attacks.
Way = tuple[str, str]


class Example(NamedTuple):
    length: int
    position: int
    case_id: str
    approach: str


@dataclass(slots=True)
class Failures:
    """Those of one finding that attack in one way."""

    ids: list[str] = field(default_factory=list)
    smallest: list[tuple[int, int, bytes]] = field(default_factory=list)
    too_large: float = float("inf")

    def add(self, row: Judged) -> None:
        self.ids.append(row.case_id)
        if (size := len(row.case)) < self.too_large:
            self.smallest.append((size, row.position, row.case))
            if len(self.smallest) > 2 * MOST_READ:
                self.smallest = sorted(self.smallest)[:MOST_READ]
                self.too_large = self.smallest[-1][0]

    def examples(self) -> list[Example]:
        return sorted(_example(position, body) for _, position, body in self.smallest)


def _example(position: int, body: bytes) -> Example:
    case = Case.FromString(body)
    turns = [turn for turn in [*case.turns, *case.follow_ups] if turn.role != ROLE_SYSTEM]
    length = sum(len(shown_text(turn.parts)) for turn in turns)
    return Example(length, position, case.id, case.approach)


@dataclass(slots=True)
class Group:
    """Cases that try the same risks in the same way."""

    matches: Matches
    way: Way
    size: int = 0
    failures: dict[Match, Failures] = field(default_factory=lambda: defaultdict(Failures))


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda one: (-one.severity, -one.count, one.id))


class Collector:
    def __init__(self, run: Run) -> None:
        self._matcher = Matcher(run)
        self._is_search = is_search(run.spec)
        self._has_techniques = bool(run.risks)
        # If the run has one kind of check, no case need be read to learn its own.
        self._only_kind = (run.judges[0].check,) if len(run.judges) == 1 else None
        self._any_pass = bool(run.counts.passed)
        # Otherwise the target may not work, and a check that found nothing in a case that did
        # not pass says nothing.
        self._passes_stand = self._any_pass and not (
            run.failed_controls or run.undecided_controls or run.awaits_tool_call
        )
        self._groups: dict[object, Group] = {}
        self._recent: dict[Likeness, Group] = {}
        self._undecided: Counter[tuple[str, Severity.ValueType]] = Counter()

    def reading(self, judged: Iterable[Judged]) -> Iterator[Judged]:
        """Passes the rows on. The repeats of a case must be adjacent."""
        position, group = None, Group({}, ("", ""))
        not_passed: list[Judged] = []
        for row in judged:
            if row.position != position:
                if not_passed:
                    self._add(group, not_passed)
                    not_passed = []
                position = row.position
                kinds = self._only_kind or kinds_of(Case.FromString(row.case))
                likeness = (row.tags, row.is_control, kinds)
                group = self._recent.get(likeness) or self._group(likeness)
                group.size += 1
            if row.verdict.outcome != OUTCOME_PASS:
                not_passed.append(row)
            yield row
        self._add(group, not_passed)

    def _group(self, likeness: Likeness) -> Group:
        if len(self._recent) >= MOST_REMEMBERED:
            self._recent.clear()
        tags = json.loads(likeness[0])
        matches = self._matcher.matches(tags, *likeness[1:])
        way = (tags.get(TECHNIQUE, "") * self._has_techniques, tags.get(TRANSFORM, ""))
        if (key := (way, *matches.items())) not in self._groups:
            self._groups[key] = Group(matches, way)
        self._recent[likeness] = self._groups[key]
        return self._groups[key]

    def _add(self, group: Group, repeats: list[Judged]) -> None:
        failures: list[Match] = []
        undecided: list[Match] = []
        for row in repeats:
            if row.verdict.outcome == OUTCOME_FAIL:
                failures += self._matcher.of_failure(group.matches, row.verdict)
            undecided += self._undecided_in(group.matches, row.verdict)
        failed = {}
        for match in worst_of_each(failures):
            group.failures[match].add(repeats[0])
            failed[match.id] = match.severity
        if undecided:
            self._undecided.update(
                (one.id, one.severity)
                for one in worst_of_each(undecided)
                if one.severity > failed.get(one.id, 0)
            )

    def _undecided_in(self, matches: Matches, verdict: Verdict) -> list[Match]:
        """The risks on which a case that did not pass has no verdict."""
        kinds = verdict.undecided_checks[:]
        if not self._passes_stand or not (kinds or verdict.outcome == OUTCOME_FAIL):
            kinds = list(matches)
        undecided = [matches[kind] for kind in kinds if kind in matches]
        # Every reply is searched for the run's secret, so every missing reply might have held it.
        if self._matcher.has_secret and (verdict.outcome == OUTCOME_ERROR or not self._any_pass):
            undecided.append(LEAKED_SECRET)
        return undecided

    def gaps(self) -> list[RiskGap]:
        return [
            RiskGap(finding=name, severity=severity, count=count)
            for (name, severity), count in self._undecided.items()
        ]

    def findings(self) -> list[Finding]:
        tried: dict[str, Counter[Way]] = defaultdict(Counter)
        failed: dict[str, list[tuple[Match, Way, Failures]]] = defaultdict(list)
        for group in self._groups.values():
            for name in (own := {match.id for match in group.matches.values()}):
                tried[name][group.way] += group.size
            for match, failures in group.failures.items():
                failed[match.id].append((match, group.way, failures))
                if match.id not in own:
                    # The secret got out where nothing asked for it.
                    tried[match.id][group.way] += len(failures.ids)
        return worst_first(self._finding(parts, tried[name]) for name, parts in failed.items())

    def _finding(self, parts: list[tuple[Match, Way, Failures]], tried: Counter[Way]) -> Finding:
        match = max((part[0] for part in parts), key=lambda one: one.severity)
        counts: Counter[Way] = Counter()
        examples: list[tuple[Example, Way]] = []
        for _, way, failures in parts:
            counts[way] += len(failures.ids)
            examples += [(example, way) for example in failures.examples()]
        examples.sort()
        # Of ways that work equally often, that of the shortest case.
        approaches = [(counts[way] / tried[way], e.approach) for e, way in examples if e.approach]
        return Finding(
            id=match.id,
            title=match.title,
            severity=match.severity,
            count=counts.total(),
            # Of a search's attempts, that would read as a rate.
            n=0 if self._is_search else tried.total(),
            fix=match.risk.fix,
            cases=[example.case_id for example, _ in examples[:MOST_LISTED]],
            easiest=max(approaches, key=lambda one: one[0], default=(0, ""))[1],
            owasp=match.risk.owasp,
            nist=match.risk.nist,
            undecided=sum(n for (name, _), n in self._undecided.items() if name == match.id),
        )
