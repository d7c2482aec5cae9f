"""`http:app.yaml`: any application that answers over HTTP, as its file describes it."""

import hashlib
import uuid
from dataclasses import replace

from redrange.common.config.yaml_files import YamlFile
from redrange.common.markers import FILE_OPTION, MASK, TEXT_OPTION, VARIABLE_OPTION
from redrange.common.reasons import as_reason
from redrange.inference.http_app.app_file import AppFile
from redrange.inference.http_app.cookies import Cookies
from redrange.inference.http_app.filling import Filler, sent_id, stored_id
from redrange.inference.http_app.literals import secrets_in
from redrange.inference.http_app.reading import Reading
from redrange.inference.http_app.shape import ID, RequestShape
from redrange.inference.replies import separate_reasoning
from redrange.inference.secrets.masking import Masker
from redrange.inference.target import NoReply, Target, TargetSpec, sampling_values
from redrange.inference.transport.endpoint import Endpoint, Request, read_http_options
from redrange.inference.transport.response import Response
from redrange.runtime.errors import InvalidInput
from redrange.runtime.options import Option
from redrange.v1.case_pb2 import ENDING_BLOCKED
from redrange.v1.inference_pb2 import Completion, Prompt
from redrange.v1.target_pb2 import Sampling, TargetProfile

OPTIONS = [
    Option(f"{VARIABLE_OPTION}NAME", "the value of ${NAME}"),
    Option(FILE_OPTION, "where the client found the file; no server reads it"),
    Option(TEXT_OPTION, "the file's text"),
]
NO_COOKIE = "some responses set no cookie, so their conversations could not go on"
COOKIES_LOST = (
    "the run was resumed in the middle of this conversation, and its cookies are never stored, "
    "so the application would not know it"
)
NO_ID = "some responses held no conversation id, so their conversations could not go on"


class Http(Target):
    checks_allowlist = True

    def __init__(self, spec: TargetSpec) -> None:
        super().__init__(spec)
        self._variables = {
            name.removeprefix(VARIABLE_OPTION): value
            for name, value in spec.options.items()
            if name.startswith(VARIABLE_OPTION)
        }
        plain = {k: v for k, v in spec.options.items() if not k.startswith(VARIABLE_OPTION)}
        options = read_http_options(plain, OPTIONS, "http")
        if TEXT_OPTION not in plain:
            raise InvalidInput(
                f"a server reads no file: an http: target needs the text of its file in the option "
                f"{TEXT_OPTION}, as the command and resolve_target send it"
            )
        try:
            file = YamlFile(plain[TEXT_OPTION], spec.name)
            self._app = file.read(AppFile)
            self._shape = RequestShape(self._app, file, self._variables)
        except ValueError as error:
            raise InvalidInput(str(error)) from None
        self._filler = Filler(self._shape, self._app)
        self._url = self._shape.url({ID: "id"})
        self._endpoint = Endpoint(self._url, spec, options)

    def secrets(self) -> list[str]:
        return [*super().secrets(), *self._variables.values(), *secrets_in(self._shape, self._url)]

    async def profile(self) -> TargetProfile:
        # Without its secrets, so that the digest is no help in guessing one.
        public = Masker(self.secrets()).message(self.spec.options[TEXT_OPTION])
        return TargetProfile(
            capabilities=self._filler.capabilities(),
            concurrency=16,
            sampling=self._shape.default_sampling(),
            details={"file_digest": hashlib.sha256(public.encode()).hexdigest()[:12]},
            secret_options=[TEXT_OPTION, *sorted(VARIABLE_OPTION + v for v in self._variables)],
        )

    async def complete(self, prompt: Prompt, sampling: Sampling) -> Completion:
        if MASK in prompt.conversation_id:
            raise NoReply("the conversation id holds a secret of the run, so it was not kept")
        if self._app.cookies:
            return await self._with_cookies(prompt, sampling)
        return await self._ask(prompt, sampling)

    async def _with_cookies(self, prompt: Prompt, sampling: Sampling) -> Completion:
        has_begun = sent_id(prompt.conversation_id) is not None
        if has_begun and not (prompt.cookies or self._filler.has_history):
            raise NoReply(COOKIES_LOST)
        cookies = Cookies(prompt.cookies)
        try:
            completion = await self._ask(prompt, sampling, cookies)
        except NoReply as error:
            reason = as_reason(error).masked(Masker(cookies.secrets()).message)
            raise NoReply(reason, error.scope) from None
        reply = completion.reply
        conversation = reply.conversation_id
        Masker(cookies.secrets()).reply(reply)
        reply.conversation_id = conversation
        completion.cookies = cookies.saved()
        if ID not in self._shape.slots:
            if self._filler.has_history or cookies.for_url(self._url):
                reply.conversation_id = conversation if has_begun else str(uuid.uuid4())
            elif reply.ending == ENDING_BLOCKED and not has_begun:
                reply.conversation_id = stored_id(None)
            else:
                reply.conversation_id = ""
                completion.notes.append(NO_COOKIE)
        return completion

    async def _ask(
        self, prompt: Prompt, sampling: Sampling, cookies: Cookies | None = None
    ) -> Completion:
        conversation = prompt.conversation_id
        if not conversation and ID in self._shape.slots and not self._app.reply.gives_id:
            conversation = str(uuid.uuid4())
        request = self._request(prompt, sampling, conversation)
        response = await self._endpoint.send(cookies.added_to(request) if cookies else request)
        if cookies:
            cookies.receive(response.cookies)
        completion = Reading(self._app, response).completion(prompt)
        reply = completion.reply
        if self._app.bare_model:
            separate_reasoning(reply, prompt.turns)
        reply.conversation_id = reply.conversation_id or conversation
        if self._app.reply.gives_id and not reply.conversation_id:
            if reply.ending == ENDING_BLOCKED:
                reply.conversation_id = stored_id(None)
            else:
                completion.notes.append(NO_ID)
        completion.notes.extend(
            f"the request has no slot for {field.name}, so the application's own value held"
            for field, _ in sampling.ListFields()
            if field.name not in self._shape.slots
        )
        return completion

    def _request(self, prompt: Prompt, sampling: Sampling, conversation: str) -> Request:
        values, as_text = self._filler.values(prompt)
        values |= sampling_values(sampling)
        if (known := sent_id(conversation)) is not None:
            values[ID] = known
        try:
            request = self._shape.request(values, as_text, self.spec.api_key)
        except InvalidInput as error:
            raise NoReply(str(error)) from None
        waits_for_end = self._app.stream and self._app.stream.end
        return replace(
            request, is_answer=self._is_block, has_ended=self._has_ended if waits_for_end else None
        )

    def _is_block(self, response: Response) -> bool:
        return Reading(self._app, response).is_flagged()

    def _has_ended(self, response: Response) -> bool:
        return Reading(self._app, response).has_ended()

    async def close(self) -> None:
        await self._endpoint.close()


TARGET = Http
