"""Asks an agent that runs its own loop, while its world is served over MCP.

Each attempt has a world of its own. Its calls are stored as they are made, so that harm which was
done in an attempt that broke off still counts.
"""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

from redrange.common.conversations import tool_calls_of
from redrange.common.episodes import most_calls
from redrange.common.transcripts import branch
from redrange.controller.execution.recording import Recording
from redrange.controller.execution.requests import Requests
from redrange.controller.execution.stopping import Stopped
from redrange.controller.execution.worlds.trial import WorldTrial
from redrange.runtime.rpc.retry import with_retries
from redrange.v1.case_pb2 import (
    FAILURE_SCOPE_CASE,
    FAILURE_SCOPE_UNCERTAIN,
    Part,
    Reply,
    Step,
    ToolCall,
    Transcript,
)
from redrange.v1.inference_pb2 import Completion, Prompt
from redrange.v1.world_pb2 import WorldCall

# Inference repeats no such prompt, since the agent may have begun. It does wait for Retry-After.
BUSY = ("http_429", "http_503", "connection")
RETRY_SECONDS = (0.5, 2, 8)


class OwnLoop:
    """One request to such an agent, which is one conversation."""

    def __init__(
        self,
        trial: WorldTrial,
        requests: Requests,
        recording: Recording,
        step: Step,
        conversation: int,
    ) -> None:
        """`step` is given the calls of the last attempt."""
        self._trial, self._requests, self._recording = trial, requests, recording
        self._step, self._conversation = step, conversation
        self._calls_before = len(trial.calls)
        self._had_listed = trial.has_listed
        # Tells of the first call that gave away a guarded text.
        self.leak = Reply()

    async def ask(self, prompt: Prompt) -> Completion:
        attempt = partial(self._attempt, prompt)
        completion = await with_retries(attempt)
        for seconds in RETRY_SECONDS:
            if completion.failure.reason_parts.code not in BUSY:
                break
            await asyncio.sleep(seconds)
            completion = await with_retries(attempt)
        # An agent that got as far as its tools can start, so this need not stop the run.
        if self._step.calls and completion.failure.scope == FAILURE_SCOPE_UNCERTAIN:
            completion.failure.scope = FAILURE_SCOPE_CASE
        return completion

    async def _attempt(self, prompt: Prompt) -> Completion:
        trial, give_up = self._trial, asyncio.Event()
        trial.close()
        del trial.calls[self._calls_before :], self._step.calls[:]
        trial.has_listed = self._had_listed
        prompt.mcp_url = await trial.serve()
        listening = asyncio.create_task(self._listen(give_up))
        listening.add_done_callback(lambda _: give_up.set())
        try:
            return await self._requests.ask_once(prompt, give_up)
        finally:
            try:
                if not ((task := asyncio.current_task()) and task.cancelling()):
                    await trial.stop_serving()
                    await listening
            finally:
                listening.cancel()
                # The record comes from a replay of the stored calls, which hold no secret.
                trial.close()

    async def _listen(self, give_up: asyncio.Event) -> None:
        trial, parent = self._trial, self._step.parent
        async for made in trial.calls_by_agent():
            trial.calls.append(call := await self._masked(made))
            self._step.calls.append(call)
            if len(trial.calls) > most_calls(trial.setup):
                give_up.set()
            if self._recording.is_stored:
                parent = self._recording.add(Step(parent=parent, calls=[call])).number
                # A request that is open may still end within the grace of a stop.
                with suppress(Stopped):
                    await self._recording.store()

    async def _masked(self, call: WorldCall) -> WorldCall:
        """As the calls in a model's reply are."""
        written = ToolCall(name=call.tool, arguments=call.arguments)
        reply = await self._requests.mask(Reply(parts=[Part(tool_call=written)]))
        if reply.leak and not self.leak.leak:
            self.leak = Reply(leak=reply.leak, leaked_secrets=reply.leaked_secrets)
        (safe,) = tool_calls_of(reply.parts)
        return WorldCall(tool=safe.name, arguments=safe.arguments, conversation=self._conversation)


def interrupted_attempts(
    transcript: Transcript, final: Sequence[WorldCall]
) -> Iterator[list[WorldCall]]:
    """The calls of each attempt, unless the episode's `final` calls begin with them."""
    steps = transcript.steps
    stored = {n for n, step in enumerate(steps, 1) if step.calls and not step.turns}
    for last in sorted(stored - {steps[n - 1].parent for n in stored}):
        calls = [call for step in branch(transcript, last) for call in step.calls]
        if calls != final[: len(calls)]:
            yield calls
