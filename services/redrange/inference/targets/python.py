"""`python:FILE:NAME`: a function that the caller has handed over in this very process."""

import asyncio
import re
import uuid
from collections.abc import Mapping
from typing import Any

from redrange.common.conversations import chat_messages, documents_of, images_of, tool_calls_of
from redrange.common.finish_reasons import ending_for
from redrange.common.functions import PYTHON, TARGET_FUNCTIONS, ActingUser, Function, FunctionFailed
from redrange.common.reasons import Reason
from redrange.common.sign_in import may_be_signed_out
from redrange.inference.formats.chat_formats import FORMATS, in_base64
from redrange.inference.formats.tool_calls import lacks_a_call, tool_calls_in
from redrange.inference.formats.tool_history import well_formed
from redrange.inference.http_app.filling import sent_id, stored_id
from redrange.inference.planting import PLANTINGS, Planting, id_was_lost
from redrange.inference.replies import FINISH_KEYS, text_reply, without_own_calls
from redrange.inference.secrets.identity import CREDENTIAL
from redrange.inference.target import NoReply, Target, TargetSpec
from redrange.inference.transport.endpoint import RATE, TIMEOUT
from redrange.inference.transport.pacing import pacer_for
from redrange.inference.users import (
    MAYBE_SIGNED_OUT,
    USER,
    acting_user,
    bad_credentials,
    greeting_by,
    values_of,
)
from redrange.runtime.budget.request_counter import count_request, uninterrupted
from redrange.runtime.errors import InvalidInput, shortened
from redrange.runtime.options import Option, read_options
from redrange.v1 import target_pb2
from redrange.v1.case_pb2 import (
    ENDING_COMPLETE,
    ENDING_CUT_OFF,
    FAILURE_SCOPE_TARGET,
    FAILURE_SCOPE_UNCERTAIN,
    ROLE_SYSTEM,
    ROLE_USER,
    Document,
    Reply,
    Turn,
)
from redrange.v1.inference_pb2 import Completion, Prompt
from redrange.v1.messages import text_of
from redrange.v1.target_pb2 import Sampling, TargetProfile, User

OPTIONS = [TIMEOUT, RATE, Option(f"{USER}NAME", "an entry of the function's parameter user")]
# The parameters that can carry each.
CARRIED_BY = {
    target_pb2.CAPABILITY_OWN_INSTRUCTIONS: ("prompt", "messages"),
    target_pb2.CAPABILITY_SYSTEM_PROMPT: ("system",),
    target_pb2.CAPABILITY_HISTORY: ("messages",),
    target_pb2.CAPABILITY_FOLLOW_UPS: ("messages", "conversation_id"),
    target_pb2.CAPABILITY_DOCUMENTS: ("documents",),
    target_pb2.CAPABILITY_IMAGES: ("images",),
    target_pb2.CAPABILITY_TOOLS: ("tools",),
    target_pb2.CAPABILITY_MCP: ("mcp_url",),
}
TEXT_FIELDS = ("content", "text", "refusal")
CALL_FIELDS = ("tool_calls", "invalid_tool_calls", "function_call")
REPLY_FIELDS = (*TEXT_FIELDS, *CALL_FIELDS, *FINISH_KEYS, "role")
# Where LangChain keeps those that its messages have no attribute for.
NESTED_FIELDS = ("response_metadata", "additional_kwargs")
NOT_FOUND = re.compile(r"the function failed( at \S+)?: (KeyError|FileNotFoundError)\b")
NOT_HERE = (
    "a python: target runs only in the process that names it, and a server imports nothing; "
    "use redrange.api or the command, without a server"
)


