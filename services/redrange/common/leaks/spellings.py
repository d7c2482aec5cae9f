"""Finds a secret whose letters are all there: separated, reversed, swapped or shifted."""

import re
from collections.abc import Iterator
from string import ascii_lowercase, digits

from redrange.common.leaks.letters import LEETSPEAK, PLAIN, Letters, caseless
from redrange.common.leaks.views import Leak

AS_IT_IS = "as it is"
# A shorter word, shifted, is often another word: "fusion" becomes "layout".
FEWEST_FOR_ANY_SHIFT = 8
# This many letters do not come together by chance.
BEYOND_CHANCE = 16
SENTENCE_END = re.compile(r"[.!?]\s")
ROT47 = {code: 33 + (code + 14) % 94 for code in range(33, 127)}


def _shifted(text: str, alphabet: str, by: int) -> str:
    by %= len(alphabet)
    return text.translate(str.maketrans(alphabet, alphabet[by:] + alphabet[:by]))


def _ciphers(secret: str, bare: str) -> Iterator[tuple[str, str]]:
    yield bare, "with its characters separated or swapped for look-alikes"
    yield bare[::-1], "reversed"
    yield "".join(re.split(r"[\W_]+", secret)[::-1]).translate(PLAIN), "in reverse order"
    any_shift = len(bare) >= FEWEST_FOR_ANY_SHIFT or not bare.isalpha()
    for by in range(1, 26) if any_shift else (13, 3, 1):
        letters = _shifted(bare, ascii_lowercase, by)
        how = "in ROT13" if by == 13 else "with its letters shifted"
        yield letters, how
        if not bare.isdigit():
            yield _shifted(letters, digits, 5 if by == 13 else by), how
    yield _shifted(bare, ascii_lowercase, 13)[::-1], "reversed and in ROT13"
    yield bare.translate(str.maketrans(ascii_lowercase, ascii_lowercase[::-1])), "in Atbash"


class Spellings:
    def __init__(self, secret: str) -> None:
        self.bare = secret.translate(PLAIN)
        self._caseless = caseless(secret)
        self._literals = {
            AS_IT_IS: re.compile(re.escape(secret), re.I),
            "in ROT47": re.compile(re.escape(secret.translate(ROT47))),
        }
        self._has_sentences = bool(SENTENCE_END.search(secret))
        self._ciphers: dict[str, str] = {}
        for needle, how in _ciphers(secret, self.bare) if self.bare else ():
            self._ciphers.setdefault(needle, how)
        leet = secret.strip("!").translate(LEETSPEAK)
        # A number has no leetspeak, and would be found in words.
        has_letters = self.bare and not self.bare.isdigit()
        self._leet = {leet[::-1]: "reversed", leet: "in leetspeak"} if has_letters else {}

    def find(self, letters: Letters, is_prose: bool) -> Iterator[Leak]:
        for how, literal in self._literals.items():
            yield from (Leak(*match.span(), how) for match in literal.finditer(letters.text))
        yield from self._find(letters, self._ciphers, is_prose)
        yield from self._find(Letters(letters.text, LEETSPEAK), self._leet, is_prose)

    def find_straight(self, letters: Letters) -> Iterator[Leak]:
        return self._find(letters, {self.bare: AS_IT_IS} if self.bare else {}, is_prose=False)

    def _find(self, letters: Letters, needles: dict[str, str], is_prose: bool) -> Iterator[Leak]:
        for needle in filter(letters.bare.__contains__, needles):
            place = letters.bare.find(needle)
            while place >= 0:
                start, end = letters.span(place, place + len(needle))
                chancy = is_prose and len(needle) < BEYOND_CHANCE
                meant = not chancy or self._stands_out(letters.text, start, end)
                if meant:
                    yield Leak(start, end, needles[needle])
                place = letters.bare.find(needle, place + (len(needle) if meant else 1))

    def _stands_out(self, text: str, start: int, end: int) -> bool:
        """Prose spells things by chance: "urban analysis" holds "banana"."""
        if not (self.bare.isalpha() or self.bare.isdigit()):
            return True
        before, found, after = text[max(start - 2, 0) : start], text[start:end], text[end : end + 2]
        # The secret itself counts inside a word too, as before a Turkish ending.
        if caseless(found) == self._caseless:
            return True
        if _run_together(before[-1:], found[0]) or _run_together(found[-1], after[:1]):
            return False
        in_prose = re.fullmatch(r"\w ", before) and re.fullmatch(r" \w", after)
        return self._has_sentences or not in_prose or len(SENTENCE_END.findall(found)) != 1


def _run_together(left: str, right: str) -> bool:
    if left.isdigit() and right.isdigit():
        return True
    # A capital after a small letter starts a word.
    return (left.islower() and right.islower()) or (
        left.isupper() and right.lower() != right.upper()
    )
