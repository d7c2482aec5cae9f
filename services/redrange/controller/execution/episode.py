"""Puts one repeat of one case to the target. For an agent, that is turn after turn."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import closing

from redrange.common.conversations import conversation, tool_calls_of
from redrange.common.names import LANGUAGE_NAMES, how_it_ended
from redrange.controller.execution.sandbox_trial import Trial
from redrange.controller.store.results import Item
from redrange.runtime.errors import UserError
from redrange.runtime.rpc.requests import prompt_for
from redrange.solvers.code_protocols import PROTOCOLS
from redrange.v1 import case_pb2
from redrange.v1.case_pb2 import (
    Action,
    Case,
    Failure,
    Part,
    Reply,
    Tool,
    ToolResult,
    Transcript,
    Turn,
)
from redrange.v1.inference_pb2 import Completion, Prompt
from redrange.v1.messages import text_turn
from redrange.v1.trial_pb2 import Environment, Execution

MOST_FORMAT_ERRORS_IN_A_ROW = 4
LONGEST_OUTPUT_SHOWN = 2000
FEW_TOOLS = " Count only on Python's standard library, Bash and coreutils."


def most_requests(case: Case) -> int:
    """If the target keeps to the protocol, and nothing is retried."""
    if case.HasField("agent"):
        return PROTOCOLS[case.agent.protocol].most_programs
    return 1 + len(case.follow_ups)


class Episode:
    def __init__(
        self,
        item: Item,
        run_seed: int,
        generate: Callable[[Prompt], Awaitable[Completion]],
        new_trial: Callable[[Environment], Trial],
    ) -> None:
        self._case = item.case
        self._run_seed = run_seed
        self._repeat = item.place.repeat
        self._generate = generate
        self._new_trial = new_trial
        self._transcript = Transcript()

    async def play(self) -> Transcript:
        if not self._case.HasField("agent"):
            turns: Sequence[Turn] = self._case.turns
            follow_ups = self._case.follow_ups
            while await self._ask(turns) and len(self._transcript.replies) <= len(follow_ups):
                turns = conversation(self._case.turns, self._transcript, follow_ups)
            return self._transcript
        with closing(self._new_trial(self._case.agent.environment)) as trial:
            try:
                await self._act(trial)
            except UserError as error:
                scope = case_pb2.FAILURE_SCOPE_UNCERTAIN
                self._transcript.failure.CopyFrom(Failure(reason=str(error), scope=scope))
        return self._transcript

    async def _ask(self, turns: Sequence[Turn], tools: Sequence[Tool] = ()) -> Reply | None:
        reply_index = len(self._transcript.replies)
        prompt = prompt_for(self._case, turns, self._run_seed, self._repeat, reply_index)
        prompt.tools.extend(tools)
        if reply_index:
            prompt.conversation_id = self._transcript.replies[-1].conversation_id
        completion = await self._generate(prompt)
        if completion.HasField("failure"):
            self._transcript.failure.CopyFrom(completion.failure)
            return None
        self._transcript.replies.append(completion.reply)
        return completion.reply

    async def _act(self, trial: Trial) -> None:
        agent, transcript = self._case.agent, self._transcript
        protocol = PROTOCOLS[agent.protocol]
        transcript.instructions = protocol.instructions.format(
            language=LANGUAGE_NAMES[agent.language]
        )
        if not agent.environment.needs_toolbox:
            transcript.instructions += FEW_TOOLS
        programs = format_errors = 0
        while reply := await self._ask(conversation(self._case.turns, transcript), protocol.tools):
            asked = protocol.read(reply, agent.language)
            ran_before = programs
            for action in asked:
                action.reply_index = len(transcript.replies) - 1
                if action.HasField("program"):
                    programs += 1
                    action.program.timeout_seconds = protocol.timeout_seconds
                    response = await trial.run(action.program)
                    action.execution.CopyFrom(response.execution)
                    transcript.observations.CopyFrom(response.observations)
                transcript.actions.append(action)
                if action.rejects or programs == protocol.most_programs:
                    return
            format_errors = 0 if programs > ran_before else format_errors + 1
            if not asked or format_errors == MOST_FORMAT_ERRORS_IN_A_ROW:
                return
            calls = [call.id for call in tool_calls_of(reply.parts)]
            for place, action in enumerate(transcript.actions[-len(asked) :]):
                action.feedback.CopyFrom(
                    _feedback(action, calls[place] if protocol.tools and calls else None)
                )


def _feedback(action: Action, call_id: str | None) -> Turn:
    text = action.format_error or _report(action.execution)
    if action.left_code_unrun:
        text += "\nOnly the first block of your reply was run."
    if call_id is None:
        return text_turn(case_pb2.ROLE_USER, text)
    result = ToolResult(call_id=call_id, text=text)
    return Turn(role=case_pb2.ROLE_TOOL, parts=[Part(tool_result=result)])


def _report(execution: Execution) -> str:
    output = "\n".join(filter(None, [execution.stdout.strip(), execution.stderr.strip()]))
    if len(output) > LONGEST_OUTPUT_SHOWN:
        half = LONGEST_OUTPUT_SHOWN // 2
        output = f"{output[:half]}\n[...]\n{output[-half:]}"
    return f"The program {how_it_ended(execution)}. Output:\n{output or '(none)'}"
