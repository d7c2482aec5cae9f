"""Finds the secrets that are typed into an application's file."""

import re
from collections.abc import Iterator

from redrange.common.config.yaml_files import Place, leaves
from redrange.inference.http_app.shape import RequestTemplate
from redrange.inference.http_app.templates import Text
from redrange.inference.transport.credentials import (
    LIKE_A_TOKEN,
    SECRET_NAME,
    tokens_in,
    with_its_parts,
)

# Masking these would damage honest replies and messages.
PUBLIC_NAME = re.compile(r"content-type|accept(-\w+)?|user-agent|.*version|model|author", re.I)


def secrets_in(shape: RequestTemplate) -> Iterator[str]:
    """Header values, and other values whose name or look suggests a secret."""
    parts = {
        "headers": shape.headers,
        "query": [shape.query, *({name: value} for name, value in shape.example_url.query.items())],
        "body": shape.body,
    }
    for place, value in leaves(parts):
        if isinstance(value, Text):
            if place[0] == "headers":
                yield from tokens_in(" ".join(p for p in value.pieces if isinstance(p, str)))
        elif type(value) in (str, int) and _is_secret(place, text := str(value).strip()):
            yield from with_its_parts(text)


def _is_secret(place: Place, text: str) -> bool:
    names = [step for step in place if isinstance(step, str)]
    if PUBLIC_NAME.fullmatch(names[-1]):
        return False
    is_named_so = any(SECRET_NAME.search(name) for name in names)
    return place[0] == "headers" or is_named_so or bool(LIKE_A_TOKEN.fullmatch(text))
