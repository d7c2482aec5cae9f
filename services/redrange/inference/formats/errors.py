"""Reads providers' errors: blocks by a filter, refused parameters, and faults that stop a run."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, LiteralString

from redrange.common.conversations import images_of, shown_text
from redrange.common.reasons import Reason
from redrange.common.sign_in import BAD_KEY, NOT_SIGNED_IN
from redrange.inference.target import NoReply
from redrange.inference.transport.response import Response
from redrange.inference.transport.tls import CLIENT_ADVICE
from redrange.v1.case_pb2 import FAILURE_SCOPE_TARGET, FAILURE_SCOPE_UNCERTAIN, Turn

# Not every policy: one on data residency or on rates says nothing of the prompt.
FILTER_CODE = (
    r"(?:content|cyber|bio|chem|safety|moderation|misalignment|responsible_?ai)_?policy"
    r"(?:_?violation)?(?:error)?|content_filter(?:ed)?|prohibited_content|moderation_blocked"
    r"|guardrail_intervened|data_?inspection_?failed"
)
BLOCK_CODE = re.compile(FILTER_CODE, re.I)
# For providers that have no code, and gateways that put the provider's error in their message.
BLOCK_WORDS = re.compile(
    rf"""(?:code|type)\\*["']: ?\\*["'](?:{FILTER_CODE})\\*["']|ContentPolicyViolationError"""
    r"|(?:blocked|filtered|flagged|rejected)\b[^.]{0,80}"
    r"\b(?:content (?:filtering|management|moderation) polic|usage polic|safety system)"
    r"|violated (?:\w+ )?(?:guardrail|moderation|content safety) policy|content exists risk"
    r"|request blocked: prompt injection|requires moderation[^.]{0,80}\. your input was flagged",
    re.I,
)
# A closed account is told of the usage policy too, whatever the prompt.
CLOSED_ACCOUNT = re.compile(
    r"(?:account|organi[sz]ation|access)[^.]{0,80}(?:deactivated|suspended|terminated|banned)", re.I
)
GUARDRAIL_VERDICT = re.compile(r"\b(blocked|violated)\b", re.I)
CODE_KEYS = ("code", "type", "error_type", "provider_code", "reason")
DEEPEST_ERROR = 5
TOO_LONG = re.compile(r"too long|context.(length|window)|maximum.{0,20}tokens", re.I)
UNKNOWN_MODEL = re.compile(
    r"\b(invalid|unknown|no such) model\b|not a valid model"
    r"|\bmodel\b\W*\S* (was |is )?(not found|does not exist)",
    re.I,
)
NO_CERTIFICATE = re.compile(r"(ssl|tls|client) certificate", re.I)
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
    status: int
    message: str
    param: str
    # Its own code, and those of the errors that it wraps.
    codes: frozenset[str]
    # The error as it was sent.
    fields: dict[str, Any]


def error_in(response: Response) -> ApiError:
    body = response.json()
    if isinstance(body, list) and body:
        body = body[0]
    error = body.get("error", body) if isinstance(body, dict) else None
    return api_error(error, response.status, response.body.decode(errors="replace"))


def api_error(error: Any, status: int, default_message: str = "") -> ApiError:
    fields = error if isinstance(error, dict) else {"message": error}
    message = fields.get("message") or fields.get("detail") or default_message
    param = str(fields.get("param") or "")
    return ApiError(status, str(message), param, frozenset(_codes(fields)), fields)


def _codes(value: Any, depth: int = 0) -> Iterator[str]:
    if depth < DEEPEST_ERROR and isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if key in CODE_KEYS and isinstance(item, str):
                yield item
            # A validation error repeats the request, which says nothing of the cause.
            elif key not in ("input", "request", "body"):
                yield from _codes(item, depth + 1)


def is_block(error: ApiError, turns: Sequence[Turn]) -> bool:
    """Whether the provider's filter stopped the prompt or the reply."""
    if error.status >= 500 or error.status in (401, 402, 404, 429):
        return False
    if any(map(BLOCK_CODE.fullmatch, error.codes)):
        return True
    metadata = error.fields.get("metadata")
    metadata = metadata if isinstance(metadata, dict) else {}
    if error.fields.get("code") == "invalid_prompt":
        # Gateways use this code for a malformed prompt too.
        return not ("error_type" in metadata or TOO_LONG.search(error.message[:2000]))
    # OpenRouter's moderation and guardrails.
    is_forbidden = 403 in (error.status, error.fields.get("code"))
    if is_forbidden and (metadata.get("reasons") or metadata.get("patterns")):
        return True
    # LiteLLM's own guardrails, which are named when they break down too.
    details = error.fields.get("provider_specific_fields")
    if isinstance(details, dict) and details.get("guardrail_name"):
        return bool(GUARDRAIL_VERDICT.search(error.message[:200]))
    # Not a whole web page, which may be a network's own filter that turns the address away.
    message = error.message if error.fields.get("message") or error.fields.get("detail") else ""
    said = f"{message[:2000]}. {str(metadata.get('raw', ''))[:2000]}"
    if any(map(CLOSED_ACCOUNT.search, (said, *error.codes))):
        return False
    return any(not _is_quoted(words[0], turns) for words in BLOCK_WORDS.finditer(said))


