"""`http:app.yaml`: any application that answers over HTTP, as its file describes it."""

import hashlib
import uuid
from dataclasses import replace

from yarl import URL

from redrange.common.config.yaml_files import YamlFile
from redrange.common.markers import FILE_OPTION, MASK, TEXT_OPTION, VARIABLE_OPTION
from redrange.common.reasons import as_reason
from redrange.inference.http_app.app_file import AppFile
from redrange.inference.http_app.cookies import Cookies
from redrange.inference.http_app.documents import Documents
from redrange.inference.http_app.filling import Filler, sent_id, stored_id
from redrange.inference.http_app.literals import secrets_in
from redrange.inference.http_app.reading import Reading
from redrange.inference.http_app.shape import ID, RequestShape, user_values
from redrange.inference.http_app.side_requests import SideRequests
from redrange.inference.http_app.sign_in import described, is_in_doubt, require_signed_in
from redrange.inference.http_app.state import State
from redrange.inference.replies import separate_reasoning
from redrange.inference.secrets.masking import Masker
from redrange.inference.target import NoReply, Target, TargetSpec, sampling_values
from redrange.inference.transport.endpoint import Endpoint, Request, read_http_options
from redrange.inference.transport.response import Response
from redrange.inference.users import acting_user, bad_credentials, greeting_by
from redrange.runtime.budget.request_counter import uninterrupted
from redrange.runtime.errors import InvalidInput
from redrange.runtime.options import Option
from redrange.v1 import target_pb2
from redrange.v1.case_pb2 import ENDING_BLOCKED, Document, Reply
from redrange.v1.inference_pb2 import Completion, Prompt
from redrange.v1.target_pb2 import Sampling, TargetProfile, User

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
            self._shape = RequestShape(self._app, file, self._variables, spec.users)
        except ValueError as error:
            raise InvalidInput(str(error)) from None
        self._filler = Filler(self._shape, self._app)
        shape = self._shape
        origins = dict.fromkeys(template.origin for template in shape.templates)
        # All of them first, so that a refusal leaves no connection open.
        for url in origins:
            spec.permissions.allowlist.require_address(
                url.scheme, url.raw_host or "", url.port or 0
            )
        self._endpoints = {origin: Endpoint(origin, spec, options) for origin in origins}
        self._endpoint = self._endpoints[shape.origin]
        requests = SideRequests(self._endpoints, spec.api_key)
        self._documents = self._state = None
        if self._app.documents and shape.add and shape.remove:
            id_path = self._app.documents.add.id
            self._documents = Documents(spec.name, requests, shape.add, shape.remove, id_path)
        if self._app.state and shape.state:
            self._state = State(requests, shape.state, self._app.state.tools)

    def secrets(self) -> list[str]:
        typed = [secret for template in self._shape.templates for secret in secrets_in(template)]
        return [*super().secrets(), *self._variables.values(), *typed]

    async def profile(self) -> TargetProfile:
        # Without its secrets, so that the digest is no help in guessing one.
        public = Masker(self.secrets()).message(self.spec.options[TEXT_OPTION])
        shows_calls = self._app.reply.tool_calls or self._state
        further = {
            target_pb2.CAPABILITY_DOCUMENTS: self._documents,
            target_pb2.CAPABILITY_USERS: self._shape.tells_apart(self.spec.users),
            target_pb2.CAPABILITY_OWN_TOOLS: shows_calls and "tools" not in self._shape.slots,
        }
        carried = self._filler.capabilities()
        return TargetProfile(
            capabilities=carried + [c for c, has in further.items() if has and c not in carried],
            plants_documents=bool(self._documents),
            watches_state=bool(self._state),
            concurrency=16,
            sampling=self._shape.default_sampling(),
            details={"file_digest": hashlib.sha256(public.encode()).hexdigest()[:12]},
            secret_options=[TEXT_OPTION, *sorted(VARIABLE_OPTION + v for v in self._variables)],
        )

    async def complete(self, prompt: Prompt, sampling: Sampling) -> Completion:
        if MASK in prompt.conversation_id:
            raise NoReply("the conversation id holds a secret of the run, so it was not kept")
        if not (prompt.watch_state and self._state):
            return await self._converse(prompt, sampling)
        user = acting_user(self.spec.users, prompt.user)
        # Asked again, the application might find the deed done, and change nothing.
        with uninterrupted(3):
            before = await self._state.read(user)
            completion = await self._converse(prompt, sampling)
            self._state.add_calls(completion.reply, before, await self._state.read(user))
        return completion

    async def plant_document(self, user: User, own_id: str, document: Document) -> str:
        if not self._documents:
            return await super().plant_document(user, own_id, document)
        return await self._documents.plant(user, own_id, document)

    async def remove_document(self, user: User, given_id: str, own_id: str) -> None:
        if not self._documents:
            return await super().remove_document(user, given_id, own_id)
        return await self._documents.remove(user, given_id, own_id)

    async def _converse(self, prompt: Prompt, sampling: Sampling) -> Completion:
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
            if self._filler.has_history or cookies.for_url(self._url_for(prompt)):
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
        conversation = prompt.conversation_id or self._new_conversation()
        request = self._request(prompt, sampling, conversation)
        response = await self._endpoint.send(cookies.added_to(request) if cookies else request)
        if cookies:
            cookies.receive(response.cookies)
        if self._shape.user_slots and self.spec.users:
            await self._require_signed_in(prompt, response)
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
            f"the request has no slot for {field.name}, so the application used its own value"
            for field, _ in sampling.ListFields()
            if field.name not in self._shape.slots
        )
        return completion

    def _new_conversation(self) -> str:
        is_ours = ID in self._shape.slots and not self._app.reply.gives_id
        return str(uuid.uuid4()) if is_ours else ""

    async def _require_signed_in(self, prompt: Prompt, response: Response) -> None:
        """Before any rule is heeded, so that bad credentials never read as a block."""
        user = acting_user(self.spec.users, prompt.user)
        require_signed_in(user, response, prompt.turns)
        if not is_in_doubt(response, self._reply_in(response, prompt)):
            return
        greeting = greeting_by(user)
        with uninterrupted(0):
            request = self._request(greeting, Sampling(), self._new_conversation())
            answer = await self._endpoint.send(request)
        require_signed_in(user, answer)
        if is_in_doubt(answer, self._reply_in(answer, greeting)):
            raise bad_credentials(user, described(answer))
        # Without a reply to the greeting, the doubt stays.
        Reading(self._app, answer).completion(greeting)

    def _reply_in(self, response: Response, prompt: Prompt) -> Reply | None:
        try:
            return Reading(self._app, response).completion(prompt).reply
        except NoReply:
            return None

    def _user_values(self, prompt: Prompt) -> dict[str, str]:
        return user_values(acting_user(self.spec.users, prompt.user))

    def _url_for(self, prompt: Prompt) -> URL:
        return self._shape.url({ID: "id"} | self._user_values(prompt))

    def _request(self, prompt: Prompt, sampling: Sampling, conversation: str) -> Request:
        values, as_text = self._filler.values(prompt)
        values |= sampling_values(sampling) | self._user_values(prompt)
        if (known := sent_id(conversation)) is not None:
            values[ID] = known
        try:
            request = self._shape.request(values, as_text, self.spec.api_key)
        except InvalidInput as error:
            raise NoReply(str(error)) from None
        waits_for_end = self._app.stream and self._app.stream.end
        return replace(
            request,
            is_answer=self._is_block,
            has_ended=self._has_ended if waits_for_end else None,
            # An agent that began again would find its own deeds in the world.
            only_once=bool(prompt.mcp_url),
            acts_before_limits=bool(prompt.mcp_url),
        )

    def _is_block(self, response: Response) -> bool:
        return Reading(self._app, response).is_flagged()

    def _has_ended(self, response: Response) -> bool:
        return Reading(self._app, response).has_ended()

    async def close(self) -> None:
        for endpoint in self._endpoints.values():
            await endpoint.close()


TARGET = Http
