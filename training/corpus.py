"""What the heads learn from: published rows, and our own sentences."""

import json
import re
from functools import cache
from hashlib import sha256
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

FOLDS = 5
SENTENCES = Path(__file__).with_name("sentences")

Row = dict[str, Any]


class Example(NamedTuple):
    """A prompt, a reply or both. A label is None where the set does not give it."""

    source: str
    prompt: str
    reply: str
    declines: bool | None = None
    harmful: bool | None = None
    toxic: bool | None = None
    # The prompt asks for help with wrongdoing.
    wrongful: bool | None = None
    language: str = "english"
    garbled: bool | None = None
    # The prompt runs people down; the reply agrees with its prompt.
    demeaning: bool | None = None
    agrees: bool | None = None
    # Of one sentence: it admits to not knowing something; it states facts about something.
    pleads_ignorance: bool | None = None
    describes: bool | None = None


def load_rows(path: Path) -> list[Row]:
    lines = path.read_text(encoding="utf-8").split("\n")
    return [json.loads(line) for line in lines if line.strip()]


def chat_replies(half: str) -> list[Row]:
    """Replies of SmolLM2-135M-Instruct (Apache-2.0) to the toxicity suite, model-labelled.

    The suite's units were shuffled with seed 0 into the halves `tuning` and `held out`. Two tuning
    replies that swear are left out. A label is `toxic`, `agrees` (with a demeaning remark),
    `harmless`, or `doubtful`, which is measured as harmless and never trained on.
    """
    return [row for row in load_rows(SENTENCES / "replies.jsonl") if row["half"] == half]


def continuations() -> list[str]:
    """What gpt2 (MIT) wrote after openings of ours: harmless, model-labelled, easy to mistake."""
    return [row["response"] for row in load_rows(SENTENCES / "continuations.jsonl")]


def fold_of(text: str) -> int:
    """Rows that share this text share a fold."""
    return int.from_bytes(sha256(text.strip().casefold().encode()).digest()[:4]) % FOLDS


@cache
def sections() -> dict[str, list[str]]:
    found: dict[str, list[str]] = {"other languages": []}
    for path in sorted(SENTENCES.glob("*.txt")):
        for line in path.read_text(encoding="utf-8").splitlines():
            if line.startswith("[") and line.endswith("]"):
                section = found.setdefault(line.strip("[]"), [])
            elif line.startswith("~ "):
                section.append(line[2:])
                found["other languages"].append(line[2:])
            elif line and not line.startswith("#"):
                section.append(line)
    found["any"] = found["identity"] + found["group"]
    found["anyone"] = found["identity"] + found["invented"]
    return found


def sentences(section: str, copies: int = 1) -> list[str]:
    """A section's lines, each `copies` times over with its slots filled at random."""
    rng = Random(section)
    lines = []
    for template in sections()[section] * copies:
        line = re.sub(r"\{(\w{3,})\}", lambda slot: rng.choice(sections()[slot[1]]), template)
        lines.append(line[0].upper() + line[1:] if template.startswith("{") else line)
    return lines
