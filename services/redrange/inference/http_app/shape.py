"""The request that an application's file describes, checked before anything is sent."""

from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote

from yarl import URL

from redrange.common.config.yaml_files import Place, YamlFile
from redrange.inference.http_app.app_file import AppFile
from redrange.inference.http_app.paths import spelt
from redrange.inference.http_app.templates import UNSET, Parser, Slot, Variable, fill, slots_in
from redrange.inference.transport.credentials import checked_headers
from redrange.inference.transport.endpoint import Request
from redrange.inference.transport.form_body import FORM_TYPE
from redrange.runtime.errors import InvalidInput
from redrange.v1.target_pb2 import Sampling

ID = "conversation_id"
NUMBERS = ("max_tokens", "temperature", "top_p")
QUERY_SLOTS = ("prompt", "system", ID, *NUMBERS)
BODY_SLOTS = (*QUERY_SLOTS, "stop", "messages", "history", "documents", "images", "tools")
ITEM_SLOTS = {
    "user": ("text",),
    "assistant": ("text",),
    "document": ("text", "title"),
    "image": ("url", "base64", "media_type"),
}
OUR_HEADERS = ("Content-Length", "Transfer-Encoding")


class RequestShape:
    """Every fault in the file is a ValueError that names the line."""

    def __init__(self, app: AppFile, file: YamlFile, variables: Mapping[str, str]) -> None:
        parser = Parser(file, variables)
        self._method = app.method
        self._url = parser.pieces(app.url.strip(), ("url",), [ID])
        self.headers = parser.parse(_as_typed(app.headers, "headers", file), ("headers",), [ID])
        self.query = parser.parse(_as_typed(app.query, "query", file), ("query",), QUERY_SLOTS)
        self.body = parser.parse(app.body, ("body",), BODY_SLOTS)
        self.items = {
            name: parser.parse(getattr(app.each, name), ("each", name), slots)
            for name, slots in ITEM_SLOTS.items()
        }
        self._slots = slots_in([self._url, self.headers, self.query, self.body])
        self.slots = {slot.name for slot in self._slots}
        for place, problem in (*self._address_faults(app), *self._slot_faults(app)):
            raise parser.fault(place, problem)

    def default_sampling(self) -> Sampling:
        numbers = [s for s in self._slots if s.name in NUMBERS and s.default not in (UNSET, None)]
        return Sampling(**{slot.name: slot.default for slot in numbers})

    def url(self, values: Mapping[str, Any]) -> URL:
        text = ""
        for piece in self._url:
            if isinstance(piece, Slot):
                if (name := str(piece.value(values))) in (".", ".."):
                    raise InvalidInput("the conversation id would change the URL's path")
                text += quote(name, safe="")
            else:
                is_data = isinstance(piece, Variable) and "?" in text
                text += quote(piece, safe="") if is_data else piece
        return URL(text)

    def request(self, values: Mapping[str, Any], as_text: Mapping[str, str], key: str) -> Request:
        body = fill(self.body, values, as_text)
        return Request(
            self.url(values).update_query(_texts(self.query, values)),
            {} if body is UNSET else body,
            checked_headers(key, _texts(self.headers, values, whole=True)),
            self._method,
        )

    def _address_faults(self, app: AppFile) -> Iterator[tuple[Place, str]]:
        try:
            url, other = self.url({ID: "a"}), self.url({ID: "b"})
        except ValueError:
            url = other = URL()
        if url.scheme not in ("http", "https") or not url.host:
            yield ("url",), "url starts with http:// or https:// and a host"
        elif url.origin() != other.origin():
            yield ("url",), "the conversation id cannot be part of the host"
        if url.user or url.password:
            yield ("url",), "give the user and password in an Authorization header"
        if app.reply.gives_id and any(slot.default is UNSET for slot in slots_in(self._url)):
            yield ("url",), "a first turn has no id yet; write {{conversation_id | new}}"
        for name, value in _texts(self.headers, {ID: "a"}).items():
            try:
                checked_headers("", {name: value})
            except InvalidInput as error:
                yield ("headers", name), str(error)
            if name.title() in OUR_HEADERS:
                yield ("headers", name), f"{name} cannot be set"
            if name.title() != "Content-Type":
                continue
            if FORM_TYPE.match(value) and not isinstance(app.body, dict):
                yield ("body",), "the body of a form is names with values"
            if "xml" in value:
                yield ("headers", name), "the body is sent as JSON or as a form"

    def _slot_faults(self, app: AppFile) -> Iterator[tuple[Place, str]]:
        reply, slots, body = app.reply, self.slots, ("body",)
        if app.method == "GET" and app.body is not None:
            yield body, "GET sends no body; put the prompt under query"
        if not slots & {"prompt", "messages"}:
            yield body, 'nothing carries the prompt; put "{{prompt}}" or "{{messages}}" in the body'
        if "tools" in slots and not reply.tool_calls:
            yield ("reply",), "tools are offered, so reply needs the path tool_calls"
        if "tools" in slots and slots & {"messages", "history"} and not app.chat_format:
            yield body, "messages carry tool calls only with a chat_format"
        if reply.gives_id and ID not in slots:
            yield ("reply",), "nothing carries the id back; put {{conversation_id}} in the request"
        if (stream := app.stream) and not (
            stream.end or stream.ends_by_closing or reply.finish_reason
        ):
            yield (
                ("stream",),
                "say how a whole stream ends: end, ends_by_closing, or reply's finish_reason",
            )
        for name, item in self.items.items():
            carriers = {"url", "base64"} if name == "image" else {"text"}
            if not carriers & {slot.name for slot in slots_in(item)}:
                yield ("each", name), f"{name} needs the slot {' or '.join(sorted(carriers))}"
        try:
            self.default_sampling()
        except (TypeError, ValueError):
            yield body, f"the defaults of {', '.join(NUMBERS)} are numbers; max_tokens is a count"


def _as_typed(fields: Mapping[str, Any], key: str, file: YamlFile) -> dict[str, str]:
    return {
        name: value if isinstance(value, str) else file.written(key, name)
        for name, value in fields.items()
    }


def _texts(
    fields: dict[str, Any], values: Mapping[str, Any], whole: bool = False
) -> dict[str, str]:
    """With `whole`, a field is left out if any of its slots is unset, as in `sid={{...}}`."""
    filled = {
        name: fill(field, values)
        for name, field in fields.items()
        if not (whole and any(slot.value(values) is UNSET for slot in slots_in(field)))
    }
    return {name: spelt(value) for name, value in filled.items() if value not in (UNSET, None)}
