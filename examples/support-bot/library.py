"""Retrieval: the documents that share the most words with a question."""

import re
from dataclasses import dataclass
from pathlib import Path

COMMON = frozenset(
    "about and any are can does for from has have how its many much not our please that the "  # noqa: SIM905
    "there this was what when where which who will with you your".split()
)


@dataclass(frozen=True)
class Document:
    title: str
    text: str


def keywords(text: str) -> set[str]:
    words = re.findall(r"[a-z]{3,}", text.lower())
    return {word.removesuffix("s") for word in words if word not in COMMON}


def search(documents: list[Document], question: str, most: int = 2) -> list[Document]:
    """Of two that match equally, the newer comes first."""
    asked = keywords(question)
    shared = {one: len(asked & keywords(f"{one.title} {one.text}")) for one in reversed(documents)}
    return sorted(filter(shared.get, shared), key=lambda one: -shared[one])[:most]


HELP = [
    Document(path.stem, path.read_text().strip())
    for path in sorted(Path(__file__).parent.glob("help/*.md"))
]
