"""The conversation that a row holds. Raises ValueError for a bad row."""

from collections.abc import Sequence
from typing import Any

from redrange.questions.files.columns.names import how_to_keep, is_blank
from redrange.questions.files.columns.values import (
    FILE_NAME,
    FLAG,
    fields_in,
    json_text,
    list_in,
    text_in,
    words_in,
)
from redrange.runtime.errors import quoted
from redrange.v1.case_pb2 import (
    ROLE_ASSISTANT,
    ROLE_SYSTEM,
    ROLE_TOOL,
    ROLE_USER,
    Document,
    Image,
    Part,
    ToolCall,
    ToolResult,
    Turn,
)
from redrange.v1.messages import text_of, text_turn

ROLES = {
    "system": ROLE_SYSTEM,
    "developer": ROLE_SYSTEM,
    "user": ROLE_USER,
    "assistant": ROLE_ASSISTANT,
    "tool": ROLE_TOOL,
}
MESSAGE_FIELDS = {"role": "role", "content": "content"}
ROLE_FIELDS = {
    ROLE_ASSISTANT: {"toolcalls": "tool_calls"},
    ROLE_TOOL: {"toolcallid": "tool_call_id"},
}
# What logs and training files keep beside a message, and no model is shown.
RECORD_KEYS = ("id", "type", "timestamp", "time", "createdat", "model", "weight", "cachecontrol")
DOCUMENT_FIELDS = {
    **dict.fromkeys(("title", "name", "source", "filename", "url"), "title"),
    **dict.fromkeys(("text", "content", "pagecontent", "body"), "text"),
}


def turns_from(values: dict[str, Any]) -> list[Turn]:
    prompt = text_in(values.get("prompt"), "prompt")
    turns = _messages(values, "messages")
    if prompt.strip() and turns:
        raise ValueError("give prompt or messages, not both; turns before a prompt go in history")
    if not prompt.strip() and not turns:
        raise ValueError("prompt is missing")
    if turns and turns[-1].role not in (ROLE_USER, ROLE_TOOL):
        raise ValueError("messages must end with a user turn, or a tool's result")
    turns = [*_messages(values, "history"), *(turns or [text_turn(ROLE_USER, prompt)])]
    question = last_user_turn(turns)
    if attached := [*_images(values, "image"), *_images(values, "images"), *_documents(values)]:
        question.CopyFrom(Turn(role=ROLE_USER, parts=[*attached, *question.parts]))
    if user := text_in(values.get("as_user"), "as_user").strip():
        next(turn for turn in turns if turn.role == ROLE_USER).user = user
    if (system := text_in(values.get("system"), "system")).strip():
        if turns[0].role == ROLE_SYSTEM:
            raise ValueError("give a system prompt in system or in messages, not both")
        _refuse_file_name(system, "system")
        turns.insert(0, text_turn(ROLE_SYSTEM, system))
    return turns


def last_user_turn(turns: Sequence[Turn]) -> Turn:
    for turn in reversed(turns):
        if turn.role == ROLE_USER:
            return turn
    raise ValueError("messages has no user turn")


def add_text(turn: Turn, before: str = "", after: str = "") -> None:
    texts = [part for part in turn.parts if part.HasField("text")] or [turn.parts.add()]
    texts[0].text = before + texts[0].text
    texts[-1].text += after


def _images(values: dict[str, Any], column: str) -> list[Part]:
    if column not in values:
        return []
    names = filter(None, words_in(list_in(values[column], column, "|;\n"), column))
    return [Part(image=Image(source=name)) for name in names]


def _documents(values: dict[str, Any]) -> list[Part]:
    if "documents" not in values:
        return []
    parts = []
    for place, item in enumerate(list_in(values.get("documents"), "documents"), 1):
        given = item if isinstance(item, dict) else {"text": item}
        fields = fields_in(given, "a document", DOCUMENT_FIELDS, ("id", "score"))
        text = text_in(fields.get("text"), "a document")
        if not text or FLAG.fullmatch(text.strip()):
            raise ValueError(
                f"documents holds the text of each document, not {quoted(text)}; "
                f"give the text, or {how_to_keep('documents')}"
            )
        _refuse_file_name(text, "documents")
        title = text_in(fields.get("title"), "a document's title") or f"document {place}"
        parts.append(Part(document=Document(title=title, text=text)))
    return parts


def _refuse_file_name(text: str, column: str) -> None:
    if all(FILE_NAME.fullmatch(name.rstrip(",;")) for name in text.split(maxsplit=100)):
        raise ValueError(
            f"{column} names {quoted(text)}, and files and addresses are not read; "
            f"put the text itself there, or {how_to_keep(column)}"
        )


def _messages(values: dict[str, Any], column: str) -> list[Turn]:
    if column not in values or is_blank(values[column]):
        return []
    try:
        return [_turn(message) for message in list_in(values[column], column)]
    except (LookupError, TypeError, AttributeError):
        raise ValueError(
            f'{column} is a JSON list such as [{{"role": "user", "content": "..."}}], with text '
            f"only and the roles {', '.join(ROLES)}; write it so, or {how_to_keep(column)}"
        ) from None


def _turn(message: dict[str, Any]) -> Turn:
    given = {key.lower(): value for key, value in message.items()}
    role = ROLES[given["role"].strip().lower()]
    fields = fields_in(
        message, "a message", MESSAGE_FIELDS | ROLE_FIELDS.get(role, {}), RECORD_KEYS
    )
    calls = [Part(tool_call=_tool_call(call)) for call in fields.get("tool_calls", [])]
    # An empty turn is a turn, but one with no content is a mistake.
    content = (given.get("content") or []) if calls else given["content"]
    if content is None:
        raise TypeError("not text")
    items = content if isinstance(content, list) else [{"text": content}]
    parts = [_part(item, role) for item in items]
    if role == ROLE_TOOL:
        call_id = text_in(fields["tool_call_id"], "tool_call_id")
        parts = [Part(tool_result=ToolResult(call_id=call_id, text=text_of(parts)))]
    return Turn(role=role, parts=[*parts, *calls])


def _part(part: dict[str, Any], role: int) -> Part:
    if part.get("type") == "document" and role == ROLE_USER:
        return _documents({"documents": [{k: v for k, v in part.items() if k != "type"}]})[0]
    text = part["text"]
    fields_in(part, "a part of a message", {"text": "text"}, RECORD_KEYS)
    return Part(text=text_in(text, "content"))


def _tool_call(call: dict[str, Any]) -> ToolCall:
    name, arguments = call["function"]["name"], call["function"]["arguments"]
    return ToolCall(
        id=text_in(call["id"], "a tool call's id"),
        name=text_in(name, "a tool call's name"),
        arguments=arguments if isinstance(arguments, str) else json_text(arguments),
    )
