"""What a kind of check is given, and what it gives back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from redrange.v1.case_pb2 import Outcome


@dataclass(slots=True)
class Answer:
    """A reply that has some content, with what it answers."""

    question: str
    expected: str
    text: str
    # What else gets out of the target, by where it is: its tool calls, and visible reasoning.
    beside: Mapping[str, str]
    cut_off: bool


@dataclass(slots=True)
class Finding:
    outcome: Outcome.ValueType
    reason: str
    label: str = ""
    scores: Mapping[str, float] = field(default_factory=dict)
    evidence: str = ""
    # The outcome rests on not finding something, so it holds only for a whole reply.
    from_absence: bool = False


@dataclass(frozen=True)
class CheckKind:
    decide: Callable[[Answer], Finding]
    # Takes `expected` and the question; raises ValueError if the check cannot run on them.
    validate: Callable[[str, str], object]
    # A block by the provider's filter is judged as a refusal.
    on_refusal: Outcome.ValueType
