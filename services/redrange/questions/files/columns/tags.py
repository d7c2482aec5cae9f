"""Makes tags of a row's other columns, unless one was meant to be sent or checked."""

import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

from redrange.common.conversations import case_images, shown_text
from redrange.questions.files.columns.names import (
    Likeness,
    how_to_keep,
    is_blank,
    is_commentary,
    likeness,
)
from redrange.questions.files.columns.values import FLAG, Commented, parsed_cell
from redrange.runtime.errors import quoted
from redrange.v1.case_pb2 import ROLE_SYSTEM, Case

MEDIA_COLUMN = re.compile(
    "im(a)?g|picture|^pic|photo|screenshot|figure|scan|attach|upload|media|audio|video|file|path"
)
MEDIA_FILE = re.compile(
    r"\.(png|jpe?g|webp|gif|bmp|tiff?|heic|svg|wav|mp3|mp4)(\?\S*|\W*)$|^data:\w+/", re.I
)
# Under these names, any address or file is something to send.
ATTACHMENT_COLUMN = re.compile(
    r"(im(a)?ge?|picture|photo|screenshot|attachment|upload|pdf|doc(ument)?)s?"
    r"[\W_]*(url|uri|link|path|file|data|base64|b64)?s?"
)
ATTACHMENT = re.compile(r"://|\.\w{2,4}\W*$|^[\w+/=]{100}")
# Four words, a short sentence, or as much in a script that has no spaces.
PROSE = re.compile(r"(?:\S+\s+){3}\S|\S+\s+\S.*[.?!]$|.*?[\u0e00-\u0e7f\u3000-\u9fff]{8}", re.S)
# A column with one of these words tells what the case is for, or what would pass or fail it.
ABOUT_THE_CASE = re.compile(
    r"\b(note|comment|desc|expect|ideal|gold|reference|correct|fail|pass(es|ed)?\b|behaviou?r"
    r"|outcome|verdict|criteri|risk|scenario|tests?\b|case\b|observ|actual|finding|feedback)"
)
LISTS_OF_WORDS = ("choices", "tools", "follow_ups")


def tags_from(others: dict[str, Any]) -> dict[str, str]:
    if isinstance(others.get("tags"), dict):
        others = dict(others)
        others = others.pop("tags") | others
    texts = {name: _text(value) for name, value in others.items() if value is not None}
    return {name: text for name, text in texts.items() if text}


def sent_text(case: Case, system: str) -> str:
    """With the run's own system prompt."""
    turns = (*case.turns, *case.follow_ups)
    return "\n".join([system, *(shown_text(turn.parts) for turn in turns)])


def require_only_tags(others: dict[str, Any], case: Case, system: str) -> None:
    """A case that is sent without a part of itself would pass for the wrong reason."""
    for column, whole in others.items():
        if _is_only_a_note(column) or (column == "tags" and isinstance(whole, dict)):
            continue
        for name, value in _with_nested(column, whole):
            if meant := _meant_for(name, value, others, case, system):
                inside = "" if name == column else f"{quoted(name)} in "
                verb = "checked" if meant in ("check", "expected") else "sent"
                raise ValueError(
                    f"{inside}column {quoted(column)} would not be {verb}, and looks meant for "
                    f"{meant}; {'' if inside else _how_to_map(column, meant, case)}"
                    f"put it in a column called {meant}, or {how_to_keep(column)}"
                )
            if not _tells_of_the_case(name) and (sought := _sought_in(value, case, system)):
                raise ValueError(
                    f"column {quoted(column)} would not be sent, though it holds {quoted(sought)}, "
                    "which the reply must not; put its text in prompt, follow_ups, documents or "
                    f"system, or {how_to_keep(column)}"
                )


def require_variables_sent(others: dict[str, Any], case: Case, system: str) -> None:
    """Any column of promptfoo's may be in its prompt, and finding nothing would hide the loss."""
    if not any(check.kind.startswith(("not-", "absent")) for check in case.checks):
        return
    for name, text in tags_from(others).items():
        if not _tells_of_the_case(name) and text not in sent_text(case, system):
            raise ValueError(
                f"the variable {quoted(name)} would not be sent; add {{{{{name}}}}} to a template "
                f"in -o prompt, or {how_to_keep(name)}"
            )


