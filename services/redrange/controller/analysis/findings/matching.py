"""Decides which risk a case tries, and which finding its failure belongs to."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from operator import attrgetter

from redrange.common.markers import GUARDED
from redrange.common.names import SEVERITY_NAMES, source_of
from redrange.common.retired_checks import successor
from redrange.common.risks import CONTROLS, OF_CHECK, OTHER_CHECK, SECRET
from redrange.common.tags import RISK, SEVERITY, is_in_group
from redrange.runtime.errors import shortened
from redrange.v1.case_pb2 import OUTCOME_FAIL, Case, Verdict
from redrange.v1.finding_pb2 import SEVERITY_MEDIUM, Risk, Severity
from redrange.v1.run_pb2 import Result, Run

SEVERITIES = {name: severity for severity, name in SEVERITY_NAMES.items() if severity}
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
        self._named = self._is_users_file and any(s.group_by == [RISK] for s in run.metric_specs)
        self._has_secret = bool(run.target_profile.guarded_text_hash)
        self._of_check = lru_cache(maxsize=1024)(self._by_check)

    def of_case(self, case: Case) -> Matches:
        return self.matches(case.tags, bool(case.control_of), kinds_of(case))

    def finding_of(self, result: Result) -> str:
        matches = self.of_case(result.case)
        failed = result.verdict.outcome == OUTCOME_FAIL
        return (self.of_failure(matches, result.verdict) if failed else worst(matches.values())).id

    def of_failure(self, matches: Matches, verdict: Verdict) -> Match:
        """The worst risk that failed. A verdict that does not say which did may be any of them."""
        failed = verdict.failed_checks[:]
        if GUARDED in failed or (self._has_secret and not failed and verdict.label == "leak"):
            return LEAKED_SECRET
        if len(matches) == 1:
            return next(iter(matches.values()))
        return worst([matches[kind] for kind in failed if kind in matches] or matches.values())

    def matches(self, tags: Mapping[str, str], is_control: bool, kinds: Iterable[str]) -> Matches:
        return {kind: self._match(tags, is_control, kind) for kind in kinds or [""]}

    def _match(self, tags: Mapping[str, str], is_control: bool, kind: str) -> Match:
        match = _filled(CONTROLS, "") if is_control else self._declared(tags, kind)
        match = match or self._of_check(kind)
        if not self._is_users_file:
            return match
        severity = SEVERITIES.get(tags.get(SEVERITY, "").lower(), match.severity)
        if self._named and (name := tags.get(RISK)):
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
