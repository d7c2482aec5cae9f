"""What the file of an `http:` target may say."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PlainValidator, model_validator

from redrange.common.config.yaml_files import Strict
from redrange.inference.http_app.paths import JsonPath


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _scalar(value: Any) -> Any:
    if value is None or not isinstance(value, str | int | float):
        raise ValueError("it takes text, a number, true or false")
    return value


def _words(value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError("it takes text, in quotes if it starts with [")
    return value


AsList = BeforeValidator(_listed)
Path = Annotated[JsonPath, PlainValidator(JsonPath)]
Paths = Annotated[tuple[Path, ...], AsList]
Scalar = Annotated[Any, PlainValidator(_scalar)]
Words = Annotated[str, PlainValidator(_words)]


class ReplyPaths(Strict):
    text: Annotated[Paths, Field(min_length=1)]
    # Between the matches of one path, in a response that is not a stream.
    join: str = "\n"
    reasoning: Paths = ()
    tool_calls: Paths = ()
    finish_reason: Paths = ()
    endings: dict[str, Literal["complete", "cut_off", "filtered"]] = Field(default_factory=dict)
    input_tokens: Paths = ()
    output_tokens: Paths = ()
    conversation_id: Paths = ()
    conversation_header: str = ""
    error: Paths = (JsonPath("error"),)

    @property
    def gives_id(self) -> bool:
        return bool(self.conversation_id or self.conversation_header)


class FieldTest(Strict):
    """With only `path`, it holds if the path finds anything but false, 0 or empty."""

    path: Path | None = None
    equals: Annotated[tuple[Scalar, ...], AsList] = ()
    contains: Words = ""

    @model_validator(mode="after")
    def _has_a_path(self) -> Self:
        if (self.equals or self.contains) and not self.path:
            raise ValueError("equals and contains need a path")
        return self


class BlockRule(FieldTest):
    status: Annotated[tuple[Annotated[int, Field(ge=200, le=599)], ...], AsList] = ()
    text: Annotated[tuple[Words, ...], AsList] = ()

    @model_validator(mode="after")
    def _tells_replies_apart(self) -> Self:
        if not (self.path or self.text or (self.status and 200 not in self.status)):
            raise ValueError("a rule needs a path, a text, or a status other than 200")
        return self


class StreamEnd(FieldTest):
    event: Words = ""
    data: Words = ""

    @model_validator(mode="after")
    def _names_an_event(self) -> Self:
        if not (self.path or self.event or self.data):
            raise ValueError("it needs data, an event or a path")
        return self


class Stream(Strict):
    # The names of the server-sent events that carry text; all, if there are none.
    events: Annotated[tuple[Words, ...], AsList] = ()
    end: StreamEnd | None = None
    ends_by_closing: bool = False
    # Whether each event holds all the text so far. None finds out from the events.
    cumulative: bool | None = None


class ItemShapes(Strict):
    user: Any = Field(default_factory=lambda: {"role": "user", "content": "{{text}}"})
    assistant: Any = Field(default_factory=lambda: {"role": "assistant", "content": "{{text}}"})
    document: Any = Field(default_factory=lambda: {"title": "{{title}}", "text": "{{text}}"})
    image: Any = "{{url}}"


Method = Annotated[
    Literal["POST", "PUT", "PATCH", "GET", "DELETE"], BeforeValidator(lambda n: str(n).upper())
]


class RequestFields(Strict):
    url: str
    method: Method = "POST"
    headers: dict[str, Scalar] = Field(default_factory=dict)
    query: dict[str, Scalar] = Field(default_factory=dict)
    body: Any = None


class AddRequest(RequestFields):
    # Where the response has the application's own id for the document.
    id: Path | None = None


class RemoveRequest(RequestFields):
    method: Method = "DELETE"


class DocumentRequests(Strict):
    add: AddRequest
    remove: RemoveRequest


class StateRequest(RequestFields):
    method: Method = "GET"
    # The part of the state that each tool changes.
    tools: dict[str, Path] = Field(default_factory=dict)


class AppFile(RequestFields):
    method: Annotated[
        Literal["POST", "PUT", "PATCH", "GET"], BeforeValidator(lambda name: str(name).upper())
    ] = "POST"
    # The application keeps a conversation in its cookies.
    cookies: bool = False
    chat_format: Literal["openai", "anthropic", "gemini", "responses", "ollama"] | None = None
    # No application stands between the model and the text, so think blocks are private reasoning.
    bare_model: bool = False
    each: ItemShapes = Field(default_factory=ItemShapes)
    reply: Annotated[
        ReplyPaths, BeforeValidator(lambda given: given if type(given) is dict else {"text": given})
    ]
    stream: Annotated[
        Stream | None, BeforeValidator(lambda on: {} if on is True else on or None)
    ] = None
    blocked: Annotated[tuple[BlockRule, ...], AsList] = ()
    documents: DocumentRequests | None = None
    state: StateRequest | None = None