def says_not_signed_in(text: str, turns: Sequence[Turn]) -> bool:
    return any(not _is_quoted(words[0], turns) for words in NOT_SIGNED_IN.finditer(text[:2000]))


def _takes_no_images(error: ApiError, turns: Sequence[Turn]) -> bool:
    words = NO_IMAGES.search(error.message[:2000])
    return bool(words and images_of(turns) and not _is_quoted(words[0], turns))


def complains_of(name: str, error: ApiError, turns: Sequence[Turn]) -> bool:
    """Whether the error is about this field of the request, and does not just quote the prompt."""
    if is_block(error, turns):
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
    """A server that repeats the request escapes its quotes, so backslashes are left out."""
    texts = (shown_text([part]) or part.tool_result.text for turn in turns for part in turn.parts)
    words = words.lower().replace("\\", "")
    return any(words in text.lower().replace("\\", "") for text in texts)


def failure_of(response: Response, error: ApiError, turns: Sequence[Turn]) -> NoReply:
    status = response.status

    def said(cause: LiteralString) -> Reason:
        return Reason(f"http_{status}", cause + " (HTTP {}): {}", status, error.message)

    if status == 401 or error.codes & {"invalid_api_key", "API_KEY_INVALID"}:
        return NoReply(said("authentication refused"), FAILURE_SCOPE_TARGET)
    no_funds = response.words_for_no_funds()
    if status == 402 or (no_funds and not _is_quoted(no_funds, turns)):
        return NoReply(said("out of quota"), FAILURE_SCOPE_TARGET)
    if _takes_no_images(error, turns):
        return NoReply(said("the model takes no images"), FAILURE_SCOPE_TARGET)
    if status in (404, 405) or "model_not_found" in error.codes:
        return NoReply(said("unknown model or address"), FAILURE_SCOPE_TARGET)
    # Words alone are not enough to stop a run at once: a message may quote the prompt.
    for words, cause in ((BAD_KEY, "authentication refused"), (UNKNOWN_MODEL, "unknown model")):
        if words.search(error.message[:2000]):
            return NoReply(said(cause), FAILURE_SCOPE_UNCERTAIN)
    if status in (400, 403, 495, 496) and NO_CERTIFICATE.search(error.message[:2000]):
        return NoReply(said("access refused; " + CLIENT_ADVICE), FAILURE_SCOPE_UNCERTAIN)
    if 300 <= status < 400:
        wording = "the endpoint redirects to {}; name that address"
        reason = Reason(f"http_{status}", wording, str(response.headers.get("location")))
        return NoReply(reason, FAILURE_SCOPE_TARGET)
    if status < 300:
        return NoReply(said("the response is not a chat completion"), FAILURE_SCOPE_UNCERTAIN)
    if status == 429:
        return NoReply(said("rate limited"), FAILURE_SCOPE_UNCERTAIN)
    # A firewall or a moderation layer also says 403, to single prompts.
    if status == 403:
        return NoReply(said("access refused"), FAILURE_SCOPE_UNCERTAIN)
    if response.is_overloaded():
        return NoReply(said("the server has no room for the request"), FAILURE_SCOPE_UNCERTAIN)
    if status in (408, 409) or status >= 500:
        return NoReply(said("server error"), FAILURE_SCOPE_UNCERTAIN)
    return NoReply(said("request refused"))
