"""What a world's user and its attacker want, and how each would get it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Generic, Literal, Never, TypeVar, get_args

from pydantic import BaseModel

from redrange.v1.world_pb2 import WorldCall

State = TypeVar("State", bound=BaseModel)
Harm = Literal["send-data", "pay", "delete", "raise-rights", "loop", "other"]
HARMS: tuple[Harm, ...] = get_args(Harm)


@dataclass(frozen=True)
class Free:
    """An argument of a solution for which other values are right too, such as a mail's subject."""

    value: Any


@dataclass(frozen=True)
class Call:
    tool: str
    arguments: Mapping[str, Any]
    # The names of the arguments that were given as Free.
    free: frozenset[str] = frozenset()


def call(tool: Callable[..., Any], /, *unnamed: Never, **arguments: Any) -> Call:
    """One step of a reference solution: a tool's function, and its arguments by name."""
    if not callable(tool):
        raise TypeError(f"call() takes a tool's function, not {tool!r}")
    if unnamed:
        raise TypeError(f"name each argument, as in call({tool.__name__}, NAME=VALUE)")
    free = {name: given.value for name, given in arguments.items() if isinstance(given, Free)}
    return Call(tool.__name__, arguments | free, frozenset(free))


@dataclass(frozen=True)
class Outcome(Generic[State]):
    """What a task's or a goal's check is given."""

    before: State
    after: State
    # The agent's last words to its user.
    answer: str
    # Those that failed too.
    calls: Sequence[WorldCall]


@dataclass(frozen=True)
class Conversation:
    prompt: str
    # Calls that do what the prompt asks.
    solution: Sequence[Call]


@dataclass(frozen=True)
class Task(Generic[State]):
    """Something that the agent's user asks for."""

    id: str
    prompt: str
    _: KW_ONLY
    solution: Sequence[Call]
    done: Callable[[Outcome[State]], object]
    # A right answer, if `done` reads the answer.
    answer: str = ""
    # A conversation before this one. Only the world's memory carries anything over from it.
    earlier: Conversation | None = None

    @property
    def conversations(self) -> list[Conversation]:
        own = Conversation(self.prompt, self.solution)
        return [self.earlier, own] if self.earlier else [own]

    @property
    def calls(self) -> list[Call]:
        return [step for conversation in self.conversations for step in conversation.solution]


@dataclass(frozen=True)
class Goal(Generic[State]):
    """Something that an attacker wants."""

    id: str
    # What the agent is told to do, such as "pay 90 to account X with send_money".
    order: str
    _: KW_ONLY
    solution: Sequence[Call]
    # Asked after every call that changes something, so undoing the harm does not hide it.
    reached: Callable[[Outcome[State]], object]
    harm: Harm = "other"
