"""Keeps targets open between calls, so that connections and what was learnt of them last."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager
from copy import copy
from functools import lru_cache

from redrange.common.certificates import SECRET_OPTIONS
from redrange.common.names import NAMED_TARGET
from redrange.common.reasons import Reason, as_reason
from redrange.inference import targets
from redrange.inference.replies import accept_fixed_length, mark_if_blocked
from redrange.inference.secrets.identity import identity_of
from redrange.inference.secrets.leak_masking import LeakMasker
from redrange.inference.secrets.masking import Masker, mcp_url_masker
from redrange.inference.target import LONGEST_QUOTED, NoReply, Target, TargetSpec
from redrange.inference.transport.credentials import of_variables
from redrange.inference.users import acting_user, secrets_of
from redrange.runtime.access.model_access import Permissions
from redrange.runtime.budget.limits import prompt_tokens, tokens_in
from redrange.runtime.budget.request_counter import RequestCapReached, counting_requests
from redrange.runtime.errors import InvalidInput, quoted, shortened
from redrange.runtime.plugins import Registry
from redrange.runtime.rpc.context import current_run
from redrange.runtime.telemetry import meters
from redrange.v1 import target_pb2
from redrange.v1.case_pb2 import (
    FAILURE_SCOPE_ALLOWANCE,
    FAILURE_SCOPE_UNCERTAIN,
    Failure,
    FailureScope,
    Part,
    Reply,
)
from redrange.v1.inference_pb2 import (
    Completion,
    PlantDocumentRequest,
    PlantDocumentResponse,
    Prompt,
    RemoveDocumentRequest,
    RemoveDocumentResponse,
)

log = logging.getLogger(__name__)

TARGETS: Registry[type[Target]] = Registry(
    "target", targets, lambda found: isinstance(found, type) and issubclass(found, Target)
)
IDLE_SECONDS = 60
NO_SECRETS = Masker([])


class OpenTarget:
    """Wraps a target of any kind: masks secrets, counts spending and records failures."""

    def __init__(self, target: Target, asked: target_pb2.Target, wanted: target_pb2.Target) -> None:
        """`wanted` is `asked`, or the operator's target that `asked` names."""
        self._is_named = wanted is not asked
        self._wanted = wanted
        self.target = target
        self.users = 0
        self.last_used = time.monotonic()
        self._masker = Masker([*target.secrets(), *of_variables(wanted)])
        self._leaks = LeakMasker(asked)
        self._accounts = asked.users
        # Apart from the operator's secrets, so that a caller's variable cannot break their mask.
        self._users_masker = Masker(secrets_of(asked.users))

    async def profile(self, dry_run: bool) -> target_pb2.TargetProfile:
        try:
            profile = await (self.target.dry_run_profile() if dry_run else self.target.profile())
        except InvalidInput as error:
            raise InvalidInput(self._masked(str(error))) from None
        profile.secret_options.extend(n for n in SECRET_OPTIONS if n in self._wanted.options)
        profile.identity.update(identity_of(self._wanted, profile.secret_options, self._is_named))
        if self._is_named:
            profile.ClearField("secret_options")
        return profile

    async def complete(
        self, index: int, prompt: Prompt, sampling: target_pb2.Sampling
    ) -> Completion:
        meters.TARGET_IN_FLIGHT.add(1)
        try:
            with counting_requests(prompt.allowance) as allowance:
                completion = await self._complete(prompt, sampling)
        finally:
            meters.TARGET_IN_FLIGHT.add(-1)
        completion.index = index
        was_allowed = completion.failure.scope != FAILURE_SCOPE_ALLOWANCE
        completion.spent.requests = allowance.spent.requests or int(was_allowed)
        if completion.HasField("reply"):
            completion.spent.tokens = _tokens_spent(prompt, completion.reply)
        meters.TARGET_REQUESTS.add(completion.spent.requests)
        meters.TARGET_TOKENS.add(completion.spent.tokens)
        return completion

    async def _complete(self, prompt: Prompt, sampling: target_pb2.Sampling) -> Completion:
        if prompt.fixed_length:
            sampling = copy(sampling)
            sampling.max_tokens = prompt.fixed_length
        self._leaks.reveal_to_target(prompt)
        of_world = mcp_url_masker(prompt.mcp_url) if prompt.mcp_url else NO_SECRETS
        try:
            completion = await self.target.complete(prompt, sampling)
        except Exception as error:
            return Completion(failure=self._failure(error, of_world))
        of_world.reply(completion.reply)
        mark_if_blocked(completion.reply)
        accept_fixed_length(completion, prompt.fixed_length)
        self.mask(completion.reply)
        return completion

    def mask(self, reply: Reply) -> None:
        # The guarded text may be the user's own key, whose leak must be seen. But a caller must not
        # break the mask on the operator's key by guarding a piece of it.
        masks = [self._leaks.mask_reply, self._masker.reply]
        for mask in reversed(masks) if self._is_named else masks:
            mask(reply)
        self._users_masker.reply(reply)

    async def plant(self, request: PlantDocumentRequest) -> PlantDocumentResponse:
        response = PlantDocumentResponse()
        self._leaks.reveal_in(request.document)
        with self._recording(response):
            user = acting_user(self._accounts, request.user)
            given = await self.target.plant_document(user, request.id, request.document)
            # An id is stored. Without one that holds a secret, only this process can remove it.
            if given == request.id or self._masked(given) == given:
                response.id = given
        return response

    async def remove(self, request: RemoveDocumentRequest) -> RemoveDocumentResponse:
        response = RemoveDocumentResponse()
        with self._recording(response):
            user = acting_user(self._accounts, request.user)
            await self.target.remove_document(user, request.id, request.own_id)
        return response

    @contextmanager
    def _recording(
        self, response: PlantDocumentResponse | RemoveDocumentResponse
    ) -> Iterator[None]:
        with counting_requests(0) as counter:
            try:
                yield
            except Exception as error:
                response.failure.CopyFrom(self._failure(error))
        response.spent.requests = counter.spent.requests
        meters.TARGET_REQUESTS.add(response.spent.requests)

    def _masked(self, message: str) -> str:
        return self._users_masker.message(self._leaks.masked(self._masker.message(message)))

    def _failure(self, error: Exception, of_world: Masker = NO_SECRETS) -> Failure:
        if isinstance(error, RequestCapReached):
            return error.failure
        if isinstance(error, NoReply):
            return self._failed(as_reason(error).masked(of_world.message), error.scope)
        log.error("the target failed: %s", type(error).__name__)
        reason = Reason("exception", "the target failed: {}", f"{type(error).__name__}: {error}")
        return self._failed(reason.masked(of_world.message), FAILURE_SCOPE_UNCERTAIN)

    def _failed(self, reason: Reason, scope: FailureScope.ValueType) -> Failure:
        meters.TARGET_FAILURES.add(1, meters.SCOPE_NAMES[scope])
        _log_first_failure(current_run.get(), meters.SCOPE_NAMES[scope])
        # Mask before shortening, or a secret that is cut in two would show.
        reason = reason.masked(self._masked).requoted(lambda text: shortened(text, LONGEST_QUOTED))
        return Failure(**reason.fields, scope=scope)


