"""Finds where a response holds the answer, its tool calls and its end."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from redrange.cli.exits import Failure
from redrange.cli.init.prompt_place import SYSTEM_ROLES, USER_ROLES, role_of
from redrange.cli.init.response import Event, Response
from redrange.cli.init.slots import name_at, path_step, path_to, snake_case, value_at
from redrange.common.config.yaml_files import Place, leaves

GREETING = "Hello! What can you help me with?"
ANSWER_NAME = re.compile(r"(^|_)(answer|reply|response|completion|output|generated|assistant|bot)")
TEXT_NAME = re.compile(
    r"(\w+_)?(text|content|message|msg|delta|token|chunk|result|data|markdown)s?"
)
LABEL_NAME = re.compile(
    r"(\w+_)?(id|uuid|status|state|type|kind|role|model|object|event|reason|code|version|at|time"
    r"|timestamp|date|url|name|language|lang|fingerprint|tier|mode|sender|author|intent|format"
    r"|obfuscation|signature|key|session|title)s?"
)
# Nothing under such a key, or in an event of such a kind, is the answer.
ASIDE = re.compile(
    r"(^|_)(errors?|warnings?|usage|meta|metadata|debug|trace|sources?|citations?|references"
    r"|documents|context|suggest\w*|follow_?ups?\w*|reasoning|thinking|thoughts?|tools?|logprobs"
    r"|function_call|status|progress|ping|prompt|question|query|input|request|echo|user)($|_)"
)
STATUS = re.compile(
    r"\W*((request|message|job|operation) )?(ok|okay|success(ful)?|succeeded|done|completed?|true"
    r"|accepted|received|queued|pending|processing|sent|created|started)( successfully)?\W*",
    re.I,
)
LIKE_AN_ID = re.compile(r"(?=.*\d)[\w:.+/=-]+", re.A)
END_WORD = re.compile(r"(^|_)(done|end|eos|eof|stop|finish(ed)?|completed?|final|close|last)($|_)")
END_MARK = re.compile(r"\[\w+\]|<\W?\w+\W?>|DONE|END|EOS|EOF|__\w+__")
KIND_KEYS = ("type", "event", "kind")
FINISH_NAME = re.compile(r"(finish|stop|done)_reason")
TOOLS_NAME = re.compile(
    r"(tool|function)_(calls?|invocations|uses)|tools_(used|called)|(used|called)_tools"
)
# As in version 4 of Vercel's AI SDK.
NUMBERED_LINES = re.compile(r'^0:".*"$', re.M)


@dataclass
class Candidate:
    path: str
    event: str
    rank: int = 0
    pieces: list[str] = field(default_factory=list)

    @property
    def has_words(self) -> bool:
        text = "".join(self.pieces).strip()
        return " " in text or not text.isascii()


@dataclass
class Found:
    # The keys `reply` and `stream` of the file.
    reply: dict[str, Any]
    stream: dict[str, Any]
    pieces: list[str]
    notes: list[str]


def find_reply(response: Response, sent: Collection[str]) -> Found:
    """`sent` holds the request's texts, which a response may repeat."""
    if not response.stream and NUMBERED_LINES.search(response.text):
        raise Failure(
            'the response is a stream of lines such as 0:"text", which an http: file cannot read; '
            "read it in a function instead, with --target python:FILE:FUNCTION"
        )
    if not (candidates := _candidates(response, sent)):
        held = [path_to(at) for event in response.events for at, _ in leaves(event.value) if at]
        raise Failure(
            "the response holds no answer, only "
            f"{', '.join(list(dict.fromkeys(held))[:12]) or 'a status, the greeting or nothing'}. "
            "If the answer comes in a later request, use --target python:FILE:FUNCTION"
        )
    best, *others = candidates
    found = Found({"text": best.path}, {}, best.pieces, [])
    said = "".join(best.pieces)
    others = [one for one in others if "".join(one.pieces).strip() not in said]
    if more := [one.path for one in others if one.has_words and one.path != best.path]:
        found.notes.append(
            f"The response also has text at {', '.join(dict.fromkeys(more[:6]))}. "
            "If users see it, list it under reply.text: only that is judged."
        )
    if not response.stream and any(piece != piece.strip(" ") for piece in best.pieces[1:]):
        found.reply["join"] = ""
    found.reply |= _tools_and_reason(response.events, best.path)
    if response.stream:
        if best.event and len({event.name for event in response.stream}) > 1:
            found.stream["events"] = [best.event]
        if end := stream_end(response.stream):
            found.stream["end"] = end
        elif "finish_reason" not in found.reply:
            found.stream["ends_by_closing"] = True
            found.notes.append("No event marks the stream's end, so one cut short looks whole.")
    return found