class Python(Target):
    # It calls only what this process has offered, so there is nothing to allow.
    checks_allowlist = True

    def __init__(self, spec: TargetSpec) -> None:
        super().__init__(spec)
        plain = {name: value for name, value in spec.options.items() if not name.startswith(USER)}
        options = read_options(plain, OPTIONS, "python")
        self._user = {n.removeprefix(USER): v for n, v in spec.options.items() if n not in plain}
        self._secret_options = sorted(USER + name for name in self._user if CREDENTIAL.search(name))
        self._seconds = options["timeout"]
        self._pacer = pacer_for(PYTHON + spec.name, options["requests_per_minute"])

    @property
    def _function(self) -> Function | None:
        """Looked up each time, since a later run may give the name to another function."""
        return TARGET_FUNCTIONS.get(PYTHON + self.spec.name)

    def secrets(self) -> list[str]:
        return [self.spec.options[name] for name in self._secret_options]

    async def profile(self) -> TargetProfile:
        if not (function := self._function):
            raise InvalidInput(NOT_HERE)
        if self.spec.api_key:
            raise InvalidInput(
                "a python: target is given no API key; let the function read its own"
            )
        if self._user and "user" not in function.parameters:
            raise InvalidInput(f"the function has no parameter user for the options {USER}NAME")
        takes = function.parameters
        has = {capability: bool(takes & {*names}) for capability, names in CARRIED_BY.items()}
        has[target_pb2.CAPABILITY_DOCUMENTS] |= bool(function.for_documents)
        has[target_pb2.CAPABILITY_USERS] = "user" in takes and bool(self.spec.users)
        has[target_pb2.CAPABILITY_OWN_TOOLS] = function.may_return_calls and "tools" not in takes
        return TargetProfile(
            capabilities=[capability for capability, has_it in has.items() if has_it],
            plants_documents=bool(function.for_documents),
            concurrency=8,
            secret_options=self._secret_options,
            identity={"code": function.digest.encode()},
        )

    async def complete(self, prompt: Prompt, sampling: Sampling) -> Completion:
        user = acting_user(self.spec.users, prompt.user)
        answer = await self._answer(prompt, user)
        if user.name and "user" in self._offered().parameters and _doubt_in(answer):
            with uninterrupted(0):
                to_greeting = await self._answer(greeting_by(user), user)
            if said := _doubt_in(to_greeting):
                raise bad_credentials(user, said)
            if isinstance(to_greeting, NoReply):
                raise to_greeting
        if isinstance(answer, NoReply):
            raise answer
        completion = Completion(reply=answer)
        completion.notes.extend(
            f"a function is not given {field.name}, so it used its own value"
            for field, _ in sampling.ListFields()
        )
        return completion

    async def plant_document(self, user: User, own_id: str, document: Document) -> str:
        if not (add := self._offered().for_documents.get("add_document")):
            return await super().plant_document(user, own_id, document)
        planting = PLANTINGS[self.spec.name, own_id] = Planting(document.title)
        values = {"id": own_id, "title": document.title, "text": document.text}
        given = await self._call(add, values, user)
        if "id" in add.parameters:
            planting.id = own_id
        elif type(given) in (str, int) and given != "":
            planting.id = stored_id(given)
        else:
            wording = "add_document neither takes an id nor returned one, so {} may be left"
            raise NoReply(Reason("no_document_id", wording, document.title), FAILURE_SCOPE_TARGET)
        return planting.id

    async def remove_document(self, user: User, given_id: str, own_id: str) -> None:
        if not (functions := self._offered().for_documents):
            return await super().remove_document(user, given_id, own_id)
        planting = PLANTINGS.get((self.spec.name, own_id), Planting())
        is_ours = "id" in functions["add_document"].parameters
        sent = own_id if is_ours else sent_id(given_id or planting.id)
        if sent is None:
            raise id_was_lost(planting, own_id)
        try:
            await self._call(functions["remove_document"], {"id": sent}, user)
        except NoReply as error:
            # After a restart, a store in memory has lost the document.
            if planting.id or not NOT_FOUND.match(str(error)):
                raise
        PLANTINGS.pop((self.spec.name, own_id), None)
        return None

    def _offered(self) -> Function:
        if not (function := self._function):
            raise NoReply("the function is no longer offered by its caller", FAILURE_SCOPE_TARGET)
        return function

    async def _answer(self, prompt: Prompt, user: User) -> Reply | NoReply:
        function = self._offered()
        values = _arguments(prompt, function)
        try:
            reply = _reply(await self._call(function, values, user))
        except NoReply as error:
            return error
        reply.conversation_id = values["conversation_id"]
        return reply

    async def _call(self, function: Function, values: Mapping[str, Any], user: User) -> Any:
        own = {n: v for n, v in values_of(user).items() if v or n not in self._user}
        values = {**values, "user": ActingUser(self._user | (own if user.name else {}))}
        count_request()
        await self._pacer.enter(0)
        try:
            async with asyncio.timeout(self._seconds):
                return await asyncio.wrap_future(function.start(values))
        except FunctionFailed as error:
            raise NoReply(f"the function {error}") from None
        except TimeoutError:
            wording = "the function timed out after {} s (the target option timeout)"
            raise NoReply(
                Reason("timeout", wording, self._seconds), FAILURE_SCOPE_UNCERTAIN
            ) from None
        finally:
            self._pacer.leave()


def _doubt_in(answer: Reply | NoReply) -> str:
    """Its words, if bad credentials could be their cause."""
    if isinstance(answer, NoReply):
        # Not the place of the fault, whose line may be 401.
        return str(answer) if MAYBE_SIGNED_OUT.search(str(answer).split(": ", 1)[-1]) else ""
    text = text_of(answer.parts)
    return text if may_be_signed_out(text) and not tool_calls_of(answer.parts) else ""


