"""Reads the replies of OpenAI-style servers, whole or streamed."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from redrange.common.finish_reasons import ending_for
from redrange.common.reasons import Reason
from redrange.inference.formats.errors import api_error, error_in, failure_of, is_block
from redrange.inference.formats.events import events_in, joined, joined_deltas
from redrange.inference.formats.tool_calls import lacks_a_call, tool_calls_in
from redrange.inference.replies import NO_ANSWER, NOT_WHOLE, as_text, text_reply, was_interrupted
from redrange.inference.target import NoReply
from redrange.inference.transport.response import Response
from redrange.v1.case_pb2 import (
    ENDING_BLOCKED,
    ENDING_COMPLETE,
    ENDING_FILTERED,
    FAILURE_SCOPE_UNCERTAIN,
    Reply,
    Turn,
    Usage,
)
from redrange.v1.inference_pb2 import Completion

STREAM_END = "[DONE]"
# Our own finish reason, for a reply of which a part is missing.
BROKEN = "broken"
TEXT_KEYS = {"text", "refusal", "thinking"}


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
    messages: dict[str, list[Any]] = {"delta": [], "message": []}
    has_ended = is_damaged = has_unknown_event = False
    for event in events_in(response, streamed=True):
        chunk = event.value
        if event.name == "error" or _is_error(chunk):
            chunk = {"error": chunk.get("error", chunk) if type(chunk) is dict else event.data}
        if not isinstance(chunk, dict):
            has_ended |= event.data.strip() == STREAM_END
            is_damaged |= event.data.strip() not in ("", STREAM_END) and event.name != "ping"
            continue
        body |= {key: chunk[key] for key in ("usage", "error") if chunk.get(key)}
        has_unknown_event |= not chunk.keys() & {"choices", "usage"}
        for one in (chunk.get("choices") or [])[:1]:
            earlier = str(choice.get("finish_reason") or "")
            choice |= {key: value for key, value in one.items() if value}
            if ending_for(earlier) != ENDING_COMPLETE:
                choice["finish_reason"] = earlier
            for key, found in messages.items():
                found += [one[key]] if one.get(key) else []
    message = _added_up(messages["delta"], joined_deltas)
    # Some servers send the whole message, in place of the deltas or beside them.
    for key, whole in _added_up(messages["message"], joined).items():
        if whole[: len(message[key])] == message[key]:
            message[key] = whole
        elif whole != message[key][: len(whole)]:
            message[key] += whole
    if not choice or (body.get("error") and not any(message.values())):
        return body
    # An event that we do not know may be an error, unless the model says that it finished.
    if is_damaged or not (choice.get("finish_reason") or (has_ended and not has_unknown_event)):
        choice["finish_reason"] = BROKEN
    return body | {"choices": [choice | {"message": message}]}


def _is_error(chunk: Any) -> bool:
    if not isinstance(chunk, dict) or chunk.get("choices"):
        return False
    kinds = (chunk.get("object"), chunk.get("type"))
    return "error" in kinds or bool(chunk.get("detail") or chunk.get("message"))


def _added_up(messages: Sequence[Any], join: Callable[[list[str]], str]) -> dict[str, Any]:
    texts = list(map(_text_and_reasoning, messages))
    calls = tool_calls_in(map(_calls, messages), streamed=True)
    return {
        "content": join([text for text, _ in texts]),
        "reasoning": join([reasoning for _, reasoning in texts]),
        "refusal": join([message.get("refusal") for message in messages]),
        "tool_calls": [{"id": c.id, "name": c.name, "arguments": c.arguments} for c in calls],
    }


def _calls(message: Any) -> list[Any]:
    """With each part of the content that is not text, so that none is dropped."""
    parts = content if isinstance(content := message.get("content"), list) else []
    others = [part for part in parts if isinstance(part, dict) and not part.keys() & TEXT_KEYS]
    return [
        *(message.get("tool_calls") or ()),
        *filter(None, [message.get("function_call")]),
        *others,
    ]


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
    calls = tool_calls_in(_calls(message), streamed=False)
    if ending == ENDING_COMPLETE and lacks_a_call(calls, reason):
        reason = BROKEN if text or calls else f"{reason}: no call came"
    if was_interrupted(reason) and not (text or calls):
        if error := body.get("error") or choice.get("error"):
            said = Reason("reported_error", "the target reported an error: {}", as_text(error))
            raise NoReply(said, FAILURE_SCOPE_UNCERTAIN)
        if reason == BROKEN:
            said = Reason("interrupted", "the stream broke off before any answer")
            raise NoReply(said, FAILURE_SCOPE_UNCERTAIN)
        raise NoReply(Reason("interrupted", NO_ANSWER, reason))
    reply = text_reply(text, ending_for(reason), _usage(body.get("usage")), reasoning)
    for call in calls:
        reply.parts.add(tool_call=call)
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
