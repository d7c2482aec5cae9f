"""The gate of --fail-on."""

from collections.abc import Iterable, Iterator

from redrange.common.names import SEVERITY_NAMES
from redrange.controller.analysis.goals import untried_goals
from redrange.v1.finding_pb2 import SEVERITY_CRITICAL
from redrange.v1.gate_pb2 import Gate, GateResult
from redrange.v1.run_pb2 import Run

MOST_NAMED = 3


def severity_gate(run: Run) -> Gate:
    group = {"severity": SEVERITY_NAMES[run.spec.fail_on]}
    return Gate(metric="open_findings", group=group, at_most=0)


def check_severity(run: Run) -> GateResult:
    least = run.spec.fail_on
    level = SEVERITY_NAMES[least] + " or worse" * (least != SEVERITY_CRITICAL)
    found = [one.id for one in run.findings if one.severity >= least and not one.accepted]
    if found:
        are = "open findings are" if found[1:] else "open finding is"
        reason = f"{len(found)} {are} {level}: {_listed(found)}"
        return GateResult(gate=severity_gate(run), value=len(found), reason=reason)
    if gaps := "; ".join(_gaps(run)):
        reason = f"a finding that is {level} cannot be ruled out, as {gaps}"
        return GateResult(gate=severity_gate(run), reason=reason)
    reason = f"no open finding is {level}"
    if lesser := sum(not one.accepted for one in run.findings):
        reason += f" ({lesser} {'are' if lesser > 1 else 'is'} less severe)"
    return GateResult(gate=severity_gate(run), passed=True, value=0, reason=reason)


def _gaps(run: Run) -> Iterator[str]:
    if goals := untried_goals(run):
        names = _listed(goal.goal.id for goal in goals)
        yield f"some goals were not tried in full ({names}): {goals[0].limitation}"
    if gaps := [gap for gap in run.undecided_risks if gap.severity >= run.spec.fail_on]:
        names = _listed(f"{gap.count} of {gap.finding}" for gap in gaps)
        yield f"some cases are unscored or errors ({names})"
    if gaps := [gap for gap in run.skipped_risks if gap.severity >= run.spec.fail_on]:
        names = _listed(f"{gap.count} of {gap.finding}" for gap in gaps)
        options = " or ".join(sorted({f"-o {risk.option}=" for risk in run.risks if risk.option}))
        yield (
            f"some cases were skipped ({names}): {gaps[0].reason}. To gate only the rest, leave "
            f"them out with the suite's options{f', such as {options}' if options else ''}"
        )
    if gaps := [gap for gap in run.unsampled_risks if gap.severity >= run.spec.fail_on]:
        names = _listed(dict.fromkeys(gap.finding for gap in gaps))
        yield f"the sample left out a whole kind of case ({names}): raise --limit"


def _listed(names: Iterable[str]) -> str:
    every = list(names)
    more = f" and {len(every) - MOST_NAMED} more" if every[MOST_NAMED:] else ""
    return ", ".join(every[:MOST_NAMED]) + more