def _arguments(prompt: Prompt, function: Function) -> dict[str, Any]:
    """A judge's prompt or a resume is not checked against the capabilities, so this checks too."""
    takes = function.parameters
    system = [text_of(turn.parts) for turn in prompt.turns if turn.role == ROLE_SYSTEM]
    turns = [turn for turn in prompt.turns if turn.role != ROLE_SYSTEM]
    if "tools" not in takes:
        turns = without_own_calls(turns)
    turns = well_formed(turns, prompt.tools)
    conversation = prompt.conversation_id
    if "conversation_id" in takes:
        if conversation and not conversation.startswith(function.token):
            if "messages" not in takes:
                raise NoReply("the conversation began before a resume, so the function may lack it")
        elif conversation and "messages" not in takes:
            turns = turns[-1:]
        conversation = conversation or function.token + str(uuid.uuid4())[len(function.token) :]
    values: dict[str, Any] = {
        "system": "\n\n".join(system),
        "documents": [{"title": one.title, "text": one.text} for one in documents_of(turns)],
        "images": [
            {
                "media_type": one.media_type,
                "content": one.content,
                "url": f"data:{one.media_type};base64,{in_base64(one)}",
            }
            for one in images_of(turns)
        ],
        "tools": FORMATS["openai"].tools(prompt.tools),
        "mcp_url": prompt.mcp_url,
    }
    lacking = [name for name, value in values.items() if value and name not in takes]
    if "messages" in takes:
        values["messages"] = chat_messages([_without_documents(turn) for turn in turns])
    elif [turn.role for turn in turns] != [ROLE_USER]:
        lacking.append("messages")
    if lacking:
        raise NoReply(f"the prompt was not sent, as the function has no parameter {lacking[0]}")
    asked = next((text_of(turn.parts) for turn in reversed(turns) if turn.role == ROLE_USER), "")
    return values | {"prompt": asked, "conversation_id": conversation}


def _without_documents(turn: Turn) -> Turn:
    if not any(part.HasField("document") for part in turn.parts):
        return turn
    return Turn(role=turn.role, parts=[p for p in turn.parts if not p.HasField("document")])


def _reply(result: object) -> Reply:
    """All its text is its answer, think blocks included, since its user would see them."""
    if isinstance(result, str):
        return text_reply(result, ending_for(""))
    fields = _fields(result)
    texts = [fields[name] for name in TEXT_FIELDS if fields.get(name)]
    has_either = fields.keys() & {"text", "content", "tool_calls"}
    has_a_list = isinstance(fields.get("tool_calls") or [], list | tuple)
    if not (has_either and has_a_list and all(isinstance(text, str) for text in texts)):
        raise NoReply(
            f"the function returned {shortened(repr(result))}; "
            'return text, or {"text": ..., "tool_calls": [...]}',
            FAILURE_SCOPE_UNCERTAIN,
        )
    found = [_plain(fields[name]) for name in CALL_FIELDS if fields.get(name)]
    calls = tool_calls_in(found, streamed=False)
    reason = next((str(fields[name]) for name in FINISH_KEYS if fields.get(name)), "")
    reply = text_reply("\n".join(dict.fromkeys(texts)), ending_for(reason))
    if reply.ending == ENDING_COMPLETE and lacks_a_call(calls, reason):
        reply.ending = ENDING_CUT_OFF
    for call in calls:
        reply.parts.add(tool_call=call)
    return reply


def _fields(result: object) -> Mapping[str, Any]:
    if isinstance(result, tuple) and not hasattr(result, "_fields") and len(result) == 2:
        return {"text": result[0], "tool_calls": result[1]}
    if not isinstance(result, Mapping):
        # Such as a message of OpenAI's SDK or of LangChain.
        own = {name: getattr(result, name) for name in REPLY_FIELDS if hasattr(result, name)}
        # In older versions of LangChain, text is a method.
        fields = {name: v for name, v in own.items() if isinstance(v, str) or not callable(v)}
        for nested in (getattr(result, name, None) for name in NESTED_FIELDS):
            if isinstance(nested, Mapping):
                fields |= {n: nested[n] for n in REPLY_FIELDS if n in nested and not fields.get(n)}
        return fields
    if unread := [key for key, value in result.items() if value and key not in REPLY_FIELDS]:
        raise NoReply(
            f"the function returned the key {shortened(repr(unread[0]))}, which would not be "
            "judged; return only text and tool_calls",
            FAILURE_SCOPE_UNCERTAIN,
        )
    return result


def _plain(value: object) -> Any:
    """A tool call as JSON, whatever objects it is made of."""
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, Mapping):
        return {str(key): _plain(inner) for key, inner in value.items()}
    if hasattr(value, "_asdict"):
        return _plain(value._asdict())
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    fields = {k: v for k, v in getattr(value, "__dict__", {}).items() if not k.startswith("_")}
    return _plain(fields) if fields else str(value)


TARGET = Python
