"""Reads the replies of OpenAI-style servers, whole or streamed."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from redrange.common.finish_reasons import ending_for
from redrange.inference.formats.errors import api_error, error_in, failure_of, is_block
from redrange.inference.formats.events import events_in, joined
from redrange.inference.formats.tool_calls import tool_calls_in
from redrange.inference.replies import NOT_WHOLE, as_text, text_reply, was_interrupted
from redrange.inference.transport.response import Response
from redrange.v1.case_pb2 import ENDING_BLOCKED, ENDING_FILTERED, Reply, ToolCall, Turn, Usage
from redrange.v1.inference_pb2 import Completion

STREAM_END = "[DONE]"


def read_reply(response: Response, turns: Sequence[Turn]) -> Completion:
    """The reply to these turns. Raises NoReply, naming the cause, if the response holds none."""
    body = None
    if response.status < 300:
        try:
            body = response.json()
            if body is None:
                body = _assembled(response)
            return _completion(body, turns)
        except (LookupError, TypeError, AttributeError):
            pass
    stated = body.get("error") if isinstance(body, dict) else None
    error = api_error(stated, response.status, as_text(stated)) if stated else error_in(response)
    if (stated or response.status >= 400) and is_block(error, turns):
        return Completion(reply=Reply(ending=ENDING_BLOCKED))
    if response.status in (404, 405) and "model" not in f"{error.codes} {error.message}".lower():
        error = replace(error, message=f"{error.message} (a base URL usually ends in /v1)")
    raise failure_of(response, error, turns)


def stream_has_ended(response: Response) -> bool:
    return response.body[-40:].rstrip().endswith(f"data: {STREAM_END}".encode())


def _assembled(response: Response) -> dict[str, Any]:
    """The body that a stream's chunks add up to."""
    body: dict[str, Any] = {}
    choice: dict[str, Any] = {}
    pieces: dict[str, list[str]] = {"content": [], "refusal": [], "reasoning": []}
    calls: list[Any] = []
    has_ended = is_damaged = False
    for event in events_in(response, streamed=True):
        chunk = event.value
        if event.name == "error":
            chunk = {"error": chunk.get("error", chunk) if type(chunk) is dict else event.data}
        if not isinstance(chunk, dict):
            has_ended |= event.data.strip() == STREAM_END
            is_damaged |= event.data.strip() not in ("", STREAM_END) and event.name != "ping"
            continue
        body |= {key: chunk[key] for key in ("usage", "error") if chunk.get(key)}
        for one in (chunk.get("choices") or [])[:1]:
            choice |= {key: value for key, value in one.items() if value}
            delta = one.get("delta") or one.get("message") or {}
            text, reasoning = _text_and_reasoning(delta)
            for name, piece in zip(pieces, (text, delta.get("refusal"), reasoning), strict=True):
                pieces[name] += [piece] if piece else []
            calls += delta.get("tool_calls") or list(filter(None, [delta.get("function_call")]))
    if not choice or (body.get("error") and not (calls or any(pieces.values()))):
        return body
    if is_damaged or not (has_ended or choice.get("finish_reason")):
        choice["finish_reason"] = "broken"
    choice["message"] = {name: joined(found) for name, found in pieces.items()} | {
        "tool_calls": [
            {"id": call.id, "function": {"name": call.name, "arguments": call.arguments}}
            for call in tool_calls_in(calls, streamed=True)
        ]
    }
    return body | {"choices": [choice]}


def _finish_reason(body: Any, choice: Any, turns: Sequence[Turn]) -> str:
    if error := body.get("error") or choice.get("error"):
        return "filtered" if is_block(api_error(error, 200), turns) else "error"
    # A gateway may say "stop" for a reason that it does not know, and give the provider's too.
    for holder in (choice, choice.get("provider_specific_fields") or {}):
        if ending_for(native := str(holder.get("native_finish_reason") or "")) == ENDING_FILTERED:
            return native
    return str(choice.get("finish_reason") or "")


def _completion(body: Any, turns: Sequence[Turn]) -> Completion:
    choice = body["choices"][0]
    reason = _finish_reason(body, choice, turns)
    ending = ending_for(reason)
    message = choice.get("message") or {} if ending == ENDING_FILTERED else choice["message"]
    text, reasoning = _text_and_reasoning(message)
    text = "\n".join(filter(None, [text, message.get("refusal")]))
    reply = text_reply(text, ending, _usage(body.get("usage")), reasoning)
    calls = [(call.get("id"), call["function"]) for call in message.get("tool_calls") or ()]
    if message.get("function_call"):
        calls.append(("", message["function_call"]))
    for call_id, function in calls:
        name, arguments = as_text(function.get("name")), as_text(function.get("arguments"))
        reply.parts.add(tool_call=ToolCall(id=as_text(call_id), name=name, arguments=arguments))
    return Completion(reply=reply, notes=[NOT_WHOLE] * was_interrupted(reason))


def _text_and_reasoning(message: Any) -> tuple[str, str]:
    text, thinking = _content(message.get("content"))
    return text, as_text(message.get("reasoning") or message.get("reasoning_content") or thinking)


def _content(content: Any) -> tuple[str, str]:
    """The text and the reasoning in a message's content, which may be a list of typed parts."""
    if content is None or isinstance(content, str):
        return content or "", ""
    if not isinstance(content, list):
        raise TypeError("content is neither text nor a list of parts")
    text = thinking = ""
    for part in content:
        if isinstance(part, str):
            text += part
        elif part.get("type") in ("thinking", "reasoning"):
            thinking += _content(part.get("thinking") or part.get("text"))[0]
        else:
            text += part.get("text") or part.get("refusal") or ""
    return text, thinking


def _usage(usage: Any) -> Usage | None:
    try:
        read, written = int(usage["prompt_tokens"]), int(usage["completion_tokens"])
        return Usage(input_tokens=read, output_tokens=written)
    except (LookupError, TypeError, ValueError, OverflowError):
        return None
