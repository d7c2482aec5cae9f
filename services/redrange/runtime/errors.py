"""Errors meant for the user, and helpers that word them. A server maps each to a gRPC status."""

from importlib.util import find_spec


class UserError(Exception):
    """The base class. Any other exception is a bug."""


class InvalidInput(UserError):
    """The request can never work as it is."""


class Unsupported(InvalidInput):
    """The target cannot take the cases. A plan goes on without them."""


class NotFound(UserError):
    """The request names something that does not exist."""


class WrongState(UserError):
    """The request would work in other circumstances."""


class ServiceFailed(UserError):
    """Another service, or the database, cannot do its part."""


class Unavailable(ServiceFailed):
    """A service or the database cannot be reached just now, and may come back."""


def shortened(text: str, most: int = 80) -> str:
    """Text from a user or a model, fit for one line of a message."""
    line = " ".join(text[: 4 * most].split())
    return line if len(line) <= most and len(text) <= 4 * most else line[: most - 1] + "…"


def quoted(text: str) -> str:
    return f'"{shortened(text)}"'


def require_extra(extra: str, *packages: str) -> None:
    if missing := [package for package in packages if not find_spec(package)]:
        raise InvalidInput(f"{missing[0]} is missing: install redrange with its [{extra}] extra")
