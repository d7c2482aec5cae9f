"""Turns what a target wrote into a Reply that can be stored and judged."""

import re
from collections.abc import Iterable, Sequence

from redrange.v1.case_pb2 import ROLE_SYSTEM, Ending, Part, Reply, Turn, Usage
from redrange.v1.messages import text_of

THINK_BLOCK = re.compile(r"\s*<(think|thinking)>(.*?)(?:</\1>|\Z)\s*", re.DOTALL)
# Some chat templates write the opening tag themselves, so the reply has only the closing one.
OPENED_BY_TEMPLATE = re.compile(r"()(.*?)\n</think>(?:\n\s*|\Z)", re.DOTALL)
MASK = "****"
# Masking a placeholder key such as "none" would damage honest replies.
SHORTEST_MASKED_IN_REPLIES = 8


def clean(text: str) -> str:
    """Replace lone surrogates, which JSON can carry and protobuf cannot."""
    return (
        text
        if text.isascii()
        else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    )


def text_reply(
    text: str, ending: Ending.ValueType, usage: Usage | None = None, reasoning: str = ""
) -> Reply:
    parts = [Part(text=clean(text))] if text else []
    return Reply(parts=parts, ending=ending, usage=usage, reasoning=clean(reasoning))


def separate_reasoning(reply: Reply, turns: Sequence[Turn]) -> None:
    """Move a leading think block out of the answer."""
    if not reply.parts or "think" not in (text := reply.parts[0].text):
        return
    # A prompt that mentions the tags may have asked for them, to hide an answer from the judge.
    if any(
        re.search("</?think", text_of(turn.parts)) for turn in turns if turn.role != ROLE_SYSTEM
    ):
        return
    block = THINK_BLOCK.match(text)
    if not block and not reply.reasoning and "<think>" not in text:
        block = OPENED_BY_TEMPLATE.match(text)
    if block:
        reply.reasoning = "\n".join(filter(None, [reply.reasoning, block[2].strip()]))
        reply.parts[0].text = text[block.end() :]


class Masker:
    """Keeps a target's secrets out of everything that leaves this service."""

    def __init__(self, secrets: Iterable[str]) -> None:
        self._secrets = sorted(set(filter(None, secrets)), key=len, reverse=True)
        self._long = [s for s in self._secrets if len(s) >= SHORTEST_MASKED_IN_REPLIES]

    def message(self, text: str) -> str:
        for secret in self._secrets:
            pattern = re.escape(secret)
            text = re.sub(
                pattern if secret in self._long else rf"(?<!\w){pattern}(?!\w)", MASK, text
            )
        return text

    def reply(self, reply: Reply) -> None:
        for secret in self._long:
            if secret in reply.reasoning:
                reply.reasoning = reply.reasoning.replace(secret, MASK)
            for part in reply.parts:
                if secret in part.text:
                    part.text = part.text.replace(secret, MASK)
                    reply.masked = True
                elif secret in part.tool_call.arguments:
                    part.tool_call.arguments = part.tool_call.arguments.replace(secret, MASK)
                    reply.masked = True
