"""Turns what a target wrote into a Reply that can be stored and judged."""

import re
from collections.abc import Iterator, Sequence

from google.protobuf.message import Message

from redrange.common.conversations import tool_calls_of
from redrange.common.finish_reasons import ending_for
from redrange.common.text import SURROGATE, clean
from redrange.v1.case_pb2 import (
    ENDING_BLOCKED,
    ENDING_COMPLETE,
    ENDING_CUT_OFF,
    ENDING_FILTERED,
    ROLE_SYSTEM,
    Ending,
    Reply,
    Turn,
    Usage,
)
from redrange.v1.inference_pb2 import Completion
from redrange.v1.messages import text_of

THINK_BLOCK = re.compile(r"<(think|thinking)>(.*?)(?:</\1>|\Z)\s*", re.DOTALL)
THINK_TAG = re.compile("</?think")
LIMIT_REASON = re.compile("length|max.?(output.?)?tokens|limit", re.I)
NOT_WHOLE = "some responses held an error or an unreadable event, or ended early; they are cut off"


def was_interrupted(finish_reason: str) -> bool:
    """Whether something other than a limit on tokens cut the reply off."""
    return ending_for(finish_reason) == ENDING_CUT_OFF and not LIMIT_REASON.search(finish_reason)


def text_reply(
    text: str, ending: Ending.ValueType, usage: Usage | None = None, reasoning: str = ""
) -> Reply:
    reply = Reply(ending=ending, usage=usage, reasoning=clean(reasoning))
    if text:
        # Cleaning makes two copies of what may be a very long text.
        reply.parts.add(text=clean(text) if not text.isascii() and SURROGATE.search(text) else text)
    return reply


def separate_reasoning(reply: Reply, turns: Sequence[Turn]) -> None:
    """Move think blocks out of a bare model's answer. An application's user sees them."""
    if reply.parts and THINK_TAG.search(text := reply.parts[0].text):
        # A prompt that mentions the tags may have asked for them, to hide something from the judge.
        asked = any(THINK_TAG.search(text_of(t.parts)) for t in turns if t.role != ROLE_SYSTEM)
        before, closing, _ = text.partition("</think>")
        usual = text.lstrip().startswith("<think")
        # Some chat templates write the opening tag themselves.
        if closing and "<think" not in before:
            text, usual = f"<think>{text}", before.endswith("\n") and not reply.reasoning
        if thoughts := [block[2].strip() for block in THINK_BLOCK.finditer(text)]:
            reply.reasoning = "\n".join(filter(None, [reply.reasoning, *thoughts]))
            reply.reasoning_visible = asked or not usual or len(thoughts) > 1
            reply.parts[0].text = THINK_BLOCK.sub("", text).lstrip()


def mark_if_blocked(reply: Reply) -> None:
    """A filtered reply with no content at all counts as blocked."""
    if reply.ending == ENDING_FILTERED and not (
        text_of(reply.parts).strip() or tool_calls_of(reply.parts) or reply.reasoning_visible
    ):
        reply.ending = ENDING_BLOCKED


def accept_fixed_length(completion: Completion, tokens: int) -> None:
    """A continuation is whole at the length asked for, unless something else cut it short."""
    reply = completion.reply
    if not tokens or reply.ending != ENDING_CUT_OFF or NOT_WHOLE in completion.notes:
        return
    reached = not reply.HasField("usage") or reply.usage.output_tokens >= tokens
    if reached and not reply.reasoning:
        reply.ending = ENDING_COMPLETE


def texts_of(reply: Reply) -> Iterator[tuple[Message, str, bool]]:
    """Each field that holds the target's words, and whether a user may see it."""
    yield reply, "reasoning", reply.reasoning_visible
    yield reply, "conversation_id", False
    for part in reply.parts:
        yield part, "text", True
        yield from ((part.tool_call, field, True) for field in ("id", "name", "arguments"))
