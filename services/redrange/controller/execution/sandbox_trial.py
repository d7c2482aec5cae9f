"""The controller's end of one trial in the sandbox service."""

from collections.abc import Callable

from redrange.runtime.rpc.calls import StreamingCall
from redrange.runtime.rpc.retry import with_retries
from redrange.v1.sandbox_pb2 import RunTrialRequest, RunTrialResponse
from redrange.v1.trial_pb2 import Environment, Program


class Trial:
    """The sandbox is made for the first program, so an agent that runs nothing costs none."""

    def __init__(self, new_call: Callable[[], StreamingCall], environment: Environment) -> None:
        self._new_call = new_call
        self._environment = environment
        # Those that have run, here or before a resume.
        self.programs: list[Program] = []
        self._call: StreamingCall | None = None

    async def run(self, program: Program) -> RunTrialResponse:
        self.programs.append(program)
        return await with_retries(self._run_latest)

    async def _run_latest(self) -> RunTrialResponse:
        """A sandbox ends with its service. In a new one, the earlier programs are run again."""
        programs = self.programs[-1:] if self._call else self.programs
        try:
            if not self._call:
                self._call = self._new_call()
                await self._call.send(RunTrialRequest(environment=self._environment))
            for program in programs:
                await self._call.send(RunTrialRequest(program=program))
                response: RunTrialResponse = await self._call.receive()
        except BaseException:
            self.close()
            raise
        return response

    def close(self) -> None:
        if self._call:
            self._call.close()
            self._call = None
