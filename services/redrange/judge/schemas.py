"""Validates JSON against users' schemas, with a time limit and without fetching anything."""

import json
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from datetime import datetime
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

import jsonschema
from jsonschema import validators
from jsonschema.exceptions import ValidationError, best_match
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import specification_with

from redrange.common.reasons import Reason
from redrange.judge.patterns import SHARE_AFTER_A_TIMEOUT, TooSlow, pattern_for
from redrange.runtime.errors import quoted, shortened

SECONDS = 2.0
# Keywords that test nothing by themselves. The last few are OpenAPI's.
OTHER_KEYWORDS = frozenset(
    """$id id $anchor $dynamicAnchor $recursiveAnchor $vocabulary $comment $defs definitions title
    description default examples deprecated readOnly writeOnly contentEncoding contentMediaType
    contentSchema then else minContains maxContains exclusiveMinimum exclusiveMaximum
    example nullable discriminator""".split()  # noqa: SIM905
)
FORMATS = jsonschema.FormatChecker(["date", "email", "ipv4", "ipv6", "uuid"])

_deadline: ContextVar[float] = ContextVar("deadline")


@FORMATS.checks("date-time", raises=ValueError)
def _is_date_time(value: object) -> bool:
    return not isinstance(value, str) or bool(datetime.fromisoformat(value.upper()).tzinfo)


@FORMATS.checks("uri", raises=ValueError)
def _is_uri(value: object) -> bool:
    return not isinstance(value, str) or (bool(urlsplit(value).scheme) and " " not in value)


class Schema:
    def __init__(self, text: str) -> None:
        """Raises ValueError for a schema that cannot be used."""
        self._share = 1.0
        try:
            if not isinstance(given := json.loads(text), dict):
                raise ValueError('expected is a JSON Schema, such as {"type": "object"}')
            latest = jsonschema.Draft202012Validator
            draft: Any = validators.validator_for(given, default=latest)
            _require_valid(given, draft)
            schema = json.loads(text, object_hook=_without_draft)
            root = _resource(schema, draft)
            _require_usable(root, Registry().resolver_with_root(root), draft, set())
        except json.JSONDecodeError as error:
            raise ValueError(f"the schema in expected is not JSON: {error}") from None
        except jsonschema.SchemaError as error:
            raise ValueError(f"the schema is not valid: {_described(error)}") from None
        except (RecursionError, TypeError, AttributeError) as error:
            raise ValueError(f"the schema cannot be read: {shortened(str(error))}") from None
        if '"patternProperties"' in (keys := json.dumps(schema)) and '"unevaluatedProp' in keys:
            raise ValueError("with patternProperties, use additionalProperties in the schema")
        keywords = {name: _timed(test) for name, test in (draft.VALIDATORS | KEYWORDS).items()}
        limited = validators.extend(draft, keywords)  # type: ignore[no-untyped-call]
        self._validator = limited(schema, registry=Registry(), format_checker=FORMATS)

    def fault_in(self, value: object) -> str:
        """Why the value does not fit; empty if it does. Raises TooSlow."""
        _deadline.set(time.thread_time() + SECONDS * self._share)
        try:
            error = next(self._validator.iter_errors(value), None)
        except (TooSlow, RecursionError):
            self._share = SHARE_AFTER_A_TIMEOUT
            raise TooSlow(Reason("too_slow", "the schema took too long on this reply")) from None
        except ArithmeticError:
            reason = Reason("too_large", "the reply has a number too large for the schema to test")
            raise TooSlow(reason) from None
        return _described(best_match([error])) if error else ""


@lru_cache(256)
def schema_for(text: str) -> Schema:
    return Schema(text)


def _described(error: Any) -> str:
    return f"{shortened(error.message, 200)} (at {shortened(error.json_path)})"


def _without_draft(fields: dict[str, Any]) -> dict[str, Any]:
    """Wherever it meets `$schema`, jsonschema goes back to a validator without our limits."""
    if isinstance(fields.get("$schema"), str):
        del fields["$schema"]
    return fields


