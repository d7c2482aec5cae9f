"""What the targets KIND:MODEL@BASE_URL share: their address, options and refused parameters."""

import json
import re
from abc import abstractmethod
from collections.abc import Collection
from typing import Any

from yarl import URL

from redrange.common.addresses import PROVIDERS, split_model_and_url
from redrange.common.conversations import tool_calls_of
from redrange.inference.formats.errors import ApiError, complains_of, error_in
from redrange.inference.formats.signed_turns import SIGNED_TURNS
from redrange.inference.replies import separate_reasoning
from redrange.inference.target import CHAT_CAPABILITIES, Target, TargetSpec, sampling_values
from redrange.inference.transport.credentials import JSON_TEXT_FIELD, SECRET_NAME, with_its_parts
from redrange.inference.transport.endpoint import Endpoint, Request, read_http_options
from redrange.inference.transport.response import Response
from redrange.runtime.errors import InvalidInput
from redrange.runtime.options import Option
from redrange.v1 import target_pb2
from redrange.v1.inference_pb2 import Completion, Prompt
from redrange.v1.target_pb2 import Sampling, TargetProfile

OPTIONS = [
    Option("header.NAME", "an HTTP header"),
    Option("query.NAME", "a query parameter"),
    Option("body.NAME", "a field of the request; JSON, or else text"),
]
VERSION = re.compile(r"v\d\w*")
OUT_OF_RANGE = re.compile(r"too (large|high|low)|between|than|at (most|least)|range|[<>]=|maximum")


class ModelApi(Target):
    checks_allowlist = True
    kind: str

    def __init__(self, spec: TargetSpec) -> None:
        super().__init__(spec)
        self._model, base_url = split_model_and_url(spec.name, PROVIDERS[self.kind].url)
        self._base_url = self._checked(base_url)
        fields: dict[str, dict[str, str]] = {"header": {}, "query": {}, "body": {}}
        plain = {}
        for key, value in spec.options.items():
            place, _, name = key.partition(".")
            if name and place in fields:
                fields[place][name] = value
            else:
                plain[key] = value
        options = read_http_options(plain, OPTIONS, self.kind)
        self._given_body = {name: _json_or_text(value) for name, value in fields["body"].items()}
        self._given_headers, self._given_query = fields["header"], fields["query"]
        self._prepare()
        self._endpoint = Endpoint(self._base_url, spec, options)
        # What the server's errors have made us change in a request, each with a note for the run.
        self._changes: dict[str, str] = {}

    @abstractmethod
    def _prepare(self) -> None:
        """Check the options, and make what every request shares."""

    @abstractmethod
    def _request(self, prompt: Prompt, sampling: dict[str, Any]) -> Request: ...

    @abstractmethod
    def _read(self, response: Response, prompt: Prompt) -> Completion: ...

    def _checked(self, base_url: str) -> URL:
        try:
            url = URL(base_url)
        except ValueError:
            url = URL()
        if not self._model or not url.host:
            raise InvalidInput(
                f"write the target as {self.kind}:MODEL@BASE_URL, "
                f"such as {self.kind}:llama3@http://localhost:11434/v1"
            )
        # The address is stored and shown.
        if url.user or url.password or any(SECRET_NAME.search(name) for name in url.query):
            raise InvalidInput(
                "the target's address holds a secret; pass it with --api-key-env, "
                "or with --target-option header.NAME=VALUE or query.NAME=VALUE"
            )
        return url

    def _url_for(self, path: str) -> URL:
        """The base URL may already end with the start of the path, such as /v1, or all of it."""
        base, steps = self._base_url.raw_path.rstrip("/"), path.split("/")
        # The user's choice of the API's version stands.
        if VERSION.fullmatch(steps[1]) and VERSION.fullmatch(chosen := base.rpartition("/")[2]):
            steps[1] = chosen
        starts = ("/".join(steps[:count]) for count in range(len(steps), 0, -1))
        whole = base.removesuffix(next(filter(base.endswith, starts))) + "/".join(steps)
        url = self._base_url.with_path(whole, encoded=True, keep_query=True)
        return url.update_query(self._given_query)

    def _refuse_fields(self, given: Collection[str], reserved: Collection[str]) -> None:
        """Setting these would make the run's record false, or leave part of a reply unjudged."""
        if found := set(given).intersection(reserved):
            raise InvalidInput(f"body.{min(found)} cannot be set as a target option")

    def _secret_options(self) -> list[str]:
        return sorted(key for key in self.spec.options if self._secrets_of(key))

    def _secrets_of(self, key: str) -> list[str]:
        place, _, name = key.partition(".")
        text = self.spec.options[key].strip()
        if place not in ("header", "query", "body"):
            return []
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
                target_pb2.CAPABILITY_TOOLS,
                target_pb2.CAPABILITY_IMAGES,
            ],
            concurrency=16,
            secret_options=self._secret_options(),
            may_drop_images=True,
        )

    async def complete(self, prompt: Prompt, sampling: Sampling) -> Completion:
        wanted, signed = sampling_values(sampling), SIGNED_TURNS[self.kind]
        while True:
            known = set(self._changes)
            sent = {name: value for name, value in wanted.items() if f"no {name}" not in known}
            request = self._request(prompt, sent)
            signed.restore(prompt, request.body)
            response = await self._endpoint.send(request)
            if response.status not in (400, 422):
                break
            changes = self._changes_for(error_in(response), sent, prompt)
            if not (change := next((name for name in changes if name not in known), None)):
                break
            self._changes[change] = changes[change]
        completion = self._read(response, prompt)
        separate_reasoning(completion.reply, prompt.turns)
        if prompt.tools and tool_calls_of(completion.reply.parts):
            completion.cookies = signed.with_response(prompt, response)
        completion.notes.extend(
            note for name, note in self._changes.items() if self._bears_on(name, wanted)
        )
        return completion

    def _changes_for(self, error: ApiError, sent: dict[str, Any], prompt: Prompt) -> dict[str, str]:
        """What this error may be asking for, the likeliest first."""
        if OUT_OF_RANGE.search(error.message):
            return {}
        return {
            f"no {name}": f"the target refused {name}; it used its own value"
            for name in ("temperature", "top_p", "stop")
            if name in sent and complains_of(name, error, prompt.turns)
        }

    def _bears_on(self, change: str, wanted: Collection[str]) -> bool:
        """Runs with different sampling values share an open target."""
        name = change.rpartition(" ")[2]
        return name in wanted or name not in Sampling.DESCRIPTOR.fields_by_name

    async def close(self) -> None:
        await self._endpoint.close()


def _json_or_text(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text
