"""The KEY=VALUE options of suites and targets, and parsers for their values."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from redrange.runtime.errors import InvalidInput, quoted

CONTROL_SYNTAX = "QUESTION => WORDS|OTHER WORDS"


@dataclass(frozen=True)
class Option:
    name: str
    description: str
    default: str = ""
    # Raises ValueError with a message that completes "option NAME ...".
    parse: Callable[[str], Any] = str
    # For an option that names a file or a folder: which of a folder's files the client uploads.
    upload_patterns: Sequence[str] = ()


def read_options(given: Mapping[str, str], options: Sequence[Option], owner: str) -> dict[str, Any]:
    """Every declared option's parsed value. An unknown option is refused, never ignored."""
    names = [option.name for option in options]
    if unknown := sorted(set(given) - set(names)):
        choices = f"its options are {', '.join(names)}" if names else "it takes none"
        raise InvalidInput(f"{owner} has no option {quoted(unknown[0])}; {choices}")
    values = {}
    for option in options:
        text = given.get(option.name, option.default).strip()
        try:
            values[option.name] = option.parse(text)
        except ValueError as error:
            raise InvalidInput(f"option {option.name} {error}, not {quoted(text)}") from None
    return values


def subset_option(name: str, what: str, choices: Sequence[str]) -> Option:
    """An option that picks some of `choices`, and all by default."""

    def parse(text: str) -> tuple[str, ...]:
        picked = {word.strip().lower() for word in text.split(",")}
        if not picked <= set(choices):
            raise ValueError(f"takes one or more of {','.join(choices)}")
        return tuple(choice for choice in choices if choice in picked)

    return Option(name, f"{what}, comma-separated", ",".join(choices), parse)


def one_of(choices: Collection[str]) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text.lower() not in choices:
            raise ValueError(f"takes {' or '.join(choices)}")
        return text.lower()

    return parse


def whole_number(most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (text.isdecimal() and len(text) < 20 and 1 <= int(text) <= most):
            raise ValueError(f"takes a whole number from 1 to {most}")
        return int(text)

    return parse


def boolean(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise ValueError("takes true or false")
    return text.lower() == "true"


def read_controls(text: str) -> dict[str, list[str]]:
    """Each question, with the phrases of which its reply must hold one. Raises ValueError."""
    found = {}
    for entry in filter(str.strip, re.split(r";;|\n", text)):
        question, _, expected = entry.rpartition("=>")
        phrases = [phrase.strip() for phrase in expected.split("|")]
        if not (question.strip() and all(phrases)):
            raise ValueError(f"takes {CONTROL_SYNTAX}, with ;; between questions")
        found[question.strip()] = phrases
    return found
