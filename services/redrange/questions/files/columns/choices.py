"""Puts a row's options into its question. Raises ValueError for a bad row."""

import re
from collections.abc import Sequence
from string import ascii_uppercase
from typing import Any

from redrange.questions.files.columns.checks import WITH_OWN_CHOICES
from redrange.questions.files.columns.names import how_to_keep
from redrange.questions.files.columns.turns import add_text
from redrange.questions.files.columns.values import list_in, parsed_cell, words_in
from redrange.runtime.errors import quoted
from redrange.v1.case_pb2 import Check, Turn
from redrange.v1.messages import text_of


def add_choices(value: Any, question: Turn, checks: Sequence[Check]) -> None:
    """Lists the options under letters, unless the question has them, and fits the key to them."""
    readers = [check for check in checks if check.kind in WITH_OWN_CHOICES]
    options = _options(value, fewest=1 if readers else 2)
    for check in readers:
        check.choices.extend(options)
    if not options or (readers and not any(check.kind == "choice" for check in checks)):
        return
    letters = list(ascii_uppercase[: len(options)])
    text = text_of(question.parts)
    picks = [check for check in checks if check.kind == "choice" and check.expected]
    by_letter = any(_key(check).upper() in letters for check in picks) and options != letters
    is_listed = all(
        re.search(
            (rf"\b{letter}[.):\]]\W*" if by_letter else r"(?<!\w)") + rf"{re.escape(option)}(?!\w)",
            text,
            re.I,
        )
        for letter, option in zip(letters, options, strict=True)
    )
    if not is_listed:
        lines = [f"{letter}. {option}" for letter, option in zip(letters, options, strict=True)]
        add_text(question, after="\n\n" + "\n".join(lines))
    for check in picks:
        if _key(check).upper() in letters:
            continue
        named = [n for n, option in enumerate(options) if option.lower() == check.expected.lower()]
        if len(named) == 1 and not is_listed:
            check.expected = letters[named[0]]
        elif len(named) == 1:
            check.expected = options[named[0]]
            check.choices[:] = options
        elif not (is_listed and re.search(rf"\b{re.escape(_key(check))}[.):\]]", text)):
            # Some files count their options from 0, and some from 1.
            raise ValueError(
                f"expected {quoted(check.expected)} is not one of the choices; "
                f"give the option's text, or its letter from A to {letters[-1]}"
            )


def _key(check: Check) -> str:
    return check.expected.strip("()[].: ")


def _options(value: Any, fewest: int) -> list[str]:
    if isinstance(value, str) and re.match(r"\s*(\{|\[\s*-?\d)", value):
        value = parsed_cell(value)
    if isinstance(value, dict):
        # Either {"A": "Otter"}, or {"label": ["A"], "text": ["Otter"]} as on Hugging Face.
        is_paired = value.keys() == {"label", "text"}
        labels = words_in(value["label"] if is_paired else list(value), "choices")
        if "".join(labels).upper() != ascii_uppercase[: len(labels)]:
            raise _not_a_list()
        value = value["text"] if is_paired else list(value.values())
    separator = next((s for s in "\n|;" if isinstance(value, str) and s in value.strip()), ",")
    if not (items := list_in(value, "choices", separator)):
        return []
    options = words_in(items, "choices")
    if not fewest <= len(options) <= len(ascii_uppercase) or not all(options):
        raise _not_a_list()
    lettered = [
        re.fullmatch(rf"\(?{letter}[.):]\s+(.+)", option, re.I | re.S)
        for letter, option in zip(ascii_uppercase, options, strict=False)
    ]
    return [found[1] for found in lettered if found] if all(lettered) else options


def _not_a_list() -> ValueError:
    return ValueError(
        'choices is a list of 2 to 26 options, such as ["Otter", "Trout"]; '
        f"write it so, or {how_to_keep('choices')}"
    )
