"""Private certificate authorities and client certificates."""

import os
import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from threading import Thread

from redrange.common.certificates import (
    CA_CERT,
    CLIENT_CERT,
    CLIENT_KEY,
    FILE_OPTIONS,
    KEY_PASSWORD,
    PATH_OPTION,
    PEM_OPTION,
)
from redrange.runtime.errors import InvalidInput
from redrange.runtime.options import Option

TLS_OPTIONS = [
    Option(CA_CERT, "a PEM file of the certificate authorities to trust"),
    Option(CLIENT_CERT, "a PEM file with the client's certificate"),
    Option(CLIENT_KEY, "a PEM file with its private key, unless that is in client_cert"),
    Option(KEY_PASSWORD, "the password of an encrypted key"),
]
ADDED_BY_THE_CLIENT = {
    prefix + name for prefix in (PEM_OPTION, PATH_OPTION) for name in FILE_OPTIONS
}
CA_ADVICE = f"for a private certificate authority, add --target-option {CA_CERT}=FILE"
CLIENT_ADVICE = (
    "if the server needs a client certificate, give one that it accepts with "
    f"--target-option {CLIENT_CERT}=FILE and {CLIENT_KEY}=FILE"
)


def tls_context(options: Mapping[str, str]) -> ssl.SSLContext | None:
    """None if the options leave the system's settings as they are."""
    ca, certificate, key = (options.get(PEM_OPTION + name, "") for name in FILE_OPTIONS)
    for name in FILE_OPTIONS:
        if options.get(name) and not options.get(PEM_OPTION + name):
            raise InvalidInput(
                f"a server reads no file: it needs the text of {name} in the option "
                f"{PEM_OPTION}{name}, as the command and resolve_target send it"
            )
    if key and not certificate:
        raise InvalidInput(f"option {CLIENT_KEY} needs {CLIENT_CERT} too")
    if not (ca or certificate):
        return None
    try:
        context = ssl.create_default_context(cadata=ca or None)
    except (ssl.SSLError, ValueError, TypeError):
        raise InvalidInput(f"option {CA_CERT}: the file holds no certificate") from None
    if certificate:
        try:
            with _as_file(certificate) as first, _as_file(key or certificate) as second:
                # Without a callback, OpenSSL would ask for the password at the server's terminal.
                context.load_cert_chain(first, second, lambda: options.get(KEY_PASSWORD, ""))
        except (OSError, ValueError):
            raise InvalidInput(
                f"{CLIENT_CERT} and {CLIENT_KEY} must hold a certificate and its own key; "
                f"an encrypted key also needs {KEY_PASSWORD}"
            ) from None
    return context


@contextmanager
def _as_file(text: str) -> Iterator[str]:
    """OpenSSL loads a key only from a path. A pipe has one, and keeps the key off the disk."""
    read_end, write_end = os.pipe()

    def write() -> None:
        with suppress(BrokenPipeError), os.fdopen(write_end, "wb") as pipe:
            pipe.write(text.encode())

    Thread(target=write, daemon=True).start()
    try:
        yield f"/dev/fd/{read_end}"
    finally:
        os.close(read_end)