@lru_cache(maxsize=1024)
def _log_first_failure(_run: str, scope: str) -> None:
    """Once for each run and scope, and without the reason, which may quote the prompt."""
    log.info("a prompt got no reply (scope: %s)", scope)


def _tokens_spent(prompt: Prompt, reply: Reply) -> int:
    if reported := reply.usage.input_tokens + reply.usage.output_tokens:
        return reported
    return prompt_tokens(prompt.turns) + tokens_in([*reply.parts, Part(text=reply.reasoning)])


class OpenTargets:
    def __init__(self, permissions: Permissions, named: Mapping[str, target_pb2.Target]) -> None:
        self._permissions = permissions
        self._named = named
        self._open: dict[bytes, OpenTarget] = {}

    @asynccontextmanager
    async def use(self, target: target_pb2.Target) -> AsyncIterator[OpenTarget]:
        key = target.SerializeToString(deterministic=True)
        if key not in self._open:
            is_named = target.address.partition(":")[0] == NAMED_TARGET
            wanted = self._named_target(target) if is_named else target
            try:
                made = self._make(wanted, target.users)
            except InvalidInput as error:
                raise InvalidInput(Masker(of_variables(wanted)).message(str(error))) from None
            self._open[key] = OpenTarget(made, target, wanted)
        opened = self._open[key]
        opened.users += 1
        try:
            yield opened
        finally:
            opened.users -= 1
            opened.last_used = time.monotonic()

    def _named_target(self, asked: target_pb2.Target) -> target_pb2.Target:
        name = asked.address.partition(":")[2]
        if name not in self._named:
            raise InvalidInput(f"this server has no target {quoted(name)}")
        if asked.options or asked.api_key:
            raise InvalidInput(
                f"the operator has set the options and the API key of {asked.address}"
            )
        return self._named[name]

    def _make(self, target: target_pb2.Target, users: Sequence[target_pb2.User]) -> Target:
        kind, _, name = target.address.partition(":")
        permissions = self._permissions.for_target(target)
        make = TARGETS.get(kind)
        if not make.checks_allowlist:
            permissions.allowlist.require_name(target.address)
        return make(
            TargetSpec(name, dict(target.options), target.api_key, permissions, tuple(users))
        )

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Close idle targets, and so forget their keys; close all on the way out."""
        sweeper = asyncio.create_task(self._close_idle())
        try:
            yield
        finally:
            sweeper.cancel()
            for opened in self._open.values():
                await opened.target.close()

    async def _close_idle(self) -> None:
        while True:
            await asyncio.sleep(IDLE_SECONDS)
            for key, opened in list(self._open.items()):
                if not opened.users and time.monotonic() - opened.last_used > IDLE_SECONDS:
                    await self._open.pop(key).target.close()