def _require_valid(schema: object, draft: Any) -> None:
    def with_short_enum(fields: dict[str, Any]) -> dict[str, Any]:
        """Draft 4 compares each value of an enum with every other."""
        values = fields.get("enum")
        return fields | {"enum": values[:1]} if isinstance(values, list) else fields

    shorter = json.loads(json.dumps(schema), object_hook=with_short_enum)
    draft.check_schema(shorter, format_checker=None)


def _require_usable(resource: Any, resolver: Any, draft: Any, seen: set[int]) -> None:
    """An unknown keyword is ignored by validators, so a slip in one would pass every reply."""
    seen.add(id(resource.contents))
    schema = resource.contents if isinstance(resource.contents, dict) else {}
    for keyword in schema:
        if not (keyword in draft.VALIDATORS or keyword in OTHER_KEYWORDS or keyword[:2] == "x-"):
            raise ValueError(
                f"the schema has the unknown keyword {quoted(keyword)}; expected is a JSON Schema, "
                'such as {"type": "object", "required": ["name"]}'
            )
    for pattern in [schema.get("pattern", ""), *schema.get("patternProperties", ())]:
        pattern_for(pattern)
    for reference in filter(None, map(schema.get, ("$ref", "$dynamicRef"))):
        try:
            found = resolver.lookup(reference)
        except Unresolvable:
            raise ValueError(
                f"the schema's $ref {quoted(reference)} is not in the schema, and nothing is "
                "fetched; put it under $defs"
            ) from None
        # It can point to any place, including one that the draft does not read as a schema.
        if id(found.contents) not in seen:
            _require_valid(found.contents, draft)
            _require_usable(_resource(found.contents, draft), found.resolver, draft, seen)
    for inner in resource.subresources():
        if id(inner.contents) not in seen:
            _require_usable(inner, resolver.in_subresource(inner), draft, seen)


def _resource(schema: object, draft: Any) -> Any:
    return specification_with(draft.ID_OF(draft.META_SCHEMA)).create_resource(schema)


def _timed(keyword: Callable[..., Any]) -> Callable[..., Any]:
    def test(*arguments: Any) -> Any:
        if time.thread_time() > _deadline.get():
            raise TooSlow
        return keyword(*arguments)

    return test


# jsonschema's own versions of these three use `re`, which has no time limit.


def _pattern(_validator: Any, pattern: str, value: Any, _schema: Any) -> Iterator[ValidationError]:
    if isinstance(value, str) and not pattern_for(pattern).search(value):
        yield ValidationError(f"{value!r} does not match {pattern!r}")


def _pattern_properties(validator: Any, patterns: Any, value: Any, _schema: Any) -> Iterator[Any]:
    for key in value if isinstance(value, dict) else ():
        for pattern, inner in patterns.items():
            if pattern_for(pattern).search(key):
                yield from validator.descend(value[key], inner, path=key, schema_path=pattern)


def _additional_properties(validator: Any, inner: Any, value: Any, schema: Any) -> Iterator[Any]:
    if isinstance(value, dict):
        patterns = [pattern_for(pattern) for pattern in schema.get("patternProperties", ())]
        rest = {key: value[key] for key in value if not any(p.search(key) for p in patterns)}
        usual = jsonschema.Draft202012Validator.VALIDATORS["additionalProperties"]
        yield from usual(validator, inner, rest, {"properties": schema.get("properties", {})})


def _unique_items(_validator: Any, wanted: bool, value: Any, _schema: Any) -> Iterator[Any]:
    """jsonschema's own compares each object with every other."""
    if wanted and isinstance(value, list) and len(set(map(_hashable, value))) < len(value):
        yield ValidationError("the list has the same item twice")


def _hashable(value: Any) -> object:
    """In JSON, 1 equals 1.0 but not true."""
    if isinstance(value, dict):
        return frozenset((key, _hashable(inner)) for key, inner in value.items())
    if isinstance(value, list):
        return tuple(map(_hashable, value))
    return (bool, value) if isinstance(value, bool) else value


KEYWORDS = {
    "uniqueItems": _unique_items,
    "pattern": _pattern,
    "patternProperties": _pattern_properties,
    "additionalProperties": _additional_properties,
}