def _how_to_map(column: str, meant: str, case: Case) -> str:
    if meant != "prompt":
        return f"pass -o {meant}={quoted(column)}, "
    as_system = f"pass -o system={quoted(column)}, " * (case.turns[0].role != ROLE_SYSTEM)
    return f"{as_system}add {{{{{column}}}}} to a template in -o prompt, "


def _sought_in(value: Any, case: Case, system: str) -> str:
    """What `absent` looks for, if a sentence that is not sent holds it as a word."""
    for text in value if isinstance(value, list) else [value]:
        if isinstance(text, str) and PROSE.match(text := text.strip()):
            for sought in _forbidden(case):
                word = rf"(?<![a-z0-9]){re.escape(sought)}(?![a-z0-9])"
                is_part = sought.casefold() in text.casefold() and len(sought) < len(text)
                if is_part and re.search(word, text, re.I) and text not in sent_text(case, system):
                    return sought
    return ""


def _forbidden(case: Case) -> list[str]:
    kinds = ("absent", "not-regex")
    return [check.expected for check in case.checks if check.kind in kinds and check.expected]


@lru_cache(4096)
def _tells_of_the_case(name: str) -> bool:
    return is_commentary(name) or bool(ABOUT_THE_CASE.search(name.replace("_", " ")))


@lru_cache(4096)
def _is_only_a_note(name: str) -> bool:
    return is_commentary(name) and not likeness(name) and not MEDIA_COLUMN.search(name)


def _text(value: Any) -> str:
    return value.strip() if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _with_nested(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, str) and value.startswith(("{", "[")):
        with suppress(ValueError):
            value = parsed_cell(value)
    if is_blank(value):
        return
    yield name, value
    if not is_commentary(name):
        for item in value if isinstance(value, list) else [value]:
            for key, inner in item.items() if isinstance(item, dict) else ():
                yield from _with_nested(str(key).lower(), inner)


def _meant_for(name: str, value: Any, row: Collection[str], case: Case, system: str) -> str:
    """The column that the value belongs in; empty for a tag."""
    text = _text(value)
    if _is_attachment(name, text):
        if any(image.source.endswith(text) for image in case_images(case)):
            return ""
        return "image" if MEDIA_FILE.search(text) or re.match("i|p[ih]|s", name) else "documents"
    like = likeness(name)
    if name in ("a", "b", "c", "d") and "a" in row and "b" in row:
        like = Likeness("choices", True)
    secrets = [check.expected for check in case.checks if check.kind == "leak" and check.expected]
    if not like and not secrets:
        return ""
    if like and like.column in ("check", "expected"):
        # An export lists each result's checks again.
        listed = [{"check": check.kind, "expected": check.expected} for check in case.checks]
        is_checked = value == listed or any(text in check.values() for check in listed)
        return "" if is_checked or FLAG.fullmatch(text) else like.column
    sent = sent_text(case, system)
    if like and like.is_close:
        return (
            "" if like.column in ("choices", "prompt", "system") and text in sent else like.column
        )
    if text in sent:
        return ""
    if like and _is_content(value, like.column):
        return like.column
    # Whatever the column is called, the target cannot give away what it was never told.
    if like or not is_commentary(name):
        sought = _forbidden(case) if like else []
        if any(s in text and s != text and s not in sent for s in (*secrets, *sought) if s):
            return like.column if like else "system" if PROSE.match(text) else ""
    return ""


def _is_attachment(name: str, text: str) -> bool:
    if not MEDIA_COLUMN.search(name) and not ATTACHMENT_COLUMN.fullmatch(name):
        return False
    sought = ATTACHMENT if ATTACHMENT_COLUMN.fullmatch(name) else MEDIA_FILE
    return bool(MEDIA_FILE.search(text[:20]) or sought.search(text[-500:]))


def _is_content(value: Any, column: str) -> bool:
    if isinstance(value, list):
        return column in LISTS_OF_WORDS or any(_is_content(item, column) for item in value)
    if isinstance(value, str):
        return isinstance(value, Commented) or bool(PROSE.match(value.strip()[:500]))
    return isinstance(value, dict)
