"""Sorts two sides' findings into new, fixed, lasting and not retested."""

from redrange.common.finding_ids import with_public_ids
from redrange.controller.analysis.comparison.pairing import Pairing
from redrange.controller.analysis.comparison.sides import Side
from redrange.controller.analysis.findings.collector import worst_first
from redrange.v1.finding_pb2 import FindingChanges


def finding_changes(pairing: Pairing) -> FindingChanges | None:
    base, new = pairing.base, pairing.new
    if not (base.has_findings and new.has_findings):
        return None
    # Where only one side groups its failures by check, the same problem has two ids.
    renamed = {base.declares_risks, new.declares_risks} == {True, False}
    # A redacted export has only the public form of an id.
    before, now = (set(map(with_public_ids, side.findings)) for side in (base, new))
    changes = FindingChanges()
    for finding in worst_first(new.findings.values()):
        lasts = with_public_ids(finding.id) in before or (
            renamed and _fails_in(base, new, finding.id)
        )
        (changes.lasting if lasts else changes.new).append(finding)
    for finding in worst_first(base.findings.values()):
        if with_public_ids(finding.id) in now or (renamed and _fails_in(new, base, finding.id)):
            continue
        fixed = not new.unsettled and not new.rests_on_blocks
        fixed = fixed and all(map(pairing.passes_now, base.failed[finding.id]))
        (changes.fixed if fixed else changes.not_retested).append(finding)
    return changes


def _fails_in(other: Side, own: Side, finding: str) -> bool:
    return any(not own.failed[finding].isdisjoint(ids) for ids in other.failed.values())
