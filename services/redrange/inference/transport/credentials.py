"""Headers, and which of a request's values are secrets."""

import json
import re
from base64 import b64decode
from collections.abc import Iterable, Mapping
from contextlib import suppress

from redrange.common.markers import SCHEME
from redrange.runtime.errors import InvalidInput, quoted
from redrange.v1.target_pb2 import Target

SECRET_NAME = re.compile(r"key|secret|passw|auth|sig|(?<![a-z])code$|token(?!s)", re.I)
LIKE_A_TOKEN = re.compile(r"(?=\S*\d)(?=\S*[A-Za-z])[\w.~+/=-]{12,}")
JSON_TEXT_FIELD = re.compile(r'"([^"]+)"\s*:\s*"([^"]+)"')
# A timeout or a rate, which would mask a status code in an error.
SMALL_NUMBER = re.compile(r"[\d.]{1,5}")
HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


def with_its_parts(value: str) -> list[str]:
    """A server may repeat a credential without its scheme, decoded, or as one cookie of several."""
    bare = SCHEME.sub("", value)
    parts = [value, bare, *tokens_in(value)]
    if value.lower().startswith("basic "):
        with suppress(ValueError):
            user, _, password = b64decode(bare, validate=True).decode().partition(":")
            # Some services take the key as the user, with no password.
            parts.append(password or user)
    return parts


def of_variables(target: Target) -> list[str]:
    """What the target's options took from the environment, whatever they are called."""
    if not (target.option_templates or target.address.startswith("http:")):
        return []
    # Imported here: YAML and pydantic would slow the start of every run.
    from redrange.common.config.option_templates import values_of_variables

    return with_their_parts(values_of_variables(target))


def with_their_parts(of_variables: Iterable[str]) -> list[str]:
    values = list(of_variables)
    values += [item for value in values for item in _items_of(value)]
    return [
        p for value in values if not SMALL_NUMBER.fullmatch(value) for p in with_its_parts(value)
    ]


def _items_of(value: str) -> list[str]:
    """The values in JSON, the items of a list, or what could be a key in a URL."""
    from redrange.common.config.yaml_files import leaves

    with suppress(ValueError, RecursionError):
        return [str(item) for _, item in leaves(json.loads(value)) if type(item) in (str, int)]
    if "://" in value:
        return tokens_in(re.sub(r"[/?&#]", " ", re.sub(r"^.*?://[^/?]*", "", value)))
    items = [item.strip() for item in value.split(",")]
    is_a_list = not any(" " in item for item in items)
    return items * is_a_list + [text for _, text in JSON_TEXT_FIELD.findall(value)]


def tokens_in(text: str) -> list[str]:
    return list(filter(LIKE_A_TOKEN.fullmatch, re.split(r"[\s;,=]+", text)))


def checked_headers(api_key: str, given: Mapping[str, str]) -> dict[str, str]:
    headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
    headers |= {name.title(): value.strip() for name, value in given.items()}
    for name, value in headers.items():
        if not HEADER_NAME.fullmatch(name) or not value.isprintable():
            raise InvalidInput(f"header {quoted(name)} has a character that HTTP does not allow")
    return headers
