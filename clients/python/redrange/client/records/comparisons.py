"""A comparison as the plain record that --json prints."""

from typing import Any

from redrange.client.records.findings import finding_record
from redrange.client.records.reasons import parts_record
from redrange.common.comparability import group_name
from redrange.common.names import OUTCOME_NAMES, short_name
from redrange.v1.comparison_pb2 import CompareResponse, ComparisonVerdict, RateChange, Unpaired
from redrange.v1.finding_pb2 import FindingChanges

FIGURES = ("n", "base_rate", "new_rate", "difference", "low", "high", "p_value")
CAUSES = ("only_in_base", "only_in_new", "different", "not_run")


def unpaired_count(unpaired: Unpaired) -> int:
    return sum(getattr(unpaired, cause) for cause in CAUSES)


def comparison_record(found: CompareResponse) -> dict[str, Any]:
    return {
        "base": found.base,
        "new": found.new,
        "verdict": short_name(ComparisonVerdict.Name(found.verdict), "COMPARISON_VERDICT_"),
        "reason": found.reason or None,
        "regression": found.regression,
        "findings": _changes_record(found.findings) if found.HasField("findings") else None,
        "paired": found.paired,
        "worse": found.worse,
        "better": found.better,
        "unpaired": unpaired_count(found.unpaired),
        "unpaired_by_cause": {cause: getattr(found.unpaired, cause) for cause in CAUSES},
        "lost_passes": found.unpaired.lost_passes,
        **{name: getattr(found.overall, name) for name in FIGURES},
        "judges_differ": found.judges_differ,
        "notes": list(found.notes),
        "groups": [_group_record(group) for group in found.groups],
        "worse_cases": [
            {
                "case_id": case.case_id,
                "outcome": OUTCOME_NAMES[case.outcome],
                "reason": case.reason,
                **parts_record(case.reason_parts),
                "control": case.is_control,
            }
            for case in found.worse_cases
        ],
    }


def _changes_record(changes: FindingChanges) -> dict[str, Any]:
    kinds = ("new", "fixed", "lasting", "not_retested")
    return {kind: list(map(finding_record, getattr(changes, kind))) for kind in kinds}


def _group_record(change: RateChange) -> dict[str, Any]:
    figures = (*FIGURES, "adjusted_p_value", "worse", "better", "regression")
    return {
        "name": group_name(change),
        "group": {change.tag: change.tag_value} if change.HasField("tag") else {},
        **{name: getattr(change, name) for name in figures},
    }
