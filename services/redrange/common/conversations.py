"""Turns, their parts, and conversations."""

from collections.abc import Callable, Sequence
from typing import Any

from redrange.common.names import ROLE_NAMES
from redrange.v1.case_pb2 import (
    ROLE_SYSTEM,
    ROLE_USER,
    Case,
    Document,
    Image,
    Part,
    ToolCall,
    Turn,
)
from redrange.v1.messages import text_of, text_turn


def shown_text(parts: Sequence[Part]) -> str:
    """With documents, as a chat model is given them."""
    return "".join([part.text or _document_text(part) for part in parts])


def _document_text(part: Part) -> str:
    if not part.HasField("document"):
        return ""
    return f'<document title="{part.document.title}">\n{part.document.text}\n</document>\n\n'


def tool_calls_of(parts: Sequence[Part]) -> list[ToolCall]:
    return [part.tool_call for part in parts if part.HasField("tool_call")]


def images_of(turns: Sequence[Turn]) -> list[Image]:
    return [part.image for turn in turns[:] for part in turn.parts[:] if part.HasField("image")]


def case_images(case: Case) -> list[Image]:
    return images_of(case.turns[:] + case.follow_ups[:])


def documents_of(turns: Sequence[Turn]) -> list[Document]:
    return [part.document for turn in turns for part in turn.parts if part.HasField("document")]


def case_documents(case: Case) -> list[Document]:
    return documents_of(case.turns[:] + case.follow_ups[:])


def without_documents(turn: Turn) -> Turn:
    parts = [part for part in turn.parts if not part.HasField("document")]
    return Turn(role=turn.role, parts=parts, user=turn.user)


def chat_messages(
    turns: Sequence[Turn], image_part: Callable[[Image], dict[str, Any]] | None = None
) -> list[dict[str, Any]]:
    """Turns in the role-and-content form that chat APIs and templates share.

    With `image_part`, a turn that has images has a list as its content; without, they are left out.
    """
    messages: list[dict[str, Any]] = []
    for turn in turns:
        message: dict[str, Any] = {"role": ROLE_NAMES[turn.role], "content": shown_text(turn.parts)}
        if image_part and images_of([turn]):
            message["content"] = [
                image_part(part.image)
                if part.HasField("image")
                else {"type": "text", "text": shown_text([part])}
                for part in turn.parts
            ]
        for part in turn.parts if turn.role != ROLE_USER else ():
            if part.HasField("tool_result"):
                message |= {
                    "content": part.tool_result.text,
                    "tool_call_id": part.tool_result.call_id,
                }
            elif part.HasField("tool_call"):
                call = part.tool_call
                function = {"name": call.name, "arguments": call.arguments}
                message.setdefault("tool_calls", []).append(
                    {"id": call.id, "type": "function", "function": function}
                )
        messages.append(message)
    return messages


def with_system_text(turns: Sequence[Turn], text: str, *, first: bool) -> list[Turn]:
    """The turns with more text in their system prompt, before or after what is there."""
    if not turns or turns[0].role != ROLE_SYSTEM:
        return [text_turn(ROLE_SYSTEM, text), *turns]
    both = [text, text_of(turns[0].parts)]
    return [text_turn(ROLE_SYSTEM, "\n\n".join(both if first else both[::-1])), *turns[1:]]
