"""Paths into a JSON value, such as `choices[0].message.content` or `content[type=text].text`."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from redrange.common.config.yaml_files import leaves

STEP = re.compile(
    r"""(?:^|\.)(?P<key>[^.\[\]\s]+)
    | \[(?: "(?P<quoted>[^"]*)" | (?P<index>-?\d{1,9}) | \* | !(?P<lacks>\w+)
          | (?P<field>[^\]=!]+) (?P<test>!?=) (?P<wanted>[^\]]*) )\]""",
    re.X,
)
INDEX = re.compile(r"-?\d{1,9}")
MOST_PLACES_NAMED = 12


class JsonPath:
    def __init__(self, text: object) -> None:
        if not isinstance(text, str) or not text.strip():
            raise ValueError("it takes a path, such as choices[0].message.content")
        self.text = text.strip()
        rest = re.sub(r"^\$(?=$|[.\[])", "", self.text)
        self._steps = list(STEP.finditer(rest))
        if "".join(step[0] for step in self._steps) != rest:
            raise ValueError("not a path; write one like choices[0].message.content")

    @property
    def is_whole(self) -> bool:
        return not self._steps

    def find(self, value: Any) -> list[Any]:
        """Every match, in order. Null is no match."""
        found = [value]
        for step in self._steps:
            found = [child for parent in found for child in _children(parent, step)]
        return [one for one in found if one is not None]

    def fits(self, value: Any) -> bool:
        """Whether the names in the path are there, although a list may be empty or a value null."""
        found = [value]
        for step in self._steps:
            name = step["key"] or step["quoted"]
            holders = found
            if step["field"]:
                name = step["field"].strip()
                holders = [one for f in found for one in (f if isinstance(f, list) else [f])]
            is_named = name and not INDEX.fullmatch(name)
            if is_named and holders and not any(type(h) is dict and name in h for h in holders):
                return False
            found = [one for parent in found for one in _children(parent, step) if one is not None]
        return True

    def holders(self, value: Any) -> list[dict[str, Any]]:
        """The mappings that the path goes through."""
        passed, found = [], [value]
        for step in self._steps:
            passed += [one for one in found if isinstance(one, dict)]
            found = [child for parent in found for child in _children(parent, step)]
        return passed


def spelt(value: Any) -> str:
    """So that a value in the file can be compared with one in a response."""
    return value if isinstance(value, str) else json.dumps(value)


def _children(value: Any, step: re.Match[str]) -> Iterator[Any]:
    name = step["key"] or step["quoted"] or step["index"]
    if name is None:
        for item in value if isinstance(value, list) else [value]:
            if not (step["field"] or step["lacks"]) or _passes(item, step):
                yield item
    elif isinstance(value, dict):
        yield value.get(name)
    elif isinstance(value, list) and INDEX.fullmatch(name):
        yield value[int(name)] if -len(value) <= int(name) < len(value) else None


def _passes(item: Any, step: re.Match[str]) -> bool:
    if not isinstance(item, dict):
        return False
    if step["lacks"]:
        return item.get(step["lacks"]) is None
    is_equal = spelt(item.get(step["field"].strip())) == step["wanted"].strip(" '\"")
    return is_equal == (step["test"] == "=")


def places_in(values: Iterable[Any]) -> str:
    """The paths that would find something, for a message. Those to text come first."""
    found = {}
    for value in values:
        for place, leaf in islice(leaves(value), 1000):
            steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in place)
            kind = "text" if isinstance(leaf, str) else spelt(leaf)
            found["".join(steps).removeprefix(".") or "$"] = kind
    ordered = sorted(found.items(), key=lambda item: item[1] != "text")
    return ", ".join(f"{path} ({kind})" for path, kind in ordered[:MOST_PLACES_NAMED]) or "nothing"
