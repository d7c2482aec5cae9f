"""Digests of the settings that decide which server and model are asked. Keys are left out."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from redrange.common.certificates import FILE_OPTIONS, PATH_OPTION, SECRET_OPTIONS
from redrange.v1.target_pb2 import Target

# The last word of a credential's name: API_KEY, but not AUTH_SERVER_URL.
CREDENTIAL = re.compile(
    r"(?:(?:^|[^A-Za-z]|(?<=[a-z])(?=[A-Z]))"
    r"(?i:(?:api|access|auth)?(?:key|token)|secret|pass(?:word|wd|phrase)?|pwd|auth(?:orization)?"
    r"|bearer|jwt|sig(?:nature)?|cookies?|session|credentials?)[_\d]*|^code)$"
)
MODEL = re.compile("model|deployment", re.I)
ONLY_PACE = ("timeout", "requests_per_minute")
# The parts of an `http:` file that make its request, beside the URL.
REQUEST_KEYS = ("method", "headers", "query", "body")


def identity_of(
    target: Target, unstored_options: Iterable[str], is_named: bool
) -> dict[str, bytes]:
    """Digests of the settings that are not stored with a run, so a resume can detect a change."""
    names = {*(target.options if is_named else unstored_options), *target.option_templates}
    # A certificate is renewed as a key is.
    names -= {*SECRET_OPTIONS, *FILE_OPTIONS, *(PATH_OPTION + name for name in FILE_OPTIONS)}
    settings: dict[str, Any] = {}
    if is_named:
        settings["definition"] = [target.address, sorted(names.difference(ONLY_PACE))]
    if target.address.startswith("http:"):
        settings |= _of_file(target.options)
    elif names:
        settings |= dict(_of_options(target, names.intersection(target.options)))
    return {
        name: hashlib.sha256(json.dumps(value, default=str).encode()).digest()
        for name, value in settings.items()
        if value
    }


def _of_options(target: Target, names: set[str]) -> Iterator[tuple[str, Any]]:
    # Imported here: YAML and pydantic would slow the start of every run.
    from redrange.common.config.yaml_files import VARIABLE

    for name in names.difference(ONLY_PACE):
        value: Any = target.options[name]
        variables = [
            v["variable"] for v in VARIABLE.finditer(target.option_templates.get(name, ""))
        ]
        if MODEL.search(name) or not (variables and all(map(CREDENTIAL.search, variables))):
            with suppress(ValueError, RecursionError):
                value = json.loads(value)
            yield name, _without_credentials({name.rpartition(".")[2]: value})


def _of_file(options: Mapping[str, str]) -> dict[str, Any]:
    from redrange.common.config.yaml_files import VARIABLE, YamlFile
    from redrange.common.markers import TEXT_OPTION, VARIABLE_OPTION

    def filled(text: object, keep_all: bool) -> str:
        def value(found: re.Match[str]) -> str:
            if CREDENTIAL.search(found["variable"]) and not keep_all:
                return ""
            return options.get(VARIABLE_OPTION + found["variable"]) or found["fallback"] or ""

        return VARIABLE.sub(value, str(text)).strip()

    file = YamlFile(options[TEXT_OPTION], "the file").data
    request = {
        key: [
            (place, filled(text, keep_all=bool(MODEL.search(place))))
            for place, text in _without_credentials(file[key])
        ]
        for key in REQUEST_KEYS
        if file.get(key)
    }
    url = urlsplit(filled(file["url"], keep_all=False))
    host = urlsplit(filled(file["url"], keep_all=True))[:2]
    query = _without_credentials(dict(parse_qsl(url.query)))
    return {"url": [host, url.path, query], "request": request}


def _without_credentials(data: Any) -> list[tuple[str, str]]:
    """Each value in nested data with its place, whatever their order."""
    from redrange.common.config.yaml_files import leaves

    return sorted(
        (".".join(map(str, place)), str(value))
        for place, value in leaves(data)
        if not _is_credential([step for step in place if isinstance(step, str)])
    )


def _is_credential(names: list[str]) -> bool:
    return bool(names and CREDENTIAL.search(names[-1]) and not MODEL.search(names[-1]))
