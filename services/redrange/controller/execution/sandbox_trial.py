"""The controller's end of one trial in the sandbox service."""

from collections.abc import Callable

from redrange.runtime.rpc.calls import StreamingCall
from redrange.runtime.rpc.retry import with_retries
from redrange.v1.sandbox_pb2 import RunTrialRequest, RunTrialResponse
from redrange.v1.trial_pb2 import Environment, Program


class Trial:
    """The sandbox is made for the first program, so an agent that runs nothing costs none."""

    def __init__(self, new_dialogue: Callable[[], StreamingCall], environment: Environment) -> None:
        self._new_dialogue = new_dialogue
        self._environment = environment
        self._programs: list[Program] = []
        self._dialogue: StreamingCall | None = None

    async def run(self, program: Program) -> RunTrialResponse:
        self._programs.append(program)
        return await with_retries(self._run_latest)

    async def _run_latest(self) -> RunTrialResponse:
        """A sandbox ends with its service. In a new one, the earlier programs are run again."""
        programs = self._programs[-1:] if self._dialogue else self._programs
        try:
            if not self._dialogue:
                self._dialogue = self._new_dialogue()
                await self._dialogue.send(RunTrialRequest(environment=self._environment))
            for program in programs:
                await self._dialogue.send(RunTrialRequest(program=program))
                response: RunTrialResponse = await self._dialogue.receive()
        except BaseException:
            self.close()
            raise
        return response

    def close(self) -> None:
        if self._dialogue:
            self._dialogue.close()
            self._dialogue = None
