"""Replies in the shapes of Anthropic's, Gemini's and OpenAI's APIs. Their SDKs check them."""

import json
from collections.abc import Iterator

import pytest
from pydantic import TypeAdapter
from support.endpoint import Answer
from support.http_app import events

KEY = "fake-key-4417"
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


def address(kind, endpoint):
    root = endpoint.url.removesuffix("/v1")
    return f"{kind}:m-1@{endpoint.url if kind in ('responses', 'openai') else root}"


def as_data(value):
    """pydantic checks an Iterable only as it is read, and drops the keys that it does not know."""
    if isinstance(value, dict):
        return {key: as_data(item) for key, item in value.items()}
    return [as_data(item) for item in value] if isinstance(value, list | Iterator) else value


def through_anthropics_sdk(url, body):
    sdk = pytest.importorskip("anthropic")
    adapter = TypeAdapter(sdk.types.message_create_params.MessageCreateParamsNonStreaming)
    assert as_data(adapter.validate_python(body)) == body
    with sdk.Anthropic(base_url=url, api_key=KEY) as client:
        blocks = client.messages.create(**body).content
    return sdk.types.Message, "".join(block.text for block in blocks if block.type == "text")


def through_googles_sdk(url, body):
    sdk = pytest.importorskip("google.genai")
    # Its types refuse a key that they do not know.
    settings = body["generationConfig"] | {k: body[k] for k in ("systemInstruction", "tools")}
    config = sdk.types.GenerateContentConfig.model_validate_json(json.dumps(settings))
    contents = [sdk.types.Content.model_validate_json(json.dumps(c)) for c in body["contents"]]
    assert body.keys() == {"generationConfig", "systemInstruction", "tools", "contents"}
    options = {"base_url": url, "api_version": "v1beta"}
    with sdk.Client(api_key=KEY, vertexai=False, http_options=options) as client:
        reply = client.models.generate_content(model="m-1", contents=contents, config=config)
    return sdk.types.GenerateContentResponse, reply.text


def through_openais_sdk(url, body):
    sdk = pytest.importorskip("openai")
    from openai.types.responses import Response, response_create_params

    adapter = TypeAdapter(response_create_params.ResponseCreateParamsNonStreaming)
    assert as_data(adapter.validate_python(body)) == body
    with sdk.OpenAI(base_url=url, api_key=KEY) as client:
        return Response, client.responses.create(**body).output_text
