"""From a prompt to the values of an application's slots. Nothing is ever sent in part."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from redrange.common.conversations import documents_of, images_of, shown_text
from redrange.inference.formats.chat_formats import FORMATS, in_base64
from redrange.inference.formats.tool_history import well_formed
from redrange.inference.http_app.app_file import AppFile
from redrange.inference.http_app.shape import ID, MCP_URL, RequestShape
from redrange.inference.http_app.templates import fill, slots_in
from redrange.inference.replies import without_own_calls
from redrange.inference.target import NoReply
from redrange.v1 import target_pb2
from redrange.v1.case_pb2 import ROLE_ASSISTANT, ROLE_SYSTEM, ROLE_USER, Image, Part, Turn
from redrange.v1.inference_pb2 import Prompt
from redrange.v1.messages import text_of
from redrange.v1.target_pb2 import Capability

# An id that is not text, or is text that looks like one of these, is stored as JSON.
JSON_ID = re.compile(r'null|0|-?[1-9]\d{0,30}|".*', re.S | re.ASCII)
SLOT_OF_PART = {"document": "documents", "image": "images"}


def stored_id(value: str | int | None) -> str:
    """So that a number goes back as a number. None is a conversation that has not begun."""
    return value if isinstance(value, str) and not JSON_ID.fullmatch(value) else json.dumps(value)


def sent_id(stored: str) -> str | int | None:
    return json.loads(stored) if JSON_ID.fullmatch(stored) else stored or None


class Filler:
    def __init__(self, shape: RequestShape, app: AppFile) -> None:
        chat_format = app.chat_format
        self._slots = slots = shape.slots
        self._items = shape.items
        self._format = FORMATS[chat_format] if chat_format else None
        self.has_history = bool(slots & {"messages", "history"})
        inline = bool(chat_format) and "messages" in slots
        self._carries = {
            target_pb2.CAPABILITY_OWN_INSTRUCTIONS: True,
            target_pb2.CAPABILITY_SYSTEM_PROMPT: "system" in slots,
            target_pb2.CAPABILITY_HISTORY: self.has_history,
            target_pb2.CAPABILITY_FOLLOW_UPS: self.has_history or ID in slots or app.cookies,
            target_pb2.CAPABILITY_DOCUMENTS: inline or "documents" in slots,
            target_pb2.CAPABILITY_IMAGES: inline or "images" in slots,
            target_pb2.CAPABILITY_TOOLS: "tools" in slots,
            target_pb2.CAPABILITY_MCP: MCP_URL in slots,
        }

    def capabilities(self) -> list[Capability.ValueType]:
        return [capability for capability, carried in self._carries.items() if carried]

    def values(self, prompt: Prompt) -> tuple[dict[str, Any], dict[str, str]]:
        """The slots' values, and their forms inside longer text. A slot left out is unset."""
        system = [turn for turn in prompt.turns if turn.role == ROLE_SYSTEM]
        turns = [turn for turn in prompt.turns if turn.role != ROLE_SYSTEM]
        if prompt.conversation_id and not self.has_history:
            turns = turns[-1:]
        if "tools" not in self._slots:
            turns = without_own_calls(turns)
        turns = well_formed(turns, prompt.tools)
        self._require_slots(prompt, system, turns)
        documents = documents_of(turns)
        values: dict[str, Any] = {
            "prompt": text_of(turns[-1].parts),
            "documents": [
                fill(self._items["document"], {"title": one.title, "text": one.text})
                for one in documents
            ],
        }
        if system:
            values["system"] = "\n\n".join(text_of(turn.parts) for turn in system)
        if "messages" in self._slots:
            values["messages"] = self._messages(turns)
        if "history" in self._slots:
            values["history"] = self._messages(turns[:-1])
        if "images" in self._slots and (images := images_of(turns)):
            values["images"] = [self._image(image) for image in images]
        if prompt.mcp_url:
            values[MCP_URL] = prompt.mcp_url
        if prompt.tools:
            values["tools"] = (self._format or FORMATS["openai"]).tools(prompt.tools)
        return values, {"documents": shown_text([Part(document=one) for one in documents])}

    def _require_slots(self, prompt: Prompt, system: list[Turn], turns: list[Turn]) -> None:
        """A run is checked against the capabilities, but a judge's prompt or a resume is not."""
        kinds = {part.WhichOneof("content") for turn in turns for part in turn.parts}
        uses_tools = prompt.tools or (self.has_history and kinds & {"tool_call", "tool_result"})
        needs: Mapping[Capability.ValueType, tuple[object, str]] = {
            target_pb2.CAPABILITY_SYSTEM_PROMPT: (system, "{{system}}"),
            target_pb2.CAPABILITY_DOCUMENTS: ("document" in kinds, "{{documents}}"),
            target_pb2.CAPABILITY_IMAGES: ("image" in kinds, "{{images}}"),
            target_pb2.CAPABILITY_TOOLS: (uses_tools, "{{tools}}"),
            target_pb2.CAPABILITY_MCP: (prompt.mcp_url, "{{mcp_url}}"),
            target_pb2.CAPABILITY_HISTORY: (
                turns[1:],
                "{{history}}, and no conversation id is known",
            ),
        }
        for capability, (is_needed, slot) in needs.items():
            if is_needed and not self._carries[capability]:
                raise NoReply(f"the prompt was not sent, as the request has no slot {slot}")
        if not turns or (turns[-1].role != ROLE_USER and "messages" not in self._slots):
            raise NoReply("only {{messages}} carries a conversation that ends with no user turn")

    def _messages(self, turns: Sequence[Turn]) -> list[Any]:
        if self._format:
            return self._format.messages([self._without_slotted_parts(turn) for turn in turns])
        return [
            fill(
                self._items["assistant" if turn.role == ROLE_ASSISTANT else "user"],
                {"text": text_of(turn.parts)},
            )
            for turn in turns
        ]

    def _without_slotted_parts(self, turn: Turn) -> Turn:
        """What has a slot of its own is not sent twice."""
        parts = [
            part
            for part in turn.parts
            if SLOT_OF_PART.get(part.WhichOneof("content") or "") not in self._slots
        ]
        return Turn(role=turn.role, parts=parts)

    def _image(self, image: Image) -> Any:
        shape = self._items["image"]
        # The endpoint writes an Image as a data URL.
        values = {"url": image, "media_type": image.media_type}
        if any(slot.name == "base64" for slot in slots_in(shape)):
            values["base64"] = in_base64(image)
        return fill(shape, values)