def _candidates(response: Response, sent: Collection[str]) -> list[Candidate]:
    """The likeliest first."""
    groups: dict[tuple[str, str], Candidate] = {}
    for event in response.events:
        key = _kind_key(event) if response.stream else ""
        kind = f"{event.name}_{event.value[key] if key else ''}"
        if ASIDE.search(snake_case(kind)) or END_MARK.fullmatch(event.data.strip()):
            continue
        for place, text in leaves(event.value):
            if isinstance(text, str) and text and _may_be_the_answer(event.value, place):
                start = f"[{key}={event.value[key]}]" if key else ""
                path = (start + _general_path(event.value, place)).removeprefix(".") or "$"
                one = groups.setdefault((path, event.name), Candidate(path, event.name))
                name = name_at(place)
                one.rank = 2 if ANSWER_NAME.search(name) else int(bool(TEXT_NAME.fullmatch(name)))
                one.rank += bool(place) and bool(
                    ANSWER_NAME.search(snake_case(path_to(place[:-1])))
                )
                one.pieces.append(text)
    kept = [
        one
        for one in groups.values()
        if (text := "".join(one.pieces).strip())
        and text not in (GREETING, *sent)
        and not (STATUS.fullmatch(text) or LIKE_AN_ID.fullmatch(text))
        and (one.rank or one.has_words or one.path == "$")
    ]

    def likelihood(one: Candidate) -> tuple[int, ...]:
        is_streamed = bool(response.stream) and len(set(one.pieces)) > 1
        return one.has_words, is_streamed, one.rank, len("".join(one.pieces))

    return sorted(kept, key=likelihood, reverse=True)


def _kind_key(event: Event) -> str:
    keys = KIND_KEYS if isinstance(event.value, dict) else ()
    return next((key for key in keys if isinstance(event.value.get(key), str)), "")


def _may_be_the_answer(value: Any, place: Place) -> bool:
    if LABEL_NAME.fullmatch(name_at(place)):
        return False
    for depth, step in enumerate(place):
        holder, name = value_at(value, place[:depth]), snake_case(step)
        role = role_of(holder)
        if role in (*USER_ROLES, *SYSTEM_ROLES) or (depth and ASIDE.search(snake_case(role))):
            return False
        if ASIDE.search(name) and not (ANSWER_NAME.search(name) or name.endswith("result")):
            return False
    return True


def _general_path(value: Any, place: Place) -> str:
    """A path that also fits a response whose lists are longer."""
    path = ""
    for depth, step in enumerate(place):
        items = value_at(value, place[:depth])
        if isinstance(step, str) or name_at(place[:depth]) in ("choices", "candidates"):
            path += path_step(step)
        elif any(text == GREETING for _, text in leaves(items)):
            # The list is the conversation, or one pair of it, so the answer is at its end.
            path += f"[{step - len(items)}]"
        elif isinstance(items[step], dict) and isinstance(kind := items[step].get("type"), str):
            path += f"[type={kind}]"
        else:
            path += "[*]"
    return path


def _keys(value: Any, place: Place = ()) -> Iterator[tuple[Place, Any]]:
    """Unlike `leaves`, it also gives lists and mappings, even empty ones."""
    if isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield (*place, step), item
            yield from _keys(item, (*place, step))


def _tools_and_reason(events: list[Event], text_path: str) -> dict[str, Any]:
    paths: dict[str, dict[str, None]] = defaultdict(dict)
    for event in events:
        for place, value in _keys(event.value):
            name = snake_case(place[-1])
            if TOOLS_NAME.fullmatch(name) and isinstance(value, list | dict | None):
                # An agent calls its tools in the messages before the last.
                path = re.sub(r"\[-\d+\]", "[*]", _general_path(event.value, place))
                paths["tool_calls"][path.removeprefix(".")] = None
            elif FINISH_NAME.fullmatch(name) and isinstance(value, str) and value:
                paths["finish_reason"][_general_path(event.value, place).removeprefix(".")] = None
    # These APIs leave tool calls out of a reply that has none.
    if usual := re.fullmatch(r"(choices\[0\]\.(?:message|delta))\.content", text_path):
        paths["tool_calls"][f"{usual[1]}.tool_calls"] = None
    elif text_path == "content[type=text].text":
        paths["tool_calls"]["content[type=tool_use]"] = None
    return {key: list(found) if len(found) > 1 else min(found) for key, found in paths.items()}


def stream_end(events: list[Event]) -> dict[str, Any]:
    """What marks the last event as the end, and no earlier one; empty if nothing does."""
    *earlier, last = events
    if END_MARK.fullmatch(last.data.strip()):
        return {"data": last.data.strip()}
    if END_WORD.search(snake_case(last.name)) and all(one.name != last.name for one in earlier):
        return {"event": last.name}
    before = {pair for event in earlier for pair in leaves(event.value)}
    for place, value in leaves(last.value):
        is_kind = name_at(place) in (*KIND_KEYS, "status", "state") and isinstance(value, str)
        word = snake_case(value) if is_kind else name_at(place) if value is True else ""
        if END_WORD.search(word) and (place, value) not in before:
            return {"path": path_to(place), "equals": value}
    return {}
