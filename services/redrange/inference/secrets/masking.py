"""Keeps a target's secrets out of everything that leaves this service."""

import html
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator
from urllib.parse import urlsplit

from redrange.common.markers import MASK
from redrange.inference.replies import texts_of
from redrange.inference.secrets.partial_secrets import PartialSecrets
from redrange.inference.transport.credentials import LIKE_A_TOKEN
from redrange.v1.case_pb2 import Reply

# Masking a placeholder key such as "none" would damage honest replies.
SHORTEST_MASKED_IN_REPLIES = 8
# What a form, and the URL-safe Base64, write in a character's place.
STAND_INS = {" ": ["+"], "+": ["-"], "/": ["_"]}


class Masker:
    def __init__(self, secrets: Iterable[str]) -> None:
        given = set(filter(None, secrets))
        short = {secret for secret in given if len(secret) < SHORTEST_MASKED_IN_REPLIES}
        forms = {form for secret in given - short for form in (secret, *_in_base64(secret))}
        tokens = [secret for secret in given - short if LIKE_A_TOKEN.fullmatch(secret)]
        encoded = [
            form for token in tokens for form in (*_in_base64(token), *_reversed_and_hex(token))
        ]
        self._partial = PartialSecrets(given - short, encoded)
        anywhere = list(map(_spellings, _longest_first(forms)))
        as_words = [rf"(?<!\w){_spellings(secret)}(?!\w)" for secret in _longest_first(short)]
        self._in_replies = re.compile("|".join(anywhere)) if anywhere else None
        self._in_messages = re.compile("|".join(anywhere + as_words)) if given else None

    def message(self, text: str) -> str:
        return (
            self._partial.masked(self._in_messages.sub(MASK, text)) if self._in_messages else text
        )

    def reply(self, reply: Reply) -> None:
        if not self._in_replies:
            return
        for message, field, is_seen in texts_of(reply):
            text = getattr(message, field)
            if text and (masked := self._partial.masked(self._in_replies.sub(MASK, text))) != text:
                setattr(message, field, masked)
                reply.masked |= is_seen


def mcp_url_masker(url: str) -> Masker:
    """The unguessable part of the path is masked by itself too."""
    token = max(urlsplit(url).path.split("/"), key=len)
    return Masker([url, token * (len(token) >= SHORTEST_MASKED_IN_REPLIES)])


def _longest_first(texts: Iterable[str]) -> list[str]:
    return sorted(texts, key=lambda text: (-len(text), text))


def _in_base64(secret: str) -> Iterator[str]:
    """At each alignment, the letters that do not depend on what stands around the secret."""
    for before in range(3):
        data = bytes(before) + secret.encode()
        yield b64encode(data).decode()[(before * 8 + 5) // 6 : len(data) * 8 // 6]


def _reversed_and_hex(secret: str) -> tuple[str, ...]:
    return secret[::-1], secret.encode().hex()


def _spellings(text: str) -> str:
    return "".join(map(_character, text))


def _character(character: str) -> str:
    """A pattern for it as it is, and as JSON, HTML, a URL or a URL inside a URL escapes it."""
    if character.isascii() and character.isalnum():
        return character
    code = ord(character)
    escapes = (
        "".join(f"%(?:25)?{byte:02x}" for byte in character.encode()),
        rf"\\+u{code:04x}",
        f"&#(?:0*{code}|x0*{code:x});",
    )
    plain = _longest_first({html.escape(character), character, *STAND_INS.get(character, ())})
    return rf"(?:(?i:{'|'.join(escapes)})|\\{{0,3}}(?:{'|'.join(map(re.escape, plain))}))"
