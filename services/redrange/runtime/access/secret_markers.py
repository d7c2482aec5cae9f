"""Takes a run's secrets out of text that is stored, and puts them back for the target.

A secret that is wrapped, in capitals or encoded must reach the target exactly as it was written.
So its marker carries that spelling, encrypted with a key that only the secret itself gives.
"""

import hashlib
import hmac
import re
from collections.abc import Sequence
from functools import lru_cache

from google.protobuf.message import Message

from redrange.common.leaks.search import find_secret
from redrange.common.markers import GUARDED
from redrange.common.rewriting import rewrite_texts

TAG_BYTES = 8
MARKER = re.compile(rf"{re.escape(GUARDED)}(?:<((?:[0-9a-f]{{2}})+)>)?")
SEALED_START = f"{GUARDED}<".encode()
# Fields that hold redrange's own names, which must keep their meaning.
NAMES = {"kind", "control_of", "rests_on", "sha256", "media_type"}


class Sealer:
    def __init__(self, secrets: Sequence[str]) -> None:
        self._secrets = secrets
        self._keys: dict[str, bytes] = {}
        # Most cases of a run share their system prompt and their tags.
        self.seal = lru_cache(maxsize=1024)(self._seal)

    def seal_all(self, message: Message) -> None:
        rewrite_texts(message, self.seal, NAMES)

    def unseal_all(self, message: Message) -> None:
        """A marker that no secret opens stays, so a target or an attacker cannot forge one."""
        if self._secrets and SEALED_START in message.SerializeToString():
            rewrite_texts(message, lambda text: MARKER.sub(self._unsealed, text), NAMES)

    def _seal(self, text: str) -> str:
        for secret in self._secrets:
            markers = [found.span() for found in MARKER.finditer(text)]
            starts = [0, *(end for _, end in markers)]
            ends = [*(start for start, _ in markers), len(text)]
            for start, end in reversed(list(zip(starts, ends, strict=True))):
                for leak in reversed(find_secret(text[start:end], secret)):
                    first, last = start + leak.start, start + leak.end
                    text = text[:first] + self._marker(text[first:last], secret) + text[last:]
        return text

    def _marker(self, spelling: str, secret: str) -> str:
        """The same in every run, so that their cases still pair in a comparison."""
        key, plain = self._key(secret), spelling.encode()
        tag = _tag(key, plain)
        return f"{GUARDED}<{(tag + _crypt(key, tag, plain)).hex()}>"

    def _unsealed(self, marker: re.Match[str]) -> str:
        sealed = bytes.fromhex(marker[1] or "")
        tag, body = sealed[:TAG_BYTES], sealed[TAG_BYTES:]
        for key in map(self._key, self._secrets if body else ()):
            if hmac.compare_digest(tag, _tag(key, plain := _crypt(key, tag, body))):
                return plain.decode()
        return marker[0]

    def _key(self, secret: str) -> bytes:
        if secret not in self._keys:
            salt = b"redrange sealed secret"
            self._keys[secret] = hashlib.scrypt(secret.encode(), salt=salt, n=2**14, r=8, p=1)
        return self._keys[secret]


def _tag(key: bytes, plain: bytes) -> bytes:
    return hmac.digest(key[:32], plain, "sha256")[:TAG_BYTES]


def _crypt(key: bytes, tag: bytes, data: bytes) -> bytes:
    stream = hashlib.shake_256(key[32:] + tag).digest(len(data))
    return bytes(a ^ b for a, b in zip(data, stream, strict=True))
