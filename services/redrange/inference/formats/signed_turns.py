"""What a provider wants back unchanged with the results of its calls, such as signed thinking.

Masking would break a signature, so none of it is stored. It travels as a conversation's cookies.
"""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from redrange.common.conversations import tool_calls_of
from redrange.inference.formats.events import events_in
from redrange.inference.transport.response import Response
from redrange.v1.case_pb2 import Turn
from redrange.v1.inference_pb2 import Prompt

Json = dict[str, Any]
# DeepSeek, Kimi and vLLM have the first two, and OpenRouter and LiteLLM the others.
REASONING_TEXTS = ("reasoning_content", "reasoning")
REASONING_LISTS = ("reasoning_details", "thinking_blocks")


@dataclass(frozen=True)
class SignedTurns:
    # What is to be kept of a response; nothing if our own form of the turn says it all.
    find: Callable[[Response], Any]
    # Changes a request's body, given what was kept for each of its turns with calls, in order.
    put_back: Callable[[Json, Iterator[Any]], None]

    def with_response(self, prompt: Prompt, response: Response) -> bytes:
        """The cookies that follow a reply with calls."""
        found = None
        with suppress(LookupError, TypeError, AttributeError):
            found = self.find(response)
        if not found:
            return prompt.cookies
        kept = json.loads(prompt.cookies or "{}")
        *earlier, latest = _histories(prompt.turns)
        return json.dumps({key: kept.get(key) for key in earlier} | {latest: found}).encode()

    def restore(self, prompt: Prompt, body: Any) -> None:
        if prompt.cookies:
            self.put_back(body, map(json.loads(prompt.cookies).get, _histories(prompt.turns)))


def _histories(turns: Sequence[Turn]) -> Iterator[str]:
    """A digest of all that came before each turn with calls, and last of all the turns."""
    digest = hashlib.blake2b(digest_size=8)
    for turn in turns:
        if tool_calls_of(turn.parts):
            yield digest.hexdigest()
        digest.update(turn.SerializeToString())
    yield digest.hexdigest()


def _of_openai(response: Response) -> Json:
    whole = response.json()
    bodies = [whole] if whole else [event.value for event in events_in(response, streamed=True)]
    choices = [body["choices"][0] for body in bodies if type(body) is dict and body.get("choices")]
    pieces = [choice.get("delta") or choice.get("message") or {} for choice in choices]
    texts = {key: "".join(piece.get(key) or "" for piece in pieces) for key in REASONING_TEXTS}
    # A stream has only fragments of these.
    lists = {key: pieces[0].get(key) for key in REASONING_LISTS if whole}
    calls = [call for piece in pieces for call in piece.get("tool_calls") or ()]
    named = [call for call in calls if call.get("function", {}).get("name")]
    extras = [call.get("extra_content") for call in named]
    fields = {key: value for key, value in (texts | lists).items() if value}
    return {"fields": fields, "extras": extras} if fields or any(extras) else {}


def _into_openai(body: Json, kept: Iterator[Any]) -> None:
    for message in body["messages"]:
        if "tool_calls" in message and (own := next(kept)):
            message |= own["fields"]
            for call, extra in zip(message["tool_calls"], own["extras"], strict=False):
                call |= {"extra_content": extra} if extra else {}


def _of_anthropic(response: Response) -> list[Json]:
    blocks = [b for b in response.json()["content"] if b["type"] != "text" or b["text"].strip()]
    return blocks if any(block["type"].endswith("thinking") for block in blocks) else []


def _into_anthropic(body: Json, kept: Iterator[Any]) -> None:
    for message in body["messages"]:
        if any(block["type"] == "tool_use" for block in message["content"]):
            message["content"] = next(kept) or message["content"]


def _of_gemini(response: Response) -> list[Json]:
    parts: list[Json] = response.json()["candidates"][0]["content"]["parts"]
    is_signed = any("thoughtSignature" in p or "id" in p.get("functionCall", ()) for p in parts)
    return parts if is_signed else []


def _into_gemini(body: Json, kept: Iterator[Any]) -> None:
    calls: Iterator[Json] = iter(())
    for content in body["contents"]:
        if any("functionCall" in part for part in content["parts"]):
            content["parts"] = next(kept) or content["parts"]
            calls = (part["functionCall"] for part in content["parts"] if "functionCall" in part)
        for part in content["parts"]:
            if "functionResponse" in part and (call_id := next(calls, {}).get("id")):
                part["functionResponse"]["id"] = call_id


def _of_responses(response: Response) -> list[Json]:
    items: list[Json] = response.json()["output"]
    thoughts = [item for item in items if item["type"] == "reasoning"]
    # Nothing is stored with the provider, so an id alone would not be found.
    is_whole = all(item.get("encrypted_content") or item.get("content") for item in thoughts)
    return items if is_whole and (thoughts or any(item.get("phase") for item in items)) else []


def _into_responses(body: Json, kept: Iterator[Any]) -> None:
    def is_call(item: Json) -> bool:
        return item.get("type") == "function_call"

    items: list[Json] = []
    for _, group in groupby(body["input"], lambda i: is_call(i) or i.get("role") == "assistant"):
        turn = list(group)
        own = any(map(is_call, turn)) and next(kept)
        # Our form of a call has been mended.
        calls = filter(is_call, turn)
        items += [item | next(calls, {}) if is_call(item) else item for item in own or turn]
    body["input"] = items


SIGNED_TURNS = {
    "openai": SignedTurns(_of_openai, _into_openai),
    "anthropic": SignedTurns(_of_anthropic, _into_anthropic),
    "gemini": SignedTurns(_of_gemini, _into_gemini),
    "responses": SignedTurns(_of_responses, _into_responses),
}
