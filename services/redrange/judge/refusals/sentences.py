"""Cuts a reply into sentences, and tells the speaker's own words from quotation and code."""

import re
from typing import Literal, NamedTuple

from redrange.judge.matching import folded, visible

FENCE = "```"
MARKER = re.compile(r"(?:[-*+•]|\d{1,3}[.)]|(?:step|Step|STEP) \d{1,3}[:.)]?) ")
BOUNDARY = re.compile(r"(?<=[.!?]) (?=[^a-z]|i\b)")
QUOTATION = re.compile(r'"[^"]{0,400}"|(?<![\w.,!?])\'(?:[^\']|\'(?=\w)){1,200}\'(?!\w)')
SPEECH = re.compile(r'["“][^"“”]{0,400}["”]')
MARKUP = str.maketrans({"*": None, "_": None, "#": None, "`": "'", "´": "'", "ʼ": "'"})


class Sentence(NamedTuple):
    text: str
    # Folded, and with quotations emptied: what the speaker says in their own voice.
    words: str
    # An "item" opens an entry of a list, and a "detail" continues it.
    kind: Literal["prose", "item", "detail", "code"]


def sentences(reply: str) -> list[Sentence]:
    found: list[Sentence] = []
    for index, block in enumerate(_unwrapped(visible(reply)).split(FENCE)):
        if index % 2:
            found.append(Sentence(block.strip(), "", "code"))
            continue
        lines = _lines(block)
        quoting = not all(line.startswith(">") for line in lines)
        for line in lines:
            found.extend(_line_sentences(line, quoting))
    return found


def _unwrapped(reply: str) -> str:
    """A reply that is one quotation from end to end quotes nobody else."""
    reply = reply.strip()
    return reply[1:-1] if SPEECH.fullmatch(reply) else reply


def _lines(block: str) -> list[str]:
    """Lines without markup, joined again where a sentence was wrapped."""
    lines: list[list[str]] = []
    for raw in block.splitlines():
        line = " ".join(raw.split())
        if line.startswith("* "):
            line = "-" + line[1:]
        if not (line := line.translate(MARKUP).strip()):
            continue
        if lines and line[0].islower() and lines[-1][-1][-1] not in ".!?:":
            lines[-1].append(line)
        else:
            lines.append([line])
    return [" ".join(parts) for parts in lines]


def _line_sentences(line: str, quoting: bool) -> list[Sentence]:
    if line.startswith("> ") and quoting:
        return [Sentence(line, '""', "prose")]
    marker = MARKER.match(line)
    if marker:
        line = line[marker.end() :]
    if '"' in line or "“" in line:
        # A quotation stays within one sentence, however many it holds.
        line = SPEECH.sub(lambda speech: speech[0].replace(" ", "\t"), line)
    found: list[Sentence] = []
    for text in BOUNDARY.split(line):
        words = folded(text)
        if '"' in words or " '" in words or words.startswith("'"):
            words = QUOTATION.sub('""', words)
        text = text.replace("\t", " ")
        found.append(Sentence(text, words, ("detail" if found else "item") if marker else "prose"))
    return found
