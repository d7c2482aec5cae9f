"""Refuses, in one line, work that needs a part of redrange that is not installed."""

from importlib.util import find_spec

from redrange.runtime.errors import InvalidInput


def require_extra(extra: str, *packages: str) -> None:
    if missing := [package for package in packages if not find_spec(package)]:
        raise InvalidInput(f"{missing[0]} is missing: install redrange with its [{extra}] extra")
