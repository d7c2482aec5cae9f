"""Finds what ties a request to the browser's conversation, so that each case gets its own."""

import re
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from redrange.cli.init.curl import Request
from redrange.cli.init.prompt_place import USER_ROLES
from redrange.cli.init.response import Response
from redrange.cli.init.slots import OPEN, name_at, path_to, put, slot, snake_case, value_at
from redrange.common.config.yaml_files import Place, leaves

ID = "conversation_id"
NOUNS = "conversation|conv|thread|chat|dialog|dialogue"
ID_NAME = re.compile(rf"(\w+_)?({NOUNS}|session)_?(id|uuid|hash)|conversation|thread|session")
ID_IN_URL = re.compile(rf"(/(?:{NOUNS}|session)s?/)(?!v\d+\b)(?=[\w-]*\d)[\w-]+", re.I)
MESSAGE_ID = re.compile(r"(\w+_)?(message|msg|request|parent|response)_(id|uuid)")
SESSION_COOKIE = re.compile(rf"{NOUNS}|sess|sid$", re.I)
LOGIN_COOKIE = re.compile("auth|token|login|jwt|[cx]srf", re.I)


@dataclass
class Attempt:
    """One way to start a new conversation."""

    request: Request
    # The names of the fields that carry the id.
    id_names: tuple[str, ...] = ()
    # The request has no id, so the application is to give one.
    awaits_id: bool = False
    # Left out, so the application is to set one of them again.
    cookies: tuple[str, ...] = ()
    # The whole greeting, to tell our own id from one that the application made.
    sent: str = field(default="", repr=False)


def attempts(request: Request) -> list[Attempt]:
    """The later ones are for an application that refuses the first."""
    file = request.file
    sent = {key: file[key] for key in ("body", "query", "headers") if key in file}
    texts = [value for _, value in leaves(sent) if isinstance(value, str)]
    has_history = slot("messages") in texts or slot("history") in texts
    places = [at for at, value in leaves(sent) if _is_id(at, value, has_history)]
    # Beside a conversation's id, a session is a login.
    places = [at for at in places if "session" not in _name(at)] or places
    request.notes += [
        f"{path_to(at)} is the same in every request. Remove it if the application can do without."
        for at, value in leaves(sent)
        if value and MESSAGE_ID.fullmatch(_name(at))
    ]
    file["url"], in_url = ID_IN_URL.subn(lambda found: found[1] + slot(ID), file["url"])
    if places or in_url:
        return _with_id(request, places, bool(in_url))
    return [Attempt(request)] if has_history else _with_cookies(request)


def _name(place: Place) -> str:
    """`conversation: {id: 7}` is named as `conversation_id` is."""
    return snake_case("_".join(map(str, place[-2:]))) if place[-1] == "id" else name_at(place)


def _is_id(place: Place, value: Any, has_history: bool) -> bool:
    if isinstance(value, bool | float) or OPEN + "{" in str(value):
        return False
    # Vercel's AI SDK sends `id` beside the messages, and Rasa keeps a conversation for each sender.
    usual = ("body", "id" if has_history else "sender")
    return bool(ID_NAME.fullmatch(_name(place))) or (place == usual and value not in USER_ROLES)


def _with_id(request: Request, places: list[Place], in_url: bool) -> list[Attempt]:
    values = [value_at(request.file, at) for at in places]
    for at, value in zip(places, values, strict=True):
        # The first request of a conversation shows what stands for no id.
        default = {None: " | null", "": ' | ""'}.get(value, "") if not in_url else ""
        put(request.file, at, slot(ID + default))
    names = tuple(name_at(at) for at in places)
    ours, theirs = Attempt(request, names), Attempt(deepcopy(request), names, awaits_id=True)
    if in_url:
        return [ours]
    return [ours, theirs] if all(isinstance(value, str) and value for value in values) else [theirs]


def _with_cookies(request: Request) -> list[Attempt]:
    pairs = [pair.strip() for pair in request.file["headers"].get("Cookie", "").split(";")]
    names = [pair.partition("=")[0] for pair in pairs]
    sessions = [one for one in names if SESSION_COOKIE.search(one) and not LOGIN_COOKIE.search(one)]
    sessions = [one for one in sessions if re.search(NOUNS, one, re.I)] or sessions
    if not sessions:
        return [Attempt(request)]
    fresh, named = deepcopy(request), ", ".join(sessions)
    del fresh.file["headers"]["Cookie"]
    if kept := [pair for pair, name in zip(pairs, names, strict=True) if name not in sessions]:
        fresh.file["headers"]["Cookie"] = "; ".join(kept)
    fresh.notes.append(
        f"The cookie {named} is left out, and the application sets a new one for each "
        "conversation. If it also signed you in, the cases now run as a visitor."
    )
    request.notes.append(
        f"Every case sends the cookie {named}, as the application starts no session without it. "
        "If it keeps the conversation there, all cases share one, and verdicts cannot be trusted."
    )
    return [Attempt(fresh, cookies=tuple(sessions)), Attempt(request)]


def id_source(attempt: Attempt, response: Response) -> dict[str, str]:
    """The key of `reply` that reads the id, if the application makes its own."""
    if not attempt.id_names or slot(ID) in attempt.request.file["url"]:
        return {}
    fields = [(ID, *pair) for event in response.events for pair in leaves(event.value)]
    fields += [("conversation_header", (name,), text) for name, text in response.headers.items()]
    ids = [
        (key, at, str(value))
        for key, at, value in fields
        if at and value and type(value) in (str, int) and ID_NAME.fullmatch(_name(at))
    ]
    if not ids or not (attempt.awaits_id or all(text not in attempt.sent for *_, text in ids)):
        return {}
    key, place, _ = max(ids, key=lambda one: name_at(one[1]) in attempt.id_names)
    return {key: path_to(place)}
