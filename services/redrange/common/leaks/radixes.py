"""Reads Base64, Base32, hexadecimal and binary, from any offset and across any separators."""

import binascii
import math
import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from string import ascii_letters, ascii_lowercase, ascii_uppercase, digits, hexdigits

from redrange.common.leaks.views import View

ASCII_TEXT = rb"[\0\t\n\r -~]"
UTF8_TEXT = rb"(?:%b|[\xc2-\xf4][\x80-\xbf]{1,3})" % ASCII_TEXT
# Blanked out, since the zero would be read as a digit.
NUMBER_PREFIX = re.compile(r"0x|\b0b(?=[01]{8}\b)")
# How far beyond the secret its encoded passage is covered.
LONGEST_MARGIN = 200


class Radix:
    def __init__(
        self, how: str, bits: int, alphabet: str, values: str = "", sign: str = ""
    ) -> None:
        """`values` are the alphabet's in the standard digits; text without `sign` is not read."""
        self.how = how
        self._bits = bits
        self._sign = re.compile(sign)
        self._alphabet = frozenset(alphabet)
        self._table = bytes.maketrans(alphabet.encode(), (values or alphabet).encode())
        self._others = bytes(set(range(256)) - set(alphabet.encode()))
        self._digits_per_block = math.lcm(bits, 8) // bits

    def views(self, text: str, readable: re.Pattern[bytes], fewest: int) -> Iterator[View]:
        if self._bits <= 4 and ("0x" in text or "0b" in text):
            text = NUMBER_PREFIX.sub("  ", text)
        written = text.encode("ascii", "ignore").translate(self._table, self._others)
        if len(written) * self._bits < fewest * 8 or not self._sign.search(text):
            return
        places = cache(lambda: [place for place, c in enumerate(text) if c in self._alphabet])
        for skipped in range(self._digits_per_block):
            for run in readable.finditer(self._decoded(written[skipped:])):
                span = partial(self._span, text, places, skipped, run)
                yield View(run[0].decode(errors="replace"), self.how, span)

    def _decoded(self, written: bytes) -> bytes:
        size = len(written) * self._bits // 8
        padding = -len(written) % self._digits_per_block
        if self._bits == 6:
            return binascii.a2b_base64(written + b"A" * padding)[:size]
        # Conversion from a base that is a power of two takes linear time.
        number = int(b"0" + written + b"0" * padding, 1 << self._bits)
        return number.to_bytes((len(written) + padding) * self._bits // 8)[:size]

    def _span(
        self,
        text: str,
        places: Callable[[], list[int]],
        skipped: int,
        run: re.Match[bytes],
        start: int,
        end: int,
    ) -> tuple[int, int]:
        first, last = run.span()
        if run.re.pattern.startswith(ASCII_TEXT):
            first, last = first + start, first + end
        start = places()[skipped + first * 8 // self._bits]
        end = places()[skipped + (last * 8 - 1) // self._bits] + 1
        least, most = max(start - LONGEST_MARGIN, 0), min(end + LONGEST_MARGIN, len(text))
        while start > least and text[start - 1] in self._alphabet:
            start -= 1
        while end < most and (text[end] in self._alphabet or text[end] == "="):
            end += 1
        return start, end


BASE64 = ascii_letters + digits
BASE32_VALUES = (digits + ascii_lowercase)[:32]
RADIXES = [
    Radix("in Base64", 6, BASE64 + "+/"),
    Radix("in Base64", 6, BASE64 + "-_", BASE64 + "+/", sign=r"[-_](?![a-z]+\b)\w|\w{8}[-_]"),
    Radix("in Base32", 5, ascii_uppercase + "234567", BASE32_VALUES, r"[A-Z2-7]\W?[A-Z2-7]"),
    Radix("in Base32", 5, ascii_lowercase + "234567", BASE32_VALUES, r"[2-7][a-z]|[a-z2-7]{16}"),
    Radix("in hexadecimal", 4, hexdigits, sign=r"\d"),
    Radix("in binary", 1, "01"),
]


class RadixReader:
    def __init__(self, secret: str, fewest: int) -> None:
        """Decoded text counts from `fewest` characters up."""
        self._fewest = fewest
        character = ASCII_TEXT if secret.isascii() else UTF8_TEXT
        self._readable = re.compile(b"%b{%d,}" % (character, fewest))

    def views(self, text: str) -> Iterator[View]:
        for radix in RADIXES:
            yield from radix.views(text, self._readable, self._fewest)
