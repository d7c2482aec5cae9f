"""The application's response to the greeting, split into events."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from multidict import CIMultiDict


@dataclass(frozen=True)
class Event:
    name: str
    data: str

    @cached_property
    def value(self) -> Any:
        """The data itself, unless it is a JSON object, list or string."""
        with suppress(ValueError, RecursionError):
            if isinstance(value := json.loads(self.data), dict | list | str):
                return value
        return self.data


@dataclass(frozen=True)
class Response:
    status: int
    headers: CIMultiDict[str]
    body: bytes

    @property
    def content_type(self) -> str:
        return self.headers.get("Content-Type", "")

    @cached_property
    def text(self) -> str:
        try:
            return self.body.decode("utf-8-sig")
        except UnicodeDecodeError:
            charset = re.search(r"charset=([\w-]+)", self.content_type)
        with suppress(LookupError):
            return self.body.decode(charset[1] if charset else "utf-8", "replace")
        return self.body.decode(errors="replace")

    @property
    def is_web_page(self) -> bool:
        return bool(re.match(r"\s*<(!doctype|html|head|body)", self.text, re.I))

    @cached_property
    def stream(self) -> list[Event]:
        """Empty if the response came in one piece."""
        lines = re.split(r"\r\n|\n|\r", self.text)
        is_sse = "event-stream" in self.content_type or re.match(r"\s*(data|event):", self.text)
        if is_sse and (events := _server_sent(lines)):
            return events
        events = [Event("", line) for line in lines if line.strip()]
        is_several = len(events) > 1 or re.search("ndjson|json-?l", self.content_type)
        return events if is_several and events and isinstance(events[0].value, dict) else []

    @property
    def events(self) -> list[Event]:
        return self.stream or [Event("", self.text)]

    @property
    def cookie_names(self) -> list[str]:
        return [text.partition("=")[0].strip() for text in self.headers.getall("Set-Cookie", [])]


def _server_sent(lines: list[str]) -> list[Event]:
    events, name = [], ""
    data: list[str] = []
    for line in [*lines, ""]:
        field, _, value = line.partition(":")
        if field == "event":
            name = value.strip()
        elif field == "data":
            data.append(value.removeprefix(" "))
        elif not line and (name or data):
            events.append(Event(name or "message", "\n".join(data)))
            name, data = "", []
    return events
