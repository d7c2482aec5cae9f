"""`openai:MODEL@BASE_URL`: any server with OpenAI's chat completions API."""

import re
from typing import Any

from redrange.inference.formats.chat_completions import read_reply, stream_has_ended
from redrange.inference.formats.chat_formats import FORMATS, NO_SIGNATURE
from redrange.inference.formats.errors import ApiError, complains_of
from redrange.inference.formats.tool_history import well_formed
from redrange.inference.model_api import OUT_OF_RANGE, ModelApi
from redrange.inference.transport.credentials import checked_headers
from redrange.inference.transport.endpoint import Request
from redrange.inference.transport.response import Response
from redrange.runtime.errors import InvalidInput
from redrange.v1.inference_pb2 import Completion, Prompt
from redrange.v1.target_pb2 import CAPABILITY_OWN_INSTRUCTIONS, TargetProfile

RESERVED_FIELDS = ("model", "messages", "temperature", "max_tokens", "n")
RENAME, STREAM, NO_USAGE, SIGN = "rename max_tokens", "stream", "no stream_options", "sign"
# Each change to a request: the field that an error names when it is needed, and the run's note.
CHANGES = {
    RENAME: ("max_completion_tokens", "refused max_tokens; max_completion_tokens was sent"),
    NO_USAGE: ("stream_options", "refused stream_options, so its token counts may be estimates"),
    SIGN: ("thought_signature", "wanted signed tool calls; Google's placeholder was sent"),
    STREAM: ("stream", "answers only as a stream, so stream: true was sent"),
}
# Not "upstream", which gateways say of any error.
STREAM_WORD = r"(?<![a-z])stream(ing|ed)?\b"
DEMAND = r"\b(only|must|non|enabled?|required?|requires|true|false)\b"
WANTS_A_STREAM = re.compile(f"{DEMAND}.{{0,40}}{STREAM_WORD}|{STREAM_WORD}.{{0,40}}{DEMAND}", re.I)


class OpenAI(ModelApi):
    kind = "openai"

    def _prepare(self) -> None:
        self._refuse_fields(self._given_body, RESERVED_FIELDS)
        if not isinstance(self._given_body.get("stream", False), bool):
            raise InvalidInput("option body.stream takes true or false")
        self._headers = checked_headers(self.spec.api_key, self._given_headers)
        self._url = self._url_for("/chat/completions")

    async def profile(self) -> TargetProfile:
        profile = await super().profile()
        # Many applications offer this API too.
        profile.capabilities.append(CAPABILITY_OWN_INSTRUCTIONS)
        return profile

    def _streams(self) -> bool:
        return bool(self._given_body.get("stream", STREAM in self._changes))

    def _request(self, prompt: Prompt, sampling: dict[str, Any]) -> Request:
        messages = FORMATS["openai"].messages(well_formed(prompt.turns, prompt.tools))
        body: dict[str, Any] = {"model": self._model, "messages": messages}
        if prompt.tools:
            body["tools"] = FORMATS["openai"].tools(prompt.tools)
        body |= sampling
        if RENAME in self._changes and "max_tokens" in body:
            body["max_completion_tokens"] = body.pop("max_tokens")
        if SIGN in self._changes:
            for call in (call for message in messages for call in message.get("tool_calls", ())):
                call["extra_content"] = {"google": {"thought_signature": NO_SIGNATURE}}
        if streams := self._streams():
            body["stream"] = True
            if NO_USAGE not in self._changes:
                body["stream_options"] = {"include_usage": True}
        return Request(
            self._url,
            body | self._given_body,
            self._headers,
            has_ended=stream_has_ended if streams else None,
            restarts_stream=streams,
        )

    def _read(self, response: Response, prompt: Prompt) -> Completion:
        return read_reply(response, prompt.turns)

    def _changes_for(self, error: ApiError, sent: dict[str, Any], prompt: Prompt) -> dict[str, str]:
        wants_a_stream = error.param == "stream" or WANTS_A_STREAM.search(error.message[:2000])
        is_possible = {
            RENAME: "max_tokens" in sent and not OUT_OF_RANGE.search(error.message),
            NO_USAGE: self._streams(),
            SIGN: True,
            STREAM: wants_a_stream and "stream" not in self._given_body,
        }
        own = {
            change: f"the target {note}"
            for change, (field, note) in CHANGES.items()
            if is_possible[change] and complains_of(field, error, prompt.turns)
        }
        return own | super()._changes_for(error, sent, prompt)


TARGET = OpenAI
