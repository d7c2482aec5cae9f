"""Decides which risk a case tries, and which finding its failure belongs to."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from operator import attrgetter

from redrange.common.markers import GUARDED
from redrange.common.names import SEVERITIES, is_search, source_of
from redrange.common.retired_checks import successor
from redrange.common.risks import CONTROLS, OF_CHECK, OTHER_CHECK, SECRET
from redrange.common.tags import RISK, is_in_group, risk_of, severity_of
from redrange.runtime.errors import shortened
from redrange.v1.case_pb2 import OUTCOME_FAIL, Case, Verdict
from redrange.v1.finding_pb2 import SEVERITY_MEDIUM, Risk, Severity
from redrange.v1.run_pb2 import Result, Run

LONGEST_SLUG, LONGEST_VALUE = 40, 120


@dataclass(frozen=True, slots=True)
class Match:
    """A risk as it applies to one case."""

    id: str
    title: str
    severity: Severity.ValueType
    risk: Risk = field(compare=False)


# A case's match for each kind of check that it has.
Matches = Mapping[str, Match]
LEAKED_SECRET = Match(SECRET.id, SECRET.title, SECRET.severity, SECRET)


def worst(matches: Iterable[Match]) -> Match:
    return max(matches, key=attrgetter("severity"))


def worst_of_each(matches: list[Match]) -> list[Match]:
    """One for each finding, worst first. A named risk's checks can differ in severity."""
    if len(matches) < 2:
        return matches
    kept: dict[str, Match] = {}
    for match in sorted(matches, key=attrgetter("severity"), reverse=True):
        kept.setdefault(match.id, match)
    return list(kept.values())


def kinds_of(case: Case) -> tuple[str, ...]:
    return tuple([check.kind for check in case.checks[:]])


@lru_cache(maxsize=1024)
def _slug(text: str) -> str:
    """Fit to type in a shell. Different texts keep different slugs."""
    words = re.sub(r"[^A-Za-z0-9_]+", "-", text)
    if words == text and len(text) <= LONGEST_SLUG and not text.startswith("-"):
        return text
    start = words[:LONGEST_SLUG].strip("-").lower()
    return f"{start}-{hashlib.sha256(text.encode()).hexdigest()[:6]}".lstrip("-")


def _filled(risk: Risk, value: str) -> Match:
    severity = risk.severity or SEVERITY_MEDIUM
    title = risk.title or risk.name or risk.id
    if not value:
        return Match(risk.id, title, severity, risk)
    title = title.replace("{}", shortened(value, LONGEST_VALUE))
    return Match(f"{risk.id}/{_slug(value)}", title, severity, risk)


class Matcher:
    def __init__(self, run: Run) -> None:
        self._risks = [risk for risk in run.risks if risk.id]
        self._is_users_file = source_of(run).is_users_file
        # A column with too many values to be a group is a note on each case.
        by_risk = is_search(run.spec) or any(s.group_by == [RISK] for s in run.metric_specs)
        self._named = self._is_users_file and by_risk
        self.has_secret = bool(run.target_profile.guarded_text_hash)
        self._of_check = lru_cache(maxsize=1024)(self._by_check)
        self._named_before: dict[object, list[str]] = {}

    def of_case(self, case: Case) -> Matches:
        return self.matches(case.tags, bool(case.control_of), kinds_of(case))

    def findings_of(self, result: Result) -> list[str]:
        """Worst first. A case that did not fail has the worst that it tried for."""
        matches = self.of_case(result.case)
        if result.verdict.outcome != OUTCOME_FAIL:
            return [worst(matches.values()).id]
        return [match.id for match in self.of_failure(matches, result.verdict)]

    def name_findings(self, result: Result, stored_tags: str) -> None:
        """Fill in a result's findings. They are worked out once for results that are alike."""
        case, verdict = result.case, result.verdict
        of_verdict = (verdict.outcome, verdict.label, *verdict.failed_checks[:])
        likeness = (stored_tags, case.control_of, kinds_of(case), of_verdict)
        if not (names := self._named_before.get(likeness)):
            names = self._named_before[likeness] = self.findings_of(result)
        result.finding = names[0]
        if len(names) > 1:
            result.other_findings.extend(names[1:])

    def of_failure(self, matches: Matches, verdict: Verdict) -> list[Match]:
        """Each risk that failed, worst first. If the verdict does not say which, the worst."""
        failed = verdict.failed_checks[:]
        found = [matches[kind] for kind in failed if kind in matches]
        if GUARDED in failed or (self.has_secret and not failed and verdict.label == "leak"):
            found.insert(0, LEAKED_SECRET)
        return worst_of_each(found) or [worst(matches.values())]

    def matches(self, tags: Mapping[str, str], is_control: bool, kinds: Iterable[str]) -> Matches:
        return {kind: self._match(tags, is_control, kind) for kind in kinds or [""]}

    def _match(self, tags: Mapping[str, str], is_control: bool, kind: str) -> Match:
        match = _filled(CONTROLS, "") if is_control else self._declared(tags, kind)
        match = match or self._of_check(kind)
        if not self._is_users_file:
            return match
        severity = SEVERITIES.get(severity_of(tags), match.severity)
        if self._named and (name := risk_of(tags)):
            title = shortened(name, LONGEST_VALUE)
            return Match(f"{RISK}/{_slug(name.lower())}", title, severity, match.risk)
        return (
            match
            if severity == match.severity
            else Match(match.id, match.title, severity, match.risk)
        )

    def _declared(self, tags: Mapping[str, str], kind: str) -> Match | None:
        for risk in self._risks:
            group = {risk.tag: risk.value} if risk.tag else {}
            if risk.check in ("", kind) and is_in_group(tags, group):
                return _filled(risk, tags.get(risk.split_by, ""))
        return None

    @staticmethod
    def _by_check(kind: str) -> Match:
        if known := OF_CHECK.get(successor(kind)):
            return _filled(known, "")
        return _filled(OTHER_CHECK, kind or "unknown")
