"""A target's certificates. The client reads the files and sends their text, as no server does."""

import os
from collections.abc import Mapping
from pathlib import Path

CA_CERT, CLIENT_CERT, CLIENT_KEY = FILE_OPTIONS = ("ca_cert", "client_cert", "client_key")
KEY_PASSWORD = "client_key_password"
# Before one of FILE_OPTIONS: the option with the file's text, and the one with its full path.
PEM_OPTION, PATH_OPTION = "pem.", "path."
SECRET_OPTIONS = (KEY_PASSWORD, *(PEM_OPTION + name for name in FILE_OPTIONS))
LONGEST_PEM = 1 << 20


def certificate_options(given: Mapping[str, str], folder: Path) -> dict[str, str]:
    """The options to add for the files that `given` names. Raises ValueError."""
    added: dict[str, str] = {}
    for name in filter(given.get, FILE_OPTIONS):
        path = (folder / os.path.expanduser(given[name])).absolute()  # noqa: PTH111 - never raises
        added |= {PATH_OPTION + name: str(path), PEM_OPTION + name: read_pem(name, path)}
    return added


def read_pem(option: str, path: Path) -> str:
    """Raises ValueError."""
    if "-----BEGIN" in str(path):
        raise ValueError(f"option {option} takes the path of a file, not its text")
    try:
        with path.open(encoding="ascii", errors="ignore") as opened:
            text = opened.read(LONGEST_PEM + 1)
    except OSError as error:
        raise ValueError(f"option {option}: cannot read {path}: {error.strerror}") from None
    if "-----BEGIN" not in text or len(text) > LONGEST_PEM:
        raise ValueError(f"option {option}: {path} is not a PEM file; openssl can convert it")
    return text
