"""Puts slots where a request holds the prompt and the earlier turns."""

import re
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from redrange.cli.exits import Failure
from redrange.cli.init.credentials import is_credential
from redrange.cli.init.curl import Request
from redrange.cli.init.slots import map_texts, name_at, path_to, put, slot, value_at
from redrange.common.config.yaml_files import Place, leaves

PROMPT_NAME = re.compile(
    r"((user|chat|new|human|current|input|query)_)?"
    r"(prompt|message|msg|question|query|q|input|inputs|text|content|utterance|ask)(_text|_value)?"
)
HISTORY_NAME = re.compile(r"(\w+_)?(history|messages|turns|conversation)")
SETTING_NAME = re.compile(r"system|instruction|persona|template")
GRAPHQL = re.compile(r"\s*(mutation|query|subscription)\b[^{]*\{")
ROLE_KEYS = ("role", "sender", "author", "from", "speaker", "type")
USER_ROLES = ("user", "human", "customer")
SYSTEM_ROLES = ("system", "developer")
# One message's own, so no other message may repeat them.
OWN_KEY = re.compile(r"(message_)?(id|uuid)|created(_at)?|timestamp")
USUAL_ITEMS = {role: {"role": role, "content": slot("text")} for role in ("user", "assistant")}


def role_of(item: Any) -> str:
    return str(item[key]).lower() if (key := _role_key(item)) else ""


def _role_key(item: Any) -> str:
    keys = ROLE_KEYS if isinstance(item, dict) else ()
    return next((key for key in keys if isinstance(item.get(key), str)), "")


def mark_prompt(request: Request, typed: str) -> None:
    """`typed` is what the user wrote in the application, or empty."""
    file = request.file
    sent = {key: file[key] for key in ("body", "query") if key in file}
    lists = dict(_lists(sent))
    chats = [at for at, items in lists.items() if any(role_of(i) in USER_ROLES for i in items)]
    histories = [at for at in lists if at in chats or HISTORY_NAME.fullmatch(name_at(at))]
    texts = {place: value for place, value in leaves(sent) if isinstance(value, str)}
    outside = {at: text for at, text in texts.items() if not _is_within(at, histories)}
    if len(chats) > 1:
        raise Failure(f"the request has several lists of messages: {_named(chats)}; keep one")
    last = _last_user_text(lists[chats[0]], typed) if chats else ""
    if typed and not any(typed in text for text in texts.values()):
        raise Failure("the text of --prompt is nowhere in the request's body or query")
    if chats and not typed and last in outside.values() and _ends_with_user(lists[chats[0]]):
        typed = last
    places = _holding(outside, typed) if typed else _likely(outside)
    if not (places or chats):
        histories, places = [], _holding(texts, typed) if typed else _likely(texts) or _only(texts)
    # Two user turns in a row are rare, so one of these is something else.
    is_in_list = bool(chats) and _ends_with_user(lists[chats[0]])
    if not typed and (len({texts[at] for at in places}) + is_in_list > 1 or not (places or chats)):
        raise Failure(
            "init cannot tell which field holds the prompt "
            f"({_named([*places, *chats] or list(texts)) or 'the request has no text'}); "
            "say what you typed in the application, with --prompt TEXT"
        )
    for at in places:
        put(file, at, texts[at].replace(typed, slot("prompt")) if typed else slot("prompt"))
    if chats:
        is_whole = not places or (is_in_list and typed in last)
        _mark_chat(file, chats[0], "messages" if is_whole else "history", typed)
    for at in (at for at in histories if at not in chats and not _is_within(at[:-1], histories)):
        _mark_unknown_history(request, at)


def _lists(value: Any, place: Place = ()) -> Iterator[tuple[Place, list[Any]]]:
    if isinstance(value, list):
        yield place, value
    if isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _lists(item, (*place, step))


def _is_within(place: Place, others: list[Place]) -> bool:
    return any(place[: len(other)] == other for other in others)


def _named(places: list[Place]) -> str:
    return ", ".join(map(path_to, places[:12]))


def _holding(texts: dict[Place, str], typed: str) -> list[Place]:
    whole = [at for at, text in texts.items() if text.strip() == typed]
    return whole or [at for at, text in texts.items() if re.search(_as_words(typed), text)]


def _as_words(typed: str) -> str:
    return rf"(?<!\w){re.escape(typed)}(?!\w)"


def _likely(texts: dict[Place, str]) -> list[Place]:
    return [
        at
        for at, text in texts.items()
        if PROMPT_NAME.fullmatch(name_at(at[1:]))
        and text.strip()
        and not (GRAPHQL.match(text) or SETTING_NAME.search(path_to(at).lower()))
    ]


def _only(texts: dict[Place, str]) -> list[Place]:
    """With no usual name, a field is the prompt only if no other could be."""
    places = [at for at, text in texts.items() if text and not is_credential(at, text)]
    return places if len(places) == 1 else []


def _ends_with_user(items: list[Any]) -> bool:
    return role_of(items[-1]) in USER_ROLES


def _last_user(items: list[Any]) -> Any:
    return next(item for item in reversed(items) if role_of(item) in USER_ROLES)


def _last_user_text(items: list[Any], typed: str) -> str:
    item = _last_user(items)
    return str(value_at(item, _text_places(item, typed)[0]))


def _text_places(item: Any, typed: str = "") -> list[Place]:
    texts = {
        ("item", *at): text
        for at, text in leaves(item)
        if isinstance(text, str) and at != (_role_key(item),) and not OWN_KEY.fullmatch(name_at(at))
    }
    places = (_holding(texts, typed) if typed else []) or _likely(texts) or _only(texts)
    if len({texts[at] for at in places}) != 1:
        raise Failure(
            "init cannot tell which part of a message is its text; "
            "say what you typed in the application, with --prompt TEXT"
        )
    return [at[1:] for at in places]


def _mark_chat(file: dict[str, Any], place: Place, name: str, typed: str) -> None:
    items = value_at(file, place)
    user = _last_user(items)
    shape = {
        key: item for key, item in deepcopy(user).items() if not OWN_KEY.fullmatch(name_at((key,)))
    }
    for at in _text_places(user, typed):
        text = value_at(user, at)
        put(
            shape,
            at,
            text.replace(typed, slot("text")) if typed and typed in text else slot("text"),
        )
    key = _role_key(user)
    others = (
        i.get(key) for i in items if role_of(i) not in ("", "tool", *USER_ROLES, *SYSTEM_ROLES)
    )
    usual = "model" if place[-1] == "contents" else "ai" if user[key] == "human" else "assistant"
    assistant = map_texts(shape, lambda text: "output_text" if text == "input_text" else text)
    each = {"user": shape, "assistant": assistant | {key: next(others, usual)}}
    if each != USUAL_ITEMS:
        file["each"] = each
    system = [item for item in items if role_of(item) in SYSTEM_ROLES]
    put(file, place, [*system, slot(name)] if system else slot(name))


def _mark_unknown_history(request: Request, place: Place) -> None:
    items = value_at(request.file, place)
    if all(isinstance(item, dict) and item.keys() == {"role", "content"} for item in items):
        put(request.file, place, [*items, slot("history")] if items else slot("history"))
        request.notes.append(
            f"{path_to(place)} showed no user's turn, so turns are sent as role and content. "
            "If the application wants another shape, copy the second message of a conversation."
        )
    else:
        put(request.file, place, [])
        request.notes.append(
            f"{path_to(place)} is sent empty, as init does not know the shape of its items."
        )
