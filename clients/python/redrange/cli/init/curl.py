"""Reads a curl command as a request, with the keys of an `http:` file."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from email import message_from_string
from typing import Any
from urllib.parse import parse_qsl, quote, unquote

from redrange.cli.exits import Failure
from redrange.cli.init import shell_words
from redrange.cli.init.slots import CLOSE, OPEN, VARIABLE

FORM, MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"
SHORT = {
    "H": "header",
    "d": "data",
    "X": "request",
    "F": "form",
    "u": "user",
    "b": "cookie",
    "A": "user-agent",
    "e": "referer",
    "G": "get",
    "m": "max-time",
    "o": "output",
    "w": "write-out",
    "c": "cookie-jar",
    "D": "dump-header",
    "E": "cert",
    "x": "proxy",
    **dict.fromkeys("sSviLNfgk#046", "silent"),
}
AS_HEADER = {"user-agent": "User-Agent: ", "referer": "Referer: ", "header": ""}
DATA = ("data", "data-raw", "data-binary", "data-ascii", "data-urlencode", "json")
USED = {*AS_HEADER, *DATA, "request", "form", "form-string", "user", "cookie", "url"}
USED |= {"url-query", "oauth2-bearer"}
# These change nothing in the request. Certificates are checked and redirects refused regardless.
IGNORED_FLAG = re.compile(
    r"silent|show-error|verbose|include|show-headers|location|no-buffer|fail(-with-body)?|globoff"
    r"|insecure|compressed|(no-)?progress-(bar|meter)|http[\d.]+|ipv[46]|basic|path-as-is"
)
IGNORED_WITH_VALUE = re.compile(
    r"max-time|connect-timeout|output|write-out|cookie-jar|dump-header|retry(-delay)?|max-redirs"
)
ADVICE = {
    "cacert": "leave it out, and name the file in SSL_CERT_FILE",
    "proxy": "leave it out, and name the proxy in HTTPS_PROXY",
}
# Set by the transport or the browser, or good for one request only.
LEFT_OUT_HEADER = re.compile(
    r":.*|sec-.*|host|authority|method|path|scheme|version|content-length|accept-encoding|te|dnt"
    r"|connection|keep-alive|transfer-encoding|expect|priority|pragma|cache-control|alt-used|if-.*"
    r"|upgrade-insecure-requests|(x-)?(idempotency-key|request-id|correlation-id)|last-event-id"
    r"|trace(parent|state)|baggage|sentry-trace|x-(datadog|b3)-.*|proxy-.*",
    re.I,
)
ADDRESS = re.compile(r"(?:(\w+)://)?(?:([^/?#]*)@)?([^?#]*)(?:\?([^#]*))?")


@dataclass
class Request:
    # url, method, headers, query and body; later also each and cookies.
    file: dict[str, Any]
    # USER:PASSWORD, from -u or the URL.
    login: str = ""
    notes: list[str] = field(default_factory=list)


def parse(command: str) -> Request:
    words = shell_words.split(command)
    if not words or words[0].lower() not in ("curl", "curl.exe"):
        raise Failure('the command must start with curl; in a browser, choose "Copy as cURL"')
    options = list(_options(iter(words[1:])))
    last = dict(options)
    urls = [value for name, value in options if name == "url"]
    if len(urls) != 1:
        raise Failure(f"the command must name one address, and it names {len(urls)}")
    url, login, query = _address(urls[0])
    headers = _headers(options)
    data = "&".join(_data(name, value) for name, value in options if name in DATA)
    parts = [_form_part(name, value) for name, value in options if name.startswith("form")]
    queries = [query, *(_data(name, value) for name, value in options if name == "url-query")]
    if "get" in last:
        queries, data = [*queries, data], ""
    file = {
        "url": url,
        "method": last.get("request", "POST" if data or parts else "GET").upper(),
        "headers": headers,
        "query": _fields(parse_qsl("&".join(queries), keep_blank_values=True)),
    }
    if parts:
        headers["Content-Type"] = MULTIPART
        file["body"] = _form(parts)
    elif data:
        file["body"] = _body(data, headers)
    return Request(file, last.get("user", login))


def _options(words: Iterator[str]) -> Iterator[tuple[str, str]]:
    """Each option that matters, by its long name."""
    for word in words:
        if not word.startswith("-"):
            yield "url", word
            continue
        rest = word[1:]
        while rest:
            if word.startswith("--"):
                name, _, rest = word[2:].partition("=")
                typed = f"--{name}"
            else:
                name, typed, rest = SHORT.get(rest[0], ""), f"-{rest[0]}", rest[1:]
            if name in USED or IGNORED_WITH_VALUE.fullmatch(name):
                if (value := rest or next(words, None)) is None:
                    raise Failure(f"curl's option {typed} needs a value")
                yield name, value
                break
            if name == "get":
                yield name, ""
            elif not IGNORED_FLAG.fullmatch(name):
                advice = ADVICE.get(name, "leave it out, or run init with no --curl for a template")
                raise Failure(f"init does not know what curl's option {typed} would send; {advice}")


def _address(text: str) -> tuple[str, str, str]:
    """The URL, and the login and the query that were in it."""
    # Browsers put a backslash before what curl would read as a pattern.
    found = ADDRESS.match(re.sub(r"\\([][{}])", r"\1", text.strip()))
    scheme, login, rest, query = found.groups("") if found else ("",) * 4
    start = VARIABLE.match(rest)
    if scheme or not (start and "://" in os.environ.get(start[1], "://")):
        rest = f"{scheme.lower() or 'http'}://{rest}"
    return rest, unquote(login), query


def _headers(options: list[tuple[str, str]]) -> dict[str, str]:
    headers: dict[str, str] = {}
    for option, value in options:
        if option == "json":
            headers = {"Content-Type": "application/json", "Accept": "application/json"} | headers
        elif option == "oauth2-bearer":
            headers["Authorization"] = f"Bearer {value}"
        elif option == "cookie":
            if value and "=" not in value and OPEN not in value:
                raise _names_a_file("cookie")
            headers["Cookie"] = "; ".join(filter(None, [headers.get("Cookie"), value]))
        elif option in AS_HEADER:
            if value.startswith("@"):
                raise _names_a_file(option)
            name, colon, text = (AS_HEADER[option] + value).partition(":")
            if not (colon or name.endswith(";")) or OPEN in name:
                raise Failure("a header in the command is not written as 'Name: value'")
            if name and text.strip() and not LEFT_OUT_HEADER.fullmatch(name):
                headers[name.strip().title()] = text.strip()
    return headers


def _names_a_file(option: str) -> Failure:
    return Failure(f"curl's --{option} names a file, and init reads none; put its text there")


def _data(option: str, value: str) -> str:
    if option not in ("data-urlencode", "url-query"):
        if value.startswith("@") and option != "data-raw":
            raise _names_a_file(option)
        return value
    name, equals, text = value.partition("=")
    if not equals and "@" in name:
        raise _names_a_file(option)
    return f"{name}={quote(text, safe='')}"


def _form_part(option: str, value: str) -> tuple[str, str]:
    name, _, text = value.partition("=")
    if option == "form-string":
        return name, text
    if text.startswith(("@", "<")):
        raise _names_a_file(option)
    if quoted := re.match(r'"((?:[^"\\]|\\.)*)"', text, re.S):
        return name, re.sub(r'\\(["\\])', r"\1", quoted[1])
    return name, re.sub(r";\s*type=.*", "", text)


def _body(data: str, headers: dict[str, str]) -> Any:
    kind = headers.get("Content-Type", "").lower()
    if kind.startswith(MULTIPART):
        headers["Content-Type"] = MULTIPART
        return _form(_multipart(data))
    if "json" in kind or data.lstrip().startswith(("{", "[")):
        if kind.startswith(FORM):
            del headers["Content-Type"]
        try:
            return json.loads(data, strict=False)
        except (ValueError, RecursionError) as error:
            hint = "; a variable must stand inside a JSON string" if CLOSE in data else ""
            raise Failure(f"the request's body is not valid JSON: {error}{hint}") from None
    if "=" not in data or (kind and not kind.startswith(FORM)):
        raise Failure(
            "the request's body is neither JSON nor a form, which an http: file needs; "
            "send it from a function instead, with --target python:FILE:FUNCTION"
        )
    headers["Content-Type"] = FORM
    return _form(parse_qsl(data, keep_blank_values=True))


def _multipart(data: str) -> Iterator[tuple[str, str]]:
    boundary = data.lstrip().partition("\n")[0].strip()[2:]
    message = message_from_string(f'Content-Type: {MULTIPART}; boundary="{boundary}"\n\n{data}')
    for part in list(message.walk())[1:]:
        name = str(part.get_param("name", "", "content-disposition"))
        if part.get_filename():
            raise Failure(f"the form's field {name} is a file; copy a request that has none")
        if part.get_filename() is None:
            yield name, str(part.get_payload())


def _form(pairs: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """A field may hold JSON, such as a list of messages."""
    fields: dict[str, Any] = _fields(pairs)
    for name, text in fields.items():
        if text.startswith(("[", "{")):
            with suppress(ValueError, RecursionError):
                fields[name] = json.loads(text)
    return fields


def _fields(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    fields: dict[str, str] = {}
    for name, value in pairs:
        if fields.setdefault(name, value) != value:
            raise Failure(f"the field {name} has two values, and an http: file holds one")
    return fields
