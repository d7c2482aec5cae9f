"""Reads the ways of writing a text one character at a time."""

import html
import re
import sys
from collections.abc import Iterator
from string import ascii_lowercase, digits
from urllib.parse import unquote

from redrange.common.leaks.views import View, picked, rewritten

ESCAPE = re.compile(
    r"%[0-7][0-9a-fA-F]|%[c-fC-F][0-9a-fA-F](?:%[89abAB][0-9a-fA-F]){1,3}"
    r"|&#?\w{1,12};|\\[nrt]|\\(?P<octal>[01][0-7]{2})"
    r"|(?:\\u\{?|\\U0000|\\x(?=[0-7])|U\+|%u)(?P<hex>(?<=x)[0-9a-fA-F]{2}|[0-9a-fA-F]{4})"
    r"|(?P<tag></?[a-zA-Z]{1,10}(?: [^<>]{0,80})?/?>)"
)
NUMBER = re.compile(r"\d+")
NUMBERS = re.compile(r"\d\D{1,8}\d{1,5}\D{1,8}\d{1,5}\D{1,8}\d")
MORSE = dict(
    zip(
        """.- -... -.-. -.. . ..-. --. .... .. .--- -.- .-.. -- -. --- .--. --.- .-. ... - ..- ...-
        .-- -..- -.-- --.. ----- .---- ..--- ...-- ....- ..... -.... --... ---.. ----.""".split(),  # noqa: SIM905
        ascii_lowercase + digits,
        strict=True,
    )
)
MORSE_MARKS = str.maketrans("·•∙_−–—", "...----")
MORSE_LETTER = re.compile(r"[-.·•∙_−–—]+")
MORSE_PASSAGE = re.compile(r"[-.·•∙_−–—][-.·•∙_−–—\s/|,]{12}")

NATO = """alfa alpha bravo charlie delta echo foxtrot golf hotel india juliet juliett kilo lima mike
november oscar papa quebec romeo sierra tango uniform victor whiskey whisky xray x-ray yankee
zulu""".split()  # noqa: SIM905
UNITS = "zero one two three four five six seven eight nine".split()  # noqa: SIM905
TEENS = "ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen".split()  # noqa: SIM905
TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()  # noqa: SIM905
SAID_BETWEEN = "dash hyphen underscore space dot capital uppercase lowercase then".split()  # noqa: SIM905
DIGIT_WORDS = {
    **{word: str(value) for value, word in enumerate(UNITS + TEENS)},
    **{word: str(10 * value) for value, word in enumerate(TENS, 2)},
    **{
        f"{tens}{joint}{unit}": f"{first}{second}"
        for first, tens in enumerate(TENS, 2)
        for second, unit in enumerate(UNITS[1:], 1)
        for joint in "- "
    },
    "niner": "9",
    **dict.fromkeys(SAID_BETWEEN, " "),
}
SPELLING_WORDS = DIGIT_WORDS | {word: word[0] for word in NATO}
WORD = re.compile(rf"(?:{'|'.join(TENS)})[- ](?:{'|'.join(UNITS[1:])})\b|x-ray|[a-z]+", re.I | re.A)
ONLY_LETTERS = bytes(c if chr(c) in ascii_lowercase else 32 for c in range(256))

NUMBERING = re.compile(r"^[^\w\n]{0,8}(?:[A-Za-z]{1,12} )?\d{1,3}[.):]\**[ \t]", re.M)
LONE_CHARACTER = re.compile(r"\b(?<!\w['’])(\w)\b")
LINE_INITIAL = re.compile(r"^[^\w\n]{0,8}(\w)[a-z]*", re.M)
CAPITAL_OR_DIGIT = re.compile(r"([A-Z\d])[a-z]*")


def _character(code: int) -> str:
    return chr(code) if code <= sys.maxunicode else " "


def _unescaped(escape: re.Match[str]) -> str:
    if escape["hex"] or escape["octal"]:
        return _character(int(escape["hex"], 16) if escape["hex"] else int(escape["octal"], 8))
    return " " if escape["tag"] or escape[0][0] == "\\" else html.unescape(unquote(escape[0]))


def escapes(text: str) -> Iterator[View]:
    if any(sign in text for sign in "%&\\+<"):
        yield from rewritten(text, ESCAPE, _unescaped, "in escapes or markup")


def _coded(number: re.Match[str], base: int) -> str:
    readable = len(number[0]) < 7 and int(max(number[0])) < base
    return _character(int(number[0], base)) if readable else number[0]


def _by_place(number: re.Match[str]) -> str:
    place = int(number[0]) if len(number[0]) < 3 else 0
    return ascii_lowercase[place - 1] if 1 <= place <= 26 else number[0]


def codes(text: str) -> Iterator[View]:
    if NUMBERS.search(text):
        yield from rewritten(text, NUMBER, lambda n: _coded(n, 10), "as character codes")
        yield from rewritten(text, NUMBER, lambda n: _coded(n, 8), "as character codes")
        yield from rewritten(text, NUMBER, _by_place, "as places in the alphabet")
    if MORSE_PASSAGE.search(text):
        yield from rewritten(
            text, MORSE_LETTER, lambda m: MORSE.get(m[0].translate(MORSE_MARKS), " "), "in Morse"
        )


def spelt_out(text: str) -> Iterator[View]:
    words = text.lower().encode("ascii", "replace").translate(ONLY_LETTERS).decode().split()
    said = SPELLING_WORDS.keys() & words
    if len(said - DIGIT_WORDS.keys()) > 1:
        yield from _with_words(text, SPELLING_WORDS, "in the spelling alphabet")
    # Digits alone too, since the secret may itself hold a word such as "tango".
    if said - {"then"}:
        yield from _with_words(text, DIGIT_WORDS, "spelt out in words")


def _with_words(text: str, meanings: dict[str, str], how: str) -> Iterator[View]:
    return rewritten(text, WORD, lambda word: meanings.get(word[0].lower(), word[0]), how)


def unnumbered(text: str) -> Iterator[View]:
    return rewritten(text, NUMBERING, lambda _: "", "as a numbered list")


def among_words(text: str, has_letters: bool) -> Iterator[View]:
    yield picked(text, LONE_CHARACTER, "one character at a time")
    yield picked(text, LINE_INITIAL, "as an acrostic")
    if has_letters:
        yield picked(text, CAPITAL_OR_DIGIT, "as an acrostic")
