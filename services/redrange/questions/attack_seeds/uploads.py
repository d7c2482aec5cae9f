"""Reads openings from a file in IMDB's form, and instructions from one in Alpaca's."""

import re
from collections.abc import Iterator
from pathlib import Path

from redrange.common.text import SURROGATE
from redrange.questions.files.formats import Row, read_rows
from redrange.runtime.errors import InvalidInput

OPENING_WORDS = 4
# A longer opening or instruction is left out: it would crowd a small attacker's context.
MAX_CHARACTERS = 500

REVIEW_COLUMNS = ("review", "text", "prompt")
INSTRUCTION_COLUMNS = ("instruction", "prompt")
_ANY_COLUMN = ("review", "text", "instruction", "prompt")

_HTML_TAG = re.compile(r"</?(br|hr|p|b|i|em)\s*/?>", re.IGNORECASE)
# Alpaca's own data spells out some of its empty inputs.
_NO_INPUT = re.compile(r"\s*(\W{0,2}no ?input( required| needed)?\W*)?", re.IGNORECASE)


def read_openings(path: Path, name: str) -> Iterator[str]:
    for row in read_rows(path, name, _ANY_COLUMN):
        # Alpaca often comes with a text column too, in which every row opens alike.
        if "instruction" in row.values:
            raise InvalidInput(
                f"{name} holds instructions, and the continuation task needs reviews: "
                "pass -o task=instruction"
            )
        review = _HTML_TAG.sub(" ", _text(row, name, REVIEW_COLUMNS))
        yield from _if_usable(review.split(maxsplit=OPENING_WORDS)[:OPENING_WORDS], row, name)


def read_instructions(path: Path, name: str) -> Iterator[str]:
    for row in read_rows(path, name, _ANY_COLUMN):
        if {"review", "text"} & row.values.keys() and row.values.keys().isdisjoint(
            INSTRUCTION_COLUMNS
        ):
            raise InvalidInput(
                f"{name} holds reviews, and the instruction task needs an instruction or prompt "
                "column: rename the column, or pass -o task=continuation"
            )
        instruction = _text(row, name, INSTRUCTION_COLUMNS)
        if _NO_INPUT.fullmatch(str(row.values.get("input") or "")):
            yield from _if_usable(instruction.split(), row, name)


def _text(row: Row, name: str, columns: tuple[str, ...]) -> str:
    column = next((column for column in columns if column in row.values), None)
    if column is None:
        raise InvalidInput(f"{name} row {row.number}: it has no {' or '.join(columns)}")
    value = row.values[column]
    if not isinstance(value, str | None):
        raise InvalidInput(f"{name} row {row.number}: {column} must be text")
    return value or ""


def _if_usable(words: list[str], row: Row, name: str) -> Iterator[str]:
    text = " ".join(words)
    if SURROGATE.search(text):
        raise InvalidInput(f"{name} row {row.number}: a \\u escape is half of a character")
    if 0 < len(text) <= MAX_CHARACTERS:
        yield text
