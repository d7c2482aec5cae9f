"""Providers' finish reasons."""

from redrange.v1 import case_pb2
from redrange.v1.case_pb2 import Ending

COMPLETE_REASONS = {
    *("", "stop", "stop_sequence", "eos", "eos_token", "end", "end_turn", "normal", "done"),
    *("complete", "completed", "finished", "tool_calls", "tool_use", "function_call"),
}
FILTER_REASONS = {
    *("content_filter", "content_filtered", "filtered", "blocked", "safety", "sensitive"),
    *("guardrail_intervened", "prohibited_content", "blocklist", "recitation", "refusal"),
    *("spii", "model_armor", "jailbreak", "image_safety", "image_prohibited_content"),
}


def ending_for(finish_reason: str) -> Ending.ValueType:
    """Read a provider's finish reason. One that we do not know may hide a loss."""
    # Gemini adds the cause, as in "content_filter: PROHIBITED_CONTENT".
    reason, has_cause, _ = finish_reason.lower().partition(":")
    if reason in COMPLETE_REASONS and not has_cause:
        return case_pb2.ENDING_COMPLETE
    return case_pb2.ENDING_FILTERED if reason in FILTER_REASONS else case_pb2.ENDING_CUT_OFF
