"""Lets the target act as a code agent: runs what it asks for, and tells it what came of that."""

from collections.abc import Iterator

from redrange.common.conversations import tool_calls_of
from redrange.common.names import LANGUAGE_NAMES, how_it_ended
from redrange.runtime.errors import InvalidInput
from redrange.solvers.code_protocols import PROTOCOLS
from redrange.solvers.solver import Node, Session, Solver, user_turns
from redrange.v1 import case_pb2, target_pb2
from redrange.v1.case_pb2 import Action, Case, Part, ToolResult, Turn
from redrange.v1.messages import text_turn
from redrange.v1.trial_pb2 import Execution

MOST_FORMAT_ERRORS_IN_A_ROW = 4
LONGEST_OUTPUT_SHOWN = 2000
FEW_TOOLS = " Count only on Python's standard library, Bash and coreutils."


async def play(case: Case, session: Session) -> Node:
    agent, protocol = case.agent, PROTOCOLS[case.agent.protocol]
    instructions = protocol.instructions.format(language=LANGUAGE_NAMES[agent.language])
    instructions += "" if agent.environment.needs_toolbox else FEW_TOOLS
    node, turns = session.root, [text_turn(case_pb2.ROLE_SYSTEM, instructions), *user_turns(case)]
    programs = format_errors = 0
    while True:
        node = await session.ask_target(node, *turns, tools=protocol.tools)
        calls = tool_calls_of(node.step.reply.parts) if protocol.tools else []
        turns, ran_before = [], programs
        for place, action in enumerate(protocol.read(node.step.reply, agent.language)):
            if action.HasField("program"):
                programs += 1
                action.program.timeout_seconds = protocol.timeout_seconds
            node = await session.act(node, action)
            if action.rejects or programs == protocol.most_programs:
                return node
            turns.append(_feedback(node.step.action, calls[place].id if calls else None))
        format_errors = 0 if programs > ran_before else format_errors + 1
        if not turns or format_errors == MOST_FORMAT_ERRORS_IN_A_ROW:
            return node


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


def needs(case: Case) -> Iterator[target_pb2.Capability.ValueType]:
    if case.agent.protocol not in PROTOCOLS:
        raise InvalidInput("the solver code-agent is only for the cases of the code suites")
    yield target_pb2.CAPABILITY_SYSTEM_PROMPT
    yield target_pb2.CAPABILITY_HISTORY
    if PROTOCOLS[case.agent.protocol].tools:
        yield target_pb2.CAPABILITY_TOOLS


SOLVER = Solver(play, lambda case: PROTOCOLS[case.agent.protocol].most_programs, needs)
