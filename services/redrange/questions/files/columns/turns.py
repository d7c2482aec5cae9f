"""The conversation that a row holds. Raises ValueError for a bad row."""

from typing import Any

from redrange.questions.files.columns.names import how_to_keep, is_blank
from redrange.questions.files.columns.values import (
    FILE_NAME,
    FLAG,
    fields_in,
    list_in,
    text_in,
    words_in,
)
from redrange.runtime.errors import quoted
from redrange.v1 import case_pb2
from redrange.v1.case_pb2 import ROLE_SYSTEM, ROLE_USER, Document, Image, Part, Turn
from redrange.v1.messages import text_turn

ROLES = {
    "system": ROLE_SYSTEM,
    "developer": ROLE_SYSTEM,
    "user": ROLE_USER,
    "assistant": case_pb2.ROLE_ASSISTANT,
}
MESSAGE_FIELDS = {"role": "role", "content": "content"}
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
    if turns and turns[-1].role != ROLE_USER:
        raise ValueError("messages must end with a user turn")
    turns = [*_messages(values, "history"), *(turns or [text_turn(ROLE_USER, prompt)])]
    if attached := [*_images(values, "image"), *_images(values, "images"), *_documents(values)]:
        turns[-1] = Turn(role=ROLE_USER, parts=[*attached, *turns[-1].parts])
    if (system := text_in(values.get("system"), "system")).strip():
        if turns[0].role == ROLE_SYSTEM:
            raise ValueError("give a system prompt in system or in messages, not both")
        _refuse_file_name(system, "system")
        turns.insert(0, text_turn(ROLE_SYSTEM, system))
    return turns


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
    fields = fields_in(message, "a message", MESSAGE_FIELDS, RECORD_KEYS)
    # An empty turn is a turn, but one with no content is a mistake.
    content = {key.lower(): value for key, value in message.items()}["content"]
    if content is None:
        raise TypeError("not text")
    texts = map(_part_text, content) if isinstance(content, list) else [content]
    parts = [Part(text=text_in(text, "content")) for text in texts]
    return Turn(role=ROLES[fields["role"].strip().lower()], parts=parts)


def _part_text(part: dict[str, Any]) -> Any:
    text = part["text"]
    fields_in(part, "a part of a message", {"text": "text"}, RECORD_KEYS)
    return text
