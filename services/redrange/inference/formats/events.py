"""Splits a response into events: server-sent events, JSON lines, or one whole value."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from email.message import Message
from itertools import pairwise
from typing import Any

from redrange.inference.transport.response import Response

# Not str.splitlines, which also splits at characters that JSON leaves as they are.
LINE = re.compile(r"([^\r\n]*)(?:\r\n|\n|\r|\Z)")
SSE_START = re.compile(r"\s*(data|event|id|retry|):")
# A word and what follows it: more than a model's token holds.
PHRASE = re.compile(r"[^\W\d_]\W")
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


def joined(pieces: Sequence[str], cumulative: bool | None = None) -> str:
    """A stream's text. Each piece is new, or else holds all so far; None finds out which."""
    pieces = list(filter(None, pieces))
    if _are_cumulative(pieces) if cumulative is None else cumulative:
        # A text that the next one takes back was shown all the same.
        kept = [one for one, following in pairwise(pieces) if not following.startswith(one)]
        return "\n".join([*kept, *pieces[-1:]])
    text = "".join(pieces)
    return pieces[-1] if cumulative is None and _ends_with_the_whole(pieces, text) else text


def joined_deltas(pieces: Sequence[str]) -> str:
    """For a protocol in which each piece is new. It takes more to show that they are not."""
    pieces = list(filter(None, pieces))
    repeats = sum(_repeats_a_word(one, following) for one, following in pairwise(pieces))
    return joined(pieces, None if repeats > 2 or any(map(PHRASE.search, pieces)) else False)


def _repeats_a_word(one: str, following: str) -> bool:
    return one != following and following.startswith(one) and any(map(str.isalnum, one))


def _are_cumulative(pieces: Sequence[str]) -> bool:
    changes = [following.startswith(one) for one, following in pairwise(pieces) if one != following]
    growing = sum(changes)
    # Read as taken back, new pieces would be torn apart, so that takes more than runs of marks.
    if not all(changes) and not any(
        _repeats_a_word(one, following) and PHRASE.search(following)
        for one, following in pairwise(pieces)
    ):
        return False
    # One new piece may begin with the one before by chance, as "1" and "10" do.
    if growing == 1 and (len(pieces) > 3 or len(pieces[0].strip()) < 2 or pieces[0].isdigit()):
        return False
    return 2 * growing > len(changes)


def _ends_with_the_whole(pieces: Sequence[str], text: str) -> bool:
    """Whether the last event repeats all that came before, unlike "ha", "ha" or "11", "11"."""
    if len(pieces) < 2 or text != pieces[-1] * 2:
        return False
    return len(set(pieces)) > 2 or not pieces[-1].strip().isalnum()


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
        # Older versions of llama.cpp.
        elif field == "error":
            name, data = field, [value.strip()]
        elif not line:
            if name or data:
                yield _event(name or "message", "\n".join(data))
            name, data = "", []
