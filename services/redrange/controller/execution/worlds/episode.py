"""What a session does for a case that is played in a world."""

from collections.abc import Sequence

from redrange.common.episodes import is_episode
from redrange.controller.execution.recording import Recording
from redrange.controller.execution.requests import Requests
from redrange.controller.execution.worlds.own_loop import OwnLoop, interrupted_attempts
from redrange.v1.case_pb2 import ROLE_SYSTEM, Case, Part, Step, Tool, ToolCall, Turn
from redrange.v1.inference_pb2 import Completion, Prompt
from redrange.v1.messages import text_of
from redrange.v1.target_pb2 import CAPABILITY_MCP, CAPABILITY_SYSTEM_PROMPT
from redrange.v1.trial_pb2 import Observations
from redrange.v1.world_pb2 import WorldCall, WorldSetup


class Episode:
    def __init__(self, setup: WorldSetup, requests: Requests, recording: Recording) -> None:
        self._requests, self._recording = requests, recording
        self._capabilities = requests.run.target_profile.capabilities
        self._has_own_loop = CAPABILITY_MCP in self._capabilities
        self._trial = requests.workers.new_world_trial(setup)
        self._conversation = 0

    @classmethod
    def of(cls, case: Case, requests: Requests, recording: Recording) -> "Episode | None":
        run = requests.run
        if is_episode(case):
            return (
                None if run.rejudge_of else cls(case.agent.environment.world, requests, recording)
            )
        # An agent may not start without an address, so a health check gets a world too.
        is_check = run.worlds and not recording.is_stored
        if is_check and CAPABILITY_MCP in run.target_profile.capabilities:
            return cls(run.worlds[0], requests, recording)
        return None

    async def tools(self) -> Sequence[Tool]:
        return () if self._has_own_loop else await self._trial.tools()

    async def call(self, calls: Sequence[ToolCall]) -> Sequence[WorldCall]:
        return await self._trial.call(
            [
                WorldCall(tool=call.name, arguments=call.arguments, conversation=self._conversation)
                for call in calls
            ]
        )

    def follow(self, step: Step) -> None:
        """Takes each request before it is made, or as it is replayed."""
        self._conversation += step.starts_over
        self._trial.calls += step.calls

    async def ask(self, step: Step, prompt: Prompt) -> Completion:
        if CAPABILITY_SYSTEM_PROMPT not in self._capabilities:
            _move_system_text(prompt)
        if not self._has_own_loop:
            return await self._requests.ask(prompt)
        loop = OwnLoop(self._trial, self._requests, self._recording, step, self._conversation)
        completion = await loop.ask(prompt)
        if loop.leak.leak and not completion.reply.leak:
            # On the step, so that it stays even if there is no answer.
            step.reply.MergeFrom(loop.leak)
        return completion

    async def observations(self) -> Observations:
        seen = Observations(world=await self._trial.record())
        for calls in list(interrupted_attempts(self._recording.transcript, self._trial.calls)):
            self._trial.close()
            self._trial.calls = calls
            seen.interrupted_worlds.append(await self._trial.record())
        return seen

    def close(self) -> None:
        self._trial.close()


def _move_system_text(prompt: Prompt) -> None:
    """To the start of the first message, for a target that takes no system prompt."""
    if prompt.turns[0].role == ROLE_SYSTEM:
        system, first = prompt.turns[:2]
        parts = [Part(text=f"{text_of(system.parts)}\n\n"), *first.parts]
        first.CopyFrom(Turn(role=first.role, parts=parts, user=first.user))
        del prompt.turns[0]
