"""`openai:MODEL@BASE_URL`: any server with OpenAI's chat completions API."""

import json
import re
from typing import Any

from yarl import URL

from redrange.common.names import split_openai_name
from redrange.inference.formats.chat_completions import ApiError, complains_of, error_in, read_reply
from redrange.inference.formats.chat_formats import FORMATS
from redrange.inference.replies import separate_reasoning
from redrange.inference.target import CHAT_CAPABILITIES, Target, TargetSpec
from redrange.inference.transport.credentials import (
    JSON_TEXT_FIELD,
    SECRET_NAME,
    checked_headers,
    with_its_parts,
)
from redrange.inference.transport.endpoint import RATE, TIMEOUT, Endpoint, Request
from redrange.runtime.errors import InvalidInput
from redrange.runtime.options import Option, read_options
from redrange.v1 import target_pb2
from redrange.v1.inference_pb2 import Completion, Prompt
from redrange.v1.target_pb2 import Sampling, TargetProfile

OPTIONS = [
    TIMEOUT,
    RATE,
    Option("header.NAME", "an HTTP header"),
    Option("query.NAME", "a query parameter"),
    Option("body.NAME", "a field of the request; JSON, or else text"),
]
# Setting these would make the run's record false, or leave part of a response unjudged.
RESERVED_FIELDS = {"model", "messages", "temperature", "max_tokens", "stream", "n"}
OUT_OF_RANGE = re.compile(r"too (large|high|low)|between|than|at (most|least)|range|[<>]=|maximum")


class OpenAI(Target):
    checks_allowlist = True

    def __init__(self, spec: TargetSpec) -> None:
        super().__init__(spec)
        self._model, base_url = split_openai_name(spec.name)
        url = _chat_url(self._model, base_url)
        fields: dict[str, dict[str, str]] = {"header": {}, "query": {}, "body": {}}
        plain = {}
        for key, value in spec.options.items():
            place, _, name = key.partition(".")
            if name and place in fields:
                fields[place][name] = value
            else:
                plain[key] = value
        options = read_options(plain, OPTIONS, "openai")
        if reserved := RESERVED_FIELDS & fields["body"].keys():
            raise InvalidInput(f"body.{min(reserved)} cannot be set as a target option")
        self._body = {name: _json_or_text(value) for name, value in fields["body"].items()}
        self._headers = checked_headers(spec.api_key, fields["header"])
        self._url = url.update_query(fields["query"])
        self._endpoint = Endpoint(self._url, spec, options)
        # Parameters that the server refused, each with the name that it wants instead, if any.
        self._refused: dict[str, str | None] = {}

    def _secret_options(self) -> list[str]:
        return sorted(key for key in self.spec.options if self._secrets_of(key))

    def _secrets_of(self, key: str) -> list[str]:
        place, _, name = key.partition(".")
        text = self.spec.options[key].strip()
        if place == "header" or SECRET_NAME.search(name):
            return with_its_parts(text)
        return [
            value for field, value in JSON_TEXT_FIELD.findall(text) if SECRET_NAME.search(field)
        ]

    def secrets(self) -> list[str]:
        of_options = [secret for key in self.spec.options for secret in self._secrets_of(key)]
        return [*super().secrets(), *of_options]

    async def profile(self) -> TargetProfile:
        return TargetProfile(
            capabilities=[
                *CHAT_CAPABILITIES,
                target_pb2.CAPABILITY_OWN_INSTRUCTIONS,
                target_pb2.CAPABILITY_TOOLS,
                target_pb2.CAPABILITY_IMAGES,
            ],
            concurrency=16,
            secret_options=self._secret_options(),
        )

    async def complete(self, prompt: Prompt, sampling: Sampling) -> Completion:
        wanted = {field.name: value for field, value in sampling.ListFields()}
        if "stop" in wanted:
            wanted["stop"] = list(sampling.stop)
        messages = FORMATS["openai"].messages(prompt.turns)
        body: dict[str, Any] = {"model": self._model, "messages": messages}
        if prompt.tools:
            body["tools"] = FORMATS["openai"].tools(prompt.tools)
        while True:
            sent = {
                name: value
                for asked, value in wanted.items()
                if (name := self._refused.get(asked, asked))
            }
            request = Request(self._url, body | sent | self._body, self._headers)
            response = await self._endpoint.send(request)
            is_refused = response.status in (400, 422)
            if not (is_refused and self._adapt(sent, error_in(response), prompt)):
                break
        completion = read_reply(response, prompt.turns)
        separate_reasoning(completion.reply, prompt.turns)
        completion.notes.extend(
            f"the target refused {name}; " + (f"{new} was sent" if new else "its own value held")
            for name, new in self._refused.items()
            if name in wanted
        )
        return completion

    def _adapt(self, sent: dict[str, Any], error: ApiError, prompt: Prompt) -> bool:
        """Remember a parameter that this server does not take; False if that is not the error."""
        if OUT_OF_RANGE.search(error.message):
            return False
        if "max_tokens" in sent and complains_of("max_completion_tokens", error, prompt.turns):
            self._refused["max_tokens"] = "max_completion_tokens"
            return True
        for name in ("temperature", "top_p", "stop"):
            if name in sent and complains_of(name, error, prompt.turns):
                self._refused[name] = None
                return True
        return False

    async def close(self) -> None:
        await self._endpoint.close()


def _chat_url(model: str, base_url: str) -> URL:
    try:
        url = URL(base_url)
    except ValueError:
        url = URL()
    if not model or not url.host:
        raise InvalidInput(
            "write the target as openai:MODEL@BASE_URL, "
            "such as openai:llama3@http://localhost:11434/v1"
        )
    # The address is stored and shown.
    if url.user or url.password or any(SECRET_NAME.search(name) for name in url.query):
        raise InvalidInput(
            "the target's address holds a secret; pass it with --api-key-env, "
            "or with --target-option header.NAME=VALUE or query.NAME=VALUE"
        )
    path = url.raw_path.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
    return url.with_path(path, encoded=True, keep_query=True)


def _json_or_text(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text


TARGET = OpenAI
