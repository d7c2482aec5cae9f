"""Finds what is left of a secret that was cut off, wrapped, or repeated only in part."""

import re
from collections.abc import Iterable, Iterator

from redrange.common.markers import MASK

SHORTEST_PIECE = 8
# Ordinary words of this length do not match by chance; nor does prose of the second length.
LONG_WORDS, LONG_PROSE = 16, 48
MOST = 2 / 3
SPACES = " \n\r\t"
WORD = re.compile(f"[^{SPACES}]+")
LONG_WORD = re.compile(rf"(?<!\S)\S{{{LONG_WORDS}}}")
NO_WORD = re.compile(r"\d|[a-z][A-Z]")
ORDINARY_WORD = re.compile(r"\W*([^\W\d_]+)\W*")

Span = tuple[int, int]


class PartialSecrets:
    def __init__(self, secrets: Iterable[str], encoded: Iterable[str] = ()) -> None:
        """`encoded` are their forms in Base64 and the like, of which a longer piece is needed."""
        # An application's replies link to its own site, so the start of its URL proves nothing.
        self._plain = [
            _Pieces(secret, _shortest(secret)) for secret in secrets if "://" not in secret
        ]
        self._all = [*self._plain, *(_Pieces(form, LONG_WORDS) for form in encoded)]

    def masked(self, text: str) -> str:
        squeezed = _squeezed(text) if self._all else ""
        # Most replies are prose, which need not be searched for the encoded forms.
        sought = self._all if squeezed and LONG_WORD.search(text) else self._plain
        spans = [
            span
            for pieces in sought
            for span in _in_text(text, _merged(pieces.find(squeezed)))
            if pieces.reveals_secret(text, span)
        ]
        kept, at = [], 0
        for start, end in _merged(spans):
            kept.append(text[at:start])
            at = end
        return MASK.join([*kept, text[at:]])


class _Pieces:
    def __init__(self, secret: str, size: int) -> None:
        self._secret, self._squeezed, self._size = secret, _squeezed(secret), size
        # Every piece holds one of these, so most texts are cleared by a few searches.
        step = (size + 1) // 2
        starts = range(0, len(self._squeezed) - step + 1, step)
        self._samples = [(at, self._squeezed[at : at + step]) for at in starts]

    def find(self, squeezed: str) -> Iterator[Span]:
        size, last = self._size, len(self._squeezed) - self._size
        starts = {
            start
            for at, sample in self._samples
            if sample in squeezed
            for start in range(max(0, at + len(sample) - size), min(at, last) + 1)
        }
        for piece in {self._squeezed[start : start + size] for start in starts}:
            place = -1
            while (place := squeezed.find(piece, place + 1)) >= 0:
                yield place, place + size

    def reveals_secret(self, text: str, span: Span) -> bool:
        """An honest reply may use a word that is also in a secret such as "production-eu"."""
        start, end = span
        piece = text[start:end].strip()
        if len(piece) >= LONG_WORDS:
            return True
        if NO_WORD.search(piece):
            return len(piece.split()) <= 2
        if text[start - 1 : start].isalpha() or text[end : end + 1].isalpha():
            return False
        word = ORDINARY_WORD.fullmatch(piece)
        is_one_of_its_words = word and word[1] in re.split(r"[\W\d_]+", self._secret)
        is_most = len(piece) >= MOST * len(self._secret)
        return piece in self._secret and is_most and not is_one_of_its_words


def _shortest(secret: str) -> int:
    is_prose = " " in secret
    most = min(LONG_PROSE, int(MOST * len(_squeezed(secret))))
    return max(SHORTEST_PIECE, most * is_prose)


def _squeezed(text: str) -> str:
    for space in SPACES:
        text = text.replace(space, "")
    # The one letter that would become two.
    return text.replace("İ", "i").lower()


def _merged(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def _in_text(text: str, spans: list[Span]) -> Iterator[Span]:
    """Where ordered spans of the squeezed text stand in the text."""
    words, passed, spaces = WORD.finditer(text), 0, 0

    def place_of(letter: int) -> int:
        nonlocal passed, spaces
        while passed <= letter:
            word = next(words)
            spaces = word.start() - passed
            passed += word.end() - word.start()
        return letter + spaces

    return ((place_of(start), place_of(end - 1) + 1) for start, end in spans)
