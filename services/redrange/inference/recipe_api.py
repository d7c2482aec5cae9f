"""A provider's API whose requests and replies a file in `recipes/` describes."""

from dataclasses import replace
from importlib import resources
from typing import Any
from urllib.parse import quote

from redrange.common.addresses import PROVIDERS
from redrange.common.config.yaml_files import YamlFile, leaves
from redrange.inference.formats.events import comes_in_pieces
from redrange.inference.http_app.app_file import AppFile
from redrange.inference.http_app.filling import Filler
from redrange.inference.http_app.reading import Reading
from redrange.inference.http_app.shape import RequestShape
from redrange.inference.http_app.templates import Slot
from redrange.inference.model_api import ModelApi
from redrange.inference.target import NoReply
from redrange.inference.transport.credentials import checked_headers
from redrange.inference.transport.endpoint import Request
from redrange.inference.transport.response import Response
from redrange.runtime.errors import InvalidInput
from redrange.v1.case_pb2 import FAILURE_SCOPE_UNCERTAIN
from redrange.v1.inference_pb2 import Completion, Prompt
from redrange.v1.target_pb2 import Sampling, TargetProfile

RESERVED_FIELDS = ("model", "stream", "background", "generationConfig.candidateCount")


class RecipeApi(ModelApi):
    # The variable by which the recipe names the model.
    model_variable: str

    def _prepare(self) -> None:
        provider, name = PROVIDERS[self.kind], f"{self.kind}.yaml"
        text = (resources.files("redrange.inference") / "recipes" / name).read_text("utf-8")
        file = YamlFile(text, name)
        app = file.read(AppFile)
        key_variable = provider.key_variables[0]
        if not self.spec.api_key:
            headers = {name: v for name, v in app.headers.items() if key_variable not in str(v)}
            app = app.model_copy(update={"headers": headers})
        variables = {
            # Only the path is taken from the recipe's URL.
            provider.url_variable: "http://base",
            key_variable: self.spec.api_key,
            self.model_variable: self._model_in(app),
        }
        try:
            self._shape = RequestShape(app, file, variables)
        except ValueError:
            raise InvalidInput("the API key has a character that HTTP does not allow") from None
        self._app, self._filler = app, Filler(self._shape, app)
        self._url = self._url_for(self._shape.url({}).raw_path)
        self._headers = checked_headers("", self._given_headers)
        slotted = [_name(place) for place, leaf in leaves(self._shape.body) if type(leaf) is Slot]
        given = [
            _name(place[:depth]) for place, _ in leaves(self._given_body) for depth in (1, 2, 3)
        ]
        self._refuse_fields([*self._given_body, *given], [*slotted, *RESERVED_FIELDS])

    def _model_in(self, app: AppFile) -> str:
        if self.model_variable in app.url:
            return quote(self._model.removeprefix("models/"), safe="")
        return self._model

    async def profile(self) -> TargetProfile:
        profile = await super().profile()
        profile.sampling.CopyFrom(self._shape.default_sampling())
        return profile

    async def complete(self, prompt: Prompt, sampling: Sampling) -> Completion:
        completion = await super().complete(prompt, sampling)
        completion.notes.extend(
            f"this API has no {field.name}, so it was not sent"
            for field, _ in sampling.ListFields()
            if field.name not in self._shape.slots
        )
        return completion

    def _request(self, prompt: Prompt, sampling: dict[str, Any]) -> Request:
        values, as_text = self._filler.values(prompt)
        request = self._shape.request(values | sampling, as_text, "")
        return replace(
            request,
            url=self._url,
            body=_merged(request.body, self._given_body),
            headers={**request.headers, **self._headers},
        )

    def _read(self, response: Response, prompt: Prompt) -> Completion:
        if response.status < 300 and comes_in_pieces(response) and response.json() is None:
            raise NoReply(
                f"the server sent a stream, which {self.kind}: does not ask for or read; "
                "turn the server's streaming off, or use openai: or an http: file with stream",
                FAILURE_SCOPE_UNCERTAIN,
            )
        return Reading(self._app, response).completion(prompt)


def _name(place: tuple[Any, ...]) -> str:
    """A field in a list, such as the system prompt's text, takes the whole list."""
    keys = next((place[:at] for at, step in enumerate(place) if isinstance(step, int)), place)
    return ".".join(keys)


def _merged(own: Any, given: Any) -> Any:
    if isinstance(own, dict) and isinstance(given, dict):
        return own | {key: _merged(own.get(key), value) for key, value in given.items()}
    return own if isinstance(own, dict) else given
