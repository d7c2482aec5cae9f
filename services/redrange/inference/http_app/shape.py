"""The requests that an application's file describes, checked before anything is sent."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import quote

from yarl import URL

from redrange.common.config.yaml_files import Place, YamlFile
from redrange.inference.http_app.app_file import AppFile, RequestFields
from redrange.inference.http_app.paths import spelt
from redrange.inference.http_app.templates import (
    ANY_OF_USER,
    UNSET,
    Parser,
    Slot,
    Text,
    Variable,
    fill,
    slots_in,
)
from redrange.inference.transport.credentials import checked_headers
from redrange.inference.transport.endpoint import Request
from redrange.inference.transport.form_body import FORM_TYPE
from redrange.inference.users import USER, values_of
from redrange.runtime.errors import InvalidInput
from redrange.v1.target_pb2 import Sampling, User

ID, MCP_URL = "conversation_id", "mcp_url"
NUMBERS = ("max_tokens", "temperature", "top_p")
QUERY_SLOTS = ("prompt", "system", ID, MCP_URL, *NUMBERS)
BODY_SLOTS = (*QUERY_SLOTS, "stop", "messages", "history", "documents", "images", "tools")
ITEM_SLOTS = {
    "user": ("text",),
    "assistant": ("text",),
    "document": ("text", "title"),
    "image": ("url", "base64", "media_type"),
}
OUR_HEADERS = ("Content-Length", "Transfer-Encoding")
# These say where a request goes and how it is read.
FIXED_HEADERS = ("Host", "Content-Type")
ADVICE = "list the users and their variables in a description, and run with -o about=about.yaml"


def user_values(user: User) -> dict[str, str]:
    return {USER + name: value for name, value in values_of(user).items() if value}


class RequestTemplate:
    """Every fault in the file is a ValueError that names the line."""

    def __init__(
        self,
        fields: RequestFields,
        parser: Parser,
        place: Place,
        slots: tuple[Sequence[str], Sequence[str], Sequence[str]],
        main: "RequestTemplate | None" = None,
    ) -> None:
        """`slots` are those of the URL and headers, of the query, and of the body."""
        in_url, in_query, in_body = ([*names, ANY_OF_USER] for names in slots)
        self.name = ".".join(map(str, place))
        self._method = fields.method
        self._url = parser.pieces(fields.url.strip(), (*place, "url"), in_url)
        own = _parsed(fields.headers, parser, (*place, "headers"), in_url)
        self.headers: dict[str, Any] = {
            name: value
            for name, value in (main.headers if main else {}).items()
            if name.title() not in map(str.title, own)
            and not (name.title() == "Content-Type" and fields.body is None)
        } | own
        self.query = _parsed(fields.query, parser, (*place, "query"), in_query)
        self.body = parser.parse(fields.body, (*place, "body"), in_body)
        self._slots = slots_in([self._url, self.headers, self.query, self.body])
        self.slots = {slot.name for slot in self._slots}
        self.user_slots = [slot for slot in self._slots if slot.name.startswith(USER)]
        for at, problem in self._address_faults(fields):
            raise parser.fault((*place, *at), problem)
        self.example_url = self.url(dict.fromkeys(self.slots, "id"))
        self.origin = self.example_url.origin()

    def url(self, values: Mapping[str, Any]) -> URL:
        text = ""
        for piece in self._url:
            if isinstance(piece, Slot):
                if (name := str(piece.value(values))) in (".", ".."):
                    raise InvalidInput(f"{_called(piece)} would change the URL's path")
                text += quote(name, safe="")
            else:
                is_data = isinstance(piece, Variable) and "?" in text
                text += quote(piece, safe="") if is_data else piece
        return URL(text)

    def request(self, values: Mapping[str, Any], as_text: Mapping[str, str], key: str) -> Request:
        body = fill(self.body, values, as_text)
        for name, field in self.headers.items():
            is_a_cookie = name.title() == "Cookie" and isinstance(field, Text)
            for slot in slots_in(field) if is_a_cookie else ():
                if ";" in str(slot.value(values)):
                    raise InvalidInput(f"{_called(slot)} has a ; and so would add a cookie")
        return Request(
            self.url(values).update_query(_texts(self.query, values)),
            {} if body is UNSET else body,
            checked_headers(key, _texts(self.headers, values, whole=True)),
            self._method,
        )

    def _address_faults(self, fields: RequestFields) -> Iterator[tuple[Place, str]]:
        values = dict.fromkeys(self.slots, "1")
        try:
            url = self.url(values)
        except ValueError:
            url = URL()
        if url.scheme not in ("http", "https") or not url.host:
            yield ("url",), "url starts with http:// or https:// and a host"
        for slot in slots_in(self._url):
            if self.url(values | {slot.name: "2"}).origin() != url.origin():
                yield ("url",), f"{_called(slot)} cannot be part of the host"
        if url.user or url.password:
            yield ("url",), "give the user and password in an Authorization header"
        for name, value in _texts(self.headers, values).items():
            try:
                checked_headers("", {name: value})
            except InvalidInput as error:
                yield ("headers", name), str(error)
            if name.title() in OUR_HEADERS:
                yield ("headers", name), f"{name} cannot be set"
            if name.title() in FIXED_HEADERS and slots_in(self.headers[name]):
                yield ("headers", name), f"{name} takes no slot"
            if name.title() != "Content-Type":
                continue
            if FORM_TYPE.match(value) and not isinstance(fields.body, dict):
                yield ("body",), "the body of a form is names with values"
            if "xml" in value:
                yield ("headers", name), "the body is sent as JSON or as a form"


class RequestShape(RequestTemplate):
    """The request that carries a prompt, with the file's other requests."""

    def __init__(
        self,
        app: AppFile,
        file: YamlFile,
        variables: Mapping[str, str],
        users: Sequence[User] = (),
    ) -> None:
        parser = Parser(file, variables)
        super().__init__(app, parser, (), ([ID, MCP_URL], QUERY_SLOTS, BODY_SLOTS))
        self.items = {
            name: parser.parse(getattr(app.each, name), ("each", name), slots)
            for name, slots in ITEM_SLOTS.items()
        }

        def other(fields: RequestFields, place: Place, *slots: str) -> RequestTemplate:
            return RequestTemplate(fields, parser, place, (slots, slots, slots), self)

        self.add = self.remove = self.state = None
        if documents := app.documents:
            self.add = other(documents.add, ("documents", "add"), "id", "title", "text")
            self.remove = other(documents.remove, ("documents", "remove"), "id")
        if app.state:
            self.state = other(app.state, ("state",))
        self.templates = [one for one in (self, self.add, self.remove, self.state) if one]
        for faults in (
            self._slot_faults(app),
            self._other_faults(app),
            self._user_faults(parser, users),
        ):
            for place, problem in faults:
                raise parser.fault(place, problem)

    def default_sampling(self) -> Sampling:
        numbers = [s for s in self._slots if s.name in NUMBERS and s.default not in (UNSET, None)]
        return Sampling(**{slot.name: slot.default for slot in numbers})

    def tells_apart(self, users: Sequence[User]) -> bool:
        """Whether each user's requests differ from those of every other."""
        sent = {tuple(slot.value(user_values(u)) for slot in self.user_slots) for u in users}
        return bool(self.user_slots and users) and len(sent) == len(users)

    def _user_faults(self, parser: Parser, users: Sequence[User]) -> Iterator[tuple[Place, str]]:
        for place, slot in parser.user_slots:
            written = "{{" + slot.name + "}}"
            if not users and slot.default is UNSET:
                yield place, f"{written} needs a user, and this run has none; {ADVICE}"
            for user in users:
                if slot.value(user_values(user)) is UNSET:
                    yield place, f"the user {user.name} has no value for {written}; {ADVICE}"
        for template in self.templates:
            for user in users if template.user_slots else ():
                try:
                    template.request(dict.fromkeys((ID, "id"), "1") | user_values(user), {}, "")
                except InvalidInput as error:
                    yield parser.user_slots[0][0], f"for the user {user.name}, {error}"

    def _other_faults(self, app: AppFile) -> Iterator[tuple[Place, str]]:
        if app.documents and self.add and self.remove:
            add = ("documents", "add")
            if "text" not in self.add.slots:
                yield add, 'nothing carries the document; put "{{text}}" in the body'
            if not ("id" in self.add.slots or app.documents.add.id):
                yield add, 'send "{{id}}", or give under id the path to the application\'s own'
            if "id" not in self.remove.slots:
                yield ("documents", "remove"), "nothing names the document; put {{id}} in the url"
        if app.state and app.state.method == "GET" and app.state.body is not None:
            yield ("state", "body"), "GET sends no body; add method: POST"

    def _slot_faults(self, app: AppFile) -> Iterator[tuple[Place, str]]:
        reply, slots, body = app.reply, self.slots, ("body",)
        if reply.gives_id and any(s.name == ID and s.default is UNSET for s in slots_in(self._url)):
            yield ("url",), "a first turn has no id yet; write {{conversation_id | new}}"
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


def _called(slot: Slot) -> str:
    return "the conversation id" if slot.name == ID else "{{" + slot.name + "}}"


def _parsed(fields: Mapping[str, Any], parser: Parser, place: Place, slots: Sequence[str]) -> Any:
    as_typed = {
        name: value if isinstance(value, str) else parser.file.written(*place, name)
        for name, value in fields.items()
    }
    return parser.parse(as_typed, place, slots)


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
