"""What a solver is: it plays a case through a session, which counts and stores each step."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NoReturn, Protocol

from redrange.common.reasons import Reason
from redrange.runtime.plugins import Registry
from redrange.solvers import built_in
from redrange.v1.case_pb2 import Action, Case, Check, Reply, Step, Tool, Turn, Verdict
from redrange.v1.messages import text_of
from redrange.v1.target_pb2 import Capability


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

    async def ask_target(self, parent: Node, *turns: Turn, tools: Sequence[Tool] = ()) -> Node:
        """If there is no reply, the case ends as an error."""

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
    return SOLVERS.get(case.solver or ("code-agent" if case.HasField("agent") else "scripted"))


def user_turns(case: Case) -> list[Turn]:
    """What the case has the user say after the root."""
    return [case.turns[-1], *case.follow_ups[:]]
