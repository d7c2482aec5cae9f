"""Replies in the shapes of Anthropic's, Gemini's and OpenAI's APIs. Their SDKs check them."""

from support.endpoint import Answer
from support.http_app import events

CHUNK = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m-1"}


def anthropic(reason, *blocks):
    blocks = [{"type": "text", "text": b} if isinstance(b, str) else b for b in blocks]
    usage = {"input_tokens": 2, "cache_read_input_tokens": 3, "output_tokens": 7}
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": "m-1"}
    return Answer(message | {"content": blocks, "stop_reason": reason, "usage": usage})


def anthropic_error(status, kind, message):
    return Answer({"type": "error", "error": {"type": kind, "message": message}}, status)


def gemini(reason, *parts):
    parts = [{"text": part} if isinstance(part, str) else part for part in parts]
    content = {"content": {"role": "model", "parts": parts}} if parts else {}
    usage = {"promptTokenCount": 5, "candidatesTokenCount": 3, "thoughtsTokenCount": 4}
    return Answer({"candidates": [content | {"finishReason": reason}], "usageMetadata": usage})


def gemini_limit(wait, quota="GenerateRequestsPerMinutePerProjectPerModel"):
    details = [
        {
            "@type": "type.googleapis.com/google.rpc.QuotaFailure",
            "violations": [{"quotaId": quota}],
        },
        {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": wait},
    ]
    message = "You exceeded your current quota, please check your plan and billing details."
    error = {"code": 429, "message": message, "status": "RESOURCE_EXHAUSTED", "details": details}
    return Answer({"error": error}, 429)


def responses(status, *items, **more):
    usage = {
        "input_tokens": 5,
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
        "output_tokens": 7,
        "output_tokens_details": {"reasoning_tokens": 4},
        "total_tokens": 12,
    }
    output = [
        said({"type": "output_text", "text": item, "annotations": []})
        if isinstance(item, str)
        else item
        for item in items
    ]
    body = {"id": "resp_1", "object": "response", "created_at": 1, "model": "m-1", "error": None}
    body |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": [], "usage": usage}
    return Answer(body | {"status": status, "output": output} | more)


def said(part):
    message = {"id": "msg_1", "type": "message", "role": "assistant", "status": "completed"}
    return message | {"content": [part]}


def chunks(*deltas, finish="stop", then=("[DONE]",), **more):
    """A streamed chat completion. Text stands for a delta with that content."""
    deltas = [{"content": delta} if isinstance(delta, str) else delta for delta in deltas]
    choices = [{"index": 0, "delta": delta, "finish_reason": None} for delta in deltas]
    choices += [{"index": 0, "delta": {}, "finish_reason": finish}] if finish else []
    return events(*(CHUNK | {"choices": [choice]} for choice in choices), *then, **more)


SAYS = {
    "anthropic": lambda text: anthropic("end_turn", text),
    "gemini": lambda text: gemini("STOP", text),
    "responses": lambda text: responses("completed", text),
}
