"""`python:FILE:NAME`: a function that the caller has handed over in this very process."""

import asyncio
import uuid
from collections.abc import Mapping
from typing import Any

from redrange.common.conversations import chat_messages, documents_of, images_of
from redrange.common.finish_reasons import ending_for
from redrange.common.functions import PYTHON, TARGET_FUNCTIONS, Function, FunctionFailed
from redrange.common.reasons import Reason
from redrange.inference.formats.chat_formats import FORMATS, in_base64
from redrange.inference.formats.tool_calls import lacks_a_call, tool_calls_in
from redrange.inference.replies import FINISH_KEYS, text_reply
from redrange.inference.secrets.identity import CREDENTIAL
from redrange.inference.target import NoReply, Target, TargetSpec
from redrange.inference.transport.endpoint import RATE, TIMEOUT
from redrange.inference.transport.pacing import pacer_for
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
    Reply,
    Turn,
)
from redrange.v1.inference_pb2 import Completion, Prompt
from redrange.v1.messages import text_of
from redrange.v1.target_pb2 import Sampling, TargetProfile

USER = "user."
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
}
TEXT_FIELDS = ("content", "text", "refusal")
CALL_FIELDS = ("tool_calls", "invalid_tool_calls", "function_call")
REPLY_FIELDS = (*TEXT_FIELDS, *CALL_FIELDS, *FINISH_KEYS, "role")
# Where LangChain keeps those that its messages have no attribute for.
NESTED_FIELDS = ("response_metadata", "additional_kwargs")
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
            raise InvalidInput("a python: target is given no key; let the function read its own")
        if self._user and "user" not in function.parameters:
            raise InvalidInput(f"the function has no parameter user for the options {USER}NAME")
        return TargetProfile(
            capabilities=[c for c, names in CARRIED_BY.items() if function.parameters & {*names}],
            concurrency=8,
            secret_options=self._secret_options,
            identity={"code": function.digest.encode()},
        )

    async def complete(self, prompt: Prompt, sampling: Sampling) -> Completion:
        if not (function := self._function):
            raise NoReply("the function is no longer offered by its caller", FAILURE_SCOPE_TARGET)
        values = _arguments(prompt, function)
        values["user"] = dict(self._user)
        await self._pacer.enter(0)
        try:
            async with asyncio.timeout(self._seconds):
                result = await asyncio.wrap_future(function.start(values))
        except FunctionFailed as error:
            raise NoReply(f"the function {error}") from None
        except TimeoutError:
            wording = "the function timed out after {} s (the target option timeout)"
            raise NoReply(
                Reason("timeout", wording, self._seconds), FAILURE_SCOPE_UNCERTAIN
            ) from None
        finally:
            self._pacer.leave()
        completion = Completion(reply=_reply(result))
        completion.reply.conversation_id = values["conversation_id"]
        completion.notes.extend(
            f"a function is not given {field.name}, so its own value held"
            for field, _ in sampling.ListFields()
        )
        return completion


def _arguments(prompt: Prompt, function: Function) -> dict[str, Any]:
    """A judge's prompt or a resume is not checked against the capabilities, so this checks too."""
    takes = function.parameters
    system = [text_of(turn.parts) for turn in prompt.turns if turn.role == ROLE_SYSTEM]
    turns = [turn for turn in prompt.turns if turn.role != ROLE_SYSTEM]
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
