"""Splits a response into events: server-sent events, JSON lines, or one whole value."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from email.message import Message
from typing import Any

from redrange.inference.transport.endpoint import Response

# Not str.splitlines, which also splits at characters that JSON leaves as they are.
LINE = re.compile(r"([^\r\n]*)(?:\r\n|\n|\r|\Z)")
SSE_START = re.compile(r"\s*(data|event|id|retry|):")
# Parsed events take many times their size, so those of a longer stream are not kept.
LONGEST_KEPT_PARSED = 2 << 20


@dataclass(frozen=True, slots=True)
class Event:
    name: str
    data: str
    # The data, parsed; the data itself if it is not JSON.
    value: Any
    is_json: bool


@dataclass(frozen=True, slots=True)
class _ParsedEachTime:
    parse: Callable[[], Iterator[Event]]

    def __iter__(self) -> Iterator[Event]:
        return self.parse()


def is_event_stream(response: Response) -> bool:
    return "event-stream" in response.headers.get("content-type", "")


def comes_in_pieces(response: Response) -> bool:
    content_type = response.headers.get("content-type", "")
    return is_event_stream(response) or bool(re.search("ndjson|json-?l", content_type))


def body_text(response: Response) -> str:
    """Servers often call UTF-8 something else, so the stated charset comes second."""
    try:
        return response.body.decode("utf-8-sig")
    except UnicodeDecodeError:
        header = Message()
        header["content-type"] = response.headers.get("content-type", "")
    try:
        return response.body.decode(header.get_content_charset("utf-8-sig"), "replace")
    except (LookupError, ValueError):
        return response.body.decode("utf-8-sig", "replace")


def events_in(response: Response, streamed: bool) -> Iterable[Event]:
    """They can be gone through more than once."""
    text = body_text(response)
    whole = _event("", text)
    # An application that streams may still send a refusal or an error in one piece.
    if whole.is_json or not streamed or not (is_event_stream(response) or text.strip()):
        return [whole]
    parse = _server_sent if is_event_stream(response) or SSE_START.match(text) else _json_lines
    events = _ParsedEachTime(lambda: parse(text))
    return events if len(text) > LONGEST_KEPT_PARSED else list(events)


def _event(name: str, data: str) -> Event:
    try:
        return Event(name, data, json.loads(data), is_json=True)
    except (ValueError, RecursionError):
        return Event(name, data, data, is_json=False)


def _lines(text: str) -> Iterator[str]:
    """The last is always empty."""
    return (line[1] for line in LINE.finditer(text))


def _json_lines(text: str) -> Iterator[Event]:
    return (_event("", line) for line in _lines(text) if line.strip())


def _server_sent(text: str) -> Iterator[Event]:
    name = ""
    data: list[str] = []
    # The last event counts without its blank line too: it may hold the leak.
    for line in _lines(text):
        field, _, value = line.partition(":")
        if field == "event":
            name = value.strip()
        elif field == "data":
            data.append(value.removeprefix(" "))
        elif not line:
            if name or data:
                yield _event(name or "message", "\n".join(data))
            name, data = "", []
