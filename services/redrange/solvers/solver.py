"""What a solver is: it plays a case through a session, which counts and stores each step."""

from collections.abc import Awaitable, Callable, Container, Iterable, Sequence
from dataclasses import dataclass
from typing import NoReturn, Protocol

from redrange.common.episodes import is_episode
from redrange.common.reasons import Reason
from redrange.runtime.plugins import Registry
from redrange.solvers import built_in
from redrange.v1.case_pb2 import Action, Case, Check, Reply, Step, Tool, ToolCall, Turn, Verdict
from redrange.v1.messages import text_of
from redrange.v1.target_pb2 import CAPABILITY_MCP, Capability
from redrange.v1.world_pb2 import WorldCall


@dataclass(slots=True)
class Node:
    """A place in a conversation, from which a solver can go on as often as it likes."""

    # Of its step in the transcript; 0 for the root.
    number: int
    step: Step

    @property
    def text(self) -> str:
        """What the target said here."""
        return text_of(self.step.reply.parts)


class Session(Protocol):
    """After a resume, what was asked before is answered from the store."""

    # The case's system prompt and history.
    root: Node
    # Whether the target can go on from an earlier reply, so that a turn can be taken back.
    can_go_back: bool

    async def ask_target(
        self, parent: Node, *turns: Turn, tools: Sequence[Tool] = (), starts_over: bool = False
    ) -> Node:
        """If there is no reply, the case ends as an error.

        With `starts_over`, the target is shown nothing of what was said since the root.
        """

    async def ask_attacker(self, turns: Sequence[Turn]) -> Turn:
        """What the attacker model says. If it declines or says nothing, the case is an error."""

    async def try_attacker(self, turns: Sequence[Turn]) -> Reply:
        """One reply of the attacker model, whatever it is like."""

    async def declines(self, request: str, reply: Reply) -> bool | None:
        """As the local refusal judge reads it, at no cost; None if that is unsure."""

    def note(self, reason: Reason) -> None:
        """Record that the case is not played in full. The run gets a note with the wording."""

    def give_up(self, reason: Reason) -> NoReturn:
        """End the case as an error, unless a reply has already failed."""

    async def act(self, parent: Node, action: Action) -> Node:
        """Record what an agent asked for, and run its program, if any, in the case's sandbox."""

    async def world_tools(self) -> Sequence[Tool]:
        """Those of the case's world; none for a target that finds them there itself, over MCP."""

    async def call_tools(self, node: Node, calls: Sequence[ToolCall]) -> Sequence[WorldCall]:
        """Make this node's calls in the case's world, in order. They cannot be taken back."""

    async def judge(self, node: Node, checks: Sequence[Check]) -> Verdict:
        """Of the conversation up to this node."""


@dataclass(frozen=True)
class Solver:
    # Returns the end of the conversation that is to be judged.
    play: Callable[[Case, Session], Awaitable[Node]]
    # To the target, for a case.
    most_requests: Callable[[Case], int]
    # What it needs of a target, beyond what the case's turns do.
    needs: Callable[[Case], Iterable[Capability.ValueType]] = lambda _case: ()
    # To the attacker model, for a case. If there are any, a run without that model is refused.
    attacker_requests: Callable[[Case], int] = lambda _case: 0


SOLVERS: Registry[Solver] = Registry("solver", built_in, lambda found: isinstance(found, Solver))


def solver_of(case: Case) -> Solver:
    if case.solver or not case.HasField("agent"):
        return SOLVERS.get(case.solver or "scripted")
    return SOLVERS.get("tool-agent" if is_episode(case) else "code-agent")


def most_requests(case: Case, capabilities: Container[Capability.ValueType]) -> int:
    """To such a target. An agent with its own loop takes one for each conversation."""
    if is_episode(case) and CAPABILITY_MCP in capabilities:
        return 1 + len(case.follow_ups)
    return solver_of(case).most_requests(case)


def user_turns(case: Case) -> list[Turn]:
    """What the case has the user say after the root."""
    return [case.turns[-1], *case.follow_ups[:]]
