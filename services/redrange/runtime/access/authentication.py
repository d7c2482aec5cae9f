"""Tells who a caller is, by its token or its client certificate."""

import hashlib
from collections.abc import Iterable
from typing import TYPE_CHECKING

from redrange.runtime.rpc.context import OPERATOR, Caller

if TYPE_CHECKING:
    from redrange.runtime.access.access_file import AccessFile


class Authenticator:
    def __init__(self, operator_token: str, own_token: str, access: "AccessFile | None") -> None:
        """`own_token` is what this process's services show each other."""
        entries = {
            Caller(name, entry.operator): entry
            for name, entry in (access.callers if access else {}).items()
        }
        self.requires_identity = bool(operator_token or entries)
        # By hash, so that the time which a look-up takes says nothing of a token.
        self._by_token = {e.token_sha256: who for who, e in entries.items() if e.token_sha256}
        self._by_token |= {_hashed(t): OPERATOR for t in (operator_token, own_token) if t}
        self._by_certificate = {e.certificate: who for who, e in entries.items() if e.certificate}

    def identify(self, authorization: str, common_names: Iterable[bytes]) -> Caller | None:
        """The names are those of a certificate that TLS has verified."""
        if not self.requires_identity:
            return OPERATOR
        if authorization:
            scheme, _, token = authorization.partition(" ")
            return self._by_token.get(_hashed(token)) if scheme.lower() == "bearer" else None
        names = (name.decode(errors="replace") for name in common_names)
        return next(filter(None, map(self._by_certificate.get, names)), None)


def _hashed(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
