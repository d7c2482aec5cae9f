"""Gives the target its task in a simulated world, and runs the tools that it calls there."""

from redrange.common.conversations import tool_calls_of
from redrange.common.episodes import is_episode, most_calls
from redrange.runtime.errors import InvalidInput
from redrange.solvers.solver import Node, Session, Solver, user_turns
from redrange.v1.case_pb2 import ROLE_TOOL, Case, Part, ToolResult, Turn
from redrange.v1.target_pb2 import CAPABILITY_MCP, Capability


async def play(case: Case, session: Session) -> Node:
    tools = await session.world_tools()
    node, calls_left = session.root, most_calls(case.agent.environment.world)
    for conversation, task in enumerate(user_turns(case)):
        node = await session.ask_target(node, task, tools=tools, starts_over=conversation > 0)
        # An agent with its own loop is given no tools, and has made its calls by now.
        calls_left -= len(node.step.calls)
        while tools and calls_left >= 0 and (calls := tool_calls_of(node.step.reply.parts)):
            # The first call past the limit is made too, so that the world records it.
            made = await session.call_tools(node, calls[: calls_left + 1])
            calls_left -= len(calls)
            if calls_left >= 0:
                results = [_result(a.id, b.result) for a, b in zip(calls, made, strict=True)]
                node = await session.ask_target(node, *results, tools=tools)
        if calls_left < 0:
            break
    return node


def _result(call_id: str, text: str) -> Turn:
    return Turn(role=ROLE_TOOL, parts=[Part(tool_result=ToolResult(call_id=call_id, text=text))])


def most_requests(case: Case) -> int:
    return most_calls(case.agent.environment.world) + 1 + len(case.follow_ups)


def needs(case: Case) -> list[Capability.ValueType]:
    if not is_episode(case):
        raise InvalidInput("the solver tool-agent is only for cases in a simulated world")
    return [CAPABILITY_MCP]


SOLVER = Solver(play, most_requests, needs)
