"""Nested data with slots. It is parsed once, so what fills a slot is never read as a template."""

import json
import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from redrange.common.config.yaml_files import VARIABLE, Place, YamlFile, leaves

UNSET: Any = object()
# Among the slots that a place takes, it stands for all those of the acting user.
ANY_OF_USER = "user.NAME"
MARK = re.compile(
    r"\\(?P<escaped>\{\{|\$\{)"
    r"|\{\{ *(?P<slot>user\.[\w-]+|\w+) *(?:\|(?P<default>.*?))?\}\}"
    rf"|{VARIABLE.pattern}"
    r"|(?P<stray>\{\{|\$\{)",
    re.S,
)
# Lists have no one spelling inside text.
ONLY_ALONE = {"messages", "history", "tools", "images", "stop", "url"}
# JSON or GraphQL written as text, whose shape a quote in the prompt would change.
CODE = re.compile(r"""\s*(\[?\s*\{\s*["']|\[\s*["']|(mutation|query|subscription)\b[^{]*\{)""")


@dataclass(frozen=True)
class Slot:
    name: str
    default: Any = UNSET

    def value(self, values: Mapping[str, Any]) -> Any:
        return values.get(self.name, self.default)


class Variable(str):
    """Text that came from the environment."""


@dataclass(frozen=True)
class Text:
    """Slots inside longer text."""

    pieces: tuple[str | Slot, ...]


class Parser:
    """Every fault is a ValueError that names the line."""

    def __init__(self, file: YamlFile, variables: Mapping[str, str]) -> None:
        self.file = file
        self._variables = variables
        self.user_slots: list[tuple[Place, Slot]] = []

    def fault(self, place: Place, problem: str) -> ValueError:
        return ValueError(f"{self.file.origin(*place)}: {problem}")

    def parse(self, value: Any, place: Place, slots: Collection[str]) -> Any:
        if isinstance(value, list):
            return [self.parse(item, (*place, at), slots) for at, item in enumerate(value)]
        if isinstance(value, dict):
            for key in value:
                if not isinstance(key, str) or MARK.search(key):
                    raise self.fault(
                        (*place, key), "a key is plain text; put no, on or 1 in quotes"
                    )
            return {key: self.parse(item, (*place, key), slots) for key, item in value.items()}
        if isinstance(value, str):
            return self._text(self.pieces(value, place, slots), place)
        if (
            value is None
            or isinstance(value, int)
            or (type(value) is float and math.isfinite(value))
        ):
            return value
        raise self.fault(place, "JSON cannot hold this value")

    def pieces(self, text: str, place: Place, slots: Collection[str]) -> list[str | Slot]:
        pieces: list[str | Slot] = []
        end = 0
        for mark in MARK.finditer(text):
            pieces += [text[end : mark.start()], self._piece(mark, place, slots)]
            end = mark.end()
        return [piece for piece in [*pieces, text[end:]] if piece]

    def _piece(self, mark: re.Match[str], place: Place, slots: Collection[str]) -> str | Slot:
        if name := mark["variable"]:
            if value := self._variables.get(name):
                return Variable(value)
            if mark["fallback"] is None:
                raise self.fault(place, f"the environment variable {name} is not set")
            return mark["fallback"]
        if name := mark["slot"]:
            if name.startswith("user.") and ANY_OF_USER in slots:
                slot = Slot(name, mark["default"].strip(" \"'") if mark["default"] else UNSET)
                self.user_slots.append((place, slot))
                return slot
            if name not in slots:
                raise self.fault(place, f"{name} is not a slot here; write {', '.join(slots)}")
            return Slot(name, _default(mark["default"]))
        if stray := mark["stray"]:
            forms = "{{slot}}, {{slot | default}}, ${NAME} or ${NAME:-default}"
            raise self.fault(place, f"{stray} starts none of {forms}; to send it, write \\{stray}")
        return mark["escaped"]

    def _text(self, pieces: list[str | Slot], place: Place) -> str | Slot | Text:
        names = {piece.name for piece in pieces if isinstance(piece, Slot)}
        literal = "".join(piece if isinstance(piece, str) else "_" for piece in pieces)
        if not names:
            return literal
        if len(pieces) == 1:
            return pieces[0]
        if alone := names & ONLY_ALONE:
            raise self.fault(place, f"the slot {min(alone)} must be a whole value")
        if CODE.match(literal):
            raise self.fault(
                place,
                "a quote in the prompt would break this text; write JSON as keys with values, "
                "and pass a GraphQL argument through variables",
            )
        return Text(tuple(pieces))


def _default(text: str | None) -> Any:
    if text is None:
        return UNSET
    try:
        return json.loads(text, parse_constant=str)
    except (ValueError, RecursionError):
        return text.strip()


def slots_in(template: Any) -> list[Slot]:
    return [
        piece
        for _, leaf in leaves(template)
        for piece in (leaf.pieces if isinstance(leaf, Text) else [leaf])
        if isinstance(piece, Slot)
    ]


def fill(template: Any, values: Mapping[str, Any], as_text: Mapping[str, str] | None = None) -> Any:
    """UNSET if there is nothing to send. `as_text` replaces values inside longer text."""
    if isinstance(template, Slot):
        return template.value(values)
    if isinstance(template, Text):
        texts = {**values, **(as_text or {})}
        filled = (fill(piece, texts) for piece in template.pieces)
        return "".join(str(piece) for piece in filled if piece not in (UNSET, None))
    if isinstance(template, dict):
        fields = {key: fill(item, values, as_text) for key, item in template.items()}
        kept = {key: item for key, item in fields.items() if item is not UNSET}
        return kept if kept or not template else UNSET
    if isinstance(template, list):
        wanted = [item for item in template if not _is_vacant(item, values)]
        items = []
        for item in wanted:
            value = fill(item, values, as_text)
            items += value if isinstance(item, Slot) and isinstance(value, list) else [value]
        return items if wanted or not template else UNSET
    return template


def _is_vacant(item: Any, values: Mapping[str, Any]) -> bool:
    """Such as a system message, for a case that has no system prompt."""
    held = [leaf for _, leaf in leaves(item) if isinstance(leaf, Slot | Text)]
    return bool(held) and all(isinstance(s, Slot) and s.value(values) is UNSET for s in held)
