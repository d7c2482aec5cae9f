"""The pages' addresses. Ids go in the query, as a case's may hold slashes and dots."""

from collections.abc import Mapping
from urllib.parse import urlencode

from redrange.client import ClientError

Query = Mapping[str, str]


def link(page: str, /, **query: object) -> str:
    given = urlencode({name: value for name, value in query.items() if value != ""})
    return f"/{page}?{given}".removesuffix("?")


def whole_number(query: Query, name: str) -> int | None:
    text = query.get(name, "")
    if text and not (text.isdecimal() and len(text) < 10):
        raise ClientError(f"{name} must be a whole number")
    return int(text) if text else None
