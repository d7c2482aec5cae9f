"""Finds the risks of a suite that none of a run's cases tests."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from redrange.common.runs import NOT_CHOSEN, NOT_DESCRIBED
from redrange.common.tags import OWASP, values_of
from redrange.controller.analysis.findings.matching import Matcher, kinds_of
from redrange.runtime.errors import InvalidInput
from redrange.v1.case_pb2 import Case
from redrange.v1.finding_pb2 import Risk, RiskGap
from redrange.v1.run_pb2 import NotTested, Run, RunSpec

# A tag and one of its values.
Tagged = tuple[str, str]
MOST_VALUES = 1000


class Coverage:
    def __init__(self) -> None:
        self._asked: dict[str, set[str]] = defaultdict(set)
        # Why the first such case was skipped.
        self._skipped: dict[Tagged, str] = {}
        # By their tags, their kinds of check and the reason.
        self._skipped_cases: Counter[tuple[frozenset[Tagged], tuple[str, ...], str]] = Counter()

    def add(self, case: Case, why_skipped: str) -> None:
        if why_skipped and not case.control_of:
            self._skipped_cases[frozenset(case.tags.items()), kinds_of(case), why_skipped] += 1
        for tag, value in () if case.control_of else case.tags.items():
            if why_skipped:
                for one in values_of(tag, value):
                    self._skipped.setdefault((tag, one), why_skipped)
            elif value not in (seen := self._asked[tag]) and len(seen) < MOST_VALUES:
                seen.update(values_of(tag, value))

    def not_tested(self, risks: Sequence[Risk], spec: RunSpec) -> Iterator[NotTested]:
        untested = self._untested(risks)
        named = {code for risk in untested if risk.tag != OWASP for code in risk.owasp}
        for risk in untested:
            if risk.tag == OWASP and risk.value in named:
                continue
            if why := self._skipped.get((risk.tag, risk.value)):
                reason = f"{why}. To test it, {risk.remedy}" if risk.remedy else why
            elif risk.missing:
                reason = f"{NOT_DESCRIBED}. To test it, add {risk.missing}"
            else:
                reason = f"{NOT_CHOSEN} {_selecting(spec)}"
            yield NotTested(risk=risk.name, reason=reason)

    def skipped_risks(self, run: Run) -> list[RiskGap]:
        matcher = Matcher(run)
        gaps: dict[tuple[str, int], RiskGap] = {}
        for (tags, kinds, why), count in self._skipped_cases.items():
            for match in dict.fromkeys(matcher.matches(dict(tags), False, kinds).values()):
                gap = RiskGap(finding=match.id, severity=match.severity, reason=why)
                gaps.setdefault((match.id, match.severity), gap).count += count
        return list(gaps.values())

    def require_for_gates(self, risks: Sequence[Risk], spec: RunSpec) -> None:
        """A gate must not be kept by skipping the attacks that would break it."""
        skipped = [
            risk
            for risk in self._untested(risks)
            if risk.option and (risk.tag, risk.value) in self._skipped
            if any(gate.group.get(risk.tag, risk.value) == risk.value for gate in spec.gates)
        ]
        if not skipped:
            return
        causes = "; ".join(f"{one.risk}: {one.reason}" for one in self.not_tested(skipped, spec))
        tag, option = skipped[0].tag, skipped[0].option
        rest = ",".join(
            r.value for r in risks if r.name and r.tag == tag and r.value in self._asked[tag]
        )
        raise InvalidInput(
            f"the gate would say nothing about attacks that cannot be sent. {causes}. "
            f"To gate only the rest, add -o {option}={rest}"
        )

    def _untested(self, risks: Sequence[Risk]) -> list[Risk]:
        return [risk for risk in risks if risk.name and risk.value not in self._asked[risk.tag]]


def add_unsampled(run: Run, kinds: Sequence[Case]) -> None:
    """Record the risks of the kinds of case that the sample left out."""
    matcher = Matcher(run)
    left = {(one.id, one.severity) for case in kinds for one in matcher.of_case(case).values()}
    run.unsampled_risks.extend(RiskGap(finding=name, severity=how) for name, how in sorted(left))
    # A suite names its own.
    if left and not run.spec.selection.suite:
        reason = f"{NOT_CHOSEN} {_selecting(run.spec)}"
        run.not_tested.add(risk="Some of the file's checks, risks or severities", reason=reason)


def _selecting(spec: RunSpec) -> str:
    return "--limit and the options" if spec.selection.limit else "the options"
