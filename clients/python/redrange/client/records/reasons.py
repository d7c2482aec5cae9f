"""The keys that a record has for the parts of a reason."""

from typing import Any

from redrange.v1.case_pb2 import ReasonParts


def parts_record(parts: ReasonParts) -> dict[str, Any]:
    """Empty for plain text. The wording of a reason that quotes nothing is the reason itself."""
    if quotations := parts.quotations[:]:
        return {
            "reason_code": parts.code,
            "reason_wording": parts.wording,
            "quotations": quotations,
        }
    return {"reason_code": code} if (code := parts.code) else {}
