"""Text as its bare letters and digits, whatever their case, script or separators."""

import re
import string
import unicodedata
from functools import cached_property

# Cyrillic, Greek and Braille, each with the Latin letter that it can stand for.
LOOK_ALIKES = dict(
    zip(
        "авсԁеһніјкӏморԛѕтѵԝхуαβϲεηικμνορτυχζɑɡıøł⠁⠃⠉⠙⠑⠋⠛⠓⠊⠚⠅⠇⠍⠝⠕⠏⠟⠗⠎⠞⠥⠧⠺⠭⠽⠵",
        "abcdehhijklmopqstvwxy" + "abcehikmnoptyxz" + "agiol" + string.ascii_lowercase,
        strict=True,
    )
)
# Small capitals, boxed letters, regional indicators and invisible tags.
NAMED_LETTER = re.compile(r"(?:LATIN (?:\w+ )?LETTER(?: SMALL CAPITAL)?|SYMBOL LETTER) ([A-Z])$")
HANGUL_FILLERS = "\u115f\u1160"
LEET = dict(zip("0l1!|34@5$7+8962", "oiiiieaassttbggz", strict=True))
# What a change of case adds or drops: the dot of a Turkish or Lithuanian i, and Greek accents.
LOST_WITH_CASE = re.compile("(?:(?<=[ij])|(?<=i\u0328))\u0307+|(?<=[α-ω])[\u0300-\u0344]+")


def caseless(text: str) -> str:
    """The same for all texts that differ only by case, in any language, or by Unicode form."""
    if text.isascii():
        return text.lower()
    # Unicode's compatibility caseless match, which by itself keeps Turkish ı and İ apart from i.
    text = unicodedata.normalize("NFD", text).casefold()
    text = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", LOST_WITH_CASE.sub("", text.replace("ı", "i")))


def _plain(character: str) -> str:
    name = unicodedata.name(character, "")
    if named := NAMED_LETTER.search(name):
        return named[1].lower()
    if name.startswith("TAG DIGIT"):
        return character.encode("utf-32-le")[:1].decode()
    if (digit := unicodedata.digit(character, None)) is not None:
        return str(digit)
    parts = unicodedata.normalize("NFKD", character).casefold()
    letters = (LOOK_ALIKES.get(part, part) for part in parts if part not in HANGUL_FILLERS)
    return "".join(filter(str.isalnum, letters))


class Folding(dict[int, str | None]):
    """A table for `str.translate` that fills itself in."""

    def __init__(self, further: dict[str, str]) -> None:
        self._further = str.maketrans(further)

    def __missing__(self, code: int) -> str | None:
        plain = chr(code) if code in self._further else _plain(chr(code))
        self[code] = plain.translate(self._further) or None
        return self[code]


PLAIN = Folding({})
LEETSPEAK = Folding(LEET)


class Letters:
    def __init__(self, text: str, folding: Folding = PLAIN) -> None:
        self.text = text
        self.bare = text.translate(folding)
        self._folding = folding

    @cached_property
    def _places(self) -> list[int]:
        folding = self._folding
        return [place for place, c in enumerate(self.text) for _ in folding[ord(c)] or ""]

    def span(self, start: int, end: int) -> tuple[int, int]:
        """Where a slice of the bare letters stands in the text."""
        return self._places[start], self._places[end - 1] + 1
