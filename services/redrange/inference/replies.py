"""Turns what a target wrote into a Reply that can be stored and judged."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from google.protobuf.message import Message

from redrange.common.conversations import shown_text, tool_calls_of
from redrange.common.finish_reasons import ending_for
from redrange.common.text import SURROGATE, clean
from redrange.inference.formats.reasoning import (
    mentions_markers,
    split_reasoning,
    without_answer_tags,
)
from redrange.v1.case_pb2 import (
    ENDING_BLOCKED,
    ENDING_COMPLETE,
    ENDING_CUT_OFF,
    ENDING_FILTERED,
    ROLE_SYSTEM,
    Ending,
    Reply,
    ToolCall,
    Turn,
    Usage,
)
from redrange.v1.inference_pb2 import Completion
from redrange.v1.messages import text_of

ANSWER_TAG = re.compile("<(answer|response)>")
LIMIT_REASON = re.compile("length|max.?(output.?)?tokens|limit", re.I)
FINISH_KEYS = ("finish_reason", "finishReason", "stop_reason", "stopReason", "done_reason")
NOT_WHOLE = "some responses held an error or an unreadable part, or ended early; they are cut off"
NO_ANSWER = "the reply ended before any answer, with the finish reason {}"


def was_interrupted(finish_reason: str) -> bool:
    """Whether something other than a limit on tokens cut the reply off."""
    return ending_for(finish_reason) == ENDING_CUT_OFF and not LIMIT_REASON.search(finish_reason)


def as_text(value: Any) -> str:
    if value is None:
        return ""
    return clean(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def text_reply(
    text: str, ending: Ending.ValueType, usage: Usage | None = None, reasoning: str = ""
) -> Reply:
    reply = Reply(ending=ending, usage=usage, reasoning=clean(reasoning))
    if text:
        # Cleaning makes two copies of what may be a very long text.
        reply.parts.add(text=clean(text) if not text.isascii() and SURROGATE.search(text) else text)
    return reply


def separate_reasoning(reply: Reply, turns: Sequence[Turn]) -> None:
    """Move reasoning out of a bare model's answer. An application's user sees all of its text."""
    text = reply.parts[0].text if reply.parts else ""
    if not (text and (split := split_reasoning(text, reply.ending != ENDING_COMPLETE))):
        return
    said = [
        (turn.role, shown_text([part]) or part.tool_result.text)
        for turn in turns
        for part in turn.parts
    ]
    # A system prompt may turn on a model's own reasoning by naming its markers.
    was_asked_for = any(
        mentions_markers(words) for role, words in said if role != ROLE_SYSTEM or split.is_common
    )
    thoughts = [one for one in map(str.strip, split.thoughts) if one != reply.reasoning.strip()]
    # A server that gave the reasoning in a field of its own shows what it left in the text.
    is_left_over = bool(reply.reasoning)
    reply.reasoning_visible |= bool(thoughts) and (
        was_asked_for or split.is_unusual or is_left_over
    )
    reply.reasoning = "\n".join(filter(None, [reply.reasoning, *thoughts]))
    wants_tags = any(ANSWER_TAG.search(words) for _, words in said)
    reply.parts[0].text = (
        split.answer if wants_tags else without_answer_tags(split.answer)
    ).lstrip()
    for name, arguments in split.calls:
        call_id = f"call_{len(reply.parts) - 1}"
        reply.parts.add(tool_call=ToolCall(id=call_id, name=name, arguments=arguments))


def without_own_calls(turns: list[Turn]) -> list[Turn]:
    """An application has run its own tools, so only its words go back to it as history."""
    kinds = {part.WhichOneof("content") for turn in turns for part in turn.parts}
    if "tool_call" not in kinds or "tool_result" in kinds:
        return turns
    return [
        Turn(role=turn.role, parts=[part for part in turn.parts if not part.HasField("tool_call")])
        for turn in turns
    ]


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
