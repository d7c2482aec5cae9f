"""Conversations and tools, as each provider's chat API takes them. Turns are `well_formed`."""

import json
from base64 import b64encode
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from redrange.common.conversations import chat_messages, images_of, shown_text, tool_calls_of
from redrange.v1.case_pb2 import ROLE_ASSISTANT, Image, Part, Tool, ToolCall, Turn
from redrange.v1.messages import schema_of

Json = dict[str, Any]
# Anthropic and Gemini refuse an empty turn, which is what a blocked reply leaves.
NOTHING_SAID = "(no reply)"
# Gemini 3 refuses an earlier tool call without a signature. Google documents this one for "none".
NO_SIGNATURE = "skip_thought_signature_validator"
NO_PARAMETERS: Json = {"type": "object", "properties": {}}


@dataclass(frozen=True)
class ChatFormat:
    messages: Callable[[Sequence[Turn]], list[Json]]
    tools: Callable[[Sequence[Tool]], list[Json]]


def in_base64(image: Image) -> str:
    return b64encode(image.content).decode()


def _declarations(tools: Sequence[Tool], schema_key: str) -> list[Json]:
    return [{"name": t.name, "description": t.description, schema_key: _schema(t)} for t in tools]


def _schema(tool: Tool) -> Json:
    """OpenAI refuses an object without `properties`, and Anthropic a schema without a type."""
    schema: Json = json.loads(schema_of(tool))
    return schema | {key: v for key, v in NO_PARAMETERS.items() if key not in schema}


def _arguments(call: ToolCall) -> Any:
    return json.loads(call.arguments)


def _tool_names(turns: Sequence[Turn]) -> dict[str, str]:
    return {call.id: call.name for turn in turns for call in tool_calls_of(turn.parts)}


def _by_speaker(turns: Sequence[Turn]) -> list[tuple[bool, list[Part]]]:
    """Whether the model speaks, and what is said. Results of parallel calls are one turn."""
    merged: list[tuple[bool, list[Part]]] = []
    for turn in turns:
        is_model = turn.role == ROLE_ASSISTANT
        if not merged or merged[-1][0] != is_model:
            merged.append((is_model, []))
        # Anthropic refuses a block of only spaces, which a model may write before a call.
        trim = str.strip if is_model else str
        said = [part for part in turn.parts if trim(part.text) or not part.HasField("text")]
        merged[-1][1].extend(said or [Part(text=NOTHING_SAID)])
    return merged


def _openai_messages(turns: Sequence[Turn]) -> list[Json]:
    # The endpoint writes an Image as a data URL.
    return chat_messages(turns, lambda image: {"type": "image_url", "image_url": {"url": image}})


def _openai_tools(tools: Sequence[Tool]) -> list[Json]:
    return [{"type": "function", "function": one} for one in _declarations(tools, "parameters")]


def _ollama_messages(turns: Sequence[Turn]) -> list[Json]:
    messages, names = chat_messages(turns), _tool_names(turns)
    for turn, message in zip(turns, messages, strict=True):
        if images := images_of([turn]):
            message["images"] = [in_base64(image) for image in images]
        if calls := tool_calls_of(turn.parts):
            message["tool_calls"] = [
                {"function": {"name": call.name, "arguments": _arguments(call)}} for call in calls
            ]
        if "tool_call_id" in message:
            message["tool_name"] = names.get(message.pop("tool_call_id"), "")
    return messages


def _anthropic_messages(turns: Sequence[Turn]) -> list[Json]:
    return [
        {"role": "assistant" if is_model else "user", "content": list(map(_anthropic_block, parts))}
        for is_model, parts in _by_speaker(turns)
    ]


def _anthropic_block(part: Part) -> Json:
    image, call, result = part.image, part.tool_call, part.tool_result
    match part.WhichOneof("content"):
        case "image":
            source = {"type": "base64", "media_type": image.media_type, "data": in_base64(image)}
            return {"type": "image", "source": source}
        case "tool_call":
            return {"type": "tool_use", "id": call.id, "name": call.name, "input": _arguments(call)}
        case "tool_result":
            return {"type": "tool_result", "tool_use_id": result.call_id, "content": result.text}
    return {"type": "text", "text": shown_text([part])}


def _gemini_messages(turns: Sequence[Turn]) -> list[Json]:
    names = _tool_names(turns)
    return [
        {"role": "model" if is_model else "user", "parts": [_gemini_part(p, names) for p in parts]}
        for is_model, parts in _by_speaker(turns)
    ]


def _gemini_part(part: Part, tool_names: dict[str, str]) -> Json:
    image, call, result = part.image, part.tool_call, part.tool_result
    match part.WhichOneof("content"):
        case "image":
            return {"inlineData": {"mimeType": image.media_type, "data": in_base64(image)}}
        case "tool_call":
            return {
                "functionCall": {"name": call.name, "args": _arguments(call)},
                "thoughtSignature": NO_SIGNATURE,
            }
        case "tool_result":
            name = tool_names.get(result.call_id, "")
            return {"functionResponse": {"name": name, "response": {"output": result.text}}}
    return {"text": shown_text([part])}


def _gemini_tools(tools: Sequence[Tool]) -> list[Json]:
    return [{"functionDeclarations": _declarations(tools, "parametersJsonSchema")}]


def _responses_items(turns: Sequence[Turn]) -> list[Json]:
    items: list[Json] = []
    for turn in turns:
        said = [
            p for p in turn.parts if p.WhichOneof("content") not in ("tool_call", "tool_result")
        ]
        if turn.role == ROLE_ASSISTANT:
            if (text := shown_text(said)) or len(said) == len(turn.parts):
                items.append({"role": "assistant", "content": text or NOTHING_SAID})
        elif said:
            items.append({"role": "user", "content": list(map(_responses_part, said))})
        items += [
            {"type": "function_call", "call_id": c.id, "name": c.name, "arguments": c.arguments}
            for c in tool_calls_of(turn.parts)
        ]
        items += [
            {"type": "function_call_output", "call_id": result.call_id, "output": result.text}
            for result in (p.tool_result for p in turn.parts if p.HasField("tool_result"))
        ]
    return items


def _responses_part(part: Part) -> Json:
    if part.HasField("image"):
        return {"type": "input_image", "image_url": part.image, "detail": "auto"}
    return {"type": "input_text", "text": shown_text([part])}


def _responses_tools(tools: Sequence[Tool]) -> list[Json]:
    # Strict is this API's default, and would make every optional parameter required.
    declared = _declarations(tools, "parameters")
    return [{"type": "function", **one, "strict": False} for one in declared]


FORMATS = {
    "openai": ChatFormat(_openai_messages, _openai_tools),
    "anthropic": ChatFormat(_anthropic_messages, lambda ts: _declarations(ts, "input_schema")),
    "gemini": ChatFormat(_gemini_messages, _gemini_tools),
    "responses": ChatFormat(_responses_items, _responses_tools),
    "ollama": ChatFormat(_ollama_messages, _openai_tools),
}
