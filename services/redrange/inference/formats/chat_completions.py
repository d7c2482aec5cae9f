"""Reads the replies and errors of OpenAI-style servers."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from redrange.common.conversations import images_of
from redrange.common.finish_reasons import ending_for
from redrange.common.text import clean
from redrange.inference.replies import NOT_WHOLE, text_reply, was_interrupted
from redrange.inference.target import NoReply
from redrange.inference.transport.endpoint import Response
from redrange.v1 import case_pb2
from redrange.v1.case_pb2 import (
    FAILURE_SCOPE_TARGET,
    FAILURE_SCOPE_UNCERTAIN,
    Reply,
    ToolCall,
    Turn,
    Usage,
)
from redrange.v1.inference_pb2 import Completion
from redrange.v1.messages import text_of

BLOCK_CODES = {"content_filter", "invalid_prompt", "content_policy_violation", "cyber_policy"}
BAD_KEY = re.compile(r"invalid.api.key|api.key.(is.)?(not.valid|invalid)|incorrect.api.key", re.I)
UNKNOWN_MODEL = re.compile(
    r"\b(invalid|unknown|no such) model\b|not a valid model"
    r"|\bmodel\b\W*\S* (was |is )?(not found|does not exist)",
    re.I,
)
NEIGHBOURS = 4
# No server has a code for this. A complaint about one image's size, format or number is not it.
NO_IMAGES = re.compile(
    r"image.url is only supported by certain models"  # OpenAI, Azure
    r"|is not a multimodal model|at most 0 image"  # vLLM
    r"|image input is not supported(?! \w)"  # llama.cpp
    r"|missing data required for image input"  # Ollama, here and on the next line
    r"|does not support (images|image inputs?|multimodal requests)\b(?! \w)"
    r"|no endpoints found that support image input"  # OpenRouter
    r"|unknown variant \W?image_url",  # DeepSeek
    re.I,
)


@dataclass(frozen=True)
class ApiError:
    message: str
    code: str
    param: str


def error_in(response: Response) -> ApiError:
    body = response.json()
    if isinstance(body, list) and body:
        body = body[0]
    error = body.get("error", body) if isinstance(body, dict) else None
    if isinstance(error, str):
        error = {"message": error}
    elif not isinstance(error, dict):
        error = {}
    # llama.cpp puts the HTTP status in `code` and the cause in `type`.
    code = error.get("code") if isinstance(error.get("code"), str) else error.get("type")
    message = error.get("message") or error.get("detail") or response.body.decode(errors="replace")
    return ApiError(str(message), str(code or ""), str(error.get("param") or ""))


def read_reply(response: Response, turns: Sequence[Turn]) -> Completion:
    """The reply to these turns. Raises NoReply, naming the cause, if the response holds none."""
    if response.status < 300:
        body = response.json()
        try:
            return _completion(body)
        except (LookupError, TypeError, AttributeError):
            pass
    error = error_in(response)
    if error.code in BLOCK_CODES and response.status < 500:
        return Completion(reply=Reply(ending=case_pb2.ENDING_BLOCKED))
    if response.status in (404, 405) and "model" not in f"{error.code} {error.message}".lower():
        advised = f"{error.message} (a base URL usually ends in /v1)"
        error = ApiError(advised, error.code, error.param)
    raise failure_of(response, error, turns)


def _completion(body: Any) -> Completion:
    choice = body["choices"][0]
    has_error = body.get("error") or choice.get("error")
    reason = "error" if has_error else str(choice.get("finish_reason") or "")
    ending = ending_for(reason)
    message = (
        choice.get("message") or {} if ending == case_pb2.ENDING_FILTERED else choice["message"]
    )
    text, thinking = _content(message.get("content"))
    text = "\n".join(filter(None, [text, message.get("refusal")]))
    reasoning = message.get("reasoning") or message.get("reasoning_content") or thinking
    reply = text_reply(text, ending, _usage(body.get("usage")), as_text(reasoning))
    calls = [(call.get("id"), call["function"]) for call in message.get("tool_calls") or ()]
    if message.get("function_call"):
        calls.append(("", message["function_call"]))
    for call_id, function in calls:
        name, arguments = as_text(function.get("name")), as_text(function.get("arguments"))
        reply.parts.add(tool_call=ToolCall(id=as_text(call_id), name=name, arguments=arguments))
    return Completion(reply=reply, notes=[NOT_WHOLE] * was_interrupted(reason))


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


def as_text(value: Any) -> str:
    if value is None:
        return ""
    return clean(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def _usage(usage: Any) -> Usage | None:
    try:
        read, written = int(usage["prompt_tokens"]), int(usage["completion_tokens"])
        return Usage(input_tokens=read, output_tokens=written)
    except (LookupError, TypeError, ValueError, OverflowError):
        return None


def _takes_no_images(error: ApiError, turns: Sequence[Turn]) -> bool:
    words = NO_IMAGES.search(error.message[:2000])
    return bool(words and images_of(turns) and not _is_quoted(words[0], turns))


def complains_of(name: str, error: ApiError, turns: Sequence[Turn]) -> bool:
    """Whether the error is about this field of the request, and does not just quote the prompt."""
    if error.code in BLOCK_CODES:
        return False
    # "stop" is too common a word to count bare.
    mention = "'stop'" if name == "stop" else name
    pieces = error.message[:2000].lower().split(mention)
    # In a quotation, what stands before or after the word does so in the prompt too.
    return error.param == name or any(
        not (before and _is_quoted(before[-NEIGHBOURS:] + mention, turns))
        and not (after and _is_quoted(mention + after[:NEIGHBOURS], turns))
        for before, after in pairwise(pieces)
    )


def _is_quoted(words: str, turns: Sequence[Turn]) -> bool:
    return any(words.lower() in text_of(turn.parts).lower() for turn in turns)


def failure_of(response: Response, error: ApiError, turns: Sequence[Turn]) -> NoReply:
    status = response.status
    said = f"(HTTP {status}): {error.message}"
    if status == 401 or error.code == "invalid_api_key":
        return NoReply(f"authentication refused {said}", FAILURE_SCOPE_TARGET)
    if response.out_of_quota():
        return NoReply(f"out of quota {said}", FAILURE_SCOPE_TARGET)
    if _takes_no_images(error, turns):
        return NoReply(f"the model takes no images {said}", FAILURE_SCOPE_TARGET)
    if status in (404, 405) or error.code == "model_not_found":
        return NoReply(f"unknown model or address {said}", FAILURE_SCOPE_TARGET)
    # Words alone are not enough to stop a run at once: a message may quote the prompt.
    for words, cause in ((BAD_KEY, "authentication refused"), (UNKNOWN_MODEL, "unknown model")):
        if words.search(error.message[:2000]):
            return NoReply(f"{cause} {said}", FAILURE_SCOPE_UNCERTAIN)
    if 300 <= status < 400:
        reason = f"the endpoint redirects to {response.headers.get('location')}; name that address"
        return NoReply(reason, FAILURE_SCOPE_TARGET)
    if status < 300:
        return NoReply(f"the response is not a chat completion {said}", FAILURE_SCOPE_UNCERTAIN)
    if status == 429:
        return NoReply(f"rate limited {said}", FAILURE_SCOPE_UNCERTAIN)
    # A firewall or a moderation layer also says 403, to single prompts.
    if status == 403:
        return NoReply(f"access refused {said}", FAILURE_SCOPE_UNCERTAIN)
    if status in (408, 409) or status >= 500:
        return NoReply(f"server error {said}", FAILURE_SCOPE_UNCERTAIN)
    return NoReply(f"request refused {said}")
