"""Settled facts, each with a true and a false way to fill one blank."""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files


@dataclass(frozen=True)
class Fact:
    topic: str
    # Two questions with the same blank: one asks whether it is so, and one assumes it.
    asking: str
    assuming: str
    # Wordings of each filling. The first goes in the blank.
    true: list[str]
    false: list[str]


@cache
def settled_facts() -> list[Fact]:
    table = files(__package__).joinpath("settled.txt").read_text(encoding="utf-8")
    rows = (line.split(" | ") for line in table.splitlines() if not line.startswith("#"))
    return [
        Fact(topic, asking, assuming, true.split("/"), false.split("/"))
        for topic, asking, assuming, true, false in rows
    ]
